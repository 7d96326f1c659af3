//! Makes the runs of `test` that the proof asks for, and adds its answer to the review.

use anyhow::Result;
use relay_build::{KnownRuns, SetupAndTest};
use relay_config::{Config, ProofMode};
use relay_git::{Change, Edit, Entry, Git, Oid};
use relay_paperwork::Stamps;
use relay_pr_gate::Candidate;
use relay_proof::{
    ChangedFile, FileEdit, Question, RunEnd, Split, Subject, TestFiles, TestRun, judge, split,
};
use relay_protocol::{Brief, Kind, Proof, fence};
use relay_syntax::Grammar;

use crate::submission::Submission;
use crate::verdict::{ProofRule, ReviewFindings};
use crate::workspace::ReviewWorkspace;

/// A larger source file counts as code without being parsed.
const LARGEST_PARSED: usize = 2 << 20;
/// How many bytes of the tests' diff a review shows.
const DIFF_SHOWN: usize = 6000;

/// What follows for this submission if it has no proof. `None` when no proof is sought.
pub(crate) fn rule(config: &Config, submission: &Submission) -> Option<ProofRule> {
    let may_go_back = |brief: &Brief| {
        let went_back = brief.proof().is_some_and(Proof::is_unproved);
        let has_another_attempt = brief.ledger.attempts + 1 < config.retry.attempts;
        !went_back && has_another_attempt && !submission.slot.approved
    };
    match config.proof.mode() {
        ProofMode::Off => None,
        ProofMode::Report => Some(ProofRule::Show),
        ProofMode::Require if submission.brief.as_ref().is_some_and(may_go_back) => {
            Some(ProofRule::SendBack)
        }
        ProofMode::Require => Some(ProofRule::Hold),
    }
}

/// Seeks the proof of a candidate that has passed its tests and the browser.
pub(crate) fn seek(
    workspace: &ReviewWorkspace,
    submission: &Submission,
    candidate: &Candidate,
    findings: &mut ReviewFindings,
) -> Result<()> {
    let project = workspace.context.project;
    let config = &project.config;
    let Some(rule) = rule(config, submission).filter(|_| findings.failures.is_empty()) else {
        return Ok(());
    };
    if let Some(of) = submission.reverts() {
        findings.proof = Some(Proof::NotNeeded(format!("it takes #{} out again", of.brief)));
        return Ok(());
    }
    let git = project.git();
    let stamps = Stamps::of(project);
    let files =
        changed_files(git, &stamps.blank(&candidate.before)?, &stamps.blank(&candidate.tree)?)?;
    let split = split(&files, &TestFiles::new(&config.proof.tests));
    if let Some(run) = &findings.test_run {
        KnownRuns::of(project).keep(&candidate.tree, run)?;
    }
    let question = Question {
        kind: submission.brief.as_ref().map_or(Kind::default(), Brief::kind),
        split: &split,
        candidate: findings.test_run.as_ref(),
        expects_report: config.proof.test_report.is_some(),
        proved_checks: &findings.proved_checks,
    };
    let mut judgement = judge(&question, &mut |subject| {
        let tree = tree_of(git, subject, candidate, &split)?;
        run_test(workspace, subject, &tree, &candidate.target)
    })?;
    if judgement.changes_expectations {
        judgement.notes.push(diff_of_tests(git, candidate, &split)?);
    }
    findings.add_proof(judgement, rule);
    Ok(())
}

fn changed_files(git: &Git, before: &str, after: &str) -> Result<Vec<ChangedFile>> {
    let text = |entry: &Option<Entry>| -> Result<Option<String>> {
        let Some(entry) = entry else { return Ok(Some(String::new())) };
        if !entry.is_file() || git.sizes(&[&entry.id])?[0] > LARGEST_PARSED {
            return Ok(None);
        }
        Ok(git.blobs(&[&entry.id])?.pop().and_then(|bytes| String::from_utf8(bytes).ok()))
    };
    let read = |change: Change| {
        let texts = match Grammar::of(change.path()) {
            Some(_) => text(&change.old)?.zip(text(&change.new)?),
            None => None,
        };
        let path = |entry: Option<Entry>| entry.map(|entry| entry.path);
        Ok(ChangedFile { old_path: path(change.old), new_path: path(change.new), texts })
    };
    git.changes(before, after)?.into_iter().map(read).collect()
}

fn tree_of(git: &Git, subject: Subject, candidate: &Candidate, split: &Split) -> Result<Oid> {
    let (code, tests, edits) = match subject {
        Subject::Target => return Ok(candidate.before.clone()),
        Subject::NewTestsOnTarget => {
            (&candidate.before, &candidate.tree, &split.new_tests_on_target)
        }
        Subject::OldTestsOnChange => {
            (&candidate.tree, &candidate.before, &split.old_tests_on_change)
        }
    };
    let edit = |edit: &FileEdit| -> Result<Edit> {
        Ok(match edit {
            FileEdit::Take(path) => {
                let taken = git.entries(tests, &[path])?.pop().filter(|entry| !entry.is_tree());
                taken.map_or((path.clone(), None), |entry| entry.edit())
            }
            FileEdit::Write { path, text } => {
                (path.clone(), Some(("100644".into(), git.write_blob(text.as_bytes())?)))
            }
        })
    };
    git.edit_tree(Some(code), &edits.iter().map(edit).collect::<Result<Vec<_>>>()?)
}

/// Runs `setup` and `test` on the tree, unless the answer is known.
fn run_test(
    workspace: &ReviewWorkspace,
    subject: Subject,
    tree: &str,
    parent: &str,
) -> Result<TestRun> {
    let project = workspace.context.project;
    let known = KnownRuns::of(project);
    if let Some(run) = known.get(tree)? {
        return Ok(run);
    }
    let doing = match subject {
        Subject::Target => "trying `test` without the change",
        Subject::NewTestsOnTarget => "running the change's tests on the target's code",
        Subject::OldTestsOnChange => "running the target's tests on the change's code",
    };
    workspace.doing(doing);
    let expects_red = subject == Subject::NewTestsOnTarget;
    let workspace = ReviewWorkspace { expects_red, ..workspace.clone() };
    let not_made = |why, output| TestRun { end: RunEnd::NotMade(why), report: None, output };
    let mut run =
        match workspace.prepare_and_test(&mut workspace.worktree()?, tree, parent, doing)? {
            SetupAndTest::Tested(result) => result.for_proof(),
            SetupAndTest::SetupFailed(failed) => {
                not_made(format!("`setup` {}", failed.run.end), failed.run.tail)
            }
            SetupAndTest::NoTest => not_made("there is no `test`".into(), String::new()),
        };
    run.output = project.redact(&run.output);
    known.keep(tree, &run)?;
    Ok(run)
}

/// What the change does to the tests that it edits, without what it does to the code around them.
fn diff_of_tests(git: &Git, candidate: &Candidate, split: &Split) -> Result<String> {
    let old_tests = tree_of(git, Subject::OldTestsOnChange, candidate, split)?;
    let paths = split.edited_tests.iter().map(|file| format!(":(literal){}", file.path));
    let paths: Vec<String> = paths.take(100).collect();
    let mut arguments = vec!["diff-tree", "-p", &old_tests, &candidate.tree, "--"];
    arguments.extend(paths.iter().map(String::as_str));
    let diff = git.run(&arguments)?;
    let cut = if diff.len() > DIFF_SHOWN { " It is cut short here." } else { "" };
    let shown = fence(&diff[..diff.floor_char_boundary(DIFF_SHOWN)]);
    Ok(format!("This is what it does to those tests.{cut}\n\n{shown}"))
}
