//! Decides what one pass does, with no I/O. The steps of [`decide`] run in order, and each sees
//! what the earlier ones decided. The rules for a single brief are in `protocol`'s lifecycle.

mod display;
mod owner;
mod pulls;
mod red_target;
mod rejections;
mod results;
mod schedule;
mod slot;
#[cfg(test)]
mod tests;

use crate::plan::PassPlan;
use crate::world::World;

pub(crate) use owner::owns_branch;
pub(crate) use red_target::advice as red_target_advice;
pub(crate) use results::awaits_result;
pub(crate) use schedule::model;
pub(crate) use slot::should_leave;

pub(crate) fn decide(world: &World) -> PassPlan {
    let mut plan = PassPlan::new(world);
    pulls::follow(world, &mut plan);
    owner::follow(world, &mut plan);
    slot::settle(world, &mut plan);
    results::record(world, &mut plan);
    rejections::follow(world, &mut plan);
    red_target::halt_if_stuck(world, &mut plan);
    slot::fill(world, &mut plan);
    schedule::start(world, &mut plan);
    rejections::locate_work(world, &mut plan);
    display::show(world, &mut plan);
    plan
}
