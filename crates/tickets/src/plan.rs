//! Which tickets of a feature can run, and why each of the others cannot. No I/O.

use relay_protocol::{BlockerFault, BriefId, blocker_faults};

use crate::{Blocker, Feature, Ticket, blockers};

/// A ticket and its place in the graph.
#[derive(Clone, Debug)]
pub struct Step {
    pub ticket: Ticket,
    pub blockers: Vec<Blocker>,
    pub verdict: TicketOutlook,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TicketOutlook {
    Done,
    /// Its status does not ask for an agent.
    NotReady,
    /// It runs once these have landed. `depth` is the length of the longest chain before it.
    Runs {
        after: Vec<BriefId>,
        depth: usize,
    },
    /// No run can get to it, for this reason.
    Waits(String),
}

/// A step for each ticket of `home`. `all` holds every feature, and `ready` is the status that asks
/// for an agent.
pub fn plan(home: &Feature, all: &[Feature], ready: &str) -> Vec<Step> {
    let blockers: Vec<Vec<Blocker>> =
        home.tickets.iter().map(|ticket| blockers::of(ticket, home, all)).collect();
    let first = |ticket: &Ticket| match home
        .tickets
        .iter()
        .find(|twin| twin.id == ticket.id && twin.stem != ticket.stem)
    {
        _ if ticket.is_done() => Some(TicketOutlook::Done),
        _ if ticket.status != ready => Some(TicketOutlook::NotReady),
        twin => twin.map(|twin| {
            TicketOutlook::Waits(format!("{}.md has the same number; renumber one", twin.stem))
        }),
    };
    let mut verdicts: Vec<Option<TicketOutlook>> = home.tickets.iter().map(first).collect();
    loop {
        let mut open = (0..verdicts.len()).filter(|at| verdicts[*at].is_none());
        let Some((at, verdict)) =
            open.find_map(|at| Some((at, judge(&blockers[at], &verdicts, home, all)?)))
        else {
            break;
        };
        verdicts[at] = Some(verdict);
    }
    // What is left is in a circle, or behind one.
    let own = |blocker: &Blocker| BriefId::parse(&blocker.to_string());
    let left = (0..verdicts.len()).filter(|at| verdicts[*at].is_none());
    let left: Vec<_> = left
        .map(|at| (home.tickets[at].id.clone(), blockers[at].iter().filter_map(own).collect()))
        .collect();
    let faults = blocker_faults(
        &left,
        &home.tickets.iter().map(|ticket| ticket.id.clone()).collect::<Vec<_>>(),
    );
    let circular = |ticket: &Ticket| match faults.iter().find(|(id, _)| *id == ticket.id) {
        Some((_, fault @ BlockerFault::Circular(_))) => {
            TicketOutlook::Waits(fault.to_string().replace('#', ""))
        }
        _ => TicketOutlook::Waits("it is behind tickets that block each other".into()),
    };
    let steps = home.tickets.iter().zip(blockers).zip(verdicts);
    steps
        .map(|((ticket, blockers), verdict)| Step {
            verdict: verdict.unwrap_or_else(|| circular(ticket)),
            ticket: ticket.clone(),
            blockers,
        })
        .collect()
}

/// `None` while a blocker has no verdict yet.
fn judge(
    blockers: &[Blocker],
    verdicts: &[Option<TicketOutlook>],
    home: &Feature,
    all: &[Feature],
) -> Option<TicketOutlook> {
    let mut after = Vec::new();
    let mut depth = 0;
    let mut reasons = Vec::new();
    let mut unsure = false;
    for blocker in blockers {
        let Blocker::Ticket { feature, id } = blocker else {
            reasons.push(format!("{blocker} is no ticket; remove it once it is dealt with"));
            continue;
        };
        let tickets = feature
            .as_ref()
            .map_or(Some(home), |name| all.iter().find(|other| other.name == *name));
        let named: Vec<_> = tickets
            .iter()
            .flat_map(|feature| feature.tickets.iter().enumerate())
            .filter(|(_, ticket)| ticket.answers_to(id))
            .collect();
        reasons.extend(named.is_empty().then(|| format!("there is no ticket {blocker}")));
        for (at, ticket) in named.into_iter().filter(|(_, ticket)| !ticket.is_done()) {
            match feature
                .as_ref()
                .map_or_else(|| verdicts[at].as_ref(), |_| Some(&TicketOutlook::NotReady))
            {
                None => unsure = true,
                Some(TicketOutlook::Runs { depth: theirs, .. }) => {
                    after.push(ticket.id.clone());
                    depth = depth.max(theirs + 1);
                }
                Some(TicketOutlook::Waits(_)) => reasons.push(format!("{blocker} is waiting too")),
                _ if ticket.status.is_empty() => reasons.push(format!("{blocker} has no status")),
                _ => reasons.push(format!("{blocker} is {}", ticket.status)),
            }
        }
    }
    if reasons.is_empty() {
        (!unsure).then_some(TicketOutlook::Runs { after, depth })
    } else {
        Some(TicketOutlook::Waits(reasons.join("; ")))
    }
}
