//! What the browser saw, as markdown.

use super::{Cause, Findings, Side, Stop, Visit, distinct, names};
use crate::one_line;
use crate::pictures::{Area, Difference};

/// The most lines of one kind that [`Findings::markdown`] lists.
const LISTED: usize = 8;

impl Findings {
    /// A short list for a phone, the worst first.
    pub fn markdown(&self) -> String {
        let passed = self.check_names().into_iter().filter(|name| self.passes(name)).map(|name| {
            let viewports = names(self.runs(name, Side::Candidate).map(|visit| visit.viewport));
            let mut stops =
                self.runs(name, Side::Control).filter_map(|visit| visit.stopped.as_ref());
            let control = match stops.find(|stop| stop.cause != Cause::Unreachable) {
                Some(Stop { step: Some((number, _)), .. }) => {
                    format!("; without the change it fails at step {number}")
                }
                Some(stop) => format!("; without the change {stop}"),
                None => String::new(),
            };
            format!("{name:?} on {viewports}{control}")
        });
        let pages = distinct(
            self.on(Side::Candidate)
                .filter(|visit| visit.loaded())
                .map(|visit| visit.page.as_str()),
        );
        let examined = (!pages.is_empty()).then(|| pages.join(", "));
        let mut list = String::new();
        for (label, lines) in [
            ("**Failed:**", self.failures()),
            ("**Held:**", self.holds()),
            ("Passed:", passed.collect()),
            ("Already on the target:", self.inherited()),
            (
                "Examined for overflow, script errors and failed loads:",
                examined.into_iter().collect(),
            ),
        ] {
            list.extend(
                lines.iter().take(LISTED).map(|line| format!("- {label} {}\n", escaped(line))),
            );
            if lines.len() > LISTED {
                list += &format!("- {label} {} more\n", lines.len() - LISTED);
            }
        }
        list + &self.pictures()
    }

    /// A line for each check or page, which says of each of its pictures whether it differs.
    fn pictures(&self) -> String {
        let compared = || self.visits.iter().filter(|visit| visit.difference.is_some());
        let subject = |visit: &Visit| visit.check.clone().unwrap_or_else(|| visit.page.clone());
        let describe = |visit: &Visit| {
            let look = format!("{}{}", visit.viewport, if visit.dark { " (dark)" } else { "" });
            let Some(Difference::Within { area, marked }) = &visit.difference else {
                return format!("the same on {look}");
            };
            let Area { left, top, right, bottom } = area;
            let file = marked.file_name().unwrap_or_default().to_string_lossy();
            format!("differs on {look} from {left},{top} to {right},{bottom} ({file})")
        };
        let line = |name: String| {
            let pictures: Vec<_> =
                compared().filter(|visit| subject(visit) == name).map(describe).collect();
            format!("- Picture of {}: {}\n", escaped(&name), pictures.join("; "))
        };
        let mut lines: String = distinct(compared().map(subject)).into_iter().map(line).collect();
        let is_same = |visit: &Visit| visit.difference == Some(Difference::None);
        if !lines.is_empty() && compared().all(is_same) {
            lines += "- **Every picture looks the same with the change as without it.**\n";
        }
        lines
    }
}

/// A page's words must not become links, images or HTML in the report.
fn escaped(line: &str) -> String {
    let mut text = String::new();
    for c in one_line(line, 300).chars() {
        if "\\`*_[]<&~".contains(c) {
            text.push('\\');
        }
        text.push(c);
    }
    text
}
