//! All that a worker is given: a small checkout and home, in which an ordinary build can run.
//! Neither has a remote.

use std::fs;
use std::path::Path;

use anyhow::Result;
use relay_config::FILE_NAME;
use relay_git::Oid;
use relay_home::{Home, write_file, write_json};
use relay_nomad::Cluster;
use relay_paperwork::Stamps;
use relay_process::shell_quote;
use relay_project::{Cancel, Project};
use relay_snapshot::objects;
use serde_json::json;

use super::cache;
use super::history::{self, History, TIPS};
use crate::commands::agents::scripts_in_checkout;
use crate::job::Job;
use crate::{Templates, prompt, work};

/// The parcel in the task's folder, and its variables, which go where Nomad's API reads nothing.
pub(super) const NAMES: [&str; 2] = ["local/relay", "secrets/relay.env"];
pub(super) const HOME: &str = "local/relay/home";
/// In the task's folder: the commits whose history the worker has.
const CACHED: &str = "local/cached";
/// The job waits for its parcel, but not for ever. Nomad would fill in a `${…}`.
const WAIT: &str = "n=0; until [ -e local/ready ]; do n=$((n + 1)); [ $n -lt 18000 ] || exit 1; sleep 0.2; done; . local/relay/run.sh";
/// Takes the parcel in, once.
pub(super) const UNPACK: &str =
    "if [ -e local/ready ]; then cat >/dev/null; else tar -xof - && touch local/ready; fi";
/// A job keeps the Nomad client's `HOME`, whichever user it runs as.
const OWN_HOME: &str = r#"[ -w "$HOME" ] || HOME=$(eval echo "~$(id -un)"); [ -w "$HOME" ] || HOME=$PWD/local; export HOME"#;

/// The settings that a build goes by. No address of an alert, a probe or a forge is among them.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "setup", "setup_timeout", "test", "test_timeout", "copy", "agent", "retry", "scope", "no_change", "evidence",
    "review.serve", "review.pages", "review.schemes", "review.patience", "review.serve_timeout", "review.stamp",
    "budget.usd_per_brief", "budget.usage", "watchdog.min_free", "nomad.save_every",
    "hooks", "messages", "test_reruns", "proof", "test_report", "sandbox", "review.allow", "review.reset",
];

/// What a job runs: it lists what the worker has cached, and waits for its parcel.
pub(super) fn first_script(project: &Project) -> String {
    let (variable, store) = (cache::VARIABLE, cache::STORE);
    let folder = match project.config.worker_cache {
        true => format!("$HOME/.cache/relay/{}", project.key),
        false => "$PWD/local/cache".into(),
    };
    format!(
        "{OWN_HOME}; export {variable}=\"{folder}\"; (umask 077; mkdir -p \"${variable}\"); \
         {{ ls -t \"${variable}/{store}/{TIPS}\" 2>/dev/null | head -n 8; echo end; }} >{CACHED}; {WAIT}"
    )
}

/// The commits whose history the worker has. It is an error until the job has listed them.
pub(super) fn cached_commits(cluster: &Cluster, allocation: &str) -> Result<Vec<Oid>> {
    let list = fs::read_to_string(cluster.download(allocation, CACHED)?)?;
    anyhow::ensure!(list.ends_with("end\n"), "the job has not begun");
    let is_id = |line: &&str| line.len() >= 40 && line.bytes().all(|byte| byte.is_ascii_hexdigit());
    Ok(list.lines().filter(is_id).map(Into::into).collect())
}

/// The size of the history in a parcel.
pub(super) fn history_bytes(folder: &Path) -> u64 {
    let files = fs::read_dir(folder.join(NAMES[0]).join(history::FOLDER)).into_iter().flatten();
    files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum()
}

/// What any job is given.
pub(super) struct Parcel<'a> {
    pub history: History,
    /// The commits whose history the worker has.
    pub cached: &'a [Oid],
    /// The settings to send besides a build's.
    pub more_settings: &'a [&'a str],
    /// The command of `relay watch` that opens it, and what follows its flag `--parcel`.
    pub command: (&'a str, &'a [&'a str]),
}

impl Parcel<'_> {
    /// Writes it into `folder`, as the task's folder will have it.
    pub fn pack(&self, project: &Project, folder: &Path, cancel: Cancel) -> Result<()> {
        let parcel = folder.join(NAMES[0]);
        let checkout = parcel.join("checkout");
        relay_snapshot::init_checkout(&checkout, objects::format_of(&self.history.target))?;
        let command = project.config.agent.command.as_deref().unwrap_or_default();
        let scripts = scripts_in_checkout(&project.checkout, command)
            .into_iter()
            .map(|(_, script)| script)
            .filter(|script| !script.starts_with('/') && !script.contains(".."));
        for path in project.config.copy.iter().map(String::as_str).chain(scripts) {
            relay_worktree::copy_in(&project.checkout, &checkout, path)?;
        }
        let settings =
            relay_config::excerpt(&project.settings, &[SETTINGS, self.more_settings].concat())?;
        let alone = relay_config::overlay(
            &settings,
            json!({"remote": "none", "base": "main", "sign": "never"}),
        )?;
        write_file(&checkout.join(FILE_NAME), alone.as_bytes())?;
        let home = folder.join(HOME);
        for written_by_job in ["outbox", "logs"] {
            fs::create_dir_all(home.join(written_by_job))?;
        }
        self.history.pack(project, self.cached, (&parcel, &home.join("clone")), cancel)?;

        let mut env = project.config.worker_env(&settings, &relay_project::variables()?);
        for name in
            ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"]
        {
            env.extend(project.git().variable(name).map(|value| (name.into(), value.into())));
        }
        let exports: String = env
            .iter()
            .map(|(name, value)| format!("export {name}={}\n", shell_quote(value)))
            .collect();
        write_file(&folder.join(NAMES[1]), exports.as_bytes())?;
        let (command, arguments) = self.command;
        let start = [&*project.config.nomad.program, command, "--parcel", NAMES[0], "--"];
        let words: Vec<String> =
            start.iter().chain(arguments).map(|word| shell_quote(word)).collect();
        let run = format!(". ./{0}; rm {0}\nexec {1}\n", NAMES[1], words.join(" "));
        write_file(&parcel.join("run.sh"), run.as_bytes())
    }
}

/// The parcel of a build: the target, the branch and the work so far, and no other brief's.
pub(super) fn pack_build(
    job: &Job,
    templates: Templates,
    cached: &[Oid],
    folder: &Path,
) -> Result<()> {
    let project = job.project;
    let order = job.order;
    // The worker will set an earlier attempt aside in its own clone, which does not come back.
    work::earlier(Stamps::of(project), order, &job.brief, project.config.retry.from)?;
    let reference = work::reference(order);
    let saved = project.git().commit_id(&reference)?;
    let history = History {
        target: order.target.clone(),
        others: order.pushed.iter().chain(&saved).cloned().collect(),
        saved: saved.map(|commit| (reference, commit)),
    };
    let command = ("build", &[&*job.dir.key, &*order.serial][..]);
    let parcel = Parcel { history, cached, more_settings: &[], command };
    parcel.pack(project, folder, &|| job.cancelled())?;

    let checkout = folder.join(NAMES[0]).join("checkout");
    if let Some(form) = project.template("report.md")? {
        write_file(&checkout.join(".relay/templates/report.md"), form.as_bytes())?;
    }
    let home = Home::at(folder.join(HOME));
    let dir = home.build(&job.dir.key);
    write_json(&dir.order(), order)?;
    write_file(&dir.preamble(), prompt::preamble(project, templates, &job.brief)?.as_bytes())?;
    job.equip_worker(&checkout, &home)
}
