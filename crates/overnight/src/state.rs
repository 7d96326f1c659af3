//! `state/<branch>.json`.

use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::file::hash;
use crate::{Prompt, event};

/// How far a batch has got.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BatchState {
    pub branch_name: String,
    #[serde(default)]
    pub prompts_file: String,
    pub prompts_hash: String,
    #[serde(default)]
    pub completed_prefix_hash: Option<String>,
    /// `in_progress`, `halted` or `completed`.
    pub status: String,
    #[serde(default)]
    pub last_completed_id: Option<String>,
    pub last_completed_index: i64,
    #[serde(default)]
    pub timestamp: String,
    pub completions: Vec<Completion>,
}

/// What came of one prompt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Completion {
    pub id: String,
    pub index: usize,
    /// `completed` or `failed`.
    pub status: String,
    #[serde(default)]
    pub sha: Option<String>,
    /// `commit`, `noop`, `skip-current` and so on.
    #[serde(default)]
    pub kind: String,
    /// `ci_status`, `ci_fix_attempts`, and Relay's `flagged`.
    #[serde(flatten)]
    pub more: Map<String, Value>,
}

impl Completion {
    pub fn is_completed(&self) -> bool {
        self.status == "completed"
    }
}

impl BatchState {
    pub fn completed(&self, id: &str) -> Option<&Completion> {
        self.completions.iter().find(|done| done.id == id && done.is_completed())
    }

    /// Replaces what is recorded of that prompt.
    pub fn record(&mut self, completion: Completion) {
        self.completions.retain(|old| old.id != completion.id);
        self.completions.push(completion);
    }

    /// Brings all that follows from the completions up to date.
    pub fn refresh(&mut self, prompts: &[Prompt], status: &str) {
        for completion in &mut self.completions {
            completion.index = prompts
                .iter()
                .position(|prompt| prompt.id == completion.id)
                .unwrap_or(completion.index);
        }
        self.completions.sort_by_key(|completion| completion.index);
        let last = prompts.iter().rposition(|prompt| self.completed(&prompt.id).is_some());
        self.last_completed_id = last.map(|at| prompts[at].id.clone());
        self.last_completed_index = last.map_or(-1, |at| at as i64);
        self.completed_prefix_hash = Some(hash(&prompts[..last.map_or(0, |at| at + 1)]));
        self.prompts_hash = hash(prompts);
        self.status = status.into();
        self.timestamp = event::stamp(Utc::now());
    }
}
