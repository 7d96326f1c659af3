//! Each role on its own.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use relay_paperwork::Papers;
use relay_project::{Alarm, Project};
use relay_role::{NextWake, PassContext, Role, Runner, Signals, start_logging, with_courier};

use crate::cli::RoleArgs;
use crate::exit::{Exit, TROUBLE, Usage};
use crate::run::{CANNOT_START, check_agent};
use crate::{say, templates};

/// One pass, or with `--follow` pass after pass. A signal leaves the builds running.
pub(crate) fn alone(project: &Project, role: Box<dyn Role>, args: &RoleArgs) -> Exit {
    crate::service::environment::load_secrets()?;
    let signals = Signals::catch()?;
    let name = role.name();
    start_logging(project, |line| _ = say(line));
    if name == "watch"
        && args.follow
        && let Err(error) = check_agent(project)
    {
        // Under a service manager, nobody reads what this prints.
        project.set_alarms(
            CANNOT_START,
            &[Alarm::urgent("agent", format!("watch cannot start: {error:#}"))],
        )?;
        project.alerts.flush();
        return Err(error).usage();
    }
    let runner = Runner::new(role, project, args.into(), &signals).usage()?;
    let next_wake = with_courier(project, || match args.follow {
        true => {
            runner.follow(&|_| {});
            Ok(NextWake::Idle)
        }
        false => runner.once(),
    });
    if let Some(code) = signals.exit_code() {
        return Ok(code);
    }
    // The runner has logged an error already.
    let Ok(next_wake) = next_wake else { return Ok(TROUBLE) };
    if next_wake != NextWake::Idle {
        say(&project.redact(&format!("{name}: {}", next_wake.describe())))?;
    }
    Ok(if matches!(next_wake, NextWake::Stuck(_)) { TROUBLE } else { 0 })
}

pub(crate) fn build(project: &Project, key: &str, serial: &str) -> Exit {
    let signals = Signals::catch()?;
    relay_build::run(project, key, serial, templates::PROMPT, &|| signals.ending())?;
    Ok(0)
}

pub(crate) fn check_on_worker(project: &Project) -> Exit {
    PassContext::for_command(project, &Signals::catch()?, relay_reviewer::check_on_worker)?;
    Ok(0)
}

pub(crate) fn gate(project: &Project, what: Option<&str>) -> Exit {
    let signals = Signals::catch()?;
    project.fetch(&|| signals.ending()).usage()?;
    let answer = ask_gate(project, what).usage()?;
    say(&project.redact(&answer.to_string()))?;
    Ok(answer.exit_code())
}

/// Prints the gate's answer each time that it changes, until a signal comes.
pub(crate) fn follow_gate(project: &Project, what: Option<&str>) -> Exit {
    let signals = Signals::catch()?;
    let mut last_text = String::new();
    let mut last_branches = None;
    let mut last_fetch = None::<Instant>;
    while !signals.ending() {
        let fetch_is_due = last_fetch.is_none_or(|at| at.elapsed() >= project.config.poll);
        let branches = project.clone.branches().ok();
        if fetch_is_due || branches != last_branches {
            let mut fetched = Ok(());
            if fetch_is_due {
                fetched = project.fetch(&|| signals.ending());
                last_fetch = Some(Instant::now());
            }
            let text = match fetched.and_then(|()| ask_gate(project, what)) {
                Ok(answer) => answer.to_string(),
                Err(error) => format!("could not run: {error:#}"),
            };
            if text != last_text {
                say(&project.redact(&text))?;
            }
            last_text = text;
            last_branches = branches;
        }
        thread::sleep(Duration::from_millis(250));
    }
    Ok(signals.exit_code().unwrap_or_default())
}

fn ask_gate(project: &Project, what: Option<&str>) -> Result<relay_pr_gate::Answer> {
    let papers = Papers::read(project)?;
    relay_pr_gate::ask(&relay_paperwork::aimed(project, &papers)?, &papers, what)
}
