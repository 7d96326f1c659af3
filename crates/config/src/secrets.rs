//! Which values must never be shown, and which variables the settings' commands need.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fmt;

use crate::{Channel, Config, Probe, Revision, Variables};

const SECRET_WORDS: [&str; 10] =
    ["TOKEN", "SECRET", "PASS", "KEY", "AUTH", "CREDENTIAL", "HOOK", "COOKIE", "PRIVATE", "DSN"];
/// These are never withheld from agents, even if a sink's command names them. No agent works
/// without them.
const NEVER_PRIVATE: [&str; 9] =
    ["HOME", "PATH", "USER", "LOGNAME", "SHELL", "PWD", "TMPDIR", "LANG", "HOSTNAME"];
/// How the names of the variables begin that the agents' CLIs read.
const FOR_AGENTS: [&str; 11] = [
    "ANTHROPIC_",
    "CLAUDE_",
    "OPENAI_",
    "CODEX_",
    "PI_",
    "OPENROUTER_",
    "GEMINI_",
    "OPENCODE_",
    "COPILOT_",
    "QWEN_",
    "DASHSCOPE_",
];
/// How the names begin by which an agent reaches a model on Bedrock or Vertex AI.
const FOR_CLOUDS: [&str; 6] = ["AWS_", "CLOUD_ML_", "CLOUDSDK_", "GCLOUD_", "GOOGLE_", "VERTEX_"];
/// The variables that name a proxy, in either letter case, or the certificates to trust.
const FOR_NETWORK: [&str; 10] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
];
/// A shorter value is not redacted, since that would garble ordinary text.
const MIN_SECRET_LENGTH: usize = 6;

/// What the settings took from [`Variables`]; [`Config`]'s methods give it out.
#[derive(Clone, Default)]
pub struct References {
    command_env: BTreeMap<String, String>,
    agent_env: BTreeMap<String, String>,
    credentials: BTreeMap<String, String>,
    private_names: BTreeSet<String>,
    secret_values: BTreeSet<String>,
}

/// Whether agents may see the variables that a setting refers to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Visibility {
    Shared,
    Private,
}

impl References {
    /// Notes the variables that Relay uses although no setting names them.
    pub(crate) fn note_implicit(&mut self, variables: &Variables) {
        let is_for_agent = |name: &&str| {
            FOR_AGENTS.iter().any(|start| name.starts_with(start))
                || Variables::is_for_connecting(name)
        };
        for name in variables.in_file().filter(is_for_agent) {
            if let Some(value) = variables.only_in_file(name) {
                self.agent_env.insert(name.into(), value.into());
                self.note(name, value, Visibility::Shared);
            }
        }
        for name in relay_credentials::VARIABLES {
            if let Some(value) = variables.get(name).filter(|value| !value.starts_with('/')) {
                self.credentials.insert(name.into(), value.into());
                self.note(name, value, Visibility::Shared);
            }
        }
    }

    pub(crate) fn note(&mut self, name: &str, value: &str, visibility: Visibility) {
        // A folder that a sink writes to is no credential, and the agent's own script may need it.
        let path = value.starts_with('/') && !is_secret_name(name);
        let private = visibility == Visibility::Private && !NEVER_PRIVATE.contains(&name) && !path;
        if private {
            self.private_names.insert(name.to_owned());
        }
        if (private || is_secret_name(name)) && value.len() >= MIN_SECRET_LENGTH {
            self.secret_values.insert(value.to_owned());
        }
        self.secret_values.extend(password_in(value));
    }

    pub(crate) fn note_in_command(
        &mut self,
        name: &str,
        visibility: Visibility,
        variables: &Variables,
    ) {
        if let Some(value) = variables.only_in_file(name) {
            self.command_env.insert(name.to_owned(), value.to_owned());
        }
        if let Some(value) = variables.get(name) {
            self.note(name, value, visibility);
        }
    }
}

impl Variables {
    /// Whether the variable says how to reach a cloud's models, or names a proxy or the
    /// certificates to trust.
    pub fn is_for_connecting(name: &str) -> bool {
        FOR_CLOUDS.iter().any(|start| name.starts_with(start))
            || FOR_NETWORK.contains(&name.to_uppercase().as_str())
    }
}

impl fmt::Debug for References {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("References").finish_non_exhaustive()
    }
}

impl Config {
    /// The env file's pairs that the shell commands name, to add to their environment.
    ///
    /// The sinks' commands count too, so take [`Self::secret_variables`] out before a build gets
    /// them.
    pub fn command_env(&self) -> Vec<(String, String)> {
        self.references.command_env.clone().into_iter().collect()
    }

    /// The env file's pairs that are for the agent's CLI, such as its key.
    pub fn agent_env(&self) -> Vec<(OsString, OsString)> {
        // A cloud's key that a sink or the backup's mirror names is there for that, and not for the
        // agent.
        let is_private = |name: &str| {
            Variables::is_for_connecting(name) && self.references.private_names.contains(name)
        };
        self.references
            .agent_env
            .iter()
            .filter(|(name, _)| !is_private(name))
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    /// A forge's or a host's token, by its usual variable, from the environment or the env file.
    pub fn credential(&self, name: &str) -> Option<&str> {
        self.references.credentials.get(name).map(String::as_str)
    }

    /// The variables that `alerts`, `watchdog.ping` and `backup.mirror` refer to. No agent should
    /// inherit them.
    pub fn secret_variables(&self) -> Vec<String> {
        self.references.private_names.iter().cloned().collect()
    }

    /// The variables that a command in a worktree does not get: those above, and any credential of
    /// a forge or a host that `command` does not name.
    pub fn withheld_from(&self, command: &str) -> Vec<String> {
        let unnamed =
            relay_credentials::VARIABLES.into_iter().filter(|name| !command.contains(name));
        unnamed.map(str::to_owned).chain(self.secret_variables()).collect()
    }

    /// What a build on another machine gets: the agents' own variables, and those that its
    /// `settings` name. Never a credential of a forge or a host, even if a command names it, and
    /// nothing that only describes this machine.
    pub fn worker_env(&self, settings: &str, variables: &Variables) -> Vec<(String, String)> {
        let in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let after_signs = settings.split('$').skip(1).map(|rest| rest.trim_start_matches('{'));
        let named: BTreeSet<&str> =
            after_signs.filter_map(|rest| rest.split(|c| !in_name(c)).next()).collect();
        let withheld = self.withheld_from("");
        let is_sent = |(name, value): &(&str, &str)| {
            let for_agent =
                FOR_AGENTS.iter().any(|start| name.starts_with(start)) && !value.starts_with('/');
            let is_kept_here = NEVER_PRIVATE.contains(name)
                || withheld.iter().any(|own| own == name)
                || *name == "SSH_AUTH_SOCK";
            (for_agent || named.contains(name)) && !is_kept_here && name.chars().all(in_name)
        };
        variables.all().filter(is_sent).map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// Every value that must never be shown, longest first.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets = self.references.secret_values.clone();
        secrets.extend(self.watchdog.ping.clone());
        for sink in &self.alerts {
            match &sink.channel {
                Channel::Webhook(url) | Channel::Slack(url) | Channel::Discord(url) => {
                    secrets.extend([url.clone()])
                }
                Channel::Ntfy { url, token } => secrets.extend(token.iter().chain([url]).cloned()),
                Channel::Email(email) => secrets.extend(email.password.clone()),
                Channel::Command(_) => {}
            }
        }
        let mut requests = Vec::new();
        for probe in &self.canary.probes {
            match probe {
                Probe::Url(probe) => requests.push((&probe.url, &probe.headers)),
                Probe::Page(probe) => secrets.extend(password_in(&probe.url)),
                Probe::Command { .. } => {}
            }
        }
        if let Some(Revision::Url { url, headers }) = &self.canary.revision {
            requests.push((url, headers));
        }
        for (url, headers) in requests {
            secrets.extend(password_in(url));
            let hidden = headers
                .iter()
                .filter(|(name, value)| is_secret_name(name) && value.len() >= MIN_SECRET_LENGTH);
            secrets.extend(hidden.map(|(_, value)| value.clone()));
        }
        secrets.extend(
            self.backup
                .mirror
                .iter()
                .chain(&self.review.webdriver)
                .filter_map(|url| password_in(url)),
        );
        let mut secrets: Vec<_> = secrets.into_iter().collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets
    }
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_uppercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// The password in an address, or the token that stands where an https address has its user.
fn password_in(address: &str) -> Option<String> {
    let url = url::Url::parse(address).ok()?;
    let token =
        Some(url.username()).filter(|user| url.scheme().starts_with("http") && user.len() >= 16);
    url.password().or(token).map(str::to_owned)
}
