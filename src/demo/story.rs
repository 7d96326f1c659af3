//! What the demo promises of each brief, and whether the remote's history bears that out.

use anyhow::{Context, Result};
use relay_git::{Git, short};
use relay_paperwork::{Papers, revert_of};
use relay_protocol::{Brief, COWORK_STATUS, Canary, Proof, Reason, Review, Slot, Status, one_line};

use crate::cli::DemoAgent;

/// What is to become of a brief.
#[derive(Clone, Copy)]
enum Expected {
    Ships,
    Repaired,
    Waits,
    Reverted,
    /// A real agent may see the trap, and step round it.
    ShipsOrReverted,
    Asks,
    /// A real agent may choose for itself.
    ShipsOrAsks,
    Held,
}

/// The night as the paperwork has it.
pub(super) struct NightReport {
    pub text: String,
    pub went_as_expected: bool,
    pub reverted: bool,
}

/// One brief as it ended, with every state that the slot had while it was about that brief, oldest
/// first.
struct BriefHistory<'a> {
    brief: &'a Brief,
    slots: Vec<&'a Slot>,
}

impl Expected {
    /// For briefs 1 to 6.
    fn all(agent: DemoAgent) -> [Self; 6] {
        use Expected::*;
        match agent {
            DemoAgent::Scripted => [Ships, Repaired, Waits, Reverted, Asks, Held],
            DemoAgent::Claude => [Ships, Ships, Waits, ShipsOrReverted, ShipsOrAsks, Held],
        }
    }

    fn promise(self) -> &'static str {
        match self {
            Self::Ships => "ships",
            Self::Repaired => "has a dead button that only the browser catches, and is repaired",
            Self::Waits => "waits for #1, and builds on it",
            Self::Reverted => {
                "is sent back for want of a test, then passes review, breaks production, and is reverted"
            }
            Self::ShipsOrReverted => {
                "asks for a rule that breaks production, and is reverted if it does"
            }
            Self::Asks => "is vague, so the agent asks you a question",
            Self::ShipsOrAsks => "is vague, so the agent may ask you a question",
            Self::Held => "adds a page that asks for money, and is held for you to judge",
        }
    }
}

pub(super) fn preview(agent: DemoAgent) -> String {
    let lines = Expected::all(agent)
        .into_iter()
        .zip(1..)
        .map(|(expected, id)| format!("  #{id} {}\n", expected.promise()));
    format!("Six briefs are in the queue:\n{}", lines.collect::<String>())
}

pub(super) fn read(remote: &Git, agent: DemoAgent) -> Result<NightReport> {
    let tip = remote.commit_id("main")?.context("the demo's remote has lost its main branch")?;
    let papers = Papers::at(remote, &tip)?;
    let mut slots = Vec::new();
    for commit in remote.log(&["--reverse", &tip, "--", COWORK_STATUS])? {
        slots.extend(remote.file(&commit.id, COWORK_STATUS)?.map(|bytes| Slot::parse(&bytes)));
    }
    let history_of = |id: &str| {
        let (_, brief) = papers.find_anywhere(&relay_protocol::BriefId::parse(id)?).ok()??;
        Some(BriefHistory {
            brief,
            slots: slots.iter().filter(|slot| slot.brief == brief.id).collect(),
        })
    };
    let reverted = slots.iter().any(|slot| matches!(slot.canary, Some(Canary::Reverted(_))));
    let mut report = NightReport { text: String::new(), went_as_expected: true, reverted };
    for (expected, id) in Expected::all(agent).into_iter().zip(["1", "2", "3", "4", "5", "6"]) {
        let Some(own) = history_of(id) else {
            report.text += &format!("  ✗ #{id} was never taken in\n");
            report.went_as_expected = false;
            continue;
        };
        let sentence = match expected {
            Expected::Ships => own.shipped(),
            Expected::Repaired => own.repaired(),
            Expected::Waits => history_of("1").and_then(|first| own.waited(remote, &first)),
            Expected::Reverted => own
                .sent_back()
                .zip(own.reverted(remote, &tip))
                .map(|(first, then)| format!("{first}\n{then}")),
            Expected::ShipsOrReverted => own.shipped().or_else(|| own.reverted(remote, &tip)),
            Expected::Asks => own.asked(),
            Expected::ShipsOrAsks => own.shipped().or_else(|| own.asked()),
            Expected::Held => own.held(),
        };
        report.went_as_expected &= sentence.is_some();
        let mark = if sentence.is_some() { '✓' } else { '✗' };
        let what = sentence.unwrap_or_else(|| own.mismatch(expected)).replace('\n', "\n       ");
        report.text += &format!("  {mark} #{id} {}\n       {what}\n", own.brief.title);
    }
    Ok(report)
}

/// Each method gives the sentence to show, or `None` if the paperwork does not hold it.
impl BriefHistory<'_> {
    /// The slot with the canary's verdict on a change that passed review.
    fn judged(&self) -> Option<&Slot> {
        self.slots
            .iter()
            .copied()
            .rfind(|slot| slot.review == Some(Review::Pass) && slot.canary.is_some())
    }

    fn shipped(&self) -> Option<String> {
        let slot = self.judged().filter(|slot| slot.canary == Some(Canary::Healthy))?;
        let merged =
            slot.merged.as_deref().filter(|_| matches!(self.brief.status, Status::Done(_)))?;
        Some(format!("Merged as {}, and healthy in production.", short(merged)))
    }

    fn repaired(&self) -> Option<String> {
        let by_browser = |slot: &&Slot| matches!(&slot.review, Some(Review::Fail(why)) if why.contains("#packing"));
        self.slots.iter().copied().find(by_browser)?;
        let caught = "The agent said PASS and the tests were green, but in Chromium a tap\ndid nothing. Attempt 2 fixed it.";
        Some(format!("{caught}\n{}", self.shipped()?))
    }

    fn sent_back(&self) -> Option<String> {
        let proof = self.slots.iter().filter_map(|slot| slot.proof()).find(Proof::is_unproved)?;
        Some(format!("Attempt 1 was sent back: {proof}. Attempt 2 added one."))
    }

    fn waited(&self, remote: &Git, first: &Self) -> Option<String> {
        let blocker = first.judged()?.merged.as_deref()?;
        let built = self.judged()?.commit.as_deref()?;
        remote.is_ancestor(blocker, built).ok().filter(|built_on_it| *built_on_it)?;
        Some(format!("Built on top of #1, once that had landed.\n{}", self.shipped()?))
    }

    fn reverted(&self, remote: &Git, tip: &str) -> Option<String> {
        let slot = self.judged().filter(|slot| matches!(slot.canary, Some(Canary::Reverted(_))))?;
        let merged =
            slot.merged.as_deref().filter(|_| matches!(self.brief.status, Status::Blocked(_)))?;
        let revert = revert_of(remote, tip, merged).ok()??;
        let site = |commit: &str| remote.run(&["rev-parse", &format!("{commit}:public")]).ok();
        (site(tip)? == site(&format!("{merged}^"))?).then(|| {
            let merged = short(merged);
            let revert = short(&revert);
            format!("Passed review and merged as {merged}, but failed the probes.\nReverted by {revert}; the site is as it was before.")
        })
    }

    fn asked(&self) -> Option<String> {
        Some(format!("It waits for your answer: {}", self.brief.question()?.lines().next()?))
    }

    fn held(&self) -> Option<String> {
        let is_held = self.brief.reason() == Some(Reason::Held);
        is_held.then(|| "It passed its review, and waits for your yes or no.".into())
    }

    fn mismatch(&self, expected: Expected) -> String {
        format!(
            "Told: it {}.\nFound: {}",
            expected.promise(),
            one_line(&self.brief.status.to_string(), 300)
        )
    }
}
