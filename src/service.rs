//! `relay service`: Relay as units of the system's service manager.

pub(crate) mod environment;
mod manager;
mod units;

use anyhow::Context;
use relay_project::Project;

pub(crate) use self::manager::Manager;
use crate::cli::ServiceAction;
use crate::exit::{Exit, TROUBLE, Usage};
use crate::say;

pub(crate) fn service(project: &Project, action: &ServiceAction) -> Exit {
    match *action {
        ServiceAction::Install { print: true, manager } => {
            let units =
                units::of(project, manager.unwrap_or_else(Manager::here), &environment::chosen(project)).usage()?;
            say(&units
                .iter()
                .map(|unit| format!("==> {} <==\n{}\n", unit.path.display(), unit.text))
                .collect::<String>())
        }
        ServiceAction::Install { .. } => install(project),
        ServiceAction::Status => status(project),
        ServiceAction::Uninstall => uninstall(project),
    }
}

/// Whether any of the project's units is in place.
pub(crate) fn is_installed(project: &Project) -> bool {
    installed(project).is_ok_and(|units| !units.is_empty())
}

fn installed(project: &Project) -> anyhow::Result<Vec<units::Unit>> {
    let units = units::of(project, Manager::here(), &environment::chosen(project))?;
    Ok(units.into_iter().filter(|unit| unit.path.exists()).collect())
}

fn install(project: &Project) -> Exit {
    let (manager, environment) = (Manager::here(), environment::chosen(project));
    let units = units::of(project, manager, &environment).usage()?;
    std::fs::create_dir_all(project.home.path("logs"))?;
    for unit in &units {
        relay_home::write_file(&unit.path, unit.text.as_bytes())?;
    }
    environment::remember(project, &environment)?;
    let folder = manager.folder();
    manager.start(&units).with_context(|| format!("the units are in {}, but did not start; run this again from a login session of your own, not through su or sudo", folder.display()))?;
    let warning = manager.logout_trouble().map(|trouble| format!("warning: {trouble}\n")).unwrap_or_default();
    say(&format!(
        "Installed in {}:\n  watchdog and backup run on timers; the other roles stay.\n{warning}\
         A service does not have your shell's variables. Run `relay doctor` to see that it has what it needs.",
        folder.display()
    ))
}

fn status(project: &Project) -> Exit {
    if !is_installed(project) {
        return say("Relay is not installed as a service here; `relay service install` does that.").map(|_| TROUBLE);
    }
    let (manager, mut code) = (Manager::here(), 0);
    for unit in units::of(project, manager, &environment::chosen(project))?.iter().filter(|unit| unit.enabled) {
        let state = manager.state(unit).unwrap_or_else(|error| {
            code = TROUBLE;
            format!("NOT running ({error:#}); run `relay service install` again")
        });
        say(&format!("{:<9} {state}  {}", unit.role, unit.name))?;
    }
    Ok(code)
}

fn uninstall(project: &Project) -> Exit {
    let (manager, units) = (Manager::here(), installed(project)?);
    if units.is_empty() {
        return say("Relay was not installed as a service here.");
    }
    let stopped = manager.stop(&units);
    units.iter().try_for_each(|unit| relay_home::remove_file(&unit.path))?;
    environment::forget(project)?;
    stopped.and_then(|()| manager.reload()).context("the units are removed, but may be running until you log out")?;
    say("The units are stopped and removed. Builds under way go on; `relay halt` ends them.")
}
