//! Whether a repository has CI, and whether an Actions workflow runs for a pull request. GitHub,
//! Gitea and Forgejo share the form.

use std::path::Path;

use globset::GlobBuilder;
use serde_json::Value;

use crate::Folder;

pub(crate) const WORKFLOW_FOLDERS: [&str; 3] =
    [".github/workflows", ".gitea/workflows", ".forgejo/workflows"];
const OTHER_CI: [&str; 14] = [
    ".gitlab-ci.yml",
    ".circleci",
    ".travis.yml",
    "Jenkinsfile",
    ".woodpecker",
    ".woodpecker.yml",
    ".woodpecker.yaml",
    ".drone.yml",
    ".buildkite",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    "appveyor.yml",
    ".cirrus.yml",
    ".semaphore",
];

/// Whether the checkout at `dir` holds the definition of any CI.
pub fn has_ci(dir: &Path) -> bool {
    let mut workflows = WORKFLOW_FOLDERS.iter().flat_map(|folder| Folder(dir).names(folder));
    workflows.any(|name| name.ends_with(".yml") || name.ends_with(".yaml"))
        || OTHER_CI.iter().any(|path| dir.join(path).exists())
}

/// Whether the workflow runs when `branch` is pushed, or a pull request from it into `target` is
/// opened. `None` if it is not YAML.
pub fn runs_for(workflow: &str, branch: &str, target: &str) -> Option<bool> {
    let workflow: Value = serde_saphyr::from_str(workflow.trim_start_matches('\u{feff}')).ok()?;
    let on = &workflow["on"];
    let fires = |(event, name): (&str, &str)| match on.get(event) {
        Some(filter) => admits(filter, name),
        None => words(on).contains(&event),
    };
    Some(
        [("pull_request", target), ("pull_request_target", target), ("push", branch)]
            .into_iter()
            .any(fires),
    )
}

fn admits(filter: &Value, branch: &str) -> bool {
    // The last pattern that matches decides.
    let listed = |key: &str| {
        let matches = |pattern: &&str| {
            let pattern = pattern.trim_start_matches('!');
            let glob = GlobBuilder::new(pattern).literal_separator(!pattern.contains("**")).build();
            glob.is_ok_and(|glob| glob.compile_matcher().is_match(branch))
        };
        filter.get(key).map(|patterns| {
            words(patterns)
                .into_iter()
                .rfind(matches)
                .is_some_and(|pattern| !pattern.starts_with('!'))
        })
    };
    let only_tags = filter.get("tags").or(filter.get("tags-ignore")).is_some();
    let on_opening = filter.get("types").is_none_or(|types| words(types).contains(&"opened"));
    on_opening
        && listed("branches")
            .or(listed("branches-ignore").map(|ignored| !ignored))
            .unwrap_or(!only_tags)
}

fn words(value: &Value) -> Vec<&str> {
    value.as_array().into_iter().flatten().chain([value]).filter_map(Value::as_str).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn triggers_are_read_in_each_of_their_forms() {
        for (on, runs) in [
            ("pull_request", true),
            ("[release, push]", true),
            ("\r\n  pull_request:\r\n", true),
            ("{pull_request: {branches: [main, 'relay/**']}}", true),
            ("{pull_request: {branches-ignore: [docs]}}", true),
            ("{push: {branches: ['relay/*']}}", true),
            ("{pull_request: {branches: [main]}, push: {branches: main}}", false),
            ("{pull_request: {branches: ['*']}}", false),
            ("{pull_request: {branches: ['**', '!relay/**']}}", false),
            ("{pull_request: {types: [closed]}}", false),
            ("{push: {tags: ['v*']}}", false),
            ("schedule", false),
        ] {
            let workflow = format!("\u{feff}name: CI\non: {on}\njobs: {{}}\n");
            assert_eq!(
                super::runs_for(&workflow, "relay/1-a", "relay/integrated"),
                Some(runs),
                "{on}"
            );
        }
        assert_eq!(super::runs_for("on: [", "a", "b"), None);
    }
}
