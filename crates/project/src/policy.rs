//! Reads the owner's settings and templates from the checkout. If a branch under review is checked
//! out, its edits to those files are ignored.

use std::fs::File;
use std::io::{self, Read};

use anyhow::{Context, Result, ensure};
use relay_clone::Remote;
use relay_config::{Config, FILE_NAME, MAX_SIZE};
use relay_git::{Git, Oid};

#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    /// Set while the checkout is on work that a person has yet to accept.
    under_review: Option<Fork>,
}

/// The base's tip, and where the checkout's HEAD left it.
#[derive(Clone, Debug)]
struct Fork {
    base_tip: Oid,
    point: Oid,
}

impl Policy {
    pub(crate) fn of(git: &Git) -> Result<Self> {
        let Some(head) = git.head()? else { return Ok(Self::default()) };
        let branch = git.current_branch()?;
        if matches!(branch.as_deref(), Some("main" | "master")) {
            return Ok(Self::default());
        }
        let remote = Remote::of(git, None).or_else(|_| Remote::of(git, Some("none")))?;
        let tip = |name: &str| -> Result<Option<Oid>> {
            let pushed = remote
                .name
                .as_ref()
                .map(|remote| git.commit_id(&format!("refs/remotes/{remote}/{name}")));
            Ok(git.commit_id(&format!("refs/heads/{name}"))?.or(pushed.transpose()?.flatten()))
        };
        let default = crate::default_branch(git, &remote).unwrap_or_default();
        let Some(default_tip) = tip(&default)? else { return Ok(Self::default()) };
        // The base and Relay's own branches are named in the settings. So those are first read from
        // the default branch, where no agent can have changed them.
        let forked = git.merge_base(&head, &default_tip)?.unwrap_or_else(|| default_tip.clone());
        let trusted =
            Self { under_review: Some(Fork { base_tip: default_tip.clone(), point: forked }) };
        let config = trusted
            .read(git, FILE_NAME)
            .ok()
            .flatten()
            .and_then(|text| crate::read_settings(&text).ok());
        let config: Config = config.unwrap_or_default();
        let base = config.base.as_deref().unwrap_or(&default);
        if branch.as_deref() == Some(base) {
            return Ok(Self::default());
        }
        let base_tip = tip(base)?.unwrap_or(default_tip);
        let named = |name: &String| {
            name.starts_with(&config.branch_prefix) || *name == config.integration_branch
        };
        let built = || git.log(&["-1", "--grep=^Relay-Brief: ", &format!("{base_tip}..{head}")]);
        if !branch.as_ref().is_none_or(named) && built()?.is_empty() {
            return Ok(Self::default());
        }
        let point = git.merge_base(&head, &base_tip)?.unwrap_or_else(|| base_tip.clone());
        Ok(Self { under_review: Some(Fork { base_tip, point }) })
    }

    /// Whether a commit alone can change the policy, with no file in the checkout changed.
    pub(crate) fn follows_branches(&self) -> bool {
        self.under_review.is_some()
    }

    /// The owner's text of the file at `path`, if they have one.
    pub(crate) fn read(&self, git: &Git, path: &str) -> Result<Option<String>> {
        let bytes = match &self.under_review {
            Some(fork) if git.entries("HEAD", &[path])? != git.entries(&fork.point, &[path])? => {
                git.file(&fork.base_tip, path)?
            }
            _ => read_file(git, path)
                .with_context(|| format!("cannot read {path}; check its permissions"))?,
        };
        let Some(bytes) = bytes else { return Ok(None) };
        ensure!(bytes.len() <= MAX_SIZE, "{path} is over 1 MB\nhint: shorten it");
        let text = String::from_utf8(bytes)
            .ok()
            .with_context(|| format!("{path} is not UTF-8\nhint: save it as UTF-8"))?;
        Ok(Some(text))
    }
}

fn read_file(git: &Git, path: &str) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    match File::open(git.dir().join(path)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => file?.take(MAX_SIZE as u64 + 1).read_to_end(&mut bytes).map(|_| Some(bytes)),
    }
}
