//! What one command may reach.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use relay_config::{AcpAgent, HostRule, Provider, SandboxSettings};
use relay_process::Spec;
use serde::{Deserialize, Serialize};

use crate::login::Login;

/// Carries the policy to the launcher, which passes it no further.
pub(crate) const VARIABLE: &str = "RELAY_SANDBOX_POLICY";

/// Besides this, every command can write in its folder, read the system and the toolchains, and
/// reach the package registries.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Policy {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// These stay out of sight even inside a folder that can be read.
    pub hidden: Vec<PathBuf>,
    /// Where package managers keep their downloads. With none, they are lost with the command.
    pub cache: Option<PathBuf>,
    pub hosts: Vec<HostRule>,
    /// What listens on `$PORT` inside can be reached at that port from outside.
    pub serves: bool,
    pub(crate) login: Option<Login>,
}

impl Policy {
    /// What the owner's settings let in. Relative paths start at `checkout`.
    pub fn new(settings: &SandboxSettings, checkout: &Path) -> Self {
        let whole = |paths: &[PathBuf]| paths.iter().map(|path| checkout.join(path)).collect();
        Self {
            read: whole(&settings.read),
            write: whole(&settings.write),
            hidden: vec![checkout.into()],
            hosts: settings.allow.clone(),
            ..Self::default()
        }
    }

    /// Lets in this agent's login and its model's API.
    pub fn let_in_agent(&mut self, provider: Provider) {
        self.login = Some(Login::of(provider));
    }

    /// The same for an agent that speaks the Agent Client Protocol.
    pub fn let_in_acp_agent(&mut self, agent: AcpAgent) {
        self.login = Some(Login::of_acp(agent));
    }

    /// The same command, run by the launcher in the program `relay`.
    pub fn wrap(&self, mut spec: Spec, relay: &Path) -> Result<Spec> {
        let policy = serde_json::to_string(self).context("a path for the sandbox is not UTF-8")?;
        spec.env.push((VARIABLE.into(), policy.into()));
        let program = std::mem::replace(&mut spec.program, relay.into());
        let launcher: [OsString; 3] = [crate::LAUNCH_COMMAND.into(), "--".into(), program];
        spec.args.splice(..0, launcher);
        Ok(spec)
    }
}
