//! The text of `relay backup list`, `verify` and `restore`.

use std::path::Path;

use anyhow::Result;
use chrono::{DateTime, Local, Utc};
use relay_project::Project;
use relay_snapshot::Store;

/// The snapshots, oldest first.
pub fn list(project: &Project) -> Result<String> {
    let dir = project.backup_dir();
    let store = Store::new(&dir);
    let all = store.list()?;
    if all.is_empty() {
        return Ok(format!(
            "There are no snapshots in {}. `relay backup` takes one.",
            dir.display()
        ));
    }
    let mut lines: Vec<_> =
        all.iter().map(|one| format!("{}  {}  {}", one.id, local(one.time), one.summary)).collect();
    let checked =
        store.last_checked().map(|time| format!(" Last checked for changes at {}.", local(time)));
    lines.push(format!(
        "{} in {}.{}",
        count(all.len(), "snapshot"),
        dir.display(),
        checked.unwrap_or_default()
    ));
    Ok(lines.join("\n"))
}

/// Restores the newest snapshot to a scratch folder and compares it with what was saved.
pub fn verify(project: &Project) -> Result<String> {
    let (snapshot, files) = Store::new(&project.backup_dir()).verify(None)?;
    let id = snapshot.id;
    let time = local(snapshot.time);
    let files = count(files, "file");
    Ok(format!(
        "Snapshot {id} of {time} was restored and compared: {files}, the refs and the index all match."
    ))
}

/// Restores a snapshot, by default the newest, into the new folder `to`.
pub fn restore(project: &Project, snapshot: Option<&str>, to: &Path) -> Result<String> {
    let (snapshot, folders) = Store::new(&project.backup_dir()).restore(snapshot, to)?;
    let folders: String =
        folders.iter().map(|folder| format!("  {}\n", folder.display())).collect();
    Ok(format!(
        "Restored snapshot {} of {} to:\n{folders}Ignored files and git's config, with its remotes, are not in a backup.",
        snapshot.id,
        local(snapshot.time)
    ))
}

fn local(time: DateTime<Utc>) -> String {
    time.with_timezone(&Local).format("%Y-%m-%d %H:%M:%S").to_string()
}

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
