//! What people, CI and a branch's rules do to a pull request.

use relay_http::Method;
use relay_testkit::{assert_has, wait_until};
use serde_json::json;

use crate::person::Person;
use crate::remote::Remote;

stories!(gitea github: [
    a_pull_request_that_is_pushed_to_or_closed_takes_its_brief_along,
    a_target_pr_is_repaired_on_its_own_branch,
    the_roll_up_lists_flags_first_and_then_only_new_work,
    a_merge_that_needs_approval_waits_and_a_revert_that_does_pages,
    a_branch_that_must_be_up_to_date_is_brought_there_with_no_agent,
    with_squashing_off_a_merge_commit_lands_and_can_be_reverted,
]);

fn a_pull_request_that_is_pushed_to_or_closed_takes_its_brief_along(remote: &Remote) {
    let night = &remote.night;
    remote.settings("deliver: pr");
    night.brief("a", "One.");
    night.relay("run").expect(0, "ready for you to merge pull request #1");
    night.elsewhere("relay/1-a", "touch theirs");
    let pushed = night.git("rev-parse relay/1-a");
    night.relay("run").expect(0, "a person pushed to its branch");
    assert_has(&remote.body(1), &format!("PASS\nCommit: {pushed}"));
    assert_eq!((night.runs().len(), night.git("rev-parse relay/1-a")), (1, pushed));

    remote.forge().call(Method::PATCH, "pulls/1", &json!({"state": "closed"}));
    night.relay("run").expect(1, "#1 is BLOCKED — a person closed its pull request, #1");
    assert_eq!(remote.pulls().len(), 1);
    night.relay("retry 1").expect(0, "");
    night.relay("run").expect(0, "ready for you to merge pull request #2");
}

fn a_target_pr_is_repaired_on_its_own_branch(remote: &Remote) {
    let night = &remote.night;
    remote.settings("");
    night.sh("git switch -qc feature; echo 1 | tee red > mine; git add -A; git commit -qm Mine; git push -q origin feature; git switch -q main");
    let theirs =
        json!({"head": "feature", "base": "main", "title": "My feature", "body": "My own words."});
    wait_until("a person's pull request", || {
        remote.forge().call(Method::POST, "pulls", &theirs).0 == 201
    });
    Person::writer(remote, "ada").review_saying(1, "COMMENTED", "Hm.", &[("red", "Delete this")]);
    Person::stranger(remote, "eve").review_saying(1, "COMMENTED", "Hm.", &[("mine", "And this")]);
    night.agent("rm red");
    night.brief("a", "Target-PR: #1\nBranch: main\nPR: #1\n\nMake CI pass.");
    night.brief("b", "Target-PR: #77\n\nThis one too.");
    night
        .relay("run")
        .expect(1, "ready for you to merge pull request #1")
        .expect(1, "Target-PR #77 does not exist");
    assert_eq!(night.git("ls-tree --name-only feature red mine"), "mine");
    assert_has(
        &night.read("prompt-1"),
        "its pull request\n\nAt red:1: Delete this\n\n# This attempt",
    );
    assert_eq!(
        (night.git("log --format=%s -2 feature"), remote.pulls().len()),
        ("a (brief 1)\nMine".into(), 1)
    );
    assert!(remote.body(1).starts_with("My own words.\n") && remote.body(1).contains("PASS"));
    assert_eq!(remote.pulls()[0]["base"]["ref"], "main");

    remote.settings("deliver: merge");
    night.agent("touch more");
    night.relay("retry 1").expect(0, "");
    night.relay("run").expect(1, "#1 is DONE");
    assert_eq!(night.git("ls-tree --name-only main red mine more"), "mine\nmore");
    assert_has(&night.git("branch"), "feature");
}

fn the_roll_up_lists_flags_first_and_then_only_new_work(remote: &Remote) {
    let night = &remote.night;
    remote.settings("scope: {protected: [2.txt]}");
    let roll_up = || {
        let open: Vec<_> =
            remote.pulls().into_iter().filter(|pull| pull["state"] == "open").collect();
        assert!(
            open.len() == 1
                && open[0]["head"]["ref"] == "relay/integrated"
                && open[0]["base"]["ref"] == "main",
            "{open:?}"
        );
        format!("{}\n{}", open[0]["title"].as_str().unwrap(), open[0]["body"].as_str().unwrap())
    };
    night.agent("echo $RELAY_BRIEF | tee page > $RELAY_BRIEF.txt");
    night.brief("a", "One.");
    night.brief("b", "Blocked-by: #1\n\nTwo.");
    night.relay("run").expect(0, "#2 is DONE");
    let text = roll_up();
    assert!(text.starts_with("Relay: 2 reviewed changes, with flags\n## Flagged"), "{text}");
    assert!(text.find("2.txt").unwrap() < text.find("a (brief 1)").unwrap(), "{text}");

    for (method, name, number) in [("squash", "c", 3), ("merge", "d", 4)] {
        remote.merge("relay/integrated", method);
        night.brief(name, format!("Do {name}."));
        night.relay("run").expect(0, &format!("#{number} is DONE"));
        let text = roll_up();
        assert!(
            text.starts_with("Relay: 1 reviewed change\n")
                && text.contains(&format!("{name} (brief {number})")),
            "{text}"
        );
        assert_eq!(
            night.git("diff --name-only main...relay/integrated"),
            format!("{number}.txt\npage")
        );
    }
    assert_eq!(night.alerts(), [""; 0]);
}

fn a_merge_that_needs_approval_waits_and_a_revert_that_does_pages(remote: &Remote) {
    let night = &remote.night;
    let production = remote.deployed("paperwork: relay/paperwork");
    production.set_delay(std::time::Duration::MAX);
    night.agent("echo Oops $RELAY_BRIEF > index.html");
    night.brief("a", "Redo the front page.");
    let run = night.start("run");
    run.wait_for_text("landed on main");
    remote.protect(1, false);
    production.set_delay(std::time::Duration::ZERO);
    run.wait().expect(3, "the revert is not merged");
    let command = if remote.github.is_some() {
        "`gh pr merge https://github.invalid/owner/site/pull/2 --squash --admin`"
    } else {
        "`tea pulls merge --repo owner/site --style squash 2`"
    };
    assert!(
        matches!(&remote.raised()[..], [page] if page.starts_with("alert urgent") && page.contains(command)),
        "{:?}",
        remote.raised()
    );

    night.settings(&night.sh("grep -v -e ^canary -e ^agent -e ^alerts relay.yaml"));
    night.relay("resume").expect(0, "");
    night.brief("b", "Once more.");
    night
        .relay("run")
        .expect(1, "#2 is WAITING — held:")
        .expect(1, "will not merge it")
        .expect(1, "approv");
    assert!(!remote.body(3).contains("Relay merges"), "a person's merge must not pass for Relay's");
}

fn a_branch_that_must_be_up_to_date_is_brought_there_with_no_agent(remote: &Remote) {
    let night = &remote.night;
    remote.settings("deliver: merge\nparallel: 3\npaperwork: relay/paperwork");
    remote.protect(0, true);
    ["a", "b", "c"].into_iter().for_each(|name| night.brief(name, format!("Do {name}.")));
    let ran = night.relay("run");
    assert_eq!(
        ran.expect(0, "is behind the target")
            .text
            .matches("is tested again, with no agent")
            .count(),
        2
    );
    assert_eq!((night.landings("main").len(), night.runs().len(), night.alerts()), (3, 3, vec![]));
}

fn with_squashing_off_a_merge_commit_lands_and_can_be_reverted(remote: &Remote) {
    let night = &remote.night;
    let _production = remote.deployed("");
    match &remote.github {
        Some(github) => drop(github.control(&json!({"squash": false}))),
        None => drop(remote.forge().call(
            Method::PATCH,
            "",
            &json!({"has_pull_requests": true, "allow_squash_merge": false}),
        )),
    }
    night.agent("echo Oops > index.html");
    night.brief("a", "Redo the front page.");
    night.relay("run").expect(3, "Production has recovered");
    assert_eq!(night.git("log --merges --format=%s main"), "a (brief 1)");
    assert_eq!(night.show("main", "index.html"), "Welcome");
}
