//! Says which of the repository's hooks Relay runs, and which it does not.

use relay_build::{FoundHooks, HOOKS_THAT_RUN, find_hooks};
use relay_config::{Hooks, Runner};
use relay_project::Project;

use super::Finding;

pub(super) fn check(project: &Project) -> Vec<Finding> {
    let found = find_hooks(&project.checkout);
    if found.is_empty() {
        return Vec::new();
    }
    match project.config.rules.hooks {
        Hooks::Run => found.iter().map(|found| describe_running(project, found)).collect(),
        Hooks::Skip => {
            let names: Vec<String> = found.iter().map(ToString::to_string).collect();
            vec![Finding::Warning(format!(
                "these hooks are skipped: {}. With `hooks: run`, pre-commit and commit-msg see each change.",
                names.join("; ")
            ))]
        }
    }
}

fn describe_running(project: &Project, found: &FoundHooks) -> Finding {
    let (run, skipped): (Vec<&str>, Vec<&str>) =
        found.hooks.iter().partition(|hook| HOOKS_THAT_RUN.contains(hook));
    if run.is_empty() {
        return Finding::Warning(format!(
            "Relay runs only pre-commit and commit-msg, and so skips {found}"
        ));
    }
    let config = &project.config;
    if let Some(program) =
        found.missing_program(&project.checkout).filter(|_| config.runner != Runner::Nomad)
    {
        let fault = format!("the hooks need {program}, which is not installed");
        return match config.setup {
            Some(_) => {
                Finding::Warning(format!("{fault}; no brief starts unless `setup` installs it"))
            }
            None => Finding::Failure(format!(
                "{fault}; install it, have `setup` do so, or set `hooks: skip`"
            )),
        };
    }
    let rest = if skipped.is_empty() {
        String::new()
    } else {
        format!(", and skips {}", skipped.join(", "))
    };
    Finding::Fine(format!("Relay runs {} from {}{rest}", run.join(" and "), found.source))
}
