//! Keeps each attempt's log beside the tickets, where nightralph has them.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use relay_project::Project;
use relay_tickets::{Feature, Ticket};

use crate::batch::{build_logs, readable};

/// For each ticket, how long its builds' logs were when they were last copied.
#[derive(Debug, Default)]
pub(super) struct Copies(HashMap<String, u64>);

impl Copies {
    pub fn copy(&mut self, project: &Project, feature: &Feature, ticket: &Ticket) -> Result<()> {
        let logs = build_logs(&project.home, &ticket.id);
        let size =
            logs.iter().filter_map(|(_, file)| file.metadata().ok()).map(|file| file.len()).sum();
        if self.0.insert(ticket.stem.clone(), size) == Some(size) {
            return Ok(());
        }
        let mut copies: BTreeMap<String, String> = BTreeMap::new();
        for (attempt, file) in logs {
            let attempt = if attempt > 1 { format!(".attempt{attempt}") } else { String::new() };
            let mut kind = "";
            for line in readable(&file)? {
                kind = match line.as_str() {
                    "── test" => ".test",
                    "── agent" | "── preparing" => "",
                    _ => kind,
                };
                let copy = copies.entry(format!("{}{attempt}{kind}.log", ticket.stem)).or_default();
                copy.extend([&line, "\n"]);
            }
        }
        copies.iter().try_for_each(|(name, text)| {
            relay_home::write_file(
                &feature.dir.join("logs").join(name),
                project.redact(text).as_bytes(),
            )
        })
    }
}
