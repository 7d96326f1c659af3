//! `relay show` and `relay diff`.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use relay_decisions::NoSuchBrief;
use relay_digest::Card;
use relay_project::Project;
use relay_protocol::BriefId;

use crate::exit::{Exit, Failure, Usage};
use crate::say;

/// How long a person will wait for the remote.
const FETCH_LIMIT: Duration = Duration::from_secs(10);

pub(crate) fn show(project: &Project, id: &BriefId, json: bool) -> Exit {
    let card = card(project, id)?;
    say(&if json { serde_json::to_string_pretty(&card)? } else { card.text() })
}

pub(crate) fn diff(project: &Project, id: &BriefId) -> Exit {
    let card = card(project, id)?;
    let Some(change) = &card.change else {
        eprintln!(
            "#{id} has no change that this machine can show; `relay show {id}` says how it stands."
        );
        return Ok(0);
    };
    let patch = change.patch()?;
    let patch =
        if io::stdout().is_terminal() { relay_status::safe(project, &patch) } else { patch };
    // A reader that has gone, such as `head`, is no failure.
    let _ = io::stdout().write_all(patch.as_bytes());
    Ok(0)
}

fn card(project: &Project, id: &BriefId) -> Result<Card, Failure> {
    if let Some(why) = relay_status::fetch_within(project, Duration::ZERO, FETCH_LIMIT, &|| false) {
        eprintln!("warning: what is shown may be stale: {why}");
    }
    let card = Card::of(project, id)?.ok_or_else(|| NoSuchBrief(id.clone())).usage()?;
    crate::decisions::note_shown(project, id, card.commit.as_deref())?;
    Ok(card)
}
