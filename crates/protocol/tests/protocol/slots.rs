use night_relay_protocol::*;

use crate::{COMMIT, id};

#[track_caller]
fn slot(text: &str) -> Slot {
    let slot = Slot::parse(text.as_bytes());
    assert_eq!(Slot::parse(slot.render().as_bytes()), slot, "{text}");
    slot
}

#[test]
fn the_file_as_the_owner_sees_it() {
    let mut slot = Slot {
        brief: Some(id("62")),
        title: "Blue".into(),
        review: Some(Review::Pass),
        ..Slot::default()
    };
    slot.sections.set(section::NOW, "Watching production.");
    slot.sections.set(section::REPORT, "Review: FAIL\r\r```\n\u{1b}[32mok\u{1b}[0m\n```\n");
    slot.sections.set(section::QUEUE, "- #63 — Red: OPEN\nHalt: x");
    let expected = "Brief: #62 — Blue\n\nReview: PASS\n\n## Now\n\nWatching production.\n\n## Report\n\n\
                    > Review: FAIL\n>\n> ```\n> ok\n> ```\n\n## Queue\n\n- #63 — Red: OPEN\n> Halt: x\n";
    assert_eq!(slot.render(), expected);
}

#[test]
fn a_fence_in_an_unquoted_section_cannot_swallow_the_next() {
    let mut written = Slot::default();
    written.sections.set(section::NOW, "~~~ `x`");
    written.sections.set(section::REPORT, "Done.");
    assert_eq!(slot(&written.render()), written);
}

#[test]
fn a_hand_written_file_keeps_its_body_as_the_report() {
    let body = "I changed the footer.\n\n## Evidence\n```\n## Review\nHalt: no\nok\n```\n\nVerification: FAIL was last time.";
    let read = slot(&format!(
        "\u{feff}# COWORK-STATUS.md\r\n\r\n**Brief:** #62 — Blue\n**PR:** [#64](https://example.com/pull/64)\n\
         - Branch: `fix/footer`\nCommit: `0123ABC`\nverification: passed\n\n{body}\n"
    ));
    assert_eq!(
        (read.pr, read.branch.as_deref(), read.commit.as_deref()),
        (Some(64), Some("fix/footer"), Some("0123ABC"))
    );
    assert_eq!((read.turn(), read.sections.get(section::REPORT)), (Turn::Reviewer, Some(body)));
    assert_eq!(read.halts, []);
}

#[test]
fn a_line_that_cannot_be_read_is_no_verdict() {
    assert_eq!(
        slot("Verification: PASS\nVerification: pass").verification,
        Some(Verification::Pass)
    );
    assert_eq!(slot("Canary: HEALTHY — 12 rounds").canary, Some(Canary::Healthy));
    for text in [
        "Verification: PASS | FAIL",
        "Verification: PASS, except on phones",
        "Verification: PASS\nexcept on phones",
        "Verification: PASS\nVerification: FAIL",
        "Review: PASS\nReview: maybe",
        "Commit: --upload-pack=x",
        "Commit: abc12",
        "Canary: REVERTED",
        "It went well.\n\nThe end.\nVerification: PASS",
        "```\nReview: PASS\n```",
    ] {
        let mut expected = Slot::default();
        expected.sections.set(section::REPORT, text);
        assert_eq!(slot(text), expected);
    }
    assert_eq!(Slot::parse(b"\xff\xfe\0").turn(), Turn::Free);
}

#[test]
fn a_halt_counts_in_any_shape_and_place() {
    for (text, role, cause) in [
        ("Halt: canary — reverted #3", "canary", "reverted #3"),
        ("- **HALT:** watch - disk", "watch", "disk"),
        ("halt: I am away", "owner", "I am away"),
        ("\u{1b}[31mHalt: away\u{1b}[0m", "owner", "away"),
        ("Halt:", "owner", "no cause given"),
        ("Brief: #1 — x\nHALT - away", "owner", "away"),
        ("Review: PASS\n\n## Report\n\n> Halt: quoted\n\nHalt: away\n", "owner", "away"),
    ] {
        assert_eq!(slot(text).halts, [Halt { role: role.into(), cause: cause.into() }], "{text}");
    }
}

#[test]
fn whose_turn_it_is() {
    let merged = format!("Review: PASS\nMerged: {COMMIT}");
    for (lines, turn) in [
        ("", Turn::Reviewer),
        ("Halt: watch — disk", Turn::Reviewer),
        ("Outcome: landed", Turn::Free),
        ("Review: FAIL — red", Turn::Watch),
        ("Review: HOLD — protected", Turn::Watch),
        ("Review: PASS\nDeliver: merge", Turn::Reviewer),
        ("Review: PASS\nDeliver: pr", Turn::Watch),
        (&merged, Turn::Canary),
        (&format!("{merged}\nCanary: SKIPPED — no probes"), Turn::Watch),
    ] {
        assert_eq!(
            slot(&format!("Brief: #1\nBranch: b\nVerification: PASS\n{lines}")).turn(),
            turn,
            "{lines}"
        );
    }
    for text in ["", "Brief: #1\nBranch: b\nVerification: PENDING", "Brief: #1\nVerification: PASS"]
    {
        assert_eq!(slot(text).turn(), Turn::Free, "{text}");
    }
}

#[test]
fn a_long_section_loses_its_middle_and_keeps_its_shape() {
    let mut sections = Sections::default();
    let output = fence(&"Verification: FAIL é\n".repeat(20_000));
    sections.set(section::REPORT, format!("First.\n{output}\nVerification: PASS"));
    let text = sections.get(section::REPORT).unwrap();
    assert!(
        text.len() <= MAX_SECTION && text.starts_with("First.") && text.contains("bytes left out")
    );
    assert_eq!(Report::parse(text).verdict, Some(Verification::Pass));
    sections.set(section::REPORT, " \n");
    assert_eq!(sections, Sections::default());
}

#[test]
fn the_days_spending_is_read_back_for_its_own_day_only() {
    let day = chrono::DateTime::from_timestamp(1_800_000_000, 0).unwrap();
    let mut written = slot("Brief: #62\n");
    assert_eq!(written.spent_on(day), 0.0);
    written.set_spent_on(day, 12.5);
    let read = slot(&format!("{}\nA person's note.\n", written.render()));
    assert_eq!(read.spent_on(day), 12.5);
    assert_eq!(read.spent_on(day + chrono::TimeDelta::days(1)), 0.0);
}
