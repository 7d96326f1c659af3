//! One look at a page of production.

use std::collections::HashMap;

use relay_checks::Viewport;
use relay_config::PageProbe;
use relay_process::Marker;
use url::{Position, Url};

use crate::findings::{Side, Visit};
use crate::run::{base, with_browser};
use crate::visit::{Purpose, VisitPlan};
use crate::{Settings, SignIn, Unavailable};

/// What is wrong with the page, a line each: it does not load or is empty, a script throws an error
/// that nothing catches, or a step fails. Its layout and its other failed loads do not count.
pub fn probe_page(
    probe: &PageProbe,
    marker: &Marker,
    cancel: &dyn Fn() -> bool,
) -> Result<Vec<String>, Unavailable> {
    let settings = Settings::from(&*probe.review);
    let address: Url = base(&probe.url)?;
    let site = base(&address[..Position::BeforePath])?;
    let blank =
        Visit::new(Side::Candidate, Viewport::Desktop, address[Position::BeforePath..].into());
    let (visit, _) = with_browser(&settings, marker, cancel, &|_| Ok(()), |mut browser, _| {
        let plan = VisitPlan {
            purpose: Purpose::Probe,
            base: &site,
            sign_in: &SignIn::default(),
            steps: &probe.steps,
            allow: &probe.allow,
            uploads: &HashMap::new(),
            patience: settings.patience,
            short_wait_from: usize::MAX,
            candidate_visit: None,
            screenshot: None,
        };
        browser.visit(&plan, blank)
    })?;
    let errors = visit.faults.into_iter().filter(|fault| fault.is_uncaught).map(|fault| fault.text);
    Ok(errors.take(3).chain(visit.stopped.map(|stop| stop.to_string())).collect())
}
