//! What a run has to say at its end, and its exit code.

use relay_paperwork::Papers;
use relay_project::Project;
use relay_protocol::{Reason, Status, one_line};

use crate::exit::{Exit, HALTED, TROUBLE};
use crate::say;

/// Prints what is left at the end of a run. `stalls` are the roles' waits that have no known end.
pub(crate) fn print(project: &Project, stalls: &[String]) -> Exit {
    let mut trouble: Vec<String> = stalls.to_vec();
    let mut lines = Vec::new();
    let mut halted = project.switch().map(|switch| switch.to_string());
    // A remote that has never answered is among the stalls.
    if project.clone.age().is_some() || stalls.is_empty() && halted.is_none() {
        let papers = Papers::read(project)?;
        let intake = relay_intake::look(project, &papers)?;
        halted = papers.halted(project);
        trouble.extend(intake.problems.iter().map(ToString::to_string));
        for item in intake
            .items
            .iter()
            .filter(|item| item.brief.status != Status::Draft && !item.brief.is_finished())
        {
            let line = format!(
                "#{} {} is {}",
                item.id,
                one_line(&item.brief.title, 60),
                item.brief.status
            );
            if item.brief.reason() == Some(Reason::Delivered) {
                lines.push(line)
            } else {
                trouble.push(line)
            }
        }
    }
    let code = if halted.is_some() {
        HALTED
    } else if trouble.is_empty() {
        0
    } else {
        TROUBLE
    };
    lines.extend(trouble);
    lines.push(match halted {
        Some(cause) if project.switch().is_some() => format!("Halted: {cause}"),
        Some(cause) => format!("Halted: {cause}\nWhen that is dealt with, run `relay resume`."),
        None if code == 0 => "Nothing is left to do.".into(),
        None => "Nothing more can move until you act; `relay status` says more.".into(),
    });
    say(&project.redact(&lines.join("\n")))?;
    Ok(code)
}
