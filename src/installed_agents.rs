//! The agents on this machine, for `init` and `doctor`.

use relay_process::which;

/// An agent that is on `PATH`, as relay.yaml would name it.
pub(crate) struct Installed {
    pub provider: &'static str,
    pub command: Option<&'static str>,
}

/// Those that Relay drives best come first.
pub(crate) fn find() -> Vec<Installed> {
    let own = ["claude", "codex", "pi"].into_iter().filter(|name| which(name).is_some());
    let by_protocol = relay_agent::acp::installed().into_iter();
    own.map(|provider| Installed { provider, command: None })
        .chain(
            by_protocol.map(|agent| Installed { provider: "acp", command: Some(agent.command()) }),
        )
        .collect()
}

/// A sentence that lists them. `None` if there are none.
pub(crate) fn sentence(agents: &[Installed]) -> Option<String> {
    let settings = agents.iter().map(|Installed { provider, command }| match command {
        Some(command) => format!("{{provider: {provider}, command: {command}}}"),
        None => format!("{{provider: {provider}}}"),
    });
    let list = settings.collect::<Vec<_>>().join(", ");
    (!agents.is_empty()).then(|| format!("Installed here, as values for `agent`: {list}."))
}
