//! The backup role: takes a snapshot, prunes old ones, and mirrors the rest. It needs no remote,
//! and runs whatever switch is set.
//!
//! It never writes to the owner's repository. Start reading at [`Backup`].

mod commands;

use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use relay_git::Limit;
use relay_project::{Alarm, Switch};
use relay_role::{NextWake, PassContext, Role};
use relay_snapshot::Store;

pub use crate::commands::{list, restore, verify};

/// How long one step may take. The first snapshot of a large repository copies all its history.
const STEP_TIMEOUT: Duration = Duration::from_mins(30);

/// The role that takes snapshots.
pub struct Backup;

impl Role for Backup {
    fn name(&self) -> &'static str {
        "backup"
    }

    fn on_timer(&self) -> bool {
        true
    }

    fn pass(&mut self, context: &PassContext) -> Result<NextWake> {
        let project = context.project;
        let store = Store::new(&project.backup_dir());
        context.doing("taking a snapshot");
        context.allow(STEP_TIMEOUT);
        let builds: Vec<_> =
            project.build_pool().list().into_iter().map(|build| (build.name, build.path)).collect();
        let taken = store.take(&project.checkout, &builds, Some(project.git()))?;
        if taken.new {
            let gaps = if taken.gaps.is_empty() {
                String::new()
            } else {
                format!(", without {}", taken.gaps.join("; "))
            };
            context.record_event("backup", None, &format!("took snapshot {}{gaps}", taken.id));
        }
        prune(context, &store)?;
        let next = Utc::now() + project.config.backup.every;
        if let Some(url) = &project.config.backup.mirror {
            mirror(context, &store, url)?;
        }
        Ok(NextWake::Until(next, "waiting for the next snapshot".into()))
    }
}

fn prune(context: &PassContext, store: &Store) -> Result<()> {
    let keep = context.project.config.backup.keep;
    let now = Utc::now();
    context.allow(STEP_TIMEOUT);
    // Pruning rewrites the whole store. So it waits until the oldest snapshot is overdue by a
    // thirtieth of `keep`, and then drops several at once.
    let age = store.oldest()?.and_then(|time| (now - time).to_std().ok());
    let pruned = if age > Some(keep + keep / 30) { store.prune(keep, now)? } else { 0 };
    if pruned > 0 {
        context.record_event(
            "prune",
            None,
            &format!("dropped {} older than backup.keep", commands::count(pruned, "snapshot")),
        );
    }
    store.compact()
}

/// Pushes to the mirror. A failure raises an alert but does not fail the pass, since the snapshot
/// was taken.
fn mirror(context: &PassContext, store: &Store, url: &str) -> Result<()> {
    let project = context.project;
    let cancel = || context.ending() || project.switch() == Some(Switch::Stop);
    if cancel() {
        return Ok(());
    }
    context.doing("pushing to the mirror");
    // Git reads an address as a path if it has no colon before its first slash.
    let is_path = !url.split('/').next().unwrap_or_default().contains(':');
    let url = if is_path {
        project.checkout.join(url).to_string_lossy().into_owned()
    } else {
        url.into()
    };
    let failure = store.mirror(&url, Limit { timeout: STEP_TIMEOUT, cancel: &cancel }).err();
    if cancel() {
        return Ok(());
    }
    let failure = failure.map(|error| {
        format!("Snapshots are safe on this machine, but are not mirrored: {error:#}")
    });
    if let Some(text) = &failure {
        context.record_event("mirror", None, text);
    }
    project.set_alarms("mirror", failure.map(|text| Alarm::normal("push", text)).as_slice())
}
