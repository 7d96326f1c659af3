//! Which remote the clone talks to, and as whom.

use std::{env, fmt};

use anyhow::{Result, bail};
use relay_git::Git;

/// The remote that holds the branches on which Relay works.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remote {
    /// `None` if there is no remote, and the owner's repository is used instead.
    pub name: Option<String>,
    pub url: String,
    pub push_url: String,
}

impl Remote {
    /// The remote of the checkout that the setting `remote` names.
    pub fn of(checkout: &Git, setting: Option<&str>) -> Result<Self> {
        // Each line is a name, a tab, an address, and what the address is for.
        let listing = checkout.run(&["remote", "--verbose"])?;
        let lines: Vec<_> = listing.lines().filter_map(|line| line.split_once('\t')).collect();
        let mut names: Vec<&str> = lines.iter().map(|(name, _)| *name).collect();
        names.dedup();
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
            bail!(
                "this repository has no remote \"{name}\"\nhint: set `remote` in relay.yaml to one of: {choices}"
            );
        }
        let address = |purpose: &str| {
            let mut own = lines.iter().filter(|(listed, _)| *listed == name);
            let found = own.find_map(|(_, rest)| rest.rsplit_once(purpose));
            let url = found.map_or(name, |(url, _)| url);
            // A relative path is relative to the checkout, and the clone is elsewhere.
            match checkout.dir().join(url).canonicalize() {
                Ok(path) => path.display().to_string(),
                Err(_) if url.starts_with('.') => checkout.dir().join(url).display().to_string(),
                Err(_) => url.to_owned(),
            }
        };
        Ok(Self { name: Some(name.into()), url: address(" (fetch)"), push_url: address(" (push)") })
    }

    /// Its normalized address, which is the same for all usual ways to write it.
    pub fn canonical_address(&self) -> String {
        crate::address::canonical(&self.url)
    }

    /// Whether the owner's repository is used as the remote, so that nothing leaves this machine.
    pub fn is_checkout(&self) -> bool {
        self.name.is_none()
    }
}

impl fmt::Display for Remote {
    /// Shows the remote's name, since its address may hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "the remote {name}"),
            None => f.write_str("this repository"),
        }
    }
}

/// One of the git settings that are in force in the checkout.
pub(crate) struct Setting {
    pub key: String,
    pub value: String,
    /// Whether it is the checkout's own, rather than the user's or the system's.
    is_local: bool,
}

impl Setting {
    pub fn all(checkout: &Git) -> Result<Vec<Self>> {
        let setting = |pair: &[String]| {
            let (key, value) = pair[1].split_once('\n').unwrap_or((&pair[1], "true"));
            Self {
                key: key.into(),
                value: value.into(),
                is_local: matches!(pair[0].as_str(), "local" | "worktree"),
            }
        };
        Ok(checkout
            .fields(&["config", "--list", "--show-scope", "-z"])?
            .chunks_exact(2)
            .map(setting)
            .collect())
    }

    /// Whether the clone needs this setting. Global settings are mostly left out: the clone reads
    /// those itself, and an HTTP header that is set twice is sent twice.
    fn is_for_the_clone(&self) -> bool {
        let key = self.key.as_str();
        let is_transport = ["credential.", "http.", "ssh.", "protocol."]
            .iter()
            .any(|start| key.starts_with(start));
        let is_lfs = key.starts_with("lfs.") && key != "lfs.storage";
        let is_merge_driver = key.starts_with("merge.") && key.ends_with(".driver");
        let is_identity =
            key == "core.sshcommand" || key.ends_with(".name") || key.ends_with(".email");
        is_identity || self.is_local && (is_transport || is_lfs || is_merge_driver)
    }
}

/// Gives the clone the checkout's identity and credentials. They go through the environment, so
/// that none is written to disk.
pub(crate) fn with_owners_settings(mut clone: Git, remote: &Remote, owners: &[Setting]) -> Git {
    let mut settings = vec![("user.name", "Relay"), ("user.email", "relay@localhost")];
    let lfs_address = format!("remote.{}.lfsurl", remote.name.as_deref().unwrap_or_default());
    for setting in owners {
        if setting.key == lfs_address {
            // The clone calls its remote origin, whatever the checkout calls it.
            settings.push(("remote.origin.lfsurl", &setting.value));
        } else if setting.is_for_the_clone() {
            settings.push((&setting.key, &setting.value));
        }
    }
    // The author and committer are chosen here as git would, so that Relay can commit without
    // starting git.
    for (role, part) in
        [("author", "name"), ("author", "email"), ("committer", "name"), ("committer", "email")]
    {
        let set = |section: &str| {
            settings.iter().rfind(|(key, _)| key.split_once('.') == Some((section, part)))
        };
        let variable = format!("GIT_{role}_{part}").to_uppercase();
        let configured = set(role).or(set("user")).map(|(_, value)| (*value).into());
        let value = env::var(&variable).ok().or(configured);
        clone = clone.with_env(&variable, value.unwrap_or_default());
    }
    let inherited: usize =
        env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
    for (index, (key, value)) in (inherited..).zip(&settings) {
        clone = clone.with_env(&format!("GIT_CONFIG_KEY_{index}"), key);
        clone = clone.with_env(&format!("GIT_CONFIG_VALUE_{index}"), value);
    }
    clone.with_env("GIT_CONFIG_COUNT", (inherited + settings.len()).to_string())
}
