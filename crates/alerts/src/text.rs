//! Making text safe to show: no secrets, and no more than a service takes.

/// `text` with every one of `secrets` replaced by `[secret]`, also where two overlap.
pub fn redact(text: &str, secrets: &[String]) -> String {
    let found = secrets
        .iter()
        .filter(|secret| !secret.is_empty())
        .flat_map(|secret| text.match_indices(secret.as_str()));
    let mut spans: Vec<_> = found.map(|(start, secret)| (start, start + secret.len())).collect();
    spans.sort_unstable();
    let mut shown = String::new();
    let mut done = 0;
    for (start, end) in spans {
        if start >= done {
            shown.extend([&text[done..start], "[secret]"]);
        }
        done = done.max(end);
    }
    shown + &text[done..]
}

/// `text`, cut and ended with an ellipsis if its characters cost more than `limit` in all.
pub(crate) fn fit(text: &str, limit: usize, cost: impl Fn(char) -> usize) -> String {
    if text.chars().map(&cost).sum::<usize>() <= limit {
        return text.to_owned();
    }
    let mut spent = cost('…');
    let fits = |c: &char| {
        spent += cost(*c);
        spent <= limit
    };
    text.chars().take_while(fits).chain(['…']).collect()
}
