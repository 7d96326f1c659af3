//! The commands that a repository's own CI runs on each change.

use serde_json::Value;

use crate::Folder;
use crate::workflows::WORKFLOW_FOLDERS;

/// A command with one of these needs CI's own variables or services, or writes a coverage report
/// that would become part of every change.
const ONLY_FOR_CI: [&str; 6] = ["$", "`", "sudo ", "--cov", "-cover", "e2e"];

/// The plain commands of each job that could run here, in order.
#[derive(Default)]
pub struct Ci {
    jobs: Vec<Vec<Step>>,
}

struct Step {
    command: String,
    is_named_as_test: bool,
}

/// A command, and those that its job runs before it.
pub struct Found<'a> {
    pub before: Vec<&'a str>,
    pub command: &'a str,
}

impl Ci {
    /// The commands that the workflows of `repository` run in its folder `dir`.
    pub fn read(repository: &Folder, dir: &str) -> Self {
        let mut jobs = Vec::new();
        for folder in WORKFLOW_FOLDERS {
            for name in repository.names(folder) {
                let text = repository.text(&format!("{folder}/{name}"));
                let workflow: Value = serde_saphyr::from_str(&text).unwrap_or_default();
                let events = workflow["on"].to_string();
                let is_for_changes = events.contains("pull_request")
                    || events.contains("push") && !events.contains("tags");
                let own = workflow["jobs"].as_object().into_iter().flat_map(|jobs| jobs.values());
                let own = own.filter(|job| is_for_changes && could_run_here(job));
                jobs.extend(own.map(|job| steps(&workflow, job, dir)));
            }
        }
        Self { jobs }
    }

    /// The first command that `is_wanted` accepts.
    pub fn find(&self, is_wanted: impl Fn(&str) -> bool) -> Option<Found<'_>> {
        self.find_step(|step| is_wanted(&step.command))
    }

    /// The first command of a step whose name speaks of tests.
    pub fn named_test(&self) -> Option<Found<'_>> {
        self.find_step(|step| step.is_named_as_test)
    }

    fn find_step(&self, is_wanted: impl Fn(&Step) -> bool) -> Option<Found<'_>> {
        self.jobs.iter().find_map(|steps| {
            let index = steps.iter().position(&is_wanted)?;
            let before = steps[..index].iter().map(|step| step.command.as_str()).collect();
            Some(Found { before, command: &steps[index].command })
        })
    }
}

fn could_run_here(job: &Value) -> bool {
    let system = job["runs-on"].as_str().unwrap_or_default();
    let steps = job["steps"].as_array().into_iter().flatten();
    let mut actions = steps.map(|step| format!("{}{}", step["uses"], step["with"]));
    !system.starts_with("windows") && !actions.any(|action| action.contains("nightly"))
}

fn steps(workflow: &Value, job: &Value, dir: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for step in job["steps"].as_array().into_iter().flatten() {
        let places = [step, &job["defaults"]["run"], &workflow["defaults"]["run"]];
        let place = places.iter().find_map(|place| place["working-directory"].as_str());
        let place = place.unwrap_or(".").trim_start_matches("./").trim_end_matches('/');
        let script = step["run"].as_str().unwrap_or_default().replace("\\\n", " ");
        // The lines of such a script make sense only together.
        let is_program = script.lines().any(|line| {
            ["cd ", "if ", "for ", "export "].iter().any(|word| line.trim().starts_with(word))
        });
        if place != dir || !step["if"].is_null() || is_program {
            continue;
        }
        let name = step["name"].as_str().unwrap_or_default().to_lowercase();
        let is_named_as_test = ["test", "tests", "run tests", "run the tests"].contains(&&*name);
        for line in script.lines().flat_map(|line| line.split(" && ")) {
            let command = line.split_whitespace().collect::<Vec<_>>().join(" ");
            let is_plain = !ONLY_FOR_CI.iter().any(|mark| command.contains(mark));
            if is_plain && !command.is_empty() && !command.starts_with('#') {
                steps.push(Step { command, is_named_as_test });
            }
        }
    }
    steps
}
