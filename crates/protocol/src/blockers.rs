//! Blockers that can never be done.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fmt;

use crate::BriefId;

/// Why a brief would wait for ever.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BlockerFault {
    Unknown(BriefId),
    /// The briefs in the circle, each once, starting with the one at fault.
    Circular(Vec<BriefId>),
}

/// Finds at most one fault for each open brief. A brief that only waits for a faulty one has no
/// fault of its own.
pub fn blocker_faults(
    open: &[(BriefId, Vec<BriefId>)],
    done: &[BriefId],
) -> Vec<(BriefId, BlockerFault)> {
    let done: HashSet<&BriefId> = done.iter().collect();
    let positions: HashMap<&BriefId, usize> =
        open.iter().enumerate().map(|(at, (id, _))| (id, at)).collect();
    let waits: Vec<Vec<usize>> = open
        .iter()
        .map(|(_, blockers)| blockers.iter().filter_map(|id| positions.get(id).copied()).collect())
        .collect();
    let fault = |(at, (id, blockers)): (usize, &(BriefId, Vec<BriefId>))| {
        let fault =
            match blockers.iter().find(|id| !positions.contains_key(id) && !done.contains(id)) {
                Some(unknown) => BlockerFault::Unknown(unknown.clone()),
                None => BlockerFault::Circular(
                    cycle(at, &waits)?.into_iter().map(|at| open[at].0.clone()).collect(),
                ),
            };
        Some((id.clone(), fault))
    };
    open.iter().enumerate().filter_map(fault).collect()
}

/// The shortest way from `start` back to itself.
fn cycle(start: usize, waits: &[Vec<usize>]) -> Option<Vec<usize>> {
    waits[start].first()?;
    let mut reached_from = vec![None; waits.len()];
    let mut queue = VecDeque::from([start]);
    while let Some(at) = queue.pop_front() {
        for &next in &waits[at] {
            if next == start {
                let mut path: Vec<usize> =
                    std::iter::successors(Some(at), |at| reached_from[*at]).collect();
                path.reverse();
                return Some(path);
            }
            if reached_from[next].is_none() {
                reached_from[next] = Some(at);
                queue.push_back(next);
            }
        }
    }
    None
}

impl fmt::Display for BlockerFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown(id) => write!(f, "unknown blocker #{id}: no brief has that number"),
            Self::Circular(ids) => {
                let names: Vec<String> =
                    ids.iter().chain(ids.first()).map(|id| format!("#{id}")).collect();
                write!(f, "circular blockers: {}", names.join(" → "))
            }
        }
    }
}
