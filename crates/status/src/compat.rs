//! Names from earlier releases, kept for programs that were written against them. Relay itself uses
//! none of them.

#[deprecated(note = "renamed to `OverallState`")]
pub type State = crate::OverallState;

#[deprecated(note = "use `write_logs`")]
pub fn logs(
    project: &relay_project::Project,
    what: Option<&str>,
    follow: bool,
    raw: bool,
    out: &mut dyn std::io::Write,
    cancel: &dyn Fn() -> bool,
) -> anyhow::Result<()> {
    crate::write_logs(project, what, crate::LogOptions { follow, raw }, out, cancel)
}
