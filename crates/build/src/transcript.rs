//! Shows a command that has run to a person or an agent.

use relay_process::Finished;
use relay_protocol::fence;

/// A command, the end of its output and how it ended, as a code block.
pub(crate) fn transcript(command: &str, run: &Finished) -> String {
    fence(&plain_transcript(command, run))
}

/// A command, the end of its output and how it ended.
pub fn plain_transcript(command: &str, run: &Finished) -> String {
    let output = format!("$ {command}\n{}", relay_process::plain_text(&run.tail));
    format!("{}\n[{}]", output.trim_end(), run.end)
}

/// A paragraph that names the tests which a report says failed.
pub fn failed_tests_note(names: &[&str]) -> String {
    format!("These tests failed:\n\n{}", listing(names, 30))
}

/// The first `most` names as a code block, and how many more there are.
pub(crate) fn listing(names: &[impl AsRef<str>], most: usize) -> String {
    let shown = names.iter().take(most);
    let mut lines: Vec<String> =
        shown.map(|name| relay_protocol::one_line(name.as_ref(), 200)).collect();
    if names.len() > most {
        lines.push(format!("and {} more", names.len() - most));
    }
    relay_protocol::fence(&lines.join("\n"))
}
