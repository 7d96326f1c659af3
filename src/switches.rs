//! `relay halt` and `relay resume`. Each returns what to tell the owner.

use std::fs::File;
use std::path::Path;

use anyhow::Context;
use relay_build::GRACE;
use relay_paperwork::{Papers, Revision, alert_on_halts, update};
use relay_project::{Project, Switch, find_checkout};
use relay_protocol::Slot;

use crate::exit::{Failure, Usage};

/// The switch works even when the settings cannot be read, and so there is no `project`.
pub(crate) fn halt(project: Option<&Project>, switch: Switch) -> Result<String, Failure> {
    let file = find_checkout(Path::new(".")).usage()?.join(switch.file());
    File::options()
        .create(true)
        .append(true)
        .open(&file)
        .with_context(|| format!("cannot write {}", file.display()))?;
    if let Some(project) = project {
        relay_watch::end_builds(project);
        project.marker("review").sweep(GRACE);
        project.marker(relay_reviewer::AHEAD_SCOPE).sweep(GRACE);
    }
    let what = match switch {
        Switch::Stop => "Nothing runs, and nothing is pushed",
        Switch::Halt => "Nothing starts or merges",
    };
    Ok(format!(
        "{} is set, and the work so far is saved. {what} until `relay resume`.",
        switch.file()
    ))
}

pub(crate) fn resume(project: Project) -> Result<String, Failure> {
    let project = &project.despite_stop();
    let mut lifted = Vec::new();
    let pushed = project.fetch(&|| false).and_then(|()| {
        // Until it is in the paperwork, the halt for a force push cannot be lifted from there.
        relay_paperwork::report_force_pushes(project, &|| false)?;
        update(project, &|| false, |papers| {
            let (revision, causes) = lifting(project, papers)?;
            lifted = causes;
            Ok((!lifted.is_empty()).then_some(revision))
        })
    });
    // A switch that was pulled is a tracked file, which leaves cleanly only with the commit that
    // removes it.
    if pushed.as_ref().is_ok_and(|wrote| *wrote) && project.paperwork == project.base {
        // If the checkout cannot move, the files are removed one by one below.
        let _ = project.clone.fast_forward_checkout(&project.base, &project.base_tip()?);
    }
    for name in Switch::ALL.map(Switch::file) {
        if project.checkout.join(name).symlink_metadata().is_ok() {
            relay_home::remove_file(&project.checkout.join(name))?;
            lifted.push(name.into());
        }
    }
    relay_watch::forget_setbacks(&project.home)?;
    relay_role::nudge(project);
    pushed.context("the switches in this checkout are lifted, but not any on the remote; run `relay resume` again")?;
    alert_on_halts(project)?;
    project.alerts.flush();
    match lifted.is_empty() {
        true => Ok("Relay was not halted.".into()),
        false => Ok(format!("Lifted:\n  {}", project.redact(&lifted.join("\n  ")))),
    }
}

/// The commit that lifts all that is pushed, and a line for each thing that it lifts.
fn lifting(project: &Project, papers: &Papers) -> anyhow::Result<(Revision, Vec<String>)> {
    let mut revision = Revision::new("the owner resumes");
    let mut causes: Vec<String> =
        papers.slot.halts.iter().map(|halt| format!("Halt: {halt}")).collect();
    if !causes.is_empty() {
        revision = revision.slot(&Slot { halts: Vec::new(), exhausted: 0, ..papers.slot.clone() });
    }
    for tip in papers.tip.iter() {
        for entry in project.git().entries(tip, &Switch::ALL.map(Switch::file))? {
            causes.push(format!("{} on {}", entry.path, project.paperwork));
            revision.files.insert(entry.path, None);
        }
    }
    Ok((revision, causes))
}
