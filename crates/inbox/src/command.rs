//! Reads a `/relay` comment. No I/O.

use chrono::{DateTime, Utc};
use relay_protocol::{BriefId, Decision, Shown, Verb, plain_spaces};

const VERBS: [Verb; 7] =
    [Verb::Approve, Verb::Retry, Verb::Answer, Verb::Reject, Verb::Revert, Verb::Hold, Verb::First];
const USAGE: &str = "Start a comment with one of these: /relay approve, /relay retry NOTE, \
    /relay answer TEXT, /relay reject REASON, /relay revert, /relay hold, /relay first.";

/// What follows `/relay`, if the comment starts with that.
pub(crate) fn command_in(comment: &str) -> Option<&str> {
    let (word, rest) = first_word(comment);
    word.eq_ignore_ascii_case("/relay").then_some(rest)
}

/// The brief and the decision, or what to tell the writer. `own` is the brief that the thread is
/// about; on the roll-up, which has none, the command names one.
pub(crate) fn read(
    command: &str,
    own: Option<&BriefId>,
    written: DateTime<Utc>,
) -> Result<(BriefId, Decision), String> {
    let (word, rest) = first_word(command);
    let verb = Verb::read(word.trim_end_matches([':', ',', '.', '!']));
    let verb = verb.filter(|verb| VERBS.contains(verb)).ok_or(USAGE)?;
    let (word, after_number) = first_word(rest);
    let looks_like_number = word.starts_with(|c: char| c == '#' || c.is_ascii_digit());
    let named =
        BriefId::parse(word.trim_end_matches([':', ',', '.'])).filter(|_| looks_like_number);
    let takes_text = Decision::new(verb, "").words().is_some();
    let (id, text) = match (own, named) {
        // An answer or a note may well start with a number.
        (Some(own), _) if takes_text => (own.clone(), rest),
        (Some(own), Some(named)) if named == *own => (named, after_number),
        (Some(own), Some(named)) if !is_commit(word) => {
            return Err(format!("This is about brief {own}, not {named}. Leave the number out."));
        }
        (Some(own), _) => (own.clone(), rest),
        (None, Some(named)) => (named, after_number),
        (None, None) => {
            return Err(format!("Name the brief by its number, as in: /relay {} 5", verb.name()));
        }
    };
    let decision = match (verb, first_word(text).0) {
        (Verb::Approve, word) if is_commit(word) => Decision::new(verb, word),
        (Verb::Approve, _) => Decision::Approve(Shown::AsOf(written)),
        _ => Decision::new(verb, text),
    };
    Ok((id, decision))
}

fn is_commit(word: &str) -> bool {
    word.len() >= 7 && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn first_word(text: &str) -> (&str, &str) {
    let is_space = |c: char| c.is_whitespace() || plain_spaces(&c.to_string()).trim().is_empty();
    let text = text.trim_start_matches(is_space);
    let (word, rest) = text.split_once(is_space).unwrap_or((text, ""));
    (word, rest.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said(comment: &str, own: Option<&str>) -> Option<Result<(String, Decision), String>> {
        let own = own.and_then(BriefId::parse);
        let read = read(command_in(comment)?, own.as_ref(), DateTime::UNIX_EPOCH);
        Some(read.map(|(id, decision)| (id.to_string(), decision)))
    }

    #[test]
    fn a_command_is_read_as_people_type_it() {
        let note = |text: &str| Decision::Retry { note: text.into() };
        let approval = Decision::Approve(Shown::AsOf(DateTime::UNIX_EPOCH));
        let cases = [
            ("/relay approve", Some("5"), approval.clone()),
            ("\n /Relay\u{a0}Approve. Thanks!", Some("5"), approval.clone()),
            ("/relay approve #5", Some("5"), approval),
            ("/relay approve 12ab34cd", Some("5"), Decision::new(Verb::Approve, "12ab34cd")),
            ("/relay answer 42", Some("5"), Decision::Answer("42".into())),
            ("/relay retry\nBigger.\n\n- and blue", Some("5"), note("Bigger.\n\n- and blue")),
            ("/relay retry #5: bigger", None, note("bigger")),
            ("/relay revert 5", None, Decision::Revert),
        ];
        for (comment, own, decision) in cases {
            assert_eq!(said(comment, own), Some(Ok(("5".into(), decision))), "{comment}");
        }
    }

    #[test]
    fn what_is_not_a_command_is_ignored_or_explained() {
        for comment in
            ["> /relay approve", "Use /relay approve", "/relays", "<!-- x -->\n/relay hold"]
        {
            assert_eq!(said(comment, Some("5")), None, "{comment}");
        }
        let why = |comment, own| said(comment, own).unwrap().unwrap_err();
        assert!(why("/relay aprove", Some("5")).contains("/relay approve"));
        assert!(why("/relay done", Some("5")).contains("one of these"));
        assert!(why("/relay revert 7", Some("5")).contains("brief 5, not 7"));
        assert!(why("/relay retry bigger", None).contains("/relay retry 5"));
    }
}
