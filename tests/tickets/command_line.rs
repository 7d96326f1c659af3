//! Flags, the dry run and the skills.

use relay_testkit::{Night, assert_has};
use serde_json::{Value, json};

use crate::{night, ticket};

#[test]
fn bad_usage_is_refused_before_anything_starts() {
    let night = night("agent: {provider: claude}");
    night.relay("tickets claude").expect(2, "there are no tickets");
    ticket(&night, "01-a", "None");
    for (words, why) in [
        ("codex 30", "codex has no --max-turns; only claude has"),
        ("pi --max-turns 3", "pi has no --max-turns"),
        ("claude --thinking high", "claude has no --thinking"),
        ("pi --thinking hard", "possible values: off, minimal"),
        ("gemini", "possible values: claude, codex, pi, command"),
        ("command", "there is no command to run"),
        ("claude --spec other", "there is no .scratch/other/issues. The features are:\n  1. shop"),
        ("claude --timeout 0", "--timeout"),
    ] {
        night.relay(&format!("tickets {words}")).expect(2, why);
    }
    night.relay("tickets claude 30 -m opus --dry-run").expect(0, "Order");
    night.write(".scratch/blog/issues/01-a.md", "");
    night.relay("tickets claude").expect(2, "name one with --spec:\n  1. blog\n  2. shop");
    night.sh("git switch -q --detach");
    night.relay("tickets claude --spec shop").expect(2, "HEAD is detached");
    assert!(!night.path("home").exists());
}

#[test]
fn a_dry_run_needs_no_settings_and_touches_nothing() {
    let night = night("");
    night.sh("git rm -q relay.yaml test.sh; git commit -qm Bare");
    night
        .write("package.json", r#"{"scripts": {"test": "node t.js"}, "dependencies": {"a": "1"}}"#);
    night.write("pnpm-lock.yaml", "");
    for (stem, blockers) in
        [("01-a", "None"), ("02-b", "1"), ("02b-c", "none"), ("03-d", "02b, a person's sign-off")]
    {
        ticket(&night, stem, blockers);
    }
    let state = || night.sh("find .. -type f ! -name 'output-*' | sort | xargs cksum");
    let before = state();
    let ran = night.relay("tickets codex --dry-run");
    for part in [
        "  1. 01, 02b\n  2. 02\n",
        "sign-off\" is no ticket",
        "Setup: pnpm install --frozen-lockfile\nTest: pnpm test",
        "The spec's own",
    ] {
        ran.expect(0, part);
    }
    let graph: Value =
        serde_json::from_str(&night.relay("tickets codex --dry-run --json").text).unwrap();
    let second = json!({"id": "02", "title": "02-b", "status": "ready-for-agent", "blocked_by": ["01"], "waiting": null});
    assert_eq!((&graph["tickets"][1], state()), (&second, before));
}

#[test]
fn the_skills_examples_are_read_by_the_real_parser() {
    let night = Night::without_remote("");
    night.write(".agents/skills/tdd/SKILL.md", "Mine.");
    night.relay("init --no-skill").expect(0, "Next:");
    assert!(!night.checkout().join(".claude").exists());
    night
        .relay("init --tracker github")
        .expect(0, "Wrote the skills grill, to-spec, to-tickets, relay, tdd");
    assert_eq!(night.read("checkout/.agents/skills/tdd/SKILL.md"), "Mine.");
    let skill = |name: &str| night.read(&format!("checkout/.claude/skills/{name}/SKILL.md"));
    let example = |text: &str| {
        text.split("```markdown\n").nth(1).unwrap().split("```").next().unwrap().to_owned()
    };
    night.write(".scratch/searches/spec.md", example(&skill("to-spec")));
    for part in skill("to-tickets").split("\nAs `").skip(1) {
        night.write(
            &format!(".scratch/searches/issues/{}", part.split('`').next().unwrap()),
            example(part),
        );
    }
    assert_has(&skill("to-tickets"), "gh issue create");
    let brief = relay_protocol::Brief::parse("7.md", example(&skill("relay")).as_bytes()).unwrap();
    assert_eq!(
        (brief.status, brief.owns.len(), brief.signal.len()),
        (relay_protocol::Status::Draft, 1, 1)
    );
    let ran = night.relay("tickets claude --spec searches --dry-run");
    ran.expect(0, "01 Save a search (ready-for-agent)\n  02 Run a saved search (ready-for-agent, blocked by 01)")
        .expect(0, "## Testing Decisions");
}
