use night_relay_protocol::*;

use crate::brief;

#[test]
fn verdicts() {
    let fail = |reason: &str| Some(Verification::Fail(reason.into()));
    for (text, verdict) in [
        ("Verification: PASS", Some(Verification::Pass)),
        ("Done.\r\n\r\n- **verification:** passed ✅\r\n", Some(Verification::Pass)),
        ("## Verification: **PASS** — 12 tests, 0 failed", Some(Verification::Pass)),
        ("Verification:\n\nPASS", Some(Verification::Pass)),
        ("## Verification\nPASS", Some(Verification::Pass)),
        ("Verification: PASS\n\nVerification:\nI ran the tests.", Some(Verification::Pass)),
        ("Verification: PASS\n\nLater.\n\nVerification: FAIL - red", fail("red")),
        ("Verification: failed", fail("")),
        ("Verification: PASS | FAIL", None),
        ("Verification: FAIL / PASS", None),
        ("Verification: PASS or FAIL", None),
        ("Verification: PASS, except on phones", None),
        ("Verification: PASS — but not on phones", None),
        ("Verification: PASS\nexcept on phones", None),
        ("Verification: PASSABLE", None),
        ("Verification: ❌ PASS", None),
        ("Verification: PENDING", None),
        (
            "```\nVerification: PASS\n```\n> Verification: PASS\n\n<!--\nVerification: PASS\n-->",
            None,
        ),
    ] {
        assert_eq!(Report::parse(text).verdict, verdict, "{text}");
    }
}

#[test]
fn questions() {
    for (text, question) in [
        (
            "Question: Which blue,\nnavy or sky?\nVerification: FAIL",
            Some("Which blue, navy or sky?"),
        ),
        ("Question: none\n**Blocked:** No key for the shop", Some("No key for the shop")),
        ("Blocked:\n- no key\n- no account\n\nMore.", Some("no key no account")),
        (
            "Question: None.\nBlocked: n/a\nBlocked: no\nQuestion: -\nBlocked: none — all went well",
            None,
        ),
        ("Question: <only if you cannot go on>\nBlocked: [reason]", None),
        ("Question:\nBlocked:\n\n## Evidence", None),
        ("Question:\n\nI changed the footer.", None),
        ("```\nBlocked: by CORS\n```\nBlocked-by: #3", None),
    ] {
        assert_eq!(Report::parse(text).question.as_deref(), question, "{text}");
    }
}

#[test]
fn evidence() {
    for text in [
        "```\n3 passed\n```",
        "~~~sh\n$ npm test\n~~~",
        "- x\n  ```\n  [ok]\n  ```",
        "```\n<h1>Your page</h1>\n```",
    ] {
        assert!(has_evidence(text) && Report::parse(text).evidence, "{text}");
    }
    for text in [
        "It works: `ok`.",
        "```\n\n```",
        "```\n$ <command>\n<its output>\n...\n```",
        "```\n(paste output here)\n```",
    ] {
        assert!(!has_evidence(text), "{text}");
    }
}

#[test]
fn boxes_may_be_shortened_reworded_and_added_to() {
    let signal = brief(include_str!("fixtures/template.md")).signal;
    let report = "1. [X] Menu opened on the emulated phone: see below\n* [x] LAYOUT — done\n- [x] npm run lint is clean";
    assert_eq!(Report::parse(report).unticked(&signal), [""; 0]);
    assert_eq!(
        Report::parse("- [x] All done\n- [x] Wrote the code\n- [x] run").unticked(&signal),
        signal
    );
}

#[test]
fn each_box_needs_its_own_tick() {
    let signal = ["No overflow at 390px".to_owned(), "No overflow at 768px".to_owned()];
    for (report, unticked) in [
        ("- [x] No overflow at 768px\n- [x] zero overflow at 390 — measured", &signal[..0]),
        ("- [x] No overflow at 390px\n- [x] No overflow at 390px", &signal[1..]),
        ("- [x] No overflow at 390px\n- [x] No overflow at 1440px", &signal[1..]),
        (
            "- [x] No overflow at 390px\n- [x] No overflow at 768px\n- [ ] No overflow at 768px",
            &signal[1..],
        ),
        ("```\n- [x] No overflow at 390px\n```\n> - [x] No overflow at 768px", &signal[..]),
    ] {
        assert_eq!(Report::parse(report).unticked(&signal), unticked, "{report}");
    }
}
