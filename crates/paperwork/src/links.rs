//! Where a person can look at a brief.

use relay_project::Project;
use relay_protocol::{Brief, Slot, one_line};

/// How the `Source` of a brief that was made from an issue starts. The number follows.
pub const ISSUE_SOURCE: &str = "issue ";

/// The number of the issue that a brief's `Source` names.
pub fn issue_number(source: &str) -> Option<u64> {
    source.strip_prefix(ISSUE_SOURCE)?.parse().ok()
}

/// The brief's pages on the forge, each with its name: the pull request, then the issue.
pub fn forge_links(project: &Project, brief: &Brief) -> Vec<(String, String)> {
    let Some(forge) = &project.forge else { return Vec::new() };
    let pull = brief.ledger.pr.map(|it| (format!("Pull request #{it}"), forge.pull_page(it)));
    let issue = brief.ledger.source.as_ref().and_then(|source| issue_number(&source.path));
    pull.into_iter().chain(issue.map(|it| (format!("Issue #{it}"), forge.issue_page(it)))).collect()
}

/// The best address for an alert: on the forge, or else on the page of `relay web`.
pub fn link(project: &Project, brief: &Brief) -> Option<String> {
    let on_forge = forge_links(project, brief).into_iter().next().map(|(_, address)| address);
    on_forge
        .or_else(|| Some(format!("{}/brief/{}", project.home.page_address()?, brief.id.as_ref()?)))
}

/// The lines that an alert about the change in the slot ends with: its title, and a link.
pub fn about_slot(project: &Project, slot: &Slot) -> String {
    let Some(id) = &slot.brief else { return String::new() };
    let mut brief = Brief::default();
    brief.id = Some(id.clone());
    brief.ledger.pr = slot.pr;
    let look = link(project, &brief).unwrap_or_else(|| format!("`relay show {id}` has the rest."));
    format!("\n#{id} is \"{}\". {look}", one_line(&slot.title, 80))
}
