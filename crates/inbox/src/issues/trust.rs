//! Whether someone who may write has vouched for an issue's text as it is now.

use anyhow::Result;
use relay_forge::{Issue, IssueAct, IssueEvent};

use crate::session::Session;

/// Why the issue's text may not be given to an agent, if it may not.
pub(super) fn doubt(session: &Session, issue: &Issue, label: &str) -> Result<Option<String>> {
    let events = session.forge.issue_events(issue)?;
    judge(&events, label, &|login| session.is_writer(login))
}

fn judge(
    events: &[IssueEvent],
    label: &str,
    is_writer: &dyn Fn(&str) -> Result<bool>,
) -> Result<Option<String>> {
    const ADVICE: &str = "To have it built, read it, take the label off and put it on again";
    let is_label = |event: &&IssueEvent| matches!(&event.act, IssueAct::Labelled(name) if name.eq_ignore_ascii_case(label));
    let Some(labelled) = events.iter().rfind(is_label) else {
        return Ok(Some(format!("the forge does not show who labelled it. {ADVICE}")));
    };
    if !is_writer(&labelled.actor)? {
        let actor = &labelled.actor;
        return Ok(Some(format!(
            "{actor:?} labelled it, and is not known to be a writer. {ADVICE}"
        )));
    }
    for act in [IssueAct::Retitled, IssueAct::Edited] {
        let last = events.iter().rfind(|event| event.act == act);
        if let Some(edit) = last.filter(|edit| edit.at > labelled.at)
            && !is_writer(&edit.actor)?
        {
            return Ok(Some(format!(
                "{:?}, who is not known to be a writer, may have changed it since it was labelled. {ADVICE}",
                edit.actor
            )));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;

    use super::*;

    /// Each word is an actor's initial and what they did. Only `a` may write.
    fn doubt_after(history: &str) -> Option<String> {
        let event = |(second, word): (i64, &str)| IssueEvent {
            at: DateTime::from_timestamp_secs(second).unwrap(),
            actor: word[..1].into(),
            act: match &word[2..] {
                "edits" => IssueAct::Edited,
                "retitles" => IssueAct::Retitled,
                label => IssueAct::Labelled(label.into()),
            },
        };
        let events: Vec<_> = (0..).zip(history.split(' ')).map(event).collect();
        judge(&events, "relay", &|login| Ok(login == "a")).unwrap()
    }

    #[test]
    fn a_writer_vouches_by_the_label_or_by_their_own_edit() {
        for history in ["a:Relay", "e:edits a:relay", "a:relay a:edits", "a:relay e:edits a:relay"]
        {
            assert_eq!(doubt_after(history), None, "{history}");
        }
        let doubted = [
            ("e:relay", "\"e\" labelled it"),
            ("a:relay e:relay", "\"e\" labelled it"),
            ("a:bug", "does not show who"),
            ("a:relay e:edits", "may have changed it"),
            ("a:relay e:edits a:bug", "may have changed it"),
            ("a:relay e:retitles a:edits", "may have changed it"),
        ];
        for (history, why) in doubted {
            assert!(doubt_after(history).unwrap().contains(why), "{history}");
        }
    }
}
