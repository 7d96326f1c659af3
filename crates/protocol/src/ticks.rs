//! Matches the boxes in a report with those of the brief, which agents shorten, reword and add
//! evidence to.

use std::collections::BTreeSet;

use crate::markdown::Item;

/// The share of words that must be common to a box and its copy.
const MIN_SHARED_WORDS: f64 = 0.6;
const STOP_WORDS: [&str; 19] = [
    "a", "an", "the", "is", "are", "was", "be", "of", "to", "in", "on", "at", "and", "with", "for",
    "it", "that", "has", "still",
];

/// The boxes of `signal` that `items` leave unticked. Each item counts only for the box that it is
/// most like, so ticking one box twice never ticks a similar one.
pub(crate) fn unticked(signal: &[String], items: &[Item]) -> Vec<String> {
    let boxes: Vec<Wording> = signal.iter().map(|text| Wording::of(text)).collect();
    let mut ticked = vec![false; boxes.len()];
    let mut denied = vec![false; boxes.len()];
    for item in items {
        let wording = Wording::of(&item.text);
        let scores: Vec<f64> = boxes.iter().map(|wanted| wanted.similarity(&wording)).collect();
        let best = scores.iter().copied().fold(0.0, f64::max);
        let marks = if item.ticked { &mut ticked } else { &mut denied };
        if let Some(at) =
            (0..boxes.len()).find(|at| best > 0.0 && scores[*at] == best && !marks[*at])
        {
            marks[at] = true;
        }
    }
    (0..boxes.len()).filter(|at| !ticked[*at] || denied[*at]).map(|at| signal[at].clone()).collect()
}

struct Wording {
    all: BTreeSet<String>,
    /// The words before the first dash, colon or bracket: what is left when detail or evidence is
    /// taken off.
    lead: BTreeSet<String>,
}

impl Wording {
    fn of(text: &str) -> Self {
        let lead = ["—", "–", " - ", " -- ", ": ", " (", "→"]
            .iter()
            .filter_map(|mark| text.find(mark))
            .min();
        Self { all: stems(text), lead: stems(&text[..lead.unwrap_or(text.len())]) }
    }

    /// Zero unless `copy` could be a copy of this box; else higher the closer it is.
    fn similarity(&self, copy: &Self) -> f64 {
        let covered = share(&self.all, &copy.all);
        let shortened = share(&copy.lead, &self.all) >= MIN_SHARED_WORDS
            && self.all.intersection(&copy.lead).count() >= 2;
        let same_lead = !self.lead.is_empty() && self.lead == copy.lead;
        // "… at 1440px" is another box than "… at 768px", however alike the rest.
        let numbers = |words: &BTreeSet<String>| {
            words
                .iter()
                .filter(|word| word.parse::<u64>().is_ok())
                .cloned()
                .collect::<BTreeSet<_>>()
        };
        let wanted = numbers(&self.all);
        let given = numbers(&copy.lead);
        let renumbered = !wanted.is_empty()
            && !given.is_empty()
            && wanted.is_disjoint(&copy.all)
            && copy.lead.len() <= self.all.len();
        if (covered >= MIN_SHARED_WORDS || shortened || same_lead) && !renumbered {
            covered + share(&copy.lead, &self.all) + share(&copy.all, &self.all) / 2.0
        } else {
            0.0
        }
    }
}

/// How much of `words` is among `others`.
fn share(words: &BTreeSet<String>, others: &BTreeSet<String>) -> f64 {
    words.intersection(others).count() as f64 / words.len().max(1) as f64
}

/// The words that carry meaning, without their endings; the text itself if it has none.
fn stems(text: &str) -> BTreeSet<String> {
    let text = text.to_lowercase();
    let words = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty() && !STOP_WORDS.contains(word));
    let stems: BTreeSet<String> = words.flat_map(pieces).collect();
    if stems.is_empty() { BTreeSet::from([text.trim().to_owned()]) } else { stems }
}

fn pieces(word: &str) -> Vec<String> {
    if word.starts_with(|c: char| c.is_ascii_digit()) {
        // `390px`, `390x844` and `390×844` all speak of 390.
        return word
            .split(|c: char| !c.is_ascii_digit())
            .filter(|digits| !digits.is_empty())
            .map(Into::into)
            .collect();
    }
    if word.contains(|c| ('\u{3040}'..='\u{9fff}').contains(&c)) {
        // Chinese and Japanese put no spaces between words.
        return word.chars().map(Into::into).collect();
    }
    let stem = ["ing", "ed"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
    let stem = stem.trim_end_matches(['e', 's']);
    vec![match word {
        "zero" => "no".into(),
        _ if stem.len() < 3 => word.into(),
        _ => stem.into(),
    }]
}
