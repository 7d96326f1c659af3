//! What Relay reads in a brief's body: the browser checks and the Completion Signal.

use relay_checks::Check;

use super::Line;
use crate::label::key;
use crate::markdown::{Page, heading, is_prose, is_rule};
use crate::problem::{Problem, quoted};

/// The checks of every `checks` block. `lines` are those of the page, with their numbers in the
/// file.
pub(super) fn checks(page: &Page, lines: &[Line]) -> Result<Vec<Check>, Problem> {
    const HINT: &str = "correct the checks block; `relay check` tries it";
    let mut checks: Vec<Check> = Vec::new();
    for code in page
        .code
        .iter()
        .filter(|code| code.info.split_whitespace().any(|word| word == "checks" || word == "check"))
    {
        let number =
            |within: usize| lines[(code.lines.start + within).min(code.lines.end - 1)].number;
        let block = relay_checks::parse(&code.text).map_err(|problem| {
            Problem::new(format!("bad checks: {}", problem.cause), HINT).at(number(problem.line))
        })?;
        if let Some(twice) =
            block.iter().find(|check| checks.iter().any(|earlier| earlier.name == check.name))
        {
            let cause = format!("bad checks: a second check is named {}", quoted(&twice.name));
            return Err(Problem::new(cause, "give each check its own name").at(number(0)));
        }
        checks.extend(block);
    }
    Ok(checks)
}

/// The boxes from each Completion Signal heading to the next heading of its rank.
pub(super) fn signal(page: &Page) -> Vec<String> {
    let mut boxes = Vec::new();
    let mut rank = None;
    for at in 0..page.lines.len() {
        let Some(line) = page.statement(at) else { continue };
        let underlined = is_prose(line) && page.statement(at + 1).is_some_and(is_rule);
        let level = heading(line).map(|(level, _)| level).or(underlined.then_some(2));
        let name = key(line);
        let name = name.trim_start_matches(|c: char| c.is_ascii_digit());
        match level {
            Some(level) if name.starts_with("completionsignal") => rank = Some(level),
            Some(level) if rank.is_some_and(|rank| level <= rank) => rank = None,
            // A bold or plain line serves as the heading too, and any real heading ends it.
            None if name == "completionsignal" => rank = Some(6),
            _ if rank.is_some() => {
                boxes.extend(page.boxes(at..at + 1).into_iter().map(|item| item.text))
            }
            _ => {}
        }
    }
    boxes
}
