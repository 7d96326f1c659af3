//! Talks to systemd or launchd, for the user's own services.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use relay_process::{Marker, Spec};

use super::environment::{Environment, of_this_process};
use super::launchd::{self, Schedule};
use super::units::Unit;

/// launchd refuses a job for some seconds after it was told to drop the one before.
const BOOTSTRAP_TRIES: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    pub fn here() -> Self {
        if relay_process::SERVICE_MANAGER == "launchd" { Self::Launchd } else { Self::Systemd }
    }

    /// Why the services would end at a logout, and what to do, if they would.
    pub fn logout_trouble(self) -> Option<&'static str> {
        if self == Self::Launchd {
            return Some("launchd ends your services when you log out; lock the screen instead");
        }
        let linger = run(
            "loginctl",
            &["show-user", &relay_process::user_id().to_string(), "--property=Linger"],
        );
        let stays = linger.is_ok_and(|answer| answer == "Linger=yes");
        (!stays).then_some("your services end when you log out; run `loginctl enable-linger`")
    }

    pub(super) fn folder(self) -> PathBuf {
        let home = env::home_dir().unwrap_or_default();
        let chosen =
            env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
        match self {
            Self::Systemd => chosen.unwrap_or_else(|| home.join(".config")).join("systemd/user"),
            Self::Launchd => home.join("Library/LaunchAgents"),
        }
    }

    /// The variables that it gives every service.
    pub(super) fn environment(self) -> Environment {
        if self == Self::Launchd {
            return of_this_process(&["SSH_AUTH_SOCK", "TMPDIR"]);
        }
        let listing = systemctl(&["show-environment"]).unwrap_or_default();
        listing
            .lines()
            .filter_map(|line| line.split_once('='))
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    /// Starts the units, or starts them again as they now are.
    pub(super) fn start(self, units: &[Unit]) -> Result<()> {
        if self == Self::Systemd {
            self.reload()?;
            systemctl(&[&["enable"], &names(units)[..]].concat())?;
            return systemctl(&[&["restart"], &names(units)[..]].concat()).map(drop);
        }
        for unit in units {
            let was_loaded = run("launchctl", &["bootout", &target(unit)]).is_ok();
            let bootstrap =
                || run("launchctl", &["bootstrap", &domain(), &unit.path.to_string_lossy()]);
            let mut result = bootstrap();
            for _ in 0..BOOTSTRAP_TRIES {
                if result.is_err() && was_loaded {
                    thread::sleep(Duration::from_secs(2));
                    result = bootstrap();
                }
            }
            result?;
        }
        Ok(())
    }

    pub(super) fn stop(self, units: &[Unit]) -> Result<()> {
        if self == Self::Systemd {
            return systemctl(&[&["disable", "--now"], &names(units)[..]].concat()).map(drop);
        }
        let mut loaded =
            units.iter().filter(|unit| run("launchctl", &["print", &target(unit)]).is_ok());
        loaded.try_for_each(|unit| run("launchctl", &["bootout", &target(unit)]).map(drop))
    }

    pub(super) fn reload(self) -> Result<()> {
        if self == Self::Systemd { systemctl(&["daemon-reload"]).map(drop) } else { Ok(()) }
    }

    /// A word for a unit that is as it should be.
    pub(super) fn state(self, unit: &Unit) -> Result<String> {
        if self == Self::Launchd {
            return launchd::state(&run("launchctl", &["print", &target(unit)])?, unit.schedule);
        }
        let state = systemctl(&["is-active", &unit.name])?;
        if unit.schedule == Schedule::OnTimer {
            // A timer stays active however its passes end.
            let service = format!("{}.service", unit.name.trim_end_matches(".timer"));
            let has_failed =
                systemctl(&["is-failed", &service]).is_ok_and(|answer| answer == "failed");
            ensure!(!has_failed, "its timer is active, but its last pass failed");
        }
        Ok(state)
    }
}

fn names(units: &[Unit]) -> Vec<&str> {
    units.iter().filter(|unit| unit.enabled).map(|unit| unit.name.as_str()).collect()
}

fn domain() -> String {
    format!("gui/{}", relay_process::user_id())
}

fn target(unit: &Unit) -> String {
    format!("{}/{}", domain(), unit.name)
}

fn systemctl(args: &[&str]) -> Result<String> {
    run("systemctl", &[&["--user"], args].concat())
}

fn run(program: &str, args: &[&str]) -> Result<String> {
    let spec = Spec::program(
        program,
        args,
        Path::new("/"),
        &Marker::new("service", ""),
        Duration::from_mins(3),
    );
    let finished = relay_process::run(&spec, &|| false)?;
    let said = finished.tail.trim();
    ensure!(finished.ok(), "{program} {}: {}", finished.end, relay_protocol::one_line(said, 300));
    Ok(said.into())
}
