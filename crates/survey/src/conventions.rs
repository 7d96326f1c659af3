//! A repository's convention on commit messages, from its tools' settings and its recent history.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::Folder;

/// With fewer commits than this, no convention is guessed from the history.
const FEWEST_COMMITS: usize = 3;
/// How the names of commitlint's settings begin.
const COMMITLINT: [&str; 2] = ["commitlint.config.", ".commitlintrc"];
/// The settings of commitizen, in its two versions, and of cocogitto.
const OTHER_TOOLS: [&str; 8] =
    [".czrc", ".cz.json", "cz.json", ".cz.toml", "cz.toml", ".cz.yaml", "cz.yaml", "cog.toml"];

static CONVENTIONAL: LazyLock<Regex> = LazyLock::new(|| {
    let types = "build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test";
    Regex::new(&format!(r"^({types})(\([^()]+\))?!?: \S")).expect("the pattern is valid")
});

/// What commit messages must look like.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conventions {
    /// They follow Conventional Commits.
    pub conventional: bool,
    /// They end with `Signed-off-by`.
    pub sign_off: bool,
}

/// `history` holds the messages of the recent commits that people wrote.
pub fn conventions(dir: &Path, history: &[String]) -> Conventions {
    let folder = Folder(dir);
    let is_usual = |holds: fn(&str) -> bool| {
        let count = history.iter().filter(|message| holds(message)).count();
        history.len() >= FEWEST_COMMITS && 2 * count > history.len()
    };
    let commitlint = commitlint_settings(&folder);
    let has_tool = commitlint.is_some() || has_other_tool(&folder);
    let lint_wants_sign_off =
        commitlint.is_some_and(|text| text.to_lowercase().contains("signed-off-by"));
    Conventions {
        conventional: has_tool || is_usual(|message| CONVENTIONAL.is_match(message)),
        sign_off: lint_wants_sign_off
            || has_dco(&folder)
            || is_usual(|message| message.contains("\nSigned-off-by: ")),
    }
}

fn commitlint_settings(folder: &Folder) -> Option<String> {
    let is_settings = |name: &String| COMMITLINT.iter().any(|start| name.starts_with(start));
    let file = folder.names(".").into_iter().find(is_settings);
    file.map(|name| folder.text(&name))
        .or_else(|| package(folder).get("commitlint").map(Value::to_string))
}

fn has_other_tool(folder: &Folder) -> bool {
    let hooks = folder.text(".pre-commit-config.yaml");
    folder.has_any(&OTHER_TOOLS)
        || !package(folder)["config"]["commitizen"].is_null()
        || folder.text("pyproject.toml").contains("[tool.commitizen")
        || ["conventional-pre-commit", "commitizen", "commitlint"]
            .iter()
            .any(|tool| hooks.contains(tool))
}

/// Whether the project asks for the Developer Certificate of Origin.
fn has_dco(folder: &Folder) -> bool {
    let files = [
        "DCO",
        "DCO.md",
        "DCO.txt",
        ".github/dco.yml",
        ".github/workflows/dco.yml",
        ".github/workflows/dco.yaml",
    ];
    folder.has_any(&files)
}

fn package(folder: &Folder) -> Value {
    serde_json::from_str(&folder.text("package.json")).unwrap_or_default()
}
