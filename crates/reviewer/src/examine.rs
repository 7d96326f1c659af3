//! Runs `setup` and `test` on the candidate, then hands it to the browser.

use relay_build::{TargetTests, Trial, flaky_note, red_target_note};
use relay_config::Config;
use relay_git::short;
use relay_pr_gate::Candidate;
use relay_process::Finished;
use relay_project::Alarm;
use relay_protocol::{fence, one_line, section};
use relay_worktree::Worktree;

use crate::browse::Subject;
use crate::case::Case;
use crate::preview::Found;
use crate::verdict::ReviewFindings;
use crate::workspace::ReviewWorkspace;
use crate::{Pause, Step, browse};

pub(crate) fn examine(
    workspace: &ReviewWorkspace,
    case: &Case,
    candidate: &Candidate,
    preview: Found,
) -> Step<ReviewFindings> {
    let (project, config) = (workspace.context.project, &workspace.context.project.config);
    let (change, target) = (short(&candidate.change), short(&candidate.target));
    let mut findings = ReviewFindings::default();
    findings
        .notes
        .push(format!("The candidate is {change} merged into {} at {target}.", project.target()));
    let holds_of_build = case.brief.as_ref().and_then(|brief| brief.record.get(section::HOLDS));
    findings.holds.extend(holds_of_build.unwrap_or_default().lines().map(str::to_owned));
    match (&preview, &config.review.serve) {
        (Found::Failed(why), _) => {
            return Ok(ReviewFindings {
                failures: vec![format!("its deploy preview failed to build: {why}")],
                ..findings
            });
        }
        (Found::Missing(why), None) => {
            findings.holds.push(format!("there is no preview for the browser: {why}"))
        }
        (Found::Missing(why), Some(_)) => {
            findings.notes.push(format!("`review.serve` stood in for its preview: {why}."))
        }
        (Found::NotWanted | Found::Ready(_), _) => {}
    }
    let mut worktree = workspace.worktree()?;
    if let Some(test) = &config.test {
        workspace.doing("preparing the candidate");
        if let Some(failed) =
            workspace.prepare(&mut worktree, &candidate.tree, &candidate.target)?
        {
            return blame_setup(workspace, candidate, &failed, findings);
        }
        workspace.doing("testing the candidate");
        let result = workspace.test(test, &worktree)?;
        let finished = result.last;
        if !finished.ok() {
            let mut findings = fail(workspace, findings, "test", test, &finished);
            if let Some(Trial::Red(failure)) =
                try_target(workspace, &mut worktree, candidate, test)?
            {
                findings.notes.push(red_target_note(project.target(), &failure));
            }
            return Ok(findings);
        }
        TargetTests::of(project).note_green_candidate(&candidate.tree)?;
        findings.notes.extend(result.flaky_failure.map(|failure| flaky_note(test, &failure)));
        let (took, last) = (finished.took.as_secs_f64(), last_lines(&finished.tail, 10));
        findings.notes.push(format!(
            "`test` passed in {took:.1} s:\n\n{}",
            fence(&format!("$ {test}\n{last}"))
        ));
    }
    if let Found::Ready(preview) = preview {
        browse::compare(workspace, case, candidate, Subject::Preview(preview), &mut findings)?;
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
            case,
            candidate,
            Subject::Folder(worktree.path()),
            &mut findings,
        )?;
    }
    Ok(findings)
}

/// The holds for what the settings give no way to check. `green`: CI ran on it and passed.
pub(crate) fn unchecked(config: &Config, case: &Case, green: bool, browsed: bool) -> Vec<String> {
    let blind = !config.review.has_site();
    let holds = [
        (
            case.brief.is_none(),
            "its brief is in neither queue/ nor NEXT-STEPS.md, so no checks of the brief's ran",
        ),
        (
            blind && !case.checks().is_empty(),
            "the brief has browser checks, but `review.serve` is not set to run them",
        ),
        (
            !browsed && !green && config.test.is_none(),
            "Relay could check it in no way; set `test` or `review.serve` in relay.yaml",
        ),
    ];
    holds.into_iter().filter(|(applies, _)| *applies).map(|(_, hold)| hold.into()).collect()
}

/// What `test` does on the target without the change. Unless that is known, the worktree is used to
/// find out.
fn try_target(
    workspace: &ReviewWorkspace,
    worktree: &mut Worktree,
    candidate: &Candidate,
    test: &str,
) -> Step<Option<Trial>> {
    let project = workspace.context.project;
    let run = || -> Step<Option<Trial>> {
        if workspace.prepare(worktree, &candidate.before, &candidate.target)?.is_some() {
            return Ok(None);
        }
        Ok(Some(Trial::of(project, test, &workspace.test(test, worktree)?.last)))
    };
    workspace.doing("trying `test` without the change");
    TargetTests::of(project).try_once(&candidate.target, &|| workspace.context.interrupted(), run)
}

/// A `setup` that fails is the change's fault only if it works without the change.
fn blame_setup(
    workspace: &ReviewWorkspace,
    candidate: &Candidate,
    failed: &Finished,
    findings: ReviewFindings,
) -> Step<ReviewFindings> {
    workspace.doing("trying `setup` without the change");
    // The candidate's worktree is still held, so this is another, with nothing of the failed run in
    // it.
    if let Some(too) =
        workspace.prepare(&mut workspace.worktree()?, &candidate.before, &candidate.target)?
    {
        let (id, target, tail) =
            (workspace.id, workspace.context.project.target(), last_lines(&too.tail, 15));
        let text = format!(
            "#{id} waits: `setup` {} on {target} too, without the change; fix it\n{tail}",
            too.end
        );
        return Err(Pause::Stalled(Alarm::urgent("setup", text)));
    }
    Ok(fail(
        workspace,
        findings,
        "setup",
        workspace.context.project.config.setup.as_deref().unwrap_or_default(),
        failed,
    ))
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

fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<&str> = text.trim_end().lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}
