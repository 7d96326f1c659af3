//! Halts while the disk is low, and lifts that halt when it has passed.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use relay_paperwork::{Papers, add_halt, lift_halt};
use relay_project::{Alarm, Cancel, Project};
use relay_protocol::HaltKind;
use relay_role::PassContext;

const KIND: HaltKind = HaltKind::LowDisk;
/// The alert for a low disk when its `Halt:` line cannot be committed. That line has an alert of
/// its own.
const UNCOMMITTED: &str = "disk:low";

/// How many bytes must be free before a low disk counts as recovered. It is a tenth more than
/// `min_free`, so that one log line cannot switch the halt on and off.
pub(crate) fn recovery_floor(min_free: u64) -> u64 {
    min_free.saturating_add(min_free / 10)
}

/// The free bytes of the place that has fewest, and that place.
fn fullest(project: &Project) -> Result<(u64, &Path)> {
    let measure = |place| relay_process::free_bytes(place).map(|free| (free, place));
    Ok(measure(project.home.root())?.min(measure(&project.checkout)?))
}

/// Lifts the halt for low disk if there is room again. A run calls this itself, since it could end
/// before its watchdog does so.
pub fn lift_passed_halt(project: &Project, cancel: Cancel) -> Result<()> {
    let (free, _) = fullest(project)?;
    let low = free < recovery_floor(project.config.watchdog.min_free);
    if low { Ok(()) } else { lift_halt(project, "watchdog", KIND, cancel) }
}

/// Sets or lifts the halt for low disk. Returns whether the disk is low.
pub(crate) fn guard(context: &PassContext) -> Result<bool> {
    let project = context.project;
    let floor = context.project.config.watchdog.min_free;
    let (free, place) = fullest(project)?;
    let halts = Papers::read(project).map(|papers| papers.slot.halts).unwrap_or_default();
    let halted = halts.iter().any(|halt| halt.is("watchdog", KIND));
    let was_low = halted || project.alerts.open().iter().any(|open| open.cause == UNCOMMITTED);
    let needed = if was_low { recovery_floor(floor) } else { floor };
    let low = free < needed;
    let started = Instant::now();
    let cancel =
        || context.ending() || started.elapsed() > crate::remote::patience(&project.config);
    if !low {
        // A lift that fails, as under `.stop`, leaves the halt's alert open, and the next pass
        // tries again.
        if halted && lift_halt(project, "watchdog", KIND, &cancel).is_ok() {
            context.record_event("resumed", None, "the disk has room again");
        }
        project.set_alarms("disk", &[])?;
    } else if !halts.iter().any(|halt| halt.kind() == Some(KIND)) {
        let cause = format!(
            "{} MB free for {}, and watchdog.min_free is {} MB. Free some space, and Relay carries on by itself.",
            free / 1_000_000,
            place.display(),
            floor / 1_000_000
        );
        if add_halt(project, "watchdog", KIND, &cause, &cancel).is_ok() {
            context.record_event("halted", None, &format!("{KIND}: {cause}"));
            project.alerts.forget(UNCOMMITTED)?;
        } else {
            project.set_alarms(
                "disk",
                &[Alarm::urgent("low", format!("Relay starts no build, for {KIND}: {cause}"))],
            )?;
        }
    }
    Ok(low)
}
