//! `relay init`: writes the first settings, and says what Relay will then push where.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::Result;
use relay_clone::Remote;
use relay_config::{Deliver, FILE_NAME};
use relay_forge::Forge;
use relay_git::Git;
use relay_project::{LOCAL_PAPERWORK, Project, default_branch, find_checkout, read_settings};
use relay_protocol::{COWORK_STATUS, NEXT_STEPS, QUEUE};
use relay_role::Signals;
use relay_survey::Survey;

use crate::cli::InitArgs;
use crate::exit::{Exit, TROUBLE, Usage};
use crate::{installed_agents, say, trial};

pub(crate) fn init(args: &InitArgs) -> Exit {
    let checkout = find_checkout(Path::new(".")).usage()?;
    let mut lines = match checkout.join(FILE_NAME).exists() && !args.force {
        true => vec![format!("{FILE_NAME} exists, and is left as it is; --force replaces it.")],
        false => write_settings(&checkout, args).usage()?,
    };
    fs::create_dir_all(checkout.join(QUEUE))?;
    if !args.no_skill {
        lines.push(crate::skills::install(&checkout, &args.skills)?);
    }
    let project = Project::open(&checkout).usage()?;
    lines.extend([String::new(), what_goes_where(&project), String::new()]);
    let findings = crate::doctor::on_forge(&project);
    lines.extend(
        findings
            .iter()
            .map(|finding| finding.line(&project, "forge"))
            .chain(findings.first().map(|_| String::new())),
    );
    let waiting = fs::read_dir(checkout.join(QUEUE))?.flatten().map(|entry| entry.file_name());
    let waiting =
        waiting.filter(|name| relay_protocol::is_brief_name(&name.to_string_lossy())).count();
    if waiting > 0 || checkout.join(NEXT_STEPS).exists() {
        lines.push(format!(
            "Note: {NEXT_STEPS} and each .md file in {QUEUE}/ are read as briefs, and this checkout has some."
        ));
    }
    say(&lines.join("\n"))?;
    if failures_in_trial(&project, args)? > 0 {
        say("\nWhen that is changed, `relay doctor --try` tries again.")?;
        return Ok(TROUBLE);
    }
    say("Next: relay add \"what to do, and why\", then relay run")
}

/// Tries the commands, if the flag or the person at the terminal asks for it.
fn failures_in_trial(project: &Project, args: &InitArgs) -> Result<usize> {
    const OFFER: &str = "Try setup, test and serve now, in a scratch worktree?";
    let can_ask = io::stdin().is_terminal() && io::stdout().is_terminal();
    let is_wanted = args.try_commands
        || can_ask && trial::has_commands(project) && crate::ask::yes(OFFER, &|| false)?;
    if is_wanted { trial::try_commands(project, &Signals::catch()?) } else { Ok(0) }
}

fn write_settings(checkout: &Path, args: &InitArgs) -> Result<Vec<String>> {
    let git = Git::at(checkout);
    let remote = Remote::of(&git, None)?;
    let base = default_branch(&git, &remote)?;
    let mut survey = Survey { forge: args.forge.clone(), ..relay_survey::survey(checkout) };
    survey.copy.retain(|path| {
        git.ask(&["check-ignore", "--quiet", "--", path]).is_ok_and(|ignored| ignored.is_some())
    });
    let reporting = survey.test.as_deref().and_then(|test| relay_survey::reporting(checkout, test));
    match &reporting {
        Some(reporting) => survey.test = Some(reporting.test.clone()),
        None if survey.test.is_some() => survey.notes.push(
            "Proof goes by exit codes. If `test` can write JUnit XML, name it in `test_report`."
                .into(),
        ),
        None => {}
    }
    let forge = Forge::of(
        &read_settings(&relay_survey::settings_text(&survey, &base, None))?,
        &remote.url,
    )?;
    let usual_board =
        forge.as_ref().filter(|forge| forge.kind() == relay_forge::Kind::Github).map(Forge::repo);
    let board = args
        .board
        .clone()
        .or(usual_board.and_then(|repo| Some(format!("{}/1", repo.split_once('/')?.0))));

    let mut reasons = Vec::new();
    if !remote.is_checkout() {
        reasons.extend(forge.and_then(|forge| protection(&forge, &base)));
        // Paperwork that is already on the base would be left behind there.
        if relay_survey::has_ci(checkout) && !checkout.join(COWORK_STATUS).exists() {
            reasons.push(format!("{base} has CI, which `[skip ci]` at its tip would silence"));
        }
    }
    reasons.extend(
        survey.host.map(|host| format!("{host} would build and serve every push to {base}")),
    );
    let paperwork = match args.preset {
        Some(_) => Some("agent/paperwork"),
        None => reasons.first().map(|_| LOCAL_PAPERWORK),
    };

    let mut text = relay_survey::settings_text(&survey, &base, paperwork);
    if args.preset.is_some() {
        text = night_agent(&text, board.as_deref());
    }
    let rules = repository_rules(&git)?;
    text += &relay_survey::proof_text(reporting.map(|reporting| reporting.report));
    let hosts: Vec<String> =
        relay_sandbox::package_hosts(checkout).iter().map(ToString::to_string).collect();
    match relay_sandbox::check() {
        Ok(_) => {
            text += &relay_survey::sandbox_text(&hosts);
            survey.notes.push(
                "Builds run in a sandbox. `relay doctor --sandbox` tries your tests there.".into(),
            );
        }
        Err(error) => survey.notes.push(format!(
            "Agents will have all your rights, since {error:#}. Then set `sandbox: true`."
        )),
    }
    let agents = installed_agents::find();
    if let Some(first) = agents.first().filter(|first| first.provider != "claude") {
        text += &relay_survey::agent_text(first.provider, first.command);
        let name = first.command.unwrap_or(first.provider);
        survey.notes.push(format!("Claude Code is not installed, so the agent is `{name}`."));
    }
    survey.notes.extend(installed_agents::sentence(&agents).filter(|_| agents.len() > 1));
    text += &rules.settings;
    let config = read_settings(&text)?;
    fs::write(checkout.join(FILE_NAME), text)?;

    let found = [("setup", &survey.setup), ("test", &survey.test), ("serve", &survey.serve)];
    let found = found.map(|(name, command)| {
        format!("  {name:<6} {}", command.as_deref().unwrap_or("none found"))
    });
    let mut lines =
        [vec![format!("Wrote {FILE_NAME}:")], found.into(), survey.notes, rules.notes].concat();
    lines.extend(
        reasons
            .iter()
            .map(|reason| format!("{reason}, so the paperwork gets a branch of its own.")),
    );
    if let Some(host) = survey.host {
        lines.push(relay_survey::no_deploys(host, paperwork.unwrap_or(LOCAL_PAPERWORK)));
    }
    if survey.host == Some("Netlify") {
        let branch = &config.integration_branch;
        lines.push(format!(
            "Add {branch} to the branch deploys, or pull requests into it get no deploy preview."
        ));
    }
    Ok(lines)
}

/// Says so if the base takes no push. A forge that cannot be asked may well protect it.
fn protection(forge: &Forge, base: &str) -> Option<String> {
    match forge.rules(base) {
        Ok(rules) => rules.protected.then(|| format!("{base} is protected")),
        Err(_) => Some(format!("{base} may be protected")),
    }
}

/// The settings that keep a repository's own rules, and what to tell the owner about them.
struct FoundRules {
    settings: String,
    notes: Vec<String>,
}

fn repository_rules(git: &Git) -> Result<FoundRules> {
    let conventions = relay_survey::conventions(git.dir(), &recent_messages(git)?);
    let mut found =
        FoundRules { settings: relay_survey::messages_text(conventions), notes: Vec::new() };
    if conventions.conventional {
        found
            .notes
            .push("This repository uses Conventional Commits, so Relay's messages do too.".into());
    }
    if conventions.sign_off {
        found.notes.push(
            "This repository's commits are signed off, so Relay's are too, in your name.".into(),
        );
    }
    let hooks: Vec<String> =
        relay_build::find_hooks(git.dir()).iter().map(ToString::to_string).collect();
    if !hooks.is_empty() {
        found.settings += relay_survey::HOOKS_TEXT;
        found.notes.push(format!("Found git hooks ({}), so `hooks` is `run`.", hooks.join("; ")));
    }
    Ok(found)
}

/// The messages of the latest commits, without those of merges, bots and Relay's paperwork, which
/// show no convention.
fn recent_messages(git: &Git) -> Result<Vec<String>> {
    let Some(head) = git.commit_id("HEAD")? else { return Ok(Vec::new()) };
    let filter = ["--no-merges", "--invert-grep", "--fixed-strings", "--grep=[skip ci]"];
    let format = ["-z", "--no-show-signature", "--format=%an%n%B"];
    let records =
        git.fields(&[&["log", "--max-count=100"], &filter[..], &format, &[&head, "--"]].concat())?;
    let commits = records.iter().filter_map(|record| record.split_once('\n'));
    Ok(commits
        .filter(|(author, _)| !author.ends_with("[bot]"))
        .map(|(_, message)| message.to_owned())
        .collect())
}

/// The usual settings, with the night routine turned on.
fn night_agent(usual: &str, board: Option<&str>) -> String {
    let window = "budget:\n  # Work stops at its end, by this machine's clock unless you set `zone`.\n  window: 20:00-06:00\n";
    let board = board.map_or_else(
        || "# board: {project: OWNER/1}".into(),
        |name| format!("board: {{project: {}}}", serde_json::json!(name)),
    );
    usual.replace("relay/integrated", "agent/integrated").replace("budget:\n", window)
        + "\n"
        + &crate::templates::NIGHT_AGENT.replace("BOARD", &board)
}

pub(crate) fn what_goes_where(project: &Project) -> String {
    let config = &project.config;
    let base = &project.base;
    let prefix = &project.config.branch_prefix;
    let place = match &project.clone.remote().name {
        Some(name) => format!("Relay pushes to {name}:"),
        None => {
            "There is no remote, so nothing is pushed. In this repository, Relay writes:".into()
        }
    };
    let landing = match config.deliver {
        Deliver::Integrate => {
            format!("land on {}, which you merge into {base}", config.integration_branch)
        }
        Deliver::Merge => format!("land on {base}"),
        Deliver::Pr => format!("stay on their branches, which you merge into {base}"),
    };
    let revert = match config.deliver == Deliver::Merge && !config.canary.probes.is_empty() {
        true => "A merge that fails the probes in production is reverted.",
        false => "Auto-revert is off: it needs `deliver: merge` and `canary.probes`.",
    };
    let paperwork = &project.paperwork;
    let routine = &config.routine;
    let log = if routine.is_on() {
        format!("\n  the agent log        to {}", routine.log_branch)
    } else {
        String::new()
    };
    let pull = project
        .pulls()
        .map(|forge| format!(", with a pull request on {}", forge.name()))
        .unwrap_or_default();
    format!(
        "{place}\n  each brief's work    to a branch {prefix}<number>-<title>{pull}\n  reviewed changes     {landing}\n  \
         the paperwork        to {paperwork}: queue/, NEXT-STEPS.md and COWORK-STATUS.md{log}\n{revert}"
    )
}
