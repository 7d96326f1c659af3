//! Makes commits with no checkout.

use anyhow::{Context, Result};
use gix_object::Kind;

use crate::{Git, Oid};

impl Git {
    /// Makes a commit as the configured user, now.
    pub fn commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<Oid> {
        let message = format!("{}\n", message.replace('\0', "").trim());
        let author = self.signature("AUTHOR");
        let committer = self.signature("COMMITTER");
        let store = self.store(&[&[tree], parents].concat())?;
        let (Some(store), Some(author), Some(committer)) = (store, author, committer) else {
            let mut args = vec!["commit-tree", "--no-gpg-sign", tree];
            args.extend(parents.iter().flat_map(|parent| ["-p", parent]));
            return Ok(self.feed(&args, message.as_bytes())?.text());
        };
        let mut text = format!("tree {}\n", store.tree(tree)?.0);
        for parent in parents {
            let id = self
                .commit_id(parent)?
                .with_context(|| format!("{} lacks {parent}", self.dir().display()))?;
            if !text.contains(&id) {
                text += &format!("parent {id}\n");
            }
        }
        self.write_commit(&format!("{text}author {author}\ncommitter {committer}\n\n{message}"))
    }

    /// Stores a commit that is written out in full.
    pub fn write_commit(&self, text: &str) -> Result<Oid> {
        match self.store(&[])? {
            Some(store) => store.write(Kind::Commit, text.as_bytes()),
            None => Ok(self
                .feed(&["hash-object", "-w", "-t", "commit", "--stdin"], text.as_bytes())?
                .text()),
        }
    }

    /// The same repository, making commits dated `seconds` after 1970, so that making one twice
    /// gives one id.
    #[must_use]
    pub fn dated(&self, seconds: i64) -> Self {
        let date = format!("@{seconds} +0000");
        self.with_env("GIT_AUTHOR_DATE", &date).with_env("GIT_COMMITTER_DATE", &date)
    }

    /// The same repository, making commits under Relay's own name. Use it for commits that are
    /// never pushed.
    #[must_use]
    pub fn as_relay(&self) -> Self {
        let git = self
            .with_env("GIT_AUTHOR_NAME", "Relay")
            .with_env("GIT_AUTHOR_EMAIL", "relay@localhost");
        git.with_env("GIT_COMMITTER_NAME", "Relay")
            .with_env("GIT_COMMITTER_EMAIL", "relay@localhost")
    }

    /// The author or committer line of a commit. `None` if the name or address is unset or needs
    /// cleaning, which is left to git.
    fn signature(&self, role: &str) -> Option<String> {
        let part = |name: &str| self.variable(&format!("GIT_{role}_{name}"));
        let plain = |text: &&str| {
            !text.is_empty() && text.trim() == *text && !text.contains(['<', '>', '\n'])
        };
        let now = || chrono::Local::now().format("%s %z").to_string();
        let date = part("DATE").map_or_else(now, |date| date.trim_start_matches('@').into());
        let name = part("NAME").filter(plain)?;
        let email = part("EMAIL").filter(plain)?;
        Some(format!("{name} <{email}> {date}"))
    }
}
