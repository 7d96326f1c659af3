//! A home that a power cut or a failing disk has damaged.

use relay_testkit::Night;

use crate::raised;

/// Stops a night in the middle of its second brief, does this to the home, and has the next run
/// finish both.
fn survive(damage: &str) -> Night {
    let night = Night::new("deliver: merge");
    night.agent(
        r#"if [ "$RELAY_BRIEF" = 2 ] && [ ! -e "$NIGHT/go" ]; then echo half > half.txt; touch "$NIGHT/working"; wait_for go; fi
           echo "$RELAY_BRIEF" > "$RELAY_BRIEF.txt""#,
    );
    night.brief("a", "Work.");
    night.brief("b", "Blocked-by: #1\n\nWork.");
    let run = night.start("run");
    night.wait_for_file("working");
    run.end("TERM");
    night.relay("halt").expect(0, "");
    night.sh(&format!(
        "rm .halt; cd ../home/*/; chmod -R u+w .; empty() {{ for file; do : > \"$file\"; done; }}\n{damage}"
    ));
    night.release("go");
    night.relay("run").expect(0, "#2 is DONE");
    assert_eq!(
        (night.landings("main"), raised(&night)),
        (vec!["#1".into(), "#2".into()], vec![]),
        "{damage}"
    );
    assert!(
        night.runs().iter().all(|run| run.ends_with(" 1 small")),
        "an attempt was spent: {damage}"
    );
    night.sh("cd ../home/*/clone; git fsck --no-dangling");
    night
}

/// The same. Says whether the second brief's unfinished work was still there for its next agent.
fn keeps_saved_work(damage: &str) -> bool {
    survive(damage).show("main", "half.txt") == "half"
}

#[test]
fn an_emptied_ref_head_or_config_is_made_again_and_the_saved_work_is_kept() {
    assert!(keeps_saved_work("empty clone/refs/remotes/origin/main"));
    assert!(keeps_saved_work("empty clone/HEAD clone/config; echo nonsense > clone/packed-refs"));
}

#[test]
fn damaged_objects_are_fetched_again() {
    let object = "id=$(git -C clone rev-parse origin/main:test.sh); file=clone/objects/$(echo $id | sed 's,..,&/,')";
    assert!(keeps_saved_work(&format!("{object}; test -s $file; empty $file")));
    assert!(!keeps_saved_work("rm -r clone/objects/*"));
}

#[test]
fn a_home_in_which_every_file_is_empty_blocks_no_brief() {
    assert!(!keeps_saved_work("find . -type f | while read -r name; do empty \"$name\"; done"));
}

#[test]
fn a_worktree_whose_records_are_damaged_is_set_aside_with_its_files() {
    let night = survive("echo unsaved > worktrees/1/work/unsaved.txt; : > worktrees/1/claim.json");
    assert_eq!(night.sh("cat ../home/*/damaged/worktree-*/work/unsaved.txt"), "unsaved");
}
