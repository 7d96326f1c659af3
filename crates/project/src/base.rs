//! Which branch is the base, where the settings do not say.

use std::time::Duration;

use anyhow::{Context, Result};
use relay_clone::Remote;
use relay_git::{Git, Limit};

const USUAL: [&str; 3] = ["main", "master", "trunk"];

/// The remote's default branch. The remote is asked only if the checkout leaves room for doubt.
pub fn default_branch(checkout: &Git, remote: &Remote) -> Result<String> {
    let prefix = remote
        .name
        .as_ref()
        .map_or("refs/heads/".to_owned(), |name| format!("refs/remotes/{name}/"));
    let head = checkout.ask(&["symbolic-ref", "--quiet", &format!("{prefix}HEAD")])?;
    if let Some(branch) = head.as_deref().and_then(|head| head.strip_prefix(&prefix)) {
        return Ok(branch.into());
    }
    let known: Vec<String> =
        checkout.refs(&prefix)?.into_keys().filter(|name| !name.starts_with("relay/")).collect();
    if let [only] = &known[..] {
        return Ok(only.clone());
    }
    let usual =
        USUAL.into_iter().find(|name| known.iter().any(|known| known == name)).map(str::to_owned);
    let found = if remote.is_checkout() { usual } else { ask_remote(checkout, remote).or(usual) };
    found
        .or(checkout.current_branch()?)
        .context("cannot tell which branch is the base\nhint: set `base` in relay.yaml")
}

fn ask_remote(checkout: &Git, remote: &Remote) -> Option<String> {
    let limit = Limit { timeout: Duration::from_secs(10), cancel: &|| false };
    let answer =
        checkout.within(&["ls-remote", "--symref", "--", &remote.url, "HEAD"], limit).ok()?.text();
    Some(answer.strip_prefix("ref: refs/heads/")?.split_once('\t')?.0.to_owned())
}
