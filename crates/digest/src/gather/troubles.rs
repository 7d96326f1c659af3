//! What needs the owner and is about no single brief.

use relay_project::Project;
use relay_protocol::{Halt, HaltKind};
use relay_status::{Facts, OverallState, Overview, safe};

use crate::Item;
use crate::morning::PRODUCTION;

pub(super) fn item(source: &str, kind: &'static str) -> Item {
    Item { source: source.into(), kind, ..Item::default() }
}

/// Production, halts, roles that are gone, open alerts, and files that cannot be taken.
pub(super) fn of(project: &Project, source: &str, facts: &Facts, overview: &Overview) -> Vec<Item> {
    let need = |kind, title: &str, detail: &str| Item {
        title: title.into(),
        detail: safe(project, detail),
        ..item(source, kind)
    };
    let halts = facts.queue.as_ref().map_or(&[][..], |queue| &queue.slot.halts);
    let is_failing = |halt: &&Halt| halt.kind() == Some(HaltKind::NotRecovered);
    let mut needs = Vec::new();
    for halt in halts.iter().filter(is_failing) {
        let detail = format!("{}\nRelay has halted; `relay resume` lets it go on.", halt.details());
        needs.push(need(PRODUCTION, "Production has NOT recovered", &detail));
    }
    let others = halts.iter().filter(|halt| !is_failing(halt)).map(ToString::to_string);
    let causes: Vec<String> = facts.switch.iter().map(ToString::to_string).chain(others).collect();
    if !causes.is_empty() {
        needs.push(need(
            "halt",
            "Relay has halted; `relay resume` lets it go on",
            &causes.join("\n"),
        ));
    }
    use OverallState::{Dead, Frozen, NotRunning};
    if matches!(overview.state, Dead | Frozen | NotRunning) {
        let next =
            overview.next.as_ref().map(|next| format!("\nRun `{next}`.")).unwrap_or_default();
        needs.push(need(
            "stalled",
            "Relay is not at work",
            &format!("{}{next}", overview.headline),
        ));
    }
    // Alerts that repeat what is shown anyway are left out.
    for alert in &facts.alerts {
        match alert.cause.split_once(':') {
            Some(("halt" | "unreadable", _)) => {}
            Some(("target", "red")) if halts.iter().any(Halt::is_for_red_target) => {}
            Some(("brief", key)) if !key.ends_with(" builds") => {}
            Some(("production", "down") | ("canary", "unfinished")) => {
                needs.push(need(PRODUCTION, "Production is failing", &alert.text));
            }
            _ => needs.push(need("alert", "An alert is open", &alert.text)),
        }
    }
    let problems = overview.problems.iter().map(ToString::to_string);
    needs.extend(problems.map(|problem| need("unread", "A brief cannot be read", &problem)));
    needs
}

pub(super) fn roll_up(project: &Project, source: &str, overview: &Overview) -> Option<Item> {
    let roll_up = overview.roll_up.as_ref()?;
    let on_forge = project
        .forge
        .as_ref()
        .map(|forge| format!("Merge its pull request, at {}, or run", forge.pulls_page()));
    Some(Item {
        title: format!("Merge {} into {}", roll_up.branch, roll_up.base),
        detail: format!(
            "What has landed there ships only then. {} `{}`",
            on_forge.as_deref().unwrap_or("Run"),
            roll_up.next
        ),
        ..item(source, "merge")
    })
}
