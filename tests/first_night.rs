//! From the release archive to a first night: the install script, `init` and its trial.

use std::fs;
use std::path::Path;

use relay_testkit::{Night, Reply, Server, assert_has};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts");

#[test]
fn the_archive_installs_only_with_its_checksum_and_then_runs_a_night() {
    let night = Night::new("");
    let programs = Path::new(env!("CARGO_BIN_EXE_relay")).parent().unwrap().display();
    let archive =
        night.sh(&format!("GZIP=-1 {SCRIPTS}/package --programs {programs} ../dist 2>/dev/null"));
    let dist = night.path("dist");
    let server = Server::start(move |request| match fs::read(dist.join(&request.path()[1..])) {
        Ok(bytes) => Reply::new(200, bytes),
        Err(_) => Reply::new(404, ""),
    });
    let install = |address: &str| {
        night.spawn(night.command("sh").arg(format!("{SCRIPTS}/install")).arg(address)).wait()
    };
    install(&format!("{}/nothing", server.url())).expect(1, "cannot download");
    night.sh(&format!("cp '{archive}' ../whole; echo >> '{archive}'"));
    install(&server.url()).expect(1, "does not match its checksum");
    assert!(!night.path(".local/bin").exists());

    night.sh(&format!("mv ../whole '{archive}'"));
    install(&server.url()).expect(0, "is not on your PATH");
    for file in ["share/man/man1/relay-init.1", "share/bash-completion/completions/relay"] {
        assert!(night.path(".local").join(file).is_file(), "{file}");
    }
    night.agent("echo hello > greeting");
    night.brief("a", "Greet the reader.");
    let alone = r#"PATH="$HOME/.local/bin:/usr/bin:/bin""#;
    assert_has(&night.sh(&format!("{alone} relay run")), "#1 is DONE");
    assert_has(&night.sh(&format!("{alone} relay-canary --help")), "relay canary");
}

#[test]
fn a_role_program_without_relay_says_so() {
    let night = Night::new("");
    fs::copy(env!("CARGO_BIN_EXE_relay-watch"), night.path("relay-watch")).unwrap();
    let mut alone = night.command(night.path("relay-watch").to_str().unwrap());
    night.spawn(alone.env("PATH", "/nowhere")).wait().expect(2, "keep `relay` in the same folder");
}

#[test]
fn the_trial_says_what_passed_and_what_to_change_and_leaves_the_checkout_alone() {
    let night = Night::new("");
    night.write("index.html", "<h1>Hello</h1>");
    night.write("test.sh", "touch left-behind; no-such-tool");
    night.commit();
    night
        .relay("init --force --no-skill --try")
        .expect(1, "no-such-tool")
        .expect(1, "Install the program that it lacks, or change `test`")
        .expect(1, "ok    serve      passed in");
    assert_has(&night.relay("doctor --here --try").text, "FAIL  test       exited with code 127");

    night.write("test.sh", "touch left-behind");
    night.commit();
    night.relay("init --no-skill --try").expect(0, "ok    test       passed in");
    assert!(!night.checkout().join("left-behind").exists());
    assert!(!night.relay("init --no-skill").text.contains("passed in"));
}

#[test]
fn init_and_doctor_find_the_agents_that_are_installed() {
    let night = Night::new("");
    for program in ["gemini", "qwen"] {
        night.write(&format!("../bin/{program}"), "#!/bin/sh\n");
    }
    night.sh("ln -s $(command -v git) $(command -v relay) ../bin");
    let said =
        night.sh("PATH=$NIGHT/bin; relay init --force --no-skill; relay doctor --here || true");
    assert_has(&night.sh("cat relay.yaml"), "agent: {provider: acp, command: gemini --acp}");
    assert_eq!(said.matches("{provider: acp, command: qwen --acp}").count(), 2, "{said}");
}
