//! `relay init`: writes the first settings, and says what Relay will then push where.

use std::fs;
use std::path::Path;

use anyhow::Result;
use relay_clone::Remote;
use relay_config::{Deliver, FILE_NAME};
use relay_git::Git;
use relay_project::{LOCAL_PAPERWORK, Project, default_branch, find_checkout};
use relay_protocol::{NEXT_STEPS, QUEUE};

use crate::cli::InitArgs;
use crate::exit::{Exit, Usage};
use crate::say;

pub(crate) fn init(args: &InitArgs) -> Exit {
    let checkout = find_checkout(Path::new(".")).usage()?;
    let mut lines = match checkout.join(FILE_NAME).exists() && !args.force {
        true => vec![format!("{FILE_NAME} exists, and is left as it is; --force replaces it.")],
        false => write_settings(&checkout).usage()?,
    };
    fs::create_dir_all(checkout.join(QUEUE))?;
    let project = Project::open(&checkout).usage()?;
    lines.extend([String::new(), what_goes_where(&project), String::new()]);
    let waiting = fs::read_dir(checkout.join(QUEUE))?.flatten().map(|entry| entry.file_name());
    let waiting = waiting.filter(|name| relay_protocol::is_brief_name(&name.to_string_lossy())).count();
    if waiting > 0 || checkout.join(NEXT_STEPS).exists() {
        lines.push(format!(
            "Note: {NEXT_STEPS} and each .md file in {QUEUE}/ are read as briefs, and this checkout has some."
        ));
    }
    lines.push("Next: relay add \"what to do, and why\", then relay run".into());
    say(&lines.join("\n"))
}

fn write_settings(checkout: &Path) -> Result<Vec<String>> {
    let git = Git::at(checkout);
    let base = default_branch(&git, &Remote::of(&git, None)?)?;
    let mut survey = relay_survey::survey(checkout);
    survey.copy.retain(|path| git.ask(&["check-ignore", "--quiet", "--", path]).is_ok_and(|ignored| ignored.is_some()));
    let paperwork = survey.host.map(|_| LOCAL_PAPERWORK);
    fs::write(checkout.join(FILE_NAME), relay_survey::settings_text(&survey, &base, paperwork))?;
    let found = [("setup", &survey.setup), ("test", &survey.test), ("serve", &survey.serve)];
    let found = found.map(|(name, command)| format!("  {name:<6} {}", command.as_deref().unwrap_or("none found")));
    let mut lines = [vec![format!("Wrote {FILE_NAME}:")], found.into(), survey.notes].concat();
    lines.extend(survey.host.map(|host| format!("{host} would serve the paperwork, so it gets a branch of its own.")));
    Ok(lines)
}

pub(crate) fn what_goes_where(project: &Project) -> String {
    let (config, base, prefix) = (&project.config, &project.base, &project.config.branch_prefix);
    let place = match &project.clone.remote().name {
        Some(name) => format!("Relay pushes to {name}:"),
        None => "There is no remote, so nothing is pushed. In this repository, Relay writes:".into(),
    };
    let landing = match config.deliver {
        Deliver::Integrate => format!("land on {}, which you merge into {base}", config.integration_branch),
        Deliver::Merge => format!("land on {base}"),
        Deliver::Pr => format!("stay on their branches, which you merge into {base}"),
    };
    let revert = match config.deliver == Deliver::Merge && !config.canary.probes.is_empty() {
        true => "A merge that fails the probes in production is reverted.",
        false => "Auto-revert is off: it needs `deliver: merge` and `canary.probes`.",
    };
    let paperwork = &project.paperwork;
    format!(
        "{place}\n  each brief's work    to a branch {prefix}<number>-<title>\n  reviewed changes     {landing}\n  \
         the paperwork        to {paperwork}: queue/, NEXT-STEPS.md and COWORK-STATUS.md\n{revert}"
    )
}
