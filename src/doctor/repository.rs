//! What the repository itself asks of those who commit to it: Git LFS and signatures.

use anyhow::{Context, Result};
use relay_config::Sign;
use relay_project::Project;

use super::Finding::{self, Failure, Fine, Warning};

/// Fails if no brief could get through, so that a run can say so before it starts one. The clone
/// has been fetched.
pub(crate) fn preflight(project: &Project) -> Result<()> {
    if uses_lfs(project)? {
        project.git().require_lfs()?;
    }
    if project.config.rules.sign == Sign::Always {
        project.try_signing().context("`sign: always` is set")?;
    }
    Ok(())
}

pub(super) fn large_files(project: &Project) -> Vec<Finding> {
    // A remote that does not answer has had its line.
    if !uses_lfs(project).unwrap_or(false) {
        return Vec::new();
    }
    vec![match project.git().require_lfs() {
        Ok(()) => Fine("the repository uses Git LFS, and git-lfs is installed".into()),
        Err(error) => Failure(format!("{error:#}")),
    }]
}

pub(super) fn signing(project: &Project) -> Vec<Finding> {
    if !project.signs() || project.clone.age().is_none() {
        return Vec::new();
    }
    vec![match (project.try_signing(), project.config.rules.sign) {
        (Ok(()), _) => Fine("Relay signs what it pushes, with no prompt".into()),
        (Err(error), Sign::Always) => Failure(format!("{error:#}")),
        (Err(error), _) => Warning(format!("Relay will push unsigned commits, since {error:#}")),
    }]
}

fn uses_lfs(project: &Project) -> Result<bool> {
    let target = project.clone.tip(project.target())?.or(project.clone.tip(&project.base)?);
    target.map_or(Ok(false), |tip| project.git().uses_lfs(&tip))
}
