//! Sends the content of large files ahead of the commits that point to it, as Git LFS's own hook
//! would.

use anyhow::Result;
use relay_git::{LfsTransfer, Limit};

use crate::{Cancel, FIRST_FETCH, Repository};

impl Repository {
    /// Uploads what the unpushed history of `commit` adds. Returns the reason if the commit must
    /// not be pushed.
    pub(crate) fn send_large_files(&self, commit: &str, cancel: Cancel) -> Result<Option<String>> {
        if !self.may_have_large_files() {
            return Ok(None);
        }
        let files = self.git.large_files_reached(&[commit, "--not", "--remotes"])?;
        let limit = Limit { timeout: FIRST_FETCH, cancel };
        let transfer = self.lfs_transfer(&self.remote.push_url, limit);
        let lacks_content = !transfer.borrow_from_checkout(&files)?.is_empty();
        let sent = if self.remote.is_checkout() {
            transfer.lend_to_checkout(&files)
        } else if lacks_content {
            // A pointer whose content is not here is valid only if the remote has that content, as
            // after a revert. The download checks that.
            transfer.download(commit).and_then(|_| transfer.upload(&files))
        } else {
            transfer.upload(&files)
        };
        let Err(error) = sent else { return Ok(None) };
        // If the remote is down, this fetch fails too. The result is then an error, and not a
        // refusal.
        self.fetch(cancel)?;
        Ok(Some(format!("its large files could not be sent: {error:#}")))
    }

    /// Gives the checkout the content that it needs to move from one commit to another, where the
    /// clone has it.
    pub(crate) fn lend_large_files(&self, from: &str, to: &str) -> Result<()> {
        if !self.may_have_large_files() {
            return Ok(());
        }
        let limit = Limit { timeout: FIRST_FETCH, cancel: &|| false };
        self.lfs_transfer(&self.remote.url, limit)
            .lend_to_checkout(&self.git.large_files_added(from, to)?)
    }

    /// Git LFS creates its folder on first use. Without that folder, the search for large files is
    /// skipped.
    fn may_have_large_files(&self) -> bool {
        self.git.dir().join("lfs").exists() || self.checkout.dir().join(".git/lfs").exists()
    }

    fn lfs_transfer<'a>(&'a self, remote_url: &'a str, limit: Limit<'a>) -> LfsTransfer<'a> {
        LfsTransfer { clone: &self.git, checkout: self.checkout.dir(), remote_url, limit }
    }
}
