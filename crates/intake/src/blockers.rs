//! Tells the faults in `Blocked-by` lines that are causes from those that only repeat another. No
//! I/O.

use std::collections::{BTreeSet, HashMap};

use relay_protocol::{BlockerFault, BriefId};

/// The briefs that a reported fault is about.
#[derive(Debug, Default)]
pub(crate) struct KnownFaults {
    /// Briefs at fault, and numbers that no brief has.
    briefs: BTreeSet<BriefId>,
}

impl KnownFaults {
    /// Notes the fault of a brief, and says whether its cause was known already.
    pub fn is_repeat(&mut self, id: &BriefId, fault: &BlockerFault) -> bool {
        let involved = match fault {
            BlockerFault::Unknown(blocker) => std::slice::from_ref(blocker),
            BlockerFault::Circular(circle) => circle.as_slice(),
        };
        let is_known = involved.iter().any(|other| self.briefs.contains(other));
        self.briefs.extend(involved.iter().chain([id]).cloned());
        is_known
    }
}

/// Adds the faults that follow when the new briefs among these are refused: a new brief that waits
/// for one of them then has an unknown blocker.
pub(crate) fn with_dependants(
    mut faults: Vec<(BriefId, BlockerFault)>,
    open: &[(BriefId, Vec<BriefId>)],
    is_new: impl Fn(&BriefId) -> bool,
) -> Vec<(BriefId, BlockerFault)> {
    let mut dependants: HashMap<&BriefId, Vec<&BriefId>> = HashMap::new();
    for (id, blockers) in open.iter().filter(|(id, _)| is_new(id)) {
        for blocker in blockers.iter().filter(|blocker| is_new(blocker)) {
            dependants.entry(blocker).or_default().push(id);
        }
    }
    let mut at_fault: BTreeSet<BriefId> = faults.iter().map(|(id, _)| id.clone()).collect();
    let mut next = 0;
    while let Some((blocker, _)) = faults.get(next) {
        let blocker = blocker.clone();
        for &id in dependants.get(&blocker).into_iter().flatten() {
            if at_fault.insert(id.clone()) {
                faults.push((id.clone(), BlockerFault::Unknown(blocker.clone())));
            }
        }
        next += 1;
    }
    faults
}
