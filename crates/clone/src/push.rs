//! Pushes as compare-and-swap. What happened is decided by looking, since servers word their refusals as they like.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use relay_git::Limit;

use crate::{BRANCHES, Cancel, Repository, TRANSFER};

/// What came of a push. An error instead means that nobody knows yet; the next fetch tells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Push {
    Landed,
    /// The branch had moved. The clone now has its new tip: read again and decide again.
    Raced,
    /// The branch has not moved, and the remote will not take the commit, for this reason.
    Refused(String),
}

impl Repository {
    /// Moves `branch` from `expected` (`None`: it does not exist) forward to `commit`. Never forces.
    pub fn push(&self, commit: &str, branch: &str, expected: Option<&str>, cancel: Cancel) -> Result<Push> {
        let _lock = self.lock(cancel)?;
        if self.tip(branch)?.as_deref() != expected {
            return self.what_happened(commit, branch, expected, String::new());
        }
        // A second try tells a ref that was locked for a moment from a refusal.
        if let Some(push) = self.try_push(commit, branch, expected, cancel)?.settled() {
            return Ok(push);
        }
        thread::sleep(Duration::from_millis(200));
        self.try_push(commit, branch, expected, cancel)
    }

    /// Deletes `branch`, only if it is still at `expected`. Says whether it did.
    pub fn delete(&self, branch: &str, expected: &str, cancel: Cancel) -> Result<bool> {
        let _lock = self.lock(cancel)?;
        let (lease, refspec) = (format!("--force-with-lease={branch}:{expected}"), format!(":refs/heads/{branch}"));
        let args = ["push", "--quiet", &lease, "--", &self.remote.push_url, &refspec];
        let deleted = self.git.within(&args, Limit { timeout: TRANSFER, cancel })?.ok();
        if deleted {
            self.git.run(&["update-ref", "-d", &format!("{BRANCHES}{branch}")])?;
        }
        Ok(deleted)
    }

    fn try_push(&self, commit: &str, branch: &str, expected: Option<&str>, cancel: Cancel) -> Result<Push> {
        let output = if self.remote.is_checkout() && self.checkout.current_branch()?.as_deref() == Some(branch) {
            self.advance_checkout(commit)?
        } else {
            let refspec = format!("{commit}:refs/heads/{branch}");
            let options = ["push", "--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no", "--"];
            let args = [&options[..], &[&self.remote.push_url, &refspec]].concat();
            let output = self.git.within(&args, Limit { timeout: TRANSFER, cancel })?;
            // With no line for the ref, the remote gave no verdict on it.
            if !output.ok() && !output.text().contains(&refspec) {
                self.fetch_locked(cancel)?;
                let landed = self.what_happened(commit, branch, expected, String::new())? == Push::Landed;
                let (remote, complaint) = (&self.remote, output.complaint());
                ensure!(landed, "cannot push to {remote}; check that `git push` works with no prompt: {complaint}");
                return Ok(Push::Landed);
            }
            output
        };
        if output.ok() {
            self.git.set_ref(&format!("{BRANCHES}{branch}"), commit)?;
            return Ok(Push::Landed);
        }
        self.fetch_locked(cancel)?;
        let text = output.text();
        let summary = text.lines().find(|line| line.starts_with('!')).and_then(|line| line.rsplit('\t').next());
        let reason = format!("{} {}", summary.unwrap_or_default(), output.complaint());
        match self.what_happened(
            commit,
            branch,
            expected,
            reason.trim().replace(&self.remote.push_url, "the remote"),
        )? {
            // The objects did not arrive, so the remote has judged nothing.
            Push::Refused(why) if why.contains("(unpacker error)") => {
                anyhow::bail!("a push to {} broke off: {why}", self.remote)
            }
            push => Ok(push),
        }
    }

    fn what_happened(&self, commit: &str, branch: &str, expected: Option<&str>, reason: String) -> Result<Push> {
        Ok(match self.tip(branch)? {
            Some(tip) if self.git.is_ancestor(commit, &tip)? => Push::Landed,
            tip if tip.as_deref() == expected => Push::Refused(reason),
            _ => Push::Raced,
        })
    }
}

impl Push {
    fn settled(self) -> Option<Self> {
        (!matches!(self, Self::Refused(_))).then_some(self)
    }
}
