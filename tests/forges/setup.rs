//! `relay init` and `relay doctor` on a forge, and where the token comes from.

use relay_testkit::{Night, Reply, assert_has};
use serde_json::json;

use crate::remote::Remote;

stories!(gitea github: [init_and_doctor_notice_protection_and_which_ci_runs, a_missing_or_wrong_token_is_named]);

fn kind(remote: &Remote) -> &str {
    if remote.github.is_some() { "github" } else { "gitea" }
}

fn init_and_doctor_notice_protection_and_which_ci_runs(remote: &Remote) {
    let night = &remote.night;
    let init = format!("init --force --forge {}", kind(remote));
    night.relay(&init).expect(0, "takes the token for owner/site").expect(0, "no CI was found");
    assert!(!night.sh("cat relay.yaml").contains("paperwork:"));

    night.write(".github/workflows/ci.yml", "on:\n  pull_request:\n    branches: [main]\n");
    remote.settings("ci: {only: required}");
    let ran = night.relay("init");
    ran.expect(0, "a release tag put on it starts no workflow")
        .expect(0, "main requires no check, so none counts");
    let set_actions =
        |on| remote.configure(&json!({ "actions": on }), &json!({ "has_actions": on }));
    set_actions(false);
    night.relay("init").expect(0, "Actions is turned off for owner/site");
    set_actions(true);
    remote.meddle(|request, forward| match request.path().ends_with("/status") {
        true => Reply::json(
            403,
            &json!({"message": "Resource not accessible by personal access token"}),
        ),
        false => forward(),
    });
    night.relay("doctor --here").expect(1, "FAIL  forge      the checks of main cannot be read");
    remote.meddle(|_, forward| forward());

    remote.protect(0, false);
    night
        .relay("doctor --here")
        .expect(1, "main is protected, so the paperwork cannot be pushed to it; set `paperwork:");
    let ran = night.relay(&init);
    ran.expect(0, "main is protected, so the paperwork gets a branch")
        .expect(0, "CI does not run for pull requests into relay/integrated");
    assert!(!ran.text.contains("FAIL"), "{}", ran.text);
    assert_has(&night.sh("cat relay.yaml"), "\npaperwork: relay/paperwork\n");

    night.sh("sed -i.old 's/^deliver: .*/deliver: merge/' relay.yaml");
    night
        .relay("init")
        .expect(0, "CI runs for pull requests into main: .github/workflows/ci.yml")
        .expect(0, "a revert goes by pull request");
    night.write("vercel.json", "{}");
    night.relay(&init).expect(0, r#""deploymentEnabled": {"relay/paperwork": false}"#);
}

fn a_missing_or_wrong_token_is_named(remote: &Remote) {
    let night = &remote.night;
    remote.settings("deliver: merge");
    night.brief("a", "Do it.");
    let token = night.read(".config/relay/env");
    let (variable, value) = token.trim().split_once('=').unwrap();
    night.write("../bin/gh", "#!/bin/sh\nexit 1\n");
    night.env_file(&format!("GH_TOKEN={value}\n"));
    night
        .relay("run")
        .expect(2, "there is no token for")
        .expect(2, &format!("put {variable}=… in"));
    night.env_file(&format!("{variable}=wrong-token\n"));
    night.relay("doctor --here").expect(1, "refuses the token");
    assert_eq!(night.runs(), [""; 0]);

    night.env_file(if remote.github.is_some() { "" } else { &token });
    night.write(
        "../bin/gh",
        format!("#!/bin/sh\n[ \"$*\" = 'auth token --hostname 127.0.0.1' ] && echo {value}\n"),
    );
    night.agent("env > environment");
    night.relay("run").expect(0, "#1 is DONE");
    assert!(!night.show("main", "environment").contains(value));
}

#[test]
fn only_a_ruleset_that_can_refuse_a_push_protects_a_branch() {
    let Some(remote) = Remote::github() else { return };
    let github = remote.github.as_ref().unwrap();
    remote.settings("");
    github.control(&json!({"ruleset": ["non_fast_forward", "deletion"]}));
    let ran = remote.night.relay("init");
    assert!(!ran.expect(0, "takes the token").text.contains("protected"), "{}", ran.text);
    github.control(&json!({"ruleset": ["pull_request"]}));
    remote.night.relay("init").expect(0, "main is protected, so the paperwork cannot be pushed");
}

#[test]
fn an_ssh_alias_is_read_as_the_host_that_it_stands_for() {
    let night = Night::without_remote("base: main");
    night.sh("git remote add origin git@work:owner/site.git");
    night.write("../bin/gh", "#!/bin/sh\nexit 1\n");
    assert!(!night.relay("init").expect(0, "Relay pushes to origin").text.contains("GitHub"));
    night.write("../.ssh/config", "Host work\n  HostName github.com\n");
    night.relay("init").expect(0, "there is no token for GitHub").expect(0, "put GH_TOKEN=");
}

#[test]
fn init_finds_hooks_the_convention_on_messages_ci_and_next_js() {
    let night = Night::new("");
    let settings = || {
        night.relay("init --force --no-skill").expect(0, "Wrote relay.yaml");
        night.sh("grep -e ^hooks -e ^messages -e ^paperwork relay.yaml || true")
    };
    assert_eq!(settings(), "");
    night.write(".git/hooks/pre-commit", "#!/bin/sh\n");
    night.sh(
        "for kind in feat fix; do git commit -q --allow-empty --signoff -m \"$kind: more\"; done",
    );
    assert_eq!(settings(), "messages: {style: conventional, sign_off: true}\nhooks: run");

    night.write(".gitlab-ci.yml", "");
    assert_has(&settings(), "paperwork: relay/paperwork");
    night.write("COWORK-STATUS.md", "");
    assert!(!settings().contains("paperwork"), "the queue on the base would be left behind");
    night.write("package.json", r#"{"dependencies": {"next": "16"}}"#);
    assert_has(&settings(), "paperwork: relay/paperwork");
}
