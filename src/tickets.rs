//! `relay tickets`: a feature's markdown tickets as a batch.

mod args;
mod logs;
mod report;
mod show;

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use relay_git::Git;
use relay_paperwork::Papers;
use relay_protocol::{Brief, fence};
use relay_tickets::{Feature, SCRATCH, Step, TicketOutlook};

pub(crate) use self::args::TicketsArgs;
use self::report::Tickets;
use crate::batch::{self, Settings};
use crate::exit::{Exit, Usage};
use crate::run::{Ended, night};
use crate::{cli, say};

const HOW: &str = include_str!("../templates/ticket.md");

pub(crate) fn tickets(args: &TicketsArgs, settings_file: Option<&Path>) -> Exit {
    args.check().usage()?;
    let checkout = relay_project::find_checkout(Path::new(".")).usage()?;
    let all = relay_tickets::features(&checkout);
    let feature = choose(&all, args.spec.as_deref()).usage()?;
    let steps = relay_tickets::plan(feature, &all, &args.status.to_lowercase());
    if args.json {
        return say(&show::json(feature, &steps));
    }
    let briefs = briefs(feature, &steps).usage()?;
    let settings = Settings::read(&checkout, settings_file).usage()?;
    let branch = current_branch(&Git::at(&checkout)).usage()?;
    let changes = args.settings(&settings.config, &checkout, &branch, briefs.len()).usage()?;
    let scratch = args.dry_run.then(tempfile::tempdir).transpose()?;
    let project = settings
        .open(
            &checkout,
            &["tickets", &feature.name],
            changes,
            scratch.as_ref().map(|dir| dir.path()),
        )
        .usage()?;
    if args.dry_run {
        return say(&show::rehearsal(&project, feature, &steps, &briefs)?);
    }
    let flag = relay_process::shell_quote(&project.settings_flag().unwrap_or_default());
    say(&format!(
        "{}: {} to run, onto {branch}. Other commands see them with:\n  relay {flag} status",
        feature.name,
        briefs.len()
    ))?;
    let mut source = Tickets::new(feature.clone(), steps, briefs, args);
    let ended = night(&project, cli::RoleArgs::default(), Some(&mut source))?;
    let papers = Papers::read(&project)?;
    source.commit_progress(&project, &papers, report::RunMoment::End)?;
    let (text, code) = show::summary(&project, &papers, &source);
    match ended {
        Ended::Signalled(code) => {
            say(&format!("{text}\nStopped. The work so far is saved; the same command carries on."))
                .map(|_| code)
        }
        Ended::Resting(stalls) => {
            say(&project.redact(&[stalls, vec![text]].concat().join("\n"))).map(|_| code)
        }
    }
}

fn choose<'a>(all: &'a [Feature], name: Option<&str>) -> Result<&'a Feature> {
    let list: String =
        (1..).zip(all).map(|(number, feature)| format!("\n  {number}. {}", feature.name)).collect();
    let list = relay_process::plain_text(&list);
    let named = |name: &str| {
        let name = name
            .trim()
            .trim_start_matches("./")
            .trim_start_matches(&format!("{SCRATCH}/"))
            .trim_end_matches('/');
        all.iter().find(|feature| feature.name == name)
    };
    match (all, name) {
        ([], _) => bail!(
            "there are no tickets\nhint: write them as {SCRATCH}/<feature>/issues/01-<slug>.md; `relay skill install` helps"
        ),
        (_, Some(name)) => named(name).with_context(|| {
            format!("there is no {SCRATCH}/{name}/issues. The features are:{list}")
        }),
        ([only], None) => Ok(only),
        _ if !io::stdin().is_terminal() || !io::stdout().is_terminal() => {
            bail!("there are several features; name one with --spec:{list}")
        }
        _ => loop {
            write!(io::stdout(), "Features:{list}\nWhich one? ")
                .and_then(|()| io::stdout().flush())?;
            let answer = io::stdin().lines().next().context("no feature was chosen")??;
            let numbered = answer
                .trim()
                .parse::<usize>()
                .ok()
                .and_then(|number| all.get(number.checked_sub(1)?));
            if let Some(feature) = numbered.or_else(|| named(&answer)) {
                break Ok(feature);
            }
        },
    }
}

fn current_branch(git: &Git) -> Result<String> {
    ensure!(
        git.commit_id("HEAD")?.is_some(),
        "this repository has no commit to build on\nhint: make one"
    );
    git.current_branch()?.context(
        "HEAD is detached, so there is no branch to land on\nhint: run `git switch -c NAME`",
    )
}

/// A brief for each ticket that can run.
fn briefs(feature: &Feature, steps: &[Step]) -> Result<Vec<Brief>> {
    let spec =
        feature.spec().with_context(|| format!("cannot read the spec of {}", feature.name))?;
    let spec = spec
        .map(|(_, text)| format!("\n\n## The feature's spec\n\n{}", fence(&text)))
        .unwrap_or_default();
    let brief = |Step { ticket, verdict, .. }: &Step| {
        let TicketOutlook::Runs { after, .. } = verdict else { return None };
        let header: Vec<String> = after.iter().map(|id| format!("#{id}")).collect();
        let header = Vec::from_iter(
            (!after.is_empty()).then(|| format!("Blocked-by: {}", header.join(", "))),
        );
        let source = format!("{SCRATCH}/{}/issues/{}.md", feature.name, ticket.stem);
        let body = fence(&ticket.text);
        Some(batch::brief(
            &source,
            &ticket.id,
            &ticket.title,
            &header,
            &format!("{HOW}\n## The ticket\n\n{body}{spec}"),
        ))
    };
    steps.iter().filter_map(brief).collect()
}
