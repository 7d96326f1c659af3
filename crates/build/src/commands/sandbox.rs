//! Puts a command into the sandbox, if the settings ask for one.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use relay_agent::{Provider, Request};
use relay_config::AcpAgent;
use relay_process::{End, Finished, Spec};
use relay_sandbox::Policy;

use super::{Caller, Commands};

impl Commands<'_> {
    /// The command as it is started. `let_in` adds what this one needs beyond its folder.
    pub(super) fn confine(&self, spec: Spec, let_in: impl FnOnce(&mut Policy)) -> Result<Spec> {
        if !self.config.sandbox.is_on() {
            return Ok(spec);
        }
        let mut policy = Policy::new(&self.config.sandbox, self.checkout);
        if let Some(project) = self.project {
            let home = &project.home;
            let remote = project.checkout.join(&project.clone.remote().url);
            policy.hidden.extend([home.root().into(), project.backup_dir()]);
            // An address on the network is no path, and drops out here.
            policy.hidden.extend(remote.canonicalize());
            policy.read.extend(object_stores(&home.path("clone/objects")));
            // What an agent plants in a cache must not reach the review.
            let cache = if self.caller == Caller::Role { "caches/review" } else { "caches/build" };
            policy.cache = Some(home.path(cache));
        }
        let_in(&mut policy);
        policy.wrap(spec, &relay_project::program("relay"))
    }

    /// The same for an agent. `scratch` holds files that its adapter wrote for it.
    pub(super) fn confine_agent(
        &self,
        request: &Request,
        spec: Spec,
        scratch: &Path,
        let_in: impl FnOnce(&mut Policy),
    ) -> Result<Spec> {
        if self.config.sandbox.is_on() {
            // The agent would only say that it ended early, and that would spend an attempt.
            relay_sandbox::check()?;
        }
        self.confine(spec, |policy| {
            policy.let_in_agent(request.provider);
            policy.read.push(scratch.into());
            if request.provider == Provider::Command {
                let command = request.acp_command().or(request.command.as_deref());
                policy.read.extend(scripts_named(command.unwrap_or_default()));
            }
            if let Some(agent) = request.acp_command().and_then(AcpAgent::of) {
                policy.let_in_acp_agent(agent);
            }
            let_in(policy);
        })
    }

    /// An error if the command failed because there is no sandbox, which says nothing of the code.
    pub(super) fn require_sandbox_worked(&self, finished: &Finished) -> Result<()> {
        // Bubblewrap's own failures have the code 1, and its name before them.
        let may_be_its_fault = finished.end == End::Exited(relay_sandbox::CANNOT_START)
            || !finished.ok() && finished.tail.starts_with("bwrap: ");
        if self.config.sandbox.is_on() && may_be_its_fault {
            relay_sandbox::check()?;
        }
        Ok(())
    }

    /// `program` with its arguments, as a build would run it in `dir`. It is for the owner to try.
    pub fn as_in_a_build(self, program: &[std::ffi::OsString], dir: &Path) -> Result<Spec> {
        let commands = self.called_by(Caller::Build);
        let words: Vec<_> = program.iter().map(|word| word.to_string_lossy()).collect();
        let mut spec = commands.spec(&words.join(" "), dir, std::time::Duration::MAX);
        spec.args = ["-c", "exec \"$@\"", "sh"].map(Into::into).into();
        spec.args.extend_from_slice(program);
        spec.env.push(("PORT".into(), relay_process::free_port()?.to_string().into()));
        commands.confine(spec, |_| {})
    }
}

/// The clone's objects, which each worktree borrows, and those that the clone borrows in turn.
fn object_stores(objects: &Path) -> Vec<PathBuf> {
    let borrowed = fs::read_to_string(objects.join("info/alternates")).unwrap_or_default();
    borrowed.lines().map(PathBuf::from).chain([objects.into()]).collect()
}

/// The files that the first two words of an agent's command name by their whole paths: the program,
/// and the script that an interpreter is given.
fn scripts_named(command: &str) -> Vec<PathBuf> {
    let words = shlex::split(command).unwrap_or_default();
    let variable = |name: &str| std::env::var(name).ok();
    let expand =
        |word| shellexpand::full_with_context_no_errors(word, || variable("HOME"), variable);
    let paths = words.iter().take(2).map(|word| PathBuf::from(&*expand(word)));
    paths.filter(|path| path.is_absolute() && path.is_file()).collect()
}
