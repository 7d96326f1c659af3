//! Estimates what a reply cost, for as long as the agent has not said.

use serde_json::Value;

use crate::Usage;

/// Dollars per million input tokens. An unknown model counts as the dearest, so that a cap errs
/// towards stopping.
fn input_price(model: &str) -> f64 {
    match model {
        _ if model.contains("haiku") => 1.0,
        _ if model.contains("sonnet") => 2.0,
        _ => 4.0,
    }
}

/// The cost of an API message whose content is `written` bytes long.
pub fn estimate(message: &Value, written: usize) -> Usage {
    let count = |name: &str| message["usage"][name].as_u64().unwrap_or(0);
    let (fresh, stored, cached) = (
        count("input_tokens"),
        count("cache_creation_input_tokens"),
        count("cache_read_input_tokens"),
    );
    // The CLI prints a message with the count from its start, which is about one token.
    let output_tokens = count("output_tokens").max(written as u64 / 4);
    let weight =
        fresh as f64 + stored as f64 * 1.25 + cached as f64 * 0.1 + output_tokens as f64 * 5.0;
    Usage {
        usd: weight * input_price(message["model"].as_str().unwrap_or_default()) / 1e6,
        estimated: true,
        input_tokens: fresh.saturating_add(stored).saturating_add(cached),
        output_tokens,
    }
}
