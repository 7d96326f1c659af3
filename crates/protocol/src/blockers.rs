//! Blockers that can never be done.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet, VecDeque};
use std::fmt;

use crate::BriefId;

/// The most briefs of a circle that a message names.
const LONG_CIRCLE: usize = 30;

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
    faults(open, done, usize::MAX)
}

/// The same, but a long circle is the fault of only its first brief. The work then grows with the
/// queue, and not with its square.
pub fn main_blocker_faults(
    open: &[(BriefId, Vec<BriefId>)],
    done: &[BriefId],
) -> Vec<(BriefId, BlockerFault)> {
    faults(open, done, LONG_CIRCLE)
}

fn faults(
    open: &[(BriefId, Vec<BriefId>)],
    done: &[BriefId],
    longest_repeated: usize,
) -> Vec<(BriefId, BlockerFault)> {
    let done: HashSet<&BriefId> = done.iter().collect();
    let positions: HashMap<&BriefId, usize> =
        open.iter().enumerate().map(|(at, (id, _))| (id, at)).collect();
    let waits: Vec<Vec<usize>> = open
        .iter()
        .map(|(_, blockers)| blockers.iter().filter_map(|id| positions.get(id).copied()).collect())
        .collect();
    let mut is_suspect = may_be_in_circle(&waits);
    let mut faults = Vec::new();
    for (at, (id, blockers)) in open.iter().enumerate() {
        let is_unknown = |id: &&BriefId| !positions.contains_key(id) && !done.contains(id);
        if let Some(unknown) = blockers.iter().find(is_unknown) {
            faults.push((id.clone(), BlockerFault::Unknown(unknown.clone())));
        } else if is_suspect[at]
            && let Some(circle) = cycle(at, &waits)
        {
            if circle.len() > longest_repeated {
                circle.iter().for_each(|&member| is_suspect[member] = false);
            }
            let members = circle.into_iter().map(|at| open[at].0.clone()).collect();
            faults.push((id.clone(), BlockerFault::Circular(members)));
        }
    }
    faults
}

/// Whether each brief both waits for a circle and is waited for by one.
fn may_be_in_circle(waits: &[Vec<usize>]) -> Vec<bool> {
    let mut awaited_by = vec![Vec::new(); waits.len()];
    for (at, blockers) in waits.iter().enumerate() {
        blockers.iter().for_each(|&blocker| awaited_by[blocker].push(at));
    }
    let backwards = leads_to_circle(&awaited_by, waits);
    leads_to_circle(waits, &awaited_by).into_iter().zip(backwards).map(|(a, b)| a && b).collect()
}

/// Takes away the dead ends of a graph until it has none, and says which nodes are left.
fn leads_to_circle(edges: &[Vec<usize>], reversed: &[Vec<usize>]) -> Vec<bool> {
    let mut ways_on: Vec<usize> = edges.iter().map(Vec::len).collect();
    let mut dead_ends: Vec<usize> = (0..edges.len()).filter(|&at| ways_on[at] == 0).collect();
    while let Some(at) = dead_ends.pop() {
        for &earlier in &reversed[at] {
            ways_on[earlier] -= 1;
            dead_ends.extend((ways_on[earlier] == 0).then_some(earlier));
        }
    }
    ways_on.into_iter().map(|ways| ways > 0).collect()
}

/// The shortest way from `start` back to itself.
fn cycle(start: usize, waits: &[Vec<usize>]) -> Option<Vec<usize>> {
    let mut reached_from = HashMap::new();
    let mut queue = VecDeque::from([start]);
    while let Some(at) = queue.pop_front() {
        for &next in &waits[at] {
            if next == start {
                let mut path: Vec<usize> =
                    std::iter::successors(Some(at), |at| reached_from.get(at).copied()).collect();
                path.reverse();
                return Some(path);
            }
            if let Entry::Vacant(unreached) = reached_from.entry(next) {
                unreached.insert(at);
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
                let name = |id| format!("#{id}");
                let mut names: Vec<String> = ids.iter().take(LONG_CIRCLE).map(name).collect();
                if ids.len() > LONG_CIRCLE {
                    names.push(format!("{} more", ids.len() - LONG_CIRCLE));
                }
                names.extend(ids.first().map(name));
                write!(f, "circular blockers: {}", names.join(" → "))
            }
        }
    }
}
