use chrono::{DateTime, TimeDelta, Utc};
use night_relay_protocol::*;

use crate::{COMMIT, brief, id};

const NOW: DateTime<Utc> = DateTime::UNIX_EPOCH;
const NO_LIMITS: Limits = Limits { now: NOW, retry_at: None, is_out_of_money: false, room: 1 };

/// The file of a brief that Relay has ended.
fn ended(reason: Reason, sentence: &str) -> String {
    let mut ended = brief("Brief: #1 — One\n\nWork.");
    ended.end(reason, sentence, NOW);
    ended.render()
}

/// The answer for the last of these briefs, which are given by their headers and numbered from 1.
fn may_last_start(headers: &[&str], limits: Limits) -> Result<(), Wait> {
    let read =
        |(number, header)| (BriefId::from_number(number), brief(&format!("{header}\n\nDo.")));
    let briefs: Vec<_> = (1..).zip(headers).map(read).collect();
    let queue = briefs.iter().map(|(id, brief)| (id, brief));
    let (id, brief) = briefs.last().unwrap();
    QueueState::new(queue, &[], &Slot::default(), |_| false).may_start(id, brief, limits)
}

#[test]
fn a_reason_is_read_from_its_own_line_whatever_the_sentence_says() {
    let file = ended(Reason::Delivered, "held: in other words");
    assert!(file.lines().any(|line| line.starts_with("Reason: delivered (")), "{file}");
    assert_eq!(brief(&file).reason(), Some(Reason::Delivered));
    assert_eq!(brief(&file).edition(), brief("Brief: #1 — One\n\nWork.").edition());
}

#[test]
fn a_status_edited_by_hand_wins_over_the_stored_reason() {
    let sentence = "reviewed, and ready for you to merge relay/1";
    let file = ended(Reason::Delivered, sentence);
    for edited in [
        file.replace(sentence, "reviewed by legal first"),
        file.replace("relay/1", "relay/1-after-legal"),
        file.replace("WAITING", "BLOCKED"),
        file.replace(&format!("WAITING — {sentence}"), "OPEN"),
    ] {
        assert_eq!(brief(&edited).reason(), None, "{edited}");
    }
    let with_other_dash = file.replace("WAITING —", "waiting -");
    assert_eq!(brief(&with_other_dash).reason(), Some(Reason::Delivered));
}

#[test]
fn an_owners_own_reason_line_is_kept_and_a_drop_brings_no_reason() {
    let own = brief("Status: WAITING\nReason: held\n\nWork.");
    assert_eq!(own.reason(), None);
    assert!(own.text().contains("Reason: held"));
    assert_eq!(brief(&ended(Reason::Delivered, "ready")).into_drop().reason(), None);
}

#[test]
fn old_sentences_of_relay_are_told_from_an_owners_words() {
    use Reason::*;
    for (status, wanted) in [
        ("WAITING — reviewed, and ready for you to merge relay/1-a", Some(Delivered)),
        (
            "WAITING — reviewed, and ready for you to merge pull request #4; flagged: no CI",
            Some(Delivered),
        ),
        ("WAITING — held: no CI has run; `relay approve 1` lets it through", Some(Held)),
        ("BLOCKED — the agent asks: which colour?", Some(Question)),
        ("BLOCKED — 1 attempt failed: red", Some(Exhausted)),
        ("BLOCKED — 12 attempts failed: red", Some(Exhausted)),
        ("BLOCKED — reverted: it broke production; fix the brief", Some(Reverted)),
        (
            "BLOCKED — it conflicts with main in a, and `retry.conflicts` allows no more; give it",
            Some(Conflict),
        ),
        ("BLOCKED — over budget: $2.00 spent of budget.usd_per_brief, $1.00", Some(OverBudget)),
        ("DONE — flagged: 1.txt matches", Some(Flagged)),
        ("DONE — unverified: no deploy", Some(Unverified)),
        ("WAITING — reviewed by legal first", None),
        ("WAITING — reviewed, and ready for you to merge once legal agrees", None),
        ("WAITING — held: until Monday", None),
        ("BLOCKED — 3 attempts to reach the vendor", None),
        ("BLOCKED — reverted by hand", None),
        ("BLOCKED — it conflicts with our plans", None),
        ("DONE — flagged down a colleague", None),
    ] {
        assert_eq!(brief(&format!("Status: {status}\n\nWork.")).reason(), wanted, "{status}");
    }
}

#[test]
fn a_rebuild_is_read_with_or_without_its_line_and_ends_with_new_feedback() {
    for rebuild in [Rebuild::Edited, Rebuild::Behind, Rebuild::Pushed] {
        let mut written = brief("Work.");
        written.request_rebuild(rebuild);
        let file = written.render();
        let old_lines = file.lines().filter(|line| !line.starts_with("Rebuild: "));
        let old_file = old_lines.collect::<Vec<_>>().join("\n");
        assert_eq!(old_file.lines().count() + 1, file.lines().count());
        assert_eq!(brief(&file).rebuild(), Some(rebuild));
        assert_eq!(brief(&old_file).rebuild(), Some(rebuild));
        assert_eq!(written.needs_agent(), rebuild == Rebuild::Edited);
        written.fail_attempt("red", "");
        assert_eq!(written.rebuild(), None);
    }
}

#[test]
fn files_are_claimed_only_by_briefs_that_are_under_way() {
    let passed =
        format!("Owns: a\nBranch: b\nVerified: {COMMIT} edition e at 2026-01-01T00:00:00Z");
    let overlaps = Err(Wait::Overlaps(id("1")));
    for (first, second, wanted) in [
        (passed.as_str(), "Owns: a", &overlaps),
        ("Owns: a\nBranch: b", "Owns: a", &overlaps),
        ("Owns: a\nBranch: b", "Owns: a\nBranch: c", &Ok(())),
        ("Owns: a\nBranch: b\nBlocked-by: #2", "Owns: a", &Ok(())),
        (&format!("Status: WAITING\n{passed}"), "Owns: a", &Ok(())),
        (&passed, "Owns: b", &Ok(())),
    ] {
        assert_eq!(may_last_start(&[first, second], NO_LIMITS), *wanted, "{first}\n\n{second}");
    }
}

#[test]
fn each_wait_is_named() {
    let later = NOW + TimeDelta::hours(1);
    for (header, limits, wanted) in [
        ("Status: DRAFT", NO_LIMITS, Wait::NotQueued(Phase::Draft)),
        ("Blocked-by: #1, #2", NO_LIMITS, Wait::Blockers(vec![id("2")])),
        ("", Limits { is_out_of_money: true, ..NO_LIMITS }, Wait::OutOfMoney),
        ("", Limits { retry_at: Some(later), ..NO_LIMITS }, Wait::Retry(later)),
        ("", Limits { room: 0, ..NO_LIMITS }, Wait::NoRoom),
    ] {
        assert_eq!(may_last_start(&["Status: DONE", "", header], limits), Err(wanted));
    }
}
