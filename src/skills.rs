//! The skills that lead an interactive agent from an idea to work that Relay can run.

use std::path::Path;

use anyhow::Result;

use crate::cli::{SkillArgs, Tracker};
use crate::exit::{Exit, Usage};

/// Codex and pi read the first, and Claude Code the second.
const FOLDERS: [&str; 2] = [".agents/skills", ".claude/skills"];
/// Each skill's name and text, and what is added to it for GitHub.
const SKILLS: &[(&str, &str, &str)] = &[
    ("grill", include_str!("../templates/skills/grill.md"), ""),
    (
        "to-spec",
        include_str!("../templates/skills/to-spec.md"),
        include_str!("../templates/skills/to-spec.github.md"),
    ),
    (
        "to-tickets",
        include_str!("../templates/skills/to-tickets.md"),
        include_str!("../templates/skills/to-tickets.github.md"),
    ),
    ("relay", include_str!("../templates/skills/relay.md"), ""),
    ("tdd", include_str!("../templates/skills/tdd.md"), ""),
];

pub(crate) fn command(args: &SkillArgs) -> Exit {
    crate::say(&install(&relay_project::find_checkout(Path::new(".")).usage()?, args)?)
}

/// Says in a line what it did.
pub(crate) fn install(checkout: &Path, args: &SkillArgs) -> Result<String> {
    let mut written = Vec::new();
    for (name, text, github) in SKILLS {
        let text = if args.tracker == Tracker::Github && !github.is_empty() {
            format!("{text}\n{github}")
        } else {
            (*text).into()
        };
        for folder in FOLDERS.map(|folder| checkout.join(folder).join(name)) {
            if folder.symlink_metadata().is_err() {
                relay_home::write_file(&folder.join("SKILL.md"), text.as_bytes())?;
                written.push(*name);
            }
        }
    }
    written.dedup();
    Ok(match &written[..] {
        [] => "The skills are there already; delete one's folder to get it afresh.".into(),
        names => format!("Wrote the skills {} to {}.", names.join(", "), FOLDERS.join(" and ")),
    })
}
