//! Decides which briefs wait while `test` fails on the target, and when that becomes a halt.

use relay_build::{TargetHealth, may_start_on_red_target};
use relay_intake::Item;
use relay_protocol::{HaltKind, Status};

use crate::plan::PassPlan;
use crate::world::{Obstacle, World};

/// Whether the brief must wait for the target's tests.
pub(super) fn holds_back(world: &World, plan: &PassPlan, item: &Item) -> bool {
    let needs_green = |item: &Item| !may_start_on_red_target(&item.brief);
    match world.target_health {
        TargetHealth::NotKnownRed => false,
        TargetHealth::Red(_) => needs_green(item),
        // One build tries the changed target before its agent starts, and the rest wait for the
        // answer.
        TargetHealth::WasRed(_) => {
            needs_green(item)
                && plan
                    .items
                    .iter()
                    .any(|other| needs_green(other) && plan.is_building(world, &other.id))
        }
    }
}

/// Halts when no brief is left that could fix the target's tests. Lifts that halt as soon as there
/// is one.
pub(super) fn halt_if_stuck(world: &World, plan: &mut PassPlan) {
    let queue = plan.queue_state(world);
    let can_move = |item: &Item| {
        let has_a_chance =
            item.brief.ledger.verified.is_some() || may_start_on_red_target(&item.brief);
        let is_ready = item.brief.status == Status::Open && queue.blockers(&item.brief).is_empty();
        plan.is_building(world, &item.id) || is_ready && has_a_chance
    };
    // The owner's fix is on the base, and a halt would keep the reviewer from merging that into the
    // target.
    let base_has_moved = matches!(world.obstacle, Some(Obstacle::StaleTarget { .. }));
    let is_stuck = matches!(world.target_health, TargetHealth::Red(_))
        && !base_has_moved
        && !plan.slot_is_taken()
        && !plan.items.iter().any(can_move);
    if is_stuck {
        plan.halt(HaltKind::RedTarget, &advice(world));
    } else {
        plan.lift_halt(HaltKind::RedTarget);
    }
}

/// What has happened, and what the owner can do about it.
pub(crate) fn advice(world: &World) -> String {
    format!(
        "a change failed, and `test` fails on {} without it too. No other brief starts until that is fixed: push a \
         fix, or add a brief with the line `Fixes: tests`, and Relay goes on by itself",
        world.target
    )
}
