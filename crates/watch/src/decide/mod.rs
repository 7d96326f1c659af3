//! What to do about the world. No I/O.

mod display;
mod owner;
mod pulls;
mod red_target;
mod results;
mod schedule;
mod slot;
#[cfg(test)]
mod tests;

use crate::desk::Desk;
use crate::world::World;

pub(crate) use owner::owns_branch;
pub(crate) use red_target::advice as red_target_advice;
pub(crate) use schedule::model;
pub(crate) use slot::should_leave;

pub(crate) fn decide(world: &World) -> Desk {
    let mut desk = Desk::new(world);
    pulls::follow(world, &mut desk);
    owner::follow(world, &mut desk);
    slot::settle(world, &mut desk);
    results::record(world, &mut desk);
    red_target::halt_if_stuck(world, &mut desk);
    slot::fill(world, &mut desk);
    schedule::start(world, &mut desk);
    display::show(world, &mut desk);
    desk
}
