//! The owner's commands, as the roles run them.

use std::path::Path;
use std::time::Duration;

use relay_config::Config;
use relay_process::{Finished, Marker, Spec};
use relay_protocol::fence;

/// One of the owner's commands, with the variables that it names and without credentials.
pub fn shell(
    config: &Config,
    command: &str,
    dir: &Path,
    marker: &Marker,
    timeout: Duration,
) -> Spec {
    let (mut spec, secret) =
        (Spec::shell(command, dir, marker, timeout), config.withheld_from(command));
    let wanted = config.command_env().into_iter().filter(|(name, _)| !secret.contains(name));
    spec.env = wanted.map(|(name, value)| (name.into(), value.into())).collect();
    spec.env_remove = secret.into_iter().map(Into::into).collect();
    spec.end_with_parent = true;
    spec
}

/// A command, the end of its output and how it ended, as a code block.
pub(crate) fn transcript(command: &str, run: &Finished) -> String {
    fence(&plain_transcript(command, run))
}

pub(crate) fn plain_transcript(command: &str, run: &Finished) -> String {
    let output = format!("$ {command}\n{}", relay_process::plain_text(&run.tail));
    format!("{}\n[{}]", output.trim_end(), run.end)
}
