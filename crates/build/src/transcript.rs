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
