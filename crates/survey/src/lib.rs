//! Guesses how a project is built, tested and served, for the first `relay.yaml` that `relay init`
//! writes.
//!
//! It only reads files. It never runs a command or writes anything.
//!
//! Start reading at [`survey`]. `settings.rs` turns into text the guesses that the other files make.

mod conventions;
mod folder;
mod frameworks;
mod node;
mod reports;
mod settings;
mod site;
#[cfg(test)]
mod tests;
mod toolchains;
mod workflows;

use std::path::Path;

pub use conventions::{Conventions, conventions};
use folder::Folder;
pub use frameworks::is_single_page_app;
pub use reports::{Reporting, reporting};
pub use settings::{HOOKS_TEXT, messages_text, proof_text, sandbox_text, settings_text};
pub use site::{VERCEL_OFF, is_on_vercel, no_deploys};
pub use workflows::{has_ci, runs_for};

const LOCAL_FILES: [&str; 8] = [
    ".env",
    ".env.local",
    ".env.development",
    ".env.development.local",
    ".env.test",
    ".env.test.local",
    ".dev.vars",
    "config/master.key",
];

/// How a project seems to be built.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Survey {
    pub setup: Option<String>,
    pub test: Option<String>,
    /// The further commands that a change should pass, such as a linter's.
    pub checks: Vec<String>,
    /// Serves the site on 127.0.0.1 and `$PORT`.
    pub serve: Option<String>,
    /// Files of local settings that exist. The caller keeps those that git ignores.
    pub copy: Vec<String>,
    /// The service that seems to deploy the repository.
    pub host: Option<&'static str>,
    /// The forge that the owner named, where the remote's address does not show it.
    pub forge: Option<String>,
    /// What the owner should know about these guesses, a sentence each.
    pub notes: Vec<String>,
}

/// One toolchain's commands.
#[derive(Default)]
struct Commands {
    setup: Option<String>,
    test: Option<String>,
    checks: Vec<String>,
    serve: Option<String>,
}

/// Looks at the top of `dir`. Where several toolchains share it, their commands are chained.
pub fn survey(dir: &Path) -> Survey {
    let folder = Folder(dir);
    let mut notes = Vec::new();
    let mut found = vec![node::commands(&folder, &mut notes)];
    found.extend(toolchains::commands(&folder));
    let chain = |pick: fn(&Commands) -> Option<&str>| {
        Some(found.iter().filter_map(pick).collect::<Vec<_>>().join(" && "))
            .filter(|chain| !chain.is_empty())
    };
    let setup = chain(|commands| commands.setup.as_deref());
    let test = toolchains::own_test(&folder).or_else(|| chain(|commands| commands.test.as_deref()));
    let serve =
        found.iter().find_map(|commands| commands.serve.clone()).or_else(|| site::serve(&folder));
    if test.is_none() {
        notes.push(
            "Found no tests. Set `test`: a change that Relay can check in no way is held.".into(),
        );
    }
    let copy = LOCAL_FILES.into_iter().filter(|name| folder.has(name)).map(str::to_owned).collect();
    let checks = found.into_iter().flat_map(|commands| commands.checks).collect();
    Survey { setup, test, checks, serve, copy, host: site::host(&folder), forge: None, notes }
}
