//! How to have a project's `test` command write JUnit XML.

use std::path::Path;

use serde_json::Value;

use crate::Folder;

const FILE: &str = "test-report.xml";

/// A `test` command that writes a report, and where it writes it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reporting {
    pub test: String,
    pub report: &'static str,
}

/// `None` where the runner cannot write one without a further package, or is not known.
pub fn reporting(dir: &Path, test: &str) -> Option<Reporting> {
    let folder = Folder(dir);
    // With several toolchains, one's report would pass for all the tests.
    if test.contains("&&") {
        return None;
    }
    let test = if test.ends_with(" pytest") || test.contains(" -m pytest ") {
        format!("{test} --junitxml={FILE}")
    } else {
        for_script(&folder, test)?
    };
    Some(Reporting { test, report: FILE })
}

/// For a command that runs one of package.json's scripts.
fn for_script(folder: &Folder, test: &str) -> Option<String> {
    let package: Value = serde_json::from_str(&folder.text("package.json")).ok()?;
    let (manager, name) = match test.split(' ').collect::<Vec<_>>()[..] {
        [manager @ ("npm" | "pnpm" | "yarn" | "bun"), name]
        | [manager @ ("npm" | "pnpm" | "yarn" | "bun"), "run", name] => (manager, name),
        _ => return None,
    };
    let script = package["scripts"][name].as_str()?;
    // Further arguments reach only the script's last command.
    let last: Vec<&str> = script.rsplit(['&', ';', '|']).next()?.split_whitespace().collect();
    let with = |flags: &str| format!("{test}{} {flags}", if manager == "npm" { " --" } else { "" });
    let has_jest_junit = package["devDependencies"]["jest-junit"].is_string();
    Some(if last.contains(&"vitest") {
        with(&format!("--reporter=default --reporter=junit --outputFile.junit={FILE}"))
    } else if last.contains(&"jest") && has_jest_junit {
        format!(
            "JEST_JUNIT_OUTPUT_FILE={FILE} {}",
            with("--reporters=default --reporters=jest-junit")
        )
    } else if last.contains(&"mocha") {
        // Mocha has one reporter at a time, so the failures are printed from the report.
        let run = with(&format!("--reporter=xunit --reporter-option output={FILE}"));
        format!("{run} || {{ grep -A 8 '<failure' {FILE}; exit 1; }}")
    } else if last.ends_with(&["playwright", "test"]) {
        format!("PLAYWRIGHT_JUNIT_OUTPUT_NAME={FILE} {}", with("--reporter=list,junit"))
    } else if last.starts_with(&["bun", "test"]) {
        with(&format!("--reporter=junit --reporter-outfile={FILE}"))
    } else if script.contains("node ") && script.contains(" --test") && !script.contains("reporter")
    {
        // Node takes no option after the names of its test files.
        let to = "--test-reporter-destination";
        format!(
            "NODE_OPTIONS='--test-reporter=spec {to}=stdout --test-reporter=junit {to}={FILE}' {test}"
        )
    } else {
        return None;
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_is_asked_for_only_where_the_runner_can_write_one() {
        let table = [
            (
                "tsc && vitest run",
                "npm test",
                Some("npm test -- --reporter=default --reporter=junit"),
            ),
            ("vitest", "pnpm test", Some("pnpm test --reporter=default")),
            ("c8 mocha", "yarn test", Some("yarn test --reporter=xunit")),
            ("node --test test/", "npm test", Some("NODE_OPTIONS='--test-reporter=spec")),
            ("", ".venv/bin/python -m pytest", Some(".venv/bin/python -m pytest --junitxml=")),
            ("jest", "npm test", None),
            ("vitest && tsd", "npm test", None),
            ("vitest", "npm test && python -m pytest", None),
            ("vitest", "make test", None),
        ];
        let dir = tempfile::tempdir().unwrap();
        for (script, test, start) in table {
            let package = serde_json::json!({"scripts": {"test": script}}).to_string();
            std::fs::write(dir.path().join("package.json"), package).unwrap();
            let found = reporting(dir.path(), test).map(|found| found.test);
            let found = found.as_deref().map(|found| &found[..start.map_or(0, str::len)]);
            assert_eq!(found, start, "{script}");
        }
    }
}
