//! Finding the real programs that tests run against.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};

/// Where `scripts/test` installs the programs that the system lacks; they are in its `bin`.
pub fn tools_dir() -> PathBuf {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tools");
    env::var_os("RELAY_TEST_TOOLS").map_or_else(default, PathBuf::from)
}

/// The path of `program`. If it is missing, CI fails; elsewhere this says so and the test returns
/// early.
pub fn require(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut places = [tools_dir().join("bin")].into_iter().chain(env::split_paths(&path));
    let found = places
        .find_map(|dir| Some(dir.canonicalize().ok()?.join(program)).filter(|file| file.is_file()));
    if found.is_none() {
        assert!(env::var_os("CI").is_none(), "{program} is missing; scripts/test installs it");
        // Written past the harness's capture, which hides the output of tests that pass.
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        let line = format!("SKIPPED {test}: {program} is missing; scripts/test installs it\n");
        let _ = std::io::stderr().write_all(line.as_bytes());
        // nextest hides even that, so `scripts/test` prints this file at the end.
        if let Some(list) = env::var_os("RELAY_TEST_SKIPS") {
            // The line above has said it already.
            let _ = std::fs::File::options()
                .append(true)
                .open(list)
                .and_then(|mut f| f.write_all(line.as_bytes()));
        }
    }
    found
}
