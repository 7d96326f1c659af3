//! Probes production between merges.

use std::time::Duration;

use relay_home::Liveness;
use relay_paperwork::Papers;
use relay_probe::Place;
use relay_project::{Project, Switch};
use relay_protocol::Turn;
use relay_role::PassContext;

/// Shared with the reviewer, so that one outage gives one alert.
pub(crate) const FAMILY: &str = "production";

/// The longest wait before the second round of probes, which tells a short fault from an outage.
const RECHECK_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Production {
    /// The canary is judging, or the probes were cut short.
    NotProbed,
    /// The probes pass, or none are set. Either ends an alert that probes raised.
    Healthy,
    /// These probes failed in two rounds in a row.
    Failing(Vec<String>),
}

pub(crate) fn probe(context: &PassContext) -> Production {
    let project = context.project;
    let cancel = || context.ending();
    let settings = &project.config.canary;
    if settings.probes.is_empty() {
        return Production::Healthy;
    }
    if canary_is_judging(project) {
        return Production::NotProbed;
    }
    let dir = project.checkout.clone();
    let env = project.config.command_env();
    let place = Place { dir, marker: project.marker("watchdog"), env };
    // A page for which there is no browser says nothing here. The canary reports it.
    let try_probes = || relay_probe::try_round(&settings.probes, &place, &cancel).0;
    let mut round = try_probes();
    if !round.ok() && context.sleep(settings.interval.min(RECHECK_AFTER), &cancel) {
        round = try_probes();
    }
    match round.ok() {
        true => Production::Healthy,
        // A merge may have landed during the rounds.
        false if round.cancelled || cancel() || canary_is_judging(project) => Production::NotProbed,
        false => Production::Failing(round.failures()),
    }
}

/// Whether the canary is judging a merge, also between a timer's passes. It is false where no
/// verdict can be expected.
fn canary_is_judging(project: &Project) -> bool {
    let able = match project.home.liveness("canary") {
        Liveness::Running(_) => true,
        Liveness::Left(beat) => !beat.follow,
        _ => false,
    };
    able && project.switch() != Some(Switch::Stop)
        && Papers::read(project).is_ok_and(|papers| papers.slot.turn() == Turn::Canary)
}
