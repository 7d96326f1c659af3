//! The nightly audit of the target's lockfiles. Only a scanner's own report can make one clean.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use relay_alerts::{Alerts, Level};
use relay_process::shell_quote;
use relay_project::Alarm;
use relay_protocol::{fence, one_line};
use relay_role::PassContext;

use crate::scanners::{Audit, Scanner, UNSUPPORTED};
use crate::state::RoutineState;
use crate::workspace::RoutineWorkspace;

pub(crate) const SECURITY_SCAN: &str = "Security scan";

/// What came of scanning one lockfile.
#[derive(Clone, Debug)]
enum ScanResult {
    Report(Audit),
    /// The scanner gave no report, for this reason.
    Failed(String),
    /// No scanner reads this kind of lockfile.
    Unsupported,
}

#[derive(Debug, Default)]
struct ScanSummary {
    /// A line for each lockfile.
    lines: Vec<String>,
    /// A line for each finding that has not been reported before.
    new_findings: Vec<String>,
    /// One for each lockfile that a scanner should have read in full, and did not.
    alarms: Vec<Alarm>,
}

pub(crate) fn scan(context: &PassContext, state: &mut RoutineState) -> Result<()> {
    let results = scan_target(context)?;
    let summary = summarize(results, &mut state.findings);
    context.project.set_alarms("unscanned", &summary.alarms)?;
    alert_once(&context.project.alerts, &summary.new_findings)?;
    state.night.scanned = true;
    state.note(context, SECURITY_SCAN, summary.text(), 0.0);
    Ok(())
}

/// The result for each lockfile on the target, by its path.
fn scan_target(context: &PassContext) -> Result<Vec<(String, ScanResult)>> {
    let tip = context.project.target_tip()?;
    let paths = context.project.git().fields(&["ls-tree", "-r", "-z", "--name-only", &tip])?;
    let workspace = RoutineWorkspace::at(context, &tip, &[])?;
    let mut results = Vec::new();
    for path in paths.into_iter().filter(|path| !path.contains("node_modules/")) {
        if let Some(result) = scan_file(context, &workspace, &path)? {
            results.push((path, result));
        }
    }
    workspace.release()?;
    Ok(results)
}

/// `None` if the file is no lockfile.
fn scan_file(
    context: &PassContext,
    workspace: &RoutineWorkspace,
    path: &str,
) -> Result<Option<ScanResult>> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let Some((scanner, command)) = Scanner::of(name) else {
        return Ok(UNSUPPORTED.contains(&name).then_some(ScanResult::Unsupported));
    };
    context.doing(&format!("scanning {path}"));
    let report = context.project.home.path("audit.json");
    let redirected = format!("{command} > {}", shell_quote(&report.to_string_lossy()));
    let run = workspace.scan(&redirected, &workspace.path().join(folder))?;
    if let Some(audit) = scanner.read(&std::fs::read(&report)?, run.end) {
        return Ok(Some(ScanResult::Report(audit)));
    }
    let program = command.split(" --").next().unwrap_or_default();
    Ok(Some(ScanResult::Failed(format!("`{program}` {}: {}", run.end, error_line(&run.tail)))))
}

/// The line of a scanner's output that most likely says why it failed.
fn error_line(output: &str) -> String {
    let output = relay_process::plain_text(output);
    let is_error =
        |line: &&str| line.to_lowercase().starts_with("error") || line.contains("audit ");
    let line = output.lines().find(is_error).or(output.lines().last());
    one_line(line.unwrap_or_default(), 200)
}

/// Compares the results with the findings that have been `reported`, and brings those up to date.
fn summarize(
    results: Vec<(String, ScanResult)>,
    reported: &mut BTreeMap<String, BTreeSet<String>>,
) -> ScanSummary {
    let mut summary = ScanSummary::default();
    for (path, result) in results {
        let gap = result.gap();
        if let Some(gap) = &gap
            && !matches!(result, ScanResult::Unsupported)
        {
            let text = format!(
                "{path} is not scanned: {gap}.\nInstall the scanner, or check that it is online."
            );
            summary.alarms.push(Alarm::normal(&path, text));
        }
        let findings = match result {
            ScanResult::Report(audit) => audit.findings,
            ScanResult::Failed(_) | ScanResult::Unsupported => BTreeSet::new(),
        };
        let known = reported.entry(path.clone()).or_default();
        let new: Vec<_> = findings.iter().filter(|(key, _)| !known.contains(key)).collect();
        let count = format!("{} found, {} of them new", findings.len(), new.len());
        summary
            .new_findings
            .extend(new.iter().map(|(key, title)| format!("{path}: {key}: {title}")));
        summary.lines.push(match &gap {
            None if findings.is_empty() => format!("{path}: clean"),
            None => format!("{path}: {count}"),
            Some(gap) if findings.is_empty() => format!("{path}: not scanned ({gap})"),
            Some(gap) => format!("{path}: {count}, and in part not scanned ({gap})"),
        });
        // Only a full scan shows that a finding is fixed. It is then new again if it comes back.
        if gap.is_none() {
            known.clear();
        }
        known.extend(findings.into_iter().map(|(key, _)| key));
    }
    summary
}

impl ScanResult {
    /// Why the lockfile was not scanned in full, if it was not.
    fn gap(&self) -> Option<String> {
        match self {
            Self::Report(audit) if audit.skipped.is_empty() => None,
            Self::Report(audit) => {
                let packages = one_line(&audit.skipped.join(", "), 200);
                Some(format!("the scanner passed over {packages}"))
            }
            Self::Failed(why) => Some(why.clone()),
            Self::Unsupported => {
                Some("none of npm audit, pip-audit and cargo audit reads it".into())
            }
        }
    }
}

impl ScanSummary {
    /// The entry for the agent log.
    fn text(&self) -> String {
        if self.lines.is_empty() {
            return "There is no lockfile, so nothing was scanned.".into();
        }
        let mut text = one_line(&self.lines.join("; "), 5000);
        if !self.new_findings.is_empty() {
            text += &format!("\n\n{}", fence(&self.new_findings.join("\n")));
        }
        text
    }
}

/// Sends one alert, which is never repeated or cleared.
fn alert_once(alerts: &Alerts, new_findings: &[String]) -> Result<()> {
    if new_findings.is_empty() {
        return Ok(());
    }
    let cause = format!("security:{}", relay_home::digest(&new_findings.concat()));
    let list = new_findings.join("\n");
    let text = format!("The security scan has new findings. Update these packages:\n{list}");
    alerts.raise(&cause, Level::Normal, &text)?;
    alerts.forget(&cause)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(keys: &[&str]) -> ScanResult {
        let findings = keys.iter().map(|key| (key.to_string(), "a flaw".to_owned())).collect();
        ScanResult::Report(Audit { findings, skipped: Vec::new() })
    }

    #[test]
    fn a_finding_is_new_once_and_again_only_after_a_full_scan_without_it() {
        let mut reported = BTreeMap::new();
        let mut night = |result| summarize(vec![("Cargo.lock".into(), result)], &mut reported);
        assert_eq!(night(report(&["a 1"])).new_findings, ["Cargo.lock: a 1: a flaw"]);
        assert_eq!(night(report(&["a 1"])).text(), "Cargo.lock: 1 found, 0 of them new");
        night(ScanResult::Failed("offline".into()));
        assert!(night(report(&["a 1"])).new_findings.is_empty(), "an outage fixes nothing");
        assert_eq!(night(report(&[])).text(), "Cargo.lock: clean");
        assert_eq!(night(report(&["a 1"])).new_findings.len(), 1);
    }

    #[test]
    fn what_was_not_scanned_is_never_clean_and_alarms_if_a_scanner_should_have_read_it() {
        let partial =
            ScanResult::Report(Audit { skipped: vec!["jinja2".into()], ..Audit::default() });
        for (result, why, alarms) in [
            (ScanResult::Failed("offline".into()), "offline", 1),
            (partial, "the scanner passed over jinja2", 1),
            (ScanResult::Unsupported, "none of npm audit", 0),
        ] {
            let summary = summarize(vec![("lock".into(), result)], &mut BTreeMap::new());
            assert!(
                summary.text().starts_with(&format!("lock: not scanned ({why}")),
                "{summary:?}"
            );
            assert_eq!(summary.alarms.len(), alarms, "{summary:?}");
        }
    }
}
