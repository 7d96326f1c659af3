//! One reading of the forge: who may write, and Relay's own comments.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::Result;
use relay_forge::{Comment, Forge};
use relay_process::Lock;
use relay_project::{Cancel, Project};

pub(crate) struct Session<'a> {
    pub project: &'a Project,
    pub forge: &'a Forge,
    pub cancel: Cancel<'a>,
    writers: RefCell<HashMap<String, Option<bool>>>,
    /// Watch and the reviewer both read, and must not both answer one comment.
    _lock: Lock,
}

impl<'a> Session<'a> {
    /// `None` where there is nothing to read: with no forge, for a batch, and under a switch.
    pub fn open(project: &'a Project, cancel: Cancel<'a>) -> Result<Option<Self>> {
        let is_wanted = !project.is_batch() && project.switch().is_none();
        let Some(forge) = project.forge.as_ref().filter(|_| is_wanted) else { return Ok(None) };
        let lock = loop {
            match Lock::try_take(project.home.lock("inbox"))? {
                Some(lock) => break lock,
                None if cancel() => return Ok(None),
                None => std::thread::sleep(std::time::Duration::from_millis(25)),
            }
        };
        Ok(Some(Self { project, forge, cancel, writers: RefCell::default(), _lock: lock }))
    }

    /// Whether this user may write. `None` if the forge will not say.
    pub fn may_write(&self, login: &str) -> Result<Option<bool>> {
        if let Some(known) = self.writers.borrow().get(login) {
            return Ok(*known);
        }
        let answer = self.forge.write_access_of(login)?;
        self.writers.borrow_mut().insert(login.into(), answer);
        Ok(answer)
    }

    pub fn is_writer(&self, login: &str) -> Result<bool> {
        Ok(self.may_write(login)? == Some(true))
    }

    /// Posts a comment that [`Self::find_own`] will find by `key`.
    pub fn say(&self, thread: u64, key: &str, text: &str) -> Result<()> {
        self.forge.comment(thread, &format!("{}\n{}", mark(key), self.project.redact(text)))
    }

    /// Relay comments with the owner's token, so its comments are known by a mark. Anyone can copy
    /// that, so it counts only from someone who may write.
    pub fn find_own<'c>(&self, comments: &'c [Comment], key: &str) -> Result<Option<&'c Comment>> {
        let mark = mark(key);
        for comment in comments.iter().filter(|comment| comment.body.starts_with(&mark)) {
            if self.is_writer(&comment.author)? {
                return Ok(Some(comment));
            }
        }
        Ok(None)
    }
}

fn mark(key: &str) -> String {
    format!("<!-- relay:{key} -->")
}
