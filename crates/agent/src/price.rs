//! Estimates what a reply cost, for as long as the agent has not said.

use crate::Usage;

/// The tokens of one or more replies.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tokens {
    /// The input that was neither read from the cache nor written to it.
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Tokens {
    /// These tokens at a price that the agent reported.
    pub fn priced(self, usd: f64) -> Usage {
        let cached = self.cache_read.saturating_add(self.cache_write);
        Usage {
            usd,
            estimated: false,
            input_tokens: self.input.saturating_add(cached),
            output_tokens: self.output,
        }
    }

    /// The likely cost of a reply with these tokens, whose content is `content_bytes` long.
    pub fn estimate(mut self, model: &str, content_bytes: usize) -> Usage {
        // A streamed reply carries the count from its start, which is about one token.
        self.output = self.output.max(content_bytes as u64 / 4);
        let weight = self.input as f64
            + self.cache_write as f64 * 1.25
            + self.cache_read as f64 * 0.1
            + self.output as f64 * 5.0;
        Usage { estimated: true, ..self.priced(weight * input_price(model) / 1e6) }
    }
}

/// Dollars per million input tokens. An unknown model counts as the most expensive, so that a cap
/// errs towards stopping.
fn input_price(model: &str) -> f64 {
    match model {
        _ if model.contains("haiku") => 1.0,
        _ if model.contains("sonnet") => 2.0,
        _ => 4.0,
    }
}
