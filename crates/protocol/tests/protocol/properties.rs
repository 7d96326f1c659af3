//! What must hold for any input. The seed is fixed, so a failure repeats.

use chrono::DateTime;
use night_relay_protocol::*;
use proptest::option::of as maybe;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::generators::{brief_id, ledger, line, reason, sections, slot, status, text};
use crate::{assert_survives, brief, id};

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        // Most random files are readable briefs, and the test fails if that stops being so.
        max_global_rejects: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_brief_survives_a_write_and_a_read(
        file in text(),
        id in maybe(brief_id()),
        title in line(),
        status in status(),
        ledger in ledger(),
        record in sections(),
    ) {
        let read = Brief::parse("a.md", file.as_bytes());
        prop_assume!(read.is_ok());
        let mut read = read.unwrap();
        assert_survives(&read, &file);
        read.id = id;
        read.title = one_line(&(title + "t"), 400);
        read.status = status;
        read.ledger = ledger;
        read.record = record;
        assert_survives(&read, &file);
    }

    #[test]
    fn any_reason_survives_with_any_sentence(
        file in text(),
        reason in reason(),
        sentence in text(),
    ) {
        let written = Brief::parse("a.md", file.as_bytes());
        prop_assume!(written.is_ok());
        let mut written = written.unwrap();
        written.request_rebuild(Rebuild::Pushed);
        written.end(reason, &sentence, DateTime::UNIX_EPOCH);
        let read = brief(&written.render());
        prop_assert_eq!(read.reason(), Some(reason));
        prop_assert_eq!(read, written);
    }

    #[test]
    fn no_text_of_relays_forges_a_line_of_a_brief(
        title in text(),
        sentence in text(),
        branch in text(),
        record in sections(),
    ) {
        let mut written = brief("Model: haiku\n\n## Completion Signal\n- [ ] real\n");
        written.title = title;
        written.status = Status::Blocked(sentence);
        written.ledger.branch = Some(branch + "\n");
        written.record = record;
        let read = brief(&written.render());
        prop_assert_eq!(
            (read.id, read.status.word(), read.ledger),
            (None, "BLOCKED", Ledger::default())
        );
        prop_assert_eq!(
            (read.model, read.signal, read.record),
            (written.model, written.signal, written.record)
        );
    }

    #[test]
    fn no_text_in_the_body_forges_a_line_of_a_brief(body in text()) {
        let body = body.replace('\0', "");
        let read = brief(&format!("Status: WAITING\nBrief: #1 — One\n\n## Why\n{body}"));
        prop_assert_eq!(
            (read.id, read.status.word(), read.ledger),
            (Some(id("1")), "WAITING", Ledger::default())
        );
        prop_assert_eq!((read.model, read.blocked_by, read.owns), (None, vec![], vec![]));
    }

    #[test]
    fn any_slot_survives_a_write_and_a_read(slot in slot(line)) {
        prop_assert_eq!(Slot::parse(slot.render().as_bytes()), slot);
    }

    #[test]
    fn no_text_forges_a_line_of_the_slot(slot in slot(text)) {
        let file = slot.render();
        let read = Slot::parse(file.as_bytes());
        prop_assert_eq!((read.turn(), read.halts.len()), (slot.turn(), slot.halts.len()));
        prop_assert_eq!(read.sections, slot.sections);
        let lines = file.split(['\n', '\r', '\u{85}', '\u{2028}']);
        let passes = lines.filter(|line| *line == "Review: PASS").count();
        prop_assert_eq!(passes, usize::from(slot.review == Some(Review::Pass)));
    }

    #[test]
    fn any_file_is_a_slot_whose_verdicts_and_halts_survive(file in text()) {
        let slot = Slot::parse(file.as_bytes());
        prop_assert_eq!(Slot::parse(slot.render().as_bytes()), slot);
    }

    #[test]
    fn pasted_output_says_nothing_in_a_report(output in text()) {
        let report = Report::parse(&fence(&output));
        prop_assert_eq!(
            (report.unticked(&["box".into()]).len(), report.verdict, report.question),
            (1, None, None)
        );
    }
}
