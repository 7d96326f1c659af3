use relay_testkit::{Night, header, wait_until};

use crate::{assert_has, is_alive};

#[test]
fn a_worktree_has_copies_submodules_and_a_warm_setup_but_no_paperwork_remote_or_leftovers() {
    let night = Night::new("copy: [.env]\nsetup: 'mkdir -p deps; echo run >> deps/count'");
    night.sh("git config --global protocol.file.allow always
         git init -q ../lib; echo library > ../lib/lib.txt; git -C ../lib add -A; git -C ../lib commit -qm Start
         git submodule -q add ../lib vendor; printf '.env\\ndeps\\njunk\\n' > .gitignore; echo KEY=1 > .env");
    night.commit();
    night.agent(
        "{ cat .env vendor/lib.txt; ls -d junk queue NEXT-STEPS.md COWORK-STATUS.md 2>/dev/null; git remote; echo CI=$CI
           cat deps/count; } > $RELAY_BRIEF.txt
         echo KEY=2 > .env; mkdir junk queue; touch junk/big; echo 'More work.' > queue/more.md; touch .halt
         git checkout -q --detach; git add -A; git commit -qm Detached",
    );
    night.brief("a", "Work.");
    night.brief("b", "Work again.");
    night.relay("run").expect(0, "#2 is DONE");
    assert_eq!(night.show("relay/integrated", "1.txt"), "KEY=1\nlibrary\nCI=1\nrun");
    assert_eq!(night.show("relay/integrated", "2.txt"), "KEY=1\nlibrary\nCI=1\nrun\nrun");
    assert_eq!(night.git("log --all --format=%s -- .env .halt queue/more.md junk deps"), "");
    assert_eq!(night.read("checkout/.env"), "KEY=1\n");
    assert_eq!(night.sh("ls -d ../home/*/worktrees/*/ | wc -l").trim(), "1");
}

#[test]
fn a_setup_that_fails_costs_no_attempt_and_raises_one_alert() {
    let night = Night::new(
        "retry: {attempts: 1, delay: 50ms}\n\
         setup: 'echo >> \"$NIGHT/setups\"; test $(wc -l < \"$NIGHT/setups\") -gt 4 || { echo registry down; exit 1; }'",
    );
    night.brief("a", "Work.");
    night.relay("run").expect(0, "no attempt spent: `setup` exited with code 1: registry down");
    assert_eq!(night.runs(), ["1 1 small"]);
    assert_eq!([night.status_of("a"), header(&night.filed("a"), "Attempts")], ["DONE", "0"]);
    let alerts = night.alerts();
    assert!(
        alerts.len() == 2
            && alerts[0].contains("registry down")
            && alerts[1].starts_with("recovery"),
        "{alerts:?}"
    );
}

/// Leaves one child that ignores SIGTERM, and one in a session of its own whose parent is gone.
const STRAYS: &str = r#"sh -c 'trap "" TERM; echo $$ > "$NIGHT/deaf-$RELAY_BRIEF"; exec sleep 600' &
(perl -MPOSIX -e 'setsid; exec @ARGV' sh -c 'echo $$ > "$NIGHT/apart-$RELAY_BRIEF"; exec sleep 600' >/dev/null 2>&1 &)
until [ -s "$NIGHT/deaf-$RELAY_BRIEF" ] && [ -s "$NIGHT/apart-$RELAY_BRIEF" ]; do sleep 0.05; done"#;

#[test]
fn every_process_of_an_attempt_ends_with_it_and_no_other() {
    let night = Night::new("parallel: 2\nretry: {attempts: 1}");
    let bystander = night.spawn(night.command("sleep").arg("600"));
    night.agent(&format!(
        "[ ! -e half ] || {{ mv half whole; exit; }}\n{STRAYS}
         case $RELAY_BRIEF in
           1) touch broken; (wait_for never; rm broken) & echo 'waiting for the writer';;
           2) touch half \"$NIGHT/begun\"; wait_for never;;
         esac"
    ));
    night.brief("a", "Leave early.");
    night.brief("b", "Stay.");
    let run = night.start("run");
    run.wait_for_text("#1 is BLOCKED — 1 attempt failed: `test`");
    night.wait_for_file("begun");
    let alive = || ["deaf-1", "apart-1", "deaf-2", "apart-2"].map(|file| is_alive(&night, file));
    assert_eq!(alive(), [false, false, true, true]);

    run.end("INT").expect(130, "The work so far is saved");
    assert_eq!(alive(), [false; 4]);
    wait_until("only the bystander to be left", || night.processes() == [bystander.pid()]);
    let ran = night.relay("run");
    assert_has(&ran.text, "#2 is DONE");
    assert_eq!(night.git("ls-tree --name-only relay/integrated whole"), "whole");
}
