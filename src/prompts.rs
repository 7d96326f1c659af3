//! `relay prompts`: overnight-kit's file of prompts as a batch.

mod args;
mod branch;
mod finish;
mod journal;
mod plan;
mod report;
mod tree;

use std::path::Path;

use relay_overnight::{Event, Resume};
use relay_paperwork::Papers;
use relay_role::Signals;

pub(crate) use self::args::PromptsArgs;
pub(crate) use self::journal::push_events;
use self::journal::{Halt, Journal};
use self::plan::Plan;
pub(crate) use self::plan::{read_batch, variable};
use self::report::Prompts;
use crate::batch::Settings;
use crate::cli::RoleArgs;
use crate::exit::{Exit, HALTED, Usage};
use crate::run::{Ended, night};
use crate::say;

pub(crate) fn prompts(args: &PromptsArgs, settings_file: Option<&Path>) -> Exit {
    let plan = Plan::read(args).usage()?;
    let settings = Settings::read(&plan.checkout, settings_file).usage()?;
    plan.briefs(&|_| true).usage()?;
    if args.dry_run {
        return say(&plan.rehearsal(args, &settings.config)?);
    }
    let name = [if args.here { "continue" } else { "prompts" }, &plan.batch.branch_name];
    let project =
        &settings.open(&plan.checkout, &name, plan.settings(&settings).usage()?, None).usage()?;
    let mut source = Prompts::new(&plan, args, Journal::new(&plan, project).usage()?);
    if let Resume::Halt(why) = &plan.resume {
        let next = vec![
            ("keep what is completed, and run the rest", "--force-continue"),
            ("run every prompt again", "--fresh"),
        ];
        return source
            .journal
            .halt(&Halt { why: why.clone(), next, ..Halt::default() })
            .map(|()| HALTED)
            .map_err(Into::into);
    }
    let ended = night(project, RoleArgs::default(), Some(&mut source));
    let stalls = match (ended, source.refusal.take()) {
        (_, Some(halt)) => return Ok(source.journal.halt(&halt).map(|()| HALTED)?),
        (Err(failure), None) => return Err(failure),
        (Ok(Ended::Signalled(code)), None) => {
            source.journal.close();
            return say("Stopped. The work so far is saved; the same command carries on from it.")
                .map(|_| code);
        }
        (Ok(Ended::Resting(stalls)), None) => stalls,
    };
    if let Some(halt) = source.obstacle(project, &Papers::read(project)?, &stalls)? {
        return Ok(source.journal.halt(&halt).map(|()| HALTED)?);
    }
    let signals = Signals::catch()?;
    if !source.was_complete
        && let Err(error) = finish::finish(project, &plan, args, &mut source, &signals)
    {
        let why = format!("every prompt has landed on {}, but: {error:#}", plan.batch.branch_name);
        source.save("halted")?;
        source.journal.halt(&Halt { why, next: vec![("try again", "")], ..Halt::default() })?;
        return Ok(signals.exit_code().unwrap_or(HALTED));
    }
    source.save("completed")?;
    let (kind, text) = match source.was_complete {
        true => ("batch.nothing_new", "Nothing new: every prompt is completed.".into()),
        false => {
            ("batch.complete", format!("Every prompt is completed, on {}.", plan.batch.branch_name))
        }
    };
    source.journal.event(Event { message: Some(text.clone()), ..Event::new(kind) });
    source.journal.close();
    say(&format!("{text} The logs are in {}", source.journal.dir.display()))
}
