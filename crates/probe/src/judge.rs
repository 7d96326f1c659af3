//! Whether an answer is what a probe wants. No I/O.

use std::time::Duration;

use relay_config::UrlProbe;
use serde_json::Value;

/// What a server said.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub status: u16,
    pub body: String,
    /// The bytes read.
    pub size: u64,
    /// Whether the body went on past the limit.
    pub cut: bool,
    pub took: Duration,
}

/// One assertion of a probe, and what was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// Such as `contains "Pricing"`.
    pub assertion: String,
    /// Why it does not hold; none if it does.
    pub failure: Option<String>,
}

/// One finding for each assertion, the status first, in the same order for any answer.
pub fn judge(probe: &UrlProbe, answer: &Answer) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut find = |assertion, failure| findings.push(Finding { assertion, failure });
    let Answer { status, body, size, cut, took } = answer;

    let (wanted, holds) = match &probe.status[..] {
        [] => ("2xx".to_owned(), (200..300).contains(status)),
        any => {
            (any.iter().map(u16::to_string).collect::<Vec<_>>().join(" or "), any.contains(status))
        }
    };
    find(format!("status {wanted}"), (!holds).then(|| format!("status {status}, not {wanted}")));
    for text in &probe.contains {
        find(
            format!("contains {text:?}"),
            (!body.contains(text)).then(|| format!("does not contain {text:?}")),
        );
    }
    for text in &probe.absent {
        let found = body.contains(text);
        let failure = if found { "contains" } else { "is too large to rule out" };
        find(format!("absent {text:?}"), (found || *cut).then(|| format!("{failure} {text:?}")));
    }
    for regex in &probe.matches {
        find(
            format!("matches /{regex}/"),
            (!regex.is_match(body)).then(|| format!("does not match /{regex}/")),
        );
    }
    if let Some(least) = probe.min_size {
        find(
            format!("min_size {least}"),
            (*size < least).then(|| format!("{size} bytes, fewer than {least}")),
        );
    }
    let json = (!probe.json.is_empty() && !cut).then(|| parse_json(body)).flatten();
    for (path, wanted) in &probe.json {
        let value = json.as_ref().and_then(|json| value_at(json, path));
        let failure = match (&json, value) {
            (None, _) => format!("is not JSON, so has no {path}"),
            (_, None) => format!("has no {path}"),
            (_, Some(value)) => format!("{path} is {:.200}, not {wanted}", value.to_string()),
        };
        let holds = value.is_some_and(|value| equals(value, wanted));
        find(format!("json {path}: {wanted}"), (!holds).then_some(failure));
    }
    if let Some(most) = probe.max_time {
        let most_ms = most.as_millis();
        let took_ms = took.as_millis();
        find(
            format!("max_time {most_ms}ms"),
            (*took > most).then(|| format!("took {took_ms} ms, more than {most_ms}")),
        );
    }
    findings
}

pub(crate) fn parse_json(body: &str) -> Option<Value> {
    serde_json::from_str(body.trim_start_matches('\u{feff}')).ok()
}

fn value_at<'a>(json: &'a Value, path: &str) -> Option<&'a Value> {
    if path.starts_with('/') {
        return json.pointer(path);
    }
    let mut steps =
        path.trim_start_matches("$.").split(['.', '[', ']']).filter(|step| !step.is_empty());
    steps.try_fold(json, |value, step| {
        value.get(step).or_else(|| value.get(step.parse::<usize>().ok()?))
    })
}

fn equals(value: &Value, wanted: &str) -> bool {
    match (value, parse_json(wanted)) {
        (Value::String(text), _) => text == wanted,
        (Value::Number(a), Some(Value::Number(b))) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (value, wanted) => Some(value) == wanted.as_ref(),
    }
}
