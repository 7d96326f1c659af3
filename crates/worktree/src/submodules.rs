//! Checks out submodules as repositories with no remote, whose objects are in the clone like any
//! others.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use relay_git::{Git, Limit};
use relay_process::Lock;
use relay_snapshot::disk;
use relay_snapshot::files::{self, GITLINK, Item};

use crate::Worktree;
use crate::worktree::{WorktreeRecord, join};

/// The address of the repository that names a submodule.
pub(crate) struct Origin(String);

/// A section of `.gitmodules`.
#[derive(Default)]
pub(crate) struct Declared {
    pub path: String,
    url: String,
    skipped: bool,
}

impl Origin {
    pub fn top(state: &WorktreeRecord) -> Self {
        Self(if state.remote_url.is_empty() {
            state.checkout.to_string_lossy().into()
        } else {
            state.remote_url.clone()
        })
    }

    /// Reads `./x` and `../x` as git does, in `host:path` addresses too.
    fn resolve(&self, url: &str) -> Self {
        if !url.starts_with("./") && !url.starts_with("../") {
            return Self(url.into());
        }
        let mut base = self.0.trim_end_matches('/');
        let mut rest = url;
        let mut separator = "/";
        loop {
            if let Some(after) = rest.strip_prefix("./") {
                rest = after;
            } else if let Some(after) = rest.strip_prefix("../") {
                let cut = base.rfind('/').or_else(|| base.rfind(':'));
                (base, separator) = cut.map_or((".", "/"), |cut| (&base[..cut], &base[cut..=cut]));
                rest = after;
            } else {
                return Self(format!("{base}{separator}{rest}"));
            }
        }
    }
}

/// What the `.gitmodules` in `root` declares. One that is missing or unreadable declares nothing.
pub(crate) fn declared(clone: &Git, root: &Path) -> Vec<Declared> {
    let file = root.join(".gitmodules");
    let read = || {
        clone
            .fields(&["config", "-z", "--no-includes", "--list", "--file", &file.to_string_lossy()])
            .ok()
    };
    let mut sections: BTreeMap<String, Declared> = BTreeMap::new();
    for setting in file.is_file().then(read).flatten().unwrap_or_default() {
        let Some((key, value)) = setting.split_once('\n') else { continue };
        let Some((name, key)) = key.rsplit_once('.') else { continue };
        let section = sections.entry(name.into()).or_default();
        match key {
            "path" => section.path = value.trim_end_matches('/').into(),
            "url" => section.url = value.into(),
            "update" => section.skipped = value == "none",
            _ => {}
        }
    }
    sections.into_values().collect()
}

impl Worktree {
    /// After a merge, checks out each submodule at the commit that the index names. In a conflict,
    /// our side is used.
    pub(crate) fn update_submodules(&mut self) -> Result<()> {
        let mut items = files::items(&self.git(), &["ls-files", "--stage", "-z"])?;
        items.retain(|item| matches!(item.stage, 0 | 2));
        // Git leaves the folder of a submodule that a merge removed.
        for path in std::mem::take(&mut self.state.submodules).keys() {
            let related = |item: &Item| {
                let tracked = files::below(Path::new(""), &item.path);
                tracked.starts_with(path) || Path::new(path).starts_with(tracked)
            };
            if !items.iter().any(related) {
                disk::remove(&self.root(path))?;
            }
        }
        let limit = Limit { timeout: self.state.timeout, cancel: &|| false };
        self.check_out_submodules("", &items, &Origin::top(&self.state), limit)?;
        self.copy_in()
    }

    /// Checks out the submodules among `items`, which are in the folder `at`.
    pub(crate) fn check_out_submodules(
        &mut self,
        at: &str,
        items: &[Item],
        origin: &Origin,
        limit: Limit,
    ) -> Result<()> {
        let declared = declared(&self.clone, &self.root(at));
        for link in items.iter().filter(|item| item.mode == GITLINK) {
            let path = join(at, &String::from_utf8_lossy(&link.path));
            let Some(section) = declared
                .iter()
                .find(|section| section.path.as_bytes() == link.path && !section.skipped)
            else {
                // Git leaves these empty too.
                disk::remove(&self.root(&path))?;
                std::fs::create_dir_all(self.root(&path))?;
                continue;
            };
            let origin = origin.resolve(&section.url);
            self.fetch(&path, &link.id, &origin, limit)?;
            let inner = self.check_out_repository(&path, &link.id, None, None)?;
            self.state.submodules.insert(path.clone(), link.id.clone());
            self.check_out_submodules(&path, &inner, &origin, limit)?;
        }
        Ok(())
    }

    /// Fetches a submodule's commit into the clone. A ref marks it once it has arrived completely.
    fn fetch(&self, path: &str, commit: &str, origin: &Origin, limit: Limit) -> Result<()> {
        let reference = format!("refs/submodules/{commit}");
        let arrived = || anyhow::Ok(self.clone.commit_id(&reference)?.is_some());
        if arrived()? {
            return Ok(());
        }
        let _lock = Lock::take(self.clone.dir().join("submodules-lock"))?;
        disk::remove(&self.clone.dir().join(format!("{reference}.lock")))?;
        let local = self.state.checkout.join(path).join(".git");
        let refspec = format!("{commit}:{reference}");
        let local = local.exists().then(|| local.to_string_lossy().into_owned());
        let mut why = String::new();
        for url in local.iter().chain([&origin.0]) {
            let flags = [
                "--quiet",
                "--no-tags",
                "--no-write-fetch-head",
                "--no-recurse-submodules",
                "--update-shallow",
            ];
            let args = [&["-c", "protocol.version=2", "fetch"], &flags[..], &["--", url, &refspec]]
                .concat();
            why = self.clone.within(&args, limit)?.complaint().replace(url, "its remote");
            if arrived()? {
                return Ok(());
            }
        }
        bail!(
            "cannot get commit {commit} of the submodule {path}: {why}; push that commit, or run \
             `git submodule update --init --recursive` in the checkout"
        )
    }
}
