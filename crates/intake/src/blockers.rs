//! Tells the faults in `Blocked-by` lines that are causes from those that only repeat another. No
//! I/O.

use std::collections::BTreeSet;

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
