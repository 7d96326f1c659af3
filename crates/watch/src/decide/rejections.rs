//! Files rejected briefs, blocks those that wait for one, and says where stopped work can be seen.

use std::collections::HashSet;

use relay_build::SAVED;
use relay_protocol::{BriefId, Reason, Status, section};

use crate::plan::PassPlan;
use crate::world::World;

pub(crate) fn follow(world: &World, plan: &mut PassPlan) {
    for id in &plan.ids() {
        let is_rejected = plan.brief(id).is_rejected();
        if is_rejected && world.wound_up.contains(id) {
            let brief = plan.brief_mut(id);
            let sentence = format!("its follow-up was rejected {}", brief.status.reason());
            brief.drop_follow_up(&sentence, world.now);
            let text = format!("is {}", brief.status_line());
            plan.add_event("rejected", id, text);
        } else if !is_rejected {
            follow_blockers(world, plan, id);
        }
    }
}

fn follow_blockers(world: &World, plan: &mut PassPlan, id: &BriefId) {
    let brief = plan.brief(id);
    let rejected = brief.blocked_by.iter().find_map(|blocker| match plan.find(blocker) {
        Some(item) => {
            let is_given_up = item.brief.is_rejected() && !item.brief.is_follow_up();
            is_given_up.then(|| (blocker, item.brief.status.reason()))
        }
        None => world.rejected.get(blocker).map(|why| (blocker, why.as_str())),
    });
    match rejected {
        Some((blocker, why)) if brief.status == Status::Open && !plan.holds_slot(id) => {
            let sentence = format!(
                "its blocker #{blocker} is REJECTED ({why}); retry that, or take it out of Blocked-by"
            );
            plan.end(id, Reason::BlockerRejected, &sentence.replace(" ()", ""), world.now);
        }
        None if brief.reason() == Some(Reason::BlockerRejected) => {
            plan.brief_mut(id).resume();
            plan.add_event("reopened", id, "is open again, since no blocker of it is rejected");
        }
        _ => {}
    }
}

/// Keeps the `Its work` section of each brief that Relay has just blocked or is filing as rejected.
pub(crate) fn locate_work(world: &World, plan: &mut PassPlan) {
    let with_news: HashSet<BriefId> = plan.events.iter().map(|event| event.id.clone()).collect();
    for id in &plan.ids() {
        let has_news = with_news.contains(id);
        let brief = plan.brief_mut(id);
        match (&brief.status, &brief.ledger.branch) {
            (Status::Blocked(_), Some(branch)) if has_news => {
                let mut places = Vec::new();
                if world.saved_work.contains(id) {
                    let machine = &world.machine;
                    places.push(format!("Relay's clone on {machine} keeps it as {SAVED}{branch}."));
                }
                places.push(match world.branches.contains_key(branch) {
                    true => format!("What passed a build is on the branch {branch}."),
                    false => format!("The remote has no branch {branch}."),
                });
                let text = format!("{} `relay diff {id}` shows it.", places.join(" "));
                brief.record.set(section::WORK, text);
            }
            (Status::Blocked(_), _) => {}
            _ => brief.record.remove(section::WORK),
        }
    }
}
