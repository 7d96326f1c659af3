//! Other tools' records: Claude Code's and Codex's transcripts, and overnight-kit's events. Each is
//! a line of JSON at a time.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use relay_agent::{Usage, estimate};
use relay_overnight::Event;
use relay_protocol::one_line;
use serde_json::{Value, json};

use crate::{Digest, Item, Moment};

/// What one transcript shows for the time that the digest covers.
#[derive(Default)]
struct Session {
    vendor: &'static str,
    folder: String,
    asked: String,
    said: String,
    last: Option<DateTime<Utc>>,
    /// By message, since Claude Code repeats a message's usage with each of its blocks.
    usage: HashMap<String, Usage>,
}

impl Digest {
    /// Takes in a file, or each `.jsonl` below a folder. Sessions that ran below `own` are Relay's,
    /// and counted already.
    pub fn import(&mut self, path: &Path, own: &[PathBuf]) -> Result<()> {
        let mut events = Vec::new();
        if path.metadata()?.is_dir() {
            for file in recent_files(path, self.since) {
                self.import_file(&file, own, &mut events)?;
            }
        } else {
            ensure!(
                self.import_file(path, own, &mut events)?,
                "it is no transcript of Claude Code or Codex, and holds no events of overnight-kit"
            );
        }
        events.sort_by(|a, b| a.ts.cmp(&b.ts));
        events.into_iter().for_each(|event| self.add_event(event));
        self.timeline.sort_by_key(|moment| moment.time);
        Ok(())
    }

    /// Says whether any line was of a known kind.
    fn import_file(
        &mut self,
        file: &Path,
        own: &[PathBuf],
        events: &mut Vec<Event>,
    ) -> Result<bool> {
        let mut session = Session::default();
        let before = events.len();
        for line in BufReader::new(File::open(file)?).split(b'\n') {
            let Ok(line) = serde_json::from_str::<Value>(
                String::from_utf8_lossy(&line?).trim_start_matches('\u{feff}'),
            ) else {
                continue;
            };
            match line["ts"].is_string() {
                true => events.extend(serde_json::from_value(line).ok()),
                false => session.read(&line, self.since),
            }
        }
        let Session { vendor, folder, asked, said, last, usage } = session;
        let is_relays_own = own.iter().any(|home| Path::new(&folder).starts_with(home));
        if let Some(time) = last
            && !is_relays_own
        {
            let source = format!("{vendor} in {}", name_of(&folder));
            let usd = usage.values().fold(0.0, |sum, usage| sum + usage.usd);
            let title = one_line(&asked, 100);
            let ending = said.trim().lines().last().unwrap_or_default();
            let item = Item {
                source: source.clone(),
                kind: "session",
                title,
                detail: one_line(ending, 300),
                usd: Some(usd),
                ..Item::default()
            };
            if ending.ends_with(['?', '？']) {
                self.needs_you.push(Item { kind: "question", usd: None, ..item.clone() });
            }
            self.timeline.push(Moment {
                time,
                source: source.clone(),
                brief: None,
                kind: "session".into(),
                text: item.title.clone(),
            });
            self.add_source(&source);
            self.sessions.push(item);
            self.usd += usd;
            self.estimated = true;
        }
        Ok(!vendor.is_empty() || events.len() > before)
    }

    fn add_event(&mut self, event: Event) {
        let Some(time) = event.ts.parse().ok().filter(|time| *time >= self.since) else { return };
        let source = format!("{} {}", name_of(&event.project), event.branch);
        let (brief, label) = event.prompt.map(|prompt| (prompt.id, prompt.label)).unzip();
        let said = |texts: &[&Option<String>]| {
            one_line(&texts.iter().copied().flatten().cloned().collect::<Vec<_>>().join(" "), 400)
        };
        let title = one_line(label.as_deref().unwrap_or(&event.branch), 100);
        let item = |kind, detail| Item {
            source: source.clone(),
            kind,
            brief: brief.clone(),
            title: title.clone(),
            detail,
            ..Item::default()
        };
        // A later run replaces an earlier run's halt, and a merge replaces its open pull request.
        let settled: &[&str] = match event.kind.as_str() {
            "batch.start" | "halt" => &["halt", "question"],
            "pr.automerge" | "pr.opened" => &["merge"],
            _ => &[],
        };
        self.needs_you.retain(|need| need.source != source || !settled.contains(&need.kind));
        let halted = self.needs_you.iter().any(|need| need.source == source && need.kind == "halt");
        match event.kind.as_str() {
            "prompt.commit" => self.shipped.push(item("shipped", said(&[&event.sha]))),
            "halt" => self.needs_you.push(item("halt", said(&[&event.reason, &event.message]))),
            "decision" if !halted => {
                self.needs_you.push(item("question", said(&[&event.reason, &event.message])))
            }
            "pr.opened" => self.needs_you.push(item("merge", said(&[&event.url]))),
            _ => {}
        }
        self.add_source(&source);
        self.timeline.push(Moment {
            time,
            text: format!("{} {}", event.kind, said(&[&event.reason])),
            source,
            brief,
            kind: event.kind,
        });
    }
}

impl Session {
    fn read(&mut self, line: &Value, since: DateTime<Utc>) {
        let message = &line["message"];
        let payload = &line["payload"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let words = |content: &Value| {
            content.as_array().map_or_else(
                || text(content),
                |blocks| blocks.iter().map(|block| text(&block["text"])).collect(),
            )
        };
        let time =
            text(&line["timestamp"]).parse::<DateTime<Utc>>().ok().filter(|time| *time >= since);
        let kind = text(&line["type"]);
        let role = text(if payload.is_null() { &message["role"] } else { &payload["role"] });
        let (vendor, folder, said) = match kind.as_str() {
            "user" | "assistant" if line["sessionId"].is_string() => {
                ("Claude Code", &line["cwd"], words(&message["content"]))
            }
            "session_meta" | "response_item" | "event_msg" => {
                ("Codex", &payload["cwd"], words(&payload["content"]))
            }
            _ => return,
        };
        self.vendor = vendor;
        if self.folder.is_empty() {
            self.folder = text(folder);
        }
        // Both tools send their own context as user messages. Skip those to find what the person
        // asked.
        if role == "user"
            && self.asked.is_empty()
            && !said.starts_with('<')
            && !said.starts_with("# AGENTS.md")
        {
            self.asked = said;
        } else if role == "assistant" && !said.is_empty() && line["isSidechain"] != true {
            self.said = said;
        }
        self.last = time.or(self.last);
        if time.is_some() && message["usage"].is_object() {
            self.usage.insert(text(&message["id"]), estimate(message, 0));
        } else if let (Some(_), Some(tokens)) =
            (time, payload["info"]["last_token_usage"].as_object())
        {
            let count = |name: &str| tokens.get(name).and_then(Value::as_u64).unwrap_or(0);
            let usage = json!({"input_tokens": count("input_tokens").saturating_sub(count("cached_input_tokens")),
                               "cache_read_input_tokens": count("cached_input_tokens"), "output_tokens": count("output_tokens")});
            self.usage.insert(
                payload["info"]["total_token_usage"].to_string(),
                estimate(&json!({ "usage": usage }), 0),
            );
        }
    }
}

fn name_of(path: &str) -> String {
    one_line(path.trim_end_matches('/').rsplit('/').next().unwrap_or_default(), 60)
}

/// The `.jsonl` files below `dir` that changed since `since`. Links are not followed.
fn recent_files(dir: &Path, since: DateTime<Utc>) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let Ok(about) = entry.metadata() else { continue };
        let path = entry.path();
        if about.is_dir() {
            files.extend(recent_files(&path, since));
        } else if about.is_file()
            && path.extension().is_some_and(|kind| kind == "jsonl")
            && about.modified().is_ok_and(|at| DateTime::<Utc>::from(at) >= since)
        {
            files.push(path);
        }
    }
    files.sort();
    files
}
