use std::time::Duration;

use relay_config::{Canary as Settings, Revision};

use crate::judgement::{Before, Judgement, LiveBuild, MergeJudge, Observation};

fn settings() -> Settings {
    Settings {
        revision: Some(Revision::Command("true".into())),
        deploy_timeout: Duration::from_secs(10),
        down_for: Duration::from_secs(4),
        watch_for: Duration::from_secs(5),
        failures: 3,
        ..Settings::default()
    }
}

/// Plays a round a second, repeating the last, and gives the second of the verdict and the verdict.
///
/// The letter is the live build: Old, Merge, Later or Unreadable, a capital where the probes fail.
/// `-` is offline, and `?` is a round with no browser.
fn play(settings: &Settings, before: Before, script: &str) -> (usize, String) {
    let mut judge = MergeJudge::new(settings, before);
    let rounds = script.chars().chain(script.chars().last().into_iter().cycle()).take(100);
    for (second, round) in rounds.enumerate() {
        let live = match round.to_ascii_lowercase() {
            'o' => LiveBuild::Old,
            'm' => LiveBuild::Ours,
            'l' => LiveBuild::Later,
            _ => LiveBuild::Unreadable,
        };
        let seen = Observation {
            live,
            passed: round.is_lowercase(),
            offline: round == '-',
            blind: round == '?',
        };
        match judge.step(seen, Duration::from_secs(second as u64)) {
            Some(Judgement::Healthy) => {
                return (second, format!("healthy, {} bad", judge.bad_rounds));
            }
            Some(Judgement::Broken(why)) => return (second, format!("broken: {why}")),
            Some(Judgement::Unknown(why)) => return (second, format!("unknown: {why}")),
            None => {}
        }
    }
    (100, "no verdict".into())
}

fn check(settings: &Settings, before: Before, cases: &[(&str, usize, &str, &str)]) {
    for (script, second, kind, reason) in cases {
        let (when, verdict) = play(settings, before, script);
        assert!(
            when == *second && verdict.starts_with(kind) && verdict.contains(reason),
            "{script}: {when} {verdict}"
        );
    }
}

#[test]
fn only_a_build_that_holds_the_merge_is_judged() {
    let cases = [
        ("m", 5, "healthy", "0 bad"),
        ("oooooooom", 13, "healthy", "0 bad"),
        ("OOOOOOOOm", 13, "healthy", "0 bad"),
        ("ooooooooM", 10, "broken", "3 rounds in a row"),
        ("o", 10, "unknown", "a build without the merge"),
        ("O", 10, "unknown", "a build without the merge"),
        ("u", 10, "unknown", "could still not be read"),
        ("mo", 15, "unknown", "had not come back"),
        // Two servers, of which only one has the merge yet.
        ("MoMoM", 4, "broken", "3 rounds"),
    ];
    check(&settings(), Before::Healthy, &cases);
}

#[test]
fn bad_rounds_extend_the_watch_and_flapping_is_counted() {
    let cases = [
        ("mmmmmMMm", 7, "healthy", "2 bad"),
        ("mmmmmM", 7, "broken", ""),
        ("MMmMMm", 5, "healthy", "4 bad"),
    ];
    check(&settings(), Before::Healthy, &cases);
}

#[test]
fn someone_elses_later_commits_leave_the_blame_open() {
    let cases = [
        ("l", 5, "healthy", ""),
        ("mML", 3, "unknown", "someone else's"),
        ("lU", 5, "unknown", "someone else's"),
    ];
    check(&settings(), Before::Healthy, &cases);
}

#[test]
fn a_site_that_is_down_is_reverted_only_while_the_remote_answers() {
    let cases = [
        ("oU", 5, "broken", "no readable revision"),
        ("oUUUm", 9, "healthy", ""),
        ("oooooooooU", 13, "broken", "no readable revision"),
        ("-", 100, "no verdict", ""),
        ("UUU-UUUm", 12, "healthy", ""),
        ("o--------------------om", 27, "healthy", ""),
    ];
    check(&settings(), Before::Healthy, &cases);
}

#[test]
fn a_mend_is_given_time_to_arrive_and_is_never_reverted() {
    let cases = [
        ("UUUUUUUUm", 13, "healthy", ""),
        ("OM", 3, "unknown", "to fix production"),
        ("mU", 5, "unknown", "to fix production"),
        ("U", 10, "unknown", "could still not be read"),
    ];
    check(&settings(), Before::Failing, &cases);
}

#[test]
fn with_no_revision_it_settles_and_watches_three_times_as_long() {
    let blind = Settings { revision: None, ..settings() };
    let cases = [
        ("u", 25, "healthy", "0 bad"),
        ("uUUUu", 25, "healthy", "0 bad"),
        ("uU", 5, "broken", "failed for 4s"),
        ("uuuuuuuuuuuuuuuuuuuuU", 22, "broken", "3 rounds"),
    ];
    check(&blind, Before::Healthy, &cases);
    check(&blind, Before::Failing, &[("U", 12, "unknown", "to fix production")]);
    check(
        &Settings { settle: Some(Duration::from_secs(1)), ..blind },
        Before::Healthy,
        &[("u", 16, "healthy", "")],
    );
}

#[test]
fn a_round_with_no_browser_is_never_a_failure_or_a_pass() {
    let cases = [
        ("?", 2, "unknown", "no browser for 3 rounds"),
        ("MM?MM?m", 6, "healthy", "4 bad"),
        ("m??M", 5, "broken", "3 rounds in a row"),
    ];
    check(&settings(), Before::Healthy, &cases);
}
