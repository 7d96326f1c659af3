//! The two kill switches, in the checkout or pushed to the paperwork branch.

use std::fmt;

use anyhow::Result;
use relay_protocol::{HALT, STOP};

use crate::Project;

/// A file by which a person stops Relay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    /// Nothing runs, starts or merges.
    Halt,
    /// Like `Halt`, and nothing at all is pushed.
    Stop,
}

impl Switch {
    /// The stronger first.
    pub const ALL: [Self; 2] = [Self::Stop, Self::Halt];

    pub fn file(self) -> &'static str {
        match self {
            Self::Halt => HALT,
            Self::Stop => STOP,
        }
    }
}

impl fmt::Display for Switch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is set; `relay resume` lifts it", self.file())
    }
}

impl Project {
    /// The strongest switch that is set. It runs no git, so the innermost loop can ask.
    pub fn switch(&self) -> Option<Switch> {
        let places = [self.checkout.clone(), self.home.path("pushed")];
        let set = |switch: &Switch| {
            places.iter().any(|place| place.join(switch.file()).symlink_metadata().is_ok())
        };
        Switch::ALL.into_iter().find(set)
    }

    /// Keeps a copy of each pushed switch where [`Self::switch`] looks.
    pub fn mirror_switches(&self) -> Result<()> {
        let tip = self.clone.tip(&self.paperwork)?;
        let pushed =
            tip.map(|tip| self.git().entries(&tip, &[HALT, STOP])).transpose()?.unwrap_or_default();
        for name in [HALT, STOP] {
            let copy = self.home.path("pushed").join(name);
            if !pushed.iter().any(|entry| entry.path == name) {
                relay_home::remove_file(&copy)?;
            } else if !copy.exists() {
                relay_home::write_file(&copy, b"")?;
            }
        }
        Ok(())
    }
}
