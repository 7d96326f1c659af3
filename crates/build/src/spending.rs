//! Counts what agents cost against `budget.usd_per_day`. With that cap, no agent runs whose cost
//! cannot be counted.

use std::cell::Cell;

use anyhow::Result;
use chrono::{DateTime, Utc};
use relay_paperwork::Papers;
use relay_project::{Alarm, Project};

/// The family of the alert, which every role shares so that it is raised once.
const ALERT: &str = "spending";

/// The account of one run of an agent.
#[derive(Debug)]
pub struct SpendingMeter<'a> {
    project: &'a Project,
    day: DateTime<Utc>,
    serial: String,
    must_stop: Cell<bool>,
}

impl<'a> SpendingMeter<'a> {
    /// For the run named `serial`, which the budget day of `started` pays for.
    pub fn new(project: &'a Project, serial: &str, started: DateTime<Utc>) -> Self {
        Self {
            project,
            day: project.config.budget.day_start(started),
            serial: serial.into(),
            must_stop: false.into(),
        }
    }

    /// What is left of the day's cap, if there is one. After an error, which has raised its alert,
    /// no agent may start.
    pub fn left(&self) -> Result<Option<f64>> {
        let Some(cap) = self.project.config.budget.usd_per_day else { return Ok(None) };
        let in_paperwork = Papers::read(self.project)?.slot.spent_on(self.day);
        let spent = check_spending(self.project, self.day, in_paperwork);
        let fault = spent.as_ref().err().map(|error| spending_fault(self.project, error));
        alert_on_spending(self.project, fault.as_deref())?;
        spent.map(|spent| Some(cap - spent)).map_err(|_| anyhow::anyhow!(fault.unwrap_or_default()))
    }

    /// Records what the run has cost so far. It is cheap enough for each of the agent's events.
    pub fn record(&self, usd: f64) {
        if usd <= 0.0 {
            return;
        }
        let home = &self.project.home;
        let total = home.spend(self.day, &self.serial, usd).and_then(|()| home.try_spent(self.day));
        if let Some(cap) = self.project.config.budget.usd_per_day {
            let is_within_cap = total.is_ok_and(|total| total <= cap);
            self.must_stop.set(self.must_stop.get() || !is_within_cap);
        }
    }

    /// Whether the day's cap has been passed, or a cost could not be counted against it.
    pub fn must_stop(&self) -> bool {
        self.must_stop.get()
    }
}

/// The day's total, which is at least what the paperwork knows of. Fails unless more could be
/// recorded.
pub fn check_spending(project: &Project, day: DateTime<Utc>, in_paperwork: f64) -> Result<f64> {
    project.home.check_spending_is_writable(day)?;
    project.home.restore_spending(day, in_paperwork)
}

/// Words an error of [`check_spending`] for the owner.
pub fn spending_fault(project: &Project, error: &anyhow::Error) -> String {
    let effect = match project.config.budget.usd_per_day {
        Some(_) => {
            "no agent runs, since the day's spending cannot be counted against budget.usd_per_day"
        }
        None => "the day's spending is not being counted in full",
    };
    format!("{effect}: {error:#}; make that a folder which Relay can read and write")
}

/// Raises the one alert for that fault, or clears it.
pub fn alert_on_spending(project: &Project, fault: Option<&str>) -> Result<()> {
    let alarm = fault.map(|fault| match project.config.budget.usd_per_day {
        Some(_) => Alarm::urgent("uncounted", format!("Relay is paused: {fault}.")),
        None => Alarm::normal("uncounted", format!("Relay goes on, but {fault}.")),
    });
    project.set_alarms(ALERT, alarm.as_slice())
}
