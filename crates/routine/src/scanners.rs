//! The scanners of dependencies: their commands, and how their reports are read. No I/O.

use std::collections::BTreeSet;

use relay_process::{End, shell_quote};
use relay_protocol::one_line;
use serde_json::Value;

/// The lockfiles that osv-scanner reads for Relay.
const FOR_OSV: [&str; 7] = [
    "yarn.lock",
    "pnpm-lock.yaml",
    "bun.lock",
    "uv.lock",
    "poetry.lock",
    "Pipfile.lock",
    "pdm.lock",
];
/// Lockfiles that no scanner reads.
pub(crate) const UNSUPPORTED: [&str; 1] = ["bun.lockb"];
/// osv-scanner's exit code for a lockfile with no packages.
const OSV_NO_PACKAGES: i32 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scanner {
    Npm,
    Pip,
    Cargo,
    Osv,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Audit {
    /// Each finding's package and advisory, and what it is about.
    pub findings: BTreeSet<(String, String)>,
    /// Packages that the scanner skipped.
    pub skipped: Vec<String>,
}

impl Scanner {
    /// The scanner of a file, and its command. None of them installs anything.
    pub fn of(name: &str) -> Option<(Self, String)> {
        let pip = |source: &str| {
            Some((Self::Pip, format!("pip-audit --format json --progress-spinner off {source}")))
        };
        match name {
            "package-lock.json" | "npm-shrinkwrap.json" => {
                Some((Self::Npm, "npm audit --json --package-lock-only --offline=false".into()))
            }
            "Cargo.lock" => Some((Self::Cargo, "cargo audit --json".into())),
            "pylock.toml" => pip("--locked ."),
            _ if name.starts_with("requirements") && name.ends_with(".txt") => {
                pip(&format!("--no-deps --disable-pip -r {}", shell_quote(name)))
            }
            _ if FOR_OSV.contains(&name) => {
                Some((Self::Osv, format!("osv-scanner --format json --lockfile {name}")))
            }
            _ => None,
        }
    }

    /// `None` if the output is not a report.
    pub fn read(self, output: &[u8], end: End) -> Option<Audit> {
        match (self, end) {
            (Self::Osv, End::Exited(OSV_NO_PACKAGES)) => return Some(Audit::default()),
            // It prints an empty report when it cannot reach its database.
            (Self::Osv, end) if !matches!(end, End::Exited(0 | 1)) => return None,
            _ => {}
        }
        let report = serde_json::from_slice::<Value>(output).ok()?;
        let mut audit = Audit::default();
        let text = |value: &Value| one_line(value.as_str().unwrap_or_default(), 160);
        let mut found = |package: &Value, id: String, title: &Value| {
            audit.findings.insert((format!("{} {id}", text(package)), text(title)))
        };
        match self {
            Self::Npm => {
                let causes = report["vulnerabilities"]
                    .as_object()?
                    .values()
                    .filter_map(|package| package["via"].as_array())
                    .flatten();
                // A cause that is only a name is another package of the same report.
                for cause in causes.filter(|cause| cause.is_object()) {
                    found(
                        &cause["name"],
                        text(&cause["url"]).rsplit('/').next()?.into(),
                        &cause["title"],
                    );
                }
            }
            Self::Cargo => {
                for entry in report["vulnerabilities"]["list"].as_array()? {
                    let advisory = &entry["advisory"];
                    found(&advisory["package"], text(&advisory["id"]), &advisory["title"]);
                }
            }
            Self::Osv => {
                let sources = report["results"].as_array()?.iter();
                for entry in sources.filter_map(|source| source["packages"].as_array()).flatten() {
                    for flaw in entry["vulnerabilities"].as_array().into_iter().flatten() {
                        found(&entry["package"]["name"], text(&flaw["id"]), &flaw["summary"]);
                    }
                }
            }
            Self::Pip => {
                for package in report["dependencies"].as_array()? {
                    let Some(flaws) = package["vulns"].as_array() else {
                        audit.skipped.push(text(&package["name"]));
                        continue;
                    };
                    for flaw in flaws {
                        found(&package["name"], text(&flaw["id"]), &flaw["description"]);
                    }
                }
            }
        }
        Some(audit)
    }
}
