//! Notices a change with so many new files that a tool, and not the agent, has probably made them.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use relay_git::Git;
use relay_paperwork::BRIEF_TRAILER;
use relay_protocol::one_line;

/// The most new files that land with no hold, unless the agent committed them itself.
const MOST_FILES: usize = 500;

/// The hold, if the tree `after` adds too many files to the tree `before` that are in no commit of
/// the agent's or a person's. Those are looked for in `history`, which is a range of revisions.
pub(crate) fn hold(
    git: &Git,
    before: &str,
    after: &str,
    history: &[&str],
) -> Result<Option<String>> {
    if git.differences(before, after)?.len() <= MOST_FILES {
        return Ok(None);
    }
    let committed = committed_paths(git, history)?;
    let changes = git.changes(before, after)?;
    let added = changes.iter().filter(|change| change.old.is_none()).map(|change| change.path());
    let uncommitted: Vec<&str> = added.filter(|path| !committed.contains(*path)).collect();
    Ok((uncommitted.len() > MOST_FILES).then(|| {
        let place = fullest_folder(&uncommitted);
        format!(
            "it adds {} files that the agent did not commit itself, most of them in {place}",
            uncommitted.len()
        )
    }))
}

/// Relay's own commits hold whatever lay in the worktree, in this attempt and in earlier ones, so
/// they do not count.
fn committed_paths(git: &Git, history: &[&str]) -> Result<HashSet<String>> {
    let relay = git.as_relay();
    let relays_address = relay.variable("GIT_COMMITTER_EMAIL");
    let format = format!("--format=%H %ce %(trailers:key={BRIEF_TRAILER},separator=%x20)");
    let log = git.run(&[&["log", "--no-merges", &format], history, &["--"]].concat())?;
    let mut commits = String::new();
    for line in log.lines() {
        // A third word is the trailer of a commit that Relay published in the owner's name.
        if let [commit, address] = line.split_whitespace().collect::<Vec<_>>()[..]
            && Some(address) != relays_address
        {
            commits += &format!("{commit}\n");
        }
    }
    let args = [
        "diff-tree",
        "--stdin",
        "-r",
        "-z",
        "--root",
        "--no-commit-id",
        "--no-renames",
        "--name-only",
    ];
    Ok(git
        .feed(&args, commits.as_bytes())?
        .text()
        .split_terminator('\0')
        .map(str::to_owned)
        .collect())
}

fn fullest_folder(paths: &[&str]) -> String {
    let mut counts: BTreeMap<Option<&str>, usize> = BTreeMap::new();
    for path in paths {
        *counts.entry(path.split_once('/').map(|(folder, _)| folder)).or_default() += 1;
    }
    match counts.into_iter().max_by_key(|(_, count)| *count) {
        Some((Some(folder), _)) => format!("{}/", one_line(folder, 80)),
        _ => "the top folder".into(),
    }
}
