//! `relay init`: writes the first settings, and says what Relay will then push where.

use std::fs;
use std::path::Path;

use anyhow::Result;
use relay_clone::Remote;
use relay_config::{Deliver, FILE_NAME};
use relay_forge::Forge;
use relay_git::Git;
use relay_project::{LOCAL_PAPERWORK, Project, default_branch, find_checkout, read_settings};
use relay_protocol::{NEXT_STEPS, QUEUE};
use relay_survey::Survey;

use crate::cli::InitArgs;
use crate::exit::{Exit, Usage};
use crate::say;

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
        findings.iter().map(|finding| finding.line(&project, "forge")).chain(findings.first().map(|_| String::new())),
    );
    let waiting = fs::read_dir(checkout.join(QUEUE))?.flatten().map(|entry| entry.file_name());
    let waiting = waiting.filter(|name| relay_protocol::is_brief_name(&name.to_string_lossy())).count();
    if waiting > 0 || checkout.join(NEXT_STEPS).exists() {
        lines.push(format!(
            "Note: {NEXT_STEPS} and each .md file in {QUEUE}/ are read as briefs, and this checkout has some."
        ));
    }
    lines.push("Next: relay add \"what to do, and why\", then relay run".into());
    say(&lines.join("\n"))
}

fn write_settings(checkout: &Path, args: &InitArgs) -> Result<Vec<String>> {
    let git = Git::at(checkout);
    let remote = Remote::of(&git, None)?;
    let base = default_branch(&git, &remote)?;
    let mut survey = Survey { forge: args.forge.clone(), ..relay_survey::survey(checkout) };
    survey.copy.retain(|path| git.ask(&["check-ignore", "--quiet", "--", path]).is_ok_and(|ignored| ignored.is_some()));
    let forge = Forge::of(&read_settings(&relay_survey::settings_text(&survey, &base, None))?, &remote.url)?;
    // A forge that cannot be asked may well protect it.
    let usual_board = forge.as_ref().filter(|forge| forge.kind() == relay_forge::Kind::Github).map(Forge::repo);
    let board = args.board.clone().or(usual_board.and_then(|repo| Some(format!("{}/1", repo.split_once('/')?.0))));
    let protected = forge.filter(|_| !remote.is_checkout()).and_then(|forge| match forge.rules(&base) {
        Ok(rules) => rules.protected.then_some("is"),
        Err(_) => Some("may be"),
    });
    let paperwork =
        args.preset.as_ref().map(|_| "agent/paperwork").or(survey.host.or(protected).map(|_| LOCAL_PAPERWORK));
    let mut text = relay_survey::settings_text(&survey, &base, paperwork);
    if args.preset.is_some() {
        text = night_agent(&text, board.as_deref());
        read_settings(&text)?;
    }
    fs::write(checkout.join(FILE_NAME), text)?;
    let found = [("setup", &survey.setup), ("test", &survey.test), ("serve", &survey.serve)];
    let found = found.map(|(name, command)| format!("  {name:<6} {}", command.as_deref().unwrap_or("none found")));
    let mut lines = [vec![format!("Wrote {FILE_NAME}:")], found.into(), survey.notes].concat();
    lines.extend(protected.map(|is| format!("{base} {is} protected, so the paperwork gets a branch of its own.")));
    if let Some(host) = survey.host {
        lines.push(format!("{host} would serve the paperwork, so it gets a branch of its own."));
        lines.push(relay_survey::no_deploys(host, paperwork.unwrap_or(LOCAL_PAPERWORK)));
    }
    Ok(lines)
}

/// The usual settings, with the night routine turned on.
fn night_agent(usual: &str, board: Option<&str>) -> String {
    let window =
        "budget:\n  # Work stops at its end, by this machine's clock unless you set `zone`.\n  window: 20:00-06:00\n";
    let board = board.map_or_else(
        || "# board: {project: OWNER/1}".into(),
        |name| format!("board: {{project: {}}}", serde_json::json!(name)),
    );
    usual.replace("relay/integrated", "agent/integrated").replace("budget:\n", window)
        + "\n"
        + &crate::templates::NIGHT_AGENT.replace("BOARD", &board)
}

pub(crate) fn what_goes_where(project: &Project) -> String {
    let (config, base, prefix) = (&project.config, &project.base, &project.config.branch_prefix);
    let place = match &project.clone.remote().name {
        Some(name) => format!("Relay pushes to {name}:"),
        None => "There is no remote, so nothing is pushed. In this repository, Relay writes:".into(),
    };
    let landing = match config.deliver {
        Deliver::Integrate => format!("land on {}, which you merge into {base}", config.integration_branch),
        Deliver::Merge => format!("land on {base}"),
        Deliver::Pr => format!("stay on their branches, which you merge into {base}"),
    };
    let revert = match config.deliver == Deliver::Merge && !config.canary.probes.is_empty() {
        true => "A merge that fails the probes in production is reverted.",
        false => "Auto-revert is off: it needs `deliver: merge` and `canary.probes`.",
    };
    let (paperwork, routine) = (&project.paperwork, &config.routine);
    let log =
        if routine.is_on() { format!("\n  the agent log        to {}", routine.log_branch) } else { String::new() };
    let pull = project.pulls().map(|forge| format!(", with a pull request on {}", forge.name())).unwrap_or_default();
    format!(
        "{place}\n  each brief's work    to a branch {prefix}<number>-<title>{pull}\n  reviewed changes     {landing}\n  \
         the paperwork        to {paperwork}: queue/, NEXT-STEPS.md and COWORK-STATUS.md{log}\n{revert}"
    )
}
