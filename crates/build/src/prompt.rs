//! What the executor is told.

use anyhow::Result;
use relay_project::Project;
use relay_protocol::{fence, section};

use crate::job::Job;

/// The texts that ship with Relay. The owner's own in `.relay/templates/` replace them.
#[derive(Clone, Copy, Debug)]
pub struct Templates {
    pub orders: &'static str,
    pub doctrine: &'static str,
    pub report: &'static str,
}

/// The prompt. `remarks` are what preparing the worktree found.
pub(crate) fn write(job: &Job, templates: Templates, remarks: &[String]) -> Result<String> {
    let text = |name, shipped| template(job.project, name, shipped);
    let (order, config) = (job.order, &job.project.config);
    let mut parts = vec![text("orders.md", templates.orders)?, text("doctrine.md", templates.doctrine)?];
    parts.push(format!("# The brief\n\n{}", job.brief.text()));
    parts.push(format!(
        "# This attempt\n\nThis is attempt {} of {}.",
        order.attempt,
        config.retry.attempts.max(order.attempt)
    ));
    parts.extend(config.test.iter().map(|test| format!("When you finish, Relay runs this:\n\n{}", fence(test))));
    parts.extend_from_slice(remarks);
    if let Some(feedback) = job.brief.record.get(section::FEEDBACK) {
        parts.push(format!("## {}\n\n{feedback}", section::FEEDBACK));
    }
    let (path, form) = (job.dir.report(), fence(&text("report.md", templates.report)?));
    parts.push(format!("# Your report\n\nWrite it to `{}`, in this form:\n\n{form}", path.display()));
    Ok(parts.iter().map(|part| part.trim()).collect::<Vec<_>>().join("\n\n") + "\n")
}

fn template(project: &Project, name: &str, shipped: &str) -> Result<String> {
    Ok(project.template(name)?.unwrap_or_else(|| shipped.into()))
}
