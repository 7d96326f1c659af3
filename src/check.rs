//! `relay check`: what the review would say of the work in the current folder.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use relay_config::ProofMode;
use relay_git::Oid;
use relay_paperwork::{Papers, product};
use relay_pr_gate::Candidate;
use relay_project::Project;
use relay_protocol::{Brief, BriefId, Review};
use relay_role::{PassContext, Signals};

use crate::exit::{Exit, TROUBLE, Usage};
use crate::say;

/// What is printed, and whether it is a pass.
struct Answer {
    text: String,
    verdict: Review,
}

pub(crate) fn check(brief: Option<&str>) -> Exit {
    // Inside a build these are the owner's settings, whatever the worktree's `relay.yaml` says.
    let settings = env::var_os("RELAY_CHECK_SETTINGS").map(PathBuf::from);
    let project = Project::open_with(Path::new("."), settings.as_deref()).usage()?;
    let signals = Signals::catch()?;
    let name = brief.map(str::to_owned).or_else(|| env::var("RELAY_BRIEF_FILE").ok());
    let brief = name.as_deref().map(read_brief).transpose().usage()?;
    let evidence = tempfile::Builder::new().prefix("relay-check-").tempdir()?;
    let answer = examine(&project, brief, evidence.path(), &signals);
    if let Some(code) = signals.exit_code() {
        return Ok(code);
    }
    let Answer { text, verdict } = answer.usage()?;
    let (word, why) = match &verdict {
        Review::Pass => ("PASS", String::new()),
        Review::Fail(why) => ("FAIL", format!("The review would fail it: {why}\n")),
        Review::Hold(why) => ("HOLD", format!("The review would hold it: {why}\n")),
    };
    let kept = evidence.keep();
    say(&format!("{}\n\n{why}Screenshots are in {}\n{word}", text.trim_end(), kept.display()))?;
    Ok(if verdict == Review::Pass { 0 } else { TROUBLE })
}

fn examine(
    project: &Project,
    brief: Option<Brief>,
    evidence: &Path,
    signals: &Signals,
) -> Result<Answer> {
    let scratch = tempfile::Builder::new().prefix("relay-check-home-").tempdir()?;
    let home = env::var_os("RELAY_CHECK_HOME").map_or(scratch.path().into(), PathBuf::from);
    let mut apart = project.apart_in(&home)?;
    let config = &mut apart.config;
    let seeks_proof = config.proof.mode() != ProofMode::Off;
    config.test.take_if(|_| !seeks_proof);
    let has_site = config.review.serve.is_some();
    let candidate = if seeks_proof || has_site { candidate(&apart)? } else { None };
    let Some(candidate) = candidate else {
        ensure!(
            has_site || !seeks_proof,
            "nothing here differs from {}, so there is nothing to check yet",
            project.target()
        );
        return without_control(project, brief, evidence, signals);
    };
    let checked = PassContext::for_command(&apart, signals, |context| {
        relay_reviewer::check_change(context, brief, &candidate, evidence)
    })?;
    Ok(Answer { text: checked.notes, verdict: checked.review })
}

/// The folder's files as a change to the target. `None` if they are no change.
fn candidate(project: &Project) -> Result<Option<Candidate>> {
    let Some(target) = starting_commit(project)? else { return Ok(None) };
    let git = project.git();
    project.clone.take_from_checkout(&target)?;
    let scratch = project.home.path("snapshot");
    let mut files = relay_worktree::snapshot(&project.checkout, &target, git, &scratch)?;
    if let Some(report) = &project.config.proof.test_report
        && git.entries(&target, &[report])?.is_empty()
    {
        files = git.edit_tree(Some(&files), &[(report.clone(), None)])?;
    }
    let (before, tree) = (product(git, &target)?, product(git, &files)?);
    Ok((before != tree).then(|| Candidate { change: tree.clone(), target, before, tree }))
}

/// The commit of the target that the folder's work is built on. `None` before the first commit.
fn starting_commit(project: &Project) -> Result<Option<Oid>> {
    if let Ok(commit) = env::var("RELAY_TARGET") {
        return Ok(Some(commit));
    }
    let git = project.owners_git();
    let Some(head) = git.head()? else { return Ok(None) };
    let remote = project.config.remote.as_deref().unwrap_or("origin");
    for branch in [project.target(), &project.base] {
        for name in [format!("refs/remotes/{remote}/{branch}"), format!("refs/heads/{branch}")] {
            if let Some(tip) = git.commit_id(&name)? {
                return Ok(git.merge_base(&head, &tip)?.or(Some(head)));
            }
        }
    }
    Ok(Some(head))
}

/// With no change there is nothing to compare, so the folder is served as it is.
fn without_control(
    project: &Project,
    brief: Option<Brief>,
    evidence: &Path,
    signals: &Signals,
) -> Result<Answer> {
    let checks = brief.map(|brief| brief.checks).unwrap_or_default();
    let cancel = || signals.ending();
    let findings = relay_reviewer::check_folder(
        &project.config,
        &project.checkout,
        &checks,
        evidence,
        &cancel,
    )?;
    let verdict = findings.failures().into_iter().next().map_or(Review::Pass, Review::Fail);
    Ok(Answer { text: findings.markdown(), verdict })
}

fn read_brief(name: &str) -> Result<Brief> {
    let own = env::var("RELAY_BRIEF").is_ok_and(|id| id == name.trim_start_matches('#'));
    let file = env::var("RELAY_BRIEF_FILE").ok().filter(|_| own).unwrap_or_else(|| name.into());
    match BriefId::parse(name).filter(|id| id.number().is_some() && !Path::new(&file).is_file()) {
        Some(id) => {
            let project = Project::open(Path::new("."))?;
            project.fetch(&|| false)?;
            let papers = Papers::read(&project)?;
            Ok(papers.find_anywhere(&id)?.ok_or(relay_decisions::NoSuchBrief(id))?.1.clone())
        }
        None => {
            let bytes = fs::read(&file)
                .with_context(|| format!("cannot read {file}; name a brief's file or number"))?;
            Ok(Brief::parse(&file, &bytes)?)
        }
    }
}
