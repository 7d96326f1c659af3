use serde_json::json;

use super::{agent_holds, attributes, git_hook_holds};

type Files<'a> = &'a [(&'a str, &'a str)];

fn read(files: Files, path: &str) -> anyhow::Result<Option<String>> {
    Ok(files.iter().find(|(name, _)| *name == path).map(|(_, text)| (*text).to_owned()))
}

/// Asserts that exactly `held` is held, and none of the ordinary files that the commands only
/// mention.
fn assert_held(target: Files, held: &[&str]) {
    let touched = [held, &["src/app.js", "tools/other.sh", "test/a.js", "README.md"]].concat();
    let holds = agent_holds(&touched, &|path| read(target, path)).unwrap();
    let paths: Vec<&str> = holds
        .iter()
        .filter_map(|hold| hold.split(" is run by the agent's settings").next())
        .collect();
    assert_eq!(paths, held, "{target:?}");
}

#[test]
fn a_hooks_script_is_found_however_the_command_names_it() {
    for (command, script) in [
        ("tools/check.sh", "tools/check.sh"),
        ("./Tools/check.sh", "tools/Check.sh"),
        (r#""$CLAUDE_PROJECT_DIR"/tools/check.sh src/app.js"#, "tools/check.sh"),
        (
            r#"cd src && python3 -u "${CLAUDE_PROJECT_DIR:-.}/tools/my check.py""#,
            "tools/my check.py",
        ),
        (r#"cd "$CLAUDE_PROJECT_DIR/tools" && ./check"#, "tools/check"),
        (r#"bash "$(git rev-parse --show-toplevel)/tools/check.sh""#, "tools/check.sh"),
        ("test -f README.md && uv run check.py", "check.py"),
        ("npx prettier --check src/app.js | jq -f tools/pick.jq", "tools/pick.jq"),
        ("python3 -m tools.check", "tools/check.py"),
        ("go run ./tools/check.go README.md", "tools/check.go"),
    ] {
        let settings =
            json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}});
        assert_held(&[(".claude/settings.json", &settings.to_string())], &[script]);
    }
}

#[test]
fn every_agents_settings_are_read() {
    let claude = r#"{"apiKeyHelper": "bin/key", "statusLine": {"command": "node bin/line.js"}}"#;
    assert_held(&[(".claude/settings.local.json", claude)], &["bin/key", "bin/line.js"]);
    assert_held(&[("web/.claude/settings.json", claude)], &["web/bin/key"]);
    let mcp = r#"{"mcpServers": {"db": {"command": "node", "args": ["my db.js", "README.md"], "cwd": "mcp"}}}"#;
    assert_held(&[(".mcp.json", mcp)], &["mcp/my db.js"]);
    let codex = "notify = ['python3', 'bin/tell.py']\n[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ncommand = 'sh bin/stop'\n";
    assert_held(&[(".codex/config.toml", codex)], &["bin/tell.py", "bin/stop"]);
    let pi = r#"{"extensions": ["../agent/gate.ts", "../plugins"]}"#;
    assert_held(&[(".pi/settings.json", pi)], &["agent/gate.ts", "plugins/a/index.ts"]);
    assert_held(&[(".claude/settings.json", "{")], &[]);
}

#[test]
fn shell_scripts_and_links_are_followed() {
    let target = [
        (".claude/settings.json", r#"{"apiKeyHelper": ".claude/hooks/link"}"#),
        (".claude/hooks/link", "../../tools/check.sh"),
        ("tools/check.sh", "#!/bin/sh\n. \"$(dirname \"$0\")/lib.sh\"\ncat README.md\n"),
        ("tools/lib.sh", "tools/check.sh\npython3 tools/deep.py\n"),
        ("tools/deep.py", "tools/other.sh\n"),
    ];
    assert_held(&target, &["tools/check.sh", "tools/lib.sh", "tools/deep.py"]);
}

#[test]
fn git_hooks_their_settings_and_their_scripts_are_held() {
    let target = [
        (".husky/pre-commit", "./tools/lint.sh src/app.js\n"),
        (
            "lefthook.yml",
            "pre-commit:\n  commands:\n    a: {run: 'node tools/a.js {staged_files}'}\n",
        ),
        (
            ".pre-commit-config.yaml",
            "repos:\n- repo: local\n  hooks:\n  - {id: b, entry: tools/b.py}\n",
        ),
    ];
    let held = [
        ".husky/commit-msg",
        "dev/hooks/pre-commit",
        ".lefthook.toml",
        ".pre-commit-config.yaml",
        "commitlint.config.js",
        "tools/lint.sh",
        "tools/a.js",
        "tools/b.py",
    ];
    let touched = [&held[..], &["src/app.js", "src/hooks/use.js"]].concat();
    let holds = git_hook_holds(&touched, Some("dev/hooks"), &|path| read(&target, path)).unwrap();
    assert_eq!(holds.iter().filter_map(|hold| hold.split(' ').next()).collect::<Vec<_>>(), held);
    assert_eq!(holds[5], "tools/lint.sh is run by the git hook in .husky/pre-commit");
}

#[test]
fn attributes_are_held_only_where_a_filter_or_a_merge_driver_changes() {
    let before = "*.key filter=crypt\n*.sh text\n";
    for (after, expected) in [
        ("*.sh text\n", Some("no longer has `filter=crypt` for *.key")),
        ("*.key filter=crypt\na.key -filter\n", Some("gains `-filter` for a.key")),
        ("*.key filter=crypt\n*.js merge=union\n", Some("gains `merge=union` for *.js")),
        (
            "# merge=ours\n*.key  -text filter=crypt\r\n*.png filter=lfs diff=lfs merge=lfs -text\n",
            None,
        ),
    ] {
        assert_eq!(attributes::objection(before, after).as_deref(), expected);
    }
}
