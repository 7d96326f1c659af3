//! Thresholds of coverage that a change lowers or removes.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;
use crate::diff::{FileChange, finding};

static SETTINGS_FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:^|/)(?:package\.json|(?:jest|vite|vitest|nyc)\.(?:\w+\.)?config\.\w+|\.(?:nyc|c8)rc[.\w]*",
        r"|\.coveragerc|pyproject\.toml|setup\.cfg|(?:tox|pytest)\.ini|\.?tarpaulin\.toml)$"
    ))
});
/// A threshold that is not commented out. The groups are its name and its percentage.
static THRESHOLD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?m)(?:^|[ \t])(?://|#).*",
        r#"|\b(lines|branches|functions|statements|fail[-_]under)["']?[ \t]*[:= ][ \t]*["']?"#,
        r"(\d+(?:\.\d+)?)"
    ))
});

struct Threshold<'a> {
    path: &'a str,
    name: String,
    percent: f64,
}

/// One line for each file. A threshold may move from one changed file to another.
pub fn lowered(changes: &[FileChange]) -> Vec<String> {
    let before = thresholds(changes.iter().map(|change| (&change.old_path, &change.before)));
    let mut after = thresholds(changes.iter().map(|change| (&change.new_path, &change.after)));
    let mut found: Vec<(&str, String)> = Vec::new();
    for Threshold { path, name, percent } in before {
        let partner = after.iter().position(|new| new.name == name).map(|at| after.remove(at));
        let cause = match partner {
            Some(new) if new.percent >= percent => continue,
            Some(new) => {
                format!("lowers the coverage threshold {name} from {percent} to {}", new.percent)
            }
            None => format!("loses the coverage threshold {name}, which was {percent}"),
        };
        if found.iter().all(|(other, _)| *other != path) {
            found.push((path, cause));
        }
    }
    found.into_iter().map(|(path, cause)| finding(path, cause)).collect()
}

/// Highest first, so that the highest old one meets the highest new one.
fn thresholds<'a>(
    files: impl Iterator<Item = (&'a Option<String>, &'a String)>,
) -> Vec<Threshold<'a>> {
    let mut all = Vec::new();
    for (path, text) in files {
        let Some(path) = path.as_deref().filter(|path| SETTINGS_FILE.is_match(path)) else {
            continue;
        };
        all.extend(THRESHOLD.captures_iter(text).filter_map(|found| {
            let name = found.get(1)?.as_str().replace('-', "_");
            Some(Threshold { path, name, percent: found[2].parse().ok()? })
        }));
    }
    all.sort_by(|one, other| other.percent.total_cmp(&one.percent));
    all
}
