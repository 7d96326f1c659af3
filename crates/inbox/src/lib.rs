//! Takes decisions and briefs from what people write on the forge, and answers them there.
//!
//! It never obeys, or passes to an agent, anyone who may not write to the repository. The one
//! exception is the text of an issue as such a person labelled it.
//!
//! Start with [`Inbox::read`]. `commands.rs` has the `/relay` comments, `reviews.rs` the requests for
//! changes, and `issues.rs` the issues.

mod command;
mod commands;
mod issues;
mod reviews;
mod session;

use std::time::Instant;

use anyhow::Result;
use relay_paperwork::Papers;
use relay_project::{Alarm, Cancel, Project};
use relay_protocol::BriefId;

pub use crate::reviews::open_comments;
use crate::session::Session;

/// What a role remembers between readings. It only saves requests.
#[derive(Debug, Default)]
pub struct Inbox {
    last_read: Option<Instant>,
    issues: issues::IssueMemory,
}

impl Inbox {
    /// Acts on all that is new, at most once a poll, and reports the briefs of issues whenever they
    /// have moved on. A token that may not do that raises an alert, and stops nothing.
    pub fn read(&mut self, project: &Project, cancel: Cancel) -> Result<()> {
        let Some(session) = Session::open(project, cancel)? else { return Ok(()) };
        if self.last_read.is_none_or(|time| time.elapsed() >= project.config.poll) {
            alert_on(project, "comments", commands::obey(&session))?;
            alert_on(project, "reviews", reviews::send_back_all(&session).map(|()| Vec::new()))?;
            alert_on(project, "issues", issues::take(&session, &mut self.issues))?;
            self.last_read = Some(Instant::now());
        }
        let reported = issues::report(&session, &mut self.issues);
        alert_on(project, "replies", reported.map(|()| Vec::new()))
    }
}

/// Acts on what has been said up to now about a brief that is about to be merged, so that a no which
/// came since the last poll still wins. Returns whether the paperwork has changed.
pub fn read_before_merge(project: &Project, id: &BriefId, cancel: Cancel) -> Result<bool> {
    let Some(session) = Session::open(project, cancel)? else { return Ok(false) };
    let decisions = || -> Result<usize> {
        Ok(Papers::read(project)?.find(id).map_or(0, |(_, brief)| brief.decisions().len()))
    };
    let before = decisions()?;
    match commands::obey(&session) {
        Err(error) if must_wait(project, &error) => return Err(error),
        // A token that may not read comments has its alert from watch.
        _ => reviews::send_back(&session, id)?,
    }
    Ok(decisions()? != before)
}

/// Whether the error is an outage that the night must wait out. Where briefs do not go through the
/// forge, they can do without its comments.
fn must_wait(project: &Project, error: &anyhow::Error) -> bool {
    let needs_forge = project.pulls().is_some() || project.config.issues.is_some();
    needs_forge && relay_http::is_passing(error)
}

/// Keeps the alerts of one kind of reading.
fn alert_on(project: &Project, what: &str, read: Result<Vec<Alarm>>) -> Result<()> {
    let alarms = match read {
        Ok(alarms) => alarms,
        Err(error) if must_wait(project, &error) => return Err(error),
        Err(error) => {
            let advice =
                project.forge.as_ref().map(|forge| forge.token_advice()).unwrap_or_default();
            let text = format!(
                "Relay cannot keep up with {what} on the forge: {error:#}\nIf the token is the cause, {advice}."
            );
            vec![Alarm::normal("failing", text)]
        }
    };
    project.set_alarms(&format!("forge {what}"), &alarms)
}
