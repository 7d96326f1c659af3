//! Signatures, rules on messages, merge attributes, and a remote that refuses for a while.

use relay_testkit::{Night, Production, assert_has, require, wait_until};

use crate::{on_push, raised};

/// The commits that a push brings.
const PUSHED: &str =
    r#"[ "$new" = 0000000000000000000000000000000000000000 ] || git rev-list "$new" --not --all"#;

/// Has the checkout sign with a new SSH key.
fn sign_with_ssh(night: &Night, passphrase: &str) {
    night.sh(&format!(
        "rm -f ../key*; ssh-keygen -q -t ed25519 -N '{passphrase}' -f ../key\n\
         echo \"owner@example.com $(cat ../key.pub)\" > ../signers\n\
         git config gpg.format ssh; git config user.signingkey ../key; git config commit.gpgsign true\n\
         git -C ../remote.git config gpg.ssh.allowedSignersFile \"$NIGHT/signers\""
    ));
}

/// How many of the commits on a branch have a signature, and how many do not.
fn signed_and_unsigned(night: &Night, range: &str) -> (usize, usize) {
    let ids = night.git(&format!("rev-list {range}"));
    let signed = ids
        .lines()
        .filter(|id| night.git(&format!("cat-file commit {id}")).contains("\ngpgsig "))
        .count();
    (signed, ids.lines().count() - signed)
}

/// A site that is healthy while its front page says `Welcome`, and an agent that breaks it.
fn site_to_break(settings: &str) -> (Night, Production) {
    let night = Night::new("");
    let production = Production::start(&night.path("remote.git"), "main");
    night.settings(&format!(
        "deliver: merge\n{settings}\ncanary: {{probes: [{{url: '{}/', contains: [Welcome]}}], revision: {{url: '{}'}}, \
         interval: 50ms, failures: 2, watch_for: 100ms}}",
        production.url(),
        production.revision_url()
    ));
    night.write("index.html", "Welcome\n");
    night.commit();
    night.agent("echo Oops > index.html");
    (night, production)
}

#[test]
fn every_pushed_commit_is_signed_and_keeps_the_convention_down_to_the_revert() {
    let Some(_) = require("ssh-keygen") else { return };
    let (night, _production) = site_to_break("messages: {style: conventional, sign_off: true}");
    sign_with_ssh(&night, "");
    on_push(
        &night,
        &format!(
            r#"for id in $({PUSHED}); do
                 git verify-commit $id || {{ echo "protected branch: unsigned"; exit 1; }}
                 git log -1 --format=%s $id | grep -Eq '^(feat|fix|chore|revert): [^A-Z]' || {{ echo "protected branch: subject"; exit 1; }}
                 git log -1 --format=%B $id | grep -q '^Signed-off-by: Owner <owner@example.com>' || exit 1
               done"#
        ),
    );
    night.brief("a", "# Fix the front page\n\nRedo it.");
    night.relay("run").expect(3, "Production has recovered");
    let subjects = night.git("log --format=%s main");
    assert_has(&subjects, "fix: fix the front page (brief 1)");
    assert_has(&subjects, "revert: fix the front page (brief 1)");

    // The same remote refuses Relay's plain, unsigned commits.
    night.settings("sign: never");
    night.relay("resume").expect(1, "protected branch: unsigned");
}

#[test]
fn a_merge_into_the_integration_branch_is_signed_with_gnupg_and_a_locked_key_does_not_prompt() {
    let Some(_) = require("gpg") else { return };
    let night = Night::new("");
    let start = night.git("rev-parse main");
    night.write(
        "../.gnupg/gpg-agent.conf",
        format!("pinentry-program {}\n", night.path("pinentry").display()),
    );
    night.write("../pinentry", "#!/bin/sh\ntouch \"$(dirname \"$0\")/prompted\"\n");
    night.sh("chmod 700 ../.gnupg; gpg -q --batch --passphrase '' --quick-gen-key 'Owner <owner@example.com>' ed25519");
    night.sh("git config commit.gpgsign true");
    night.brief("a", "Work.");
    night.relay("run").expect(0, "#1 is DONE");
    night.elsewhere("main", "touch by-hand");
    night.relay("run").expect(0, "brought relay/integrated up to date");
    let (signed, unsigned) = signed_and_unsigned(&night, &format!("{start}..relay/integrated"));
    assert!(
        signed > 3 && unsigned == 1,
        "{signed} signed and {unsigned} not, where only the owner's is unsigned"
    );

    night.sh("gpg -q --batch --pinentry-mode loopback --passphrase secret --quick-gen-key locked@example.com ed25519");
    night.sh("gpgconf --reload gpg-agent; git config user.signingkey locked@example.com");
    night.brief("b", "More work.");
    night.relay("run").expect(0, "#2 is DONE");
    assert_has(&raised(&night).concat(), "Relay goes on unsigned");
    assert!(!night.path("prompted").exists());
}

#[test]
fn a_key_that_needs_a_passphrase_is_one_alert_or_under_always_an_error() {
    let Some(_) = require("ssh-keygen") else { return };
    let night = Night::new("sign: always");
    let start = night.git("rev-parse main");
    sign_with_ssh(&night, "secret");
    night.brief("a", "Work.");
    night.relay("run").expect(2, "cannot be signed without a prompt");
    night.relay("watch").expect(1, "`sign: always` is set, so nothing is pushed");
    assert_eq!(night.git("rev-parse main"), start);

    night.settings("deliver: merge");
    night.relay("run").expect(0, "#1 is DONE");
    assert_eq!(signed_and_unsigned(&night, "main").0, 0);
    let [alert] = &raised(&night)[..] else { panic!("not one alert") };
    assert_has(alert, "Relay goes on unsigned");
}

#[test]
fn two_briefs_that_append_to_a_union_file_do_not_conflict() {
    for (attributes, agent_runs) in [("CHANGES merge=union\n", 2), ("", 3)] {
        let night = Night::new("parallel: 2\ndeliver: merge");
        night.write(".gitattributes", attributes);
        night.write("CHANGES", "start\n");
        night.commit();
        night.agent(
            r#"touch "$NIGHT/began-$RELAY_BRIEF"; wait_for began-1; wait_for began-2
               if grep -q '^<<<' CHANGES; then sed -i.old '/^[<=>]/d' CHANGES; rm CHANGES.old; else echo "$RELAY_BRIEF" >> CHANGES; fi"#,
        );
        night.brief("a", "Append.");
        night.brief("b", "Append too.");
        night.relay("run").expect(0, "");
        assert_eq!(
            (night.show("main", "CHANGES").lines().count(), night.runs().len()),
            (3, agent_runs)
        );
    }
}

#[test]
fn every_push_outlasts_two_refusals() {
    let (night, _production) = site_to_break("");
    // Each kind of push is refused twice: paperwork, the branch, the landing and the revert.
    on_push(
        &night,
        r#"kind=$(git log -1 --format=%B "$new" | grep -o '^Relay-[BCR][a-z]*' | head -1)
           echo >> "../tries-$kind"; [ "$(wc -l < "../tries-$kind")" -gt 2 ] || { echo busy; exit 1; }"#,
    );
    night.brief("a", "Redo the front page.");
    night.relay("run").expect(3, "Production has recovered");
    let [alert] = &raised(&night)[..] else { panic!("not one alert") };
    assert_has(alert, "was reverted");
    assert_eq!(night.read("tries-Relay-Revert").len(), 3);
}

#[test]
fn a_revert_keeps_trying_after_its_alert() {
    let (night, _production) = site_to_break("");
    on_push(
        &night,
        r#"if [ ! -e ../allowed ] && git log -1 --format=%B "$new" | grep -q '^Relay-Revert'; then
             echo "protected branch"; exit 1
           fi"#,
    );
    night.brief("a", "Redo the front page.");
    let run = night.start("run");
    wait_until("the alert", || raised(&night).concat().contains("It keeps trying"));
    assert_eq!(night.show("main", "index.html"), "Oops");
    night.release("allowed");
    run.wait().expect(3, "Production has recovered");
    assert_eq!(night.show("main", "index.html"), "Welcome");
    assert_has(&night.status_of("a"), "BLOCKED — reverted");
}

#[test]
fn a_revert_by_the_owner_during_the_last_round_is_recorded_as_one() {
    for paperwork in ["main", "relay/paperwork"] {
        let night = Night::new("");
        // With no time to watch, the first round on the merge is the last.
        night.write("../probe.sh", "[ ! -e \"$NIGHT/judging\" ] || while [ ! -e \"$NIGHT/go\" ]; do touch \"$NIGHT/probing\"; sleep 0.05; done");
        night.settings(&format!(
            "deliver: merge\npaperwork: {paperwork}\npoll: 1h\n\
             canary: {{probes: [{{command: 'sh \"$NIGHT/probe.sh\"'}}], settle: 0, watch_for: 0, interval: 50ms}}"
        ));
        night.brief("a", "Work.");
        let watch = night.start("watch --follow");
        wait_until("the slot", || {
            night.show(paperwork, "COWORK-STATUS.md").contains("\nVerification: PASS")
        });
        watch.end("TERM");
        night.relay("reviewer").expect(0, "landed on main");
        night.release("judging");
        let canary = night.start("canary");
        night.wait_for_file("probing");
        night.elsewhere(
            "main",
            "git revert --no-edit $(git log -1 --format=%H --grep=^Relay-Change)",
        );
        night.release("go");
        canary.wait().expect(0, "was found already reverted");
        night.relay("watch").expect(0, "BLOCKED — reverted");
    }
}
