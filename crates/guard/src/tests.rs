use serde_json::json;

use super::*;

fn project() -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    let git = relay_git::Git::at(dir.path()).as_relay();
    git.run(&["init", "--quiet"]).unwrap();
    git.run(&["config", "alias.nuke", "reset --hard"]).unwrap();
    git.run(&["config", "alias.co", "checkout"]).unwrap();
    git.set_ref("refs/heads/docs", &git.commit(&git.empty_tree().unwrap(), &[], "One").unwrap())
        .unwrap();
    ["src", "docs"].iter().for_each(|name| std::fs::create_dir(dir.path().join(name)).unwrap());
    let scripts = json!({"scripts": {"ship": "npm run build && netlify deploy --prod", "build": "rm -rf dist && tsc"}});
    std::fs::write(dir.path().join("package.json"), scripts.to_string()).unwrap();
    dir
}

fn ask(dir: &Path, command: &str, caller: Caller) -> Option<String> {
    let event = json!({"tool_name": "Bash", "cwd": dir, "tool_input": {"command": command}});
    reason_to_deny(event.to_string().as_bytes(), caller).unwrap()
}

/// A line of the table is what a command does, a tab, and the command with `⏎` for a line break.
#[test]
fn each_command_of_the_table_is_judged_for_its_reason() {
    let dir = project();
    let mut wrong = Vec::new();
    for (kind, command) in
        include_str!("commands.tsv").lines().filter_map(|line| line.split_once('\t'))
    {
        let [outside, inside] = [Caller::OutsideBuild, Caller::InBuild]
            .map(|caller| ask(dir.path(), &command.replace('⏎', "\n"), caller));
        let says =
            |answer: &Option<String>| answer.as_ref().is_some_and(|reason| reason.contains(kind));
        let right = match kind {
            "allow" => outside.is_none() && inside.is_none(),
            "ship" => outside.is_none() && says(&inside),
            _ => says(&outside) && says(&inside),
        };
        wrong.extend((!right).then(|| format!("{kind}: {command}: {outside:?}, {inside:?}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn long_and_deep_commands_are_judged_too() {
    let dir = project();
    let chain = "true && ".repeat(1_000);
    assert_eq!(ask(dir.path(), &format!("{chain}git status"), Caller::OutsideBuild), None);
    assert!(
        ask(dir.path(), &format!("git clean -fd && {chain}true"), Caller::OutsideBuild)
            .unwrap()
            .contains("throws away")
    );
    let deep = format!("{}git status{}", "( ".repeat(2_000), " )".repeat(2_000));
    assert!(ask(dir.path(), &deep, Caller::OutsideBuild).unwrap().contains("cannot be parsed"));
    assert!(
        ask(dir.path(), &format!("{}ls", "env ".repeat(50)), Caller::OutsideBuild)
            .unwrap()
            .contains("nested too deeply")
    );
}

#[test]
fn an_event_that_cannot_be_read_is_an_error_and_other_tools_pass() {
    let judge = |event: &str| {
        reason_to_deny(event.as_bytes(), Caller::OutsideBuild).map_err(|error| error.to_string())
    };
    assert!(judge("").unwrap_err().contains("not a PreToolUse event"));
    assert!(judge("{}").unwrap_err().contains("no tool_input.command"));
    assert!(judge(r#"{"tool_name": "Bash", "tool_input": {"command": 7}}"#).is_err());
    assert_eq!(
        judge(r#"{"tool_name": "Read", "tool_input": {"file_path": "git reset --hard"}}"#),
        Ok(None)
    );
    let words =
        r#"{"tool_name": "shell", "tool_input": {"command": ["bash", "-lc", "git stash clear"]}}"#;
    assert!(judge(words).unwrap().unwrap().contains("stashed work"));
}
