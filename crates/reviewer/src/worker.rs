//! A check ahead of the slot on a cluster's worker: what is asked, and what comes back.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use relay_build::Errand;
use relay_config::{Config, Runner};
use relay_git::Oid;
use relay_home::{read_json, write_json};
use relay_pr_gate::Candidate;
use relay_protocol::{Brief, Proof};
use relay_role::PassContext;
use serde::{Deserialize, Serialize};

use crate::submission::Submission;
use crate::verdict::ReviewFindings;
use crate::workspace::ReviewWorkspace;
use crate::{NoResult, browse, examine};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Beside the pictures, among the files of an answer.
const ANSWER: &str = "answer.json";
const LOG: &str = "review.log";
/// The most runs of `setup` and `test` that a check makes, with the proof's and the reruns.
const MOST_RUNS: u32 = 8;

#[derive(Debug, Serialize, Deserialize)]
struct Question {
    version: String,
    brief: String,
    approved: bool,
    change: Oid,
    target: Oid,
    before: Oid,
    tree: Oid,
}

#[derive(Debug, Serialize, Deserialize)]
struct Answer {
    findings: ReviewFindings,
    proof: Option<String>,
    /// Where the notes say that the log and the pictures are.
    log: PathBuf,
    evidence: PathBuf,
}

/// Whether the checks ahead go to the workers. A visitor's sign-in and the canary's probes never
/// leave the owner's machine, so a browser check that needs them stays there.
pub(crate) fn is_used(config: &Config) -> bool {
    let needs_owner = config.review.storage.is_some() || !config.canary.probes.is_empty();
    config.runner == Runner::Nomad && !(config.review.has_site() && needs_owner)
}

/// Has a worker run the checks, and brings back their log and pictures.
pub(crate) fn ask(
    workspace: &ReviewWorkspace,
    submission: &Submission,
    candidate: &Candidate,
) -> Result<ReviewFindings> {
    let context = workspace.context;
    let project = context.project;
    let config = &project.config;
    let Candidate { change, target, before, tree } = candidate.clone();
    let both_trees = project.git().as_relay().commit(&tree, &[&target], "The candidate")?;
    let brief = submission.brief.as_ref().context("it has no brief")?.render();
    let approved = submission.slot.approved;
    let question =
        Question { version: VERSION.into(), brief, approved, change, target, before, tree };
    let errand = Errand {
        command: "check",
        target: project.target_tip()?,
        commits: vec![both_trees],
        settings: &["review.act_on_production"],
        question: serde_json::to_vec(&question)?,
        timeout: (config.setup_timeout + config.test_timeout + config.review.serve_timeout)
            .saturating_mul(MOST_RUNS),
    };
    workspace.doing("waiting for a worker");
    // Packing a long history asks nobody whether to stop.
    context.allow(Duration::from_mins(10));
    let files = tempfile::tempdir_in(project.home.root())?;
    let on_node = |node: &str| workspace.doing(&format!("checking the candidate on {node}"));
    errand.run(project, files.path(), &|| context.interrupted(), &on_node)?;

    let answer: Answer = read_json(&files.path().join(ANSWER)).context("no answer came back")?;
    let evidence = workspace.evidence(&candidate.change);
    if let Ok(log) = fs::read(files.path().join(LOG)) {
        relay_home::write_file(&workspace.log, &log)?;
    }
    copy_pictures(files.path(), &evidence)?;
    let mut findings = answer.findings;
    findings.proof = answer.proof.as_deref().and_then(Proof::read);
    for (there, here) in [(&answer.log, &workspace.log), (&answer.evidence, &evidence)] {
        let (there, here) = (there.to_string_lossy(), here.to_string_lossy());
        findings.notes.iter_mut().for_each(|note| *note = note.replace(&*there, &here));
    }
    Ok(findings)
}

/// On a worker: runs the checks that the project's parcel asks for, and leaves the answer.
pub fn check_on_worker(context: &PassContext) -> Result<()> {
    let project = context.project;
    let question: Question =
        read_json(&project.home.path(Errand::QUESTION)).context("the parcel holds no question")?;
    let Question { version, brief, approved, change, target, before, tree } = question;
    ensure!(version == VERSION, "this worker has Relay {VERSION}; install {version} here");
    let brief = Brief::parse("queue/brief.md", brief.as_bytes()).ok();
    let mut submission =
        brief.as_ref().and_then(Submission::foreseen).context("the brief cannot be read")?;
    submission.slot.approved = approved;
    let candidate = Candidate { change, target, before, tree };
    let workspace = ReviewWorkspace::new(context, &submission.id);
    let can_see = match project.config.review.has_site() {
        true => browse::preflight(&workspace),
        false => Ok(()),
    };
    let findings =
        match can_see.and_then(|()| examine::run_ahead(&workspace, &submission, &candidate)) {
            Ok(findings) => findings,
            Err(NoResult::Failed(error)) => return Err(error),
            Err(NoResult::Stalled(alarm)) => bail!("{}", alarm.text),
            Err(NoResult::Interrupted | NoResult::NextWake(_)) => bail!("the check was stopped"),
        };
    let folder = project.home.path(Errand::ANSWER);
    let evidence = workspace.evidence(&candidate.change);
    copy_pictures(&evidence, &folder)?;
    if let Ok(log) = fs::read(&workspace.log) {
        relay_home::write_file(&folder.join(LOG), &log)?;
    }
    let proof = findings.proof.as_ref().map(ToString::to_string);
    write_json(
        &folder.join(ANSWER),
        &Answer { findings, proof, log: workspace.log.clone(), evidence },
    )
}

fn copy_pictures(from: &Path, to: &Path) -> Result<()> {
    for file in fs::read_dir(from).into_iter().flatten() {
        let file = file?;
        if file.path().extension().is_some_and(|kind| kind == "png") {
            relay_home::write_file(&to.join(file.file_name()), &fs::read(file.path())?)?;
        }
    }
    Ok(())
}
