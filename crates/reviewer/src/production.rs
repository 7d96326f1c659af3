//! Probes production before a merge, so that the canary never blames a merge for an earlier outage.

use std::path::PathBuf;
use std::time::Duration;

use chrono::{DateTime, Utc};
use relay_config::{Canary, Config, Deliver};
use relay_home::Home;
use relay_probe::Place;
use relay_project::Alarm;
use relay_protocol::BriefId;
use relay_role::{NextWake, PassContext};

use crate::{NoResult, ReviewResult};

/// The longest wait before a failed round is tried again, to tell a blip from an outage.
const BLIP: Duration = Duration::from_secs(2);

/// Whether the canary will watch what lands.
pub(crate) fn is_watched(config: &Config) -> bool {
    config.deliver == Deliver::Merge && !config.canary.probes.is_empty()
}

/// The first probe that fails, twice running. A pass ends the outage's alert.
pub(crate) fn failure(context: &PassContext) -> ReviewResult<Option<String>> {
    let project = context.project;
    let cancel = || context.interrupted();
    let settings = &project.config.canary;
    let place = Place {
        dir: project.checkout.clone(),
        marker: project.marker("review"),
        env: project.config.command_env(),
    };
    if is_watched(&project.config) {
        // A page for which there is no browser says nothing here. The canary reports it.
        let try_probes = || relay_probe::try_round(&settings.probes, &place, &cancel).0;
        let mut round = try_probes();
        if !round.ok() && context.sleep(settings.interval.min(BLIP), &cancel) {
            round = try_probes();
        }
        if round.cancelled || cancel() {
            return Err(NoResult::Interrupted);
        }
        if let Some(failure) = round.failures().into_iter().next() {
            return Ok(Some(project.redact(&failure)));
        }
        project.set_alarms("production", &[])?;
    }
    relay_home::remove_file(&outage_file(&project.home))?;
    Ok(None)
}

/// Goes on only if production passes its probes.
pub(crate) fn require_health(context: &PassContext, id: &BriefId) -> ReviewResult<()> {
    let Some(failure) = failure(context)? else { return Ok(()) };
    let project = context.project;
    let now = Utc::now();
    let known: Option<DateTime<Utc>> =
        relay_home::read_json(&outage_file(&project.home)).filter(|since| *since <= now);
    if known.is_none() {
        relay_home::write_json(&outage_file(&project.home), &now)?;
    }
    let what = format!("#{id} waits, since production fails its probes without it ({failure})");
    if let Some(next) = quiet_retry(&project.config.canary, known.unwrap_or(now), now) {
        return Err(NoResult::NextWake(NextWake::Until(next, what)));
    }
    let text =
        format!("{what}. Fix production; or, if this brief fixes it, run `relay approve {id}`.");
    project.set_alarms("production", &[Alarm::urgent("down", &text)])?;
    Err(NoResult::NextWake(NextWake::Stuck(text)))
}

/// When to probe again with no alert. `None` once the outage has lasted for `canary.down_for`.
pub(crate) fn quiet_retry(
    settings: &Canary,
    down_since: DateTime<Utc>,
    now: DateTime<Utc>,
) -> Option<DateTime<Utc>> {
    (now < down_since + settings.down_for).then(|| now + settings.interval)
}

/// With nothing to review, still notices the end of an outage, so that its alert ends too.
pub(crate) fn look_again(context: &PassContext) -> ReviewResult<()> {
    let project = context.project;
    if outage_file(&project.home).exists() && project.switch().is_none() {
        failure(context)?;
    }
    Ok(())
}

/// Holds the time at which the probes began to fail. It is a file because a timer runs each pass as
/// a new process.
fn outage_file(home: &Home) -> PathBuf {
    home.path("outage.json")
}
