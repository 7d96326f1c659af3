//! `relay plan`: from a paragraph to draft briefs, or to a file of prompts.

mod agent;
mod plain;
mod tasks;

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::{fs, iter};

use anyhow::{Result, anyhow};
use clap::{Args, ValueEnum};
use relay_paperwork::Papers;
use relay_project::Project;
use relay_protocol::{Brief, QUEUE, Status, slug};
use relay_role::Signals;
use serde_json::json;

use self::tasks::{MARK, Task};
use crate::batch::Settings;
use crate::exit::{Exit, Usage};
use crate::say;

const PROMPTS_FILE: &str = "overnight.prompts.json";

#[derive(Debug, Args)]
pub(crate) struct PlanArgs {
    /// What is wanted, or a user's complaint word for word. `-` reads it from standard input
    #[arg(required_unless_present_any = ["accept", "plan"])]
    text: Vec<String>,
    /// The same, as overnight-kit takes it
    #[arg(long, hide = true, conflicts_with = "text")]
    plan: Option<String>,
    /// Ask no agent: make one brief of each sentence
    #[arg(long)]
    no_llm: bool,
    /// Briefs in queue/, or overnight.prompts.json
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Only print them
    #[arg(long)]
    print: bool,
    /// Write them as OPEN, without asking
    #[arg(long, conflicts_with = "print")]
    yes: bool,
    /// Open the drafts that an earlier plan wrote
    #[arg(long, exclusive = true)]
    accept: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
enum Format {
    #[default]
    Briefs,
    Prompts,
}

pub(crate) fn plan(args: &PlanArgs, settings_file: Option<&Path>) -> Exit {
    let checkout = relay_project::find_checkout(Path::new(".")).usage()?;
    if args.accept {
        return accept(&checkout, |_| true);
    }
    let request =
        crate::add::text(&[args.text.clone(), Vec::from_iter(args.plan.clone())].concat())
            .usage()?;
    let file = checkout.join(PROMPTS_FILE);
    if args.format == Format::Prompts && !args.print && file.exists() {
        return Err(anyhow!("{PROMPTS_FILE} exists\nhint: move it, or pass --print")).usage();
    }
    let scratch = tempfile::tempdir()?;
    let project = Settings::read(&checkout, settings_file)
        .and_then(|settings| settings.in_scratch(&checkout, scratch.path()))
        .usage()?;
    // Before the agent is paid for, since it can fail.
    let first = if args.format == Format::Briefs { next_number(&project)? } else { 1 };
    let checks = plain::checks(&project);
    let tasks = if args.no_llm {
        plain::tasks(&request, &checks).usage()?
    } else {
        let signals = Signals::catch()?;
        let tasks = agent::tasks(&project, &request, &checks, scratch.path(), &|| signals.ending());
        if let Some(code) = signals.exit_code() {
            return Ok(code);
        }
        tasks?
    };
    if args.format == Format::Prompts {
        let text = prompts(&project, &tasks, &request);
        if args.print {
            return say(&text);
        }
        relay_home::write_file(&file, text.as_bytes())?;
        return say(&format!(
            "Wrote {PROMPTS_FILE}, with {} prompts. Next: relay prompts {PROMPTS_FILE} --dry-run",
            tasks.len()
        ));
    }
    let briefs = tasks::briefs(&tasks, first, (!args.no_llm).then_some(&request))?;
    if args.print {
        return say(&relay_process::plain_text(
            &briefs.iter().map(Brief::text).collect::<Vec<_>>().join("\n────────\n\n"),
        ));
    }
    let path = |(number, brief): (u64, &Brief)| {
        format!("{QUEUE}/{}.md", format!("{number}-{}", slug(&brief.title)).trim_end_matches('-'))
    };
    for (path, brief) in iter::zip((first..).zip(&briefs).map(path), &briefs) {
        let path = relay_paperwork::free_path(&path, |path| checkout.join(path).exists());
        relay_home::write_file(&checkout.join(&path), brief.text().as_bytes())?;
        say(&format!("{path}  {}", brief.title))?;
    }
    if args.yes || agrees()? {
        return accept(&checkout, |draft| briefs.iter().any(|brief| brief.id == draft.id));
    }
    say(
        "These are drafts. Read them; then run `relay plan --accept`, or change DRAFT to OPEN in those that you want.",
    )
}

fn agrees() -> Result<bool> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Ok(false);
    }
    write!(io::stdout(), "Queue them now? [y/N] ").and_then(|()| io::stdout().flush())?;
    Ok(io::stdin()
        .lines()
        .next()
        .transpose()?
        .is_some_and(|answer| ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())))
}

/// The briefs in the checkout's queue that can be read, with their files.
fn local(checkout: &Path) -> Vec<(std::path::PathBuf, Brief)> {
    let files = fs::read_dir(checkout.join(QUEUE)).into_iter().flatten().flatten();
    let files = files
        .filter(|file| relay_protocol::is_brief_name(&file.file_name().to_string_lossy()))
        .map(|file| file.path());
    let mut briefs: Vec<_> = files
        .filter_map(|file| {
            Some((file.clone(), Brief::parse("brief.md", &fs::read(file).ok()?).ok()?))
        })
        .collect();
    briefs.sort_by(|(_, a), (_, b)| a.id.cmp(&b.id));
    briefs
}

fn accept(checkout: &Path, wanted: impl Fn(&Brief) -> bool) -> Exit {
    let mut drafts = local(checkout);
    drafts.retain(|(_, brief)| {
        brief.status == Status::Draft && brief.text().contains(MARK) && wanted(brief)
    });
    for (file, brief) in &mut drafts {
        brief.status = Status::Open;
        relay_home::write_file(file, brief.text().as_bytes())?;
    }
    say(&match drafts.len() {
        0 => "There is no draft of `relay plan` in queue/.".into(),
        count => format!("Queued {count}. `relay run` builds them."),
    })
}

/// The first number that no brief has, in the paperwork or the checkout.
fn next_number(project: &Project) -> Result<u64> {
    project.fetch(&|| false)?;
    let papers = Papers::read(project)?;
    let local = local(&project.checkout);
    let numbers = local.iter().filter_map(|(_, brief)| brief.id.as_ref()?.number());
    Ok(numbers.fold(papers.last_number(), u64::max) + 1)
}

fn prompts(project: &Project, tasks: &[Task], request: &str) -> String {
    let id = |at: usize| {
        format!("{:02}-{}", at + 1, slug(&tasks[at].title)).trim_end_matches('-').to_owned()
    };
    let prompt = |(at, task): (usize, &Task)| {
        let depends_on: Vec<String> = task.blocked_by.iter().map(|number| id(number - 1)).collect();
        let text = format!("{}\n\n{}", task.work.trim(), task.why.trim());
        json!({"id": id(at), "label": task.title, "prompt": text.trim(), "depends_on": depends_on, "acceptance": task.signal})
    };
    let title = crate::add::title(request);
    let name = Some(slug(&title)).filter(|name| !name.is_empty()).unwrap_or_else(|| "plan".into());
    let file = json!({
        "project_path": ".", "branch_name": format!("overnight/{name}"), "base_branch": project.base, "pr_title": title,
        "pr_body": request, "merge_strategy": "none", "prompts": tasks.iter().enumerate().map(prompt).collect::<Vec<_>>(),
    });
    format!("{file:#}\n")
}
