//! The order of a review's visits, and what happens when one of them breaks the browser.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Instant;

use relay_checks::{Check, Viewport};
use relay_process::Marker;
use url::Url;

use crate::findings::{Cause, Findings, Side, Stop, Visit};
use crate::session::{DriverError, Session, TICK};
use crate::visit::{Purpose, Stay, VisitPlan, Visitor, unwritable};
use crate::{Options, Plan, Scheme, Settings, Unavailable, pictures};

/// Runs the plan's checks and examines its pages, on both sides.
///
/// `cancel` is called on this thread every 50 ms, whatever the browser is doing.
pub fn review(
    settings: &Settings,
    plan: &Plan,
    marker: &Marker,
    cancel: &dyn Fn() -> bool,
) -> Result<Findings, Unavailable> {
    review_with(settings, plan, &Options::default(), marker, cancel, &|_| Ok(()))
}

/// The same, with options. `reset` is called on this thread before each run of a check on a side.
/// If it fails, that run is not made, and the error says why.
pub fn review_with(
    settings: &Settings,
    plan: &Plan,
    options: &Options,
    marker: &Marker,
    cancel: &dyn Fn() -> bool,
    reset: Reset,
) -> Result<Findings, Unavailable> {
    with_browser(settings, marker, cancel, reset, |browser, reset| {
        browser.review(plan, options, reset)
    })
}

type Reset<'a> = &'a dyn Fn(Side) -> Result<(), String>;

/// Does `work` on a thread of its own, while this one asks `cancel` and makes its calls of `reset`.
pub(crate) fn with_browser<T: Send>(
    settings: &Settings,
    marker: &Marker,
    cancel: &dyn Fn() -> bool,
    reset: Reset,
    work: impl FnOnce(Browser, Reset) -> Result<T, Unavailable> + Send,
) -> Result<T, Unavailable> {
    let stop = &AtomicBool::new(cancel());
    let (ask, requests) = mpsc::channel();
    thread::scope(|scope| {
        let worker = scope.spawn(move || {
            let reset = |side| {
                let (answer, answers) = mpsc::channel();
                // The other thread listens for as long as this one lives.
                let _ = ask.send((side, answer));
                answers.recv().unwrap_or(Ok(()))
            };
            work(Browser { settings, marker, stop, session: None, origins: Vec::new() }, &reset)
        });
        loop {
            match requests.recv_timeout(TICK * 2) {
                Ok((side, answer)) => drop(answer.send(reset(side))),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            stop.fetch_or(cancel(), Ordering::Relaxed);
        }
        let result = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        // A stop may have ended the servers first, and what the browser then saw is no verdict.
        if stop.load(Ordering::Relaxed) || cancel() { Err(Unavailable::Cancelled) } else { result }
    })
}

/// Starts the browser, proves that it can see, and gives its version.
pub fn preflight(settings: &Settings, marker: &Marker) -> Result<String, Unavailable> {
    let stop = AtomicBool::new(false);
    let session = start(settings, marker, &stop)?;
    let version = session.client.capabilities().and_then(|all| all.get("browserVersion")?.as_str());
    Ok(version.unwrap_or("of unknown version").to_owned())
}

fn start<'a>(
    settings: &Settings,
    marker: &Marker,
    stop: &'a AtomicBool,
) -> Result<Session<'a>, Unavailable> {
    if stop.load(Ordering::Relaxed) {
        return Err(Unavailable::Cancelled);
    }
    let session = Session::start(settings, marker, stop)?;
    session.page_state().map_err(DriverError::into_unavailable)?;
    Ok(session)
}

/// A check, or a page on the viewports where no check loads it.
struct Subject<'a> {
    page: String,
    check: Option<&'a Check>,
    viewports: Vec<Viewport>,
}

fn subjects(plan: &Plan) -> Result<Vec<Subject<'_>>, Unavailable> {
    let path = |page: &str| {
        relay_checks::page_path(page).map_err(|cause| Unavailable::new(cause, "fix `review.pages`"))
    };
    let mut subjects = Vec::new();
    for check in &plan.checks {
        subjects.push(Subject {
            page: path(&check.page)?,
            check: Some(check),
            viewports: check.viewports.clone(),
        });
    }
    for page in plan.pages.iter().chain(plan.checks.iter().map(|check| &check.page)) {
        let page = path(page)?;
        let mut viewports = Viewport::ALL.to_vec();
        viewports.retain(|viewport| {
            !subjects.iter().any(|known| known.page == page && known.viewports.contains(viewport))
        });
        subjects.push(Subject { page, check: None, viewports });
    }
    subjects.retain(|subject| !subject.viewports.is_empty());
    Ok(subjects)
}

/// The first step from which expectations get only a short wait, given the `earlier` visits.
///
/// The full wait is used only while it can change the verdict. One failure on the candidate already
/// fails the change, and one failure on the control already proves the check.
fn short_wait_from(side: Side, check: Option<&Check>, earlier: &[Visit]) -> usize {
    let regression = check.is_some_and(|check| check.regression);
    let stops = |side| {
        earlier
            .iter()
            .filter(move |visit| visit.side == side)
            .filter_map(|visit| visit.stopped.as_ref())
    };
    match side {
        Side::Candidate => {
            stops(side).filter_map(|stop| Some(stop.step.as_ref()?.0)).min().unwrap_or(usize::MAX)
        }
        Side::Control if stops(Side::Candidate).next().is_some() => 0,
        // A regression check should pass on the control. It keeps the full wait, so that it finds
        // the faults that the control already has.
        Side::Control
            if !regression && stops(side).any(|stop| stop.cause != Cause::Unreachable) =>
        {
            stops(side)
                .map(|stop| stop.step.as_ref().map_or(0, |step| step.0))
                .min()
                .unwrap_or_default()
        }
        Side::Control => usize::MAX,
    }
}

/// A part of a file name, whatever `name` holds.
fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug: String =
        words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(48).collect();
    if slug.is_empty() { "page".into() } else { slug }
}

/// The session, which is replaced when a page has broken it.
pub(crate) struct Browser<'a> {
    settings: &'a Settings,
    marker: &'a Marker,
    stop: &'a AtomicBool,
    session: Option<Session<'a>>,
    /// The origins that may have stored something.
    origins: Vec<String>,
}

impl<'a> Browser<'a> {
    fn review(
        mut self,
        plan: &Plan,
        options: &Options,
        reset: Reset,
    ) -> Result<Findings, Unavailable> {
        let mut sides = vec![(Side::Candidate, base(&plan.candidate)?)];
        sides.extend(
            plan.control.as_deref().map(base).transpose()?.map(|base| (Side::Control, base)),
        );
        std::fs::create_dir_all(&plan.evidence)
            .map_err(|error| unwritable(&plan.evidence, &error))?;
        let mut findings = Findings::default();
        for (number, subject) in (1..).zip(subjects(plan)?) {
            let name = subject.check.map(|check| check.name.clone());
            let regression = subject.check.is_some_and(|check| check.regression);
            let (expected, steps) = subject.check.map(Check::allowed_and_steps).unwrap_or_default();
            let allow = [expected, &options.allow].concat();
            let mut visits = Vec::<Visit>::new();
            let mut stays = Vec::new();
            let looks = plan.schemes.iter().flat_map(|scheme| {
                subject.viewports.iter().map(move |viewport| (*viewport, *scheme == Scheme::Dark))
            });
            for ((side, base), sign_in) in sides.iter().zip(&plan.sign_ins) {
                for (viewport, dark) in looks.clone() {
                    let slug = slug(name.as_ref().unwrap_or(&subject.page));
                    let scheme = if dark { "-dark" } else { "" };
                    let file = format!("{number:02}-{slug}-{viewport}{scheme}-{side}.png");
                    let candidate_visit = visits
                        .iter()
                        .zip(&stays)
                        .find(|(visit, _)| (visit.viewport, visit.dark) == (viewport, dark));
                    let is_live = *side == Side::Control && options.control_is_live;
                    let plan = VisitPlan {
                        purpose: if is_live { Purpose::LiveControl } else { Purpose::Review },
                        base,
                        sign_in,
                        steps,
                        allow: &allow,
                        uploads: &options.uploads,
                        patience: self.settings.patience,
                        short_wait_from: short_wait_from(*side, subject.check, &visits),
                        candidate_visit,
                        screenshot: Some(&plan.evidence.join(file)),
                    };
                    let blank = Visit {
                        dark,
                        check: name.clone(),
                        regression,
                        ..Visit::new(*side, viewport, subject.page.clone())
                    };
                    let was_reset = if name.is_some() && !is_live { reset(*side) } else { Ok(()) };
                    let (visit, stay) = match was_reset {
                        Ok(()) => self.visit(&plan, blank)?,
                        Err(seen) => {
                            let stop = Stop { cause: Cause::Unreachable, step: None, seen };
                            (Visit { stopped: Some(stop), ..blank }, Stay::default())
                        }
                    };
                    let broke =
                        visit.stopped.as_ref().is_some_and(|stop| stop.cause == Cause::Broke);
                    visits.push(visit);
                    stays.push(stay);
                    // Each further viewport would cost the full time limit and a new browser.
                    if broke {
                        break;
                    }
                }
            }
            pictures::compare(&mut visits)?;
            findings.visits.extend(visits);
        }
        Ok(findings)
    }

    /// Makes a visit, and tells how long its page was open and where it ended.
    ///
    /// A page is blamed for a hang or a crash only when it does it again in a new browser that has
    /// shown it can see.
    pub fn visit(&mut self, plan: &VisitPlan, blank: Visit) -> Result<(Visit, Stay), Unavailable> {
        let mut second_try = false;
        loop {
            let session = self.fresh_tab(blank.viewport)?;
            self.origins = vec![plan.base.origin().ascii_serialization()];
            let start = Instant::now();
            let mut visitor = Visitor::new(&session, plan, blank.clone());
            let seen = match visitor.run() {
                Ok(()) => {
                    let Visitor { visit, view, .. } = visitor;
                    self.session = Some(session);
                    return Ok((visit, Stay { open_for: start.elapsed(), view }));
                }
                Err(DriverError::Unavailable(unavailable)) => return Err(unavailable),
                Err(DriverError::Dialog(seen)) => seen,
                Err(DriverError::Stuck(seen)) if second_try => seen,
                Err(DriverError::Refused(why)) if second_try => {
                    format!("the page cannot be examined: {why}")
                }
                Err(DriverError::Stuck(_) | DriverError::Refused(_)) => {
                    second_try = true;
                    continue;
                }
            };
            visitor.stop(Cause::Broke, seen);
            return Ok((visitor.visit, Stay::default()));
        }
    }

    fn fresh_tab(&mut self, viewport: Viewport) -> Result<Session<'a>, Unavailable> {
        if let Some(session) = self.session.take() {
            match session.reset(viewport, &self.origins) {
                Ok(()) => return Ok(session),
                Err(DriverError::Unavailable(unavailable)) => return Err(unavailable),
                // The last page may have gone wrong after its visit.
                Err(_) => {}
            }
        }
        let session = start(self.settings, self.marker, self.stop)?;
        session.emulate(viewport).map_err(DriverError::into_unavailable)?;
        Ok(session)
    }
}

pub(crate) fn base(address: &str) -> Result<Url, Unavailable> {
    let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| {
        Unavailable::new(
            format!("{address:?} is not a site's address"),
            "it must start with http://",
        )
    })
}
