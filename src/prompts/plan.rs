//! What the file, the flags, the variables and the state come to, before anything is touched.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use relay_config::{Config, Provider, Variables};
use relay_git::Git;
use relay_overnight::{Batch, BatchState, MAX_FILE, Mode, Prompt, Resume, resume};
use relay_protocol::{Brief, BriefId, fence};
use serde_json::{Value, json};

use super::{PromptsArgs, tree};
use crate::batch::{self, Settings, literal};

pub(super) struct Plan {
    pub batch: Batch,
    pub file: PathBuf,
    pub checkout: PathBuf,
    /// overnight-kit's home.
    pub home: PathBuf,
    /// `None` with `--continue`.
    pub state_file: Option<PathBuf>,
    pub state: Option<BatchState>,
    pub resume: Resume,
}

/// The first of these that is set, in the environment or the env file.
pub(crate) fn variable(names: &[&str]) -> Option<String> {
    let variables = Variables::load(&relay_process::config_dir().join("env")).ok()?;
    names.iter().find_map(|name| variables.get(name)).map(Into::into)
}

/// Reads the file, warns of the keys that are ignored, and lets the variables have their say.
pub(crate) fn read_batch(file: &Path) -> Result<Batch> {
    let read = || -> Result<_> {
        ensure!(fs::metadata(file)?.len() <= MAX_FILE as u64, "it is over 10 MB");
        Batch::parse(&fs::read_to_string(file)?)
    };
    let (mut batch, warnings) = read().with_context(|| file.display().to_string())?;
    warnings.iter().for_each(|warning| {
        eprintln!("warning: {}: {}", file.display(), relay_process::plain_text(warning))
    });
    batch.default_model = batch
        .default_model
        .or_else(|| variable(&["OVERNIGHT_DEFAULT_MODEL", "CLAUDE_RUNNER_DEFAULT_MODEL"]));
    batch.discord_webhook_url =
        variable(&["OVERNIGHT_DISCORD_WEBHOOK_URL"]).or(batch.discord_webhook_url);
    batch.slack_webhook_url =
        variable(&["OVERNIGHT_SLACK_WEBHOOK_URL"]).or(batch.slack_webhook_url);
    batch.digest_token = variable(&["OVERNIGHT_DIGEST_TOKEN"]).or(batch.digest_token);
    Ok(batch)
}

impl Plan {
    pub fn read(args: &PromptsArgs) -> Result<Self> {
        let mut batch = read_batch(&args.file)?;
        let file = args.file.canonicalize()?;
        args.apply(&mut batch);
        let user = env::home_dir().unwrap_or_default();
        let named = batch.project_path.strip_prefix("~/").map_or_else(
            || file.with_file_name("").join(&batch.project_path),
            |rest| user.join(rest),
        );
        let place = |key: &str| format!("{}: {key}", args.file.display());
        ensure!(named.is_dir(), "{}, {}, is not a folder", place("project_path"), named.display());
        let checkout =
            relay_project::find_checkout(&named).with_context(|| place("project_path"))?;
        let git = Git::at(&checkout);
        for (key, name) in
            [("branch_name", &batch.branch_name), ("base_branch", &batch.base_branch)]
        {
            let valid = !name.starts_with('-')
                && git.attempt(&["check-ref-format", &format!("refs/heads/{name}")], &[])?.ok();
            ensure!(valid, "{}, {name:?}, is not a name that git allows", place(key));
        }
        if args.here {
            batch.branch_name =
                git.current_branch()?.context("--continue needs a branch, and HEAD is detached")?;
        }
        ensure!(
            args.here || batch.branch_name != batch.base_branch,
            "{} is base_branch; give it a name of its own",
            place("branch_name")
        );
        let home = variable(&["OVERNIGHT_HOME", "CLAUDE_RUNNER_HOME"])
            .map_or_else(|| user.join(".overnight"), PathBuf::from);
        let state_file =
            (!args.here).then(|| home.join(format!("state/{}.json", batch.branch_name)));
        let state = state_file.as_deref().map(|file| read_state(file, args)).transpose()?.flatten();
        let failed =
            state.iter().flat_map(|state| &state.completions).any(|prompt| !prompt.is_completed());
        ensure!(
            state.is_some() || !args.resume,
            "there is no state to resume for {}\nhint: leave --resume out",
            batch.branch_name
        );
        ensure!(
            failed || !args.skip_current,
            "no prompt has failed, so there is none to skip\nhint: leave --skip-current out"
        );
        let resume = resume(
            state.as_ref(),
            &batch.prompts,
            Mode { fresh: args.fresh, force: args.force_continue },
        );
        Ok(Self { batch, file, checkout, home, state_file, state, resume })
    }

    /// A prompt's own id, unless it cannot be a brief's, or would be taken for another's.
    pub fn brief_id(&self, prompt: &Prompt) -> BriefId {
        let first = |id: &BriefId| {
            self.batch.prompts.iter().find(|other| BriefId::parse(&other.id).as_ref() == Some(id))
        };
        let own = BriefId::parse(&prompt.id).filter(|id| first(id) == Some(prompt));
        own.or_else(|| BriefId::parse(&format!("p{}", relay_home::digest(&prompt.id))))
            .expect("a letter and digits are an identity")
    }

    fn model<'a>(&'a self, prompt: &'a Prompt) -> Option<&'a String> {
        prompt.model.as_ref().or(self.batch.default_model.as_ref())
    }

    /// A brief for each prompt that `runs`, each blocked by the one before.
    pub fn briefs(&self, runs: &dyn Fn(&Prompt) -> bool) -> Result<Vec<Brief>> {
        let mut briefs: Vec<Brief> = Vec::new();
        for prompt in self.batch.prompts.iter().filter(|prompt| runs(prompt)) {
            let before = briefs
                .last()
                .and_then(|brief| brief.id.as_ref())
                .map(|id| format!("Blocked-by: #{id}"));
            let model = self
                .model(prompt)
                .map(|model| format!("Model: {}", relay_protocol::one_line(model, 200)));
            let header = Vec::from_iter(model.into_iter().chain(before));
            let body = format!("## The work\n\n{}", fence(&prompt.text()));
            briefs.push(batch::brief(
                &format!("prompt {}", prompt.id),
                &self.brief_id(prompt),
                &prompt.label,
                &header,
                &body,
            )?);
        }
        Ok(briefs)
    }

    /// The changes to the owner's settings.
    pub fn settings(&self, owner: &Settings) -> Result<Value> {
        let batch = &self.batch;
        let ci = &self.batch.ci;
        let seconds = |count: u32| format!("{count}s");
        let mut changes = json!({
            "base": literal(&batch.branch_name), "deliver": "merge", "on_hold": "flag", "pull_requests": false,
            // A workflow's filter that takes the batch's branch is then likely to take these too.
            "branch_prefix": literal(&format!("{}--", batch.branch_name)), "integration_branch": "relay/prompts/unused",
            "canary": null, "budget": {"deploys_per_day": null}, "digest": null,
            "parallel": 1, "poll": seconds(ci.poll_seconds), "no_change": "done", "evidence": "optional",
            "ci": {
                "checks": batch.wait_for_ci && ci.github_checks, "deploys": if batch.wait_for_ci && ci.vercel { "check" } else { "ignore" },
                "appear": seconds(ci.skip_grace_seconds), "timeout": seconds(ci.timeout_seconds),
                "on_timeout": if ci.strict_timeout { "block" } else { "hold" },
            },
            "retry": {
                "attempts": ci.fix_max_attempts + 1, "delay": "0", "from": "branch", "halt_after": "never", "agent_failures": false,
                "model": ci.fix_model.as_ref().or(batch.default_model.as_ref()).map(|model| literal(model)),
            },
        });
        if !owner.exist() {
            changes["agent"] = json!({"models": []});
        }
        let link: Value =
            relay_home::read_json(&self.checkout.join(".vercel/project.json")).unwrap_or_default();
        if link["projectId"].is_string()
            && owner.config.host.is_none()
            && owner.config.credential("VERCEL_TOKEN").is_some()
        {
            changes["host"] = json!({"vercel": link["projectId"], "team": link["orgId"].as_str().filter(|id| id.starts_with("team_"))});
        }
        Ok(changes)
    }

    pub fn rehearsal(&self, args: &PromptsArgs, config: &Config) -> Result<String> {
        let batch = &self.batch;
        let ci = &self.batch.ci;
        let gates = [(ci.github_checks, "the forge's checks"), (ci.vercel, "the host's build")];
        let gates: Vec<&str> = gates
            .into_iter()
            .filter(|(on, _)| *on && batch.wait_for_ci)
            .map(|(_, gate)| gate)
            .collect();
        let late = if ci.strict_timeout { "halts" } else { "goes on" };
        let dirty = tree::dirty(self)?;
        let mut lines = vec![
            format!(
                "Repository: {}\nBranch: {}, from {}",
                self.checkout.display(),
                batch.branch_name,
                batch.base_branch
            ),
            match &gates[..] {
                [] => "CI: not waited for".into(),
                _ => format!(
                    "CI: {}; {} fixes; after {} s it {late}",
                    gates.join(" and "),
                    ci.fix_max_attempts,
                    ci.timeout_seconds
                ),
            },
            if args.here {
                "No pull request".into()
            } else {
                format!("Pull request: {}; merge: {}", batch.pr_title, batch.merge_strategy)
            },
            if dirty.is_empty() {
                "Tree: clean".into()
            } else {
                format!("Tree: uncommitted changes in {}", dirty.join(", "))
            },
        ];
        if let Resume::Halt(why) = &self.resume {
            lines.push(format!("It would halt: {why}"));
        }
        let agent = config
            .agent
            .command
            .clone()
            .filter(|_| config.agent.provider == Provider::Command)
            .unwrap_or(config.agent.provider.to_string());
        for (number, prompt) in (1..).zip(&batch.prompts) {
            let completed = self.resume == Resume::Continue
                && self.state.as_ref().is_some_and(|state| state.completed(&prompt.id).is_some());
            let model = self.model(prompt).map(|model| format!(" on {model}")).unwrap_or_default();
            let what = if completed {
                "completed, and skipped".into()
            } else {
                format!("{agent}{model} is asked:\n{}", prompt.text())
            };
            lines.push(format!(
                "\n[{number}/{}] {} {}: {what}",
                batch.prompts.len(),
                prompt.id,
                prompt.label
            ));
        }
        Ok(relay_process::plain_text(&lines.join("\n")))
    }
}

/// The state that an earlier run left. With `--fresh`, one that cannot be read counts as empty.
fn read_state(file: &Path, args: &PromptsArgs) -> Result<Option<BatchState>> {
    let text = match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        text => text.map_err(anyhow::Error::from),
    };
    let state =
        text.and_then(|text| Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?));
    match state {
        Err(_) if args.fresh => Ok(Some(BatchState::default())),
        state => state
            .map(Some)
            .with_context(|| format!("{} cannot be read; fix it, or pass --fresh", file.display())),
    }
}
