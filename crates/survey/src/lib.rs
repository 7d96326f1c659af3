//! Guesses how a project is built, tested and served, for the first `relay.yaml` that `relay init`
//! writes.
//!
//! It only reads files. It never runs a command or writes anything.
//!
//! Start reading at [`survey`]. `settings.rs` turns into text the guesses that the other files make.

mod ci;
mod conventions;
mod folder;
mod frameworks;
mod node;
mod python;
mod reports;
mod settings;
mod site;
#[cfg(test)]
mod tests;
mod toolchains;
mod workflows;

use std::path::Path;

use ci::Ci;
pub use conventions::{Conventions, conventions};
use folder::Folder;
pub use frameworks::is_single_page_app;
pub use reports::{Reporting, reporting};
pub use settings::{
    HOOKS_TEXT, agent_text, messages_text, proof_text, sandbox_text, settings_text,
};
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

/// The usual folders of a front end, and then of a back end.
const PARTS: [&str; 15] = [
    "frontend",
    "front-end",
    "client",
    "web",
    "webapp",
    "ui",
    "app",
    "site",
    "www",
    "apps/web",
    "packages/web",
    "backend",
    "back-end",
    "server",
    "api",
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
    /// Whether `test` is what the repository's CI runs.
    is_from_ci: bool,
    /// What goes before a command so that it finds the tools that `setup` installed.
    prefix: Option<&'static str>,
}

impl Commands {
    /// These commands of the folder `dir`, as they are run from the top.
    fn inside(self, dir: &str) -> Self {
        let dir = shlex::try_quote(dir).unwrap_or_default();
        let inside = |command: String| format!("(cd {dir} && {command})");
        Self {
            setup: self.setup.map(inside),
            test: self.test.map(inside),
            checks: self.checks.into_iter().map(inside).collect(),
            serve: self.serve.map(|command| format!("cd {dir} && {command}")),
            ..self
        }
    }

    /// The commands of several toolchains or folders, one after another.
    fn chain(parts: Vec<Self>) -> Self {
        let chain = |pick: fn(&Self) -> Option<&str>| {
            Some(parts.iter().filter_map(pick).collect::<Vec<_>>().join(" && "))
                .filter(|chain| !chain.is_empty())
        };
        Self {
            setup: chain(|part| part.setup.as_deref()),
            test: chain(|part| part.test.as_deref()),
            checks: parts.iter().flat_map(|part| part.checks.clone()).collect(),
            serve: parts.iter().find_map(|part| part.serve.clone()),
            is_from_ci: parts.iter().any(|part| part.is_from_ci),
            prefix: parts.iter().find_map(|part| part.prefix),
        }
    }
}

/// The commands for the folder `dir` of the repository.
fn commands_in(repository: &Folder, dir: &str, notes: &mut Vec<String>) -> Commands {
    let path = repository.0.join(dir);
    let folder = Folder(&path);
    let ci = Ci::read(repository, dir);
    let mut parts = vec![node::commands(repository, &folder, &ci, notes)];
    parts.extend(toolchains::commands(&folder, &ci).into_iter().flatten());
    parts.push(python::commands(&folder, &ci, notes));
    let mut commands = Commands::chain(parts);
    let own = toolchains::own_test(&folder)
        .filter(|own| !commands.is_from_ci || ci.find(|command| command == own).is_some());
    let named = || Some(ci.named_test().filter(|_| commands.test.is_none())?.command.to_owned());
    if let Some(own) = own.or_else(named) {
        commands.test =
            Some(commands.prefix.map_or(own.clone(), |prefix| format!("{prefix} {own}")));
    }
    commands
}

/// Looks at the top of `dir`, and in the usual folders for a front end and a back end. Where there
/// are several toolchains, their commands are chained.
pub fn survey(dir: &Path) -> Survey {
    let folder = Folder(dir);
    let mut notes = Vec::new();
    let top = commands_in(&folder, ".", &mut notes);
    let is_workspace = node::is_workspace(&folder);
    let (has_test, mut has_site) = (top.test.is_some(), top.serve.is_some());
    let mut parts = vec![top];
    for name in PARTS.into_iter().filter(|name| dir.join(name).is_dir()) {
        let mut part_notes = Vec::new();
        let mut part = commands_in(&folder, name, &mut part_notes).inside(name);
        let is_site = part.serve.is_some() && !has_site;
        let has_own_tests = !has_test && part.setup.is_some() && part.test.is_some();
        if !is_site && !has_own_tests {
            continue;
        }
        has_site |= is_site;
        if is_workspace && folder.has(&format!("{name}/package.json")) {
            part.setup = None;
            part.test.take_if(|_| has_test);
        }
        notes.extend(part_notes.into_iter().map(|note| format!("In {name}: {note}")));
        parts.push(part);
    }
    let Commands { setup, test, checks, serve, .. } = Commands::chain(parts);
    let serve = serve.or_else(|| site::serve(&folder));
    if test.is_none() {
        notes.push(
            "Found no tests. Set `test`: a change that Relay can check in no way is held.".into(),
        );
    }
    let copy = LOCAL_FILES.into_iter().filter(|name| folder.has(name)).map(str::to_owned).collect();
    Survey { setup, test, checks, serve, copy, host: site::host(&folder), forge: None, notes }
}
