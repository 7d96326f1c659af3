//! Runs `setup` and `test` on the candidate, then hands it to the browser.

use relay_build::{TargetTests, Trial, flaky_note, red_target_note};
use relay_config::Config;
use relay_git::short;
use relay_pr_gate::Candidate;
use relay_process::Finished;
use relay_project::Alarm;
use relay_protocol::{fence, one_line, section};
use relay_worktree::Worktree;

use crate::bench::Bench;
use crate::browse::Subject;
use crate::case::Case;
use crate::preview::Found;
use crate::verdict::Seen;
use crate::{Pause, Step, browse};

pub(crate) fn examine(bench: &Bench, case: &Case, candidate: &Candidate, preview: Found) -> Step<Seen> {
    let (project, config) = (bench.shift.project, &bench.shift.project.config);
    let (change, target) = (short(&candidate.change), short(&candidate.target));
    let mut seen = Seen::default();
    seen.notes.push(format!("The candidate is {change} merged into {} at {target}.", project.target()));
    let holds_of_build = case.brief.as_ref().and_then(|brief| brief.record.get(section::HOLDS));
    seen.holds.extend(holds_of_build.unwrap_or_default().lines().map(str::to_owned));
    match (&preview, &config.review.serve) {
        (Found::Failed(why), _) => {
            return Ok(Seen { failures: vec![format!("its deploy preview failed to build: {why}")], ..seen });
        }
        (Found::Missing(why), None) => seen.holds.push(format!("there is no preview for the browser: {why}")),
        (Found::Missing(why), Some(_)) => seen.notes.push(format!("`review.serve` stood in for its preview: {why}.")),
        (Found::NotWanted | Found::Ready(_), _) => {}
    }
    let mut worktree = bench.worktree()?;
    if let Some(test) = &config.test {
        bench.doing("preparing the candidate");
        if let Some(failed) = bench.prepare(&mut worktree, &candidate.tree, &candidate.target)? {
            return blame_setup(bench, candidate, &failed, seen);
        }
        bench.doing("testing the candidate");
        let result = bench.test(test, &worktree)?;
        let finished = result.last;
        if !finished.ok() {
            let mut seen = fail(bench, seen, "test", test, &finished);
            if let Some(Trial::Red(failure)) = try_target(bench, &mut worktree, candidate, test)? {
                seen.notes.push(red_target_note(project.target(), &failure));
            }
            return Ok(seen);
        }
        TargetTests::of(project).note_green_candidate(&candidate.tree)?;
        seen.notes.extend(result.flaky_failure.map(|failure| flaky_note(test, &failure)));
        let (took, last) = (finished.took.as_secs_f64(), last_lines(&finished.tail, 10));
        seen.notes.push(format!("`test` passed in {took:.1} s:\n\n{}", fence(&format!("$ {test}\n{last}"))));
    }
    if let Found::Ready(preview) = preview {
        browse::compare(bench, case, candidate, Subject::Preview(preview), &mut seen)?;
    } else if config.review.serve.is_some() {
        // Afresh: what `test` wrote will not land, so it must not be served.
        bench.doing("preparing the candidate");
        if let Some(failed) = bench.prepare(&mut worktree, &candidate.tree, &candidate.target)? {
            return blame_setup(bench, candidate, &failed, seen);
        }
        browse::compare(bench, case, candidate, Subject::Folder(worktree.path()), &mut seen)?;
    }
    Ok(seen)
}

/// The holds for what the settings give no way to check. `green`: CI ran on it and passed.
pub(crate) fn unchecked(config: &Config, case: &Case, green: bool, browsed: bool) -> Vec<String> {
    let blind = !config.review.has_site();
    let holds = [
        (case.brief.is_none(), "its brief is in neither queue/ nor NEXT-STEPS.md, so no checks of the brief's ran"),
        (blind && !case.checks().is_empty(), "the brief has browser checks, but `review.serve` is not set to run them"),
        (
            !browsed && !green && config.test.is_none(),
            "Relay could check it in no way; set `test` or `review.serve` in relay.yaml",
        ),
    ];
    holds.into_iter().filter(|(applies, _)| *applies).map(|(_, hold)| hold.into()).collect()
}

/// What `test` does on the target without the change. Unless that is known, the worktree is used to find out.
fn try_target(bench: &Bench, worktree: &mut Worktree, candidate: &Candidate, test: &str) -> Step<Option<Trial>> {
    let project = bench.shift.project;
    let run = || -> Step<Option<Trial>> {
        if bench.prepare(worktree, &candidate.before, &candidate.target)?.is_some() {
            return Ok(None);
        }
        Ok(Some(Trial::of(project, test, &bench.test(test, worktree)?.last)))
    };
    bench.doing("trying `test` without the change");
    TargetTests::of(project).try_once(&candidate.target, &|| bench.shift.interrupted(), run)
}

/// A `setup` that fails is the change's fault only if it works without the change.
fn blame_setup(bench: &Bench, candidate: &Candidate, failed: &Finished, seen: Seen) -> Step<Seen> {
    bench.doing("trying `setup` without the change");
    // The candidate's worktree is still held, so this is another, with nothing of the failed run in it.
    if let Some(too) = bench.prepare(&mut bench.worktree()?, &candidate.before, &candidate.target)? {
        let (id, target, tail) = (bench.id, bench.shift.project.target(), last_lines(&too.tail, 15));
        let text = format!("#{id} waits: `setup` {} on {target} too, without the change; fix it\n{tail}", too.end);
        return Err(Pause::Stalled(Alarm::urgent("setup", text)));
    }
    Ok(fail(bench, seen, "setup", bench.shift.project.config.setup.as_deref().unwrap_or_default(), failed))
}

fn fail(bench: &Bench, mut seen: Seen, name: &str, command: &str, finished: &Finished) -> Seen {
    let what = format!("`{name}` {} on the candidate", finished.end);
    let output = fence(&format!("$ {command}\n{}", finished.tail));
    seen.notes.push(format!("{what}:\n\n{output}\n\nThe whole output is in {}", bench.log.display()));
    let last = one_line(&last_lines(&finished.tail, 1), 200);
    seen.failures.push(if last.is_empty() { what } else { format!("{what}: {last}") });
    seen
}

fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<&str> = text.trim_end().lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}
