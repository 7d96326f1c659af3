//! Watch's real decisions, with the other roles, the owner and crashes acting in any order.

use std::collections::HashSet;
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};
use relay_agent::Usage;
use relay_build::{BuildOutcome, Outcome};
use relay_protocol::{Brief, Canary, Reason, Review, Slot, Status, Turn};

use super::{MERGED, decide, failed, pass, world};
use crate::world::{BuildState, World};

/// Something that may happen. An event that is out of turn does nothing.
#[derive(Clone, Debug)]
enum Event {
    WatchPasses,
    /// Watch commits its decisions, and dies before it acts on them.
    WatchCrashes,
    BuildPasses,
    BuildFails,
    BuildDies,
    Reviews(Review),
    Merges,
    CanarySays(Canary),
    Owner(usize, Decision),
}

#[derive(Clone, Copy, Debug)]
enum Decision {
    Edit,
    Park,
    Retry,
    Approve,
    CallDone,
}

fn event() -> impl Strategy<Value = Event> {
    use Decision::*;
    let refusals = vec![
        Review::Fail("no".into()),
        Review::Fail(format!("{}main", Review::BEHIND)),
        Review::Hold("doubt".into()),
    ];
    let canaries =
        vec![Canary::Healthy, Canary::Reverted(MERGED.into()), Canary::Unknown("slow".into())];
    prop_oneof![
        8 => Just(Event::WatchPasses),
        2 => Just(Event::WatchCrashes),
        4 => Just(Event::BuildPasses),
        1 => Just(Event::BuildFails),
        1 => Just(Event::BuildDies),
        3 => Just(Event::Reviews(Review::Pass)),
        2 => select(refusals).prop_map(Event::Reviews),
        4 => Just(Event::Merges),
        4 => select(canaries).prop_map(Event::CanarySays),
        4 => (0..2_usize, select(vec![Edit, Park, Retry, Approve, CallDone]))
            .prop_map(|(at, decision)| Event::Owner(at, decision)),
    ]
}

/// The world, and what really happened to each commit.
#[derive(Default)]
struct History {
    world: World,
    built: HashSet<String>,
    reviewed: HashSet<String>,
    landed: HashSet<String>,
}

impl History {
    fn apply(&mut self, event: Event) {
        let slot = &mut self.world.slot;
        let is_reviewers_turn = slot.turn() == Turn::Reviewer;
        match event {
            Event::WatchPasses => drop(pass(&mut self.world)),
            Event::WatchCrashes => {
                let plan = decide(&self.world);
                self.world.slot = plan.slot;
                self.world.intake.items = plan.items;
            }
            Event::BuildPasses => {
                let commit = format!("{:040x}", self.built.len());
                self.built.insert(commit.clone());
                self.end_build(self.result(BuildOutcome::Passed(commit)));
            }
            Event::BuildFails => self.end_build(self.result(failed())),
            Event::BuildDies => self.end_build(BuildState::Died(Usage::default())),
            Event::Reviews(review) if is_reviewers_turn && slot.review.is_none() => {
                if review == Review::Pass {
                    self.reviewed.extend(slot.commit.clone());
                }
                slot.review = Some(review);
            }
            Event::Merges if is_reviewers_turn && slot.review.is_some() => self.merge(),
            Event::CanarySays(canary) if slot.turn() == Turn::Canary => slot.canary = Some(canary),
            Event::Owner(at, decision) => owner(&mut self.world.intake.items[at].brief, decision),
            Event::Reviews(_) | Event::Merges | Event::CanarySays(_) => {}
        }
        self.world.now += Duration::from_mins(10);
        self.write_and_read_paperwork();
        self.assert_landings_are_real();
    }

    fn result(&self, verdict: BuildOutcome) -> BuildState {
        let ended = self.world.now;
        BuildState::Ended(Outcome {
            verdict,
            usage: Usage::default(),
            report: String::new(),
            ended,
        })
    }

    fn end_build(&mut self, state: BuildState) {
        let mut builds = self.world.builds.iter_mut();
        if let Some(build) = builds.find(|build| matches!(build.state, BuildState::Running)) {
            build.state = state;
        }
    }

    /// The reviewer lands whatever the slot tells it to.
    fn merge(&mut self) {
        let commit = self.world.slot.commit.clone().unwrap();
        assert!(self.built.contains(&commit), "{commit} lands, and no build passed it");
        assert!(self.reviewed.contains(&commit), "{commit} lands without its own review");
        assert!(self.landed.insert(commit.clone()), "{commit} lands twice");
        self.world.slot.merged = Some(commit);
    }

    fn write_and_read_paperwork(&mut self) {
        self.world.slot = Slot::parse(self.world.slot.render().as_bytes());
        for item in &mut self.world.intake.items {
            item.brief = Brief::parse(&item.path, item.brief.render().as_bytes()).unwrap();
        }
    }

    fn assert_landings_are_real(&self) {
        for brief in self.world.intake.items.iter().map(|item| &item.brief) {
            if matches!(brief.reason(), Some(Reason::Landed | Reason::Unverified)) {
                let merged = brief.ledger.merged.as_ref();
                assert!(merged.is_some_and(|commit| self.landed.contains(commit)), "{brief:?}");
            }
        }
    }
}

fn owner(brief: &mut Brief, decision: Decision) {
    match decision {
        Decision::Edit => brief.title.push('x'),
        Decision::Park => brief.status = Status::Waiting("reviewed by legal first".into()),
        Decision::Retry => brief.status = Status::Open,
        Decision::CallDone => brief.status = Status::Done("by hand".into()),
        Decision::Approve => {
            if let Some(verified) = brief.ledger.verified.clone() {
                brief.approve(verified.commit);
            }
        }
    }
}

#[test]
fn no_order_of_events_lands_a_change_twice_or_without_its_verdict() {
    const CASES: u32 = 128;
    let mut runner = TestRunner::new(ProptestConfig {
        cases: CASES,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    });
    let landings = std::cell::Cell::new(0);
    let result = runner.run(&proptest::collection::vec(event(), 0..160), |events| {
        let mut history = History { world: world(&["", ""]), ..History::default() };
        history.world.config.parallel = 2;
        // Watch holds the landing lock whenever it takes a change out of the slot.
        history.world.slot_cannot_land = true;
        for event in events {
            history.apply(event);
        }
        landings.set(landings.get() + history.landed.len());
        Ok(())
    });
    result.unwrap();
    assert!(landings.get() > CASES as usize / 2, "only {} changes landed", landings.get());
}
