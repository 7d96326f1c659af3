//! Runs the agent in the worktree, and reads the report that it leaves.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Result;
use relay_agent::{Outcome, Provider, Request};
use relay_config::{Agent, Config, Runner};
use relay_home::{write_file, write_json};
use relay_process::{Marker, shell_quote};
use relay_project::Project;
use relay_protocol::{COWORK_STATUS, MAX_BRIEF};
use relay_worktree::Worktree;

use crate::job::Job;

/// Checks that every agent that the settings name can start, and says in one line what was found.
pub fn preflight(project: &Project) -> Result<String> {
    // One that cannot be read would stop every brief, each with an alert of its own.
    for template in ["orders.md", "doctrine.md", "report.md"] {
        project.template(template)?;
    }
    let (config, mut wanted) = (&project.config, Vec::new());
    let cluster =
        (config.runner == Runner::Nomad).then(|| crate::remote::preflight(project)).transpose()?;
    for agent in [cluster.is_none().then_some(&config.agent), config.review.agent.as_ref()]
        .into_iter()
        .flatten()
    {
        for provider in agent.providers() {
            let program = (provider, agent_command(project, agent, provider, None));
            wanted.extend((!wanted.contains(&program)).then_some(program));
        }
    }
    let check = |(provider, command): &(Provider, Option<String>)| {
        relay_agent::preflight(*provider, command.as_deref(), &config.agent_env())
    };
    Ok(cluster
        .into_iter()
        .map(Ok)
        .chain(wanted.iter().map(check))
        .collect::<Result<Vec<_>>>()?
        .join("; "))
}

/// One line on what will pay for the agent, where Relay can know.
pub fn billing(config: &Config) -> Option<String> {
    config
        .agent
        .providers()
        .into_iter()
        .find_map(|provider| relay_agent::billing(provider, &config.agent_env()))
}

/// A run of `agent` on one of its `models` in a worktree, with its own key and none of the owner's
/// other credentials.
pub fn agent_request(
    project: &Project,
    (agent, entry): (&Agent, Option<&str>),
    prompt: String,
    worktree: &Path,
    marker: Marker,
    log: &Path,
) -> Request {
    let (provider, model) = agent.resolve(entry);
    let mut request = Request::new(provider, prompt, worktree, marker, log);
    (request.command, request.model) =
        (agent_command(project, agent, provider, Some(worktree)), model.map(Into::into));
    (request.timeout, request.silence, request.max_usage) =
        (agent.timeout, agent.silence, project.config.budget.usage);
    request.env = project.config.agent_env();
    // `setup` may need the SSH agent for a private dependency; an agent could only push with it.
    request.env_remove = project
        .config
        .withheld_from("")
        .into_iter()
        .chain(["SSH_AUTH_SOCK".into()])
        .map(Into::into)
        .collect();
    request
}

/// `left_today` is what is left of the day's cap, if there is one.
pub(crate) fn run(
    job: &Job,
    worktree: &Worktree,
    prompt: String,
    left_today: Option<f64>,
) -> Result<Outcome> {
    let (config, budget) = (&job.project.config, &job.project.config.budget);
    let mut request = agent_request(
        job.project,
        (&config.agent, job.order.model.as_deref()),
        prompt,
        worktree.path(),
        job.marker.clone(),
        &job.log,
    );
    request.max_turns = config.agent.max_turns;
    request.thinking = config
        .agent
        .thinking
        .iter()
        .take(job.order.attempt as usize)
        .next_back()
        .copied()
        .flatten();
    request.env = [job.env(""), request.env, variables(job)?].concat();
    request.env_remove.extend(job.withheld(""));
    request.guard = Some(format!(
        "{} guard --build",
        shell_quote(&relay_project::program("relay").to_string_lossy())
    ));
    let for_brief =
        budget.usd_per_brief.map(|cap| cap - job.brief.ledger.spent.unwrap_or_default().usd);
    request.max_usd = for_brief.into_iter().chain(left_today).reduce(f64::min);
    let cancel = || {
        job.worker.iter().for_each(|worker| worker.save_now_and_then(job, worktree));
        job.cancelled()
    };
    let outcome = relay_agent::run(&request, &cancel, &mut |progress| {
        job.advance(&progress.action, progress.usage)
    });
    job.advance("", outcome.usage);
    Ok(outcome)
}

/// The report, from where it was asked for or else from where the original system had it.
pub(crate) fn report(job: &Job, worktree: &Path) -> Option<String> {
    let read = |path: &Path| {
        // Only a plain file: a link could bring in anything on the machine, and a pipe would never
        // end.
        path.symlink_metadata().ok().filter(|metadata| metadata.is_file())?;
        let mut bytes = Vec::new();
        File::open(path).ok()?.take(MAX_BRIEF as u64).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned()).filter(|text| !text.trim().is_empty())
    };
    read(&job.dir.report()).or_else(|| read(&worktree.join(COWORK_STATUS)))
}

fn variables(job: &Job) -> Result<Vec<(OsString, OsString)>> {
    let (order, review) = (job.order, &job.project.config.review);
    // `relay check` cannot read relay.yaml here, which may be untracked or name secrets that the
    // agent lacks.
    let settings = job.dir.brief().with_file_name("review.yaml");
    let millis = |time: std::time::Duration| format!("{}ms", time.as_millis());
    let mut keys = serde_json::json!({
        "schemes": review.schemes.iter().map(|scheme| format!("{scheme:?}")).collect::<Vec<_>>(),
        "serve": review.serve, "pages": review.pages, "webdriver": review.webdriver, "browser": review.browser,
        "driver": review.driver, "patience": millis(review.patience), "serve_timeout": millis(review.serve_timeout),
    });
    keys.as_object_mut().into_iter().for_each(|keys| keys.retain(|_, value| !value.is_null()));
    write_json(&settings, &serde_json::json!({ "review": keys }))?;
    write_file(&job.dir.brief(), job.brief.text().as_bytes())?;
    let own = relay_project::program("relay")
        .parent()
        .map(Path::to_owned)
        .filter(|dir| dir.is_absolute());
    let path =
        env::join_paths(env::split_paths(&env::var_os("PATH").unwrap_or_default()).chain(own))?;
    let variables: [(&str, OsString); 7] = [
        ("RELAY_BRIEF", order.id.to_string().into()),
        ("RELAY_ATTEMPT", order.attempt.to_string().into()),
        ("RELAY_MODEL", order.model.clone().unwrap_or_default().into()),
        ("RELAY_REPORT", job.dir.report().into()),
        ("RELAY_BRIEF_FILE", job.dir.brief().into()),
        ("RELAY_CHECK_SETTINGS", settings.into()),
        ("PATH", path),
    ];
    Ok(variables.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

/// `agent.command`, in which a script that the worktree lacks, as the owner has not committed it,
/// is the checkout's.
fn agent_command(
    project: &Project,
    agent: &Agent,
    provider: Provider,
    worktree: Option<&Path>,
) -> Option<String> {
    let (command, checkout) =
        (agent.command.as_deref().filter(|_| provider == agent.provider)?, &project.checkout);
    if provider != Provider::Command {
        let relative = command.contains('/') && checkout.join(command).is_file();
        return Some(if relative {
            checkout.join(command).display().to_string()
        } else {
            command.into()
        });
    }
    let only_in_checkout = |word: &str| {
        checkout.join(word).is_file() && !worktree.is_some_and(|dir| dir.join(word).exists())
    };
    let mut words: Vec<String> = command.split(' ').map(str::to_owned).collect();
    // The program, or the script that an interpreter is given.
    for word in
        words.iter_mut().take(2).filter(|word| word.contains(['/', '.']) && only_in_checkout(word))
    {
        *word = shell_quote(&checkout.join(&*word).display().to_string());
    }
    Some(words.join(" "))
}
