//! Which test after a change is which test before it.

use super::source::{Case, Source};

/// A test, and the index of the change whose file holds it.
pub type Placed<'a> = (usize, &'a Case);

/// The tests on both sides of a change. Each old one has at most one partner.
pub struct Pairing<'a> {
    /// Old and new.
    pub kept: Vec<(Placed<'a>, Placed<'a>)>,
    pub lost: Vec<Placed<'a>>,
    pub added: Vec<Placed<'a>>,
}

impl<'a> Pairing<'a> {
    /// Makes the surest pairs first. `before` and `after` hold the two sides of each change.
    pub fn of(before: &'a [Option<Source>], after: &'a [Option<Source>]) -> Self {
        let (mut kept, mut lost, mut added) = (Vec::new(), placed(before), placed(after));
        let rules: [fn(Placed, Placed) -> bool; 7] = [
            |old, new| old.0 == new.0 && old.1.name == new.1.name && old.1.words == new.1.words,
            |old, new| old.1.name == new.1.name && old.1.words == new.1.words,
            |old, new| old.0 == new.0 && old.1.name == new.1.name,
            |old, new| old.1.name == new.1.name && keeps(old.1, new.1, 30),
            // Its data has moved from its body into a table, and its name has gained a placeholder.
            |old, new| {
                let added = new.1.name.strip_prefix(&old.1.name);
                old.0 == new.0 && added.is_some_and(|added| added.contains(['%', '$']))
            },
            |old, new| keeps(old.1, new.1, 75),
            // Renamed and edited at once, as when the behaviour that it describes changes.
            |old, new| old.0 == new.0 && keeps(old.1, new.1, 40),
        ];
        for is_same in rules {
            lost.retain(|old| {
                let partner = added.iter().position(|new| is_same(*old, *new));
                kept.extend(partner.map(|at| (*old, added.remove(at))));
                partner.is_none()
            });
        }
        Self { kept, lost, added }
    }

    pub fn is_added(&self, case: &Case) -> bool {
        self.added.iter().any(|(_, added)| std::ptr::eq(*added, case))
    }
}

fn placed<'a>(sources: &'a [Option<Source>]) -> Vec<Placed<'a>> {
    let files = sources.iter().enumerate().filter_map(|(at, source)| Some((at, source.as_ref()?)));
    files.flat_map(|(at, source)| source.cases.iter().map(move |case| (at, case))).collect()
}

fn keeps(old: &Case, new: &Case, percent: usize) -> bool {
    old.words.intersection(&new.words).count() * 100 >= old.words.len() * percent
}
