//! The units. No test can have a user's service manager running, so a script notes what it is
//! asked.

use std::path::Path;

use relay_testkit::{Night, assert_has, require};
use serde_json::{Value, json};

const ODD: &str = "100%z my $ite & <co> {{role}}";

/// A checkout, and a folder of programs, whose names have all that a unit could trip over.
fn odd_night() -> (Night, String) {
    let night = Night::new("watchdog: {every: 30s}");
    for manager in ["systemctl", "launchctl"] {
        let script = "#!/bin/sh\necho \"$*\" >> \"$NIGHT/asked\"; test ! -e \"$NIGHT/down\" && echo active\n";
        night.write(&format!("../bin/{manager}"), script);
    }
    night.sh(&format!(
        "git clone -q ../remote.git '../{ODD}'; mkdir '../50% bin'; cp \"$(command -v relay)\" '../50% bin'"
    ));
    let checkout = night.path(ODD).display().to_string();
    (night, checkout)
}

fn service(night: &Night, checkout: &str, words: &str) -> relay_testkit::Ran {
    let mut command = night.command(night.path("50% bin/relay").to_str().unwrap());
    night.spawn(command.args(["-C", checkout, "service"]).args(words.split(' '))).wait()
}

/// Writes each printed unit into `folder`, and returns the files.
fn printed(text: &str, folder: &Path) -> Vec<std::path::PathBuf> {
    std::fs::create_dir_all(folder).unwrap();
    let write = |unit: &str| {
        let (path, text) = unit.split_once(" <==\n").unwrap();
        let file = folder.join(Path::new(path).file_name().unwrap());
        std::fs::write(&file, text).unwrap();
        file
    };
    text.split("==> ").skip(1).map(write).collect()
}

#[test]
#[cfg(target_os = "linux")]
fn systemd_accepts_the_units_and_reads_the_paths_back() {
    let Some(analyze) = require("systemd-analyze") else { return };
    let (night, checkout) = odd_night();
    let files = printed(&service(&night, &checkout, "install --print").text, &night.path("units"));
    assert_eq!((files.len(), night.read("asked")), (7, String::new()));
    let verify = || {
        let mut command = night.command(analyze.to_str().unwrap());
        command.args(["--user", "verify", "--recursive-errors=no"]).args(&files);
        night
            .spawn(command.env("XDG_RUNTIME_DIR", night.path("")).env("SYSTEMD_LOG_LEVEL", "debug"))
            .wait()
    };
    // It shows the command as it will be before `$$` becomes `$`.
    let shown = checkout.replace('$', r"\$\$");
    verify().expect(0, &format!("watch -C \"{shown}\" --follow")).expect(0, "KillMode: process");
    let text = std::fs::read_to_string(&files[0]).unwrap();
    std::fs::write(&files[0], text.replace("%%", "%")).unwrap();
    assert_ne!(verify().code, 0);
}

#[test]
fn a_plist_parser_reads_the_paths_back() {
    let Some(python) = require("python3") else { return };
    let (night, checkout) = odd_night();
    let files = printed(
        &service(&night, &checkout, "install --print --manager launchd").text,
        &night.path("units"),
    );
    let read = |file| -> Value {
        let script =
            "import json, plistlib, sys; print(json.dumps(plistlib.load(open(sys.argv[1], 'rb'))))";
        let ran = night
            .spawn(night.command(python.to_str().unwrap()).args(["-c", script]).arg(file))
            .wait();
        serde_json::from_str(&ran.text).expect(&ran.text)
    };
    let [watch, _, _, watchdog, backup] = &files.iter().map(read).collect::<Vec<_>>()[..] else {
        panic!("{files:?}")
    };
    assert_eq!(
        watch["ProgramArguments"],
        json!([night.path("50% bin/relay"), "watch", "-C", checkout, "--follow"])
    );
    assert_eq!(watch["EnvironmentVariables"]["RELAY_HOME"], json!(night.path("home")));
    assert_eq!([&watch["AbandonProcessGroup"], &watch["KeepAlive"]], [true; 2]);
    assert_eq!([&watchdog["StartInterval"], &backup["StartInterval"]], [30, 300]);
}

#[test]
fn the_units_are_installed_reported_and_removed() {
    let (night, checkout) = odd_night();
    let units = || night.sh("find .. -name 'relay-100*' | wc -l").trim().to_owned();
    service(&night, &checkout, "status").expect(1, "not installed");
    service(&night, &checkout, "install").expect(0, "relay doctor");
    assert_ne!(units(), "0");
    assert_has(&night.read("asked"), "-watchdog.");
    service(&night, &checkout, "status").expect(0, "reviewer");
    night.release("down");
    service(&night, &checkout, "status").expect(1, "NOT running");
    service(&night, &checkout, "install").expect(1, "did not start");
    night.sh("rm ../down");
    service(&night, &checkout, "uninstall").expect(0, "stopped and removed");
    assert_eq!(units(), "0");
}

#[test]
fn a_service_whose_agent_is_off_its_path_alerts_and_claims_nothing() {
    let night = Night::new("agent: {provider: command, command: my-agent}");
    night.brief("a", "Work.");
    for _ in 0..2 {
        night.relay("watch --follow").expect(2, "agent.command runs my-agent, which is missing");
    }
    assert!(night.alerts().len() == 1 && night.alerts()[0].starts_with("alert urgent start:agent"));
    assert_eq!(night.git("rev-list --count --all"), "1");
    night.write("../bin/my-agent", "#!/bin/sh\ntouch done\n");
    night.relay("run").expect(0, "#1 is DONE");
    assert!(night.alerts()[1].starts_with("recovery"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_service_gets_the_cloud_proxy_and_certificate_variables_and_no_unit_holds_a_secret() {
    use std::os::unix::fs::PermissionsExt;

    let night = Night::new("");
    night.write("../bin/systemctl", "#!/bin/sh\necho active\n");
    let certificates = night.path(".gitconfig").display().to_string();
    let open = [
        ("AWS_PROFILE", "night"),
        ("CLAUDE_CODE_USE_VERTEX", "1"),
        ("CLOUD_ML_REGION", "us-east5"),
        ("no_proxy", "*"),
        ("NODE_EXTRA_CA_CERTS", &certificates),
    ];
    let secret = [
        ("AWS_SECRET_ACCESS_KEY", "/hush-key"),
        ("HTTPS_PROXY", "http://me:hush-word@127.0.0.1:9"),
    ];
    let mut install = night.command("relay");
    install.args(["service", "install"]).envs(open).envs(secret).env("UNRELATED", "hush");
    night.spawn(&mut install).wait().expect(0, "Copied AWS_SECRET_ACCESS_KEY, HTTPS_PROXY to");
    let unit = night.sh("cat ../.config/systemd/user/*-watch.service");
    assert!(unit.contains("\"AWS_PROFILE=night\"") && !unit.contains("hush"), "{unit}");
    let private = night.checkout().join(night.sh("grep -rl hush ../.config ../home"));
    assert_eq!(private.metadata().unwrap().permissions().mode() & 0o077, 0);

    night.env_file("GOOGLE_CLOUD_PROJECT=from-the-file\n");
    night.agent(r#"env > "$NIGHT/new"; mv "$NIGHT/new" "$NIGHT/environment""#);
    night.brief("a", "Work.");
    let variables = unit.lines().find_map(|line| line.strip_prefix("Environment=")).unwrap();
    night.sh(&format!("env {variables} relay watch"));
    night.wait_for_file("environment");
    for (name, value) in
        open.into_iter().chain(secret).chain([("GOOGLE_CLOUD_PROJECT", "from-the-file")])
    {
        assert_has(&night.read("environment"), &format!("{name}={value}\n"));
    }
    night.relay("service uninstall").expect(0, "removed");
    assert!(!private.exists());
}

#[test]
fn launchd_units_for_a_checkout_in_documents_come_with_a_warning() {
    let night = Night::new("");
    night.sh("git clone -q ../remote.git ../Documents/site");
    let print =
        |words: &str| night.relay(&format!("{words} service install --print --manager launchd"));
    print("-C ../Documents/site")
        .expect(0, "Documents, which holds the checkout")
        .expect(0, "Full Disk Access");
    assert!(!print("").expect(0, "KeepAlive").text.contains("warning"));
}
