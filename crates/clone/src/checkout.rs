//! Moves commits between the clone and the owner's checkout. Relay changes the checkout only by a
//! fast-forward, which git may refuse, or by setting a ref.

use anyhow::Result;
use relay_git::Output;

use crate::{BRANCHES, Repository};

/// Files in a git folder that show a merge, rebase or the like under way.
const OPERATION_IN_PROGRESS: [&str; 6] =
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG", "rebase-merge", "rebase-apply"];

impl Repository {
    /// Moves the checkout up to `tip` of `branch`, if it is on that branch, behind it, and has no
    /// edits.
    pub fn fast_forward_checkout(&self, branch: &str, tip: &str) -> Result<bool> {
        let checkout = &self.checkout;
        let Some(remote) = &self.remote.name else { return Ok(false) };
        let Some(head) = checkout.head()?.filter(|head| head != tip) else { return Ok(false) };
        if checkout.current_branch()?.as_deref() != Some(branch)
            || self.git.commit_id(&head)?.is_none()
            || !self.git.is_ancestor(&head, tip)?
            || !checkout.run(&["status", "--porcelain", "--untracked-files=no"])?.is_empty()
        {
            return Ok(false);
        }
        let git_dir = std::path::PathBuf::from(checkout.run(&["rev-parse", "--absolute-git-dir"])?);
        if OPERATION_IN_PROGRESS.iter().any(|name| git_dir.join(name).exists()) {
            return Ok(false);
        }
        // Without this, `git status` would call the checkout ahead of its remote.
        self.fetch_into_checkout(&format!("{BRANCHES}{branch}:refs/remotes/{remote}/{branch}"))?;
        self.lend_large_files(&head, tip)?;
        Ok(self.advance_checkout(tip)?.ok())
    }

    /// Copies a commit of the checkout's into the clone.
    pub fn borrow(&self, commit: &str) -> Result<()> {
        let from = self.checkout.dir().display().to_string();
        let options = [
            "-c",
            "protocol.version=2",
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--update-shallow",
            "--",
        ];
        self.git.run(&[&options[..], &[&from, commit]].concat()).map(drop)
    }

    /// Copies the clone's ref `from` into the checkout, under the name `to`.
    pub fn share(&self, from: &str, to: &str) -> Result<()> {
        self.fetch_into_checkout(&format!("+{from}:{to}")).map(drop)
    }

    /// Fast-forwards the checkout to `commit`. Git refuses if that would overwrite an edit, or an
    /// untracked or ignored file.
    pub(crate) fn advance_checkout(&self, commit: &str) -> Result<Output> {
        self.fetch_into_checkout(commit)?;
        let args =
            ["merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", commit];
        self.checkout.attempt(&args, &[])
    }

    fn fetch_into_checkout(&self, refspec: &str) -> Result<Output> {
        let options = [
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--",
        ];
        let clone = self.git.dir().display().to_string();
        // Version 2 of the protocol lets a commit be fetched by its id.
        self.checkout.attempt(
            &[&["-c", "protocol.version=2"], &options[..], &[&clone, refspec]].concat(),
            &[],
        )
    }
}
