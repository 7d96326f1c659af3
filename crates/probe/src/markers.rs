//! Finds, before a merge, the probes that the change would make fail.

use anyhow::{Context, Result};
use relay_config::{Probe, UrlProbe};
use relay_http::{Redirects, Url};

use crate::ask::{display_url, fetch};
use crate::{Finding, judge};

/// Names each assertion that holds on the site served at `control_base` and not on that at
/// `candidate_base`.
///
/// Time is not compared, and a probe's headers and password are not sent: they are meant for
/// production.
pub fn outdated_markers(
    probes: &[Probe],
    control_base: &str,
    candidate_base: &str,
) -> Result<Vec<String>> {
    let mut outdated = Vec::new();
    for probe in probes {
        let Probe::Url(probe) = probe else { continue };
        let name = display_url(&probe.url);
        let on = |base, site| {
            findings(probe, base)
                .with_context(|| format!("cannot try the probe of {name} on {site}"))
        };
        let control = on(control_base, "the target without the change")?;
        // Skip an address that the local site does not serve, such as an API. Its error page proves
        // nothing.
        if control.first().is_some_and(|status| status.failure.is_some()) {
            continue;
        }
        for (before, after) in control.into_iter().zip(on(candidate_base, "the change")?) {
            if let (None, Some(failure)) = (before.failure, after.failure) {
                outdated.push(format!(
                    "{name}: `{}` holds without the change; with it: {failure}",
                    after.assertion
                ));
            }
        }
    }
    Ok(outdated)
}

fn findings(probe: &UrlProbe, base: &str) -> Result<Vec<Finding>> {
    let live = Url::parse(&probe.url)?;
    let mut served = Url::parse(base)?;
    served.set_path(live.path());
    served.set_query(live.query());
    let probe =
        UrlProbe { url: served.into(), headers: Vec::new(), max_time: None, ..probe.clone() };
    // A development server may compile a page when it is first asked for.
    let probe = UrlProbe { timeout: probe.timeout.max(3 * Probe::TIMEOUT), ..probe };
    Ok(judge(&probe, &fetch(&probe, Redirects::SameOrigin)?))
}
