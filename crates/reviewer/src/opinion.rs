//! The reviewing agent: a fresh one that only reads, and answers for each line of the Completion
//! Signal.

mod answer;

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use relay_agent::{Ending, Outcome};
use relay_build::{Question, SpendingMeter};
use relay_config::Agent;
use relay_pr_gate::Candidate;
use relay_project::Alarm;
use relay_protocol::{BriefId, fence, section};
use relay_role::NextWake;

use self::answer::Answer;
use crate::submission::Submission;
use crate::verdict::ReviewFindings;
use crate::workspace::ReviewWorkspace;
use crate::{NoResult, ReviewResult};

const ORDERS: &str = include_str!("opinion/orders.md");
/// How much of the diff is in the prompt, in bytes. The whole is in a file.
const DIFF: usize = 200_000;
const TRIES: usize = 2;
/// How long to wait after a usage limit that names no reset.
const UNKNOWN_RESET: Duration = Duration::from_mins(15);

/// Why the agent cannot work just now. It says nothing about the change.
#[derive(Clone, Debug)]
pub(crate) enum AgentWait {
    /// It ends by itself, so nobody is alerted.
    Quiet(String),
    /// The owner must hear of it.
    WithAlert(Alarm),
}

/// Adds the agent's verdict to `findings`; or says when to ask again, and why.
pub(crate) fn ask(
    workspace: &ReviewWorkspace,
    agent: &Agent,
    submission: &Submission,
    candidate: &Candidate,
    findings: &mut ReviewFindings,
) -> ReviewResult<Option<(DateTime<Utc>, AgentWait)>> {
    let config = &workspace.context.project.config;
    let signal = submission.brief.iter().flat_map(|brief| brief.signal.clone()).collect::<Vec<_>>();
    let lines = if signal.is_empty() {
        vec!["The change does what the brief asks.".into()]
    } else {
        signal
    };
    let mut usd = 0.0;
    let mut fault = String::new();
    for _ in 0..TRIES {
        if let Some(wait) = wait_for_budget(workspace)? {
            return Ok(Some(wait));
        }
        let outcome = run(workspace, agent, submission, candidate, findings, &lines)?;
        let now = Utc::now();
        // The day's cap may be what ended it, and that says nothing about the change.
        if matches!(outcome.ending, Ending::OverBudget | Ending::Cancelled)
            && let Some(wait) = wait_for_budget(workspace)?
        {
            return Ok(Some(wait));
        }
        usd += outcome.usage.usd;
        if workspace.context.interrupted() {
            return Err(NoResult::Interrupted);
        }
        if let Some(wait) = wait_after(&outcome.ending, &submission.id, config.poll, now) {
            return Ok(Some(wait));
        }
        if outcome.ending != Ending::Finished {
            fault = outcome.ending.to_string();
            continue;
        }
        match Answer::read(outcome.answer, lines.len()) {
            Ok(answer) => {
                answer.add_to(findings, &lines, &model_and_cost(agent, usd));
                return Ok(None);
            }
            Err(why) => fault = why,
        }
    }
    findings.holds.push(format!("the reviewing agent gave no verdict in {TRIES} tries: {fault}"));
    findings.must_wait = true;
    Ok(None)
}

/// When to ask again, and why, if the agent's ending shows that it cannot work just now.
pub(crate) fn wait_after(
    ending: &Ending,
    id: &BriefId,
    poll: Duration,
    now: DateTime<Utc>,
) -> Option<(DateTime<Utc>, AgentWait)> {
    let cause = ending.to_string();
    let waits = format!("#{id} waits for the reviewing agent: {}", cause.trim_end_matches('.'));
    match ending {
        Ending::UsageLimit { resets_at, .. } => {
            let reset = resets_at.filter(|reset| *reset > now).unwrap_or(now + UNKNOWN_RESET);
            Some((reset, AgentWait::Quiet(waits)))
        }
        Ending::Outage(_) => {
            Some((now + poll, AgentWait::WithAlert(Alarm::normal("agent", waits))))
        }
        Ending::LoginExpired(_) | Ending::NoCredit(_) | Ending::CannotStart(_) => {
            Some((now + 4 * poll, AgentWait::WithAlert(Alarm::urgent("agent", waits))))
        }
        _ => None,
    }
}

/// Such as ", on opus, for $0.12".
fn model_and_cost(agent: &Agent, usd: f64) -> String {
    let model = agent.models.first().map(|model| format!(", on {model}")).unwrap_or_default();
    if usd > 0.0 { format!("{model}, for ${usd:.2}") } else { model }
}

fn meter<'a>(workspace: &ReviewWorkspace<'a>) -> SpendingMeter<'a> {
    let now = Utc::now();
    SpendingMeter::new(
        workspace.context.project,
        &format!("review-{}", now.timestamp_micros()),
        now,
    )
}

/// When to ask again, if the day's cap is reached. Spending that cannot be counted pauses the
/// review.
fn wait_for_budget(
    workspace: &ReviewWorkspace,
) -> ReviewResult<Option<(DateTime<Utc>, AgentWait)>> {
    let waits = |why: &str| format!("#{} waits for the reviewing agent: {why}", workspace.id);
    match meter(workspace).left() {
        // The meter has raised the alert.
        Err(fault) => Err(NoResult::NextWake(NextWake::Stuck(waits(&format!("{fault:#}"))))),
        Ok(Some(left)) if left <= 0.0 => {
            let alarm = Alarm::urgent("agent", waits(&Ending::OverBudget.to_string()));
            Ok(Some((
                workspace.context.project.config.budget.next_day(Utc::now()),
                AgentWait::WithAlert(alarm),
            )))
        }
        Ok(_) => Ok(None),
    }
}

fn run(
    workspace: &ReviewWorkspace,
    agent: &Agent,
    submission: &Submission,
    candidate: &Candidate,
    findings: &ReviewFindings,
    lines: &[String],
) -> Result<Outcome> {
    let evidence = workspace.evidence(&candidate.change);
    workspace.doing("asking the reviewing agent");
    let mut worktree = workspace.worktree()?;
    workspace.check_out(&mut worktree, &candidate.tree, &candidate.target, &[])?;
    let prompt = prompt(workspace, submission, candidate, findings, lines, &evidence)?;
    workspace.commands().ask(Question {
        agent,
        model: agent.models.first().map(String::as_str),
        prompt,
        schema: answer::schema(lines.len()),
        dir: worktree.path(),
        evidence: &evidence,
        brief: Some(&submission.id),
        meter: Some(&meter(workspace)),
    })
}

fn prompt(
    workspace: &ReviewWorkspace,
    submission: &Submission,
    candidate: &Candidate,
    findings: &ReviewFindings,
    lines: &[String],
    evidence: &Path,
) -> Result<String> {
    let project = workspace.context.project;
    let diff = project.git().run(&[
        "diff-tree",
        "-p",
        "-M",
        "--stat",
        &candidate.before,
        &candidate.tree,
        "--",
    ])?;
    let whole = evidence.join("change.diff");
    relay_home::write_file(&whole, diff.as_bytes())?;
    let cut = if diff.len() > DIFF {
        format!("\n\nIt is cut here. The whole is in {}", whole.display())
    } else {
        String::new()
    };
    let files = fs::read_dir(evidence)?.flatten().map(|file| file.path().display().to_string());
    let mut shots: Vec<String> = files.filter(|file| file.ends_with(".png")).collect();
    shots.sort();
    let asked: Vec<String> =
        (1..).zip(lines).map(|(number, line)| format!("{number}. {line}")).collect();
    let parts = [
        project.template("review.md")?.unwrap_or_else(|| ORDERS.into()),
        format!(
            "# The brief\n\n{}",
            submission
                .brief
                .as_ref()
                .map(|it| it.text() + "\n" + &it.guidance())
                .unwrap_or_default()
        ),
        format!("# The diff\n\n{}{cut}", fence(&diff[..diff.floor_char_boundary(DIFF)])),
        format!(
            "# The executor's report\n\n{}",
            fence(submission.slot.sections.get(section::REPORT).unwrap_or_default())
        ),
        format!("# What Relay checked\n\n{}", project.redact(&findings.notes.join("\n\n"))),
        format!(
            "# Screenshots\n\n{}",
            if shots.is_empty() { "None.".into() } else { shots.join("\n") }
        ),
        format!("# To answer\n\n{}", asked.join("\n")),
    ];
    Ok(parts.map(|part| part.trim().to_owned()).join("\n\n"))
}
