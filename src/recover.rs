//! `relay recover`: brings back what a force push took.

use relay_paperwork::{Papers, alert_on_halts};
use relay_project::Project;

use crate::exit::Exit;
use crate::say;

pub(crate) fn recover(project: &Project) -> Exit {
    let mut lines = relay_paperwork::recover(project, &|| false)?;
    relay_role::nudge(project);
    alert_on_halts(project)?;
    project.alerts.flush();
    if lines.is_empty() {
        lines.push(
            "No force push has taken a brief or a landing, so there is nothing to bring back."
                .into(),
        );
    }
    if let Some(cause) = Papers::read(project)?.halted(project) {
        lines.push(format!("Relay is still halted: {cause}"));
    }
    say(&project.redact(&lines.join("\n")))
}
