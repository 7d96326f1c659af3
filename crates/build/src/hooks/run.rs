//! Runs the target's hooks on a change in a worktree, as `git commit` would.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use relay_git::{Change, Git};
use relay_paperwork::Messages;
use relay_process::{Finished, shell_quote};
use relay_snapshot::disk;
use relay_worktree::Worktree;

use super::discovery::{self, Files, PRE_COMMIT_CONFIG, lefthook_configs};
use super::owner::OwnersHooks;
use super::{COMMIT_MSG, FoundHooks, HookSource, PRE_COMMIT, programs};
use crate::job::Job;

const MESSAGE_FILE: &str = ".git/COMMIT_EDITMSG";
/// Where the owner's untracked hooks are copied. It is as deep as `.git/hooks`, for scripts that
/// look above themselves.
const OWNERS_COPY: &str = ".git/relay-hooks";
/// What husky does before it runs a hook.
const HUSKY_PRELUDE: &str = r#"init="${XDG_CONFIG_HOME:-$HOME/.config}/husky/init.sh"; [ ! -f "$init" ] || . "$init"
export PATH="node_modules/.bin:$PATH""#;

/// The hooks that a change must pass: the target's, and those that only the owner's checkout has.
pub(crate) struct TargetHooks<'a> {
    job: &'a Job<'a>,
    owners: OwnersHooks,
    found: Vec<FoundHooks>,
}

/// What one run of the hooks came to.
pub(crate) struct HookOutcome {
    /// The files that they edited. Those edits are in the worktree, and nothing else that the hooks
    /// did.
    pub edited: Vec<String>,
    pub refusal: Option<Refusal>,
}

pub(crate) struct Refusal {
    pub hook: &'static str,
    pub source: HookSource,
    pub run: Finished,
}

impl Refusal {
    pub fn lacks_a_program(&self) -> bool {
        programs::lacks_a_program(&self.run)
    }
}

/// The files of a commit in Relay's clone.
struct Committed<'a> {
    git: &'a Git,
    commit: &'a str,
}

impl Files for Committed<'_> {
    fn text(&self, path: &str) -> Option<String> {
        let entry =
            self.git.entries(self.commit, &[path]).ok()?.pop().filter(|entry| !entry.is_tree())?;
        Some(String::from_utf8_lossy(&self.git.blobs(&[&entry.id]).ok()?.concat()).into_owned())
    }

    fn is_executable(&self, path: &str) -> bool {
        let entries = self.git.entries(self.commit, &[path]).unwrap_or_default();
        entries.iter().any(|entry| ["100755", "120000"].contains(&entry.mode.as_str()))
    }
}

impl<'a> TargetHooks<'a> {
    /// `None` under `hooks: skip`, and where there is nothing to run.
    pub fn find(job: &'a Job<'a>) -> Result<Option<Self>> {
        let project = job.project;
        if project.config.rules.hooks != relay_config::Hooks::Run {
            return Ok(None);
        }
        let owners = OwnersHooks::of(&project.checkout)?;
        let mut found = discovery::discover(
            &owners,
            &Committed { git: project.git(), commit: &job.order.target },
        );
        found.retain(|found| found.hooks.iter().any(|hook| super::HOOKS_THAT_RUN.contains(hook)));
        Ok((!found.is_empty()).then_some(Self { job, owners, found }))
    }

    /// A program that the hooks need and that is not installed, even after `setup`.
    pub fn missing_program(&self, worktree: &Path) -> Option<&'static str> {
        let mut programs = self.found.iter().filter_map(|found| found.source.program());
        programs.find(|name| programs::locate(name, worktree, &self.job.project.checkout).is_none())
    }

    /// Puts HEAD at the commit `head` and `tree` into the index, whatever the agent left under way
    /// in its repository.
    pub fn stage(&self, worktree: &Worktree, head: &str, tree: &str) -> Result<()> {
        let git = worktree.git();
        let git_dir = worktree.path().join(".git");
        ensure!(disk::is_folder(&git_dir), "the worktree's .git was removed or replaced");
        self.distrust(worktree)?;
        for unfinished in
            ["index.lock", "MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply"]
        {
            disk::remove(&git_dir.join(unfinished))?;
        }
        let branch = format!("refs/heads/{}", self.job.order.branch);
        git.run(&["update-ref", &branch, head])?;
        git.run(&["symbolic-ref", "HEAD", &branch])?;
        git.run(&["read-tree", "--reset", tree])?;
        // It exits with 1 where a file differs from the index, as one that `setup` changed does.
        git.attempt(&["update-index", "-q", "--refresh"], &[]).map(drop)
    }

    /// Runs the hooks on the staged change, which leads from the commit `head` to `tree`.
    pub fn run(&self, worktree: &Worktree, head: &str, tree: &str) -> Result<HookOutcome> {
        let git = worktree.git();
        let changes = self.job.project.git().differences(head, tree)?;
        let replaced: Vec<&Change> =
            changes.iter().filter(|change| self.alters_hooks(change)).collect();
        self.put_back_targets_version(&git, &replaced)?;
        let message =
            Messages::of(self.job.project).published(&self.job.order.id, &self.job.brief.title);
        disk::write(&worktree.path().join(MESSAGE_FILE), message.as_bytes())?;

        let refusal = self.first_refusal(worktree.path())?;
        self.distrust(worktree)?;

        // As with a commit by hand, a new file or an edit outside the change counts only if the
        // hook staged it.
        let staged = git.fields(&[
            "diff-index",
            "--cached",
            "-z",
            "--name-only",
            "--no-renames",
            head,
            "--",
        ])?;
        let mut kept: BTreeSet<&str> = staged.iter().map(String::as_str).collect();
        kept.extend(changes.iter().map(Change::path));
        kept.retain(|path| replaced.iter().all(|change| change.path() != *path));
        set_flag(&git, "--no-assume-unchanged", &replaced)?;
        self.job.allow_git();
        Ok(HookOutcome { edited: worktree.roll_back(&|path| kept.contains(path))?, refusal })
    }

    /// Git is about to run outside the sandbox, in a repository that was written to inside it.
    fn distrust(&self, worktree: &Worktree) -> Result<()> {
        if self.job.project.config.sandbox.is_on() { worktree.cut_ways_out() } else { Ok(()) }
    }

    /// Whether this part of the change would alter what the hooks do.
    fn alters_hooks(&self, change: &Change) -> bool {
        let path = change.path();
        let edits_folder =
            |folder: &str| change.old.is_some() && Path::new(path).starts_with(folder);
        self.found.iter().any(|found| match &found.source {
            HookSource::GitFolder => false,
            HookSource::HooksPath(_) => self.owners.relative_folder().is_some_and(edits_folder),
            HookSource::Husky(folder) => edits_folder(folder),
            HookSource::PreCommit => path == PRE_COMMIT_CONFIG,
            HookSource::Lefthook => {
                let mut configs = lefthook_configs("").chain(lefthook_configs("-local"));
                edits_folder(".lefthook") || configs.any(|config| config == path)
            }
        })
    }

    /// Gives these files the target's content on disk, while the index keeps the change's. Git is
    /// told not to look at them, or a manager would take the difference for unstaged work and undo
    /// it.
    fn put_back_targets_version(&self, git: &Git, changes: &[&Change]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let mut args = vec!["--literal-pathspecs", "restore", "--source=HEAD", "--worktree", "--"];
        args.extend(changes.iter().map(|change| change.path()));
        git.run(&args)?;
        set_flag(git, "--assume-unchanged", changes)
    }

    fn first_refusal(&self, worktree: &Path) -> Result<Option<Refusal>> {
        let job = self.job;
        let commands = job.commands();
        for hook in [PRE_COMMIT, COMMIT_MSG] {
            for found in self.found.iter().filter(|found| found.hooks.contains(&hook)) {
                let Some(command) = self.command(&found.source, hook, worktree)? else { continue };
                job.note(&format!("── {hook} from {}", found.source));
                let run = commands.hook(&command, worktree)?;
                if !run.ok() {
                    return Ok(Some(Refusal { hook, source: found.source.clone(), run }));
                }
            }
        }
        Ok(None)
    }

    /// Makes the worktree ready for one hook, and returns the shell command that runs it.
    fn command(&self, source: &HookSource, hook: &str, worktree: &Path) -> Result<Option<String>> {
        let argument = if hook == COMMIT_MSG { MESSAGE_FILE } else { "" };
        let program = |name: &str| -> Result<String> {
            let path = programs::locate(name, worktree, &self.job.project.checkout);
            Ok(shell_quote(
                &path
                    .with_context(|| format!("the hooks need {name}; install it"))?
                    .to_string_lossy(),
            ))
        };
        Ok(Some(match source {
            HookSource::GitFolder | HookSource::HooksPath(_) => {
                let Some(script) = self.script(hook, worktree)? else { return Ok(None) };
                format!("./{} {argument}", shell_quote(&script))
            }
            HookSource::Husky(folder) => {
                provide_husky_helper(&worktree.join(folder))?;
                format!(
                    "{HUSKY_PRELUDE}\nsh -e ./{} {argument}",
                    shell_quote(&format!("{folder}/{hook}"))
                )
            }
            HookSource::PreCommit if hook == COMMIT_MSG => {
                format!(
                    "{} run --hook-stage {hook} --commit-msg-filename {argument}",
                    program("pre-commit")?
                )
            }
            HookSource::PreCommit => format!("{} run", program("pre-commit")?),
            // Left to itself it would install its launchers, perhaps into the folder of a global
            // `core.hooksPath`.
            HookSource::Lefthook => {
                format!("{} run --no-auto-install {hook} {argument}", program("lefthook")?)
            }
        }))
    }

    /// The path in the worktree of a hook that is a plain script.
    fn script(&self, hook: &str, worktree: &Path) -> Result<Option<String>> {
        let project = self.job.project;
        if let Some(folder) = self.owners.relative_folder() {
            let path = format!("{folder}/{hook}");
            if (Committed { git: project.git(), commit: &self.job.order.target })
                .is_executable(&path)
            {
                return Ok(Some(path));
            }
            // The checkout is on a branch with a hook that the target does not have.
            if !project
                .owners_git()
                .run(&["--literal-pathspecs", "ls-files", "--", &path])?
                .is_empty()
            {
                return Ok(None);
            }
        }
        disk::remove(&worktree.join(OWNERS_COPY))?;
        self.owners.copy_to(&worktree.join(OWNERS_COPY))?;
        Ok(Some(format!("{OWNERS_COPY}/{hook}")))
    }
}

/// Sets or clears a flag on those of the files that the index has.
fn set_flag(git: &Git, flag: &str, changes: &[&Change]) -> Result<()> {
    let paths: String = changes
        .iter()
        .filter_map(|change| change.new.as_ref())
        .map(|new| new.path.clone() + "\0")
        .collect();
    if paths.is_empty() {
        return Ok(());
    }
    git.feed(&["update-index", "-z", flag, "--stdin"], paths.as_bytes()).map(drop)
}

/// Hooks for husky 8 and earlier start by reading a helper, which is there only after husky's own
/// install.
fn provide_husky_helper(husky_folder: &Path) -> Result<()> {
    let helpers = husky_folder.join("_");
    if helpers.join("husky.sh").exists() {
        return Ok(());
    }
    disk::write(&helpers.join(".gitignore"), b"*\n")?;
    disk::write(&helpers.join("husky.sh"), b"")
}
