//! A port and a temporary folder of its own for each `setup`, `test` and hook, since several run at
//! once.

use std::fs::DirBuilder;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use relay_process::{Finished, Spec};
use relay_snapshot::disk;

/// Runs a command with a free `$PORT` and an empty `$TMPDIR`, which is removed afterwards.
pub fn run_isolated(spec: &Spec, cancel: &dyn Fn() -> bool) -> Result<Finished> {
    let temporary = TemporaryFolder::for_worktree(&spec.dir)?;
    let mut spec = spec.clone();
    spec.env.push(("PORT".into(), free_port()?.to_string().into()));
    spec.env.push(("TMPDIR".into(), temporary.0.clone().into()));
    relay_process::run(&spec, cancel)
}

fn free_port() -> Result<u16> {
    let address =
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
    Ok(address
        .context("no port is free on 127.0.0.1; end some of the programs that listen there")?
        .port())
}

struct TemporaryFolder(PathBuf);

impl TemporaryFolder {
    /// The folder is not in the home, because the path of a socket may have only about 100 bytes.
    /// Its name follows from the worktree, so that the next command there clears away what a killed
    /// one left.
    fn for_worktree(worktree: &Path) -> Result<Self> {
        let name = format!("relay-{}", relay_home::digest(&worktree.to_string_lossy()));
        let path = std::env::temp_dir().join(name);
        disk::remove(&path)?;
        DirBuilder::new().mode(0o700).create(&path).with_context(|| disk::unwritable(&path))?;
        Ok(Self(path))
    }
}

impl Drop for TemporaryFolder {
    fn drop(&mut self) {
        // If this fails, the next command in the worktree tries again and reports it.
        let _ = disk::remove(&self.0);
    }
}
