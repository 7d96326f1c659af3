//! Runs `setup` and `test` on the candidate, then hands it to the browser and to the proof.

use relay_build::{
    FailedCommand, SetupAndTest, TargetTests, TestResult, Trial, failed_tests_note, flaky_note,
    red_target_note,
};
use relay_config::Config;
use relay_git::short;
use relay_pr_gate::Candidate;
use relay_process::Finished;
use relay_project::Alarm;
use relay_proof::TestRun;
use relay_protocol::{fence, last_lines, one_line, section};

use crate::browse::Subject;
use crate::preview::PreviewLookup;
use crate::submission::Submission;
use crate::verdict::ReviewFindings;
use crate::workspace::ReviewWorkspace;
use crate::{NoResult, ReviewResult, browse, proof};

/// Runs the checks, and says of their findings what the target has to do with them.
pub(crate) fn examine(
    workspace: &ReviewWorkspace,
    submission: &Submission,
    candidate: &Candidate,
    preview: PreviewLookup,
) -> ReviewResult<ReviewFindings> {
    let findings = run_checks(workspace, submission, candidate, preview)?;
    relate_to_target(workspace, candidate, findings)
}

/// Adds what rests on the target's commit, which is not known yet when a change is checked ahead.
pub(crate) fn relate_to_target(
    workspace: &ReviewWorkspace,
    candidate: &Candidate,
    mut findings: ReviewFindings,
) -> ReviewResult<ReviewFindings> {
    let branch = workspace.context.project.target();
    let (change, target) = (short(&candidate.change), short(&candidate.target));
    findings
        .notes
        .insert(0, format!("The candidate is {change} merged into {branch} at {target}."));
    if findings.test_failed
        && let Some(Trial::Red(failure)) = try_target(workspace, candidate)?
    {
        findings.notes.push(red_target_note(branch, &failure));
    }
    Ok(findings)
}

/// The checks of a change that does not hold the slot yet.
pub(crate) fn run_ahead(
    workspace: &ReviewWorkspace,
    submission: &Submission,
    candidate: &Candidate,
) -> ReviewResult<ReviewFindings> {
    let checked = run_checks(workspace, submission, candidate, PreviewLookup::NotWanted);
    workspace.marker.sweep(relay_build::GRACE);
    // A command that was cut short says nothing of the change.
    if workspace.context.interrupted() {
        return Err(NoResult::Interrupted);
    }
    let mut findings = checked?;
    if workspace.context.project.config.sandbox.is_on() {
        findings.notes.extend(relay_sandbox::refusals_note(&workspace.log));
    }
    Ok(findings)
}

/// The findings depend only on the candidate's two trees, the brief and the settings.
fn run_checks(
    workspace: &ReviewWorkspace,
    submission: &Submission,
    candidate: &Candidate,
    preview: PreviewLookup,
) -> ReviewResult<ReviewFindings> {
    let project = workspace.context.project;
    let config = &workspace.context.project.config;
    let mut findings = ReviewFindings::default();
    let holds_of_build =
        submission.brief.as_ref().and_then(|brief| brief.record.get(section::HOLDS));
    findings.holds.extend(holds_of_build.unwrap_or_default().lines().map(str::to_owned));
    match (&preview, &config.review.serve) {
        (PreviewLookup::Failed(why), _) => {
            return Ok(ReviewFindings {
                failures: vec![format!("its deploy preview failed to build: {why}")],
                ..findings
            });
        }
        (PreviewLookup::Missing(why), None) => {
            findings.holds.push(format!("there is no preview for the browser: {why}"))
        }
        (PreviewLookup::Missing(why), Some(_)) => {
            findings.notes.push(format!("`review.serve` stood in for its preview: {why}."))
        }
        (PreviewLookup::NotWanted | PreviewLookup::Ready(_), _) => {}
    }
    let mut worktree = workspace.worktree()?;
    if config.test.is_some() {
        workspace.doing("preparing the candidate");
        let doing = "testing the candidate";
        match workspace.prepare_and_test(
            &mut worktree,
            &candidate.tree,
            &candidate.target,
            doing,
        )? {
            SetupAndTest::SetupFailed(failed) => {
                return blame_setup(workspace, candidate, &failed, findings);
            }
            SetupAndTest::Tested(result) if !result.last.ok() => {
                let mut findings = fail(workspace, findings, "test", &result.command, &result.last);
                let failed = result.failed_tests();
                findings.notes.extend((!failed.is_empty()).then(|| failed_tests_note(&failed)));
                return Ok(ReviewFindings { test_failed: true, ..findings });
            }
            SetupAndTest::Tested(result) => {
                TargetTests::of(project).note_green_candidate(&candidate.tree)?;
                note_passed_test(&result, &mut findings);
            }
            SetupAndTest::NoTest => {}
        }
    }
    if let PreviewLookup::Ready(preview) = preview {
        browse::compare(
            workspace,
            submission,
            candidate,
            Subject::Preview(preview),
            &mut findings,
        )?;
    } else if config.review.serve.is_some() {
        // Afresh: what `test` wrote will not land, so it must not be served.
        workspace.doing("preparing the candidate");
        if let Some(failed) =
            workspace.prepare(&mut worktree, &candidate.tree, &candidate.target)?
        {
            return blame_setup(workspace, candidate, &failed, findings);
        }
        browse::compare(
            workspace,
            submission,
            candidate,
            Subject::Folder(worktree.path()),
            &mut findings,
        )?;
    }
    // The proof's runs reuse this worktree, with what `setup` has built in it.
    drop(worktree);
    proof::seek(workspace, submission, candidate, &mut findings)?;
    Ok(findings)
}

fn note_passed_test(result: &TestResult, findings: &mut ReviewFindings) {
    let command = &result.command;
    if let Some(failure) = &result.flaky_failure {
        findings.notes.push(flaky_note(command, failure));
    }
    let took = result.last.took.as_secs_f64();
    let output = fence(&format!("$ {command}\n{}", last_lines(&result.last.tail, 10)));
    findings.notes.push(format!("`test` passed in {took:.1} s:\n\n{output}"));
    if let Some(Err(why)) = &result.report {
        findings.notes.push(format!("There is no report of it: {why}. Check `test_report`."));
    }
    findings.test_run = Some(TestRun { output: String::new(), ..result.for_proof() });
}

/// The holds for what the settings give no way to check.
pub(crate) fn unchecked(
    config: &Config,
    submission: &Submission,
    findings: &ReviewFindings,
) -> Vec<String> {
    let mut holds = Vec::new();
    if submission.brief.is_none() {
        holds.push(
            "its brief is in neither queue/ nor NEXT-STEPS.md, so no checks of the brief's ran",
        );
    }
    if !config.review.has_site() && !submission.checks().is_empty() {
        holds.push("the brief has browser checks, but `review.serve` is not set to run them");
    }
    if !findings.browsed && !findings.ci_passed && config.test.is_none() {
        holds.push("Relay could check it in no way; set `test` or `review.serve` in relay.yaml");
    }
    holds.into_iter().map(String::from).collect()
}

/// What `test` does on the target without the change. It is run only if that is not known.
fn try_target(workspace: &ReviewWorkspace, candidate: &Candidate) -> ReviewResult<Option<Trial>> {
    let project = workspace.context.project;
    let doing = "trying `test` without the change";
    let run = || -> ReviewResult<Option<Trial>> {
        let worktree = &mut workspace.worktree()?;
        let run =
            workspace.prepare_and_test(worktree, &candidate.before, &candidate.target, doing)?;
        Ok(Trial::after(project, &run))
    };
    workspace.doing(doing);
    TargetTests::of(project).try_once(&candidate.target, &|| workspace.context.interrupted(), run)
}

/// A `setup` that fails is the change's fault only if it works without the change.
fn blame_setup(
    workspace: &ReviewWorkspace,
    candidate: &Candidate,
    failed: &FailedCommand,
    findings: ReviewFindings,
) -> ReviewResult<ReviewFindings> {
    workspace.doing("trying `setup` without the change");
    // The candidate's worktree is still held, so this is another, with nothing of the failed run in
    // it.
    if let Some(FailedCommand { run: too, .. }) =
        workspace.prepare(&mut workspace.worktree()?, &candidate.before, &candidate.target)?
    {
        let id = workspace.id;
        let target = workspace.context.project.target();
        let tail = last_lines(&too.tail, 15);
        let text = format!(
            "#{id} waits: `setup` {} on {target} too, without the change; fix it\n{tail}",
            too.end
        );
        return Err(NoResult::Stalled(Alarm::urgent("setup", text)));
    }
    Ok(fail(workspace, findings, "setup", &failed.command, &failed.run))
}

fn fail(
    workspace: &ReviewWorkspace,
    mut findings: ReviewFindings,
    name: &str,
    command: &str,
    finished: &Finished,
) -> ReviewFindings {
    let what = format!("`{name}` {} on the candidate", finished.end);
    let output = fence(&format!("$ {command}\n{}", finished.tail));
    findings
        .notes
        .push(format!("{what}:\n\n{output}\n\nThe whole output is in {}", workspace.log.display()));
    let last = one_line(&last_lines(&finished.tail, 1), 200);
    findings.failures.push(if last.is_empty() { what } else { format!("{what}: {last}") });
    findings
}
