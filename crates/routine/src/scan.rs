//! The nightly audit of the target's lockfiles. Only a scanner's own report can make one clean.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use relay_alerts::Level;
use relay_process::shell_quote;
use relay_project::Alarm;
use relay_protocol::{fence, one_line};
use relay_role::PassContext;
use serde_json::Value;

use crate::state::RoutineState;
use crate::workspace::RoutineWorkspace;

/// Lockfiles that none of the three scanners reads.
const UNREAD: [&str; 7] = [
    "yarn.lock",
    "pnpm-lock.yaml",
    "bun.lock",
    "uv.lock",
    "poetry.lock",
    "Pipfile.lock",
    "pdm.lock",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scanner {
    Npm,
    Pip,
    Cargo,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Audit {
    /// Each finding's package and advisory, and what it is about.
    pub findings: BTreeSet<(String, String)>,
    /// Packages that the scanner passed over.
    pub skipped: Vec<String>,
}

impl Scanner {
    /// The scanner of a file, and its command. None of them installs anything.
    fn of(name: &str) -> Option<(Self, String)> {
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
            _ => None,
        }
    }

    /// `None` if the output is not a report.
    pub fn read(self, output: &[u8]) -> Option<Audit> {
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

pub(crate) fn scan(context: &PassContext, state: &mut RoutineState) -> Result<()> {
    let project = context.project;
    let tip = context.project.target_tip()?;
    let report = context.project.home.path("audit.json");
    let workspace = RoutineWorkspace::at(context, &tip, &[])?;
    let mut lines = Vec::new();
    let mut news = Vec::new();
    let mut gaps = Vec::new();
    for path in project
        .git()
        .fields(&["ls-tree", "-r", "-z", "--name-only", &tip])?
        .into_iter()
        .filter(|path| !path.contains("node_modules/"))
    {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", &path));
        let audit = match Scanner::of(name) {
            Some((scanner, command)) => {
                context.doing(&format!("scanning {path}"));
                let run = workspace.scan(
                    &format!("{command} > {}", shell_quote(&report.to_string_lossy())),
                    &workspace.path().join(folder),
                )?;
                let said = relay_process::plain_text(&run.tail);
                let said = said
                    .lines()
                    .find(|line| {
                        line.to_lowercase().starts_with("error") || line.contains("audit ")
                    })
                    .or(said.lines().last());
                let program = command.split(" --").next().unwrap_or_default();
                scanner.read(&std::fs::read(&report)?).ok_or_else(|| {
                    anyhow!("`{program}` {}: {}", run.end, one_line(said.unwrap_or_default(), 200))
                })
            }
            None if UNREAD.contains(&name) => {
                Err(anyhow!("none of npm audit, pip-audit and cargo audit reads it"))
            }
            None => continue,
        };
        let (audit, gap) = match audit {
            Ok(audit) if audit.skipped.is_empty() => (audit, None),
            Ok(audit) => (
                audit.clone(),
                Some(format!(
                    "the scanner passed over {}",
                    one_line(&audit.skipped.join(", "), 200)
                )),
            ),
            Err(error) => (Audit::default(), Some(format!("{error:#}"))),
        };
        let known = state.findings.entry(path.clone()).or_default();
        let new: Vec<_> = audit.findings.iter().filter(|(key, _)| !known.contains(key)).collect();
        news.extend(new.iter().map(|(key, title)| format!("{path}: {key}: {title}")));
        let count = format!("{} found, {} of them new", audit.findings.len(), new.len());
        lines.push(match &gap {
            None if audit.findings.is_empty() => format!("{path}: clean"),
            None => format!("{path}: {count}"),
            Some(gap) if audit.findings.is_empty() => format!("{path}: not scanned ({gap})"),
            Some(gap) => format!("{path}: {count}, and in part not scanned ({gap})"),
        });
        // A finding that was fixed is news again if it comes back.
        known.retain(|_| gap.is_some());
        known.extend(audit.findings.into_iter().map(|(key, _)| key));
        gaps.extend(gap.filter(|_| !UNREAD.contains(&name)).map(|gap| {
            Alarm::normal(
                &path,
                format!("{path} is not scanned: {gap}.\nInstall the scanner, or check that it is online."),
            )
        }));
    }
    workspace.release()?;
    project.set_alarms("unscanned", &gaps)?;
    let mut text = if lines.is_empty() {
        "There is no lockfile, so nothing was scanned.".into()
    } else {
        one_line(&lines.join("; "), 5000)
    };
    if !news.is_empty() {
        let cause = format!("security:{}", relay_home::digest(&news.concat()));
        project.alerts.raise(
            &cause,
            Level::Normal,
            &format!(
                "The security scan has new findings. Update these packages:\n{}",
                news.join("\n")
            ),
        )?;
        project.alerts.forget(&cause)?;
        text += &format!("\n\n{}", fence(&news.join("\n")));
    }
    state.night.scanned = true;
    state.note(context, "Security scan", text, 0.0);
    Ok(())
}
