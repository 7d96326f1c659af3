use relay_config::OnHold::{Flag, Wait};
use relay_paperwork::Papers;
use relay_protocol::{Brief, NEXT_STEPS, Slot, next_steps_copy};

use crate::NoResult;
use crate::submission::Submission;
use crate::verdict::{Decision, ReviewFindings, decide, section};

fn lines(lines: &[&str]) -> Vec<String> {
    lines.iter().map(ToString::to_string).collect()
}

fn findings(failures: &[&str], holds: &[&str]) -> ReviewFindings {
    ReviewFindings {
        failures: lines(failures),
        holds: lines(holds),
        notes: lines(&["`test` ran."]),
        ..ReviewFindings::default()
    }
}

#[test]
fn a_failure_wins_and_a_hold_follows_the_approval_and_the_settings() {
    for (findings, approved, on_hold, expected) in [
        (findings(&[], &[]), false, Wait, Decision::Pass(vec![])),
        (findings(&[], &["scope"]), false, Wait, Decision::Hold(lines(&["scope"]))),
        (findings(&[], &["scope"]), false, Flag, Decision::Pass(lines(&["scope"]))),
        (findings(&[], &["scope"]), true, Wait, Decision::Pass(vec![])),
        (findings(&[], &["scope"]), true, Flag, Decision::Pass(vec![])),
        (
            ReviewFindings { objected: true, ..findings(&[], &["draft"]) },
            true,
            Flag,
            Decision::Hold(lines(&["draft"])),
        ),
        (findings(&["red"], &["scope"]), false, Wait, Decision::Fail("red".into())),
        (findings(&["red"], &["scope"]), true, Flag, Decision::Fail("red".into())),
        (findings(&["red", "wide"], &[]), false, Flag, Decision::Fail("red (and 1 more)".into())),
    ] {
        assert_eq!(
            decide(&ReviewFindings { approved, ..findings.clone() }, on_hold),
            expected,
            "{findings:?} {approved} {on_hold:?}"
        );
    }
}

#[test]
fn the_section_lists_the_holds_and_what_rests_on_the_executors_word() {
    let findings = findings(&[], &["scope"]);
    let text = section(&findings, &decide(&findings, Wait), &lines(&["The bar opens"]));
    assert!(
        text.starts_with("`test` ran.\n\nHeld, for a person to decide:\n\n- scope\n\n"),
        "{text}"
    );
    assert!(
        text.contains("the executor's word alone") && text.ends_with("- The bar opens"),
        "{text}"
    );
}

const BRIEF: &str = "Status: OPEN\nBrief: #62 — Bar\n\nAdd a bar.\n";

fn papers(edition: bool, next_steps: Option<&str>) -> Papers {
    let mut slot = Slot::parse(b"Brief: #62\nBranch: b\nCommit: 1a2b3c4d\nVerification: PASS\n");
    slot.edition = edition.then(|| Brief::parse(NEXT_STEPS, BRIEF.as_bytes()).unwrap().edition());
    Papers {
        slot,
        next_steps: next_steps.map(|text| (String::new(), text.into())),
        ..Papers::default()
    }
}

#[test]
fn a_brief_that_was_edited_closed_or_withdrawn_is_not_reviewed() {
    let has_brief = |edition, text: Option<&str>| {
        Submission::of(&papers(edition, text)).unwrap().map(|submission| submission.brief.is_some())
    };
    assert_eq!(has_brief(true, Some(BRIEF)), Some(true));
    assert_eq!(has_brief(false, Some(BRIEF)), Some(true));
    assert_eq!(has_brief(false, None), Some(false));
    assert_eq!(has_brief(false, Some(&BRIEF.replace("#62", "#63"))), Some(false));
    assert_eq!(has_brief(true, Some(&BRIEF.replace("a bar", "two bars"))), None);
    assert_eq!(has_brief(false, Some(&BRIEF.replace("OPEN", "DRAFT"))), None);
    assert_eq!(has_brief(true, Some(&next_steps_copy(BRIEF))), None);
    let unreadable = Submission::of(&papers(false, Some("Status: OPNE\n")));
    assert!(
        matches!(unreadable, Err(NoResult::Stalled(alarm)) if alarm.text.contains("unknown status"))
    );
}

#[test]
fn a_verdict_does_not_stand_once_the_slot_has_moved() {
    let then = papers(false, Some(BRIEF));
    let submission = Submission::of(&then).unwrap().unwrap();
    assert!(submission.stands(&then));
    let moves: [fn(&mut Papers); 4] = [
        |now| now.slot.commit = Some("ffffffff".into()),
        |now| now.slot.outcome = Some("withdrawn".into()),
        |now| now.slot.approved = true,
        |now| now.next_steps = Some((String::new(), BRIEF.replace("a bar", "two bars").into())),
    ];
    for change in moves {
        let mut now = then.clone();
        change(&mut now);
        assert!(!submission.stands(&now), "{:?}", now.slot);
    }
}
