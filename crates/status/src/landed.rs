//! What the changes that have landed still ask of the owner.

use relay_config::Deliver;
use relay_paperwork::{Place, Places};
use relay_project::Project;
use relay_protocol::{Brief, Reason};
use serde::Serialize;

/// The integration branch, while it has changes that the base lacks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RollUp {
    pub branch: String,
    pub base: String,
    /// The commands that merge it.
    pub next: String,
}

impl RollUp {
    pub(crate) fn of(project: &Project, places: &Places) -> Option<Self> {
        let branch = project.config.integration_branch.clone();
        let base = project.base.clone();
        let quote = |text: &str| relay_process::shell_quote(text);
        let next = match &project.clone.remote().name {
            Some(remote) => format!(
                "git switch {} && git pull && git merge {} && git push",
                quote(&base),
                quote(&format!("{remote}/{branch}"))
            ),
            None => format!("git switch {} && git merge {}", quote(&base), quote(&branch)),
        };
        places.has_roll_up().then_some(Self { branch, base, next })
    }
}

/// Whether a change landed with a doubt that the owner has yet to deal with. A decision about it
/// does that, and so does merging the roll-up that has it.
pub fn needs_a_look(project: &Project, places: Option<&Places>, brief: &Brief) -> bool {
    let was_rolled_up = || {
        let place = places.zip(brief.ledger.merged.as_ref());
        let place = place.and_then(|(places, landing)| places.of_landing(landing).ok());
        project.config.deliver == Deliver::Integrate && place == Some(Place::Base)
    };
    brief.reason().is_some_and(Reason::is_doubtful) && !was_rolled_up()
}
