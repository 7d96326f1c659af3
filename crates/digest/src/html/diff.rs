//! A change as coloured lines.

use maud::{Markup, html};

use super::Surface;
use crate::{Card, Change};

/// A longer line, as in minified code, is cut.
const LONGEST_LINE: usize = 1000;
const MOST_FILES: usize = 100;

pub(super) fn diff(card: &Card, change: &Change, surface: &dyn Surface) -> Markup {
    let fits = change.added + change.removed <= surface.diff_lines();
    let Some(Ok(patch)) = fits.then(|| change.patch()) else {
        return html! {
            ul.files {
                @for file in change.files.iter().take(MOST_FILES) {
                    li { code { (file.path) } " " small { "+" (file.added) " −" (file.removed) } }
                }
            }
            p.aside { "The diff is left out here. " code { "relay diff " (card.id) } " shows it." }
        };
    };
    html! {
        @for file in format!("\n{patch}").split("\ndiff --git ").skip(1) { (one_file(file)) }
    }
}

/// `text` is what follows `diff --git `.
fn one_file(text: &str) -> Markup {
    let (header, hunks) = text.find("\n@@").map_or((text, ""), |at| (&text[..at], &text[at + 1..]));
    let mut header = header.lines();
    let names = header.next().unwrap_or_default();
    let name = names.rsplit_once(" b/").map_or(names, |(_, name)| name);
    let is_remark = |line: &&str| !["index ", "--- ", "+++ "].iter().any(|it| line.starts_with(it));
    html! {
        div.diff {
            h4 { code { (visible(name)) } @for remark in header.filter(is_remark) { " " small { (visible(remark)) } } }
            pre {
                @for line in hunks.lines() {
                    @match line.chars().next() {
                        Some('+') => ins { (visible(line)) },
                        Some('-') => del { (visible(line)) },
                        Some('@') => small { (visible(line)) },
                        _ => span { (visible(line)) },
                    }
                }
            }
        }
    }
}

/// Spells out the characters that could make code look other than it is.
fn visible(line: &str) -> String {
    let is_hidden = |c: char| {
        c.is_control() && c != '\t'
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let spell = |c: char| if is_hidden(c) { c.escape_unicode().to_string() } else { c.into() };
    let cut = if line.chars().nth(LONGEST_LINE).is_some() { " … (the line goes on)" } else { "" };
    line.chars().take(LONGEST_LINE).map(spell).collect::<String>() + cut
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_shows_markup_and_direction_marks_as_text() {
        let text = "a/x y b/x y\nnew file mode 100644\n--- /dev/null\n+++ b/x y\n@@ -0,0 +1 @@\n+<b>\u{202e}\n--- a";
        assert_eq!(
            one_file(text).into_string(),
            "<div class=\"diff\"><h4><code>x y</code> <small>new file mode 100644</small></h4><pre>\
             <small>@@ -0,0 +1 @@</small><ins>+&lt;b&gt;\\u{202e}</ins><del>--- a</del></pre></div>"
        );
    }
}
