//! The slot's `Proof` line.
//!
//! In the value it is the first section, since a new field would break programs that write out a
//! whole [`Slot`]. In the file it is a header line.

use crate::{Proof, Sections, Slot};

const SECTION: &str = "Proof";

impl Slot {
    /// What the reviewer found of the change's proof, if it looked.
    pub fn proof(&self) -> Option<Proof> {
        self.sections.get(SECTION).and_then(Proof::read)
    }

    pub fn set_proof(&mut self, proof: Option<&Proof>) {
        self.sections.remove(SECTION);
        if let Some(proof) = proof {
            self.sections.put_first(SECTION, proof.to_string());
        }
    }

    /// The sections that are written below the header.
    pub(super) fn written_sections(&self) -> Sections {
        let mut sections = self.sections.clone();
        if self.proof().is_some() {
            sections.remove(SECTION);
        }
        sections
    }
}
