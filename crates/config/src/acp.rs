//! The agents that speak the Agent Client Protocol, and that Relay knows by name.

/// An agent whose command, login and hosts Relay knows. Any other works too, with the owner's help
/// in the sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AcpAgent {
    OpenCode,
    Gemini,
    Copilot,
    Qwen,
}

impl AcpAgent {
    pub const ALL: &[Self] = &[Self::OpenCode, Self::Gemini, Self::Copilot, Self::Qwen];

    /// The agent that a shell command starts, going by the name of its program or its package.
    pub fn of(command: &str) -> Option<Self> {
        let words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
        let mut names = words.filter_map(|word| word.rsplit('/').next()?.split(['-', '@']).next());
        names.find_map(|name| Self::ALL.iter().copied().find(|agent| agent.program() == name))
    }

    pub fn program(self) -> &'static str {
        self.command().split(' ').next().unwrap_or_default()
    }

    /// What to write in `agent.command`.
    pub fn command(self) -> &'static str {
        match self {
            Self::OpenCode => "opencode acp",
            Self::Gemini => "gemini --acp",
            Self::Copilot => "copilot --acp",
            Self::Qwen => "qwen --acp",
        }
    }
}
