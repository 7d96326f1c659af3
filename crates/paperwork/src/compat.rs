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
