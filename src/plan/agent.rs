//! Has an agent study the repository and write the plan.

use std::path::Path;

use anyhow::{Context, Result, bail};
use relay_project::Project;
use relay_protocol::fence;

use super::tasks::{self, Task};

const ORDERS: &str = include_str!("../../templates/plan.md");

/// An answer that is not sound goes back once, with its fault.
pub(super) fn tasks(
    project: &Project,
    request: &str,
    checks: &[String],
    scratch: &Path,
    cancel: &dyn Fn() -> bool,
) -> Result<Vec<Task>> {
    // A copy of what is committed: it holds none of the owner's ignored files, and nothing written
    // there matters.
    let copy = scratch.join("repository");
    project.owners_git().run(&[
        "clone",
        "--quiet",
        "--shared",
        "--",
        ".",
        &copy.to_string_lossy(),
    ])?;
    relay_git::Git::at(&copy).run(&["remote", "remove", "origin"])?;
    let site = if project.config.review.has_site() {
        "It has a site that Relay checks in a browser."
    } else {
        "Relay has no site of it to check, so leave `checks` empty."
    };
    let orders = project.template("plan.md")?.unwrap_or_else(|| ORDERS.into());
    let mut prompt = format!(
        "{orders}\n# This repository\n\n{site}\n{}\n\n# The request\n\n{}",
        checks.join("\n"),
        fence(request)
    );
    eprintln!("An agent is studying the repository. That can take some minutes.");
    let mut fault = String::new();
    for _ in 0..2 {
        let answer = relay_build::inquire(
            project,
            &prompt,
            tasks::schema(project.config.agent.provider),
            &copy,
            scratch,
            cancel,
        )
        .context("no plan was made; `--no-llm` needs no agent")?;
        match tasks::read(answer.clone()) {
            Ok(mut tasks) => {
                for task in &mut tasks {
                    task.signal.extend(
                        checks
                            .iter()
                            .filter(|check| !task.signal.contains(check))
                            .cloned()
                            .collect::<Vec<_>>(),
                    );
                }
                return Ok(tasks);
            }
            Err(error) => fault = format!("{error:#}"),
        }
        prompt += &format!(
            "\n\n# Your last answer\n\n{}\n\nIt was refused: {fault}",
            fence(&answer.unwrap_or_default().to_string())
        );
    }
    bail!(
        "the agent's plan was not sound, twice: {fault}\nhint: say more of what you want, or pass --no-llm"
    )
}
