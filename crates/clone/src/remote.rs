//! Which remote the clone talks to, and as whom.

use std::{env, fmt};

use anyhow::{Result, bail};
use relay_git::Git;

/// Where the truth is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remote {
    /// `None` where the owner's repository stands in for a remote.
    pub name: Option<String>,
    pub url: String,
    pub push_url: String,
}

impl Remote {
    /// The remote of the checkout that the setting `remote` names.
    pub fn of(checkout: &Git, setting: Option<&str>) -> Result<Self> {
        let names = checkout.run(&["remote"])?;
        let names: Vec<&str> = names.lines().collect();
        let name = match (setting, &names[..]) {
            (Some("none"), _) | (None | Some("origin"), []) => {
                let url = checkout.dir().display().to_string();
                return Ok(Self { name: None, push_url: url.clone(), url });
            }
            (None, [only]) => only,
            _ => setting.unwrap_or("origin"),
        };
        if !names.contains(&name) {
            let choices = [&names[..], &["none"]].concat().join(", ");
            bail!("this repository has no remote \"{name}\"\nhint: set `remote` in relay.yaml to one of: {choices}");
        }
        let address = |options: &[&str]| -> Result<String> {
            let url = checkout.run(&[&["remote", "get-url"], options, &["--", name]].concat())?;
            // A relative path is relative to the checkout, and the clone is elsewhere.
            let path = checkout.dir().join(&url).canonicalize();
            Ok(match path {
                Ok(path) => path.display().to_string(),
                Err(_) if url.starts_with('.') => checkout.dir().join(url).display().to_string(),
                Err(_) => url,
            })
        };
        Ok(Self { name: Some(name.into()), url: address(&[])?, push_url: address(&["--push"])? })
    }

    /// Whether nothing leaves this machine.
    pub fn is_checkout(&self) -> bool {
        self.name.is_none()
    }
}

impl fmt::Display for Remote {
    /// By its name, since an address may hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "the remote {name}"),
            None => f.write_str("this repository"),
        }
    }
}

/// Gives the clone the checkout's identity and credentials, through the environment so that none is written down.
pub(crate) fn with_owners_settings(mut clone: Git, checkout: &Git) -> Result<Git> {
    let fields = checkout.fields(&["config", "--list", "--show-scope", "-z"])?;
    let mut settings = vec![("user.name", "Relay"), ("user.email", "relay@localhost")];
    for pair in fields.chunks_exact(2) {
        let (key, value) = pair[1].split_once('\n').unwrap_or((&pair[1], "true"));
        // The clone reads the global files itself, and a header that is set twice is sent twice.
        let local = matches!(pair[0].as_str(), "local" | "worktree");
        let transport = ["credential.", "http.", "ssh.", "protocol."].iter().any(|start| key.starts_with(start));
        if (local && transport) || key == "core.sshcommand" || key.ends_with(".name") || key.ends_with(".email") {
            settings.push((key, value));
        }
    }
    // As git would choose them, so that making a commit needs no git.
    for (role, part) in [("author", "name"), ("author", "email"), ("committer", "name"), ("committer", "email")] {
        let set = |section: &str| settings.iter().rfind(|(key, _)| key.split_once('.') == Some((section, part)));
        let variable = format!("GIT_{role}_{part}").to_uppercase();
        let value = env::var(&variable).ok().or(set(role).or(set("user")).map(|(_, value)| (*value).into()));
        clone = clone.with_env(&variable, value.unwrap_or_default());
    }
    let inherited: usize = env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
    for (index, (key, value)) in (inherited..).zip(&settings) {
        clone = clone.with_env(&format!("GIT_CONFIG_KEY_{index}"), key);
        clone = clone.with_env(&format!("GIT_CONFIG_VALUE_{index}"), value);
    }
    Ok(clone.with_env("GIT_CONFIG_COUNT", (inherited + settings.len()).to_string()))
}
