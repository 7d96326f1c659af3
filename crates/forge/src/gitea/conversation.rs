//! What Gitea shows of review comments and of an issue's history, and how it takes pictures.

use anyhow::Result;
use serde_json::Value;

use crate::{Forge, Issue, IssueAct, IssueEvent, ReviewComment, items, text, time};

pub(super) fn review_comments(forge: &Forge, pull: u64) -> Result<Vec<ReviewComment>> {
    let has_comments = |review: &&Value| {
        review["comments_count"].as_u64() > Some(0) && review["state"] != "PENDING"
    };
    let mut found = Vec::new();
    let mut resolved = Vec::new();
    for review in forge.reviews(pull)?.iter().filter(has_comments) {
        let path = ["pulls", &pull.to_string(), "reviews", &review["id"].to_string(), "comments"];
        for comment in items(&forge.api()?.get(&forge.url(&path, &[]))?) {
            // A line that the change removes has only the second.
            let lines = [&comment["position"], &comment["original_position"]];
            let read = ReviewComment {
                review: review["id"].as_u64(),
                author: text(&comment["user"]["login"]),
                path: text(&comment["path"]),
                line: lines.into_iter().filter_map(Value::as_u64).find(|line| *line > 0),
                body: text(&comment["body"]),
            };
            if comment["resolver"].is_object() {
                resolved.push((read.path.clone(), read.line));
            }
            found.push(read);
        }
    }
    // Only the first comment of a thread is marked as resolved.
    found.retain(|comment| !resolved.contains(&(comment.path.clone(), comment.line)));
    Ok(found)
}

pub(super) fn issue_events(forge: &Forge, issue: &Issue) -> Result<Vec<IssueEvent>> {
    let event = |event: &Value| {
        let act = match event["type"].as_str()? {
            // The body is empty where the label was taken off.
            "label" if event["body"] == "1" => IssueAct::Labelled(text(&event["label"]["name"])),
            "change_title" => IssueAct::Retitled,
            "close" => IssueAct::Closed,
            _ => return None,
        };
        let actor = text(&event["user"]["login"]);
        Some(IssueEvent { at: time(&event["created_at"])?, actor, act })
    };
    // Asked for by pages, the timeline gives no sign of a next one. Without pages it is whole.
    let url = forge.url(&["issues", &issue.number.to_string(), "timeline"], &[]);
    let timeline = forge.api()?.get(&url)?;
    // The API does not show edits of the text. Any change may have been one, and besides those who
    // may write, only the author can have made it.
    let edit = IssueEvent { at: issue.updated, actor: issue.author.clone(), act: IssueAct::Edited };
    Ok(items(&timeline).filter_map(event).chain([edit]).collect())
}

pub(super) fn attach_picture(forge: &Forge, pull: u64, name: &str, png: &[u8]) -> Result<String> {
    let api = forge.api()?;
    let url = forge.url(&["issues", &pull.to_string(), "assets"], &[]);
    let attached = items(&api.get(&url)?).find(|asset| asset["name"] == name).cloned();
    let asset = match attached {
        Some(asset) => asset,
        None => api.json(&url, &api.upload(&url, "attachment", name, png)?)?,
    };
    Ok(text(&asset["browser_download_url"]))
}
