//! What a change that has to wait need not be put through again.

use relay_paperwork::Papers;
use relay_pr_gate::Candidate;
use relay_role::{Deadline, NextWake, PassContext};

use crate::case::Case;
use crate::opinion::{self, Setback};
use crate::verdict::ReviewFindings;
use crate::workspace::ReviewWorkspace;
use crate::{Pause, Step, browse, examine, preview};

#[derive(Debug, Default)]
pub(crate) struct Memory {
    /// The last examination, all that it rested on, and whether the reviewing agent has had its
    /// say.
    examined: Option<(String, ReviewFindings, bool)>,
    browser_works: bool,
    /// Why the reviewing agent cannot work, and when it is tried again.
    setback: Option<(Deadline, Setback)>,
}

impl Memory {
    pub fn forget_change(&mut self) {
        self.examined = None;
    }

    /// Runs the tests, the browser and the reviewing agent, as far as they have not been run.
    pub fn examine(
        &mut self,
        context: &PassContext,
        papers: &Papers,
        case: &Case,
        candidate: &Candidate,
    ) -> Step<ReviewFindings> {
        let config = &context.project.config;
        let change =
            (&case.id, case.edition(), &candidate.change, &candidate.before, &candidate.tree);
        let settings =
            (&config.setup, &config.test, &config.copy, &config.review, &config.canary.probes);
        let (key, workspace) = (
            format!("{change:?} {settings:?} {}", context.project.target()),
            ReviewWorkspace::new(context, &case.id),
        );
        let (mut findings, judged) = match self.examined.clone().filter(|(known, ..)| *known == key)
        {
            Some((_, findings, judged)) => (findings, judged),
            None => (self.check(&workspace, papers, case, candidate)?, false),
        };
        self.examined = Some((key.clone(), findings.clone(), judged));
        // It can veto, and is never asked to overrule.
        if let Some(agent) =
            config.review.agent.as_ref().filter(|_| !judged && findings.failures.is_empty())
        {
            if self.setback.as_ref().is_none_or(|(until, _)| until.left().is_zero()) {
                let setback = opinion::ask(&workspace, agent, case, candidate, &mut findings)?;
                self.setback = setback.map(|(until, setback)| (Deadline::at(until), setback));
            }
            match self.setback.clone() {
                Some((until, Setback::Passing(what))) => {
                    return Err(Pause::NextWake(NextWake::Until(until.time(), what)));
                }
                Some((_, Setback::Lasting(alarm))) => return Err(Pause::Stalled(alarm)),
                None => self.examined = Some((key, findings.clone(), true)),
            }
        }
        Ok(findings)
    }

    fn check(
        &mut self,
        workspace: &ReviewWorkspace,
        papers: &Papers,
        case: &Case,
        candidate: &Candidate,
    ) -> Step<ReviewFindings> {
        let preview = preview::find(workspace, papers, candidate)?;
        if workspace.context.project.config.review.has_site() && !self.browser_works {
            browse::preflight(workspace)?;
        }
        let findings = examine::examine(workspace, case, candidate, preview);
        self.browser_works =
            !matches!(&findings, Err(Pause::Stalled(alarm)) if alarm.key == browse::BROWSER);
        if workspace.context.interrupted() { Err(Pause::Interrupted) } else { findings }
    }
}
