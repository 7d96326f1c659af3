//! The parts of a plan: their form, what makes them sound, their order, and the briefs that they
//! become. No I/O.

use anyhow::{Context, Result, bail, ensure};
use relay_config::Provider;
use relay_protocol::{Brief, Kind, fence, one_line, owns_overlap};
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) const MOST: usize = 12;
/// The header line by which `--accept` knows its drafts.
pub(super) const MARK: &str = "\nPlanned-by: relay plan\n";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Task {
    pub title: String,
    /// A word that [`Kind::read`] knows. With any other the brief has no `Kind` line.
    pub kind: String,
    pub why: String,
    pub work: String,
    pub signal: Vec<String>,
    /// Places in the plan, from 1.
    pub blocked_by: Vec<usize>,
    pub owns: Vec<String>,
    /// The YAML of a `checks` block.
    pub checks: String,
}

pub(super) fn schema(provider: Provider) -> Value {
    let text = json!({"type": "string"});
    let list = |kind: &str| json!({"type": "array", "items": {"type": kind}});
    let mut task = relay_agent::closed_object(json!({
        "title": text, "kind": {"type": "string", "enum": ["feature", "fix", "refactor", "chore"]},
        "why": text, "work": text, "signal": list("string"), "blocked_by": list("integer"),
        "owns": list("string"), "checks": text,
    }));
    // A plan without `kind` is still a plan, but Codex takes no schema with an optional key.
    if let Some(required) = task["required"].as_array_mut().filter(|_| provider != Provider::Codex)
    {
        required.retain(|key| key != "kind");
    }
    relay_agent::closed_object(
        json!({"briefs": {"type": "array", "items": task, "minItems": 1, "maxItems": MOST}}),
    )
}

/// The agent's answer, checked, and in an order in which each comes after its blockers.
pub(super) fn read(answer: Option<Value>) -> Result<Vec<Task>> {
    let tasks: Vec<Task> =
        serde_json::from_value(answer.context("it gave no answer in the schema")?["briefs"].take())
            .context("`briefs` is not a list of briefs")?;
    ensure!(
        (1..=MOST).contains(&tasks.len()),
        "it has {} briefs, and may have 1 to {MOST}",
        tasks.len()
    );
    for (number, task) in (1..).zip(&tasks) {
        let parts = [
            ("title", &task.title),
            ("why", &task.why),
            ("work", &task.work),
            ("signal", &task.signal.concat()),
            ("owns", &task.owns.concat()),
        ];
        if let Some((name, _)) = parts.iter().find(|(_, text)| text.trim().is_empty()) {
            bail!("brief {number} has no `{name}`");
        }
        ensure!(
            task.blocked_by.iter().all(|other| (1..=tasks.len()).contains(other)),
            "brief {number} is blocked by one that does not exist"
        );
    }
    let mut order: Vec<usize> = Vec::new();
    while order.len() < tasks.len() {
        let ready = |number: &usize| {
            !order.contains(number)
                && tasks[number - 1].blocked_by.iter().all(|other| order.contains(other))
        };
        order.push((1..=tasks.len()).find(ready).context("its blockers go round in a circle")?);
    }
    let place =
        |number: &usize| order.iter().position(|placed| placed == number).unwrap_or_default() + 1;
    let ordered = order.iter().map(|number| &tasks[number - 1]);
    let tasks: Vec<Task> = ordered
        .map(|task| Task {
            blocked_by: task.blocked_by.iter().map(place).collect(),
            ..task.clone()
        })
        .collect();
    let briefs = briefs(&tasks, 1, None)?;
    for (later, brief) in briefs.iter().enumerate() {
        let beside = (0..later).find(|earlier| {
            !follows(&tasks, later, *earlier) && owns_overlap(&brief.owns, &briefs[*earlier].owns)
        });
        if let Some(other) = beside {
            bail!(
                "{:?} and {:?} own the same paths, and neither blocks the other",
                briefs[other].title,
                brief.title
            );
        }
    }
    Ok(tasks)
}

fn follows(tasks: &[Task], later: usize, earlier: usize) -> bool {
    tasks[later]
        .blocked_by
        .iter()
        .any(|number| number - 1 == earlier || follows(tasks, number - 1, earlier))
}

/// Drafts numbered from `first`, each read back by the real parser. `request` is quoted in each.
pub(super) fn briefs(tasks: &[Task], first: u64, request: Option<&String>) -> Result<Vec<Brief>> {
    // Quoted, a line can start no section and no block of checks.
    let prose = |text: &str| {
        text.trim()
            .lines()
            .map(|line| {
                if line.trim_start().starts_with(['#', '`', '~', '<', '=']) {
                    format!("> {line}")
                } else {
                    line.into()
                }
            })
            .collect::<Vec<_>>()
            .join("\n")
    };
    let brief = |(number, task): (u64, &Task)| {
        let blockers: Vec<String> =
            task.blocked_by.iter().map(|place| format!("#{}", first + *place as u64 - 1)).collect();
        let kind = Kind::read(&task.kind).map_or("", Kind::name).to_owned();
        let lines =
            [("Kind", kind), ("Blocked-by", blockers.join(", ")), ("Owns", task.owns.join(", "))];
        let header: String = lines
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| format!("\n{name}: {}", one_line(value, 2000)))
            .collect();
        let asked = request
            .map(|request| format!("\n\nWhat was asked for, word for word:\n\n{}", fence(request)))
            .unwrap_or_default();
        let signal: String =
            task.signal.iter().map(|line| format!("\n- [ ] {}", one_line(line, 500))).collect();
        let checks = Some(&task.checks)
            .filter(|checks| !checks.trim().is_empty())
            .map(|checks| format!("\n\n{}", fence(checks).replacen('\n', "checks\n", 1)));
        let title = one_line(&task.title, 100);
        let why = prose(&task.why);
        let work = prose(&task.work);
        let text = format!(
            "Status: DRAFT\nBrief: #{number} — {title}{header}{MARK}\n## Why\n\n{why}{asked}\n\n## The work\n\n{work}\n\n## Completion Signal\n{signal}{}\n",
            checks.unwrap_or_default()
        );
        Ok(Brief::parse(&format!("{title:?}"), text.as_bytes())?)
    };
    (first..).zip(tasks).map(brief).collect()
}
