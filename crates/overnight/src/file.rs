//! `prompts.json`.

use std::cell::RefCell;
use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::reader::{Object, with_plain_spaces};

/// The largest file that is read, in bytes.
pub const MAX_FILE: usize = 10_000_000;
/// The values of `merge_strategy`.
pub const STRATEGIES: [&str; 4] = ["none", "auto-squash", "auto-merge", "auto-rebase"];

/// The whole file, with its defaults filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    pub project_path: String,
    pub branch_name: String,
    pub base_branch: String,
    pub pr_title: String,
    pub pr_body: String,
    pub merge_strategy: String,
    pub default_model: Option<String>,
    pub discord_webhook_url: Option<String>,
    pub slack_webhook_url: Option<String>,
    pub digest_url: Option<String>,
    pub digest_token: Option<String>,
    pub wait_for_ci: bool,
    pub ci: Ci,
    pub prompts: Vec<Prompt>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ci {
    pub vercel: bool,
    pub github_checks: bool,
    pub strict_timeout: bool,
    pub timeout_seconds: u32,
    pub poll_seconds: u32,
    pub skip_grace_seconds: u32,
    pub fix_max_attempts: u32,
    pub fix_model: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Prompt {
    pub id: String,
    pub label: String,
    pub prompt: String,
    pub model: Option<String>,
    pub depends_on: Option<Vec<String>>,
    pub acceptance: Option<Vec<String>>,
}

impl Batch {
    /// With a warning for each key that is ignored.
    pub fn parse(text: &str) -> Result<(Self, Vec<String>)> {
        let value = serde_json::from_str(&with_plain_spaces(text.trim_start_matches('\u{feff}')))
            .context("it is not valid JSON")?;
        let warnings = RefCell::default();
        let batch = Self::read(Object::new("", value, &warnings)?, &warnings)?;
        Ok((batch, warnings.take()))
    }

    fn read(mut top: Object, warnings: &RefCell<Vec<String>>) -> Result<Self> {
        let mut ci =
            top.object("ci")?.map_or_else(|| Object::new("ci", json!({}), warnings), Ok)?;
        let mut digest = top.object("digest")?;
        let strategy = |value: &Value| {
            value.as_str().filter(|word| STRATEGIES.contains(word)).map(String::from)
        };
        let prompts = top.take("prompts", "a list of at least one prompt", |value| {
            value.as_array().filter(|list| !list.is_empty()).cloned()
        })?;
        let prompts = prompts.context("prompts is missing")?.into_iter().enumerate();
        let prompts = prompts
            .map(|(at, value)| {
                Prompt::read(Object::new(&format!("prompts[{at}]"), value, warnings)?)
            })
            .collect::<Result<Vec<_>>>()?;
        for (at, Prompt { id, .. }) in prompts.iter().enumerate() {
            let plain = id.starts_with(|c: char| c.is_ascii_alphanumeric())
                && id.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
            ensure!(
                plain && id.len() <= 200,
                "prompts[{at}].id, {id:?}, must be at most 200 letters, digits, dots, dashes and underscores, with a letter or digit first"
            );
            let first = prompts.iter().position(|other| other.id == *id).unwrap_or(at);
            ensure!(first == at, "prompts[{at}].id is a duplicate: prompts[{first}] is {id:?} too");
        }
        // The names of claude-runner, overnight-kit's ancestor, win over the new ones.
        Ok(Self {
            project_path: top.required("project_path")?,
            branch_name: top.branch("branch_name")?,
            base_branch: top.branch("base_branch")?,
            pr_title: top.required("pr_title")?,
            pr_body: top.text("pr_body")?.unwrap_or_default(),
            merge_strategy: top
                .take("merge_strategy", &format!("one of {}", STRATEGIES.join(", ")), strategy)?
                .unwrap_or_else(|| "none".into()),
            default_model: top.text("default_model")?,
            discord_webhook_url: top.text("discord_webhook_url")?,
            slack_webhook_url: top.text("slack_webhook_url")?,
            digest_url: digest.as_mut().map(|digest| digest.required("url")).transpose()?,
            digest_token: digest.as_mut().map(|digest| digest.text("token")).transpose()?.flatten(),
            wait_for_ci: top.flag("wait_for_vercel")?.or(top.flag("wait_for_ci")?).unwrap_or(true),
            ci: Ci {
                vercel: ci.flag("vercel")?.unwrap_or(true),
                github_checks: ci.flag("github_checks")?.unwrap_or(true),
                strict_timeout: ci.flag("strict_timeout")?.unwrap_or(false),
                timeout_seconds: ci.number("timeout_seconds", 1)?.unwrap_or(900),
                poll_seconds: ci.number("poll_seconds", 1)?.unwrap_or(10),
                skip_grace_seconds: top
                    .number("vercel_skip_grace_seconds", 0)?
                    .or(ci.number("skip_grace_seconds", 0)?)
                    .unwrap_or(120),
                fix_max_attempts: top
                    .number("vercel_fix_max_attempts", 0)?
                    .or(ci.number("fix_max_attempts", 0)?)
                    .unwrap_or(3),
                fix_model: top.text("vercel_fix_model")?.or(ci.text("fix_model")?),
            },
            prompts,
        })
    }
}

impl Prompt {
    fn read(mut keys: Object) -> Result<Self> {
        Ok(Self {
            id: keys.required("id")?,
            label: keys.required("label")?,
            prompt: keys.required("prompt")?,
            model: keys.text("model")?,
            depends_on: keys.texts("depends_on")?,
            acceptance: keys.texts("acceptance")?,
        })
    }

    /// What the agent is asked.
    pub fn text(&self) -> String {
        let criteria: String =
            self.acceptance.iter().flatten().map(|line| format!("\n- {line}")).collect();
        if criteria.is_empty() {
            self.prompt.clone()
        } else {
            format!("{}\n\nAcceptance criteria:{criteria}", self.prompt)
        }
    }

    /// As in the file, with its keys sorted.
    pub fn json(&self) -> BTreeMap<&'static str, Value> {
        let keys = [
            ("id", json!(self.id)),
            ("label", json!(self.label)),
            ("prompt", json!(self.prompt)),
            ("model", json!(self.model)),
            ("depends_on", json!(self.depends_on)),
            ("acceptance", json!(self.acceptance)),
        ];
        keys.into_iter().filter(|(_, value)| !value.is_null()).collect()
    }
}

/// SHA-256 of the prompts as compact JSON with sorted keys.
pub(crate) fn hash(prompts: &[Prompt]) -> String {
    let text = serde_json::to_string(&prompts.iter().map(Prompt::json).collect::<Vec<_>>())
        .unwrap_or_default();
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}
