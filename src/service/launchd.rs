//! What launchd's answers mean, and which folders its jobs may not read. No I/O.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

/// The folders of the user's that macOS keeps from a program that was not given access.
const PROTECTED: [&str; 5] =
    ["Documents", "Desktop", "Downloads", "Library/Mobile Documents", "Library/CloudStorage"];

/// How a job is meant to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Schedule {
    Stays,
    OnTimer,
}

/// The protected folder that holds `path`, if one does. A Mac's disk ignores letter case.
pub(super) fn protected_folder(path: &Path, user_home: &Path) -> Option<PathBuf> {
    let lower = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
    let mut folders = PROTECTED.iter().map(|name| user_home.join(name)).chain(["/Volumes".into()]);
    folders.find(|folder| lower(path).starts_with(lower(folder)))
}

/// A word for a job that is as it should be, from what `launchctl print` says. That succeeds for
/// any loaded job, also one that fails each time it starts.
pub(super) fn state(printed: &str, schedule: Schedule) -> Result<String> {
    // Deeper lines describe other things, and have a `state` too.
    let field = |name: &str| {
        printed
            .lines()
            .find_map(|line| line.strip_prefix('\t')?.strip_prefix(name)?.strip_prefix(" = "))
    };
    let Some(state) = field("state") else {
        // Apple does not promise the format.
        return Ok("loaded".into());
    };
    let is_running = matches!(state, "running" | "xpcproxy");
    let code = field("last exit code").filter(|code| !matches!(*code, "0" | "(never exited)"));
    let signal =
        field("last terminating signal").filter(|signal| !signal.starts_with("Terminated"));
    let failure = code
        .map(|code| format!("exit code {code}"))
        .or(signal.map(|signal| format!("signal {signal}")));
    match (failure, schedule) {
        (None, _) if is_running => Ok("running".into()),
        (Some(failure), Schedule::Stays) if is_running => {
            Ok(format!("running, started again after {failure}"))
        }
        (Some(failure), _) => bail!("it is loaded, but its last run ended with {failure}"),
        (None, Schedule::OnTimer) => Ok("waiting for its timer".into()),
        (None, Schedule::Stays) => bail!("it is loaded, but its state is \"{state}\""),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_that_keeps_failing_is_not_merely_loaded() {
        for (state_word, last, schedule, wanted) in [
            ("running", "exit code = (never exited)", Schedule::Stays, Ok("running")),
            ("running", "terminating signal = Terminated: 15", Schedule::Stays, Ok("running")),
            (
                "running",
                "exit code = 2",
                Schedule::Stays,
                Ok("running, started again after exit code 2"),
            ),
            (
                "spawn scheduled",
                "exit code = 78: EX_CONFIG",
                Schedule::Stays,
                Err("exit code 78: EX_CONFIG"),
            ),
            (
                "spawn scheduled",
                "terminating signal = Killed: 9",
                Schedule::Stays,
                Err("signal Killed: 9"),
            ),
            ("spawn scheduled", "exit code = 0", Schedule::Stays, Err("spawn scheduled")),
            ("not running", "exit code = 0", Schedule::OnTimer, Ok("waiting for its timer")),
            ("not running", "exit code = 1", Schedule::OnTimer, Err("exit code 1")),
        ] {
            let printed = format!(
                "gui/501/job = {{\n\tcoalition = {{\n\t\tstate = active\n\t}}\n\tstate = {state_word}\n\tlast {last}\n}}"
            );
            match (state(&printed, schedule), wanted) {
                (Ok(word), Ok(wanted)) => assert_eq!(word, wanted),
                (Err(error), Err(wanted)) => assert!(error.to_string().contains(wanted), "{error}"),
                (got, _) => panic!("{printed}\n{got:?}"),
            }
        }
        assert_eq!(state("a format of the future", Schedule::Stays).unwrap(), "loaded");
    }

    #[test]
    fn the_protected_folders_are_known_by_their_whole_names() {
        let folder = |path: &str| protected_folder(path.as_ref(), "/Users/a".as_ref());
        assert_eq!(folder("/Users/a/documents/site"), Some("/Users/a/Documents".into()));
        for path in [
            "/Users/a/Desktop",
            "/Users/a/Downloads/x",
            "/Users/a/Library/CloudStorage/Dropbox",
            "/Volumes/Disk/x",
        ] {
            assert!(folder(path).is_some(), "{path}");
        }
        assert_eq!(
            [folder("/Users/a/Documents-old/site"), folder("/Users/a/code/Desktop")],
            [None, None]
        );
    }
}
