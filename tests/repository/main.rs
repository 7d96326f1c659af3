//! Stories about what real repositories and remotes have and do: large files, signatures, rules on
//! messages, force pushes, refusals and damage.

mod damage;
mod force_pushes;
mod large_files;
mod pushes;
mod rules;

use relay_testkit::Night;

/// The alerts that were raised, without the messages that say that one is over.
fn raised(night: &Night) -> Vec<String> {
    night.alerts().into_iter().filter(|line| line.starts_with("alert ")).collect()
}

/// Has the remote run `script` for each ref that is pushed, with `$old`, `$new` and `$ref` set. It
/// refuses by failing.
fn on_push(night: &Night, script: &str) {
    let hook = format!("#!/bin/sh\nwhile read old new ref; do\n{script}\ndone\n");
    night.write("../remote.git/hooks/pre-receive", hook);
}

/// The files on a branch of the remote, without the paperwork.
fn product_files(night: &Night, branch: &str) -> Vec<String> {
    let is_paperwork = |path: &&str| {
        path.starts_with("queue/") || path.ends_with("-STEPS.md") || path.ends_with("-STATUS.md")
    };
    let listing = night.git(&format!("ls-tree -r --name-only {branch}"));
    listing.lines().filter(|path| !is_paperwork(path)).map(str::to_owned).collect()
}
