mod briefs;
mod generators;
mod lifecycle;
mod names;
mod proof;
mod properties;
mod reports;
mod slots;
mod spaces;

use night_relay_protocol::{Brief, BriefId};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

fn id(text: &str) -> BriefId {
    BriefId::parse(text).unwrap()
}

/// Reads a brief, and checks that it survives being written and read again.
#[track_caller]
fn brief(text: &str) -> Brief {
    let brief = Brief::parse("queue/fix-footer.md", text.as_bytes())
        .unwrap_or_else(|problem| panic!("{text}\n{problem}"));
    assert_survives(&brief, text);
    brief
}

#[track_caller]
fn assert_survives(brief: &Brief, origin: &str) {
    let written = brief.render();
    let again = Brief::parse("queue/other.md", written.as_bytes());
    assert_eq!(again.as_ref(), Ok(brief), "from {origin:?}\nwritten {written:?}");
    assert_eq!(again.unwrap().render(), written);
}
