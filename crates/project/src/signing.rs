//! Signs the commits that Relay pushes, as `sign` in the settings asks.

use std::time::Duration;

use anyhow::{Result, bail};
use relay_config::Sign;
use relay_git::{Limit, Oid};

use crate::{Alarm, Cancel, Project};

/// Signing fails after this long, as when a key waits for a touch or a click.
const SIGNING_TIMEOUT: Duration = Duration::from_secs(20);
/// How long commits go unsigned after a failure, so that not every one of them waits for the key.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_mins(5);
/// The file in the home that holds the settings under which signing last failed.
const FAILURE_FILE: &str = "signing-failed";
const HINT: &str = "Give git a key that needs no passphrase, or one that an agent keeps unlocked";

impl Project {
    /// Whether Relay tries to sign what it pushes.
    pub fn signs(&self) -> bool {
        match self.config.rules.sign {
            Sign::Auto => self.clone.signer().is_asked_for(),
            Sign::Always => true,
            Sign::Never => false,
        }
    }

    /// The commit to push in place of `commit`: the same, signed where the settings ask for that.
    ///
    /// Under `sign: auto`, a key that does not work raises one alert, and the commit is returned as
    /// it is.
    pub fn signed(&self, commit: &str, cancel: Cancel) -> Result<Oid> {
        let is_optional = self.config.rules.sign != Sign::Always;
        if !self.signs() || is_optional && self.signing_failed_lately() {
            return Ok(commit.into());
        }
        match self.sign(commit, cancel) {
            Ok(signed) => {
                relay_home::remove_file(&self.home.path(FAILURE_FILE))?;
                self.set_alarms("signing", &[])?;
                Ok(signed)
            }
            Err(error) if is_optional && !cancel() => {
                relay_home::write_file(
                    &self.home.path(FAILURE_FILE),
                    self.signing_settings().as_bytes(),
                )?;
                let text = format!(
                    "Relay goes on unsigned: {error:#}.\n{HINT}; or set `sign: never` in relay.yaml."
                );
                self.set_alarms("signing", &[Alarm::normal("failing", text)])?;
                Ok(commit.into())
            }
            Err(error) => {
                bail!("`sign: always` is set, so nothing is pushed: {error:#}\nhint: {HINT}")
            }
        }
    }

    /// Signs a commit that is never pushed, to show whether the key works. The clone must have been
    /// fetched.
    pub fn try_signing(&self) -> Result<()> {
        let trial = self.git().commit(&self.git().empty_tree()?, &[], "Try the signing key")?;
        self.sign(&trial, &|| false)
            .map(drop)
            .map_err(|error| anyhow::anyhow!("{error:#}\nhint: {HINT}"))
    }

    fn sign(&self, commit: &str, cancel: Cancel) -> Result<Oid> {
        let started = std::time::Instant::now();
        let sign = || {
            self.clone.signer().sign(self.git(), commit, Limit { timeout: SIGNING_TIMEOUT, cancel })
        };
        // A key agent that is starting or stopping fails at once and works a moment later, so a
        // quick failure is tried again.
        let signed = sign().or_else(|error| {
            if started.elapsed() < SIGNING_TIMEOUT / 4 { sign() } else { Err(error) }
        });
        signed.map_err(|error| {
            anyhow::anyhow!("a commit cannot be signed without a prompt ({error:#})")
        })
    }

    /// A change to the settings ends the pause, since the owner has probably fixed them.
    fn signing_failed_lately(&self) -> bool {
        let file = self.home.path(FAILURE_FILE);
        let age = file
            .metadata()
            .and_then(|found| found.modified())
            .ok()
            .and_then(|time| time.elapsed().ok());
        let same_settings =
            || std::fs::read_to_string(&file).is_ok_and(|then| then == self.signing_settings());
        age.is_some_and(|age| age < PAUSE_AFTER_FAILURE) && same_settings()
    }

    fn signing_settings(&self) -> String {
        relay_home::digest(&format!("{:?}", self.clone.signer()))
    }
}
