//! The note on a flaky test. It is written and read only here.

use relay_process::Finished;

use crate::transcript::transcript;

const OPENING: &str =
    "`test` is flaky: it failed, and then passed when it was run again alone. The failure:";
/// The most lines of the failure that a summary shows.
const SUMMARY_LINES: usize = 3;

/// A paragraph, and the failure as a code block.
pub fn flaky_note(command: &str, failure: &Finished) -> String {
    // The summary counts on the command's being one line.
    format!("{OPENING}\n\n{}", transcript(&relay_protocol::one_line(command, 300), failure))
}

/// That note, if a longer text such as a review holds one.
pub fn find_flaky_note(text: &str) -> Option<&str> {
    let note = &text[text.find(OPENING)?..];
    let fence = note.lines().nth(2)?;
    let closing = format!("\n{fence}");
    let (end, _) = note.match_indices(&closing).nth(1)?;
    Some(&note[..end + closing.len()])
}

/// A note in one line, with the lines of the failure that say most.
pub fn flaky_summary(note: &str) -> String {
    // The sentence, a blank line, the fence and the command come first. The exit code and the fence
    // come last.
    let lines: Vec<&str> =
        note.lines().skip(4).map(str::trim).filter(|line| !line.is_empty()).collect();
    let output = &lines[..lines.len().saturating_sub(2)];
    let tells_of_failure = |line: &&str| {
        let line = line.to_lowercase();
        ["fail", "error", "not ok", "panic", "timed out"].iter().any(|word| line.contains(word))
    };
    let mut shown: Vec<&str> =
        output.iter().copied().filter(tells_of_failure).take(SUMMARY_LINES).collect();
    if shown.is_empty() {
        shown = output[output.len().saturating_sub(SUMMARY_LINES)..].to_vec();
    }
    let failure = if shown.is_empty() { "it printed nothing".into() } else { shown.join(" | ") };
    format!("`test` is flaky; it passed only when run again: {failure}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn note(output: &str) -> String {
        let end = relay_process::End::Exited(1);
        flaky_note(
            "npm test",
            &Finished { end, tail: output.into(), took: std::time::Duration::ZERO },
        )
    }

    #[test]
    fn a_note_is_found_whole_in_a_review_and_summed_up_by_its_failures() {
        let note = note("ok 1\n```\nnot ok 2 clock\nok 3\n");
        assert_eq!(
            find_flaky_note(&format!("Before.\n\n{note}\n\nAfter:\n\n```\nx\n```")),
            Some(note.as_str())
        );
        assert_eq!(find_flaky_note("`test` passed."), None);
        assert!(flaky_summary(&note).ends_with("again: not ok 2 clock"));
    }

    #[test]
    fn a_summary_falls_back_on_the_last_lines() {
        assert!(flaky_summary(&note("a\nb\nc\nd")).ends_with("again: b | c | d"));
        assert!(flaky_summary(&note("")).ends_with("it printed nothing"));
    }
}
