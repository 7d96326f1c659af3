//! The one command that gives this system a Chromium and a ChromeDriver of the same version.

use std::path::Path;
use std::process::Command;

use relay_process::which;

use crate::driver::BROWSERS;

/// Each package manager, and its command that installs both or brings both up to date.
const PACKAGES: [(&str, &str); 6] = [
    ("apt-get", "sudo apt-get install chromium chromium-driver"),
    ("dnf", "sudo dnf install --best chromium chromedriver"),
    ("pacman", "sudo pacman -Syu chromium"),
    ("zypper", "sudo zypper install chromium chromedriver"),
    ("apk", "sudo apk add --upgrade chromium chromium-chromedriver"),
    ("brew", "brew install --cask google-chrome chromedriver"),
];
/// Ubuntu has Chromium only as a snap, which holds its driver.
const UBUNTU: &str =
    "sudo snap install chromium && sudo snap alias chromium.chromedriver chromedriver";

/// What decides the command.
#[derive(Default)]
struct System {
    /// The version of Google's own Chrome, for which no distribution has a driver.
    chrome_version: Option<String>,
    is_ubuntu: bool,
    package_command: Option<&'static str>,
}

pub(crate) fn advice() -> String {
    let release = std::fs::read_to_string("/etc/os-release").unwrap_or_default();
    let manager = PACKAGES.iter().find(|(manager, _)| which(manager).is_some());
    advice_for(&System {
        chrome_version: BROWSERS.iter().find_map(which).as_deref().and_then(chrome_version),
        is_ubuntu: release.lines().any(|line| line == "ID=ubuntu"),
        package_command: manager.map(|(_, command)| *command),
    })
}

fn chrome_version(browser: &Path) -> Option<String> {
    let output = Command::new(browser).arg("--version").output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    Some(text.strip_prefix("Google Chrome ")?.split_whitespace().last()?.to_owned())
}

fn advice_for(system: &System) -> String {
    let command = match system {
        System { chrome_version: Some(version), .. } => format!(
            "sudo ln -sf \"$(npx --yes @puppeteer/browsers install chromedriver@{version} --path \
             ~/.cache/chromedriver | cut -d' ' -f2-)\" /usr/local/bin/chromedriver"
        ),
        System { is_ubuntu: true, .. } => UBUNTU.into(),
        System { package_command: Some(command), .. } => (*command).into(),
        _ => return "install Chromium and a ChromeDriver of the same version on PATH".into(),
    };
    format!("install Chromium and a ChromeDriver of the same version with `{command}`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_fits_the_browser_that_is_there_and_else_the_system() {
        let mut system = System::default();
        assert!(!advice_for(&system).contains('`'));
        system.package_command = Some(PACKAGES[0].1);
        assert!(advice_for(&system).ends_with("`sudo apt-get install chromium chromium-driver`"));
        system.is_ubuntu = true;
        assert!(advice_for(&system).contains("snap install chromium"));
        system.chrome_version = Some("141.0.7390.54".into());
        assert!(advice_for(&system).contains("chromedriver@141.0.7390.54 "));
    }
}
