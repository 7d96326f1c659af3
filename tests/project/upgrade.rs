//! A night that an earlier release stopped in the middle is carried on to its end.
//!
//! `fixtures/write-night.sh` says what each archive holds, and wrote it with that release's
//! programs.

use std::fs;
use std::path::Path;

use relay_testkit::{Night, assert_has};

/// Where the archives were written, and under which host name.
const OLD_ROOT: &str = "/tmp/relay-fixture";
const OLD_HOST: &str = "owners-laptop";
/// The `paperwork` setting of the queue, the batch of prompts and the batch of tickets.
const PAPERWORK: [&str; 3] =
    ["", "relay/prompts/night-prompts-9c83bd/paperwork", "relay/tickets/shop/paperwork"];

/// The archived night, as it would be if it had been in this folder on this machine all along.
fn unpack(archive: &str) -> Night {
    let night = Night::without_remote("");
    let root = night.checkout().parent().unwrap().display().to_string();
    let archive =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/project/fixtures").join(archive);
    night.sh(&format!("cd ..; rm -r checkout; tar -xzof - < '{}'", archive.display()));

    let mut renames = vec![(OLD_ROOT.to_owned(), root.clone())];
    for paperwork in PAPERWORK {
        let home = |root: &str| {
            format!("checkout-{}", relay_home::digest(&format!("{root}/checkout\n{paperwork}")))
        };
        for folder in ["home", "home-backups"].map(|name| night.path(name)) {
            fs::rename(folder.join(home(OLD_ROOT)), folder.join(home(&root))).unwrap();
        }
        renames.push((home(OLD_ROOT), home(&root)));
    }
    for file in night.sh(&format!("grep -rlI {OLD_ROOT} \"$NIGHT\"")).lines() {
        let text = fs::read_to_string(file).unwrap();
        fs::write(file, renames.iter().fold(text, |text, (old, new)| text.replace(old, new)))
            .unwrap();
    }
    let machine = relay_home::digest(&relay_process::hardware_id());
    let names = serde_json::json!({"id": OLD_HOST, "host_names": [OLD_HOST]});
    night.write(&format!("../.config/relay/machines/{machine}.json"), names.to_string());
    night.release("upgraded");
    night
}

#[test]
fn a_queue_of_version_1_goes_on_from_every_state() {
    let night = unpack("version-1.tar.gz");
    night.relay("backup verify").expect(0, "");
    night.relay("backup restore --to ../restored").expect(0, "");
    assert_has(&night.read("restored/checkout/queue/13.md"), "Dropped");

    let status: serde_json::Value =
        serde_json::from_str(&night.relay("status --json").text).unwrap();
    let stage =
        |row: &serde_json::Value| format!("{} {}", row["id"], row["stage"]).replace('"', "");
    let stages: Vec<String> = status["briefs"].as_array().unwrap().iter().map(stage).collect();
    for wanted in ["2 blocked", "5 held", "7 delivered", "8 review", "10 passed", "11 queued"] {
        assert!(stages.iter().any(|stage| stage == wanted), "{wanted} is not in {stages:?}");
    }

    night.relay("run").expect(1, "#11 is DONE");
    let mut runs = night.runs();
    runs.sort();
    assert_eq!(runs, ["11", "13", "9"], "what had passed is not built again");
    assert_eq!(night.show("main", "half-9.txt"), "half");

    for decision in ["retry 2", "retry 3", "retry 4", "approve 5", "retry 6"] {
        night.relay(decision).expect(0, "");
    }
    night.elsewhere("main", "git merge -q --squash origin/relay/7-delivered");
    night.relay("run").expect(0, "Nothing is left to do");
    for id in (1..=11).chain([13]) {
        assert_has(&night.status_of(&id.to_string()), "DONE");
        assert_eq!(night.show("main", &format!("{id}.txt")), id.to_string());
    }
    assert_eq!(night.landings("main").len(), 12, "each once, but #2 twice and #7 by a person");
    assert_has(&night.read("checkout/queue/12.md"), "DRAFT");
    night.relay("digest").expect(0, "Half built");
}

#[test]
fn batches_of_version_1_go_on_where_they_stopped() {
    let night = unpack("version-1.tar.gz");
    night.relay("prompts ../prompts.json").expect(0, "Every prompt is completed");
    assert_eq!(night.landings("night/prompts"), ["#first", "#second", "#third"]);
    assert_eq!(night.show("night/prompts", "half-second.txt"), "half");

    night.sh("git switch -q work");
    night.relay("tickets command").expect(0, "2 done");
    assert_eq!(night.sh("cat 01.txt half-02.txt 02.txt 03.txt | xargs"), "01 half 02 03");
    assert_eq!(night.runs(), ["second", "third", "02", "03"]);
}
