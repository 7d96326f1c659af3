//! Each role on its own.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use relay_paperwork::Papers;
use relay_project::{Alarm, Project};
use relay_role::{NextWake, Role, Runner, Signals, start_logging, with_courier};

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
    let rest = with_courier(project, || match args.follow {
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
    let Ok(rest) = rest else { return Ok(TROUBLE) };
    if rest != NextWake::Idle {
        say(&project.redact(&format!("{name}: {}", rest.describe())))?;
    }
    Ok(if matches!(rest, NextWake::Stuck(_)) { TROUBLE } else { 0 })
}

pub(crate) fn build(project: &Project, key: &str, serial: &str) -> Exit {
    let signals = Signals::catch()?;
    relay_build::run(project, key, serial, templates::PROMPT, &|| signals.ending())?;
    Ok(0)
}

pub(crate) fn gate(project: &Project, what: Option<&str>, follow: bool) -> Exit {
    let signals = Signals::catch()?;
    let ask = |fetch: bool| -> Result<_> {
        if fetch {
            project.fetch(&|| signals.ending())?;
        }
        let papers = Papers::read(project)?;
        relay_pr_gate::ask(&relay_paperwork::aimed(project, &papers)?, &papers, what)
    };
    if !follow {
        let answer = ask(true).usage()?;
        say(&project.redact(&answer.to_string()))?;
        return Ok(answer.exit_code());
    }
    let mut said = String::new();
    let mut seen = None;
    let mut fetched = None::<Instant>;
    while !signals.ending() {
        let due = fetched.is_none_or(|at| at.elapsed() >= project.config.poll);
        let branches = project.clone.branches().ok();
        if due || branches != seen {
            let text = ask(due).map_or_else(
                |error| format!("could not run: {error:#}"),
                |answer| answer.to_string(),
            );
            if text != said {
                say(&project.redact(&text))?;
            }
            (said, seen, fetched) =
                (text, branches, if due { Some(Instant::now()) } else { fetched });
        }
        thread::sleep(Duration::from_millis(250));
    }
    Ok(signals.exit_code().unwrap_or_default())
}
