//! What a run leaves in overnight-kit's home, and whom it tells.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::Utc;
use relay_alerts::Alerts;
use relay_config::{Config, Variables};
use relay_home::write_file;
use relay_http::{Options, Redirects};
use relay_overnight::{Event, EventPrompt};
use relay_process::shell_quote;
use relay_project::Project;
use relay_protocol::fence;
use serde_json::{Value, json};

use super::plan::{Plan, variable};
use crate::batch::literal;

/// Why a batch cannot go on.
#[derive(Debug, Default)]
pub(super) struct Halt {
    pub why: String,
    /// What the owner can do, the likeliest first, each with its flag.
    pub next: Vec<(&'static str, &'static str)>,
    /// The prompt that failed, by its place in the file.
    pub at: Option<usize>,
    /// The agent's report, and the work that has not landed.
    pub report: String,
    pub diff: Vec<u8>,
}

pub(super) struct Journal<'a> {
    plan: &'a Plan,
    project: &'a Project,
    /// This run's logs.
    pub dir: PathBuf,
    webhooks: Alerts,
    has_webhooks: bool,
    secrets: Vec<String>,
    events: Vec<Event>,
}

impl<'a> Journal<'a> {
    pub fn new(plan: &'a Plan, project: &'a Project) -> Result<Self> {
        let batch = &plan.batch;
        let muted = variable(&["OVERNIGHT_DISABLE_NOTIFY"]).is_some_and(|value| value != "0");
        let sinks = [("discord", &batch.discord_webhook_url), ("slack", &batch.slack_webhook_url)];
        let sinks = sinks.into_iter().filter_map(|(kind, url)| {
            Some(json!({kind: literal(url.as_ref()?), "level": "progress"}))
        });
        let settings = json!({"alerts": sinks.filter(|_| !muted).collect::<Vec<_>>()}).to_string();
        let config = Config::parse(&settings, &Variables::default())
            .ok()
            .context("a webhook's address must start with https://")?;
        let webhooks = Alerts::new(
            &project.home.path("webhooks"),
            &config,
            &batch.branch_name,
            project.marker("alerts"),
        );
        let secrets = config.secrets().into_iter().chain(batch.digest_token.clone()).collect();
        let dir = plan.home.join(format!("logs/run-{}", Utc::now().format("%Y%m%d-%H%M%S%3f")));
        Ok(Self {
            plan,
            project,
            dir,
            webhooks,
            has_webhooks: !config.alerts.is_empty(),
            secrets,
            events: Vec::new(),
        })
    }

    pub fn clean(&self, text: &str) -> String {
        relay_alerts::redact(&self.project.redact(text), &self.secrets)
    }

    /// A full disk loses the line, and stops nothing.
    fn append(&self, name: &str, line: &str) {
        let file = fs::create_dir_all(&self.dir)
            .and_then(|()| File::options().create(true).append(true).open(self.dir.join(name)));
        // The journal is only a record, and the batch goes on without this line.
        let _ = file.and_then(|mut file| writeln!(file, "{line}"));
    }

    /// An event of this type about the prompt at this place in the file.
    pub fn about(&self, kind: &str, index: usize) -> Event {
        let prompt = &self.plan.batch.prompts[index];
        let total = self.plan.batch.prompts.len();
        Event {
            prompt: Some(EventPrompt {
                id: prompt.id.clone(),
                label: prompt.label.clone(),
                index,
                total,
            }),
            ..Event::new(kind)
        }
    }

    pub fn event(&mut self, mut event: Event) {
        event.branch = self.plan.batch.branch_name.clone();
        event.project = self.plan.checkout.display().to_string();
        for text in [&mut event.reason, &mut event.message].into_iter().flatten() {
            *text = self.clean(text);
        }
        self.append("events.jsonl", &json!(event).to_string());
        if let Some(prompt) = event.prompt.as_ref().filter(|_| event.kind.starts_with("prompt.")) {
            let said = event
                .sha
                .iter()
                .chain(&event.reason)
                .map(|text| relay_protocol::one_line(text, 600))
                .collect::<Vec<_>>();
            self.append(
                "decisions.log",
                &format!("{} {} {} {}", event.ts, prompt.id, event.kind, said.join(" ")),
            );
        }
        self.events.push(event);
    }

    /// Tells the webhooks.
    pub fn notify(&self, text: &str) {
        if self.has_webhooks {
            let queued = self.webhooks.progress(&self.clean(text));
            self.webhooks.flush();
            let failing = self
                .webhooks
                .failing_sinks()
                .into_iter()
                .map(|(sink, why)| format!("{sink}: {why}"));
            let failing: Vec<String> =
                queued.err().map(|error| format!("{error:#}")).into_iter().chain(failing).collect();
            let outcome = if failing.is_empty() {
                "sent".into()
            } else {
                format!("not sent yet ({})", failing.join("; "))
            };
            self.append(
                "notifications.log",
                &format!(
                    "{} {outcome}: {}",
                    Event::new("").ts,
                    self.clean(text.lines().next().unwrap_or_default())
                ),
            );
        }
    }

    pub fn recovery(&self, name: &str) -> PathBuf {
        self.plan.home.join("recovery").join(&self.plan.batch.branch_name).join(name)
    }

    /// Writes `last-failure.md`, tells everyone, and closes the journal.
    pub fn halt(&mut self, halt: &Halt) -> Result<()> {
        let here = if self.plan.state_file.is_none() { " --continue" } else { "" };
        let command = |flag: &str| {
            format!("relay prompts {}{here} {flag}", shell_quote(&self.plan.file.to_string_lossy()))
                .trim_end()
                .to_owned()
        };
        let what = halt
            .at
            .map(|at| &self.plan.batch.prompts[at])
            .map(|prompt| format!(" at {} ({})", prompt.id, prompt.label));
        let headline = self.clean(&format!("Halted{}: {}", what.unwrap_or_default(), halt.why));
        let mut ways = halt.next.iter().map(|(what, flag)| (what, command(flag)));
        let first = ways.next().map(|(_, command)| command).unwrap_or_default();
        let diff = self.recovery("recovery.diff");
        let mut parts = vec![
            first.clone(),
            format!(
                "That is the command to run next, once this is dealt with:\n\n{}",
                fence(&headline)
            ),
        ];
        parts.extend(ways.map(|(what, command)| format!("Or, to {what}: `{command}`")));
        relay_home::remove_file(&diff)?;
        if !halt.diff.is_empty() {
            write_file(&diff, &halt.diff)?;
            parts.push(format!(
                "Its work has not landed. The next run carries on from it, and it is in {}",
                diff.display()
            ));
        }
        parts.extend(
            (!halt.report.is_empty())
                .then(|| format!("## The last attempt\n\n{}", fence(&self.clean(&halt.report)))),
        );
        parts.push(format!("The logs are in {}\n", self.dir.display()));
        let page = self.recovery("last-failure.md");
        write_file(&page, parts.join("\n\n").as_bytes())?;
        for kind in ["halt", "decision"] {
            let event = halt.at.map_or_else(|| Event::new(kind), |at| self.about(kind, at));
            self.event(Event {
                reason: Some(halt.why.clone()),
                message: Some(format!("Next: {first}")),
                ..event
            });
        }
        let last = fs::read_to_string(self.recovery("last-success.md")).unwrap_or_default();
        let last = last.lines().next().unwrap_or("Nothing is completed yet.");
        let tail = relay_protocol::one_line(&halt.report, 400);
        let text = format!("{headline}\nNext: {first}\nSee {}", page.display());
        self.notify(&format!("🛑 {text}\n{last}\n{tail}"));
        self.close();
        // The journal has the text, so a closed terminal loses nothing.
        let _ = crate::say(&relay_process::plain_text(&text));
        Ok(())
    }

    /// Delivers what is left, and pushes the events. A failure here never fails the run.
    pub fn close(&self) {
        self.webhooks.drain();
        if let (Some(url), Some(token)) =
            (&self.plan.batch.digest_url, &self.plan.batch.digest_token)
        {
            let outcome = push_events(url, token, &self.events)
                .unwrap_or_else(|error| format!("warning: {error:#}"));
            self.append(
                "notifications.log",
                &format!("{} {}", Event::new("").ts, self.clean(&outcome)),
            );
            // The journal has the text, so a closed terminal loses nothing.
            let _ = crate::say(&self.clean(&outcome));
        }
    }
}

/// Sends events to a digest service, and says what it answered.
pub(crate) fn push_events(url: &str, token: &str, events: &[Event]) -> Result<String> {
    const PATIENCE: Duration = Duration::from_secs(15);
    let request = Options::for_url(url, PATIENCE)
        .redirects(Redirects::SameOrigin)
        .client()?
        .post(url)
        .bearer_auth(token);
    let failed = "the events were not pushed; `relay digest push` tries again";
    let response =
        relay_http::send(request.json(&json!({"vendor": "overnight", "events": events})))
            .context(failed)?;
    let status = response.status();
    let reply: Value = serde_json::from_slice(
        &relay_http::read(response, 100_000, PATIENCE).context(failed)?.bytes,
    )
    .unwrap_or_default();
    ensure!(
        status.is_success(),
        "{failed}: {status} {}",
        relay_protocol::one_line(reply["cause"].as_str().unwrap_or_default(), 300)
    );
    Ok(format!(
        "The digest service took {} events.",
        reply["accepted"].as_u64().unwrap_or(events.len() as u64)
    ))
}
