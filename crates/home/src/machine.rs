//! This machine as the runner of paperwork, under an id that stays the same when its host name
//! changes.
//!
//! The id is made of the first host name under which Relay ran here, so a person knows which
//! machine it means. It is kept in the config folder, where it outlasts every home.

use std::path::PathBuf;

use anyhow::Result;
use relay_process::{NETWORK_NAMES_HOST, hardware_id, hostname};
use serde::{Deserialize, Serialize};

use crate::{digest, read_json, write_json};

/// Who this machine is in a `Runner:` line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machine {
    id: String,
    /// Every host name under which Relay has run here. Paperwork from before there were ids holds
    /// one of these.
    host_names: Vec<String>,
}

impl Machine {
    /// This machine. Nothing is written.
    pub fn this() -> Self {
        // A network may give the same name to two machines, so there the name alone is no id.
        let serial = NETWORK_NAMES_HOST.then(|| digest(&hardware_id()));
        Self::named(read_json(&file()), &hostname(), serial.as_deref())
    }

    /// Stores this machine's id and its current host name, if they are not stored yet.
    pub fn remember() -> Result<()> {
        let machine = Self::this();
        if read_json::<Self>(&file()).as_ref() == Some(&machine) {
            Ok(())
        } else {
            write_json(&file(), &machine)
        }
    }

    /// What to write in a `Runner:` line.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The id, and every host name that the machine is known to have had.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&self.id].into_iter().chain(&self.host_names).map(String::as_str)
    }

    /// Whether a `Runner:` line means this machine.
    pub fn is(&self, runner: &str) -> bool {
        self.names().any(|name| name == runner)
    }

    fn named(kept: Option<Self>, host_name: &str, serial: Option<&str>) -> Self {
        let new_id = || {
            serial
                .map_or_else(|| host_name.to_owned(), |serial| format!("{host_name} ({serial:.6})"))
        };
        let mut machine = kept.unwrap_or_else(|| Self { id: new_id(), host_names: Vec::new() });
        if !machine.host_names.iter().any(|name| name == host_name) {
            machine.host_names.push(host_name.to_owned());
        }
        machine
    }
}

/// Each machine has a file of its own, since the config folder may be shared or copied between
/// machines.
fn file() -> PathBuf {
    relay_process::config_dir().join("machines").join(format!("{}.json", digest(&hardware_id())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_outlasts_the_host_name_and_old_names_are_still_this_machine() {
        let at_home = Machine::named(None, "laptop.lan", Some("1a2b3c4d"));
        let at_work = Machine::named(Some(at_home.clone()), "dhcp-17", Some("1a2b3c4d"));
        assert_eq!([at_home.id(), at_work.id()], ["laptop.lan (1a2b3c)"; 2]);
        assert!(at_work.is(at_home.id()) && at_work.is("laptop.lan") && at_work.is("dhcp-17"));
        assert!(!at_work.is("desktop"));
    }

    #[test]
    fn two_machines_that_a_network_names_alike_are_two_runners() {
        let first = Machine::named(None, "Mac.lan", Some("1a2b3c4d"));
        let second = Machine::named(None, "Mac.lan", Some("99887766"));
        assert!(!first.is(second.id()) && !second.is(first.id()));
    }
}
