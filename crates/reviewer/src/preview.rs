//! Finds the deploy preview of the exact commit, and a deployed site to compare it with.

use anyhow::Result;
use relay_config::Preview as Source;
use relay_forge::Forge;
use relay_git::short;
use relay_host::{Preview, PreviewAccess, check_access, reported_preview};
use relay_paperwork::{Papers, product};
use relay_pr_gate::Candidate;
use relay_probe::Place;
use relay_protocol::one_line;

use crate::workspace::ReviewWorkspace;
use crate::{NoResult, ReviewResult};

/// A site that someone else serves, and the cookies that let the browser in.
#[derive(Clone, Debug)]
pub(crate) struct Deployed {
    pub url: String,
    pub cookies: Vec<(String, String)>,
}

/// What the review has by way of a preview.
#[derive(Clone, Debug)]
pub(crate) enum PreviewLookup {
    NotWanted,
    Ready(Deployed),
    /// Its build failed.
    Failed(String),
    /// There is none to look at, through no fault of the change.
    Missing(String),
}

/// Waits, pass by pass, until the preview is there or `review.preview_timeout` has passed.
pub(crate) fn find(
    workspace: &ReviewWorkspace,
    papers: &Papers,
    candidate: &Candidate,
) -> ReviewResult<PreviewLookup> {
    let project = workspace.context.project;
    let commit = &candidate.change;
    let preview = match (&project.config.review.preview, &project.host) {
        (Some(Source::Pattern(pattern)), _) => {
            by_pattern(project.forge.as_ref(), pattern, papers, commit)?
        }
        (Some(Source::Host), Some(host)) => host.preview(commit)?,
        _ => return Ok(PreviewLookup::NotWanted),
    };
    if preview == Preview::Unknown
        && let Some(host) = project.host.as_ref().filter(|_| papers.slot.pr.is_some())
        && let Some(why) = host.no_previews_into(project.target())?
    {
        return Ok(PreviewLookup::Missing(why));
    }
    let awaited = match preview {
        Preview::Failed(why) => return Ok(PreviewLookup::Failed(one_line(&why, 400))),
        Preview::NotBuilt(why) => return Ok(PreviewLookup::Missing(one_line(&why, 400))),
        Preview::Awaited | Preview::Unknown => "the host has not built it".into(),
        Preview::Ready(url) if !url.starts_with("http") => {
            return Ok(PreviewLookup::Missing("its host names no address".into()));
        }
        Preview::Ready(url) => match check_access(&project.config, &url)? {
            PreviewAccess::Open(cookies) => {
                return Ok(PreviewLookup::Ready(Deployed { url, cookies }));
            }
            // The owner's own cookies may open it.
            PreviewAccess::Locked(_) if project.config.review.storage.is_some() => {
                return Ok(PreviewLookup::Ready(Deployed { url, cookies: Vec::new() }));
            }
            PreviewAccess::Locked(how) => {
                return Ok(PreviewLookup::Missing(format!(
                    "{url} is protected ({how}); see docs/forges.md"
                )));
            }
            PreviewAccess::Shut(how) => format!("nothing is served at {url} ({how})"),
        },
    };
    if relay_pr_gate::waited(project, papers, commit)? < project.config.review.preview_timeout {
        return Err(NoResult::poll_again(
            project.config.poll,
            format!("#{} waits for the preview of {}", workspace.id, short(commit)),
        ));
    }
    Ok(PreviewLookup::Missing(format!("`review.preview_timeout` has passed, and {awaited}")))
}

fn by_pattern(
    forge: Option<&Forge>,
    pattern: &str,
    papers: &Papers,
    commit: &str,
) -> Result<Preview> {
    let branch = papers
        .slot
        .branch
        .clone()
        .unwrap_or_default()
        .to_lowercase()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let pr = papers.slot.pr.map(|number| number.to_string()).unwrap_or_default();
    let places = [
        ("{pr}", pr.as_str()),
        ("{branch}", &branch),
        ("{commit}", commit),
        ("{short}", &commit[..7]),
    ];
    let address = places
        .into_iter()
        .fold(pattern.to_owned(), |address, (place, value)| address.replace(place, value));
    if pattern.contains("{commit}") || pattern.contains("{short}") {
        return Ok(Preview::Ready(address));
    }
    // Such an address moves with each push. Only the host's status on this commit says that it
    // shows this one.
    Ok(match forge.map(|forge| reported_preview(forge, commit)).transpose()? {
        Some(Preview::Ready(_)) => Preview::Ready(address),
        Some(other) => other,
        None => Preview::NotBuilt(
            "with no forge, only an address with {commit} or {short} shows which commit it serves"
                .into(),
        ),
    })
}

/// A deployed site that serves the target's product: production, or else the host's build of the
/// target's tip.
pub(crate) fn control(
    workspace: &ReviewWorkspace,
    candidate: &Candidate,
) -> Result<Option<Deployed>> {
    let project = workspace.context.project;
    let review = &workspace.context.project.config.review;
    // The secret that opens previews is not for production.
    if let Some(url) = review.production.clone()
        && serves(workspace, &candidate.before)?
    {
        return Ok(Some(Deployed { url, cookies: Vec::new() }));
    }
    let host = project.host.as_ref().filter(|_| review.preview == Some(Source::Host));
    let Some(Preview::Ready(url)) = host.map(|host| host.preview(&candidate.target)).transpose()?
    else {
        return Ok(None);
    };
    Ok(match check_access(&project.config, &url)? {
        PreviewAccess::Open(cookies) => Some(Deployed { url, cookies }),
        PreviewAccess::Locked(_) | PreviewAccess::Shut(_) => None,
    })
}

/// Whether production is known to serve this product.
fn serves(workspace: &ReviewWorkspace, tree: &str) -> Result<bool> {
    let project = workspace.context.project;
    let git = workspace.context.project.git();
    let place = Place {
        dir: project.checkout.clone(),
        marker: project.marker("review"),
        env: project.config.command_env(),
    };
    let source = project.config.canary.revision.clone().unwrap_or(relay_config::Revision::Host);
    let ids = relay_probe::revision(&source, project.host.as_deref(), &place, &|| {
        workspace.context.interrupted()
    });
    let live = ids.unwrap_or_default().iter().find_map(|id| git.commit_id(id).ok()?);
    Ok(live.map(|live| product(git, &live)).transpose()?.as_deref() == Some(tree))
}
