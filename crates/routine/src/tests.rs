use relay_process::End;
use relay_protocol::Status;

use crate::cards::{CardStep, NOWHERE, step};
use crate::scanners::Scanner;

/// The files are the output of npm 11, pip-audit 2.10 and cargo-audit 0.22, each given one
/// advisory.
#[test]
fn each_scanners_report_is_read_and_anything_else_is_no_report() {
    for (scanner, report, key, title) in [
        (
            Scanner::Npm,
            include_str!("audits/npm.json"),
            "minimist GHSA-vh95-rmgr-6w4m",
            "Prototype Pollution in minimist",
        ),
        (
            Scanner::Pip,
            include_str!("audits/pip.json"),
            "jinja2 PYSEC-2021-66",
            "ReDoS in the urlize filter",
        ),
        (
            Scanner::Cargo,
            include_str!("audits/cargo.json"),
            "smallvec RUSTSEC-2021-0003",
            "Buffer overflow in SmallVec::insert_many",
        ),
    ] {
        assert_eq!(
            scanner.read(report.as_bytes(), End::Exited(1)).unwrap().findings,
            [(key.into(), title.into())].into()
        );
        for other in [
            "",
            "{}",
            r#"{"message": "405 Method Not Allowed", "error": {"summary": ""}}"#,
            &report[..report.len() / 2],
        ] {
            assert_eq!(scanner.read(other.as_bytes(), End::Exited(1)), None, "{other}");
        }
    }
    // pip-audit exits 0 for this, and says "No known vulnerabilities found".
    let passed_over =
        br#"{"dependencies": [{"name": "jinja2", "skip_reason": "Dependency not found on PyPI"}], "fixes": []}"#;
    assert_eq!(Scanner::Pip.read(passed_over, End::Exited(0)).unwrap().skipped, ["jinja2"]);
}

#[test]
fn a_card_follows_its_brief_unless_a_person_has_moved_it() {
    let config = relay_config::Config::parse(
        "board: {project: 'https://github.com/orgs/o/projects/7/views/2'}",
        &Default::default(),
    );
    let board = config.unwrap().routine.board.unwrap();
    assert_eq!((&*board.owner, board.number), ("o", 7));
    let done = Status::Done(String::new());
    let blocked = Status::Blocked("why".into());
    for (status, noted, column, wanted) in [
        (&Status::Open, None, "ready", CardStep::Move("In Progress")),
        (&Status::Open, None, "In progress", CardStep::Note),
        (&Status::Open, Some("In Progress"), "In progress", CardStep::Nothing),
        (&Status::Open, Some("Blocked"), "Blocked", CardStep::Move("In Progress")),
        (&Status::Open, None, "Backlog", CardStep::Drop),
        (&Status::Open, Some("In Progress"), "Ready", CardStep::Drop),
        (&Status::Open, Some("In Progress"), "Done", CardStep::Drop),
        (&Status::Open, Some("In Progress"), NOWHERE, CardStep::Drop),
        (&Status::Draft, Some("Ready"), "Ready", CardStep::Nothing),
        (&Status::Draft, Some("Backlog"), "Ready", CardStep::Again),
        (&done, None, "Ready", CardStep::Move("Done")),
        (&done, None, "In Progress", CardStep::Move("Done")),
        (&done, Some("Backlog"), "Backlog", CardStep::Nothing),
        (&done, Some("Done"), "Ready", CardStep::Again),
        (&blocked, Some("In Progress"), "In Progress", CardStep::Move("Blocked")),
        (&blocked, Some("Blocked"), "Ready", CardStep::Again),
        (&blocked, Some("Done"), "Done", CardStep::Nothing),
    ] {
        let mut brief = relay_protocol::Brief::default();
        brief.status = status.clone();
        assert_eq!(step(&board, &brief, noted, column), wanted, "{status} {noted:?} {column}");
    }
}

#[test]
fn gotchas_are_the_items_under_their_heading() {
    let report = "Verification: PASS\n- not this\n\n## Gotchas\n\n- One\n  wraps.\n2. Two\n\nThree.\n\nRelay ran `test` itself:\n- nor this";
    assert_eq!(crate::agent_log::gotchas(report), ["One wraps.", "Two", "Three."]);
    assert!(crate::agent_log::gotchas("**Gotchas:**\nNone.\n## Output\n- x").is_empty());
}
