//! The night as a chart with a row for each brief, and the same moments in words.

use chrono::Local;
use maud::{Markup, html};

use crate::{Moment, Morning};

/// The most moments that are shown, which are the last.
const MOMENTS: usize = 600;

/// One brief's row of the chart. It has at least one moment.
struct Row<'a> {
    name: String,
    moments: Vec<&'a Moment>,
}

pub fn timeline(morning: &Morning) -> Markup {
    let all = &morning.digest.timeline;
    let left_out = all.len().saturating_sub(MOMENTS);
    let moments = &all[left_out..];
    let (Some(first), Some(last)) = (moments.first(), moments.last()) else { return html! {} };
    let length = (last.time - first.time).as_seconds_f64().max(1.0);
    let percent = |moment: &Moment| 100.0 * (moment.time - first.time).as_seconds_f64() / length;
    html! {
        section #timeline {
            h2 { "The night" }
            div.card {
                div.chart aria-hidden="true" {
                    @for row in rows(morning, moments) { (row.render(percent)) }
                    b {}
                    p { time { (clock(first)) } time { (clock(last)) } }
                }
                ul.legend {
                    li { i {} "A step" }
                    li { i.good {} "Landed, or healthy" }
                    li { i.bad {} "Failed, blocked or reverted" }
                }
                details {
                    summary { "Every step" }
                    @if left_out > 0 { p.aside { "The first " (left_out) " are left out." } }
                    ol.steps {
                        @for moment in moments {
                            li class=(tone(moment)) {
                                time { (clock(moment)) } " " (subject(morning, moment)) " " bdi { (moment.text) }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn rows<'a>(morning: &Morning, moments: &'a [Moment]) -> Vec<Row<'a>> {
    let mut rows: Vec<Row> = Vec::new();
    for moment in moments.iter().filter(|moment| moment.kind != "queued") {
        let name = subject(morning, moment);
        match rows.iter_mut().find(|row| row.name == name) {
            Some(row) => row.moments.push(moment),
            None if name.is_empty() => {}
            None => rows.push(Row { name, moments: vec![moment] }),
        }
    }
    rows
}

/// The brief or source that a moment is about. It may be empty.
fn subject(morning: &Morning, moment: &Moment) -> String {
    morning.prefix(&moment.source, moment.brief.as_ref()).trim_end_matches([' ', ':']).into()
}

impl Row<'_> {
    /// `percent` gives a moment's place between the left and the right edge.
    fn render(&self, percent: impl Fn(&Moment) -> f64) -> Markup {
        let start = percent(self.moments[0]);
        let width = percent(self.moments[self.moments.len() - 1]) - start;
        html! {
            b { (self.name) }
            div {
                u style=(format!("left:{start:.1}%;width:{width:.1}%")) {}
                @for moment in &self.moments {
                    i class=(tone(moment))
                        style=(format!("left:{:.1}%", percent(moment)))
                        title={ (clock(moment)) " " (moment.text) } {}
                }
            }
        }
    }
}

fn clock(moment: &Moment) -> String {
    moment.time.with_timezone(&Local).format("%H:%M:%S").to_string()
}

fn tone(moment: &Moment) -> &'static str {
    match moment.kind.as_str() {
        "merged" | "healthy" | "done" | "prompt.commit" | "pr.automerge" => "good",
        "failed" | "refused" | "reverted" | "blocked" | "unknown" | "alarm" | "halt"
        | "ci.failed" | "prompt.failed" => "bad",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_has_a_bar_and_a_mark_for_each_moment() {
        let moment = Moment {
            time: chrono::DateTime::UNIX_EPOCH,
            source: String::new(),
            brief: None,
            kind: "done".into(),
            text: "is \"DONE\"".into(),
        };
        let row = Row { name: "#1".into(), moments: vec![&moment] };
        let wanted = [
            r#"<b>#1</b><div><u style="left:25.0%;width:0.0%"></u>"#,
            r#"<i class="good" style="left:25.0%" title=""#,
            &clock(&moment),
            r#" is &quot;DONE&quot;"></i></div>"#,
        ];
        assert_eq!(row.render(|_| 25.0).into_string(), wanted.concat());
    }
}
