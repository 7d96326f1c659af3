//! The texts that ship inside the binaries. An owner overrides each in `.relay/templates/`.

use relay_build::Templates;

pub(crate) const BRIEF: &str = include_str!("../templates/brief.md");

pub(crate) const NIGHT_AGENT: &str = include_str!("../templates/night-agent.yaml");

pub(crate) const PROMPT: Templates = Templates {
    orders: include_str!("../templates/orders.md"),
    doctrine: "",
    report: include_str!("../templates/report.md"),
};
