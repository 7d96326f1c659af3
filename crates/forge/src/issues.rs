//! Issues, and who labelled and edited them.

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use relay_http::Method;
use serde_json::{Value, json};

use crate::{Forge, items, text, time};

/// An issue as the forge last showed it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Issue {
    pub number: u64,
    pub is_open: bool,
    pub title: String,
    pub body: String,
    pub author: String,
    pub labels: Vec<String>,
    /// When anything about it last changed.
    pub updated: DateTime<Utc>,
}

/// Something that a person did to an issue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IssueEvent {
    pub at: DateTime<Utc>,
    /// Empty for a deleted account.
    pub actor: String,
    pub act: IssueAct,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IssueAct {
    Labelled(String),
    Retitled,
    /// Its text was edited, or on a forge that does not say so, may have been.
    Edited,
    Closed,
}

impl Issue {
    pub fn has_label(&self, label: &str) -> bool {
        self.labels.iter().any(|name| name.eq_ignore_ascii_case(label))
    }

    fn read(issue: &Value) -> Option<Self> {
        Some(Self {
            number: issue["number"].as_u64()?,
            is_open: issue["state"] == "open",
            title: text(&issue["title"]),
            body: text(&issue["body"]).replace("\r\n", "\n"),
            author: text(&issue["user"]["login"]),
            labels: items(&issue["labels"]).map(|label| text(&label["name"])).collect(),
            updated: time(&issue["updated_at"])?,
        })
    }
}

impl Forge {
    /// The open issues that have this label, oldest first.
    pub fn labelled_issues(&self, label: &str) -> Result<Vec<Issue>> {
        let listed = self.list(&["issues"], &[("state", "open"), ("labels", label)], "")?;
        let mut issues = Vec::new();
        for issue in listed.iter().filter(|issue| issue["pull_request"].is_null()) {
            issues.push(Issue::read(issue).with_context(|| self.unknown_form())?);
        }
        // For a label that does not exist, Gitea lists every issue.
        issues.retain(|issue| issue.has_label(label));
        issues.sort_by_key(|issue| issue.number);
        Ok(issues)
    }

    /// `None` if it has been deleted.
    pub fn issue(&self, number: u64) -> Result<Option<Issue>> {
        let api = self.api()?;
        let url = self.url(&["issues", &number.to_string()], &[]);
        let answer = api.read(&url)?;
        if matches!(answer.status, 404 | 410) {
            // A repository that the token may not see gives a 404 too.
            return self.repository().map(|_| None);
        }
        Issue::read(&api.json(&url, &answer)?).with_context(|| self.unknown_form()).map(Some)
    }

    /// What has been done to the issue, oldest first.
    pub fn issue_events(&self, issue: &Issue) -> Result<Vec<IssueEvent>> {
        let mut events = self.backend().issue_events(self, issue)?;
        events.sort_by_key(|event| event.at);
        Ok(events)
    }

    pub fn close_issue(&self, number: u64) -> Result<()> {
        let api = self.api()?;
        let url = self.url(&["issues", &number.to_string()], &[]);
        api.json(&url, &api.send(Method::PATCH, &url, Some(&json!({"state": "closed"})))?).map(drop)
    }

    fn unknown_form(&self) -> String {
        format!("{} shows an issue in a form that Relay does not know; check `forge`", self.name())
    }
}
