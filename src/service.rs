//! `relay service`: Relay as units of the system's service manager.

pub(crate) mod environment;
mod launchd;
mod manager;
mod units;

use anyhow::{Context, anyhow};
use relay_project::Project;

pub(crate) use self::manager::Manager;
use crate::cli::ServiceAction;
use crate::exit::{Exit, TROUBLE, Usage};
use crate::say;

pub(crate) fn service(project: &Project, action: &ServiceAction) -> Exit {
    let page = match action {
        ServiceAction::Install { web: true, page, .. } => Some(page.flags(project).usage()?),
        ServiceAction::Install { page, .. } if page.is_set() => {
            return Err(anyhow!("--listen and --host are for the page\nhint: add --web")).usage();
        }
        _ => None,
    };
    let page = page.as_deref();
    match *action {
        ServiceAction::Install { print: true, manager, .. } => {
            let manager = manager.unwrap_or_else(Manager::here);
            let units = units::of(project, manager, &environment::chosen(project), page).usage()?;
            if let Some(trouble) = access_trouble(project, manager) {
                eprintln!("warning: {trouble}");
            }
            say(&units
                .iter()
                .map(|unit| format!("==> {} <==\n{}\n", unit.path.display(), unit.text))
                .collect::<String>())
        }
        ServiceAction::Install { .. } => install(project, page),
        ServiceAction::Status => status(project),
        ServiceAction::Uninstall => uninstall(project),
    }
}

/// Whether any of the project's units is in place.
pub(crate) fn is_installed(project: &Project) -> bool {
    installed(project).is_ok_and(|units| !units.is_empty())
}

/// Why the manager's jobs may be kept from a folder that Relay needs, and what to do, if they may.
pub(crate) fn access_trouble(project: &Project, manager: Manager) -> Option<String> {
    let user_home = std::env::home_dir().filter(|_| manager == Manager::Launchd)?;
    let program = relay_project::program("relay");
    let places = [
        ("the checkout", project.checkout.clone()),
        ("Relay's home", project.home.root().to_owned()),
        ("the backups", project.backup_dir()),
        ("the relay program", program.clone()),
    ];
    places.into_iter().find_map(|(what, path)| {
        let folder = launchd::protected_folder(&path.canonicalize().unwrap_or(path), &user_home)?;
        Some(format!(
            "macOS keeps launchd's jobs out of {}, which holds {what}. Move it elsewhere, or give {} Full Disk Access in \
             System Settings, under Privacy & Security",
            folder.display(),
            program.display()
        ))
    })
}

fn installed(project: &Project) -> anyhow::Result<Vec<units::Unit>> {
    let units = units::of(project, Manager::here(), &environment::chosen(project), None)?;
    Ok(units.into_iter().filter(|unit| unit.path.exists()).collect())
}

fn install(project: &Project, page: Option<&[String]>) -> Exit {
    let manager = Manager::here();
    let environment = environment::chosen(project);
    let units = units::of(project, manager, &environment, page).usage()?;
    std::fs::create_dir_all(project.home.path("logs"))?;
    for unit in &units {
        relay_home::write_file(&unit.path, unit.text.as_bytes())?;
    }
    environment::remember(project, &environment)?;
    let folder = manager.folder();
    manager.start(&units).with_context(|| format!("the units are in {}, but did not start; run this again from a login session of your own, not through su or sudo", folder.display()))?;
    let troubles = access_trouble(project, manager)
        .into_iter()
        .chain(manager.logout_trouble().map(str::to_owned));
    let mut notes: String = troubles.map(|trouble| format!("warning: {trouble}\n")).collect();
    if page.is_some() {
        notes += "The page is being served, and `relay web` prints its address.\n";
    }
    let secrets: Vec<String> = environment::secrets().into_keys().collect();
    if !secrets.is_empty() {
        let file = environment::secrets_file(&project.home);
        notes += &format!(
            "Copied {} to {}, which only you can read.\n",
            secrets.join(", "),
            file.display()
        );
    }
    say(&format!(
        "Installed in {}:\n  watchdog and backup run on timers; the other roles stay.\n{notes}\
         A service has few of your shell's variables. Run `relay doctor` to see that it has what it needs.",
        folder.display()
    ))
}

fn status(project: &Project) -> Exit {
    if !is_installed(project) {
        return say("Relay is not installed as a service here; `relay service install` does that.")
            .map(|_| TROUBLE);
    }
    let manager = Manager::here();
    let mut code = 0;
    for unit in units::of(project, manager, &environment::chosen(project), None)?
        .iter()
        .filter(|unit| unit.enabled)
    {
        let state = manager.state(unit).unwrap_or_else(|error| {
            code = TROUBLE;
            format!("NOT running ({error:#}); see `relay logs {}`, then run `relay service install` again", unit.role)
        });
        say(&format!("{:<9} {state}  {}", unit.role, unit.name))?;
    }
    if let Some(trouble) = access_trouble(project, manager).filter(|_| code != 0) {
        say(&format!("warning: {trouble}"))?;
    }
    Ok(code)
}

fn uninstall(project: &Project) -> Exit {
    let manager = Manager::here();
    let units = installed(project)?;
    if units.is_empty() {
        return say("Relay was not installed as a service here.");
    }
    let stopped = manager.stop(&units);
    units.iter().try_for_each(|unit| relay_home::remove_file(&unit.path))?;
    environment::forget(project)?;
    stopped
        .and_then(|()| manager.reload())
        .context("the units are removed, but may be running until you log out")?;
    say("The units are stopped and removed. Builds under way go on; `relay halt` ends them.")
}
