//! Names from earlier releases, kept for programs that were written against them. Relay itself uses
//! none of them.

#[deprecated(note = "renamed to `alert_on_halts`")]
pub fn sound_halts(project: &relay_project::Project) -> anyhow::Result<()> {
    crate::alert_on_halts(project)
}

#[deprecated(note = "use `Messages::change_subject`, which follows the repository's convention")]
pub fn subject(brief: &relay_protocol::BriefId, title: &str) -> String {
    crate::Messages::default().change_subject(brief, title)
}

#[deprecated(note = "use `add_halt`")]
pub fn halt(
    project: &relay_project::Project,
    role: &str,
    kind: &str,
    cause: &str,
    cancel: relay_project::Cancel,
) -> anyhow::Result<()> {
    crate::update(project, cancel, |papers| {
        let mut slot = papers.slot.clone();
        if slot.halts.iter().any(|halt| halt.role == role && halt.cause.starts_with(kind)) {
            return Ok(None);
        }
        slot.halts.push(relay_protocol::Halt {
            role: role.into(),
            cause: project.redact(&format!("{kind}: {cause}")),
        });
        Ok(Some(crate::Revision::new(format!("{role} halts: {kind}")).slot(&slot)))
    })?;
    crate::alert_on_halts(project)
}

#[deprecated(note = "use `lift_halt`")]
pub fn lift(
    project: &relay_project::Project,
    role: &str,
    kind: &str,
    cancel: relay_project::Cancel,
) -> anyhow::Result<()> {
    crate::update(project, cancel, |papers| {
        let mut slot = papers.slot.clone();
        slot.halts.retain(|halt| halt.role != role || !halt.cause.starts_with(kind));
        Ok((slot != papers.slot)
            .then(|| crate::Revision::new(format!("{role} lifts its halt: {kind}")).slot(&slot)))
    })?;
    crate::alert_on_halts(project)
}
