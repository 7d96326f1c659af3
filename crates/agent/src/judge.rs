//! Decides, from what was read, whether a run must be cut short and how it ended. No I/O.

use chrono::{DateTime, Utc};
use relay_process::End;

use crate::api_error::{ApiError, ErrorKind};
use crate::event::Conclusion;
use crate::providers::adapter;
use crate::reset::reset_time;
use crate::state::RunState;
use crate::{Ending, Provider, Request};

/// The first retries of a 401 may bring a refreshed token. The later ones only waste minutes.
const LOGIN_RETRIES: u64 = 3;
/// An agent that enforces the spending cap itself has exact prices. Relay's estimate is then only a
/// backstop, and applies at this multiple of the cap.
const BACKSTOP_MARGIN: f64 = 2.0;

/// The reason why the run should not go on, if there is one.
pub(crate) fn reason_to_stop(request: &Request, state: &RunState) -> Option<Ending> {
    let margin =
        if adapter(request.provider).enforces_spending_cap() { BACKSTOP_MARGIN } else { 1.0 };
    if request.max_usd.is_some_and(|cap| state.usage().usd > cap * margin) {
        return Some(Ending::OverBudget);
    }
    if state.conclusion.is_some() {
        return None;
    }
    if let Some(error) = &state.api_error {
        let login_keeps_failing = error.is_login() && error.retry >= LOGIN_RETRIES;
        return login_keeps_failing.then(|| login_expired(request.provider, state, error));
    }
    let cap = request.max_usage?;
    let window = state.window.filter(|window| window.share >= cap)?;
    let message = format!(
        "{:.0}% of the subscription's usage window is used, and budget.usage is {:.0}%. Wait for \
         the reset, or raise it.",
        window.share * 100.0,
        cap * 100.0
    );
    Some(Ending::UsageLimit { resets_at: window.resets_at, message })
}

/// How a run ended. `End::Stopped` is an agent that stayed alive after its result.
pub(crate) fn ending(provider: Provider, state: &RunState, end: End, now: DateTime<Utc>) -> Ending {
    if end == End::Cancelled {
        return Ending::Cancelled;
    }
    if state.conclusion == Some(Conclusion::OverBudget) {
        return Ending::OverBudget;
    }
    // This comes before the time limits: an agent that ran out of time while the API was down has
    // waited, not failed.
    if let Some(ending) = api_failure(provider, state, now) {
        return ending;
    }
    if let Some(ending) = adapter(provider).judge_exit(end, state) {
        return ending;
    }
    let output = state.output_suffix();
    let failed = |what: &str| Ending::Failed(format!("{what}. `relay logs` shows its output."));
    match (end, &state.conclusion) {
        (End::TimedOut, _) => Ending::TimedOut,
        (End::Silent, _) => Ending::Silent,
        (_, Some(Conclusion::Error(error))) => {
            failed(&format!("The agent ended with an error: {error}"))
        }
        (_, Some(Conclusion::NeverAsked)) => {
            failed("The agent ended without asking the model anything")
        }
        (End::Exited(0) | End::Stopped, Some(Conclusion::Completed)) => Ending::Finished,
        (End::Exited(0), None) => failed(&format!("The agent exited without a result{output}")),
        _ => failed(&format!("The agent {end}{output}")),
    }
}

/// The endings that the service or the account caused, and not the agent.
fn api_failure(provider: Provider, state: &RunState, now: DateTime<Utc>) -> Option<Ending> {
    let Some(error) = &state.api_error else {
        let refused = state.refused.filter(|_| state.conclusion != Some(Conclusion::Completed))?;
        return Some(usage_limit(refused.resets_at, "The subscription's usage limit is reached"));
    };
    let message = error.message.trim_end_matches('.');
    if error.is_billing() {
        return Some(Ending::NoCredit(format!(
            "The account cannot pay for the agent: {message}. Add credit, or ask its admin, then \
             run `relay resume`."
        )));
    }
    if error.is_login() {
        return Some(login_expired(provider, state, error));
    }
    if error.kind == ErrorKind::UsageLimit {
        return Some(usage_limit(reset_time(message, now), message));
    }
    if error.is_rate_limit() {
        let reported = state.refused.and_then(|window| window.resets_at);
        let resets_at = reported.or_else(|| reset_time(message, now));
        let is_usage_limit = resets_at.is_some() || state.refused.is_some();
        return Some(if is_usage_limit {
            usage_limit(resets_at, message)
        } else {
            outage(message)
        });
    }
    (error.is_server_down() || error.retry > 0).then(|| outage(message))
}

fn usage_limit(resets_at: Option<DateTime<Utc>>, cause: &str) -> Ending {
    let message = format!("{cause}. Nothing needs doing: work can go on after the reset.");
    Ending::UsageLimit { resets_at, message }
}

fn login_expired(provider: Provider, state: &RunState, error: &ApiError) -> Ending {
    let advice = state.bridged.as_ref().map_or(adapter(provider).login_advice().into(), |agent| {
        format!("{agent} by hand as the user that runs Relay and log in, or replace its key")
    });
    Ending::LoginExpired(format!(
        "The agent's login was refused: {}. Run {advice} if one is set.",
        error.message.trim_end_matches('.'),
    ))
}

fn outage(cause: &str) -> Ending {
    Ending::Outage(format!(
        "The model's service failed: {cause}. If this lasts, check the network and the provider's \
         status page."
    ))
}

#[cfg(test)]
mod tests;
