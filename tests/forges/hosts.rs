//! Previews, the live commit and the count of deploys.

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use relay_config::{Config, Variables};
use relay_host::{Host, Preview};
use relay_testkit::{Night, Production, Reply, Server, assert_has, require, wait_until};
use serde_json::{Value, json};

use crate::remote::Remote;
use crate::servers::{STAND_IN_TOKEN, StandIn};

const BRIEF: &str = "Greet.\n\n```checks\n- name: it greets\n  page: /\n  viewports: [phone]\n  steps:\n    - text: {in: h1, has: Hello}\n```\n";
const PAGE: &str =
    "<!doctype html><meta name=viewport content='width=device-width'><link rel=icon href='data:,'>";

fn netlify(hosts: &StandIn) -> String {
    format!("host: {{netlify: shop, api: '{}/api/v1'}}", hosts.url)
}

pub fn vercel(hosts: &StandIn) -> String {
    format!("host: {{vercel: prj_1, team: team_1, api: '{}'}}", hosts.url)
}

fn host(settings: &str) -> Arc<dyn Host> {
    let tokens = ["NETLIFY_AUTH_TOKEN", "VERCEL_TOKEN", "GH_ENTERPRISE_TOKEN"]
        .map(|name| (name, STAND_IN_TOKEN));
    let config = Config::parse(settings, &Variables::from(tokens)).unwrap();
    relay_host::of(&config, relay_forge::Forge::of(&config, "").unwrap().as_ref()).unwrap().unwrap()
}

fn previews(host: &dyn Host, commits: &[&str]) -> Vec<String> {
    let word = |commit: &&str| match host.preview(commit).unwrap() {
        Preview::Ready(url) => url,
        other => format!("{other:?}").split('(').next().unwrap().into(),
    };
    commits.iter().map(word).collect()
}

fn an_hour_ago() -> chrono::DateTime<Utc> {
    Utc::now() - TimeDelta::hours(1)
}

#[test]
fn netlify_is_believed_only_of_the_exact_commit_and_of_what_it_built() {
    let night = Night::new("");
    let Some(hosts) = StandIn::start(&night, "hosts") else { return };
    let made = |commit: &str, context: &str, state: &str, more: Value| {
        let mut made = json!({"commit_ref": commit, "context": context, "state": state});
        made.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        made
    };
    let mut deploys =
        vec![made("old", "production", "ready", json!({"created_at": "2020-01-01T00:00:00Z"}))];
    deploys.extend(vec![
        made(
            "live",
            "production",
            "ready",
            json!({"published_at": "2026-01-01T00:00:00Z"})
        );
        120
    ]);
    deploys.extend([
        made("locked", "production", "ready", Value::Null),
        made("paperwork", "production", "ready", json!({"skipped": true})),
        made(
            "good",
            "deploy-preview",
            "ready",
            json!({"id": "abc", "deploy_ssl_url": "https://deploy-preview-1--shop.netlify.app"}),
        ),
        made("slow", "deploy-preview", "building", Value::Null),
        made("bad", "deploy-preview", "error", json!({"error_message": "Build script returned 1"})),
        made("skipped", "deploy-preview", "ready", json!({"skipped": true})),
        made(
            "cancelled",
            "deploy-preview",
            "error",
            json!({"error_message": "Canceled build due to no content change"}),
        ),
    ]);
    hosts.control(&json!({ "netlify": deploys }));
    let host = host(&netlify(&hosts));
    let seen = previews(&*host, &["good", "slow", "locked", "bad", "skipped", "cancelled"]);
    assert_eq!(
        seen,
        ["https://abc--shop.netlify.app", "Awaited", "Unknown", "Failed", "NotBuilt", "NotBuilt"]
    );
    assert_eq!(
        (host.live().unwrap(), host.deploys_since(an_hour_ago()).unwrap()),
        ("live".into(), Some(121))
    );
}

pub fn at_vercel(commit: &str, state: &str, promoted: Option<&str>, url: &str) -> Value {
    let mut made = json!({"meta": {"githubCommitSha": commit}, "readyState": state, "url": url.trim_start_matches("http://")});
    if let Some(substate) = promoted {
        (made["target"], made["readySubstate"]) = ("production".into(), substate.into());
    }
    made
}

#[test]
fn vercel_is_believed_only_of_what_it_built_and_promoted() {
    let night = Night::new("");
    let Some(hosts) = StandIn::start(&night, "hosts") else { return };
    let mut deploys = vec![at_vercel("ignored", "CANCELED", None, "x"); 120];
    deploys.extend(
        [("live", "PROMOTED"), ("staged", "STAGED")]
            .map(|(commit, state)| at_vercel(commit, "READY", Some(state), "x")),
    );
    deploys.extend(
        [("good", "READY"), ("slow", "BUILDING"), ("bad", "ERROR")]
            .map(|(commit, state)| at_vercel(commit, state, None, "shop-1.invalid")),
    );
    hosts.control(&json!({ "vercel": deploys }));
    let host = host(&vercel(&hosts));
    let seen = previews(&*host, &["good", "slow", "live", "bad", "ignored"]);
    assert_eq!(seen, ["http://shop-1.invalid", "Awaited", "Unknown", "Failed", "NotBuilt"]);
    assert_eq!(
        (host.live().unwrap(), host.deploys_since(an_hour_ago()).unwrap()),
        ("live".into(), Some(125))
    );
}

#[test]
fn the_forges_deployments_and_statuses_serve_too() {
    let Some(remote) = Remote::github() else { return };
    let github = remote.github.as_ref().unwrap();
    let made = |commit: &str, environment: &str, states: &[&str]| {
        let status = |state: &&str| json!({"state": state, "environment_url": format!("https://{commit}.invalid/")});
        json!({"sha": commit, "environment": environment, "statuses": states.iter().map(status).collect::<Vec<_>>()})
    };
    let status = |commit: &str, context: &str, said: &str| json!({"sha": commit, "context": context, "state": "success", "description": said, "target_url": "https://pr.invalid/"});
    github.control(&json!({
        "deployments": [
            made("old", "Production", &["inactive", "success"]), made("live", "Production", &["success"]),
            made("next", "Production", &["failure"]), made("good", "Preview", &["success", "pending"]),
            made("slow", "Preview", &[]), made("bad", "Preview", &["error"]), made("ignored", "Preview", &["success"]),
        ],
        "statuses": [status("ignored", "Vercel", "Canceled by Ignored Build Step"), status("status", "netlify/shop/deploy-preview", "Ready!")],
    }));
    let host = host(&format!(
        "host: forge\nforge: {{kind: github, api: '{}/api/v3', repo: owner/site}}",
        github.url
    ));
    let seen = previews(&*host, &["good", "status", "slow", "live", "bad", "ignored"]);
    assert_eq!(
        seen,
        [
            "https://good.invalid/",
            "https://pr.invalid/",
            "Awaited",
            "Unknown",
            "Failed",
            "NotBuilt"
        ]
    );
    assert_eq!(
        (host.live().unwrap(), host.deploys_since(an_hour_ago()).unwrap()),
        ("live".into(), Some(2))
    );
}

/// A night on plain git whose front page does not greet yet, and whose agent makes it.
fn site() -> Option<(Remote, StandIn)> {
    let remote = Remote::plain()?;
    let hosts =
        StandIn::start(&remote.night, "hosts").filter(|_| require("chromedriver").is_some())?;
    remote.env(&format!("NETLIFY_AUTH_TOKEN={STAND_IN_TOKEN}\nVERCEL_TOKEN={STAND_IN_TOKEN}"));
    remote.night.write("index.html", format!("{PAGE}<h1>Shop</h1>"));
    remote.night.agent(&format!("echo \"{PAGE}<h1>Hello shop $RELAY_ATTEMPT</h1>\" > index.html"));
    Some((remote, hosts))
}

/// Waits until the reviewer waits for the preview of the branch's tip, and gives that commit.
fn awaited(night: &Night, run: &relay_testkit::Running, not: &str) -> String {
    let tip = || night.git("rev-parse -q --verify relay/1-a || true");
    wait_until("a wait for the preview", || {
        ![not, ""].contains(&tip().as_str())
            && run.text().contains(&format!("the preview of {}", &tip()[..8]))
    });
    tip()
}

#[test]
fn a_netlify_preview_is_reviewed_against_production_and_netlify_tells_the_canary_and_the_budget() {
    let Some((remote, hosts)) = site() else { return };
    let night = &remote.night;
    let production = Production::start(&night.path("remote.git"), "main");
    let preview = Production::start(&night.path("remote.git"), "relay/1-a");
    let url = production.url();
    remote.settings(&format!(
        "deliver: merge\npaperwork: relay/paperwork\nbudget: {{deploys_per_day: 2}}\n{}\n\
         review: {{preview: host, production: '{url}', patience: 1s}}\n\
         canary: {{probes: ['{url}/'], revision: host, interval: 50ms, watch_for: 100ms}}",
        netlify(&hosts)
    ));
    let deploy = |made: Value| hosts.control(&json!({ "netlify": [made] }));
    let publish = || {
        deploy(
            json!({"commit_ref": night.git("rev-parse main"), "context": "production", "state": "ready", "published_at": "2026-01-01T00:00:00Z"}),
        )
    };
    publish();
    night.brief("a", BRIEF);
    let run = night.start("run");
    let first = awaited(night, &run, "");
    deploy(
        json!({"commit_ref": first, "context": "branch-deploy", "state": "error", "error_message": "no such plugin"}),
    );
    let second = awaited(night, &run, &first);
    assert_has(
        &night.read("prompt-1"),
        "its deploy preview failed to build: Netlify says: no such plugin",
    );
    deploy(
        json!({"commit_ref": second, "context": "branch-deploy", "state": "ready", "links": {"permalink": preview.url()}}),
    );
    run.wait_for_text("landed on main");
    publish();
    run.wait().expect(0, "is healthy in production");
    let filed = night.show("relay/paperwork", "queue/done/a.md");
    assert_has(&filed, &format!("The control is {url}"));
    assert_has(&filed, "without the change it fails at step 1");

    night.agent("touch more");
    night.brief("b", "More.");
    night.relay("run").expect(3, "the cap of 2 a day is reached");
    drop(hosts);
}

#[test]
fn a_protected_vercel_preview_is_entered_by_cookie_and_a_stale_production_is_no_control() {
    let Some((remote, hosts)) = site() else { return };
    let night = &remote.night;
    let elsewhere = Server::start(|_| Reply::new(200, ""));
    let page = format!(
        "{PAGE}<h1>Hello</h1><script src='{}/a.js'></script>",
        elsewhere.url().replace("127.0.0.1", "localhost")
    );
    let preview = Server::start(move |request| {
        match (request.header("x-vercel-protection-bypass"), request.header("cookie")) {
            (Some("open-sesame"), _) => Reply::new(307, "")
                .header("location", "/")
                .header("set-cookie", "_vercel_jwt=ticket; Path=/"),
            (_, Some("_vercel_jwt=ticket")) => {
                Reply::new(200, page.clone()).header("content-type", "text/html")
            }
            _ => Reply::new(401, "Log in"),
        }
    });
    let production = Server::start(|_| Reply::new(200, PAGE));
    let stale = night.git("rev-parse main");
    remote.settings(&format!(
        "deliver: merge\n{}\nreview: {{preview: host, production: '{}'}}",
        vercel(&hosts),
        production.url()
    ));
    night.brief("a", BRIEF);
    let run = night.start("run");
    let head = awaited(night, &run, "");
    hosts.control(&json!({"vercel": [at_vercel(&stale, "READY", Some("PROMOTED"), "x"), at_vercel(&head, "READY", None, &preview.url())]}));
    run.wait()
        .expect(1, "there is no preview for the browser")
        .expect(1, "is protected (it answers 401)");

    remote.env("VERCEL_AUTOMATION_BYPASS_SECRET=open-sesame");
    night.relay("retry 1").expect(0, "");
    night.relay("run").expect(1, "check \"it greets\" is unproven");
    assert_has(&night.filed("a"), "Passed: \"it greets\" on phone");
    assert!(production.requests().is_empty() && !elsewhere.requests().is_empty());
    let leaked = format!("{:?}", elsewhere.requests());
    assert!(!leaked.contains("open-sesame") && !leaked.contains("ticket"), "{leaked}");
    drop(hosts);
}

#[test]
fn an_address_pattern_finds_the_preview_of_a_branch_that_is_up_to_date() {
    let Some((remote, hosts)) = site() else { return };
    let night = &remote.night;
    let asked = Server::start(|_| Reply::new(404, ""));
    drop(hosts);
    remote.settings(&format!(
        "deliver: merge\nreview: {{preview: '{}/{{branch}}/{{commit}}', preview_timeout: 3s}}",
        asked.url()
    ));
    night.agent("touch work \"$NIGHT/working\"; wait_for go");
    night.brief("a", "Do it.");
    let run = night.start("run");
    night.wait_for_file("working");
    night.elsewhere("main", "touch theirs");
    night.release("go");
    run.wait()
        .expect(1, "its preview would not show what lands")
        .expect(1, "`review.preview_timeout` has passed");
    let wanted = format!("/relay-1-a/{}", night.git("rev-parse relay/1-a"));
    assert!(
        asked.requests().iter().all(|request| request.url == wanted) && asked.requests().len() > 1
    );
    assert_eq!(
        (night.git("ls-tree --name-only relay/1-a theirs"), night.runs().len()),
        ("theirs".into(), 1)
    );
}

#[test]
fn a_preview_that_netlify_will_never_make_is_not_waited_for() {
    let Some(remote) = Remote::github() else { return };
    let night = &remote.night;
    let Some(hosts) = StandIn::start(night, "hosts").filter(|_| require("chromedriver").is_some())
    else {
        return;
    };
    remote.env(&format!("NETLIFY_AUTH_TOKEN={STAND_IN_TOKEN}"));
    remote.settings(&format!("on_hold: wait\nreview: {{preview: host}}\n{}", netlify(&hosts)));
    night.brief("a", "Do it.");
    night
        .relay("run")
        .expect(1, "Netlify makes no preview for a pull request into relay/integrated");

    let host = host(&netlify(&hosts));
    assert_eq!(host.no_previews_into("main").unwrap(), None);
    hosts.control(&json!({"branches": ["relay/*"]}));
    assert_eq!(host.no_previews_into("relay/integrated").unwrap(), None);
}

#[test]
fn the_paperwork_branch_tells_vercel_not_to_build_it() {
    let night = Night::new("deliver: merge\npaperwork: relay/paperwork");
    night.brief("a", "One.");
    night.relay("run").expect(0, "#1 is DONE");
    assert_eq!(night.show("relay/paperwork", "vercel.json"), "");

    night.write("next.config.js", "");
    night.brief("b", "Two.");
    night.relay("run").expect(0, "#2 is DONE");
    assert_has(&night.show("relay/paperwork", "vercel.json"), r#""deploymentEnabled": false"#);
    assert_eq!(night.show("main", "vercel.json"), "");

    night.settings("deliver: merge");
    assert_has(&night.relay("doctor --here").text, "each push of paperwork to main is a deploy");
}
