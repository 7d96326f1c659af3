//! `relay doctor` and `relay drill`.

use relay_testkit::{Night, Production, Reply, Server, as_ordinary_user, assert_has};

#[test]
fn the_doctor_names_each_fix_and_sees_only_what_a_service_would() {
    as_ordinary_user(&["claude", env!("CARGO_BIN_EXE_relay")], || {
        let night = Night::new("");
        let production = Production::start(&night.path("remote.git"), "main");
        let sink = Server::start(|request| {
            Reply::new(if request.path() == "/good" { 200 } else { 500 }, "")
        });
        night.write("index.html", "Welcome\n");
        night.commit();
        let settings = |test: &str, word: &str, hook: &str, more: &str| {
            night.settings(&format!(
                "agent: {{provider: claude}}\ntest: {test}\nalerts: [{{webhook: '{}/{hook}'}}]\n{more}\n\
                 canary: {{probes: [{{url: '{}/', contains: {word}}}], revision: {{url: '{}'}}}}",
                sink.url(),
                production.url(),
                production.revision_url()
            ));
        };
        // The model's variables, so that even the question about a login has nowhere else to go.
        let model = relay_testkit::Model::start([relay_testkit::Step::text("unused")]);
        let env_file = |with_key: bool| {
            let pairs =
                model.env().into_iter().filter(|(name, _)| with_key || name != "ANTHROPIC_API_KEY");
            let text: String = pairs
                .map(|(name, value)| format!("{}={}\n", name.display(), value.display()))
                .collect();
            night.write("../config/relay/env", text);
            night.sh("chmod 600 ../config/relay/env");
        };
        let doctor = || {
            let mut command = night.command("relay");
            night
                .spawn(
                    command
                        .arg("doctor")
                        .envs(model.env())
                        .env("XDG_CONFIG_HOME", night.path("config")),
                )
                .wait()
        };

        env_file(false);
        settings(
            "no-such-runner --all",
            "Hello",
            "bad",
            "review: {serve: 'true', browser: /no/chromium}",
        );
        night.sh("git remote set-url --push origin ../missing.git");
        let sick = doctor();
        sick.expect(1, "6 to fix");
        for (check, fix) in [
            ("programs   `test` runs no-such-runner", "install it"),
            ("agent      Claude Code is not logged in", "in Relay's env file"),
            ("remote     the remote origin takes no push", "credential helper"),
            ("browser    Chromium is not at /no/chromium", "correct that path"),
            ("production http", "Fix production"),
            ("alerts     webhook", "Fix that entry"),
        ] {
            sick.expect(1, &format!("FAIL  {check}")).expect(1, fix);
        }
        assert!(!sick.text.contains("/bad"), "a sink's address is a secret");

        env_file(true);
        settings("sh test.sh", "Welcome", "good", "");
        night.sh("git config --unset remote.origin.pushurl");
        doctor()
            .expect(0, "that key is billed per token")
            .expect(0, "webhook took a test message")
            .expect(0, "it runs ");
        assert_eq!(night.git("branch --format='%(refname:short)'"), "main");
        assert!(model.requests().is_empty());
    });
}

#[test]
fn the_doctor_finds_a_variable_that_only_the_shell_has_and_warns_of_no_sink() {
    let night = Night::new("alerts: [{webhook: '${ALERT_URL}'}]");
    let ran = night
        .spawn(night.command("relay").arg("doctor").env("ALERT_URL", "http://127.0.0.1:9/"))
        .wait();
    ran.expect(2, "ALERT_URL").expect(2, "relay/env");
    night.settings("alerts: []");
    let text = night.relay("doctor --here").text;
    assert_has(&text, "warn  alerts     no alert sink is set");
    assert_has(
        &text,
        if relay_process::is_root() { "FAIL  user       this is root" } else { "ok    user" },
    );
}

#[test]
fn the_drill_passes_and_fails_where_a_guard_cannot_work() {
    let Some(_) = relay_testkit::require("bwrap") else { return };
    let night = Night::without_remote("");
    let ran = night.relay("drill");
    ran.expect(0, "Every guard fired");
    assert_eq!(
        (ran.text.matches("\nok  ").count(), ran.text.matches("control: ").count()),
        (13, 13)
    );
    assert_eq!((night.processes().len(), night.sh("git status --porcelain")), (0, String::new()));

    night.write("../bin/git", "#!/bin/sh\necho 'git is broken' >&2; exit 3\n");
    let mut drill = night.command("relay");
    night
        .spawn(drill.arg("drill").env("TMPDIR", night.path("")))
        .wait()
        .expect(1, "git is broken")
        .expect(1, "13 failed");
}
