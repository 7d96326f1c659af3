//! One suite of stories for every kind of remote.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use relay_testkit::{Reply, assert_has, header};

use crate::remote::{FAILURE, Remote};

stories!(plain gitea github: [
    a_brief_lands_with_a_message_that_skips_nothing,
    red_checks_go_back_to_the_executor,
    a_push_after_the_verdict_needs_a_new_one,
    a_conflict_is_resolved_on_the_same_branch,
    a_protected_base_is_changed_only_by_pull_request,
    a_dependant_waits_for_a_persons_merge,
    a_merge_that_breaks_production_is_reverted_and_lands_when_mended,
    a_crash_between_the_merge_and_its_record_merges_once,
    a_failure_among_many_checks_is_found,
    a_remote_that_fails_and_loses_replies_costs_nothing,
]);

fn a_brief_lands_with_a_message_that_skips_nothing(remote: &Remote) {
    let night = &remote.night;
    remote.settings("deliver: merge\nproof: report");
    night.brief(
        "a",
        "# Tidy [skip ci], fixes #9\n\nAsk @everyone. [no ci]\n```\nskip-checks: true\n",
    );
    night.relay("run").expect(0, "#1 is DONE");
    assert_eq!(
        (night.landings("main"), night.show("main", "1.txt")),
        (vec!["#1".into()], "1".into())
    );
    let merged = header(&night.filed("a"), "Merged");
    assert_eq!(
        night.git(&format!("log -1 --format=%s {merged}")),
        "Tidy (skip ci), fixes no. 9 (brief 1)"
    );
    assert_eq!(
        night.git(&format!("log -1 --format=%P {merged}")).len(),
        40,
        "a squash has one parent"
    );
    assert_eq!((night.git("branch --list 'relay/*'"), night.alerts()), (String::new(), vec![]));
    if !remote.is_plain() {
        assert_eq!((remote.pulls().len(), header(&night.filed("a"), "PR")), (1, "#1".into()));
        let body = remote.body(1);
        for part in [
            "## Proof\n\n```\nUNPROVED — it has no test",
            "## Review\n\n````\nPASS\n",
            "CI is green: tests.",
            "Ask @everyone. (no ci)",
            "$ sh test.sh",
        ] {
            assert_has(&body, part);
        }
        assert!(!body.contains("[skip ci]") && !body.contains("skip-checks"), "{body}");
    }
}

fn red_checks_go_back_to_the_executor(remote: &Remote) {
    let night = &remote.night;
    // With no CI, `test` stands in.
    let test = if remote.is_plain() {
        format!("test: \"! test -e red || ! echo {FAILURE}\"")
    } else {
        String::new()
    };
    remote.settings(&format!("deliver: merge\n{test}"));
    night.agent("touch work; [ $RELAY_ATTEMPT = 1 ] && touch red || rm red");
    night.brief("a", "Do it.");
    night.relay("run").expect(0, "failed attempt 1 of 3");
    assert_eq!(
        (night.runs(), night.git("ls-tree --name-only main red work")),
        (vec!["1 1 small".into(), "1 2 large".into()], "work".into())
    );
    let prompt = night.read("prompt-1");
    assert_has(&prompt, &format!("\n{FAILURE}\n"));
    assert!(prompt.len() < 10_000 && !prompt.contains("tidying"), "{prompt}");
    assert_eq!(remote.pulls().len(), usize::from(!remote.is_plain()));
}

fn a_push_after_the_verdict_needs_a_new_one(remote: &Remote) {
    let night = &remote.night;
    if remote.is_plain() {
        let in_review = r#"case $PWD in */review/*) touch "$NIGHT/merging"; until [ -e "$NIGHT/go" ]; do sleep 0.05; done; esac"#;
        night.write("test.sh", format!("{in_review}\ntest ! -e broken\n"));
    } else {
        remote.hold_merge(false);
    }
    remote.settings("deliver: merge");
    night.agent("echo 1 > 1.txt; rm -f broken");
    night.brief("a", "Do it.");
    let run = night.start("run");
    night.wait_for_file("merging");
    night.elsewhere("relay/1-a", "touch broken theirs");
    night.release("go");
    run.wait().expect(0, "a new commit needs a new verdict").expect(0, "#1 is DONE");
    assert_eq!(
        (night.landings("main").len(), night.git("log --format=%H --first-parent main -- broken")),
        (1, String::new())
    );
    assert_eq!(
        (night.git("ls-tree --name-only main theirs"), night.runs()),
        ("theirs".into(), vec!["1 1 small".into(); 2])
    );
}

fn a_conflict_is_resolved_on_the_same_branch(remote: &Remote) {
    let night = &remote.night;
    remote.settings("deliver: merge\nparallel: 2");
    night.agent(
        "if grep -qs '^<<<<' page; then echo both > page; else echo $RELAY_BRIEF > page; fi",
    );
    night.brief("a", "One.");
    night.brief("b", "Two.");
    night.relay("run").expect(0, "conflicts with main in page");
    assert_eq!((night.show("main", "page"), night.landings("main").len()), ("both".into(), 2));
    assert!(night.runs().iter().all(|run| run.ends_with(" 1 small")), "{:?}", night.runs());
    assert_eq!(remote.pulls().len(), if remote.is_plain() { 0 } else { 2 });
}

fn a_protected_base_is_changed_only_by_pull_request(remote: &Remote) {
    let night = &remote.night;
    let _production = remote.deployed("paperwork: relay/paperwork");
    remote.protect(0, false);
    night.agent("echo Oops > index.html");
    night.brief("a", "Redo the front page.");
    if remote.is_plain() {
        night.relay("run").expect(1, "passed its review but cannot land");
    } else {
        night.relay("run").expect(3, "was reverted by").expect(3, "Production has recovered");
        let merged: Vec<bool> =
            remote.pulls().iter().map(|pull| pull["merged_at"].is_string()).collect();
        assert_eq!(
            (merged, night.git("branch --list 'relay/revert-*'")),
            (vec![true, true], String::new())
        );
        assert_has(&night.git("log -1 --format=%B main"), "\nRelay-Revert: ");
    }
    assert_eq!((night.show("main", "index.html"), remote.raised().len()), ("Welcome".into(), 1));
}

fn a_dependant_waits_for_a_persons_merge(remote: &Remote) {
    let night = &remote.night;
    remote.settings("deliver: pr");
    night.brief("a", "One.");
    night.brief("b", "Blocked-by: #1\n\nTwo.");
    night.relay("run").expect(1, "ready for you to merge");
    assert_eq!((night.runs().len(), night.show("main", "1.txt")), (1, String::new()));
    remote.merge("relay/1-a", "squash");
    night.relay("run").expect(0, "#1 is DONE — merged into main by a person");
    assert_eq!(night.show("relay/2-b", "1.txt"), "1");
    remote.merge("relay/2-b", "merge");
    night.relay("run").expect(0, "#2 is DONE");
    assert_eq!((night.landings("main"), night.alerts()), (vec![], vec![]));
}

fn a_merge_that_breaks_production_is_reverted_and_lands_when_mended(remote: &Remote) {
    let night = &remote.night;
    let _production = remote.deployed("");
    night.agent("echo Oops > index.html; touch kept");
    night.brief("a", "Redo the front page.");
    night.relay("run").expect(3, "Production has recovered");
    assert_eq!(
        (night.show("main", "index.html"), night.git("ls-tree main kept")),
        ("Welcome".into(), String::new())
    );
    night.agent("echo Welcome back > index.html");
    night.relay("resume").expect(0, "");
    night.relay("retry 1").expect(0, "");
    night.relay("run").expect(0, "#1 is DONE");
    assert_eq!(
        (night.show("main", "index.html"), night.git("ls-tree --name-only main kept")),
        ("Welcome back".into(), "kept".into())
    );
    assert_eq!(remote.pulls().len(), if remote.is_plain() { 0 } else { 2 });
}

fn a_crash_between_the_merge_and_its_record_merges_once(remote: &Remote) {
    let night = &remote.night;
    let _production = remote.deployed("");
    if remote.is_plain() {
        let stay = r#"touch "$NIGHT/merging"; until [ -e "$NIGHT/go" ]; do sleep 0.05; done"#;
        let hook = format!(
            "#!/bin/sh\nread old new ref\n! git log -1 $new | grep -q Relay-Change || {{ {stay}; }}\n"
        );
        night.write("../remote.git/hooks/post-receive", hook);
    } else {
        remote.hold_merge(true);
    }
    night.brief("a", "Do it.");
    let run = night.start("run");
    night.wait_for_file("merging");
    run.end("KILL");
    night.release("go");
    assert_eq!((night.landings("main").len(), night.slot("Merged")), (1, String::new()));
    night.relay("run").expect(0, "is healthy in production").expect(0, "#1 is DONE");
    assert_eq!((night.landings("main").len(), night.runs().len()), (1, 1));
}

fn a_failure_among_many_checks_is_found(remote: &Remote) {
    let night = &remote.night;
    let count = if remote.github.is_some() { 130 } else { 70 };
    if remote.is_plain() {
        night.write("test.sh", "seq 70; test ! -e red || ! echo 'job 2 and job 69 fail'\n");
    } else {
        let fails = move |job: usize, files: &[&str]| {
            files.contains(&"red") && [2, count - 1].contains(&job)
        };
        remote.ci(move |files| {
            (0..count)
                .map(|job| {
                    (format!("job {job:03}"), if fails(job, files) { "failure" } else { "success" })
                })
                .collect()
        });
    }
    remote.settings("deliver: merge");
    night.agent("touch work; [ $RELAY_ATTEMPT = 1 ] && touch red || rm red");
    night.brief("a", "Do it.");
    let both = if remote.is_plain() {
        "failed attempt 1".into()
    } else {
        format!("CI is red: job 002, job {:03}", count - 1)
    };
    night.relay("run").expect(0, &both).expect(0, "#1 is DONE");
    assert_eq!((night.runs().len(), night.git("ls-tree main red")), (2, String::new()));
}

fn a_remote_that_fails_and_loses_replies_costs_nothing(remote: &Remote) {
    let night = &remote.night;
    remote.settings("deliver: merge\nretry: {attempts: 1}");
    night.brief("a", "Do it.");
    if remote.is_plain() {
        let hook =
            "#!/bin/sh\nread old new ref\nmkdir \"lost-${ref##*/}\" 2>/dev/null && kill $PPID\n";
        night.write("../remote.git/hooks/post-receive", hook);
        night.relay("run").expect(0, "#1 is DONE");
    } else {
        let state = Mutex::new((HashMap::<String, u32>::new(), None::<Instant>));
        remote.meddle(move |request, forward| {
            let (counts, limited) = &mut *state.lock().unwrap();
            assert!(
                limited.is_none_or(|at| at.elapsed() >= Duration::from_secs(2)),
                "asked during the rate limit"
            );
            let count = *counts
                .entry(format!("{} {}", request.method, request.path()))
                .and_modify(|count| *count += 1)
                .or_insert(1);
            match (request.method.as_str(), request.path().ends_with("/status"), count) {
                (_, true, 1..=4) | ("GET", _, 1) => Reply::new(503, "<html>Unavailable</html>"),
                (_, true, 5) => {
                    *limited = Some(Instant::now());
                    Reply::new(429, "").header("retry-after", "2")
                }
                (_, true, 6) => {
                    let reset = (chrono::Utc::now().timestamp() + 4).to_string();
                    *limited = Some(Instant::now());
                    Reply::new(403, "")
                        .header("x-ratelimit-remaining", "0")
                        .header("x-ratelimit-reset", &reset)
                }
                ("GET", ..) | (_, _, 2..) => forward(),
                _ => Some(forward())
                    .filter(|reply| reply.status >= 300)
                    .unwrap_or(Reply::new(502, "")),
            }
        });
        night
            .relay("run")
            .expect(0, "is not answering")
            .expect(0, "rate limit, until")
            .expect(0, "#1 is DONE");
        assert_eq!(remote.pulls().len(), 1);
    }
    assert_eq!((night.landings("main").len(), night.runs().len(), night.alerts()), (1, 1, vec![]));
}
