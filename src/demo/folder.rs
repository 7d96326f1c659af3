//! The demo's folder: the owner's checkout, a bare remote, the stand-in, and a home for Relay.

use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use relay_git::Git;
use relay_process::shell_quote;

use crate::cli::DemoAgent;

macro_rules! embed {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("../../demo/", $path)))),*] };
}

const FILES: &[(&str, &str)] = embed![
    "env.sh",
    "evening.sh",
    "gitconfig",
    "relay",
    "checkout/relay.yaml",
    "checkout/test.sh",
    "checkout/public/index.html",
    "checkout/public/night.svg",
    "checkout/public/style.css",
    "checkout/queue/1-sky-tonight.md",
    "checkout/queue/2-packing-list.md",
    "checkout/queue/3-naked-eye.md",
    "checkout/queue/4-old-links.md",
    "checkout/queue/5-opening-time.md",
    "checkout/queue/6-donations.md",
    "stand-in/agent.sh",
    "stand-in/1-1.patch",
    "stand-in/2-1.patch",
    "stand-in/2-2.patch",
    "stand-in/3-1.patch",
    "stand-in/4-1.patch",
    "stand-in/4-2.patch",
    "stand-in/5-1.patch",
    "stand-in/6-1.patch",
];

pub(super) struct Folder {
    pub root: PathBuf,
}

/// Refuses a place that holds anything.
pub(super) fn require_empty(dir: &Path) -> Result<()> {
    let hint = "hint: name a new or empty folder, or none for a temporary one";
    match fs::read_dir(dir) {
        Ok(mut entries) => {
            ensure!(entries.next().is_none(), "{} is not empty\n{hint}", dir.display())
        }
        Err(error) => ensure!(
            error.kind() == ErrorKind::NotFound,
            "cannot use {}: {error}\n{hint}",
            dir.display()
        ),
    }
    Ok(())
}

impl Folder {
    /// Makes the chosen folder, or a temporary one that stays.
    pub fn make(chosen: Option<&Path>) -> Result<Self> {
        let made = match chosen {
            Some(dir) => fs::create_dir_all(dir).map(|()| dir.to_owned()),
            None => tempfile::Builder::new()
                .prefix("relay-demo-")
                .tempdir()
                .map(tempfile::TempDir::keep),
        };
        let root = made.and_then(fs::canonicalize);
        Ok(Self {
            root: root.context("cannot make the demo's folder; name one that you can write to")?,
        })
    }

    pub fn remote(&self) -> Git {
        Git::bare(&self.root.join("remote.git"))
    }

    /// Writes the files, and pushes the site.
    pub fn fill(&self, agent: DemoAgent, production: &str) -> Result<()> {
        let agent = match agent {
            DemoAgent::Scripted => {
                r#"{provider: command, command: 'sh "$DEMO/stand-in/agent.sh"'}"#
            }
            DemoAgent::Claude => "{provider: claude}\nbudget: {usd_per_day: 5}",
        };
        let relay = shell_quote(&env::current_exe()?.to_string_lossy());
        for (path, text) in FILES {
            let text = text.replace("{{agent}}", agent).replace("{{production}}", production);
            relay_home::write_file(
                &self.root.join(path),
                text.replace("{{relay}}", &relay).as_bytes(),
            )?;
        }
        fs::set_permissions(self.root.join("relay"), fs::Permissions::from_mode(0o755))?;
        // In a group of its own, so that Ctrl-C does not leave half a repository.
        let evening = self.script("evening.sh").process_group(0).output()?;
        let complaint = String::from_utf8_lossy(&evening.stderr);
        ensure!(
            evening.status.success(),
            "cannot make the demo's repository, which needs git 2.39: {complaint}"
        );
        Ok(())
    }

    /// A command that runs one of the folder's scripts, even where nothing in it may be executed.
    pub fn script(&self, name: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.arg(self.root.join(name)).current_dir(&self.root);
        command
    }
}
