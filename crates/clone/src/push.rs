//! Pushes as a compare-and-swap. The outcome is read from the branch afterwards, since every server
//! words its refusals differently.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use relay_git::Limit;

use crate::{BRANCHES, Cancel, Repository, TRANSFER};

/// The waits between the tries of a push that is refused. A remote that is restarting or busy
/// refuses for a moment.
const RETRY_DELAYS: [Duration; 5] = [
    Duration::from_millis(200),
    Duration::from_millis(500),
    Duration::from_secs(1),
    Duration::from_secs(2),
    Duration::from_secs(3),
];
/// Words by which forges say that a rule forbids the push, so that waiting is of no use.
const RULE_VIOLATION_PHRASES: [&str; 4] =
    ["protected branch", "repository rule violations", "gh001", "protected from"];

/// How every push of commits starts, whatever the user's own settings say.
pub(crate) const PUSH: [&str; 5] =
    ["push", "--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];

/// The result of a push. After an error the result is unknown until the next fetch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Push {
    Landed,
    /// The branch had moved. The clone now has its new tip: read again and decide again.
    Raced,
    /// The branch has not moved, and the remote will not take the commit, for this reason.
    Refused(String),
}

impl Repository {
    /// Moves `branch` from `expected` (`None`: it does not exist) forward to `commit`. Never
    /// forces.
    ///
    /// Any large files that the commit adds are uploaded first.
    pub fn push(
        &self,
        commit: &str,
        branch: &str,
        expected: Option<&str>,
        cancel: Cancel,
    ) -> Result<Push> {
        self.retry_if_refused(cancel, || {
            if let Some(refusal) = self.send_large_files(commit, cancel)? {
                return Ok(Push::Refused(refusal));
            }
            let _lock = self.lock(cancel)?;
            if self.tip(branch)?.as_deref() != expected {
                return self.push_outcome(commit, branch, expected, String::new());
            }
            self.try_push(commit, branch, expected, cancel)
        })
    }

    /// Deletes `branch`, only if it is still at `expected`. Says whether it did.
    pub fn delete(&self, branch: &str, expected: &str, cancel: Cancel) -> Result<bool> {
        let lease = lease(branch, Some(expected));
        let refspec = format!(":refs/heads/{branch}");
        let args = ["push", "--quiet", &lease, "--", &self.remote.push_url, &refspec];
        let push = self.retry_if_refused(cancel, || {
            let _lock = self.lock(cancel)?;
            let output = self.git.within(&args, Limit { timeout: TRANSFER, cancel })?;
            if output.ok() {
                self.note_pushed(branch, None)?;
                return Ok(Push::Landed);
            }
            let complaint = output.complaint();
            Ok(if complaint.contains("[remote rejected]") {
                Push::Refused(complaint)
            } else {
                Push::Raced
            })
        })?;
        Ok(push == Push::Landed)
    }

    /// Repeats a push while its refusal may be temporary. Others may use the clone between two
    /// tries.
    fn retry_if_refused(&self, cancel: Cancel, push: impl Fn() -> Result<Push>) -> Result<Push> {
        for (tried, delay) in RETRY_DELAYS.into_iter().enumerate() {
            match push()? {
                // Even a rule gets a second try, in case a ref was locked for a moment.
                Push::Refused(reason) if tried == 0 || !self.is_permanent(&reason) => {
                    wait(delay, cancel)?
                }
                settled => return Ok(settled),
            }
        }
        push()
    }

    fn is_permanent(&self, refusal: &str) -> bool {
        let refusal = refusal.to_lowercase();
        self.remote.is_checkout()
            || RULE_VIOLATION_PHRASES.iter().any(|words| refusal.contains(words))
    }

    fn try_push(
        &self,
        commit: &str,
        branch: &str,
        expected: Option<&str>,
        cancel: Cancel,
    ) -> Result<Push> {
        let output = if self.remote.is_checkout()
            && self.checkout.current_branch()?.as_deref() == Some(branch)
        {
            self.advance_checkout(commit)?
        } else {
            let refspec = format!("{commit}:refs/heads/{branch}");
            // Without a lease, a branch that someone has set back would get its old commits again.
            let lease = self.is_forward(expected, commit)?.then(|| lease(branch, expected));
            let mut args = PUSH.to_vec();
            args.extend(lease.as_deref());
            args.extend(["--", &self.remote.push_url, &refspec]);
            let output = self.git.within(&args, Limit { timeout: TRANSFER, cancel })?;
            // If git prints no line for the ref, the remote neither accepted nor refused it.
            if !output.ok() && !output.text().contains(&refspec) {
                self.fetch_locked(cancel)?;
                let landed =
                    self.push_outcome(commit, branch, expected, String::new())? == Push::Landed;
                let remote = &self.remote;
                let complaint = output.complaint();
                ensure!(
                    landed,
                    "cannot push to {remote}; check that `git push` works with no prompt: {complaint}"
                );
                return Ok(Push::Landed);
            }
            output
        };
        if output.ok() {
            self.note_pushed(branch, Some(commit))?;
            return Ok(Push::Landed);
        }
        self.fetch_locked(cancel)?;
        let text = output.text();
        let summary = text
            .lines()
            .find(|line| line.starts_with('!'))
            .and_then(|line| line.rsplit('\t').next());
        let reason = format!("{} {}", summary.unwrap_or_default(), output.complaint());
        let reason = reason.trim().replace(&self.remote.push_url, "the remote");
        match self.push_outcome(commit, branch, expected, reason)? {
            // The objects did not arrive, so this is a failed transfer and not a refusal.
            Push::Refused(why) if why.contains("(unpacker error)") => {
                bail!("a push to {} broke off: {why}", self.remote)
            }
            push => Ok(push),
        }
    }

    /// Whether a branch at `tip` would keep all its commits if it moved to `commit`.
    pub(crate) fn is_forward(&self, tip: Option<&str>, commit: &str) -> Result<bool> {
        tip.map_or(Ok(true), |tip| self.git.is_ancestor(tip, commit))
    }

    /// Moves or deletes the clone's copy of a branch, after a push that did so.
    pub(crate) fn note_pushed(&self, branch: &str, tip: Option<&str>) -> Result<()> {
        let reference = format!("{BRANCHES}{branch}");
        let Some(tip) = tip else {
            self.forget_last_seen(branch)?;
            return self.git.delete_ref(&reference);
        };
        self.git.set_ref(&reference, tip)?;
        self.look_for_rewrites()
    }

    fn push_outcome(
        &self,
        commit: &str,
        branch: &str,
        expected: Option<&str>,
        reason: String,
    ) -> Result<Push> {
        Ok(match self.tip(branch)? {
            Some(tip) if self.git.is_ancestor(commit, &tip)? => Push::Landed,
            tip if tip.as_deref() == expected => Push::Refused(reason),
            _ => Push::Raced,
        })
    }
}

/// The flag that fails a push unless the remote has the branch at `expected`. It would allow a force
/// push, so it may only go with a deletion, or with a commit that comes after `expected`.
pub(crate) fn lease(branch: &str, expected: Option<&str>) -> String {
    format!("--force-with-lease=refs/heads/{branch}:{}", expected.unwrap_or_default())
}

fn wait(delay: Duration, cancel: Cancel) -> Result<()> {
    let started = Instant::now();
    while started.elapsed() < delay {
        ensure!(!cancel(), "stopped while waiting to push again");
        thread::sleep(Duration::from_millis(25));
    }
    Ok(())
}
