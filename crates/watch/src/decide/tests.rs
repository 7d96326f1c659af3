mod any_order;

use std::time::Duration;

use chrono::{TimeZone, Utc};
use relay_agent::{Ending, Usage};
use relay_build::{BuildOutcome, Order, Outcome, TargetHealth};
use relay_intake::Item;
use relay_protocol::{Brief, BriefId, Canary, Review, Status, Turn};
use relay_role::NextWake;

use super::{decide, model};
use crate::plan::PassPlan;
use crate::world::{Build, BuildState, Refusal, World};

const COMMIT: &str = "1111111111111111111111111111111111111111";
const MERGED: &str = "2222222222222222222222222222222222222222";

/// A world with a brief for each text, numbered from 1.
fn world(texts: &[&str]) -> World {
    let mut world = World {
        now: Utc.timestamp_opt(1_800_000_000, 0).unwrap(),
        target: "main".into(),
        ..World::default()
    };
    for (number, text) in (1..).zip(texts) {
        let brief =
            Brief::parse("b.md", format!("Brief: #{number} — Title\n{text}\n\nWork.").as_bytes())
                .unwrap();
        world.intake.items.push(Item {
            path: format!("queue/{number}.md"),
            id: BriefId::from_number(number),
            brief,
        });
    }
    world
}

/// Decides, and makes the world what it would be after that pass.
fn pass(world: &mut World) -> PassPlan {
    let plan = decide(world);
    world.slot = plan.slot.clone();
    world.setbacks = plan.setbacks.clone();
    world.intake.items = plan.items.clone();
    world.builds.retain(|build| matches!(build.state, BuildState::Running));
    for Item { id, brief, .. } in plan.items.iter().filter(|item| plan.starts.contains(&item.id)) {
        let order = Order {
            refresh: None,
            serial: fastrand::u64(..).to_string(),
            id: id.clone(),
            brief: brief.render(),
            edition: brief.edition(),
            branch: brief.ledger.branch.clone().unwrap(),
            attempt: brief.ledger.attempts + 1,
            model: model(world, &world.setbacks, brief),
            target: COMMIT.into(),
            pushed: None,
            started: world.now,
        };
        world.builds.push(Build {
            opened: None,
            order,
            state: BuildState::Running,
            observations: Default::default(),
        });
    }
    plan
}

fn end(world: &mut World, verdict: BuildOutcome) -> PassPlan {
    world.builds[0].state = BuildState::Ended(Outcome {
        verdict,
        usage: Usage::default(),
        report: "log".into(),
        ended: world.now,
    });
    pass(world)
}

fn failed() -> BuildOutcome {
    BuildOutcome::Failed { reason: "red".into(), target_fails: false }
}

fn started(plan: &PassPlan) -> Vec<String> {
    plan.starts.iter().map(ToString::to_string).collect()
}

fn later(world: &mut World) -> PassPlan {
    world.now += Duration::from_hours(1);
    pass(world)
}

#[test]
fn blockers_and_overlapping_paths_wait_while_the_rest_start() {
    let mut world = world(&[
        "Owns: src/",
        "Owns: src/a.js",
        "Blocked-by: #1",
        "Owns: docs/",
        "Status: DRAFT",
        "",
    ]);
    world.config.parallel = 8;
    assert_eq!(started(&pass(&mut world)), ["1", "4", "6"]);
    assert!(end(&mut world, BuildOutcome::Passed(COMMIT.into())).starts.is_empty());
    world.slot.review = Some(Review::Pass);
    world.slot.merged = Some(MERGED.into());
    world.slot.canary = Some(Canary::Healthy);
    assert_eq!(started(&pass(&mut world)), ["2", "3"]);
}

#[test]
fn failures_wait_longer_move_to_a_stronger_model_and_then_block() {
    let mut world = world(&[""]);
    let mut seen = Vec::new();
    for _ in 0..3 {
        later(&mut world);
        let model = world.builds[0].order.model.clone().unwrap();
        let wait = match end(&mut world, failed()).next_wake {
            NextWake::Until(time, _) => (time - world.now).num_seconds(),
            _ => 0,
        };
        seen.push(format!("{model} {wait}"));
    }
    assert_eq!(seen, ["sonnet 30", "opus 60", "opus 0"]);
    assert_eq!(
        world.intake.items[0].brief.status,
        Status::Blocked("3 attempts failed: red".into())
    );
    assert!(world.slot.halts.is_empty());
    world.intake.items[0].brief.status = Status::Open;
    assert_eq!((started(&pass(&mut world)), world.builds[0].order.attempt), (vec!["1".into()], 1));
}

#[test]
fn a_model_that_is_not_listed_is_kept() {
    let mut world = world(&["Model: fable\nAttempts: 2", "Model: opus"]);
    world.config.agent.models.push("mythic".into());
    let models: Vec<_> = world
        .intake
        .items
        .iter()
        .map(|item| model(&world, &world.setbacks, &item.brief).unwrap())
        .collect();
    assert_eq!(models, ["fable", "opus"]);
}

#[test]
fn briefs_that_keep_running_out_halt() {
    let mut world = world(&["", "", "", ""]);
    world.config.retry.attempts = 1;
    pass(&mut world);
    for _ in 0..3 {
        assert!(world.slot.halts.is_empty());
        end(&mut world, failed());
    }
    assert!(
        world.slot.halts[0].cause.starts_with("briefs keep failing") && world.builds.is_empty()
    );
}

#[test]
fn on_a_red_target_only_the_brief_that_met_it_and_one_that_fixes_it_start() {
    let mut world = world(&["", "", "Status: DRAFT\nFixes: tests"]);
    world.config.retry.attempts = 2;
    pass(&mut world);
    world.config.parallel = 3;
    world.target_health = TargetHealth::Red("boom".into());
    assert!(end(&mut world, failed()).starts.is_empty() && world.slot.halts.is_empty());
    assert_eq!(started(&later(&mut world)), ["1"]);
    end(&mut world, failed());
    assert!(world.slot.halts[0].is_for_red_target());

    world.intake.items[2].brief.status = Status::Open;
    assert_eq!(started(&pass(&mut world)), ["3"]);
    assert!(world.slot.halts.is_empty());
}

#[test]
fn a_red_target_that_has_changed_is_tried_by_one_build_and_then_all_start() {
    let mut world = world(&["", "", ""]);
    world.config.parallel = 3;
    world.target_health = TargetHealth::WasRed("boom".into());
    assert_eq!(started(&pass(&mut world)), ["1"]);
    world.target_health = TargetHealth::NotKnownRed;
    assert_eq!(started(&pass(&mut world)), ["2", "3"]);
}

#[test]
fn spending_that_cannot_be_counted_stops_agents_only_under_a_cap() {
    for (cap, starts) in [(Some(3.0), 0), (None, 1)] {
        let mut world = world(&[""]);
        world.config.budget.usd_per_day = cap;
        world.spending_fault = Some("no folder".into());
        assert_eq!(pass(&mut world).starts.len(), starts);
    }
}

#[test]
fn a_usage_limit_holds_every_brief_until_the_reset_and_spends_nothing() {
    let mut world = world(&["", ""]);
    pass(&mut world);
    let reset = world.now + Duration::from_mins(30);
    let plan = end(
        &mut world,
        BuildOutcome::Unavailable(Ending::UsageLimit {
            resets_at: Some(reset),
            message: "limit".into(),
        }),
    );
    assert!(
        plan.starts.is_empty()
            && matches!(plan.next_wake, NextWake::Until(time, _) if time >= reset)
    );
    assert_eq!((started(&later(&mut world)), world.builds[0].order.attempt), (vec!["1".into()], 1));
}

#[test]
fn the_tenth_death_in_a_row_blocks_and_none_spends_an_attempt() {
    let mut world = world(&[""]);
    for _ in 0..10 {
        assert_eq!(started(&later(&mut world)), ["1"]);
        world.builds[0].state = BuildState::Died(Usage::default());
        pass(&mut world);
    }
    let brief = &world.intake.items[0].brief;
    assert!(
        brief.status.reason().starts_with("10 builds in a row") && brief.ledger.attempts == 0,
        "{}",
        brief.status
    );
}

#[test]
fn a_result_that_is_seen_twice_counts_once() {
    let mut world = world(&[""]);
    pass(&mut world);
    let build = world.builds[0].clone();
    end(&mut world, failed());
    world.builds = vec![build];
    end(&mut world, failed());
    assert_eq!(world.intake.items[0].brief.ledger.attempts, 1);
}

#[test]
fn a_conflict_or_a_push_spends_no_attempt_and_another_refusal_does() {
    for (refusal, spent) in [
        (Some(Refusal::Conflict(vec!["a".into()])), (0, 1)),
        (Some(Refusal::BranchMoved), (0, 0)),
        (None, (1, 0)),
    ] {
        let mut world = world(&[""]);
        pass(&mut world);
        end(&mut world, BuildOutcome::Passed(COMMIT.into()));
        assert_eq!(world.slot.turn(), Turn::Reviewer);
        world.slot.review = Some(Review::Fail("no".into()));
        world.refusal = refusal;
        pass(&mut world);
        let ledger = &world.intake.items[0].brief.ledger;
        assert_eq!(((ledger.attempts, ledger.conflicts), world.slot.turn()), (spent, Turn::Free));
    }
}

#[test]
fn a_brief_cannot_name_the_branch_that_its_work_goes_to() {
    let mut world = world(&[&format!("Branch: main\nApproved: {COMMIT}")]);
    pass(&mut world);
    assert_eq!(world.builds[0].order.branch, "relay/1-title");
    assert_eq!(world.intake.items[0].brief.ledger.approved, None);
}

#[test]
fn a_brief_opened_again_after_a_revert_gets_a_new_branch() {
    let mut world = world(&[""]);
    pass(&mut world);
    end(&mut world, BuildOutcome::Passed(COMMIT.into()));
    world.slot.review = Some(Review::Pass);
    world.slot.merged = Some(MERGED.into());
    world.slot.canary = Some(Canary::Reverted(COMMIT.into()));
    assert!(pass(&mut world).items[0].brief.status.reason().starts_with("reverted"));
    world.intake.items[0].brief.status = Status::Open;
    assert_eq!(pass(&mut world).items[0].brief.ledger.reverted.as_deref(), Some(MERGED));
    assert_eq!(world.builds[0].order.branch, "relay/1-title-2");
}

#[test]
fn a_running_build_with_an_unreadable_order_keeps_its_place_and_is_not_started_twice() {
    let mut world = world(&["", "", ""]);
    world.config.parallel = 2;
    world.unreadable_builds.push("1".into());
    assert_eq!(started(&pass(&mut world)), ["2"]);
}
