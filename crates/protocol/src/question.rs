//! Whether an agent's last message asks its owner something.

use crate::markdown::{Page, bullet};
use crate::text::printable;

/// The question marks of Latin, East Asian and Arabic scripts.
const MARKS: [char; 3] = ['?', '？', '؟'];

/// The whole message, if it ends in a question. Options, and one closing line, may follow that.
pub fn question_in(message: &str) -> Option<String> {
    let text = printable(message);
    let page = Page::read(&text);
    let asks = |line: &str| {
        let ends_sentence = |(at, mark): (usize, &str)| {
            let next = line[at + mark.len()..].chars().next();
            mark != "?" || next.is_none_or(|next| " *_\"'”)".contains(next))
        };
        let has_words = line.chars().next().is_some_and(|first| !MARKS.contains(&first));
        has_words && line.match_indices(MARKS).any(ends_sentence)
    };
    let lines = (0..page.lines.len()).rev().filter_map(|at| page.statement(at));
    let mut closing_lines = 0;
    for line in lines.filter(|line| !line.trim().is_empty()) {
        if asks(line.trim()) {
            return Some(text.trim().to_owned());
        }
        let is_option = bullet(line).is_some() || line.starts_with(char::is_whitespace);
        closing_lines += usize::from(!is_option);
        if closing_lines > 1 {
            break;
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_that_ends_by_asking_is_a_question() {
        let asking = [
            "Which colour?",
            "I looked.\n\n**Should it be blue or green?**",
            "Which one?\n\n1. Blue\n   as in the logo\n2. Green\n\nLet me know, and I will do it.",
            "Is it the header? I cannot tell from the brief.",
            "どの色にしますか？",
        ];
        for message in asking {
            assert_eq!(question_in(message).as_deref(), Some(message));
        }
        let telling = [
            "",
            "Nothing needs to change.",
            "Why did it fail?\nThe cache was stale.\nThat is already fixed.",
            "See https://example.com/?page=2 for it.",
            "I ran:\n```\nok?\n```",
            "?? notes.txt",
        ];
        for message in telling {
            assert_eq!(question_in(message), None, "{message}");
        }
    }
}
