//! Each alarm, beside the controls that differ from it in one fact.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use relay_alerts::{Level, Open};
use relay_config::Config;
use relay_home::{Heartbeat, Liveness};
use relay_intake::Item;
use relay_project::{Alarm, Switch};
use relay_protocol::{Brief, BriefId, Halt, Slot, Status, Verified};
use relay_status::{Build, Facts, Queue, ROLES};

use crate::disk::recovery_floor;
use crate::errors::kind_of;
use crate::judge::{Assessment, History, Observations, judge};
use crate::production::Production;
use crate::remote::{Contact, Wait};

const MINUTE: Duration = Duration::from_mins(1);
const HOUR: TimeDelta = TimeDelta::hours(1);
const WATCH: usize = 0;
const REVIEWER: usize = 1;
const BACKUP: usize = 4;

type Change = fn(&mut Observations);

fn beat(doing: &str) -> Heartbeat {
    let at = Utc::now();
    let doing = doing.into();
    let boot = "boot".into();
    Heartbeat {
        pid: 7,
        at,
        doing,
        stuck: false,
        until: None,
        left: false,
        follow: true,
        boot,
        due: 3 * MINUTE,
    }
}

fn running(doing: &str) -> Liveness {
    Liveness::Running(beat(doing))
}

fn stuck(doing: &str) -> Liveness {
    Liveness::Running(Heartbeat { stuck: true, ..beat(doing) })
}

fn waiting(time: TimeDelta) -> Liveness {
    Liveness::Running(Heartbeat { until: Some(Utc::now() + time), ..beat("usage limit") })
}

fn signalled() -> Liveness {
    Liveness::Left(Heartbeat { left: true, ..beat("idle") })
}

fn timer(doing: &str) -> Liveness {
    Liveness::Left(Heartbeat { left: true, follow: false, ..beat(doing) })
}

impl Observations {
    fn calm() -> Self {
        let facts = Facts {
            now: Utc::now(),
            switch: None,
            closed_until: None,
            parallel: 1,
            out_of_money: false,
            machine: "here".into(),
            roles: ROLES.map(|role| (role, running("idle"))).into(),
            builds: Vec::new(),
            queue: Ok(Queue::default()),
            alerts: Vec::new(),
        };
        Self {
            last_backup: Some(facts.now),
            facts,
            awake: Duration::ZERO,
            boot: "boot".into(),
            remote: Contact::Answered,
            calls: Default::default(),
            low_disk: false,
            production: Production::Healthy,
            undelivered: None,
            failing_sinks: Vec::new(),
        }
    }

    fn queue(&mut self) -> &mut Queue {
        self.facts.queue.as_mut().unwrap()
    }

    fn set(&mut self, role: usize, liveness: Liveness) -> &mut Self {
        self.facts.roles[role].1 = liveness;
        self
    }

    /// Adds an OPEN brief with the next number.
    fn brief(&mut self) -> &mut Brief {
        let items = &mut self.queue().items;
        let id = BriefId::from_number(items.len() as u64 + 1);
        let mut brief = Brief::default();
        brief.id = Some(id.clone());
        items.push(Item { path: format!("queue/{id}.md"), id, brief });
        &mut items.last_mut().unwrap().brief
    }

    fn open_brief(&mut self) -> &mut Self {
        self.brief();
        self
    }

    fn build(&mut self, liveness: Liveness) -> &mut Self {
        let key = self.brief().id.clone().unwrap().key();
        self.facts.builds.push(Build { key, liveness, progress: None, ended: false });
        self
    }

    fn review(&mut self, doing: &str) -> &mut Self {
        self.queue().slot = Slot::parse(b"Brief: #1\nBranch: relay/1\nVerification: PASS\n");
        self.open_brief().set(REVIEWER, running(doing))
    }

    fn due(&mut self, minutes: i64) {
        let now = self.facts.now;
        (self.queue().slot.written, self.queue().slot.due) =
            (Some(now), Some(now + TimeDelta::minutes(minutes)));
    }

    fn halt(&mut self, role: &str) {
        self.queue().slot.halts.push(Halt { role: role.into(), cause: "a cause".into() });
    }

    fn alert(&mut self, cause: &str, level: Level, text: &str) {
        self.facts.alerts.push(Open {
            cause: cause.into(),
            level,
            text: text.into(),
            since: Utc::now(),
        });
    }

    /// A pass each minute, while backups are taken and `each` happens. Gives the last verdict.
    fn after(mut self, minutes: u32, each: Change) -> Assessment {
        let config = Config::default();
        let backed_up = self.last_backup == Some(self.facts.now);
        let mut verdict = judge(&self, &config, &History::default());
        for _ in 0..minutes {
            self.awake += MINUTE;
            self.facts.now += MINUTE;
            self.last_backup = if backed_up { Some(self.facts.now) } else { self.last_backup };
            each(&mut self);
            verdict = judge(&self, &config, &verdict.history);
        }
        verdict
    }
}

fn with(changes: &[Change]) -> Observations {
    let mut seen = Observations::calm();
    changes.iter().for_each(|change| change(&mut seen));
    seen
}

fn raised(verdict: Assessment) -> Vec<Alarm> {
    [verdict.alarms, verdict.production.unwrap_or_default()].concat()
}

/// The fault raises one alarm with these words after `minutes` and no sooner; with any one control,
/// it raises none.
#[track_caller]
fn check(fault: Change, minutes: u32, words: &str, controls: &[Change]) {
    let verdict = with(&[fault]).after(minutes, |_| {});
    assert!(!verdict.is_healthy);
    let alarms = raised(verdict);
    assert!(alarms.len() == 1 && alarms[0].text.contains(words), "{alarms:?}");
    if let Some(sooner) = minutes.checked_sub(1) {
        assert_eq!(raised(with(&[fault]).after(sooner, |_| {})), []);
    }
    for (number, control) in controls.iter().enumerate() {
        assert_eq!(
            raised(with(&[fault, *control]).after(minutes + 10, |_| {})),
            [],
            "control {number}"
        );
    }
}

const HALT: Change = |s| s.facts.switch = Some(Switch::Halt);
const FORBIDDEN: [Change; 5] = [
    HALT,
    |s| s.facts.switch = Some(Switch::Stop),
    |s| s.halt("watch"),
    |s| s.facts.closed_until = Some(s.facts.now + HOUR),
    |s| s.low_disk = true,
];

#[test]
fn calm_a_long_build_and_a_deliberate_stop_are_well() {
    let stopped: Change = |s| {
        s.facts.roles = ROLES.map(|role| (role, signalled())).into();
        s.last_backup = None;
    };
    let cases: [Change; 5] = [
        |_| {},
        |s| _ = s.build(running("")),
        HALT,
        stopped,
        |s| s.alert("brief:1", Level::Normal, "blocked"),
    ];
    for case in cases {
        let verdict = with(&[case]).after(600, |_| {});
        assert!(verdict.is_healthy && raised(verdict).is_empty());
    }
    assert!(
        !with(&[|s| s.alert("halt:canary", Level::Urgent, "halted")]).after(0, |_| {}).is_healthy
    );
}

#[test]
fn dead_and_frozen_processes() {
    let controls: [Change; 3] =
        [HALT, |s| _ = s.set(WATCH, signalled()), |s| _ = s.set(WATCH, timer("idle"))];
    check(|s| _ = s.set(WATCH, Liveness::Dead(beat("idle"))), 3, "watch: dead", &controls);
    check(
        |s| s.set(WATCH, Liveness::Frozen(beat("idle"))).awake = 4 * MINUTE,
        0,
        "watch: frozen",
        &controls,
    );
    let rebooted: Change = |s| {
        s.set(WATCH, Liveness::Dead(beat("idle")));
        s.boot = "another".into();
        s.awake = 4 * MINUTE;
    };
    check(rebooted, 3, "watch: dead", &[]);
    let all: Change = |s| {
        s.review("").open_brief().facts.roles =
            ROLES.map(|role| (role, Liveness::Dead(beat("")))).into()
    };
    check(all, 3, "watch, reviewer, canary, backup: dead", &[HALT]);
    let thawed: Change = |s| s.facts.builds[0].liveness = running("");
    check(|s| _ = s.build(Liveness::Frozen(beat(""))), 0, "build of #1 is frozen", &[HALT, thawed]);
}

#[test]
fn an_open_brief_that_nobody_takes() {
    let controls: [Change; 10] = [
        |s| _ = s.build(running("")),
        |s| s.queue().items[0].brief.status = Status::Blocked("red".into()),
        |s| s.queue().items[0].brief.blocked_by.push(BriefId::from_number(9)),
        |s| s.queue().items[0].brief.ledger.retry_at = Some(Utc::now() + HOUR),
        |s| {
            s.build(running("")).facts.parallel = 2;
            s.queue().items.iter_mut().for_each(|item| item.brief.owns.push("src/**".into()));
        },
        |s| s.facts.out_of_money = true,
        |s| _ = s.set(WATCH, waiting(HOUR)),
        |s| s.set(WATCH, stuck("log in")).alert("other:login", Level::Normal, "Please log in"),
        |s| s.alert("agent:paused", Level::Urgent, "paused"),
        |s| s.alert("failing watch:pass", Level::Urgent, "failing"),
    ];
    let words = "#1 is OPEN, and nobody takes it";
    check(|s| _ = s.open_brief(), 3, words, &[&controls[..], &FORBIDDEN].concat());
    check(
        |s| _ = s.open_brief().open_brief().set(WATCH, signalled()),
        3,
        "watch is not running",
        &FORBIDDEN,
    );
    check(|s| _ = s.open_brief().set(WATCH, waiting(-HOUR)), 3, words, &[]);
    check(
        |s| s.open_brief().set(WATCH, stuck("no way")).alert("brief:9", Level::Normal, "red"),
        3,
        "no way",
        &[],
    );
    check(
        |s| s.open_brief().queue().dropped.push(BriefId::from_number(1)),
        3,
        "was handed in",
        &FORBIDDEN,
    );
    check(|s| s.build(signalled()).facts.builds[0].ended = true, 3, "nobody records", &FORBIDDEN);
    check(
        |s| _ = s.build(Liveness::Dead(beat(""))),
        3,
        "no build running",
        &[|s| _ = s.set(WATCH, waiting(HOUR))],
    );
}

#[test]
fn timers_are_fine_while_work_gets_taken() {
    let queued: Change = |s| (0..20).for_each(|_| _ = s.open_brief().set(WATCH, timer("idle")));
    assert_eq!(raised(with(&[queued]).after(15, |s| _ = s.queue().items.remove(0))), []);
    check(queued, 3, "#1 is OPEN", &[]);
    let failing: Change = |s| _ = s.open_brief().set(WATCH, timer("failing: push refused"));
    check(failing, 3, "watch cannot do its work: push refused", &[HALT]);
}

#[test]
fn a_slot_that_does_not_move() {
    let controls: [Change; 3] = [
        |s| _ = s.set(REVIEWER, running("#1: testing")),
        |s| _ = s.set(REVIEWER, waiting(HOUR)),
        |s| s.set(REVIEWER, stuck("#1 waits")).alert("production:down", Level::Urgent, "down"),
    ];
    check(
        |s| _ = s.review("#12: testing"),
        3,
        "reviewer is not at work",
        &[&controls[..], &FORBIDDEN].concat(),
    );
    check(
        |s| s.review("#1: testing").due(10),
        11,
        "was due",
        &[&[(|s| s.due(60)) as Change], &FORBIDDEN[..]].concat(),
    );
    check(
        |s| s.brief().ledger.verified = Some(Verified::default()),
        3,
        "the free slot",
        &FORBIDDEN,
    );
    let behind: Change =
        |s| s.review("#1: testing").brief().ledger.verified = Some(Verified::default());
    check(behind, 228, "#2 has passed, and has waited", &FORBIDDEN);
}

#[test]
fn sleep_counts_towards_nothing() {
    let busy: Change = |s| {
        s.review("#1: testing").open_brief().due(10);
        s.last_backup = Some(s.facts.now - HOUR);
        s.undelivered = Some(s.facts.now);
    };
    assert_eq!(raised(with(&[busy]).after(2, |s| s.facts.now += HOUR * 8)), []);
    assert_eq!(raised(with(&[busy]).after(13, |_| {})).len(), 3);
}

#[test]
fn the_remote_backups_and_the_outbox() {
    let away: Change = |s| {
        s.open_brief().set(WATCH, timer("failing: no route")).remote =
            Contact::Failed("no route".into())
    };
    check(away, 3, "cannot reach its paperwork", &[HALT, |s| _ = s.set(WATCH, running("idle"))]);
    let controls: [Change; 3] = [
        |s| s.last_backup = Some(s.facts.now),
        |s| _ = s.set(BACKUP, signalled()),
        |s| s.alert("failing backup:pass", Level::Urgent, "failing"),
    ];
    check(
        |s| s.last_backup = Some(s.facts.now - HOUR),
        13,
        "Backups are not being taken",
        &controls,
    );
    check(
        |s| s.undelivered = Some(s.facts.now),
        3,
        "not been delivered",
        &[|s| s.undelivered = None],
    );
}

#[test]
fn failing_production() {
    const SICK: Change = |s| s.production = Production::Failing(vec!["status 500".into()]);
    check(SICK, 0, "status 500", &[|s| s.production = Production::NotProbed, |s| s.halt("canary")]);
    assert_eq!(raised(with(&[SICK, HALT]).after(0, |_| {})).len(), 1);
    assert_eq!(
        raised(with(&[|s| s.halt("canary")]).after(1, SICK)).len(),
        1,
        "a second outage is news"
    );
    let offline: Change = |s| {
        SICK(s);
        s.remote = Contact::Failed("no route".into());
    };
    check(offline, 3, "may be offline", &[]);
}

#[test]
fn an_open_alert_lasts_as_long_as_its_cause() {
    let open: Change = |s| s.alert("watchdog:stalled", Level::Urgent, "stalled");
    assert_eq!(raised(with(&[open, |s| _ = s.open_brief()]).after(0, |_| {})).len(), 1);
    let over = with(&[open]).after(0, |_| {});
    assert!(over.is_healthy && over.alarms.is_empty());
}

#[test]
fn a_low_disk_needs_a_margin_to_recover() {
    assert_eq!(recovery_floor(1000), 1100);
    assert_eq!(recovery_floor(u64::MAX), u64::MAX);
}

#[test]
fn numbers_and_ids_make_no_new_kind_of_error() {
    let kind = kind_of("#6: cannot push 3fa9c01 from /x/.tmpAbCdEf after 1.5s");
    assert_eq!(kind, kind_of("#71: cannot push deadbeef from /x/.tmpZ9 after 300ms"));
    assert_ne!(kind, kind_of("#6: cannot fetch 3fa9c01 from /x/.tmpAbCdEf after 1.5s"));
}

#[test]
fn a_transfer_that_hangs_is_an_alarm_though_every_role_beats() {
    let controls: [Change; 3] = [
        HALT,
        |s| s.remote = Contact::Pending { silent_for: Duration::from_secs(1) },
        |s| s.alert("failing watch:pass", Level::Urgent, "failing"),
    ];
    let hung: Change = |s| s.open_brief().remote = Contact::Pending { silent_for: 3 * MINUTE };
    check(hung, 0, "The remote has not answered for 3", &controls);
}

#[test]
fn a_look_waits_until_the_silence_is_an_alarm_and_never_over_a_minute() {
    let length = |silent_for: u64, limit: u64| {
        let began = 60 * MINUTE;
        let wait = Wait { began, silent_since: began - Duration::from_secs(silent_for) };
        (0..)
            .find(|&second| {
                wait.is_over(began + Duration::from_secs(second), Duration::from_secs(limit))
            })
            .unwrap()
    };
    assert_eq!([length(0, 4), length(9, 4)], [4, 4]);
    assert_eq!(
        [length(0, 180), length(150, 180), length(179, 180), length(500, 180)],
        [60, 30, 3, 60]
    );
}

#[test]
fn a_call_that_hangs_is_no_freeze_and_its_alert_lasts_while_the_role_fails() {
    const IN_CALL: Change = |s| {
        s.set(REVIEWER, Liveness::Frozen(beat("#1: merging"))).awake = 4 * MINUTE;
        s.calls.insert("reviewer", "GitHub".into());
    };
    check(
        IN_CALL,
        0,
        "reviewer has had no answer from GitHub",
        &[HALT, |s| _ = s.set(REVIEWER, running(""))],
    );
    let stopped: Change = |s| IN_CALL(s.set(WATCH, Liveness::Frozen(beat("idle"))));
    check(stopped, 0, "watch: frozen", &[]);
    check(
        |s| _ = s.open_brief(),
        3,
        "nobody takes it",
        &[|s| _ = s.calls.insert("watch", "GitHub".into())],
    );
    let open: Change = |s| s.alert(relay_role::SILENCE_ALERTS[1], Level::Urgent, "no answer");
    let failing: Change = |s| _ = s.set(REVIEWER, stuck("failing: GitHub does not answer"));
    assert_eq!(raised(with(&[open, failing]).after(0, |_| {})).len(), 1);
    assert_eq!(raised(with(&[open]).after(0, |_| {})), []);
}

#[test]
fn heartbeats_that_a_full_disk_kept_back_are_no_freeze() {
    let frozen: Change = |s| {
        s.set(WATCH, Liveness::Frozen(beat("idle"))).build(Liveness::Frozen(beat(""))).awake =
            4 * MINUTE
    };
    let full: Change = |s| s.low_disk = true;
    assert_eq!(raised(with(&[frozen, full]).after(10, |_| {})), []);
    assert_eq!(raised(with(&[frozen, full]).after(2, |s| s.low_disk = false)), []);
    assert_eq!(raised(with(&[frozen, full]).after(3, |s| s.low_disk = false)).len(), 2);
}

#[test]
fn a_slot_falls_due_though_the_clock_was_put_back() {
    let put_back: Change = |s| {
        s.review("#1: testing").due(10);
        s.facts.now -= HOUR * 8;
        s.last_backup = Some(s.facts.now);
    };
    check(put_back, 13, "was due", &[|s| s.due(60)]);
}
