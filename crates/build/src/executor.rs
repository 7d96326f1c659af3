//! Runs the agent in the worktree, and reads the report that it leaves.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use relay_agent::{Outcome, Provider};
use relay_config::{Config, Runner};
use relay_home::{BuildDir, write_file};

use relay_project::Project;
use relay_protocol::{COWORK_STATUS, MAX_BRIEF};
use relay_sandbox::Policy;
use relay_worktree::Worktree;

use crate::commands::agents::agent_command;
use crate::job::Job;

/// Checks that every agent that the settings name can start, and says in one line what was found.
pub fn preflight(project: &Project) -> Result<String> {
    // One that cannot be read would stop every brief, each with an alert of its own.
    for template in ["orders.md", "doctrine.md", "report.md"] {
        project.template(template)?;
    }
    let config = &project.config;
    let mut found = Vec::new();
    if config.sandbox.is_on() {
        relay_sandbox::check().context("relay.yaml asks for a sandbox")?;
    }
    let mut agents = Vec::new();
    if config.runner == Runner::Nomad {
        found.push(crate::remote::preflight(project)?);
    } else {
        agents.push(&config.agent);
    }
    agents.extend(&config.review.agent);
    let mut programs: Vec<(Provider, Option<String>)> = Vec::new();
    for agent in agents {
        for provider in agent.providers() {
            let program = (provider, agent_command(&project.checkout, agent, provider, None));
            if !programs.contains(&program) {
                programs.push(program);
            }
        }
    }
    for (provider, command) in programs {
        found.push(relay_agent::preflight(provider, command.as_deref(), &config.agent_env())?);
    }
    Ok(found.join("; "))
}

/// One line on what will pay for the agent, where Relay can know.
pub fn billing(config: &Config) -> Option<String> {
    config
        .agent
        .providers()
        .into_iter()
        .find_map(|provider| relay_agent::billing(provider, &config.agent_env()))
}

/// `left_today` is what is left of the day's cap, if there is one.
pub(crate) fn run(
    job: &Job,
    worktree: &Worktree,
    base: &str,
    prompt: String,
    left_today: Option<f64>,
) -> Result<Outcome> {
    let config = &job.project.config;
    fs::create_dir_all(job.dir.report_folder())?;
    let commands = job.commands();
    let model = job.order.model.as_deref();
    let mut request =
        commands.executor_request(model, prompt, worktree.path(), variables(job, base)?);
    // Each attempt takes the next level, and the last level serves for all later attempts.
    let levels = config.agent.thinking.iter();
    request.thinking = levels.take(job.order.attempt as usize).next_back().copied().flatten();
    let spent = job.brief.ledger.spent.unwrap_or_default().usd;
    let left_for_brief = config.budget.usd_per_brief.map(|cap| cap - spent);
    request.max_usd = left_for_brief.into_iter().chain(left_today).reduce(f64::min);
    let save_work = || {
        if let Some(worker) = &job.worker {
            worker.save_now_and_then(job, worktree);
        }
    };
    let let_in = |policy: &mut Policy| {
        policy.read.extend([job.dir.brief(), check_settings(job), worktree.record()]);
        policy.write.extend([job.dir.report_folder(), check_home(job)]);
    };
    let outcome = commands.run_executor(&request, &let_in, &save_work, &mut |progress| {
        job.advance(&progress.action, progress.usage)
    });
    job.advance("", outcome.usage);
    Ok(outcome)
}

/// The report, from `$RELAY_REPORT` or else from the worktree's copy of the status file.
pub(crate) fn report(dir: &BuildDir, worktree: &Path) -> Option<String> {
    let places = [dir.report(), dir.former_report(), worktree.join(COWORK_STATUS)];
    places.iter().find_map(|path| read_report(path))
}

/// Reads only a plain file in a plain folder. A link could bring in anything on the machine, and a
/// pipe would never end.
fn read_report(path: &Path) -> Option<String> {
    let is_plain =
        path.symlink_metadata().ok()?.is_file() && path.parent()?.symlink_metadata().ok()?.is_dir();
    if !is_plain {
        return None;
    }
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MAX_BRIEF as u64).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned()).filter(|text| !text.trim().is_empty())
}

fn variables(job: &Job, base: &str) -> Result<Vec<(OsString, OsString)>> {
    let order = job.order;
    let settings = check_settings(job);
    write_file(&settings, crate::check_settings::text(job.project)?.as_bytes())?;
    write_file(&job.dir.brief(), job.brief.text().as_bytes())?;
    let own = relay_project::program("relay")
        .parent()
        .map(Path::to_owned)
        .filter(|dir| dir.is_absolute());
    let path =
        env::join_paths(env::split_paths(&env::var_os("PATH").unwrap_or_default()).chain(own))?;
    let variables: [(&str, OsString); 9] = [
        ("RELAY_BRIEF", order.id.to_string().into()),
        ("RELAY_ATTEMPT", order.attempt.to_string().into()),
        ("RELAY_MODEL", order.model.clone().unwrap_or_default().into()),
        ("RELAY_REPORT", job.dir.report().into()),
        ("RELAY_BRIEF_FILE", job.dir.brief().into()),
        ("RELAY_CHECK_SETTINGS", settings.into()),
        ("RELAY_CHECK_HOME", check_home(job).into()),
        ("RELAY_TARGET", base.into()),
        ("PATH", path),
    ];
    Ok(variables.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

fn check_settings(job: &Job) -> PathBuf {
    job.dir.brief().with_file_name("review.yaml")
}

/// Where `relay check` keeps its worktrees during one attempt, so that only its first run is cold.
pub(crate) fn check_home(job: &Job) -> PathBuf {
    job.dir.brief().with_file_name("check")
}

#[cfg(test)]
mod tests {
    use relay_home::Home;

    use super::*;

    #[test]
    fn a_report_is_read_from_its_own_folder_or_from_where_earlier_releases_had_it() {
        let scratch = tempfile::tempdir().unwrap();
        let dir = Home::at(scratch.path().to_owned()).build("1");
        assert!(!dir.result().starts_with(dir.report_folder()));
        write_file(&dir.result().with_file_name("report.md"), b"old").unwrap();
        assert_eq!(report(&dir, scratch.path()).as_deref(), Some("old"));
        write_file(&dir.report(), b"new").unwrap();
        assert_eq!(report(&dir, scratch.path()).as_deref(), Some("new"));
    }

    #[test]
    fn a_report_folder_that_was_replaced_by_a_link_is_not_read() {
        let scratch = tempfile::tempdir().unwrap();
        let dir = Home::at(scratch.path().to_owned()).build("1");
        let elsewhere = scratch.path().join("elsewhere");
        write_file(&elsewhere.join("report.md"), b"private").unwrap();
        write_file(&dir.order(), b"{}").unwrap();
        std::os::unix::fs::symlink(elsewhere, dir.report_folder()).unwrap();
        assert_eq!(report(&dir, scratch.path()), None);
    }
}
