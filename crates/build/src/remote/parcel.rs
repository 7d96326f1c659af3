//! All that a worker is given: a small checkout and home, in which an ordinary build can run.
//! Neither has a remote.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use relay_config::FILE_NAME;
use relay_git::{Git, LfsTransfer, Limit};
use relay_home::{Home, write_file, write_json};
use relay_paperwork::Stamps;
use relay_process::shell_quote;
use relay_project::Project;
use relay_snapshot::objects;
use serde_json::json;

use crate::commands::agents::scripts_in_checkout;
use crate::job::Job;
use crate::{Templates, prompt, work};

/// The parcel in the task's folder, and its variables, which go where Nomad's API reads nothing.
pub(super) const NAMES: [&str; 2] = ["local/relay", "secrets/relay.env"];
pub(super) const HOME: &str = "local/relay/home";
/// The job: it waits for its parcel, but not for ever. Nomad would fill in a `${…}`.
pub(super) const WAIT: &str = "n=0; until [ -e local/ready ]; do n=$((n + 1)); [ $n -lt 18000 ] || exit 1; sleep 0.2; done; . local/relay/run.sh";
/// Takes the parcel in, once.
pub(super) const UNPACK: &str =
    "if [ -e local/ready ]; then cat >/dev/null; else tar -xof - && touch local/ready; fi";
/// A job keeps the Nomad client's `HOME`, whichever user it runs as.
const OWN_HOME: &str = r#"[ -w "$HOME" ] || HOME=$(eval echo "~$(id -un)"); [ -w "$HOME" ] || HOME=$PWD/local; export HOME"#;
/// Refs in the worker's clone for the commits that the owner's has.
pub(super) const KNOWN: &str = "refs/relay/known/";

/// The settings that a build goes by. No address of an alert, a probe or a forge is among them.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "setup", "setup_timeout", "test", "test_timeout", "copy", "agent", "retry", "scope", "no_change", "evidence",
    "review.serve", "review.pages", "review.schemes", "review.patience", "review.serve_timeout", "review.stamp",
    "budget.usd_per_brief", "budget.usage", "watchdog.min_free", "nomad.save_every",
    "hooks", "messages", "test_reruns", "proof", "test_report", "sandbox", "review.allow", "review.reset",
];

/// The project in an unpacked parcel.
pub fn open_parcel(parcel: &Path) -> Result<Project> {
    Project::open(&parcel.join("checkout"))?
        .in_scratch_home(&std::path::absolute(parcel.join("home"))?)
}

/// Writes the parcel into `folder`, as the task's folder will have it.
pub(super) fn pack(job: &Job, templates: Templates, folder: &Path) -> Result<()> {
    let project = job.project;
    let order = job.order;
    let parcel = folder.join(NAMES[0]);
    let checkout = parcel.join("checkout");
    let home = Home::at(folder.join(HOME));
    let format = objects::format_of(&order.target);
    relay_snapshot::init_checkout(&checkout, format)?;
    let command = project.config.agent.command.as_deref().unwrap_or_default();
    let scripts = scripts_in_checkout(&project.checkout, command)
        .into_iter()
        .map(|(_, script)| script)
        .filter(|script| !script.starts_with('/') && !script.contains(".."));
    for path in project.config.copy.iter().map(String::as_str).chain(scripts) {
        relay_worktree::copy_in(&project.checkout, &checkout, path)?;
    }
    let settings = relay_config::excerpt(&project.settings, SETTINGS)?;
    let alone = relay_config::overlay(
        &settings,
        json!({"remote": "none", "base": "main", "sign": "never"}),
    )?;
    write_file(&checkout.join(FILE_NAME), alone.as_bytes())?;
    if let Some(form) = project.template("report.md")? {
        write_file(&checkout.join(".relay/templates/report.md"), form.as_bytes())?;
    }
    let dir = home.build(&job.dir.key);
    write_json(&dir.order(), order)?;
    write_file(&dir.preamble(), prompt::preamble(project, templates, &job.brief)?.as_bytes())?;
    job.equip_worker(&checkout, &home)?;
    history(job, &home.path("clone"), format)?;

    let mut env = project.config.worker_env(&settings, &relay_project::variables()?);
    for name in ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"]
    {
        env.extend(project.git().variable(name).map(|value| (name.into(), value.into())));
    }
    let exports: String =
        env.iter().map(|(name, value)| format!("export {name}={}\n", shell_quote(value))).collect();
    write_file(&folder.join(NAMES[1]), exports.as_bytes())?;
    let words = [
        &project.config.nomad.program,
        "build",
        "--parcel",
        NAMES[0],
        "--",
        &job.dir.key,
        &order.serial,
    ];
    let run = format!(
        "{OWN_HOME}\n. ./{0}; rm {0}\nexec {1}\n",
        NAMES[1],
        words.map(shell_quote).join(" ")
    );
    write_file(&parcel.join("run.sh"), run.as_bytes())
}

/// Makes the worker's clone: the target, the branch and the work so far, and no other brief's.
fn history(job: &Job, clone: &Path, format: &str) -> Result<()> {
    let project = job.project;
    let order = job.order;
    let reference = work::reference(job.order);
    // The worker will set an earlier attempt aside in its own clone, which does not come back.
    work::earlier(Stamps::of(project), order, &job.brief, project.config.retry.from)?;
    relay_snapshot::init_bare(clone, format)?;
    let git = Git::own(clone);
    let saved = project.git().commit_id(&reference)?;
    let tips: Vec<&String> =
        [&order.target].into_iter().chain(&order.pushed).chain(&saved).collect();
    let pack = clone.join("objects/pack/pack");
    let args =
        ["pack-objects", "--quiet", "--revs", "--delta-base-offset", &pack.to_string_lossy()];
    project.git().feed(&args, objects::lines(&tips).as_bytes())?;
    git.enable_lfs()?;
    let limit = Limit { timeout: project.config.setup_timeout, cancel: &|| job.cancelled() };
    let remote_url = &project.clone.remote().url;
    let transfer =
        LfsTransfer { clone: project.git(), checkout: &project.checkout, remote_url, limit };
    for tip in &tips {
        for file in transfer.download(tip)? {
            file.copy(project.git().dir(), clone)?;
        }
    }
    let shallow = project.git().dir().join("shallow");
    shallow
        .exists()
        .then(|| fs::copy(shallow, clone.join("shallow")))
        .transpose()
        .context("cannot write the parcel")?;
    tips.iter()
        .enumerate()
        .try_for_each(|(number, tip)| git.set_ref(&format!("{KNOWN}{number}"), tip))?;
    saved.iter().try_for_each(|saved| git.set_ref(&reference, saved))
}
