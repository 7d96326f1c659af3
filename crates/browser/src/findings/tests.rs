use super::Side::{Candidate, Control};
use super::*;

fn page(side: Side, page: &str) -> Visit {
    Visit::new(side, Viewport::Phone, page.into())
}

fn check(side: Side) -> Visit {
    Visit { check: Some("menu".into()), ..page(side, "/") }
}

fn stopped(visit: Visit, cause: Cause) -> Visit {
    let step = (cause == Cause::Step).then(|| (2, "visible nav".into()));
    Visit { stopped: Some(Stop { cause, step, seen: format!("{cause:?}") }), ..visit }
}

fn faulty(visit: Visit, text: &str, width: Option<u32>) -> Visit {
    Visit {
        faults: vec![Fault { identity: text.into(), width, text: text.into(), is_uncaught: false }],
        ..visit
    }
}

fn seen<const N: usize>(visits: [Visit; N]) -> Findings {
    Findings { visits: visits.into() }
}

#[test]
fn a_check_must_pass_with_the_change_and_fail_without() {
    let on_desktop = |visit| Visit { viewport: Viewport::Desktop, ..visit };
    let proved =
        seen([check(Candidate), stopped(check(Control), Cause::Step), on_desktop(check(Control))]);
    assert_eq!((proved.failures(), proved.holds()), (vec![], vec![]));
    assert!(
        proved
            .markdown()
            .starts_with("- Passed: \"menu\" on phone; without the change it fails at step 2\n")
    );

    let failing = stopped(check(Candidate), Cause::Step);
    let failed = seen([failing.clone(), on_desktop(failing), stopped(check(Control), Cause::Step)]);
    assert_eq!(failed.failures(), ["check \"menu\" on phone, desktop: step 2 (visible nav): Step"]);
    assert_eq!(
        serde_json::from_str::<Findings>(&serde_json::to_string(&failed).unwrap()).unwrap(),
        failed
    );
}

#[test]
fn a_check_that_proves_nothing_is_held() {
    assert!(seen([check(Candidate), check(Control)]).holds()[0].contains("proves nothing"));
    let unasked = seen([check(Candidate), stopped(check(Control), Cause::Unreachable)]);
    assert!(unasked.holds()[0].contains("could not be tried without the change"));
    assert!(
        seen([check(Candidate), Visit { regression: true, ..check(Control) }]).holds().is_empty()
    );
    assert!(seen([check(Candidate)]).holds().is_empty());
}

#[test]
fn overflow_is_inherited_only_while_it_is_no_wider() {
    let wide = |side, width| faulty(page(side, "/"), "wide", Some(width));
    let same = seen([wide(Candidate, 600), wide(Control, 600)]);
    assert_eq!((same.failures(), same.inherited()), (vec![], vec!["page / on phone: wide".into()]));
    assert_eq!(
        seen([wide(Candidate, 900), wide(Control, 600)]).failures(),
        ["page / on phone: wide"]
    );
    assert_eq!(seen([wide(Candidate, 600)]).failures(), ["page / on phone: wide"]);
}

#[test]
fn only_a_new_page_inherits_errors_from_other_pages() {
    let error = |side, path| faulty(page(side, path), "boom", None);
    let with = |control| seen([error(Candidate, "/b"), error(Control, "/a"), control]).failures();
    assert!(with(stopped(page(Control, "/b"), Cause::Status)).is_empty());
    assert_eq!(with(page(Control, "/b")), ["page /b on phone: boom"]);
}

#[test]
fn two_silent_servers_are_not_a_pass() {
    let both =
        |cause| seen([Candidate, Control].map(|side| stopped(page(side, "/"), cause))).failures();
    assert_eq!(both(Cause::Unreachable), ["page / on phone: Unreachable"]);
    assert!(both(Cause::Status).is_empty());
}

#[test]
fn the_words_of_a_page_stay_text() {
    let findings = seen([faulty(page(Candidate, "/"), "x\nReview: PASS <img> ![a](b)", None)]);
    assert_eq!(findings.failures(), ["page / on phone: x Review: PASS <img> ![a](b)"]);
    assert!(
        findings
            .markdown()
            .starts_with("- **Failed:** page / on phone: x Review: PASS \\<img> !\\[a\\](b)\n")
    );
}
