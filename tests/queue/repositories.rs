use relay_testkit::Night;

use crate::assert_has;

#[test]
fn with_no_remote_a_landing_waits_for_the_owners_edits_and_says_so() {
    let night = Night::without_remote("deliver: merge");
    night.write("1.txt", "The owner's notes");
    night.brief("a", "Work.");
    night.relay("run").expect(1, "1.txt");
    assert_eq!(night.read("checkout/1.txt"), "The owner's notes");

    night.sh("rm 1.txt");
    night.relay("run").expect(0, "#1 is DONE");
    assert_eq!(night.runs(), ["1 1 small"]);
    assert_eq!(night.sh("git status --porcelain; git ls-files"), "1.txt\nrelay.yaml\ntest.sh");
    assert_has(&night.show("relay/paperwork", "queue/done/a.md"), "Status: DONE");
}

#[test]
fn a_protected_base_is_named_and_another_paperwork_branch_leaves_it_alone() {
    let night = Night::new("watchdog: {min_free: 1KB, silent_after: 1s}");
    night.sh("mkdir queue; echo 'Committed work.' > queue/a.md; git add -A; git commit -qm Brief; git push -q");
    night.write(
        "../remote.git/hooks/update",
        "#!/bin/sh\n[ $1 != refs/heads/main ] || { echo protected; exit 1; }\n",
    );
    night.brief("b", "Dropped work.");
    night.relay("run").expect(1, "set `paperwork: relay/paperwork`");
    assert_eq!(
        (night.runs().len(), night.read("checkout/queue/b.md").as_str()),
        (0, "Dropped work.")
    );

    night.settings("paperwork: relay/paperwork");
    night.relay("run").expect(0, "#2 is DONE");
    night.relay("run").expect(0, "Nothing is left to do");
    assert_eq!(night.landings("relay/integrated"), ["#1", "#2"]);
    assert_eq!(night.git("rev-list --count main"), "2");
    assert_eq!(
        night.git("ls-tree -r --name-only relay/paperwork"),
        "COWORK-STATUS.md\nNEXT-STEPS.md\nqueue/done/a.md\nqueue/done/b.md"
    );
}

#[test]
fn a_writer_that_loses_every_other_race_loses_nothing_and_the_owner_can_pull() {
    let night = Night::new("deliver: merge");
    // Just before every second push to main, someone else gets a note in.
    night.write(
        "../remote.git/hooks/update",
        r#"#!/bin/sh
[ $1 = refs/heads/main ] && [ ! -e calm ] || exit 0
if [ -e raced ]; then rm raced; exit; fi
touch raced; echo >> races
git update-ref $1 $(git commit-tree -p $1 -m 'From elsewhere' $1^{tree})
"#,
    );
    night.sh("echo mine > mine.txt; git add mine.txt; git commit -qm 'Not pushed yet'; echo '# edited' >> test.sh");
    night.brief("a", "Work.");
    night.relay("run").expect(0, "#1 is DONE");

    let races = night.read("remote.git/races").lines().count();
    assert!(races >= 4, "{races}");
    assert_eq!(night.git("log --format=%s --grep='^From elsewhere' main").lines().count(), races);
    assert_eq!((night.runs().len(), night.landings("main").len(), night.alerts().len()), (1, 1, 0));
    assert_eq!(
        night.sh("git pull -q --no-rebase --no-edit; git status --porcelain; cat 1.txt mine.txt"),
        " M test.sh\n1\nmine"
    );
}

#[test]
fn a_remote_that_is_gone_is_named_and_the_drop_is_kept() {
    let night = Night::new("");
    night.brief("a", "Work.");
    night.sh("mv ../remote.git ../away.git");
    night.relay("run").expect(1, "cannot fetch from the remote origin");
    assert_eq!(night.read("checkout/queue/a.md"), "Work.");
    night.sh("mv ../away.git ../remote.git");
    night.relay("run --dry-run").expect(0, "#1 starts attempt 1");
}
