//! One visit: load a page in a fresh tab, examine it, go through a check's steps, take a
//! screenshot.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use relay_checks::Step;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::findings::{Cause, Fault, Stop, Visit};
use crate::logs::{self, Requests};
use crate::page::{OVERFLOW, PageState, STATE};
use crate::session::{DriverError, Session};
use crate::steps::{self, StepRunner};
use crate::{SignIn, Unavailable, one_line, scene};

/// A page that logs an error on every frame says nothing new after this many.
const MAX_FAULTS: usize = 50;

/// Why a step was not run on production.
const NOT_ON_PRODUCTION: &str = "it may change data, and the control is production; set \
    `review.serve` for a control of its own, or `review.act_on_production: true`";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Review,
    /// It stops before a step that may change data.
    LiveControl,
    /// An empty page fails it.
    Probe,
}

/// What a visit is to do.
pub struct VisitPlan<'a> {
    pub purpose: Purpose,
    pub base: &'a Url,
    pub sign_in: &'a SignIn,
    pub steps: &'a [Step],
    /// The failed loads and console errors that are expected.
    pub allow: &'a [String],
    pub uploads: &'a HashMap<String, Vec<u8>>,
    pub patience: Duration,
    /// From this step on (counted from 1) the verdict is already known, so there is little reason
    /// to wait.
    pub short_wait_from: usize,
    /// The candidate's visit. The control gets as long to show the same errors, and its picture is
    /// of the same view.
    pub candidate_visit: Option<(&'a Visit, &'a Stay)>,
    pub screenshot: Option<&'a Path>,
}

/// How long a page was open, and what its picture shows.
#[derive(Clone, Debug, Default)]
pub struct Stay {
    pub open_for: Duration,
    pub view: Option<View>,
}

/// A place in the site.
#[derive(Clone, Debug, Deserialize)]
pub struct View {
    path: String,
    /// How far the page is scrolled.
    top: f64,
}

/// A visit under way.
pub struct Visitor<'a> {
    session: &'a Session<'a>,
    plan: &'a VisitPlan<'a>,
    requests: Requests,
    /// The page did not settle before, so later waits for that are short.
    never_settled: bool,
    /// The current step.
    step: Option<(usize, String)>,
    pub visit: Visit,
    pub view: Option<View>,
}

#[derive(Deserialize)]
struct Overflow {
    kind: String,
    reach: u32,
    culprit: Option<String>,
    section: Option<String>,
}

impl<'a> Visitor<'a> {
    pub fn new(session: &'a Session<'a>, plan: &'a VisitPlan<'a>, visit: Visit) -> Self {
        Self {
            session,
            plan,
            requests: Requests::default(),
            never_settled: false,
            step: None,
            visit,
            view: None,
        }
    }

    pub fn run(&mut self) -> Result<(), DriverError> {
        self.plan.sign_in.apply(self.session, self.plan.base)?;
        let scheme = json!({"name": "prefers-color-scheme", "value": if self.visit.dark { "dark" } else { "light" }});
        self.session.cdp("Emulation.setEmulatedMedia", json!({"features": [scheme]}))?;
        let seeds = scene::prepare(self.session, self.plan.base, self.opening_steps())?;
        let start = Instant::now();
        match self
            .session
            .wait(self.session.client.goto(&steps::address(self.plan.base, &self.visit.page)))
        {
            Err(DriverError::Refused(why)) if why.contains("net::") => {
                self.stop(Cause::Unreachable, format!("the server gave no answer ({why})"));
                return Ok(());
            }
            other => other?,
        }
        scene::stop_seeding(self.session, seeds)?;
        if self.examine()? {
            self.follow_steps()?;
            self.wait_for_late_errors(start)?;
        }
        let Some(path) = self.plan.screenshot else { return Ok(()) };
        self.view = self.session.ask(&STATE, "view", Value::Null).ok();
        // The verdict is in, so a control that cannot be brought there is pictured as it is.
        let _ = self.go_to_candidates_view();
        let png = self.session.screenshot()?;
        std::fs::write(path, png)
            .map_err(|error| DriverError::Unavailable(unwritable(path, &error)))?;
        self.visit.screenshot = Some(path.to_owned());
        Ok(())
    }

    /// A control that stopped at a step has not gone where the candidate's later steps led.
    fn go_to_candidates_view(&mut self) -> Result<(), DriverError> {
        let wanted = self.plan.candidate_visit.and_then(|(_, stay)| stay.view.as_ref());
        let Some((wanted, own)) = wanted.zip(self.view.as_ref()) else { return Ok(()) };
        let may_navigate = self.visit.stopped.is_some() && self.plan.purpose == Purpose::Review;
        if wanted.path != own.path && may_navigate {
            let address = self.plan.base.origin().ascii_serialization() + &wanted.path;
            self.session.wait(self.session.client.goto(&address))?;
            self.settle()?;
        } else if wanted.top == own.top {
            return Ok(());
        }
        self.session.ask::<Value>(&STATE, "scrollTo", json!(wanted.top))?;
        self.session.page_state().map(drop)
    }

    pub fn stop(&mut self, cause: Cause, mut seen: String) {
        self.plan.sign_in.hide(&mut seen);
        self.visit.stopped =
            Some(Stop { cause, step: self.step.clone(), seen: one_line(&seen, 300) });
    }

    /// The steps at the start that set the scene, which come before the page loads.
    fn opening_steps(&self) -> &'a [Step] {
        let steps = self.plan.steps;
        &steps[..steps.iter().take_while(|step| step.prepares()).count()]
    }

    fn follow_steps(&mut self) -> Result<(), DriverError> {
        let VisitPlan { purpose, base, steps, uploads, patience, short_wait_from, .. } = *self.plan;
        let touch = self.visit.viewport.touch();
        let session = self.session;
        let mut runner = StepRunner { session, base, uploads, touch, patience, seek: true };
        if purpose == Purpose::Probe && !runner.has_content()? {
            self.stop(Cause::Step, "the page is empty".into());
            return Ok(());
        }
        for (number, step) in (1..).zip(steps).skip(self.opening_steps().len()) {
            self.step = Some((number, one_line(&step.to_string(), 150)));
            if purpose == Purpose::LiveControl && step.may_change_data() {
                self.stop(Cause::Unreachable, NOT_ON_PRODUCTION.into());
                break;
            }
            runner.patience = if number < short_wait_from { patience } else { patience / 10 };
            if let Some(Step::Dialog(answer)) = steps.get(number) {
                scene::await_dialog(session, answer)?;
            }
            let answer = runner.perform(step)?;
            if !answer.ok {
                // A page that has stopped drawing fails steps that it would pass.
                self.session.page_state()?;
                self.stop(Cause::Step, answer.seen);
                break;
            }
            runner.seek = step.navigates() || runner.seek && !step.acts();
            // Examine the page after each action. Do so after the last step too, for faults that
            // appeared while it waited.
            if (step.acts() || number == steps.len()) && !self.examine()? {
                break;
            }
        }
        Ok(())
    }

    /// Lets the page come to rest, then records its faults. False if there is no page to go on
    /// with.
    fn examine(&mut self) -> Result<bool, DriverError> {
        let page_state = self.settle()?;
        let base = self.plan.base;
        let loading = self.step.is_none();
        let here = match Url::parse(&page_state.address) {
            Ok(here) if here.scheme() != "chrome-error" => here,
            _ => self.session.wait(self.session.client.current_url())?,
        };
        let shown = steps::shown(&here, base);
        let status = page_state.status;
        let failed_load = format!("failed to load {shown}: status of {status}");
        if here.origin() != base.origin() && !loading {
            // A link may lead off the site, but what is there is not the change's doing.
            return self.session.log("browser").map(|_| true);
        } else if here.origin() != base.origin() {
            self.stop(Cause::Status, format!("it leads off the served site, to {shown}"));
        } else if status >= 400 && !logs::is_allowed(&failed_load, self.plan.allow) {
            self.stop(Cause::Status, format!("{shown} answers with status {status}"));
        } else if page_state.address.starts_with("chrome-error:") {
            self.stop(Cause::Unreachable, format!("the server gave no answer for {shown}"));
        } else {
            self.measure()?;
            return self.read_console().map(|()| true);
        }
        // The faults of an error page are not the site's, and on the control they would excuse real
        // ones.
        self.session.log("browser").map(|_| false)
    }

    fn settle(&mut self) -> Result<PageState, DriverError> {
        let start = Instant::now();
        let limit = if self.never_settled { self.plan.patience / 10 } else { self.plan.patience };
        loop {
            // No request may be open before or after the state is read, since one request's answer
            // often starts the next.
            let quiet = self.read_network()?;
            let page_state = self.session.page_state()?;
            if self.read_network()? && quiet && page_state.still {
                return Ok(page_state);
            }
            if start.elapsed() > limit {
                self.never_settled = true;
                return Ok(page_state);
            }
        }
    }

    /// Whether no request is open.
    fn read_network(&mut self) -> Result<bool, DriverError> {
        self.session.log("performance")?.iter().for_each(|entry| self.requests.note(entry));
        Ok(self.requests.is_empty())
    }

    fn read_console(&mut self) -> Result<(), DriverError> {
        let origin = self.plan.base.origin().ascii_serialization();
        let entries = self.session.log("browser")?;
        let allow = self.plan.allow;
        entries
            .iter()
            .filter_map(|entry| logs::fault(entry, &origin))
            .filter(|fault| !logs::is_allowed(&fault.text, allow))
            .for_each(|fault| self.record(fault));
        Ok(())
    }

    fn measure(&mut self) -> Result<(), DriverError> {
        let width = self.visit.viewport.size().0;
        let found: Vec<Overflow> =
            self.session.ask(&OVERFLOW, "overflow", json!({"width": width}))?;
        for Overflow { kind, reach, culprit, section } in found {
            let mut text = match kind.as_str() {
                "meta" => format!(
                    "laid out {reach} px wide: it needs a viewport meta tag with width=device-width"
                ),
                "cut" => format!(
                    "overflow: content is cut off, reaching {reach} px on a {width} px screen"
                ),
                _ => format!("overflow: {reach} px wide on a {width} px screen"),
            };
            text.extend(culprit.map(|culprit| format!(" ({})", one_line(&culprit, 60))));
            text.extend(
                section.map(|section| format!(" once {} is opened", one_line(&section, 60))),
            );
            text.extend(self.step.as_ref().map(|(_, step)| format!(" after {step}")));
            self.record(Fault { identity: kind, width: Some(reach), text, is_uncaught: false });
        }
        Ok(())
    }

    fn record(&mut self, mut fault: Fault) {
        self.plan.sign_in.hide(&mut fault.text);
        self.plan.sign_in.hide(&mut fault.identity);
        let faults = &mut self.visit.faults;
        let known = faults
            .iter()
            .any(|known| known.identity == fault.identity && known.width >= fault.width);
        if !known && faults.len() < MAX_FAULTS {
            faults.push(fault);
        }
    }

    /// Reads the last errors. On the control, it also waits for the errors that the candidate had,
    /// since a timer may throw them later.
    fn wait_for_late_errors(&mut self, start: Instant) -> Result<(), DriverError> {
        self.read_console()?;
        let Some((other, stay)) = self.plan.candidate_visit else { return Ok(()) };
        let awaited = |seen: &[Fault]| {
            let mut errors = other.faults.iter().filter(|fault| fault.width.is_none());
            errors.any(|error| seen.iter().all(|fault| fault.identity != error.identity))
        };
        while awaited(&self.visit.faults)
            && start.elapsed() < stay.open_for + self.plan.patience / 4
        {
            self.session.pause()?;
            self.read_console()?;
        }
        Ok(())
    }
}

pub fn unwritable(path: &Path, error: &std::io::Error) -> Unavailable {
    Unavailable::new(
        format!("cannot write {}: {error}", path.display()),
        "check the disk and the folder's permissions",
    )
}
