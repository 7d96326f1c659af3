//! overnight-kit's command line.

use std::path::PathBuf;

use clap::Args;
use relay_overnight::{Batch, STRATEGIES};

#[derive(Debug, Args)]
pub(crate) struct PromptsArgs {
    /// The file of prompts
    pub file: PathBuf,
    /// Say what would run, and write nothing anywhere
    #[arg(long)]
    pub dry_run: bool,
    /// Carry on from the state of an earlier run, as is the default; with none, that is an error
    #[arg(long)]
    pub resume: bool,
    /// Forget the state, and run every prompt again on the same branch
    #[arg(long, conflicts_with_all = ["resume", "force_continue", "skip_current"])]
    pub fresh: bool,
    /// Run every prompt on the branch that is checked out, with no state and no pull request
    #[arg(long = "continue", conflicts_with_all = ["resume", "fresh", "force_continue", "skip_current"])]
    pub here: bool,
    /// Carry on although a completed prompt was edited
    #[arg(long)]
    pub force_continue: bool,
    /// Call the prompt that failed completed, and carry on
    #[arg(long)]
    pub skip_current: bool,
    /// First stash your uncommitted changes
    #[arg(long, conflicts_with = "auto_recover")]
    pub auto_stash: bool,
    /// First commit what is uncommitted on the batch's branch, as left over from the last prompt
    #[arg(long)]
    pub auto_recover: bool,
    /// Halt if anything is uncommitted
    #[arg(long)]
    pub strict_preflight: bool,
    /// In place of merge_strategy
    #[arg(long, value_name = "STRATEGY", value_parser = STRATEGIES)]
    merge: Option<String>,
    /// Land each commit without waiting for CI
    #[arg(long, alias = "no-wait-for-vercel")]
    no_wait_for_ci: bool,
    /// Halt at a red build
    #[arg(long, alias = "no-vercel-fix")]
    no_ci_fix: bool,
    /// In place of ci.fix_max_attempts
    #[arg(long, alias = "vercel-fix-attempts", value_name = "N")]
    ci_fix_attempts: Option<u16>,
    /// Halt when CI does not finish in time
    #[arg(long, alias = "strict-vercel-timeout")]
    strict_ci_timeout: bool,
}

impl PromptsArgs {
    /// Lays the flags over the file.
    pub fn apply(&self, batch: &mut Batch) {
        batch.merge_strategy =
            self.merge.clone().unwrap_or(std::mem::take(&mut batch.merge_strategy));
        batch.wait_for_ci &= !self.no_wait_for_ci;
        batch.ci.strict_timeout |= self.strict_ci_timeout;
        batch.ci.fix_max_attempts = if self.no_ci_fix {
            0
        } else {
            self.ci_fix_attempts.map_or(batch.ci.fix_max_attempts, u32::from)
        };
    }
}
