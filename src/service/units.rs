//! Fills in the units of `launchd/` and `systemd/`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use relay_project::Project;

use super::Manager;
use super::environment::Environment;
use super::launchd::Schedule;

const ROLE_SERVICE: &str = include_str!("../../systemd/role.service");
const PASS_SERVICE: &str = include_str!("../../systemd/pass.service");
const PASS_TIMER: &str = include_str!("../../systemd/pass.timer");
const ROLE_PLIST: &str = include_str!("../../launchd/role.plist");
const PASS_PLIST: &str = include_str!("../../launchd/pass.plist");

const WEB: &str = "web";

pub(super) struct Unit {
    pub role: &'static str,
    /// What the manager calls it.
    pub name: String,
    pub path: PathBuf,
    pub text: String,
    /// False for a service that only its timer starts.
    pub enabled: bool,
    pub schedule: Schedule,
}

/// `page` has the flags for `relay web`, if its unit is to be written. Otherwise a unit for it that
/// is installed stays as it is.
pub(super) fn of(
    project: &Project,
    manager: Manager,
    environment: &Environment,
    page: Option<&[String]>,
) -> Result<Vec<Unit>> {
    let config = &project.config;
    // A timer's interval, and the longest that one of its passes may take.
    let roles: [(&str, Option<(Duration, u64)>); 7] = [
        ("watch", None),
        ("reviewer", None),
        ("canary", None),
        ("routine", None),
        (WEB, None),
        ("watchdog", Some((config.watchdog.every, 15 * 60))),
        ("backup", Some((config.backup.every, 2 * 60 * 60))),
    ];
    let checkout = project.checkout.display().to_string();
    let mut units = Vec::new();
    for (role, timer) in roles {
        let program = std::path::absolute(relay_project::program("relay"))?.display().to_string();
        let mut command = vec![program, role.into(), "-C".into(), checkout.clone()];
        command.extend(project.settings_flag());
        match (role, timer) {
            (WEB, _) => command.extend_from_slice(page.unwrap_or_default()),
            (_, None) => command.push("--follow".into()),
            (_, Some(_)) => {}
        }
        let odd =
            command.iter().chain(environment.values()).find(|text| text.contains(char::is_control));
        ensure!(
            odd.is_none(),
            "a unit cannot hold {:?}, which has a control character; rename it",
            odd.unwrap_or(&checkout)
        );
        let name = format!(
            "relay-{}-{role}",
            project.home.root().file_name().unwrap_or_default().display()
        );
        let log = project.home.path(&format!("logs/{role}.out")).display().to_string();
        let (every, limit) = timer.map_or((0, 0), |(every, limit)| (every.as_secs().max(1), limit));
        let mut values = vec![("role", role.into()), ("name", name.clone())];
        values.extend([("every", every.to_string()), ("limit", limit.to_string())]);
        values.extend(match manager {
            Manager::Systemd => for_systemd(&checkout, &command, environment),
            Manager::Launchd => for_launchd(&log, &command, environment),
        });
        let files: &[(&str, &str, bool)] = match (manager, timer) {
            (Manager::Systemd, None) => &[("service", ROLE_SERVICE, true)],
            (Manager::Systemd, Some(_)) => {
                &[("service", PASS_SERVICE, false), ("timer", PASS_TIMER, true)]
            }
            (Manager::Launchd, None) => &[("plist", ROLE_PLIST, true)],
            (Manager::Launchd, Some(_)) => &[("plist", PASS_PLIST, true)],
        };
        for &(extension, template, enabled) in files {
            let file = format!("{name}.{extension}");
            let path = manager.folder().join(&file);
            let name = if manager == Manager::Systemd { file } else { name.clone() };
            if role == "routine" && !config.routine.is_on() && !path.exists() {
                continue;
            }
            let text = match (role, page) {
                (WEB, None) if path.exists() => std::fs::read_to_string(&path)?,
                (WEB, None) => continue,
                _ => fill(template, &values),
            };
            let schedule = if timer.is_some() { Schedule::OnTimer } else { Schedule::Stays };
            units.push(Unit { role, name, path, text, enabled, schedule });
        }
    }
    Ok(units)
}

type Values = [(&'static str, String); 3];

fn for_systemd(checkout: &str, command: &[String], environment: &Environment) -> Values {
    let text = |text: &str| text.replace('\\', r"\\").replace('%', "%%");
    let quoted = |word: &str| format!("\"{}\"", text(word).replace('"', "\\\""));
    // Variables are expanded in the arguments, but not in the program's own path.
    let word = |(at, word): (usize, &String)| {
        if at == 0 { quoted(word) } else { quoted(&word.replace('$', "$$")) }
    };
    let pairs = environment.iter().map(|(name, value)| quoted(&format!("{name}={value}")));
    [
        ("checkout", text(checkout)),
        ("command", command.iter().enumerate().map(word).collect::<Vec<_>>().join(" ")),
        ("environment", pairs.collect::<Vec<_>>().join(" ")),
    ]
}

fn for_launchd(log: &str, command: &[String], environment: &Environment) -> Values {
    let xml = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let pair = |(name, value): (&String, &String)| {
        format!("\n    <key>{name}</key><string>{}</string>", xml(value))
    };
    [
        ("log", xml(log)),
        (
            "command",
            command.iter().map(|word| format!("\n    <string>{}</string>", xml(word))).collect(),
        ),
        ("environment", environment.iter().map(pair).collect()),
    ]
}

/// In one pass, so that a value which looks like a placeholder stays as it is.
fn fill(template: &str, values: &[(&str, String)]) -> String {
    let filled = |part: &str| {
        let (name, rest) = part.split_once("}}")?;
        values.iter().find(|(known, _)| *known == name).map(|(_, value)| format!("{value}{rest}"))
    };
    template.split("{{").map(|part| filled(part).unwrap_or_else(|| part.into())).collect()
}
