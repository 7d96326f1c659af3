use std::time::Duration;

use chrono::DateTime;
use relay_agent::Ending;
use relay_config::Config;
use relay_forge::Queue;
use relay_pr_gate::GateDecision;
use relay_protocol::{BriefId, Review};

use crate::opinion::{AgentWait, wait_after};
use crate::production::quiet_retry;
use crate::verdict::{AfterGate, AfterQueue, QueueFacts, after_gate, after_queue};

#[test]
fn only_a_named_commit_that_nothing_refuses_is_examined() {
    let commit = Some("abc1234");
    let refuse = GateDecision::Refuse("red".into());
    let wait = GateDecision::Wait("CI".into());
    let hold = GateDecision::Hold(vec!["scope".into()]);
    assert_eq!(after_gate(&refuse, commit, Some("no")), AfterGate::RefusedByGate("red".into()));
    assert_eq!(
        after_gate(&wait, commit, Some("no")),
        AfterGate::Unmergeable(format!("{}no", Review::OUTSIDE))
    );
    assert_eq!(after_gate(&wait, None, None), AfterGate::Wait("CI".into()));
    assert!(matches!(after_gate(&GateDecision::Pass, None, None), AfterGate::Unmergeable(_)));
    assert_eq!(after_gate(&GateDecision::Pass, commit, None), AfterGate::Examine(vec![]));
    assert_eq!(after_gate(&hold, commit, None), AfterGate::Examine(vec!["scope".into()]));
}

#[test]
fn an_agent_that_cannot_work_is_waited_for_and_one_that_ran_is_not() {
    let now = DateTime::UNIX_EPOCH;
    let poll = Duration::from_secs(30);
    let wait = |ending| wait_after(&ending, &BriefId::from_number(1), poll, now);
    assert!(matches!(
        wait(Ending::Outage("down".into())),
        Some((until, AgentWait::WithAlert(_))) if until == now + poll
    ));
    assert!(matches!(
        wait(Ending::NoCredit("none".into())),
        Some((until, AgentWait::WithAlert(_))) if until == now + 4 * poll
    ));
    assert!(wait(Ending::Finished).is_none());
    assert!(wait(Ending::OverBudget).is_none());
}

#[test]
fn an_outage_is_probed_quietly_until_it_has_lasted_too_long() {
    let settings = Config::parse("{}", &Default::default()).unwrap().canary;
    let began = DateTime::UNIX_EPOCH;
    assert_eq!(quiet_retry(&settings, began, began), Some(began + settings.interval));
    assert_eq!(quiet_retry(&settings, began, began + settings.down_for), None);
}

#[test]
fn leaving_the_merge_queue_fails_a_change_only_when_nobody_objected_or_stopped_it() {
    let plain = QueueFacts::default();
    assert!(matches!(after_queue(&Queue::Dropped, plain), AfterQueue::Verdict(Review::Fail(_))));
    let objected = QueueFacts { objected: true, ..plain };
    assert_eq!(after_queue(&Queue::Dropped, objected), AfterQueue::ReviewAgain);
    assert_eq!(after_queue(&Queue::Withdrawn, plain), AfterQueue::ReviewAgain);
    let late = QueueFacts { timed_out: true, ..plain };
    assert!(matches!(after_queue(&Queue::Withdrawn, late), AfterQueue::Verdict(Review::Hold(_))));
    let halted = QueueFacts { stopped: true, ..late };
    assert_eq!(after_queue(&Queue::Withdrawn, halted), AfterQueue::Stopped);
}
