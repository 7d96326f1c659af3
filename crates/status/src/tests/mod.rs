//! Headlines and stages from plain values, and the whole on a real checkout.

mod checkout;

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use relay_home::{Heartbeat, Liveness, Progress};
use relay_intake::Item;
use relay_project::Switch;
use relay_protocol::{Brief, BriefId, Problem, Slot};
use unicode_width::UnicodeWidthStr;

use crate::headline::headline;
use crate::rows::BriefRow;
use crate::screen::live_lines;
use crate::{Build, Facts, OverallState, Queue, ROLES, Stage};

fn beat(doing: &str) -> Heartbeat {
    let at = Utc::now();
    let doing = doing.into();
    let boot = String::new();
    let due = Duration::ZERO;
    Heartbeat { pid: 7, at, doing, stuck: false, until: None, left: false, follow: true, boot, due }
}

/// Every role runs and is idle. Each brief is given by its header, and numbered from 1.
fn facts(briefs: &[&str]) -> Facts {
    let item = |(number, header): (u64, &&str)| {
        let brief = Brief::parse(
            "queue/a.md",
            format!("Brief: #{number} — 価格表を直す 🎉\n{header}\n\nDo it.").as_bytes(),
        );
        Item {
            path: format!("queue/{number}.md"),
            id: BriefId::from_number(number),
            brief: brief.unwrap(),
        }
    };
    Facts {
        now: Utc::now(),
        switch: None,
        closed_until: None,
        parallel: 1,
        out_of_money: false,
        machine: "here".into(),
        roles: ROLES.map(|role| (role, Liveness::Running(beat("idle")))).into(),
        builds: Vec::new(),
        queue: Ok(Queue { items: (1..).zip(briefs).map(item).collect(), ..Queue::default() }),
        alerts: Vec::new(),
    }
}

fn queue(facts: &mut Facts) -> &mut Queue {
    facts.queue.as_mut().unwrap()
}

fn build(key: &str, liveness: Liveness) -> Build {
    let stage = "agent".into();
    let action = "Bash: 試験を走らせる ".repeat(20);
    let started = Utc::now();
    let progress = Progress { attempt: 2, stage, action, started, usd: 0.5, ..Progress::default() };
    Build { key: key.into(), liveness, progress: Some(progress), ended: false }
}

fn in_review(facts: &mut Facts) {
    queue(facts).slot = Slot::parse(b"Brief: #1\nBranch: relay/1\nVerification: PASS\n");
}

#[test]
fn the_headline_is_idle_only_when_nothing_is_wrong_or_waiting() {
    type Case = (&'static [&'static str], fn(&mut Facts), OverallState, &'static str);
    let cases: [Case; 18] = [
        (&[], |_| {}, OverallState::Idle, "nothing is queued"),
        (&[], |f| f.roles[0].1 = Liveness::Left(beat("idle")), OverallState::Idle, "not running"),
        (&[], |f| f.roles[0].1 = Liveness::Dead(beat("idle")), OverallState::Dead, "watch died"),
        (
            &[],
            |f| f.roles[2].1 = Liveness::Frozen(beat("idle")),
            OverallState::Frozen,
            "canary gave no sign",
        ),
        (&[], |f| f.queue = Err("never reached".into()), OverallState::Unknown, "never reached"),
        (&[], |f| f.switch = Some(Switch::Stop), OverallState::Stopped, ".stop"),
        (
            &[],
            |f| queue(f).slot = Slot::parse("Halt: canary — it broke".as_bytes()),
            OverallState::Halted,
            "it broke",
        ),
        (
            &[],
            |f| queue(f).problems.push(Problem { file: "x.md".into(), ..Problem::default() }),
            OverallState::Waiting,
            "x.md",
        ),
        (
            &[],
            |f| {
                f.roles[0].1 =
                    Liveness::Running(Heartbeat { stuck: true, ..beat("failing: no disk") })
            },
            OverallState::Waiting,
            "no disk",
        ),
        (
            &[],
            |f| (f.switch, f.roles[0].1) = (Some(Switch::Halt), Liveness::Dead(beat("idle"))),
            OverallState::Halted,
            "watch died",
        ),
        (&[""], |_| {}, OverallState::Waiting, "watch has yet to take up #1"),
        (
            &[""],
            |f| f.roles[0].1 = Liveness::NeverRan,
            OverallState::NotRunning,
            "work waits for watch (#1)",
        ),
        (
            &[""],
            |f| f.builds.push(build("1", Liveness::Running(beat("")))),
            OverallState::Working,
            "building #1",
        ),
        (
            &[""],
            |f| f.builds.push(build("1", Liveness::Frozen(beat("")))),
            OverallState::Frozen,
            "build of #1",
        ),
        (
            &[""],
            |f| {
                f.roles[0].1 = Liveness::Running(Heartbeat {
                    until: Some(f.now + TimeDelta::hours(1)),
                    ..beat("usage limit")
                })
            },
            OverallState::Waiting,
            "usage limit",
        ),
        (&["Status: BLOCKED — red"], |_| {}, OverallState::Waiting, "for you, on #1"),
        (
            &[""],
            |f| {
                in_review(f);
                f.roles[1].1 = Liveness::Running(beat("#1: testing"));
            },
            OverallState::Working,
            "#1 is with reviewer",
        ),
        (
            &[""],
            |f| {
                in_review(f);
                f.roles[1].1 = Liveness::Running(beat("#12: testing"));
            },
            OverallState::Waiting,
            "reviewer has yet",
        ),
    ];
    for (briefs, change, state, why) in cases {
        let mut facts = facts(briefs);
        change(&mut facts);
        let said = headline(&facts);
        assert!(said.state == state && said.why.contains(why), "{said:?} is not {state:?}, {why}");
    }
}

#[test]
fn each_brief_waits_for_what_is_in_its_way() {
    let mut facts =
        facts(&["Owns: a/**", "Owns: a/b.js", "Blocked-by: #1", "", "", "", "Status: DRAFT"]);
    let one = BriefId::from_number(1);
    let later = facts.now + TimeDelta::hours(1);
    facts.parallel = 2;
    facts.builds.push(build("1", Liveness::Running(beat(""))));
    queue(&mut facts).items[3].brief.ledger.retry_at = Some(later);
    let stages: Vec<Stage> = facts.stages().into_iter().map(|(_, stage)| stage).collect();
    let waits = [Stage::Overlaps(one.clone()), Stage::Blockers(vec![one]), Stage::Retry(later)];
    assert_eq!(
        stages,
        [&[Stage::Building], &waits[..], &[Stage::Ready, Stage::Queued, Stage::Parked]].concat()
    );
}

#[test]
fn the_live_area_fits_any_terminal_and_shows_what_moves() {
    let mut facts = facts(&[""; 30]);
    facts.builds.push(build("29", Liveness::Running(beat(""))));
    let rows = BriefRow::all(&facts, &[], &str::to_owned);
    for columns in 0..140 {
        let lines = live_lines(rows.clone(), facts.now, columns, 5);
        assert!(
            lines.len() == 5 && lines.iter().all(|line| line.width() <= columns),
            "{columns}: {lines:?}"
        );
    }
    let lines = live_lines(rows, facts.now, 100, 5);
    assert!(
        lines[0].starts_with("#29  価格表を直す 🎉  agent   attempt 2  0s  $0.50  Bash: 試験"),
        "{}",
        lines[0]
    );
    assert_eq!(lines[4], "+26 more");
}

#[test]
fn a_held_brief_keeps_no_other_from_its_files() {
    let held = "Status: WAITING — held: no CI; `relay approve 1` lets it through\nBranch: relay/1";
    let facts = facts(&[&format!("{held}\nOwns: a/**"), "Owns: a/b.js"]);
    let stages: Vec<Stage> = facts.stages().into_iter().map(|(_, stage)| stage).collect();
    assert_eq!(stages, [Stage::Parked, Stage::Ready]);
}
