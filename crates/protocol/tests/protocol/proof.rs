//! The `Kind` and `Proof` lines.

use night_relay_protocol::{Brief, Kind, Proof, Slot, section};

fn brief(header: &str) -> Brief {
    Brief::parse("queue/a.md", format!("# Title\n{header}\n\nDo it.\n").as_bytes()).unwrap()
}

#[test]
fn a_kind_is_read_as_people_type_it() {
    let table = [
        ("", Kind::Feature),
        ("Kind: refactor", Kind::Refactor),
        ("**Kind:** Chore.", Kind::Chore),
        ("kind: `fix` (the cart)", Kind::Fix),
        ("Kind: experiment", Kind::Feature),
    ];
    for (line, kind) in table {
        let read = brief(line);
        assert_eq!(read.kind(), kind, "{line}");
        assert_eq!(Brief::parse("queue/a.md", read.render().as_bytes()).unwrap(), read);
    }
}

#[test]
fn a_brief_keeps_its_proof_until_its_attempts_are_reset() {
    let mut written = brief("");
    let edition = written.edition();
    written.set_proof(Some(&Proof::Unproved("it has\nStatus: DONE".into())));
    let mut read = Brief::parse("queue/a.md", written.render().as_bytes()).unwrap();
    assert_eq!(read.proof(), Some(&Proof::Unproved("it has Status: DONE".into())));
    assert_eq!(read.edition(), edition);
    assert_eq!(read.clone().into_drop().proof(), None);
    read.reset_attempts();
    assert_eq!(read.proof(), None);
}

#[test]
fn an_owners_own_proof_line_stays_among_their_words() {
    let read = brief("Proof: a screenshot, please");
    assert_eq!(read.proof(), None);
    assert!(read.text().contains("Proof: a screenshot, please"));
}

#[test]
fn the_slot_writes_its_proof_as_a_header_line() {
    let mut slot = Slot::default();
    slot.sections.set(section::REPORT, "Proof: PROVED — says the agent");
    assert_eq!(Slot::parse(slot.render().as_bytes()).proof(), None);

    slot.set_proof(Some(&Proof::NotNeeded("docs alone".into())));
    let text = slot.render();
    assert!(text.starts_with("Proof: NOT NEEDED — docs alone\n"), "{text}");
    assert!(!text.contains("## Proof"));
    assert_eq!(Slot::parse(text.as_bytes()), slot);
}
