//! What keeps a review from starting: halts, the working window and the day's deploys.

use anyhow::Result;
use chrono::{DateTime, Utc};
use relay_config::{Budget, Deliver};
use relay_paperwork::{BRIEF_TRAILER, Papers, add_halt, landings_since, lift_halt};
use relay_project::Project;
use relay_protocol::HaltKind;
use relay_role::{NextWake, PassContext, local_time};

use crate::{NoResult, ReviewResult};

pub(crate) const ROLE: &str = "reviewer";
const BUDGET: HaltKind = HaltKind::DeployBudget;

pub(crate) fn require_no_halt(project: &Project, papers: &Papers) -> ReviewResult<()> {
    papers.halted(project).map_or(Ok(()), |cause| Err(NoResult::NextWake(NextWake::Halted(cause))))
}

pub(crate) fn require_open_window(budget: &Budget) -> ReviewResult<()> {
    let Some(opens) = budget.closed_until(Utc::now()) else { return Ok(()) };
    Err(NoResult::NextWake(NextWake::Until(opens, "outside the working window".into())))
}

/// Halts if one more landing would pass the day's cap.
pub(crate) fn require_budget(context: &PassContext) -> ReviewResult<()> {
    let project = context.project;
    let Some(cap) = spent(project)? else { return Ok(()) };
    let next = local_time(project.config.budget.next_day(Utc::now()));
    let cause = format!(
        "the cap of {cap} a day is reached. Relay goes on at {next}, or once you raise `budget.deploys_per_day`."
    );
    add_halt(project, ROLE, BUDGET, &cause, &|| context.interrupted())?;
    Err(NoResult::NextWake(NextWake::Halted(format!("{BUDGET}: {cause}"))))
}

/// Lifts that halt once a new day has begun, or the cap has been raised.
pub(crate) fn lift_spent_budget(context: &PassContext) -> Result<()> {
    let project = context.project;
    let halted = Papers::read(project)?.slot.halts.iter().any(|halt| halt.is(ROLE, BUDGET));
    if halted && project.switch().is_none() && spent(project)?.is_none() {
        lift_halt(project, ROLE, BUDGET, &|| context.interrupted())?;
    }
    Ok(())
}

/// The cap, if it has been reached.
fn spent(project: &Project) -> Result<Option<u32>> {
    let budget = &project.config.budget;
    let Some(cap) = budget.deploys_per_day.filter(|_| project.config.deliver != Deliver::Pr) else {
        return Ok(None);
    };
    let day = budget.day_start(Utc::now());
    let built = project.host.as_ref().map(|host| host.deploys_since(day)).transpose()?.flatten();
    let landed = built.map_or_else(|| landings(project, day), Ok)?;
    Ok((landed >= cap as usize).then_some(cap))
}

/// How many changes have landed on the target since `day` began.
fn landings(project: &Project, day: DateTime<Utc>) -> Result<usize> {
    let git = project.git();
    let tip = project.target_tip()?;
    let marked = landings_since(git, &tip, day)?;
    if project.pulls().is_none() {
        return Ok(marked);
    }
    // A rebase lands the branch's own commit, which has only the brief's trailer.
    let grep = format!("--grep=^{BRIEF_TRAILER}: ");
    let rebased =
        git.log(&["--first-parent", &grep, &format!("--since={}", day.to_rfc3339()), &tip])?;
    Ok(marked + rebased.len())
}
