//! A repository's own rules on the forge: how it merges, which checks count, and signatures.

use relay_http::Method;
use relay_testkit::{Night, assert_has};
use serde_json::json;

use crate::remote::Remote;
use crate::servers::Gitea;

stories!(gitea github: [a_repository_that_only_rebases_gets_one_commit_for_each_change_and_can_revert_it]);

fn a_repository_that_only_rebases_gets_one_commit_for_each_change_and_can_revert_it(
    remote: &Remote,
) {
    let night = &remote.night;
    let _production = remote.deployed("paperwork: relay/paperwork");
    remote.protect(0, false);
    remote.configure(
        &json!({"squash": false, "mergeCommits": false}),
        &json!({"has_pull_requests": true, "allow_squash_merge": false, "allow_merge_commits": false}),
    );
    // CI refuses the first attempt, so the first brief's branch has two commits.
    night.agent(
        "case $RELAY_BRIEF.$RELAY_ATTEMPT in 1.1) touch red;; 1.*) mv red fixed;; *) echo Oops > index.html;; esac",
    );
    night.brief("a", "Add it.");
    night.brief("b", "Blocked-by: #1\n\nRedo the front page.");
    let ran = night.relay("run");
    ran.expect(3, "#1 is DONE").expect(3, "Production has recovered");
    assert_eq!(ran.text.matches("passed its review and landed on main").count(), 2, "{}", ran.text);
    assert_eq!(
        night.git("log -4 --format=%s main"),
        "Revert: b (brief 2)\nb (brief 2)\na (brief 1)\nWork by the owner"
    );
    assert_eq!(night.git("ls-tree --name-only main red fixed"), "fixed");
    assert_eq!(night.show("main", "index.html"), "Welcome");
    assert!(remote.pulls().iter().all(|pull| pull["state"] == "closed"));
    assert_has(&remote.body(2), "This is #1 as one commit");
    assert!(!night.git("branch").contains("landing"));
}

#[test]
fn a_flag_survives_a_rebase_and_the_roll_up_keeps_the_convention() {
    let Some(remote) = Remote::github() else { return };
    remote.github.as_ref().unwrap().control(&json!({"squash": false, "mergeCommits": false}));
    remote.settings("scope: {protected: [1.txt]}\nmessages: {style: conventional}");
    remote.night.brief("a", "Do it.");
    remote.night.relay("run").expect(0, "flagged: 1.txt matches");
    let roll_up = remote.pulls().pop().unwrap();
    assert_eq!(roll_up["title"], "chore: merge 1 reviewed change, with flags");
}

#[test]
fn a_red_check_that_does_not_count_stops_nothing_and_no_check_is_not_green() {
    let Some(remote) = Remote::github() else { return };
    let night = &remote.night;
    let settings = |ci: &str| {
        let ci = format!("ci: {{appear: 2s, when_absent: hold, {ci}}}");
        remote.settings(&format!(
            "deliver: merge\npaperwork: relay/paperwork\nretry: {{attempts: 1}}\n{ci}"
        ));
    };
    remote.ci(|_| vec![("tests".into(), "success"), ("codecov/patch".into(), "failure")]);
    settings("ignore: ['*']");
    night.brief("a", "One.");
    night.relay("run").expect(1, "held: no CI has run on it");

    settings("ignore: ['codecov/*']");
    night.brief("b", "Two.");
    night.relay("run").expect(1, "#2 is DONE");
    assert_has(
        &remote.body(2),
        "CI is green: tests. Red, but left out by `ci.ignore` or `ci.only`: codecov/patch.",
    );

    settings("only: required");
    let github = remote.github.as_ref().unwrap();
    github.control(&json!({"protected": true, "required": ["tests"]}));
    night.brief("c", "Three.");
    night.relay("run").expect(1, "#3 is DONE");
    github.control(&json!({"required": ["codecov/patch"]}));
    night.brief("d", "Four.");
    night.relay("run").expect(1, "CI is red: codecov/patch");
}

#[test]
fn a_merge_is_asked_for_again_while_github_has_yet_to_work_out_if_it_can() {
    let Some(remote) = Remote::github() else { return };
    remote.github.as_ref().unwrap().control(&json!({"computing": 2}));
    remote.settings("deliver: merge");
    remote.night.brief("a", "Do it.");
    remote.night.relay("run").expect(0, "#1 is DONE");
}

#[test]
fn gitea_with_no_key_merges_nothing_into_a_branch_that_requires_signatures() {
    let Some(remote) = Remote::gitea() else { return };
    let night = &remote.night;
    remote.settings("deliver: merge\npaperwork: relay/paperwork\nsign: never");
    assert!(!night.relay("init").text.contains("signed"));
    let rule = json!({"rule_name": "main", "enable_push": true, "require_signed_commits": true});
    assert_eq!(remote.forge().call(Method::POST, "branch_protections", &rule).0, 201);
    let ran = night.relay("init");
    ran.expect(0, "main requires signed commits, but `sign` is `never`")
        .expect(0, "Gitea has no key");
    night.brief("a", "Do it.");
    let ran = night.relay("run");
    ran.expect(1, "WAITING — held: Gitea will not merge it (main requires signed commits");
    ran.expect(1, "set `pull_requests: false`").expect(1, "wont sign: nokey");
}

#[test]
fn gitea_with_a_key_signs_the_merge_itself() {
    let Some(remote) = Gitea::start_signing().map(Remote::on_gitea) else { return };
    let night = &remote.night;
    remote.settings("deliver: merge\npaperwork: relay/paperwork");
    let rule = json!({"rule_name": "main", "require_signed_commits": true});
    assert_eq!(remote.forge().call(Method::POST, "branch_protections", &rule).0, 201);
    assert!(!night.relay("init").text.contains("Gitea has no key"));
    night.brief("a", "Do it.");
    night.relay("run").expect(0, "#1 is DONE");
    assert_has(&night.git("cat-file commit main"), "BEGIN SSH SIGNATURE");
}

#[test]
fn a_branch_that_merges_only_by_the_targets_attributes_is_brought_up_to_date_for_the_forge() {
    let Some(remote) = Remote::github() else { return };
    let night = &remote.night;
    night.write(".gitattributes", "CHANGES merge=union\n");
    night.write("CHANGES", "0\n");
    remote.settings("deliver: merge\nparallel: 2\npaperwork: relay/paperwork");
    night.agent(
        r#"echo $RELAY_BRIEF >> CHANGES; touch "$NIGHT/began-$RELAY_BRIEF"; wait_for began-1; wait_for began-2"#,
    );
    night.brief("a", "One.");
    night.brief("b", "Two.");
    night.relay("run").expect(0, "#1 is DONE").expect(0, "#2 is DONE");
    assert_eq!(night.show("main", "CHANGES").lines().count(), 3);
    assert_eq!(night.runs().len(), 2);
}

#[test]
fn a_merge_commit_does_not_bring_back_a_commit_that_was_force_pushed_away() {
    let Some(remote) = Remote::github() else { return };
    let night = &remote.night;
    let github = remote.github.as_ref().unwrap();
    github.control(&json!({"squash": false}));
    remote.settings("deliver: merge\npaperwork: relay/paperwork");
    night.write("dump.sql", "private");
    night.commit();
    remote.ci(|files| {
        vec![("tests".into(), if files.contains(&"dump.sql") { "pending" } else { "success" })]
    });
    night.brief("a", "Do it.");
    let run = night.start("run");
    run.wait_for_text("CI is running");
    night.sh("git push -qf origin HEAD^:main");
    run.wait().expect(0, "#1 is DONE");
    assert_eq!(night.show("main", "1.txt"), "1");
    assert_eq!(night.git("log --full-history --oneline main -- dump.sql"), "");
}

#[test]
fn doctor_sees_both_ways_in_which_github_requires_signatures() {
    let Some(remote) = Remote::github() else { return };
    let github = remote.github.as_ref().unwrap();
    remote.settings("paperwork: relay/paperwork\nsign: never");
    let warns = || {
        remote
            .night
            .relay("init")
            .text
            .contains("main requires signed commits, but `sign` is `never`")
    };
    github.control(&json!({"protected": true}));
    assert!(!warns());
    github.control(&json!({"signatures": true}));
    assert!(warns());
    github.control(&json!({"protected": false, "ruleset": ["required_signatures"]}));
    assert!(warns());
}

#[test]
fn a_script_that_the_agents_settings_run_is_held_and_a_git_hook_only_where_hooks_run() {
    let night = Night::new("deliver: merge");
    night.write(
        ".claude/settings.json",
        r#"{"statusLine": {"command": "$CLAUDE_PROJECT_DIR/tools/1.sh"}}"#,
    );
    night.write("tools/1.sh", "#!/bin/sh\n");
    night.commit();
    night.agent(
        "mkdir -p .husky; case $RELAY_BRIEF in 1) echo true > tools/1.sh;; *) echo $RELAY_BRIEF > .husky/notes;; esac",
    );
    night.brief("a", "One.");
    night.brief("b", "Two.");
    let ran = night.relay("run");
    ran.expect(1, "held: tools/1.sh is run by the agent's settings in .claude/settings.json")
        .expect(1, "#2 is DONE");

    night.settings("deliver: merge\nhooks: run");
    night.brief("c", "Three.");
    night
        .relay("run")
        .expect(1, "held: .husky/notes decides what the repository's git hooks enforce");
}
