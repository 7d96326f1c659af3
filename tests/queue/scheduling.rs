use relay_testkit::{Night, header, wait_until};

use crate::{assert_has, runs_of};

#[test]
fn a_blocked_brief_starts_from_a_base_that_holds_its_blocker() {
    let night = Night::new("parallel: 3\nretry: {attempts: 1}");
    night.agent("case $RELAY_BRIEF in 1) touch one;; 2) cp one two;; 3) touch broken;; esac");
    night.brief("a", "Brief: #2\nBlocked-by: #1\n");
    night.brief("b", "Brief: #1\n");
    night.brief("c", "Brief: #3\n");
    night.brief("d", "Brief: #4\nBlocked-by: #1, #3\n");
    night.relay("run").expect(1, "#3 c is BLOCKED");
    assert_eq!(night.landings("relay/integrated"), ["#1", "#2"]);
    assert_eq!(runs_of(&night, "4"), [""; 0]);
    assert_has(&night.show("main", "COWORK-STATUS.md"), "#4 d: waits for #3");
}

#[test]
fn eight_build_at_once_and_one_that_owns_the_same_paths_waits() {
    let night = Night::new("parallel: 9");
    night.agent("wait_for go; ls > $RELAY_BRIEF.txt");
    night.brief("1", "Owns: src/**\n");
    night.brief("2", "Owns: src/app.js\n");
    for id in 3..=9 {
        night.brief(&id.to_string(), format!("Owns: docs/{id}.md\n"));
    }
    let run = night.start("run");
    wait_until("eight agents", || night.runs().len() >= 8);
    assert_has(&night.show("main", "COWORK-STATUS.md"), "#2 2: queued");
    night.release("go");
    run.wait().expect(0, "Nothing is left to do");

    assert_eq!((night.runs().len(), night.landings("relay/integrated").len()), (9, 9));
    assert_has(&night.show("relay/integrated", "2.txt"), "1.txt");
    assert_eq!(night.git("for-each-ref --format='%(refname:short)'"), "main\nrelay/integrated");
    assert!(night.git("log --format=%s --grep='^relay: ' main").lines().count() <= 9 * 5);
    assert_eq!(night.alerts(), [""; 0]);
}

#[test]
fn a_conflict_is_mended_by_the_same_model_and_spends_no_attempt() {
    let night = Night::new("parallel: 2\nretry: {attempts: 1}");
    night.agent(
        "if grep -q '^<<<<<<<' list 2>/dev/null; then printf '1\\n2\\n' > list; exit; fi
         [ $RELAY_BRIEF = 1 ] || wait_for go; echo $RELAY_BRIEF > list",
    );
    night.brief("a", "Add one.");
    night.brief("b", "Add two.");
    let run = night.start("run");
    run.wait_for_text("#1 is DONE");
    night.release("go");
    run.wait().expect(0, "it conflicts with relay/integrated in list");

    assert_eq!(night.show("relay/integrated", "list"), "1\n2");
    assert_eq!(runs_of(&night, "2"), ["1 small"; 2]);
    assert_has(&night.read("prompt-2"), "conflict markers");
    assert_eq!(["Conflicts", "Attempts"].map(|name| header(&night.filed("b"), name)), ["1", "0"]);
    assert_eq!(header(&night.filed("a"), "Conflicts"), "");
}

#[test]
fn briefs_that_keep_failing_halt_the_night_and_resume_lifts_that() {
    let night = Night::new("retry: {attempts: 1, halt_after: 2}\nno_change: done");
    night.agent("case $RELAY_BRIEF in 2|5) ;; *) touch broken; esac");
    (1..=5).for_each(|id| night.brief(&id.to_string(), format!("Work {id}.")));
    // A brief that ends well between two failures breaks the row.
    night.relay("run").expect(3, "briefs keep failing: 2 in a row ran out of attempts");
    assert_eq!(night.runs().len(), 4);
    night.relay("run").expect(3, "relay resume");
    assert_eq!(night.status_of("5"), "OPEN");
    assert_eq!(night.alerts().iter().filter(|alert| alert.contains("urgent")).count(), 1);

    night.relay("resume").expect(0, "briefs keep failing");
    night.relay("run").expect(1, "#5 is DONE — it needed no change");
}

#[test]
fn nothing_starts_below_the_floor_of_free_space_and_work_resumes_by_itself() {
    let night = Night::new("watchdog: {min_free: 900000GB}");
    night.brief("a", "Work.");
    night.relay("run").expect(3, "watchdog.min_free");
    assert_eq!((night.runs().len(), night.alerts().len()), (0, 1), "{:?}", night.alerts());
    // Whether the run's own watchdog had time to add its line is chance.
    night.relay("resume");
    night.relay("watchdog");
    night.relay("status").expect(0, "watchdog — low disk");
    night.settings("");
    night.relay("run").expect(0, "#1 is DONE");
}

#[test]
fn an_owners_waiting_is_not_taken_for_a_delivery() {
    let night = Night::new("");
    night.brief("a", "Status: WAITING — reviewed by legal first\n\nWork.");
    night.relay("run").expect(1, "Nothing more can move until you act");
    night.relay("status").expect(0, "WAITING  held  reviewed by legal first");
}
