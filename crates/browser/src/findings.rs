//! What the browser saw on each side, and the judgement of it. No I/O.

mod report;

use std::fmt;
use std::path::PathBuf;

use relay_checks::Viewport;
use serde::{Deserialize, Serialize};

use crate::one_line;
use crate::pictures::Difference;

/// Everything that one review saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Findings {
    pub(crate) visits: Vec<Visit>,
}

/// With the change, or without it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Candidate,
    Control,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Candidate { "candidate" } else { "control" })
    }
}

/// The screen as a visit left it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Screenshot {
    /// The check's name, or the page's path where there was no check.
    pub subject: String,
    pub viewport: Viewport,
    pub side: Side,
    pub path: PathBuf,
}

/// One load of one page, with the steps of a check if it has one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Visit {
    pub side: Side,
    pub viewport: Viewport,
    #[serde(default)]
    pub dark: bool,
    pub page: String,
    pub check: Option<String>,
    pub regression: bool,
    /// Why the visit did not reach its end.
    pub stopped: Option<Stop>,
    pub faults: Vec<Fault>,
    pub screenshot: Option<PathBuf>,
    /// On the candidate, how that compares with the control's.
    #[serde(default)]
    pub difference: Option<Difference>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stop {
    pub cause: Cause,
    /// The step's number from 1, and its wording. None while loading.
    pub step: Option<(usize, String)>,
    pub seen: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    /// A step did not hold.
    Step,
    /// An error status, or a redirect off the site.
    Status,
    /// The server gave no answer, or the visit could not go on, so nothing is known about the page.
    Unreachable,
    /// The page hung, crashed its tab or opened a dialog.
    Broke,
}

/// Something wrong with a page, whatever its check says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fault {
    /// Equal for the same fault on both sides.
    pub identity: String,
    /// For overflow, how far it reaches.
    pub width: Option<u32>,
    pub text: String,
    /// A script threw it, and nothing caught it.
    #[serde(default)]
    pub is_uncaught: bool,
}

impl Visit {
    /// A visit that has not been made yet.
    pub fn new(side: Side, viewport: Viewport, page: String) -> Self {
        Self {
            side,
            viewport,
            dark: false,
            page,
            check: None,
            regression: false,
            stopped: None,
            faults: Vec::new(),
            screenshot: None,
            difference: None,
        }
    }

    fn loaded(&self) -> bool {
        self.stopped.as_ref().is_none_or(|stop| stop.step.is_some())
    }

    fn cause(&self) -> Option<Cause> {
        self.stopped.as_ref().map(|stop| stop.cause)
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.step {
            Some((number, step)) => write!(f, "step {number} ({step}): {}", self.seen),
            None => f.write_str(&self.seen),
        }
    }
}

/// Where a complaint about the candidate comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    Change,
    /// The control has it too.
    Control,
}

impl Findings {
    /// What counts against the change, one line each.
    pub fn failures(&self) -> Vec<String> {
        self.problems(Origin::Change)
    }

    /// What is wrong with the candidate and with the control too.
    pub fn inherited(&self) -> Vec<String> {
        self.problems(Origin::Control)
    }

    /// The checks that pass without showing that the change is the reason.
    pub fn holds(&self) -> Vec<String> {
        let hold = |name: &str| {
            let control: Vec<_> = self.runs(name, Side::Control).collect();
            let failed =
                |visit: &&Visit| visit.cause().is_some_and(|cause| cause != Cause::Unreachable);
            if control.first()?.regression || !self.passes(name) || control.iter().any(failed) {
                return None;
            }
            Some(match control.iter().find_map(|visit| visit.stopped.as_ref()) {
                Some(stop) => {
                    format!("check {name:?} could not be tried without the change: {stop}")
                }
                None => format!(
                    "check {name:?} passes without the change too, so it proves nothing; \
                     sharpen it, or mark it `regression: true`"
                ),
            })
        };
        self.check_names().into_iter().filter_map(hold).collect()
    }

    /// The names of the checks that pass with the change and fail without it.
    pub fn proved_checks(&self) -> Vec<String> {
        let fails = |visit: &Visit| visit.cause().is_some_and(|cause| cause != Cause::Unreachable);
        let is_proved =
            |name: &&str| self.passes(name) && self.runs(name, Side::Control).any(fails);
        self.check_names().into_iter().filter(is_proved).map(String::from).collect()
    }

    /// Every screenshot, in the order in which they were taken.
    pub fn screenshots(&self) -> Vec<Screenshot> {
        let shot = |visit: &Visit| {
            let subject = visit.check.as_ref().unwrap_or(&visit.page).clone();
            Some(Screenshot {
                subject,
                viewport: visit.viewport,
                side: visit.side,
                path: visit.screenshot.clone()?,
            })
        };
        self.visits.iter().filter_map(shot).collect()
    }

    fn on(&self, side: Side) -> impl Iterator<Item = &Visit> {
        self.visits.iter().filter(move |visit| visit.side == side)
    }

    fn runs(&self, name: &str, side: Side) -> impl Iterator<Item = &Visit> {
        self.on(side).filter(move |visit| visit.check.as_deref() == Some(name))
    }

    fn passes(&self, name: &str) -> bool {
        self.runs(name, Side::Candidate).all(|visit| visit.stopped.is_none())
    }

    fn check_names(&self) -> Vec<&str> {
        distinct(self.visits.iter().filter_map(|visit| visit.check.as_deref()))
    }

    /// The candidate's complaints that the control shares, or those that it does not. Viewports
    /// share a line.
    fn problems(&self, origin: Origin) -> Vec<String> {
        let inherited = origin == Origin::Control;
        let mut found = Vec::new();
        for visit in self.on(Side::Candidate) {
            let scheme = if visit.dark { " in the dark scheme" } else { "" };
            let page = format!("page {}{scheme}", visit.page);
            if let Some(stop) =
                visit.stopped.as_ref().filter(|stop| self.control_stops(visit, stop) == inherited)
            {
                let subject = visit
                    .check
                    .as_ref()
                    .map_or(page.clone(), |name| format!("check {name:?}{scheme}"));
                found.push(((subject, stop.to_string()), visit.viewport));
            }
            let faults =
                visit.faults.iter().filter(|fault| self.control_has(visit, fault) == inherited);
            found.extend(faults.map(|fault| ((page.clone(), fault.text.clone()), visit.viewport)));
        }
        let line = |problem: &(String, String)| {
            let viewports =
                found.iter().filter(|(other, _)| other == problem).map(|(_, viewport)| *viewport);
            one_line(&format!("{} on {}: {}", problem.0, names(viewports), problem.1), 600)
        };
        distinct(found.iter().map(|(problem, _)| problem)).into_iter().map(line).collect()
    }

    /// Whether the control stops in the same way, which excuses the candidate. This never excuses a
    /// failed check or a server that gave no answer.
    fn control_stops(&self, visit: &Visit, stop: &Stop) -> bool {
        let same =
            |control: &Visit| control.page == visit.page && control.stopped.as_ref() == Some(stop);
        visit.check.is_none()
            && stop.cause != Cause::Unreachable
            && self.on(Side::Control).any(same)
    }

    fn control_has(&self, visit: &Visit, fault: &Fault) -> bool {
        let is_new_page =
            !self.on(Side::Control).any(|control| control.page == visit.page && control.loaded());
        let comparable = |control: &&Visit| match fault.width {
            Some(_) => {
                (&control.page, control.viewport, control.dark)
                    == (&visit.page, visit.viewport, visit.dark)
            }
            // A new page is not blamed for errors that other pages of the control have too, since
            // those come from shared scripts.
            None => control.page == visit.page || is_new_page,
        };
        let mut known =
            self.on(Side::Control).filter(comparable).flat_map(|control| &control.faults);
        known.any(|known| known.identity == fault.identity && known.width >= fault.width)
    }
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

fn names(viewports: impl Iterator<Item = Viewport>) -> String {
    let mut viewports = distinct(viewports);
    viewports.sort();
    viewports.into_iter().map(Viewport::name).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests;
