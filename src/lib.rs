//! The command line of Relay: `relay`, and the six role binaries that are shorthands for its
//! subcommands.

mod add;
mod ask;
mod batch;
mod check;
mod cli;
mod decisions;
mod demo;
mod digest;
mod doctor;
mod drill;
mod exit;
mod guard;
mod help;
mod init;
mod installed_agents;
mod manuals;
mod plan;
mod prompts;
mod recover;
mod roles;
mod run;
mod sandbox;
mod service;
mod show;
mod skills;
mod switches;
mod templates;
mod tickets;
mod trial;
mod web;

use std::env;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use clap::FromArgMatches;
use relay_guard::Caller;
use relay_project::{Project, Switch};
use relay_protocol::Verb;
use relay_role::Signals;

use crate::cli::{BackupAction, BriefArg, Cli, Command, SkillAction, WatchAction};
use crate::exit::{Exit, Usage};

/// Runs the command line. `role` is the subcommand that a role's own binary stands for.
pub fn main(role: Option<&str>) -> ExitCode {
    let words = ["relay"].into_iter().chain(role).map(Into::into).chain(env::args_os().skip(1));
    let matches = help::command().get_matches_from(words);
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    exit::report(dispatch(cli))
}

fn dispatch(cli: Cli) -> Exit {
    if let Some(dir) = &cli.dir {
        env::set_current_dir(dir)
            .with_context(|| format!("cannot enter {}", dir.display()))
            .usage()?;
    }
    let open = || Project::open_with(Path::new("."), cli.settings.as_deref()).usage();
    let decide = |brief: BriefArg, verb, words: &[String]| {
        decisions::command(&open()?, &brief.id, verb, words)
    };
    match cli.command {
        Command::Demo(args) => demo::demo(&args),
        Command::DemoServe { folder, port } => Ok(demo::preview(&folder, port).map(|()| 0)?),
        Command::Init(args) => init::init(&args),
        Command::Add(args) => add::add(&open()?, &args),
        Command::Run(args) => run::run(&open()?, &args),
        Command::Tickets(args) => tickets::tickets(&args, cli.settings.as_deref()),
        Command::Prompts(args) => prompts::prompts(&args, cli.settings.as_deref()),
        Command::Plan(args) => plan::plan(&args, cli.settings.as_deref()),
        Command::Digest(args) => digest::digest(&args, cli.settings.as_deref()),
        Command::Skill { action: SkillAction::Install(args) } => skills::command(&args),
        Command::Status { json } => {
            let overview = relay_status::status(&open()?)?;
            say(&if json { serde_json::to_string_pretty(&overview)? } else { overview.to_string() })
        }
        Command::Logs { what, follow, raw } => {
            let signals = Signals::catch()?;
            let options = relay_status::LogOptions { follow, raw };
            relay_status::write_logs(
                &open()?,
                what.as_deref(),
                options,
                &mut io::stdout(),
                &|| signals.ending(),
            )?;
            Ok(0)
        }
        Command::Show { brief, json } => show::show(&open()?, &brief.id, json),
        Command::Diff(brief) => show::diff(&open()?, &brief.id),
        Command::Web(args) => web::web(open()?, &args),
        Command::Approve { brief, commit } => decide(brief, Verb::Approve, commit.as_slice()),
        Command::Answer { brief, text } => decide(brief, Verb::Answer, &text),
        Command::Retry { brief, note } => decide(brief, Verb::Retry, note.as_slice()),
        Command::Reject { brief, reason } => decide(brief, Verb::Reject, &reason),
        Command::Revert(brief) => decide(brief, Verb::Revert, &[]),
        Command::First(brief) => decide(brief, Verb::First, &[]),
        Command::Hold(brief) => decide(brief, Verb::Hold, &[]),
        Command::Done(brief) => decide(brief, Verb::Done, &[]),
        Command::Halt { stop } => {
            let switch = if stop { Switch::Stop } else { Switch::Halt };
            say(&switches::halt(open().ok().as_ref(), switch)?)
        }
        Command::Resume => say(&switches::resume(open()?)?),
        Command::Recover => recover::recover(&open()?),
        Command::Check { brief } => check::check(brief.as_deref()),
        Command::AcpBridge => Ok(relay_agent::acp::bridge(guard::in_build)?),
        Command::Guard { build: true } => guard::guard(Caller::InBuild),
        Command::Guard { build: false } => guard::guard(Caller::OutsideBuild),
        Command::Doctor { here: true, trials } => doctor::here(&open()?, trials),
        Command::Doctor { here: false, trials } => doctor::as_service(&open()?, trials),
        Command::Sandbox { command } => sandbox::run(&open()?, &command),
        Command::SandboxLaunch { command } => sandbox::exit(relay_sandbox::launch(&command)),
        Command::SandboxHelper { port, command } => {
            sandbox::exit(relay_sandbox::run_inside(&port, &command))
        }
        Command::Completions { shell } => manuals::completions(shell),
        Command::Man { folder } => manuals::man(&folder),
        Command::Drill => drill::drill(),
        Command::Service { action } => service::service(&open()?, &action),
        Command::PrGate { what, follow: true } => roles::follow_gate(&open()?, what.as_deref()),
        Command::PrGate { what, follow: false } => roles::gate(&open()?, what.as_deref()),
        Command::Watch { action: Some(WatchAction::Build { key, serial, parcel }), .. } => {
            roles::build(
                &parcel.map_or_else(open, |parcel| relay_build::open_parcel(&parcel).usage())?,
                &key,
                &serial,
            )
        }
        Command::Watch { action: Some(WatchAction::Check { parcel }), .. } => {
            roles::check_on_worker(&relay_build::open_parcel(&parcel).usage()?)
        }
        Command::Watch { action: None, role } => {
            roles::alone(&open()?, Box::<relay_watch::Watch>::default(), &role)
        }
        Command::Reviewer(role) => {
            roles::alone(&open()?, Box::<relay_reviewer::Reviewer>::default(), &role)
        }
        Command::Canary(role) => {
            roles::alone(&open()?, Box::<relay_canary::Canary>::default(), &role)
        }
        Command::Routine(role) => {
            roles::alone(&open()?, Box::<relay_routine::Routine>::default(), &role)
        }
        Command::Watchdog(role) => {
            roles::alone(&open()?, Box::<relay_watchdog::Watchdog>::default(), &role)
        }
        Command::Backup { action: None, role } => {
            roles::alone(&open()?, Box::new(relay_backup::Backup), &role)
        }
        Command::Backup { action: Some(action), .. } => say(&match action {
            BackupAction::List => relay_backup::list(&open()?)?,
            BackupAction::Verify => relay_backup::verify(&open()?)?,
            BackupAction::Restore { snapshot, to } => {
                relay_backup::restore(&open()?, snapshot.as_deref(), &to)?
            }
        }),
    }
}

/// Prints a command's answer. A reader that has gone, such as `head`, is no failure.
fn say(text: &str) -> Exit {
    let _ = writeln!(io::stdout(), "{}", text.trim_end());
    Ok(0)
}
