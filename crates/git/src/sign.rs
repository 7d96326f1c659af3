//! Signs commits with the owner's key, and never asks for a passphrase.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::{Git, Limit, Oid};

/// Git cannot pass extra options to GnuPG, so it is made to call this wrapper script.
const GPG_WITHOUT_PROMPT: &str =
    "#!/bin/sh\nexec \"$RELAY_GPG\" --batch --no-tty --pinentry-mode error \"$@\"\n";

/// How a checkout signs its commits.
#[derive(Clone, Debug, Default)]
pub struct Signer {
    checkout: PathBuf,
    /// The checkout's settings on signing, in the order in which git reads them.
    settings: Vec<(String, String)>,
}

impl Signer {
    /// `settings` are all of the checkout's, as `git config --list` gives them.
    pub fn new<'a>(
        checkout: &Path,
        settings: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let is_about_signing = |key: &str| {
            key.starts_with("gpg.") || ["commit.gpgsign", "user.signingkey"].contains(&key)
        };
        let relevant = settings.into_iter().filter(|(key, _)| is_about_signing(key));
        Self {
            checkout: checkout.into(),
            settings: relevant.map(|(key, value)| (key.into(), value.into())).collect(),
        }
    }

    /// Whether `git commit` in the checkout would sign.
    pub fn is_asked_for(&self) -> bool {
        let value = self.setting(&["commit.gpgsign"]).unwrap_or_default().to_lowercase();
        ["true", "yes", "on", "1"].contains(&value.as_str())
    }

    /// Makes in the bare repository `git` a signed commit with the tree, parents and message of
    /// `commit`.
    pub fn sign(&self, git: &Git, commit: &str, limit: Limit) -> Result<Oid> {
        let unsigned = git
            .log(&["-1", commit])?
            .pop()
            .with_context(|| format!("there is no commit {commit}"))?;
        let mut message = tempfile::NamedTempFile::new_in(git.dir())?;
        message.write_all(unsigned.message.as_bytes())?;

        let mut settings: Vec<String> =
            self.settings.iter().map(|(key, value)| format!("{key}={value}")).collect();
        // The paths of keys and programs may be relative to the checkout.
        let mut signing = git.started_in(&self.checkout).with_env("SSH_ASKPASS", "false");
        if let Some(gpg) = self.gnupg() {
            settings
                .push(format!("gpg.openpgp.program={}", write_gpg_script(git.dir())?.display()));
            signing = signing.with_env("RELAY_GPG", gpg);
        }

        let tree = git.tree_id(commit)?;
        let message_file = message.path().to_string_lossy();
        let mut args: Vec<&str> = settings.iter().flat_map(|setting| ["-c", setting]).collect();
        args.extend(["commit-tree", "--gpg-sign", "-F", &message_file, &tree]);
        args.extend(unsigned.parents.iter().flat_map(|parent| ["-p", parent]));
        let output = signing.within(&args, limit)?;
        ensure!(output.ok(), "{}", output.complaint());
        Ok(output.text())
    }

    /// The program that signs, if it is GnuPG itself. Another one may not know GnuPG's options.
    fn gnupg(&self) -> Option<&str> {
        let program = self.setting(&["gpg.program", "gpg.openpgp.program"]).unwrap_or("gpg");
        let is_gnupg = matches!(program.rsplit('/').next(), Some("gpg" | "gpg2"));
        (is_gnupg && self.setting(&["gpg.format"]).is_none_or(|format| format == "openpgp"))
            .then_some(program)
    }

    /// The value of the last setting that has one of these names.
    fn setting(&self, names: &[&str]) -> Option<&str> {
        self.settings
            .iter()
            .rfind(|(key, _)| names.contains(&key.as_str()))
            .map(|(_, value)| value.as_str())
    }
}

fn write_gpg_script(folder: &Path) -> Result<PathBuf> {
    let script = folder.join("gpg-without-prompt");
    if fs::read(&script).is_ok_and(|found| found == GPG_WITHOUT_PROMPT.as_bytes()) {
        return Ok(script);
    }
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(GPG_WITHOUT_PROMPT.as_bytes())?;
    draft.as_file().set_permissions(fs::Permissions::from_mode(0o755))?;
    draft.into_temp_path().persist(&script)?;
    Ok(script)
}
