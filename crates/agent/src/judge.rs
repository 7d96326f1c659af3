//! Decides, from what was read, whether a run must be cut short and how it ended. No I/O.

use chrono::{DateTime, Utc};
use relay_process::End;

use crate::reset::reset_time;
use crate::stream::{ApiError, Conclusion, Reader};
use crate::{Ending, Provider, Request};

/// The first retries of a 401 may bring a refreshed token. The rest only take three minutes.
const LOGIN_RETRIES: u64 = 3;
/// Claude enforces the cap itself, with exact prices. The estimate only stands behind that, and
/// must not get in first.
const CLAUDE_CAP_MARGIN: f64 = 2.0;
/// `EX_TEMPFAIL` of sysexits.h.
const TRY_LATER: i32 = 75;

/// The reason why the run should not go on, if there is one.
pub(crate) fn objection(request: &Request, read: &Reader) -> Option<Ending> {
    let margin = if request.provider == Provider::Claude { CLAUDE_CAP_MARGIN } else { 1.0 };
    if request.max_usd.is_some_and(|cap| read.usage().usd > cap * margin) {
        return Some(Ending::OverBudget);
    }
    if read.conclusion.is_some() {
        return None;
    }
    if let Some(error) = &read.api_error {
        return (is_login(error) && error.retry >= LOGIN_RETRIES)
            .then(|| login_expired(request.provider, error));
    }
    let (window, cap) =
        read.window.zip(request.max_usage).filter(|(window, cap)| window.share >= *cap)?;
    let message = format!(
        "{:.0}% of the subscription's usage window is used, and budget.usage is {:.0}%. Wait for the reset, or raise it.",
        window.share * 100.0,
        cap * 100.0
    );
    Some(Ending::UsageLimit { resets_at: window.resets_at, message })
}

/// How a run ended. `End::Stopped` is an agent that stayed alive after its result.
pub(crate) fn ending(provider: Provider, read: &Reader, end: End, now: DateTime<Utc>) -> Ending {
    if end == End::Cancelled {
        return Ending::Cancelled;
    }
    if read.conclusion == Some(Conclusion::OverBudget) {
        return Ending::OverBudget;
    }
    // Before the limits: an agent that ran out of time while the API was down has waited, not
    // failed.
    if let Some(wait) = api_trouble(provider, read, now) {
        return wait;
    }
    let said = match read.complaint() {
        complaint if complaint.is_empty() => String::new(),
        complaint => format!(": {complaint}"),
    };
    let failed = |what: &str| Ending::Failed(format!("{what}. `relay logs` shows its output."));
    match (provider, end, &read.conclusion) {
        (_, End::TimedOut, _) => Ending::TimedOut,
        (_, End::Silent, _) => Ending::Silent,
        (Provider::Command, End::Exited(126 | 127), _) => Ending::CannotStart(format!(
            "agent.command {end}{said}. Check that it exists, is executable and is on PATH."
        )),
        (Provider::Command, End::Exited(TRY_LATER), _) => Ending::Outage(format!(
            "agent.command asked to be run again later (exit code 75){said}"
        )),
        (Provider::Claude, End::Exited(1..=127), None) if read.events == 0 => {
            Ending::CannotStart(format!(
                "Claude Code {end} before it began{said}. It needs a current version (`claude update`) and a user other \
             than root."
            ))
        }
        // pi prints its session before it finds that it has no key.
        (Provider::Codex | Provider::Pi, End::Exited(1..=127), None) if read.steps == 0 => {
            Ending::CannotStart(format!(
                "{provider} {end} before it began{said}. Check its login, its settings and its version."
            ))
        }
        (_, _, Some(Conclusion::Error(error))) => {
            failed(&format!("The agent ended with an error: {error}"))
        }
        (_, _, Some(Conclusion::NeverAsked)) => {
            failed("The agent ended without asking the model anything")
        }
        (_, End::Exited(0) | End::Stopped, Some(Conclusion::Completed)) => Ending::Finished,
        (Provider::Command, End::Exited(0), None) if read.api_error.is_none() => Ending::Finished,
        (_, End::Exited(0), None) => failed(&format!("The agent exited without a result{said}")),
        _ => failed(&format!("The agent {end}{said}")),
    }
}

/// The endings that are the service's or the account's doing, and not the agent's.
fn api_trouble(provider: Provider, read: &Reader, now: DateTime<Utc>) -> Option<Ending> {
    let limit = |resets_at, said: &str| Ending::UsageLimit {
        resets_at,
        message: format!("{said}. Nothing needs doing: work can go on after the reset."),
    };
    let Some(error) = &read.api_error else {
        let refused = read.refused.filter(|_| read.conclusion != Some(Conclusion::Completed))?;
        return Some(limit(refused.resets_at, "The subscription's usage limit is reached"));
    };
    let (kind, said) = (error.kind.as_str(), error.message.trim_end_matches('.'));
    let lower = said.to_lowercase();
    if kind == "billing_error"
        || error.status == Some(402)
        || lower.contains("allocation") && lower.contains("disabled")
    {
        Some(Ending::NoCredit(format!(
            "The account cannot pay for the agent: {said}. Add credit, or ask its admin, then run `relay resume`."
        )))
    } else if is_login(error) {
        Some(login_expired(provider, error))
    } else if kind == "usage_limit" {
        Some(limit(reset_time(said, now), said))
    } else if kind == "rate_limit" || error.status == Some(429) {
        let resets_at =
            read.refused.and_then(|window| window.resets_at).or_else(|| reset_time(said, now));
        Some(if resets_at.is_some() || read.refused.is_some() {
            limit(resets_at, said)
        } else {
            outage(said)
        })
    } else {
        let down = matches!(kind, "server_error" | "overloaded")
            || matches!(error.status, Some(408 | 500..));
        (down || error.retry > 0).then(|| outage(said))
    }
}

fn is_login(error: &ApiError) -> bool {
    error.kind == "authentication_failed" || matches!(error.status, Some(401 | 403))
}

fn login_expired(provider: Provider, error: &ApiError) -> Ending {
    let fix = match provider {
        Provider::Codex => "`codex login` as the user that runs Relay, or replace its key",
        Provider::Pi => {
            "`pi` and then /login as the user that runs Relay, or replace the model's key"
        }
        _ => {
            "`claude auth login` as the user that runs Relay, or replace ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN"
        }
    };
    Ending::LoginExpired(format!(
        "The agent's login was refused: {}. Run {fix} if one is set.",
        error.message.trim_end_matches('.')
    ))
}

fn outage(said: &str) -> Ending {
    Ending::Outage(format!(
        "The model's service failed: {said}. If this lasts, check the network and the provider's status page."
    ))
}

#[cfg(test)]
mod tests;
