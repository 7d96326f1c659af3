//! `Halt:` lines, and the one alert that each raises.

use anyhow::Result;
use relay_project::{Alarm, Cancel, Project};
use relay_protocol::Halt;

use crate::{Papers, Revision, update};

/// Adds a `Halt:` line, unless the role has one whose cause starts with `kind`.
pub fn halt(project: &Project, role: &str, kind: &str, cause: &str, cancel: Cancel) -> Result<()> {
    update(project, cancel, |papers| {
        let mut slot = papers.slot.clone();
        if slot.halts.iter().any(|halt| halt.role == role && halt.cause.starts_with(kind)) {
            return Ok(None);
        }
        slot.halts
            .push(Halt { role: role.into(), cause: project.redact(&format!("{kind}: {cause}")) });
        Ok(Some(Revision::new(format!("{role} halts: {kind}")).slot(&slot)))
    })?;
    alert_on_halts(project)
}

/// Removes the role's `Halt:` lines whose cause starts with `kind`.
pub fn lift(project: &Project, role: &str, kind: &str, cancel: Cancel) -> Result<()> {
    update(project, cancel, |papers| {
        let mut slot = papers.slot.clone();
        slot.halts.retain(|halt| halt.role != role || !halt.cause.starts_with(kind));
        Ok((slot != papers.slot)
            .then(|| Revision::new(format!("{role} lifts its halt: {kind}")).slot(&slot)))
    })?;
    alert_on_halts(project)
}

/// Makes the open alerts match the `Halt:` lines. Any role may call this; each alert is raised only
/// once.
pub fn alert_on_halts(project: &Project) -> Result<()> {
    let alarm = |halt: &Halt| {
        let kind: String =
            halt.cause.split(':').next().unwrap_or_default().chars().take(80).collect();
        let text = format!(
            "Relay has halted ({}): {}\nWhen that is dealt with, run `relay resume`.",
            halt.role, halt.cause
        );
        // The key is only the kind, so that two roles which halt for a low disk raise one alert.
        Alarm::urgent(kind, text)
    };
    let halts = Papers::read(project)?.slot.halts;
    // Watch raised the alert for a red target when it found it, which was before it halted.
    let alarms: Vec<Alarm> =
        halts.iter().filter(|halt| !halt.is_for_red_target()).map(alarm).collect();
    project.set_alarms("halt", &alarms)
}
