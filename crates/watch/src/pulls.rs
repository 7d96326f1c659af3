//! Keeps up with the pull requests of the briefs in the queue.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use anyhow::Result;
use relay_forge::{Pull, PullState};
use relay_git::Oid;
use relay_intake::Item;
use relay_paperwork::product;
use relay_protocol::Status;
use relay_role::PassContext;

/// The forge's last answer for each pull request, so that it is asked once a poll and not on each
/// file event.
#[derive(Debug, Default)]
pub(crate) struct PullCache(HashMap<u64, CachedPull>);

#[derive(Debug)]
struct CachedPull {
    at: Instant,
    /// The brief's status, its branch's tip and the target's product at that time.
    about: (Status, Option<Oid>, Oid),
    pull: Option<Pull>,
}

impl PullCache {
    /// Returns the briefs' pull requests by number. `None` stands for one that does not exist.
    pub fn look(
        &mut self,
        context: &PassContext,
        items: &[Item],
    ) -> Result<BTreeMap<u64, Option<Pull>>> {
        let project = context.project;
        let mut pulls = BTreeMap::new();
        let Some(forge) = project.forge.as_ref() else { return Ok(pulls) };
        let branches = project.clone.branches()?;
        let target = product(project.git(), &project.target_tip()?)?;
        for brief in
            items.iter().map(|item| &item.brief).filter(|brief| brief.status != Status::Draft)
        {
            let Some(number) = brief.target_pr.or(brief.ledger.pr) else { continue };
            let tip = brief.ledger.branch.as_ref().and_then(|branch| branches.get(branch)).cloned();
            let about = (brief.status.clone(), tip, target.clone());
            if self.0.get(&number).is_none_or(|asked| {
                asked.about != about || asked.at.elapsed() >= project.config.poll
            }) {
                context.doing(&format!("asking {} about pull request {number}", forge.name()));
                let pull = forge.pull(number)?;
                let newest =
                    pull.as_ref().filter(|pull| !pull.fork).and_then(|pull| match &pull.state {
                        PullState::Merged(commit) => Some(commit),
                        PullState::Open => Some(&pull.head),
                        PullState::Closed => None,
                    });
                if newest.map(|commit| project.git().commit_id(commit)).transpose()? == Some(None) {
                    context.fetch()?;
                }
                self.0.insert(number, CachedPull { at: Instant::now(), about, pull });
            }
            pulls.insert(number, self.0[&number].pull.clone());
        }
        self.0.retain(|number, _| pulls.contains_key(number));
        Ok(pulls)
    }
}
