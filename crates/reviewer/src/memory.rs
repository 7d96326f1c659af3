//! What a change that has to wait need not be put through again.

use relay_paperwork::Papers;
use relay_pr_gate::Candidate;
use relay_role::{Deadline, Rest, Shift};

use crate::bench::Bench;
use crate::case::Case;
use crate::opinion::{self, Setback};
use crate::verdict::Seen;
use crate::{Pause, Step, browse, examine, preview};

#[derive(Debug, Default)]
pub(crate) struct Memory {
    /// The last examination, all that it rested on, and whether the reviewing agent has had its say.
    examined: Option<(String, Seen, bool)>,
    browser_works: bool,
    /// Why the reviewing agent cannot work, and when it is tried again.
    setback: Option<(Deadline, Setback)>,
}

impl Memory {
    pub fn forget_change(&mut self) {
        self.examined = None;
    }

    /// Runs the tests, the browser and the reviewing agent, as far as they have not been run.
    pub fn examine(&mut self, shift: &Shift, papers: &Papers, case: &Case, candidate: &Candidate) -> Step<Seen> {
        let config = &shift.project.config;
        let change = (&case.id, case.edition(), &candidate.change, &candidate.before, &candidate.tree);
        let settings = (&config.setup, &config.test, &config.copy, &config.review, &config.canary.probes);
        let (key, bench) = (format!("{change:?} {settings:?} {}", shift.project.target()), Bench::new(shift, &case.id));
        let (mut seen, judged) = match self.examined.clone().filter(|(known, ..)| *known == key) {
            Some((_, seen, judged)) => (seen, judged),
            None => (self.check(&bench, papers, case, candidate)?, false),
        };
        self.examined = Some((key.clone(), seen.clone(), judged));
        // It can veto, and is never asked to overrule.
        if let Some(agent) = config.review.agent.as_ref().filter(|_| !judged && seen.failures.is_empty()) {
            if self.setback.as_ref().is_none_or(|(until, _)| until.left().is_zero()) {
                let setback = opinion::ask(&bench, agent, case, candidate, &mut seen)?;
                self.setback = setback.map(|(until, setback)| (Deadline::at(until), setback));
            }
            match self.setback.clone() {
                Some((until, Setback::Passing(what))) => return Err(Pause::Rest(Rest::Until(until.time(), what))),
                Some((_, Setback::Lasting(alarm))) => return Err(Pause::Stalled(alarm)),
                None => self.examined = Some((key, seen.clone(), true)),
            }
        }
        Ok(seen)
    }

    fn check(&mut self, bench: &Bench, papers: &Papers, case: &Case, candidate: &Candidate) -> Step<Seen> {
        let preview = preview::find(bench, papers, candidate)?;
        if bench.shift.project.config.review.has_site() && !self.browser_works {
            browse::preflight(bench)?;
        }
        let seen = examine::examine(bench, case, candidate, preview);
        self.browser_works = !matches!(&seen, Err(Pause::Stalled(alarm)) if alarm.key == browse::BROWSER);
        if bench.shift.interrupted() { Err(Pause::Interrupted) } else { seen }
    }
}
