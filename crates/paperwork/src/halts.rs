//! `Halt:` lines, and the one alert that each raises.

use anyhow::Result;
use relay_project::{Alarm, Cancel, Project};
use relay_protocol::{Halt, HaltKind};

use crate::{Papers, Revision, update};

/// Adds a `Halt:` line, unless the role already has one of this kind.
pub fn add_halt(
    project: &Project,
    role: &str,
    kind: HaltKind,
    cause: &str,
    cancel: Cancel,
) -> Result<()> {
    update(project, cancel, |papers| {
        let mut slot = papers.slot.clone();
        if slot.halts.iter().any(|halt| halt.is(role, kind)) {
            return Ok(None);
        }
        slot.halts.push(Halt::new(role, kind, &project.redact(cause)));
        Ok(Some(Revision::new(format!("{role} halts: {kind}")).slot(&slot)))
    })?;
    alert_on_halts(project)
}

/// Removes the role's `Halt:` lines of this kind.
pub fn lift_halt(project: &Project, role: &str, kind: HaltKind, cancel: Cancel) -> Result<()> {
    update(project, cancel, |papers| {
        let mut slot = papers.slot.clone();
        slot.halts.retain(|halt| !halt.is(role, kind));
        Ok((slot != papers.slot)
            .then(|| Revision::new(format!("{role} lifts its halt: {kind}")).slot(&slot)))
    })?;
    alert_on_halts(project)
}

/// Makes the open alerts match the `Halt:` lines. Any role may call this; each alert is raised only
/// once.
pub fn alert_on_halts(project: &Project) -> Result<()> {
    let slot = Papers::read(project)?.slot;
    let alarm = |halt: &Halt| {
        use HaltKind::{NotRecovered, Reverted, Unverified};
        let first = match halt.kind() {
            Some(NotRecovered) => "Production has NOT recovered. ",
            _ => "",
        };
        let about = match halt.kind() {
            Some(NotRecovered | Reverted | Unverified) => crate::about_slot(project, &slot),
            _ => String::new(),
        };
        let text = format!(
            "{first}Relay has halted ({}): {}{about}\nWhen that is dealt with, run `relay resume`.",
            halt.role, halt.cause
        );
        Alarm::urgent(halt.alert_key(), text)
    };
    // Watch raised the alert for a red target when it found it, which was before it halted.
    let alarms: Vec<Alarm> =
        slot.halts.iter().filter(|halt| !halt.is_for_red_target()).map(alarm).collect();
    project.set_alarms("halt", &alarms)
}
