//! `relay prompts` on a forge.

use std::collections::HashSet;
use std::sync::Mutex;

use relay_http::Method;
use relay_testkit::{Reply, Server, assert_has};
use serde_json::{Value, json};

use crate::hosts::{at_vercel, vercel};
use crate::remote::{FAILURE, Remote};
use crate::servers::{STAND_IN_TOKEN, StandIn, call};

const BRANCH: &str = "overnight/pricing-page";

/// overnight-kit's own example, with shorter waits.
fn example() -> Value {
    serde_json::from_str(include_str!("overnight.json")).unwrap()
}

#[test]
fn the_example_runs_to_one_pull_request_through_red_builds_and_a_halt() {
    let Some(remote) = Remote::gitea() else { return };
    let night = &remote.night;
    let Some(hosts) = StandIn::start(night, "hosts") else { return };
    let digest = Server::start(|request| {
        Reply::json(200, &json!({"accepted": request.json()["events"].as_array().unwrap().len()}))
    });
    remote.env(&format!("VERCEL_TOKEN={STAND_IN_TOKEN}\nOVERNIGHT_DIGEST_TOKEN=ingest-token"));
    remote.settings(&vercel(&hosts));
    night.write("../prompts.json", example().to_string().replace("DIGEST", &digest.url()));
    // Vercel builds each commit that Relay asks the forge about, and its second build fails.
    let control = format!("{}/control", hosts.url);
    let built = Mutex::new(HashSet::new());
    remote.meddle(move |request, forward| {
        let built = &mut *built.lock().unwrap();
        if let Some(commit) =
            request.path().strip_suffix("/status").and_then(|path| path.rsplit('/').next())
            && built.insert(commit.to_owned())
        {
            let mut made = at_vercel(
                commit,
                if built.len() == 3 { "ERROR" } else { "READY" },
                None,
                "shop.invalid",
            );
            made["errorMessage"] = "no such module".into();
            call(Method::POST, &control, "", &json!({ "vercel": [made] }));
        }
        forward()
    });
    night.agent(
        r#"cp "$NIGHT/prompt-$RELAY_BRIEF" "$NIGHT/prompt-$RELAY_BRIEF-$RELAY_ATTEMPT"
        case $RELAY_BRIEF.$RELAY_ATTEMPT in
        01-config.1) touch config red ;;  01-config.2) rm red ;;  01-config.3) touch module ;;
        *) echo more >> page; [ -e "$NIGHT/fixed" ] ;; esac"#,
    );
    let main = night.git("rev-parse main");
    night
        .relay("prompts ../prompts.json")
        .expect(3, "Halted at 02-page (Pricing page): The agent exited with code 1");
    assert_has(
        &night.read("prompt-01-config-1"),
        "Commit when done.\n\nAcceptance criteria:\n- `pnpm test` passes",
    );
    assert_has(&night.read("prompt-01-config-2"), FAILURE);
    assert_has(&night.read("prompt-01-config-3"), "Vercel says: no such module");
    assert_eq!(
        (night.git(&format!("rev-list --count main..{BRANCH}")), remote.pulls().len()),
        ("1".into(), 0)
    );

    night.release("fixed");
    night
        .relay("prompts ../prompts.json --resume")
        .expect(0, "The pull request is open: ")
        .expect(0, "The digest service took");
    let models: Vec<String> =
        night.runs().iter().map(|run| run.rsplit(' ').next().unwrap().into()).collect();
    assert_eq!(models, [["claude-opus-4-8[1m]"; 3].as_slice(), &["claude-sonnet-5"; 2]].concat());
    let pulls = remote.pulls();
    let subjects = night.git(&format!("log --format=%s main..{BRANCH}"));
    assert_eq!(
        (subjects.as_str(), night.git("rev-parse main")),
        ("Pricing page (brief 02-page)\nTier config (brief 01-config)", main)
    );
    assert!(
        pulls.len() == 1 && pulls[0]["title"] == "Pricing page" && pulls[0]["state"] == "open",
        "{pulls:?}"
    );
    assert_eq!(remote.body(1), "Implemented overnight in 4 prompts.");

    let pushes = digest.requests();
    assert!(pushes.iter().all(|push| push.header("authorization") == Some("Bearer ingest-token")
        && push.json()["vendor"] == "overnight"));
    let kinds = |at: usize| {
        pushes[at].json()["events"]
            .as_array()
            .unwrap()
            .iter()
            .map(|event| event["type"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let red = "ci.wait ci.failed ci.fix_attempt";
    assert_eq!(
        kinds(0),
        format!(
            "batch.start {red} {red} ci.wait ci.passed prompt.commit prompt.failed halt decision"
        )
    );
    assert_eq!(
        kinds(1),
        "batch.start prompt.skip ci.wait ci.passed prompt.commit pr.opened batch.complete"
    );
    drop(hosts);
}

#[test]
fn a_batch_is_merged_if_asked_but_never_after_a_timeout_and_the_ci_flags_hold() {
    let Some(remote) = Remote::github() else { return };
    let night = &remote.night;
    remote.settings("");
    let run = |name: &str, flags: &str| {
        let mut file = example();
        (file["branch_name"], file["digest"]) = (name.into(), Value::Null);
        file["ci"] = json!({"timeout_seconds": 2, "poll_seconds": 1, "skip_grace_seconds": 0});
        file["prompts"] = json!([{"id": name, "label": name, "prompt": "Do it."}]);
        night.write("../prompts.json", file.to_string());
        night.relay(&format!("prompts ../prompts.json {flags}"))
    };
    night.agent("touch $RELAY_BRIEF");
    remote.ci(|files| {
        vec![(
            "tests".into(),
            ["slow", "red"]
                .iter()
                .zip(["pending", "failure"])
                .find(|(file, _)| files.contains(file))
                .map_or("success", |(_, state)| state),
        )]
    });
    run("slow", "--merge auto-squash --strict-ci-timeout").expect(3, "`ci.timeout` has passed");
    assert_eq!(night.git("rev-list --count main..slow"), "0");
    run("slow", "--merge auto-squash")
        .expect(0, "It is not merged, and is left to you (slow: `ci.timeout` has passed");
    assert_has(&remote.body(1), "## Flagged");

    run("red", "--no-ci-fix").expect(3, "1 attempt failed: the review: CI is red");
    run("red", "--ci-fix-attempts=1").expect(3, "2 attempts failed");
    run("red", "--no-wait-for-vercel").expect(0, "The pull request is open");
    run("good", "--merge=auto-merge").expect(0, "It is merged");
    assert_eq!(
        (
            night.git("ls-tree --name-only main slow red good"),
            night.git("log --merges --format=%s main")
        ),
        ("good".into(), "Pricing page".into())
    );
}
