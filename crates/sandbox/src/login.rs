//! What each agent needs of the owner's home folder, and the hosts of its model.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use regex::Regex;
use relay_config::{AcpAgent, HostRule, Provider};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The variables that log an agent in. A command that is no agent gets one only by naming it.
pub const KEY_VARIABLES: [&str; 16] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "OPENAI_API_KEY",
    "CODEX_API_KEY",
    "AZURE_OPENAI_API_KEY",
    "GEMINI_API_KEY",
    "OPENROUTER_API_KEY",
    "GROQ_API_KEY",
    "MISTRAL_API_KEY",
    "XAI_API_KEY",
    "OPENCODE_API_KEY",
    "COPILOT_GITHUB_TOKEN",
    "COPILOT_PROVIDER_API_KEY",
    "DASHSCOPE_API_KEY",
];

/// The APIs, and the hosts at which a subscription's login is refreshed.
const ANTHROPIC: &str = "api.anthropic.com platform.claude.com console.anthropic.com";
const OPENAI: &str = "api.openai.com chatgpt.com auth.openai.com";
const OPENCODE: &str = "opencode.ai models.dev";
const GEMINI: &str =
    "generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com";
const COPILOT: &str = "api.github.com api.githubcopilot.com api.individual.githubcopilot.com \
    api.business.githubcopilot.com api.enterprise.githubcopilot.com";
const QWEN: &str = "chat.qwen.ai portal.qwen.ai dashscope.aliyuncs.com dashscope-intl.aliyuncs.com";
/// The further providers that pi and OpenCode use, each when its key is set.
const BY_KEY: [(&str, &str); 5] = [
    ("GEMINI_API_KEY", "generativelanguage.googleapis.com"),
    ("OPENROUTER_API_KEY", "openrouter.ai"),
    ("GROQ_API_KEY", "api.groq.com"),
    ("MISTRAL_API_KEY", "api.mistral.ai"),
    ("XAI_API_KEY", "api.x.ai"),
];
/// Without these the CLIs look for updates and send statistics, and each try would be a refusal.
pub(crate) const QUIET: [(&str, &str); 5] = [
    ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
    ("COPILOT_AUTO_UPDATE", "false"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("PI_SKIP_VERSION_CHECK", "1"),
    ("PI_TELEMETRY", "0"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Login {
    Claude,
    Codex,
    Pi,
    OpenCode,
    Gemini,
    Copilot,
    Qwen,
    /// Any other program. Its files are the owner's to let in.
    Other,
}

/// An agent's own folder. The rest of it, such as the owner's sessions, stays out of sight.
pub(crate) struct AgentFolder {
    pub path: PathBuf,
    /// Shared and writable, since a copy would go stale when the login is refreshed.
    pub login: PathBuf,
    /// Read-only, since the owner's own sessions run what these name.
    pub settings: Vec<PathBuf>,
}

impl Login {
    pub fn of(provider: Provider) -> Self {
        match provider {
            Provider::Claude => Self::Claude,
            Provider::Codex => Self::Codex,
            Provider::Pi => Self::Pi,
            Provider::Command => Self::Other,
        }
    }

    pub fn of_acp(agent: AcpAgent) -> Self {
        match agent {
            AcpAgent::OpenCode => Self::OpenCode,
            AcpAgent::Gemini => Self::Gemini,
            AcpAgent::Copilot => Self::Copilot,
            AcpAgent::Qwen => Self::Qwen,
            _ => Self::Other,
        }
    }

    pub fn folder(self, home: &Path) -> Option<AgentFolder> {
        let (variable, usual, login, settings) = match self {
            Self::Claude => (
                "CLAUDE_CONFIG_DIR",
                ".claude",
                ".credentials.json",
                "settings.json CLAUDE.md rules agents commands skills hooks",
            ),
            Self::Codex => ("CODEX_HOME", ".codex", "auth.json", "config.toml AGENTS.md"),
            Self::Pi => (
                "PI_CODING_AGENT_DIR",
                ".pi/agent",
                "auth.json",
                "settings.json models.json AGENTS.md extensions skills bin",
            ),
            Self::Gemini => {
                ("", ".gemini", "oauth_creds.json", "settings.json google_accounts.json GEMINI.md")
            }
            Self::Copilot => {
                ("COPILOT_HOME", ".copilot", "config.json", "settings.json copilot-instructions.md")
            }
            Self::Qwen => ("QWEN_HOME", ".qwen", "oauth_creds.json", "settings.json QWEN.md"),
            Self::OpenCode => {
                let path = home.join(".local/share/opencode");
                let settings = ["opencode.json", "opencode.jsonc", "AGENTS.md"]
                    .map(|name| home.join(".config/opencode").join(name));
                let login = path.join("auth.json");
                return Some(AgentFolder { login, settings: settings.into(), path });
            }
            Self::Other => return None,
        };
        let path = env::var_os(variable).map_or_else(|| home.join(usual), PathBuf::from);
        let settings = settings.split(' ').map(|name| path.join(name)).collect();
        Some(AgentFolder { login: path.join(login), settings, path })
    }

    /// The account in Claude Code's `~/.claude.json`, without the owner's projects and servers.
    pub fn account_copy(self, home: &Path) -> Option<(&'static str, String)> {
        const FILE: &str = ".claude.json";
        let text = fs::read_to_string(home.join(FILE)).ok().filter(|_| self == Self::Claude)?;
        let mut account: Map<String, Value> = serde_json::from_str(&text).ok()?;
        account.retain(|key, _| ["primaryApiKey", "oauthAccount"].contains(&key.as_str()));
        Some((FILE, Value::from(account).to_string()))
    }

    /// The provider's own hosts, and each base address in the variables and the agent's settings.
    pub fn hosts(self, home: &Path) -> Vec<HostRule> {
        static BASE_ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
            crate::pattern(r#"(?i-u:base_?url)["']? *[:=] *["']?(https?://[^ \r\n"',]+)"#)
        });
        let is_set = |name: &str| env::var_os(name).is_some();
        let mut own: Vec<String> = match self {
            Self::Claude => [ANTHROPIC.into()].into_iter().chain(cloud_hosts()).collect(),
            Self::Codex => vec![OPENAI.into()],
            Self::Pi => vec![ANTHROPIC.into(), OPENAI.into()],
            Self::OpenCode => [OPENCODE, ANTHROPIC, OPENAI].map(Into::into).into(),
            Self::Gemini => vec![GEMINI.into()],
            Self::Copilot => vec![COPILOT.into()],
            Self::Qwen => vec![QWEN.into()],
            Self::Other => Vec::new(),
        };
        if matches!(self, Self::Pi | Self::OpenCode) {
            own.extend(
                BY_KEY.iter().filter(|(key, _)| is_set(key)).map(|(_, host)| (*host).into()),
            );
        }
        let variables = env::vars_os().filter_map(|(name, value)| {
            let name = name.into_string().ok()?;
            let is_models = name.starts_with("ANTHROPIC_")
                || ["OPENAI_", "GEMINI_", "COPILOT_", "OPENCODE_"]
                    .iter()
                    .any(|of| name.contains(of));
            is_models.then(|| format!("{name}={}", value.display()))
        });
        let files = self.folder(home).into_iter().flat_map(|folder| folder.settings);
        let files = files.filter(|file| file.extension().is_some_and(|kind| kind != "md"));
        let texts: Vec<String> =
            variables.chain(files.filter_map(|file| fs::read_to_string(file).ok())).collect();
        let named = texts.iter().flat_map(|text| BASE_ADDRESS.captures_iter(text));
        let own =
            own.iter().flat_map(|hosts| hosts.split(' ')).map(|host| HostRule::exact(host, 443));
        own.chain(named.filter_map(|found| HostRule::of_url(&found[1]))).collect()
    }
}

/// Claude on Amazon's or Google's cloud.
fn cloud_hosts() -> Option<String> {
    let variable = |name: &str| env::var(name).ok();
    if variable("CLAUDE_CODE_USE_BEDROCK").is_some() {
        let region = variable("AWS_REGION").unwrap_or_else(|| "us-east-1".into());
        return Some(format!(
            "bedrock-runtime.{region}.amazonaws.com bedrock.{region}.amazonaws.com"
        ));
    }
    variable("CLAUDE_CODE_USE_VERTEX")?;
    let region = variable("CLOUD_ML_REGION").unwrap_or_else(|| "us-east5".into());
    Some(format!(
        "{region}-aiplatform.googleapis.com aiplatform.googleapis.com oauth2.googleapis.com"
    ))
}
