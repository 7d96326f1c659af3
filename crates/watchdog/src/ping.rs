//! Pings an outside service while all is well. That service alerts the owner when the pings stop.

use std::time::Duration;

use anyhow::{Result, ensure};
use relay_process::awake_clock;
use relay_project::Alarm;
use relay_role::PassContext;

const TIMEOUT: Duration = Duration::from_secs(10);

/// Sends the ping, if one is set. A service that was never reached cannot notice silence, so pings
/// that keep failing raise an alert.
pub(crate) fn ping(context: &PassContext, failing: &mut Option<Duration>) -> Result<()> {
    let project = context.project;
    let settings = &context.project.config.watchdog;
    let sent = match &settings.ping {
        Some(url) => {
            context.allow(2 * TIMEOUT);
            send(url)
        }
        None => Ok(()),
    };
    let Err(error) = sent else {
        *failing = None;
        return project.set_alarms("ping", &[]);
    };
    let text = format!("watchdog.ping does not work: {error:#}. Check its address.");
    if failing.is_none() {
        tracing::warn!("{text}");
    }
    let failing_since = *failing.get_or_insert_with(awake_clock);
    if awake_clock().saturating_sub(failing_since) < settings.silent_after {
        return Ok(());
    }
    project.set_alarms("ping", &[Alarm::normal("failing", text)])
}

/// Errors leave out the address, which is a secret, and the answer's body, which may repeat it.
fn send(url: &str) -> Result<()> {
    let response = relay_http::send(relay_http::Options::for_url(url, TIMEOUT).client()?.get(url))?;
    ensure!(response.status().is_success(), "it answers {}", response.status());
    // Some versions of Healthchecks answer 200 for a check that they do not have.
    let body = relay_http::read(response, 100, TIMEOUT)?;
    ensure!(!body.bytes.starts_with(b"OK (not found)"), "the service knows no such check");
    Ok(())
}
