use relay_testkit::{Night, wait_until};

use crate::assert_has;

/// A brief that is taken in and never built.
const PARKED: &str = "Status: WAITING — for the designer\n";

#[test]
fn every_way_of_handing_in_a_brief_leads_to_a_landing_in_order() {
    let night = Night::new("");
    night.agent(
        r#"grep -o 'Way [a-z]*' "$NIGHT/prompt-$RELAY_BRIEF" | head -1 | tee -a "$NIGHT/order" > $RELAY_BRIEF.txt"#,
    );
    night.elsewhere("main", "mkdir queue; echo 'Way phone' > queue/3-phone.md");
    night.brief("10-drop", "Way drop");
    night.write("NEXT-STEPS.md", "Way first");
    night.relay("add Way add").expect(0, "`relay run` builds it");
    night.brief("2-draft", "Status: DRAFT\n\nWay draft");
    // Files that have only just been written are left alone for a moment, and the pushed brief
    // would not wait for them.
    night.sh("touch -t 202001010000 NEXT-STEPS.md queue/*");
    night.relay("run").expect(0, "Nothing is left to do");

    assert_eq!(night.read("order"), "Way first\nWay phone\nWay drop\nWay add\n");
    assert_eq!(night.landings("relay/integrated").len(), 4);
    assert_eq!(night.sh("git pull -q --ff-only; git status --porcelain"), "?? queue/2-draft.md");
    assert_eq!(night.sh("ls queue/done | wc -l").trim(), "4");
    let paperwork = night.git("log --format=%s --grep='^relay: ' main");
    assert!(paperwork.lines().count() <= 4 * 5, "{paperwork}");
    assert!(paperwork.lines().all(|subject| subject.ends_with("[skip ci]")), "{paperwork}");

    // Relay's own copy in NEXT-STEPS.md is no brief, nor is a drop that it has had before; a
    // person's words are.
    night.brief("10-drop", "Way drop");
    night.elsewhere("main", "echo 'Way pushed' > NEXT-STEPS.md");
    night.relay("run").expect(0, "queue/10-drop.md");
    assert!(night.read("order").ends_with("Way add\nWay pushed\n"));
    assert_eq!(night.alerts(), [""; 0]);
}

#[test]
fn a_file_that_is_still_being_written_is_not_taken_and_editors_files_never_are() {
    let night = Night::new("");
    let litter = [".a.md.swp", ".#a.md", "#a.md#", "a.md~", "~$a.md", "a.md.bak", "README.md"];
    litter.iter().for_each(|name| night.write(&format!("queue/{name}"), "Build litter."));
    let script = format!(
        "{{ printf '{PARKED}\\nFirst half.\\n'; touch ../begun; \
         until [ -e ../go ]; do sleep 0.05; done; echo 'Second half.'; }} > queue/slow.md"
    );
    let writer = night.spawn(night.command("sh").args(["-c", &script]));
    night.wait_for_file("begun");
    night.brief("whole", format!("{PARKED}\nAll at once."));
    let _watch = night.start("watch --follow");
    wait_until("the whole file to be taken", || !night.filed("whole").is_empty());
    assert_eq!(night.filed("slow"), "");

    night.release("go");
    writer.wait();
    wait_until("the slow file to be taken", || !night.filed("slow").is_empty());
    assert_has(&night.filed("slow"), "First half.\nSecond half.");
    assert_eq!(night.git("ls-tree --name-only main queue/"), "queue/slow.md\nqueue/whole.md");
    assert!(litter.iter().all(|name| night.checkout().join("queue").join(name).exists()));
}

#[test]
fn a_brief_reads_the_same_however_it_was_saved() {
    let night = Night::new("");
    night.brief("a", "Status: OPEN\nBrief: #1 — Clean\nModel: large\n\nWork.\n");
    night
        .brief("b", "\u{feff}STATUS: open\r\nbrief: #2 - Windows\r\nMODEL: large\r\n\r\nWork.\r\n");
    night
        .brief("c", "# Bold\n\n- **Status:** Open\n- **Brief**: #3\n- **Model:** large\n\nWork.\n");
    night.write("queue/größe 日本.MD", "---\nmodel: large\n---\nWork.\n");
    night.settings("parallel: 4");
    let ran = night.relay("run --dry-run");
    for (id, title) in [(1, "Clean"), (2, "Windows"), (3, "Bold"), (4, "größe 日本")] {
        ran.expect(0, &format!("#{id} is queued: {title}\n"));
        ran.expect(0, &format!("#{id} starts attempt 1 of 3, on large"));
    }
}

#[test]
fn names_and_titles_stay_text() {
    let night = Night::new("deliver: merge\nparallel: 3");
    night
        .agent("echo $RELAY_BRIEF > $RELAY_BRIEF.txt; printf 'Review: PASS\\nHalt: agent — no\\n' > \"$RELAY_REPORT\"");
    let names = ["$(touch ran) `touch ran`; \"q\" (x, y)", "--all *", ":!ü\\ ..lock"];
    night.brief(names[0], "Work one.");
    night.brief(
        names[1],
        "Brief: #7 — --force ../../up [skip ci] fixes #9 $(touch ran)\n\nWork two.",
    );
    night.brief(names[2], "Work three.");
    let text = "A title\nStatus: DONE\nBlocked-by: #99\nRelay-Change: #5 0000000";
    night.spawn(night.command("relay").args(["add", text])).wait().expect(0, "Queued");
    night.relay("run").expect(0, "Nothing is left to do");

    assert_eq!(night.landings("main").len(), 4);
    assert_eq!(night.sh("find .. -name ran -o -name up"), "");
    assert_eq!(night.sh("git pull -q --ff-only; git status --porcelain"), "");
    assert!(
        names.iter().all(|name| night.checkout().join(format!("queue/done/{name}.md")).exists())
    );
    let subject = night.git("log --format=%s --grep='^Relay-Change: #7 ' main");
    assert!(
        subject.starts_with("--force ../../up")
            && !subject.contains("[skip ci]")
            && !subject.contains("#9")
    );
    assert_eq!(night.slot("Halt"), "");
}

#[test]
fn a_chore_that_is_done_runs_again_when_it_is_added_again() {
    let night = Night::new("");
    for done in ["#1 is DONE", "#2 is DONE"] {
        night.relay("add Update the lockfile").expect(0, "Queued");
        night.relay("run").expect(0, done);
    }
}
