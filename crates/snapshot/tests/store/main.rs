//! Stories on real git. Each runs as an ordinary user with an empty HOME, since root ignores
//! permissions.

mod restoring;
mod upkeep;

use std::path::{Path, PathBuf};
use std::process::Command;

use night_relay_snapshot::{Store, Taken};

/// All that git says of a repository's state.
const STATE: &str =
    "git for-each-ref; git stash list; git status --porcelain=2 --branch -uno; git ls-files -s
    git diff; git diff --cached; git rev-list --all | sort; git status -uno | head -4";

struct World {
    dir: tempfile::TempDir,
    owner: PathBuf,
    store: Store,
}

fn story(body: impl FnOnce(World)) {
    relay_testkit::as_ordinary_user(&["git"], || body(World::new()));
}

fn sh(dir: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(dir).env("GIT_OPTIONAL_LOCKS", "0");
    for role in ["AUTHOR", "COMMITTER"] {
        command
            .env(format!("GIT_{role}_NAME"), "Test")
            .env(format!("GIT_{role}_EMAIL"), "test@example.com");
    }
    let output = command.output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().into()
}

/// Each file's path, size and time of change.
fn inventory(dir: &Path) -> Vec<(PathBuf, u64, std::time::SystemTime)> {
    let describe = |path: &str| {
        let found = dir.join(path).symlink_metadata().unwrap();
        (path.into(), found.len(), found.modified().unwrap())
    };
    sh(dir, "find . | sort").lines().map(describe).collect()
}

fn bytes(dir: &Path) -> u64 {
    inventory(dir)
        .iter()
        .filter(|(path, ..)| dir.join(path).is_file())
        .map(|(_, size, _)| size)
        .sum()
}

impl World {
    fn new() -> Self {
        let dir = tempfile::Builder::new().prefix("a b:é").tempdir().unwrap();
        sh(
            dir.path(),
            "git init -q -b main owner; cd owner; echo '*.log' >.gitignore; echo b >b
             for n in 1 2 3; do echo $n >a; git add .; git commit -qm $n; done",
        );
        Self {
            owner: dir.path().join("owner"),
            store: Store::new(&dir.path().join("backups")),
            dir,
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn take(&self) -> Taken {
        self.store.take(&self.owner, &[], None).unwrap()
    }

    /// Takes, verifies and restores a snapshot of `source`, which must come back the same and be
    /// left untouched.
    fn round_trip(&self, source: &Path) -> PathBuf {
        let before = (inventory(source), inventory(&self.owner));
        let taken = self.store.take(source, &[], None).unwrap();
        assert_eq!((inventory(source), inventory(&self.owner)), before);
        assert_eq!(taken.gaps, [""; 0]);
        self.store.verify(None).unwrap();
        let restored = self.store.restore(None, &self.path(&taken.id)).unwrap().1.remove(0);
        assert_eq!(sh(&restored, STATE), sh(source, STATE));
        sh(&self.path("backups/store.git"), "git fsck --full");
        restored
    }
}
