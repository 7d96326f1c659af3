//! Stories on real git. Each runs as an ordinary user with an empty HOME, since root ignores
//! permissions.

mod crashes;
mod pooling;
mod reuse;
mod saving;
mod submodules;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use night_relay_worktree::{Claim, Extras, Pool, Worktree};
use relay_git::{Git, Limit};

const WORK: &str = "refs/relay/work/1";

/// An owner's checkout, Relay's clone of it, and a pool.
struct World {
    dir: tempfile::TempDir,
    owner: PathBuf,
    clone: Git,
    pool: Pool,
}

fn story(body: impl FnOnce(World)) {
    relay_testkit::as_ordinary_user(&["git"], || body(World::new()));
}

fn sh(dir: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(dir).env("GIT_ALLOW_PROTOCOL", "file");
    for role in ["AUTHOR", "COMMITTER"] {
        command
            .env(format!("GIT_{role}_NAME"), "Test")
            .env(format!("GIT_{role}_EMAIL"), "test@example.com");
    }
    let output = command.output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().into()
}

fn claim() -> Claim {
    Claim { reference: WORK.into(), message: "Work so far\n\n# kept\nBrief: 1".into() }
}

impl World {
    fn new() -> Self {
        let dir = tempfile::Builder::new().prefix("a b:é").tempdir().unwrap();
        sh(
            dir.path(),
            "git init -q -b main owner; cd owner; mkdir src; echo a >a; echo b >src/b; echo 1 >lock
             printf '*.log\nnode_modules/\nout/\ndeps/\n' >.gitignore; git add .; git commit -qm first
             git clone -q --bare . ../clone.git; git -C ../clone.git config user.name Owner",
        );
        let clone = Git::bare(&dir.path().join("clone.git"));
        Self {
            owner: dir.path().join("owner"),
            pool: Pool::new(&dir.path().join("pool"), &clone),
            clone,
            dir,
        }
    }

    /// Runs a script in the owner's checkout, commits, and returns the commit, which the clone now
    /// has.
    fn commit(&self, script: &str) -> String {
        let push =
            "git add -A; git commit -qm change; git push -qf ../clone.git HEAD; git rev-parse HEAD";
        sh(&self.owner, &format!("{{ {script}\n}} >&2; {push}"))
    }

    fn check_out(
        &self,
        worktree: &mut Worktree,
        commit: &str,
        copy: &[&str],
    ) -> anyhow::Result<()> {
        let copy: Vec<String> = copy.iter().map(|path| path.to_string()).collect();
        let limit = Limit { timeout: Duration::from_secs(60), cancel: &|| false };
        let remote_url = &self.dir.path().join("remote.git").display().to_string();
        worktree.check_out(
            commit,
            "relay/1",
            &Extras { checkout: &self.owner, copy: &copy, remote_url, limit },
        )
    }

    /// A claimed worktree at `main`.
    fn build(&self, copy: &[&str]) -> Worktree {
        let mut worktree = self.pool.take().unwrap();
        self.check_out(&mut worktree, "main", copy).unwrap();
        worktree.claim(&claim()).unwrap();
        worktree
    }

    /// How the saved work differs from `from`, as `A path, M path`.
    fn saved_since(&self, from: &str) -> String {
        let changes = self.clone.run(&["diff-tree", "-r", "--name-status", from, WORK]).unwrap();
        changes.replace('\t', " ").replace('\n', ", ")
    }

    fn saved_subjects(&self) -> String {
        self.clone.run(&["log", "--format=%s", WORK]).unwrap()
    }
}
