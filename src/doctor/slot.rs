//! Whether the slot is what limits the night, going by the briefs that last went through it.

use std::collections::HashMap;

use chrono::{DateTime, TimeDelta, Utc};
use relay_config::Config;
use relay_home::Event;
use relay_project::Project;

use super::Finding;

/// How many of the latest briefs count, and with how few nothing is said.
const LATEST: usize = 50;
const FEWEST: usize = 5;
/// A shorter wait limits no night.
const NOTICEABLE: TimeDelta = TimeDelta::minutes(2);

/// The times of one attempt.
#[derive(Clone, Copy, Debug)]
struct Turn {
    started: DateTime<Utc>,
    passed: DateTime<Utc>,
    reviewed: DateTime<Utc>,
}

pub(super) fn check(project: &Project) -> Vec<Finding> {
    Vec::from_iter(advice(&turns(&project.home.events()), &project.config).map(Finding::Warning))
}

fn turns(events: &[Event]) -> Vec<Turn> {
    let mut started = HashMap::new();
    let mut passed = HashMap::new();
    let mut turns = Vec::new();
    for event in events {
        match (event.role.as_str(), event.kind.as_str()) {
            ("watch", "started") => drop(started.insert(&event.brief, event.time)),
            ("watch", "passed") => drop(passed.insert(&event.brief, event.time)),
            ("reviewer", _) => {
                let times = passed.remove(&event.brief).zip(started.get(&event.brief));
                let turn = |(passed, &started)| Turn { started, passed, reviewed: event.time };
                turns.extend(times.map(turn));
            }
            _ => {}
        }
    }
    turns.split_off(turns.len().saturating_sub(LATEST))
}

fn advice(turns: &[Turn], config: &Config) -> Option<String> {
    // A change waits until the one before it has been reviewed.
    let wait = |pair: &[Turn]| (pair[0].reviewed - pair[1].passed).max(TimeDelta::zero());
    let wait = median(turns.windows(2).map(wait).collect())?;
    let build = median(turns.iter().map(|turn| turn.passed - turn.started).collect())?;
    if turns.len() < FEWEST || wait < build.max(NOTICEABLE) {
        return None;
    }
    let mut remedies = Vec::new();
    if config.review.preview.is_none() {
        remedies.push(format!("raise `review.ahead` from {}", config.review_ahead));
    } else {
        remedies
            .push("use `review.serve` with `review.ahead`, in place of `review.preview`".into());
    }
    if !config.canary.probes.is_empty() {
        remedies.push("shorten the canary's watch, or use `deliver: integrate`".into());
    }
    Some(format!(
        "the slot limits the night: a change waits {} min for it, after a build of {} min. More \
         `parallel` will not help; {}",
        wait.num_minutes(),
        build.num_minutes(),
        remedies.join("; or ")
    ))
}

fn median(mut times: Vec<TimeDelta>) -> Option<TimeDelta> {
    times.sort();
    times.get(times.len() / 2).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Eight briefs that are built together in five minutes, and reviewed one after another.
    fn advice_with_reviews_of(seconds: i64) -> Option<String> {
        let event = |brief: i64, at: i64, role: &str, kind: &str| Event {
            time: DateTime::from_timestamp(at, 0).unwrap(),
            role: role.into(),
            kind: kind.into(),
            brief: Some(brief.to_string()),
            text: String::new(),
        };
        let built = (1..=8)
            .flat_map(|n| [event(n, 0, "watch", "started"), event(n, 300, "watch", "passed")]);
        let reviewed = (1..=8).map(|n| event(n, 300 + n * seconds, "reviewer", "landed"));
        advice(&turns(&built.chain(reviewed).collect::<Vec<_>>()), &Config::default())
    }

    #[test]
    fn the_slot_is_blamed_only_when_changes_wait_longer_than_they_take_to_build() {
        let advice = advice_with_reviews_of(120).unwrap();
        assert!(advice.contains("waits 8 min for it, after a build of 5 min"), "{advice}");
        assert!(advice.ends_with("raise `review.ahead` from 1"), "{advice}");
        assert_eq!(advice_with_reviews_of(20), None);
    }
}
