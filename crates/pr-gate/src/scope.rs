//! Which paths a change may touch without a person's approval.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use relay_config::{Channel, Config, LetterCase, Pattern, Probe, Revision};

use crate::diff::{FileChange, finding};
use crate::shell;

const ALWAYS: [(&str, &str); 4] = [
    ("holds Relay's settings", "relay.yaml .relay"),
    (
        "holds the agent's settings",
        "**/.claude/settings*.json .claude/hooks .mcp.json **/.codex/{config.toml,hooks.json} .codex/hooks .codex/rules \
         **/.pi/{settings,mcp}.json .pi/extensions",
    ),
    ("says where large files are stored", ".lfsconfig"),
    (
        "is a CI definition",
        ".ci .github/workflows .github/actions .gitea/workflows .gitea/actions .forgejo/workflows .forgejo/actions \
         **/*.gitlab-ci.{yml,yaml} .gitlab/ci .circleci **/Jenkinsfile* **/*.jenkinsfile .jenkins \
         **/*azure-pipelines*.{yml,yaml} .azure-pipelines .azuredevops .buildkite buildkite.{yml,yaml,json} \
         .woodpecker .woodpecker.{yml,yaml} .drone.* .travis.yml bitbucket-pipelines.yml {.,}appveyor.yml \
         .cirrus.{yml,star} .semaphore .teamcity .tekton .builds .build.yml cloudbuild.{yml,yaml,json} \
         buildspec.{yml,yaml} codemagic.yaml bitrise.yml",
    ),
];

/// Each glob of [`ALWAYS`], with its cause. Letter case is ignored in what is protected: on macOS,
/// `Relay.yaml` is the same file.
static ALWAYS_PROTECTED: LazyLock<Vec<(Pattern, String)>> = LazyLock::new(|| {
    let globs = ALWAYS
        .iter()
        .flat_map(|(cause, globs)| globs.split_whitespace().map(move |glob| (glob, cause)));
    globs
        .map(|(glob, cause)| (Pattern::new(glob, LetterCase::Ignored), (*cause).to_owned()))
        .collect()
});

/// Whether the path is protected in every repository.
pub(crate) fn is_always_protected(path: &str) -> bool {
    ALWAYS_PROTECTED.iter().any(|(pattern, _)| pattern.covers(path))
}

/// One line for each touched path that is protected, or outside `scope.allow`. A rename touches
/// both its ends.
pub fn scope_holds(changes: &[FileChange], config: &Config) -> Vec<String> {
    let mut protected = Vec::new();
    for (key, command) in commands(config) {
        for path in shell::calls(command, "")
            .iter()
            .filter_map(|call| shell::join(&call.dir, call.script()?))
        {
            protected.push((
                Pattern::new(&globset::escape(&path), LetterCase::Ignored),
                format!("is run by {key}"),
            ));
        }
    }
    for glob in &config.scope.protected {
        protected.push((
            Pattern::new(glob, LetterCase::Ignored),
            format!("matches \"{glob}\" in scope.protected"),
        ));
    }
    let allowed: Vec<_> =
        config.scope.allow.iter().map(|glob| Pattern::new(glob, LetterCase::Exact)).collect();

    let hold = |path: &String| {
        let mut protected = ALWAYS_PROTECTED.iter().chain(&protected);
        if let Some((_, cause)) = protected.find(|(pattern, _)| pattern.covers(path)) {
            return Some(finding(path, cause));
        }
        let outside = !allowed.is_empty() && !allowed.iter().any(|pattern| pattern.covers(path));
        outside.then(|| finding(path, "is outside scope.allow"))
    };
    let paths: BTreeSet<_> =
        changes.iter().flat_map(|change| [&change.old_path, &change.new_path]).flatten().collect();
    paths.into_iter().filter_map(hold).collect()
}

/// The commands that Relay runs with the owner's trust, and their keys.
fn commands(config: &Config) -> Vec<(&'static str, &String)> {
    let mut found =
        Vec::from_iter(config.agent.command.iter().map(|command| ("agent.command", command)));
    found.extend(config.proof.browser.reset.iter().map(|command| ("review.reset", command)));
    for probe in &config.canary.probes {
        if let Probe::Command { command, .. } = probe {
            found.push(("canary.probes", command));
        }
    }
    if let Some(Revision::Command(command)) = &config.canary.revision {
        found.push(("canary.revision", command));
    }
    for sink in &config.alerts {
        if let Channel::Command(command) = &sink.channel {
            found.push(("alerts", command));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diff::tests::{add, delete, rename};

    fn config(text: &str) -> Config {
        Config::parse(text, &Default::default()).unwrap()
    }

    /// Each path is held for the cause beside it, or not at all if that is empty.
    fn check(settings: &str, table: &[(&str, &str)]) {
        let changes: Vec<_> = table.iter().map(|(path, _)| add(path, "")).collect();
        let held = table.iter().filter(|(_, cause)| !cause.is_empty());
        let mut expected: Vec<_> = held.map(|(path, cause)| format!("{path} {cause}")).collect();
        expected.sort();
        assert_eq!(scope_holds(&changes, &config(settings)), expected);
    }

    #[test]
    fn settings_and_ci_are_always_protected() {
        let ci = ".ci/run .github/workflows/ci.yml .github/actions/a/action.yml .gitea/workflows/a.yml .gitlab-ci.yml \
            .forgejo/workflows/a.yml .circleci/config.yml ci/Jenkinsfile azure-pipelines.yml .buildkite/pipeline.yml \
            .woodpecker.yml .woodpecker/a.yml .drone.yml .travis.yml appveyor.yml";
        let mut table =
            Vec::from_iter(ci.split_whitespace().map(|path| (path, "is a CI definition")));
        table.extend([
            ("relay.yaml", "holds Relay's settings"),
            ("Relay.yaml", "holds Relay's settings"),
            (".relay/templates/orders.md", "holds Relay's settings"),
            (".claude/settings.local.json", "holds the agent's settings"),
            (".codex/config.toml", "holds the agent's settings"),
            (".pi/extensions/gate.ts", "holds the agent's settings"),
            (".lfsconfig", "says where large files are stored"),
            (".github/FUNDING.yml", ""),
            ("docs/relay.yaml", ""),
            (".cider/a", ""),
        ]);
        check("scope: {allow: ['**']}", &table);
    }

    #[test]
    fn scripts_that_the_settings_run_are_protected() {
        let settings = r#"
agent: {provider: command, command: 'MODE=x python3 -u "tools/my agent.py" --read README.md'}
canary:
  probes: [{command: "cd ops && ./smoke | grep ok"}]
  revision: {command: "sh -c 'bash -e ops/live.sh'"}
alerts: [{command: ./ops/../page}, {command: /usr/bin/say}]
"#;
        let table = [
            ("tools/my agent.py", "is run by agent.command"),
            ("ops/smoke", "is run by canary.probes"),
            ("ops/live.sh", "is run by canary.revision"),
            ("page", "is run by alerts"),
            ("README.md", ""),
            ("ops/other", ""),
            ("usr/bin/say", ""),
        ];
        check(settings, &table);
    }

    #[test]
    fn globs_stop_at_slashes_and_folders_cover_their_files() {
        let outside = "is outside scope.allow";
        let table = [
            ("README.md", ""),
            ("notes/a.md", outside),
            ("src/a/b.js", ""),
            ("srcs/b.js", outside),
            ("docs/a/b", ""),
            ("img/a.png", ""),
            ("img/raw/a.png", outside),
            ("app/[id]/page.js", ""),
            ("src/pay/card.js", "matches \"src/pay\" in scope.protected"),
            ("src/payload.js", ""),
        ];
        check(
            "scope: {allow: ['*.md', src, docs/, 'img/*', 'app/[id]'], protected: src/pay}",
            &table,
        );
    }

    #[test]
    fn deletions_and_both_ends_of_a_rename_count() {
        let changes = [
            rename("a", "src/a", ""),
            rename("src/b", "b", ""),
            rename("src/c", "src/d", ""),
            delete("e", ""),
        ];
        let expected = ["a", "b", "e"].map(|path| format!("{path} is outside scope.allow"));
        assert_eq!(scope_holds(&changes, &config("scope: {allow: src}")), expected);
    }
}
