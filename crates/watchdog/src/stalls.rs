//! Finds work that makes no progress although nothing holds it back. All such stalls share one
//! alarm.

use std::time::Duration;

use relay_alerts::{Level, Open};
use relay_config::Config;
use relay_home::Liveness;
use relay_project::Alarm;
use relay_protocol::BriefId;
use relay_role::local_time;
use relay_status::{Queue, Stage, span};

use crate::judge::{FAMILY, Observations, Symptom};

pub(crate) fn symptoms(seen: &Observations, config: &Config) -> Vec<Symptom> {
    let facts = &seen.facts;
    let Ok(queue) = &facts.queue else { return Vec::new() };
    let stages = facts.stages();
    let mut stalls = Vec::new();
    if let Some((id, role)) = queue.turn() {
        let waiting =
            stages.iter().find(|(_, stage)| *stage == Stage::Passed).map(|(item, _)| &item.id);
        stalls.extend(slot(seen, config, queue, id, role, waiting));
    }
    for (item, stage) in stages.iter().filter(|(_, stage)| stage.turn(queue).is_some()) {
        let (what, may_wait) = match stage {
            Stage::Dropped => ("was handed in, and nobody takes it", false),
            Stage::Ready => ("is OPEN, and nobody takes it", true),
            Stage::Starting | Stage::Died => ("has no build running, and nobody starts one", true),
            Stage::Built => ("has been built, and nobody records the result", false),
            Stage::Passed => ("has passed, and nobody gives it the free slot", true),
            _ => continue,
        };
        let id = &item.id;
        let ledger = &item.brief.ledger;
        let progress_key = format!("{id} {stage:?} {} {:?}", ledger.attempts, ledger.build);
        let mut stall = stall(
            seen,
            "watch",
            format!("#{id} {what}"),
            progress_key,
            config.watchdog.silent_after,
        );
        // While a build runs, watch's heartbeat describes that build, and not what holds up the
        // next one.
        stall.explained |= may_wait && facts.alerts.iter().any(holds_briefs_back);
        stalls.extend(if may_wait { unless_waiting(seen, "watch", stall) } else { Some(stall) });
    }
    stalls
}

/// Whether the alert is for something that keeps builds from starting.
fn holds_briefs_back(open: &Open) -> bool {
    ["agent:", "target:", "spending:"].iter().any(|family| open.cause.starts_with(family))
}

fn slot(
    seen: &Observations,
    config: &Config,
    queue: &Queue,
    id: &BriefId,
    role: &str,
    waiting: Option<&BriefId>,
) -> Vec<Symptom> {
    let slot = &queue.slot;
    let grace = config.watchdog.silent_after;
    let progress_key = |kind: &str| {
        format!("{kind} {id} {role} {:?} {:?} {:?}", slot.commit, slot.review.is_some(), slot.due)
    };
    let mut stalls = Vec::new();
    if seen.facts.says_of(role, id).is_none() || seen.facts.stated_wait(role).is_some() {
        let what = format!("#{id} holds the slot, and {role} is not at work on it");
        stalls.push(stall(seen, role, what, progress_key("unattended"), grace));
    }
    if let Some(due) = slot.due {
        // The time that the slot allowed itself is counted again while awake, so that sleep or a
        // halt cannot use it up.
        let allowed = slot.written.and_then(|written| (due - written).to_std().ok());
        let what = format!("#{id} holds the slot, and was due to move on by {}", local_time(due));
        let grace = if seen.facts.now > due {
            allowed.unwrap_or_default().max(grace)
        } else {
            // If all that time passes and the due time has still not come, the clock was put back.
            allowed.map_or(Duration::MAX, |allowed| allowed + grace)
        };
        stalls.push(stall(seen, role, what, progress_key("due"), grace));
    }
    if let Some(next) = waiting {
        let waits = match slot.pr {
            Some(_) => config.review_waits_on_forge(),
            None => config.review_waits_without_forge(),
        };
        let longest = longest_turn(config) + waits;
        let what = format!(
            "#{next} has passed, and has waited over {} for the slot, which #{id} holds",
            span(longest)
        );
        stalls.push(stall(seen, role, what, progress_key("queue"), longest));
    }
    stalls.into_iter().filter_map(|stall| unless_waiting(seen, role, stall)).collect()
}

/// An upper bound on the time that a review or a canary can take.
fn longest_turn(config: &Config) -> Duration {
    // A review may run `test` again after a failure, and try the target too.
    let test_runs = config.rules.test_reruns.saturating_mul(4).saturating_add(2).min(1000);
    let mut review = 3 * config.setup_timeout + test_runs * config.test_timeout;
    if config.proof.mode() != relay_config::ProofMode::Off {
        // The proof tests two more trees.
        review *= 2;
    }
    let canary = &config.canary;
    let deploy = canary.deploy_timeout.max(canary.settle.unwrap_or_default());
    review.max(2 * deploy + 3 * canary.watch_for + canary.down_for) + config.watchdog.silent_after
}

/// Drops the stall if the role waits for a known time; each new time restarts the count. A wait
/// with no end stays a stall, unless another alert reports it.
fn unless_waiting(seen: &Observations, role: &str, mut stall: Symptom) -> Option<Symptom> {
    match seen.facts.stated_wait(role) {
        Some(beat) if !beat.stuck => return None,
        Some(beat) => {
            stall.explained |=
                seen.facts.alerts.iter().any(|open| is_alert_about(open, &beat.doing))
        }
        None => {}
    }
    stall.progress_key +=
        &format!(" {:?}", seen.facts.role(role).heartbeat().and_then(|beat| beat.until));
    Some(stall)
}

/// Whether another role's alert is about this wait: it quotes it, or says that the night has
/// stopped.
fn is_alert_about(open: &Open, wait: &str) -> bool {
    !open.cause.starts_with(&format!("{FAMILY}:"))
        && (open.level == Level::Urgent || open.text.contains(wait))
}

fn stall(
    seen: &Observations,
    role: &str,
    what: String,
    progress_key: String,
    grace: Duration,
) -> Symptom {
    let facts = &seen.facts;
    let advice = match facts.role(role) {
        Liveness::Running(beat) => format!("{role} says: {}. See `relay logs {role}`.", beat.doing),
        liveness => {
            let last = liveness
                .heartbeat()
                .map(|beat| format!(", and last ran at {}", local_time(beat.at)));
            format!(
                "{role} is not running{}. Run `relay run`, or check `relay service status`.",
                last.unwrap_or_default()
            )
        }
    };
    // A call that hangs gets an alert of its own. The count goes on, so a call that ends hides
    // nothing.
    let grace = if seen.calls.contains_key(role) { Duration::MAX } else { grace };
    let forbidden = facts.is_halted() || facts.closed_until.is_some() || seen.low_disk;
    let explained = forbidden || seen.is_broken(role) || seen.remote_trouble().is_some();
    Symptom {
        alarm: Alarm::urgent("stalled", format!("{what}.\n{advice}")),
        progress_key,
        grace,
        explained,
    }
}
