//! One checkout as every role sees it: its settings, its branches, Relay's clone, the switches and
//! the alerts.
//!
//! It never takes settings from a branch under review, and does not read the paperwork. Start
//! reading at [`Project::open_with`].

mod alerting;
mod base;
mod compat;
mod morning;
mod policy;
mod programs;
mod signing;
mod sources;
mod switches;
mod transfers;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use relay_alerts::Alerts;
pub use relay_clone::{BranchMove, Cancel, JointPush, Push, Rewrite, RewriteStage};
use relay_clone::{Remote, Repository};
use relay_config::{Config, Deliver, Variables};
use relay_forge::Forge;
use relay_git::{Git, Oid};
use relay_home::Home;
use relay_host::Host;
use relay_process::Marker;
use relay_worktree::Pool;

pub use crate::alerting::Alarm;
pub use crate::base::default_branch;
use crate::policy::Policy;
pub use crate::programs::{program, role_command};
use crate::sources::Sources;
pub use crate::switches::Switch;

/// The paperwork branch of a repository with no remote.
pub const LOCAL_PAPERWORK: &str = "relay/paperwork";

/// Everything that follows from a checkout and its `relay.yaml`.
#[derive(Clone, Debug)]
pub struct Project {
    /// The top of the owner's checkout.
    pub checkout: PathBuf,
    pub config: Config,
    pub home: Home,
    pub clone: Repository,
    pub forge: Option<Forge>,
    pub host: Option<Arc<dyn Host>>,
    pub base: String,
    /// The name of the paperwork branch.
    pub paperwork: String,
    pub alerts: Alerts,
    /// A hash of the remote's address, as it is written, and the paperwork branch. See also
    /// [`Self::runner_key`].
    pub key: String,
    runner_key: String,
    /// The text that `config` was read from.
    pub settings: String,
    /// The file that stands in for `relay.yaml`, if one does.
    settings_file: Option<PathBuf>,
    sources: Sources,
    despite_stop: bool,
    policy: Policy,
    secrets: Vec<String>,
}

/// The top of the checkout that holds `dir`.
pub fn find_checkout(dir: &Path) -> Result<PathBuf> {
    let top = Git::at(dir).attempt(&["rev-parse", "--show-toplevel"], &[])?;
    ensure!(
        top.ok(),
        "{} is not in a git checkout ({})\nhint: run Relay inside one",
        dir.display(),
        top.complaint()
    );
    Ok(top.text().into())
}

/// Reads the text of a `relay.yaml`, with variables from the environment and the owner's env file.
pub fn read_settings(text: &str) -> Result<Config> {
    Ok(Config::parse(text, &variables()?)?)
}

/// The variables of the environment, with the owner's env file as a fallback.
pub fn variables() -> Result<Variables> {
    Ok(Variables::load(&relay_process::config_dir().join("env"))?)
}

/// The text of the owner's `relay.yaml`, if they have one.
pub fn owners_settings(checkout: &Git) -> Result<Option<String>> {
    Policy::of(checkout)?.read(checkout, relay_config::FILE_NAME)
}

impl Project {
    /// Opens the checkout that holds `dir`. An error is a fault in the settings or the repository.
    pub fn open(dir: &Path) -> Result<Self> {
        Self::open_with(dir, None)
    }

    /// Like [`Self::open`], with the settings of `settings_file` in place of `relay.yaml`.
    pub fn open_with(dir: &Path, settings_file: Option<&Path>) -> Result<Self> {
        let checkout = find_checkout(dir)?;
        let git = Git::at(&checkout);
        let settings_file = settings_file.map(std::path::absolute).transpose()?;
        let mut sources = Sources::of(&git, settings_file.as_deref())?;
        let policy = Policy::of(&git)?;
        let missing =
            || format!("{} has no relay.yaml\nhint: run `relay init` there", checkout.display());
        let settings = match &settings_file {
            Some(file) => std::fs::read_to_string(file)
                .with_context(|| format!("cannot read {}", file.display()))?,
            None => policy.read(&git, relay_config::FILE_NAME)?.with_context(missing)?,
        };
        let config = read_settings(&settings)?;
        sources.add(config.copy.iter().map(|path| checkout.join(path)));
        let home = Home::of(&checkout, config.paperwork.as_deref());
        let remote = Remote::of(&git, config.remote.as_deref())?;
        let base = config.base.clone().map_or_else(|| default_branch(&git, &remote), Ok)?;
        let usual = if remote.is_checkout() { LOCAL_PAPERWORK } else { &base };
        let paperwork = config.paperwork.clone().unwrap_or_else(|| usual.into());
        ensure!(
            config.integration_branch != base,
            "relay.yaml: integration_branch is the base, {base}\nhint: to land on the base, set `deliver: merge`"
        );
        let forge = if remote.is_checkout() { None } else { Forge::of(&config, &remote.url)? };
        ensure!(
            config.issues.is_none() || forge.is_some(),
            "relay.yaml: `issues` needs a remote on GitHub or Gitea\nhint: set `forge`, or remove `issues`"
        );
        let host = relay_host::of(&config, forge.as_ref())?;
        let key = relay_home::digest(&format!("{}\n{paperwork}", remote.url));
        let runner_key =
            relay_home::digest(&format!("{}\n{paperwork}", remote.canonical_address()));
        let name = checkout.file_name().unwrap_or_default().to_string_lossy();
        let alerts =
            Alerts::new(&home.path("alerts"), &config, &name, Marker::new(&runner_key, "alerts"));
        let mut secrets = config.secrets();
        secrets.extend(
            [&remote.url, &remote.push_url].into_iter().filter_map(|url| credential_in(url)),
        );
        let copied_files = relay_worktree::read_copies(&checkout, &config.copy);
        secrets.extend(relay_credentials::values_to_hide(&copied_files));
        let alerts = alerts.run_commands_in(&checkout);
        // A batch takes its work from its own file, so a force push to its branch loses nothing.
        let is_batch = settings_file.is_some() && !config.drops;
        let branches = [base.as_str(), &paperwork, &config.integration_branch];
        let watched = if is_batch { &[] } else { &branches[..] };
        let clone = Repository::new(&home.path("clone"), &git, remote)?.watching(watched);
        Ok(Self {
            checkout,
            config,
            home,
            clone,
            forge,
            host,
            base,
            paperwork,
            alerts,
            key,
            runner_key,
            settings,
            settings_file,
            sources,
            despite_stop: false,
            policy,
            secrets,
        })
    }

    /// The project as it is now. While nothing that it was read from has changed, this runs no git.
    pub fn reopen(&self) -> Result<Self> {
        if self.sources.unchanged() && !self.policy.follows_branches() {
            return Ok(self.clone());
        }
        Self::open_with(&self.checkout, self.settings_file.as_deref())
    }

    /// The same project with a throwaway home in `dir`, whose clone borrows the checkout's objects.
    pub fn in_scratch_home(&self, dir: &Path) -> Result<Self> {
        let home = Home::at(dir.into());
        let git = self.owners_git();
        if git.run(&["rev-parse", "--is-shallow-repository"])? == "false" {
            let objects =
                git.run(&["rev-parse", "--path-format=absolute", "--git-path", "objects"])?;
            relay_home::write_file(
                &home.path("clone/objects/info/alternates"),
                objects.as_bytes(),
            )?;
        }
        Ok(Self {
            clone: Repository::new(&home.path("clone"), &git, self.clone.remote().clone())?,
            home,
            ..self.clone()
        })
    }

    /// The same, with processes that no runner of this repository takes for its own.
    pub fn apart_in(&self, dir: &Path) -> Result<Self> {
        let runner_key = relay_home::digest(&dir.to_string_lossy());
        Ok(Self { runner_key, ..self.in_scratch_home(dir)? })
    }

    /// The project for a brief whose `Target-PR` goes into `base`. If that is not the usual target,
    /// a person must merge the pull request.
    #[must_use]
    pub fn aimed_at(&self, base: &str) -> Self {
        let mut project = self.clone();
        if base != self.target() {
            project.base = base.into();
            project.config.deliver = Deliver::Pr;
        }
        project
    }

    /// Allows pushes while `.stop` is set. Only `relay resume` uses this, since it must push to
    /// lift a `.stop` that was pushed.
    #[must_use]
    pub fn despite_stop(self) -> Self {
        Self { despite_stop: true, ..self }
    }

    /// Whether it runs tickets or prompts, which come from a file of their own.
    pub fn is_batch(&self) -> bool {
        self.settings_file.is_some() && !self.config.drops
    }

    /// The forge, if briefs go by pull request.
    pub fn pulls(&self) -> Option<&Forge> {
        self.forge.as_ref().filter(|_| self.config.pull_requests)
    }

    /// Git in Relay's clone.
    pub fn git(&self) -> &Git {
        self.clone.git()
    }

    /// Git in the owner's checkout.
    pub fn owners_git(&self) -> Git {
        Git::at(&self.checkout)
    }

    /// The branch that changes are built on and meant for.
    pub fn target(&self) -> &str {
        if self.config.deliver == Deliver::Integrate {
            &self.config.integration_branch
        } else {
            &self.base
        }
    }

    /// Where the base was at the last fetch.
    pub fn base_tip(&self) -> Result<Oid> {
        let base = &self.base;
        let remote = self.clone.remote();
        let missing = || {
            format!(
                "{remote} has no branch {base}; commit and push it, or set `base` in relay.yaml"
            )
        };
        self.clone.tip(base)?.with_context(missing)
    }

    /// Where the target was at the last fetch. An integration branch that is missing would start at
    /// the base.
    pub fn target_tip(&self) -> Result<Oid> {
        self.clone.tip(self.target())?.map_or_else(|| self.base_tip(), Ok)
    }

    /// Identifies the paperwork. It is the same for every checkout and home that shares it, however
    /// each writes the remote's address. Locks and process markers are named by it.
    pub fn runner_key(&self) -> &str {
        &self.runner_key
    }

    /// The mark of the processes in a scope such as `build/62`, `review` or `canary`.
    pub fn marker(&self, scope: &str) -> Marker {
        Marker::new(&self.runner_key, scope).owning(self.home.root())
    }

    /// The worktrees that agents work in.
    pub fn build_pool(&self) -> Pool {
        Pool::new(&self.home.path("worktrees"), self.git())
    }

    /// The worktrees that no agent has touched.
    pub fn review_pool(&self) -> Pool {
        Pool::new(&self.home.path("review"), self.git())
    }

    /// Where snapshots go: by default beside the home, so that losing one does not lose the other.
    pub fn backup_dir(&self) -> PathBuf {
        let home = self.home.root();
        let beside = || {
            let mut dir = home.parent().unwrap_or(home).as_os_str().to_owned();
            dir.push("-backups");
            PathBuf::from(dir)
        };
        let dir =
            self.config.backup.dir.as_ref().map_or_else(beside, |dir| self.checkout.join(dir));
        dir.join(home.file_name().unwrap_or_default())
    }

    /// The owner's version of a template, from `.relay/templates/`.
    pub fn template(&self, name: &str) -> Result<Option<String>> {
        self.owners_file(&format!(".relay/templates/{name}"))
    }

    /// A file of the checkout as the owner has it, whatever a branch under review makes of it.
    pub fn owners_file(&self, path: &str) -> Result<Option<String>> {
        let text = self.policy.read(&self.owners_git(), path)?;
        Ok(text.map(|text| text.trim_start_matches('\u{feff}').into()))
    }

    /// The text with every known secret taken out: for paperwork, logs and messages.
    pub fn redact(&self, text: &str) -> String {
        relay_credentials::redact(&relay_alerts::redact(text, &self.secrets))
    }

    /// Every value that must never be shown or pushed.
    pub fn secrets(&self) -> &[String] {
        &self.secrets
    }
}

/// The password in an address, or the token that stands where a user's name would.
fn credential_in(address: &str) -> Option<String> {
    let url = url::Url::parse(address).ok().filter(|url| url.scheme().starts_with("http"))?;
    url.password().or(Some(url.username()).filter(|name| name.len() >= 20)).map(str::to_owned)
}
