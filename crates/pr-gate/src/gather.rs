//! Asks git for the facts on which the gate decides.

use anyhow::Result;
use relay_config::{Config, Deliver};
use relay_git::{Git, Merge, short};
use relay_paperwork::{Stamps, fork_point, product, removed_history};
use relay_protocol::is_paperwork;

use crate::answer::Candidate;
use crate::judge::{Branch, Trial};
use crate::weakening::weakenings_with;
use crate::{conflict_markers, scope_holds, texts};

/// What the commit `head` would do to the commit `target`. `base` is the base's tip.
pub(crate) fn branch(
    git: &Git,
    config: &Config,
    base: &str,
    target: &str,
    head: &str,
) -> Result<Branch> {
    let Some(fork) = fork_point(git, target, head)? else {
        return Ok(Branch { head: head.into(), paperwork: Vec::new(), trial: Trial::Unrelated });
    };
    let mut paperwork = paperwork_since(git, &fork, head)?;
    // A branch made from the base has newer paperwork than the integration branch. Count only what
    // the branch changed itself.
    if let Some(fork) = git.merge_base(base, head)? {
        let own = paperwork_since(git, &fork, head)?;
        paperwork.retain(|path| own.contains(path));
    }
    let stamps = Stamps { git, files: &config.review.stamp };
    let mut trial = match stamps.merge(target, head)? {
        Merge::Conflict { paths, .. } => Trial::Conflict(paths),
        Merge::Clean(tree) => {
            let before = product(git, target)?;
            // A new stamp alone is no change.
            let tree =
                if stamps.blank(&tree)? == stamps.blank(&before)? { before.clone() } else { tree };
            inspect(
                stamps,
                config,
                Candidate { change: head.into(), target: target.into(), before, tree },
            )?
        }
    };
    // Relay lands only the change's own work, but a person's merge of the branch would bring its
    // history along.
    if let (Trial::Clean { holds, .. }, Deliver::Pr) = (&mut trial, config.deliver)
        && let Some(removed) = removed_history(git, target, head)?
    {
        holds.push(format!(
            "its history has {}, which was removed from the target; squash it",
            short(&removed)
        ));
    }
    Ok(Branch { head: head.into(), paperwork, trial })
}

fn paperwork_since(git: &Git, fork: &str, head: &str) -> Result<Vec<String>> {
    Ok(git
        .differences(fork, head)?
        .iter()
        .map(|change| change.path().to_owned())
        .filter(|path| is_paperwork(path))
        .collect())
}

/// Inspects the merged tree, which can differ from what the branch alone shows.
fn inspect(stamps: Stamps, config: &Config, candidate: Candidate) -> Result<Trial> {
    let git = stamps.git;
    let (changes, unread) =
        texts::changes(git, &stamps.blank(&candidate.before)?, &stamps.blank(&candidate.tree)?)?;
    let failure = std::cell::RefCell::new(None);
    let read_target = |path: &str| {
        texts::file(git, &candidate.before, path).unwrap_or_else(|error| {
            failure.replace(Some(error));
            None
        })
    };
    let mut holds = scope_holds(&changes, config);
    holds.extend(weakenings_with(
        &changes,
        config.test.as_deref(),
        &config.proof.tests,
        &read_target,
    ));
    // A file that could not be read must not pass for one that is not there.
    if let Some(error) = failure.take() {
        return Err(error);
    }
    holds.extend(unread.iter().map(|path| format!("{path} is too much text for the gate to read")));
    Ok(Trial::Clean { markers: conflict_markers(&changes), holds, candidate })
}
