//! The values of the header lines that the owner writes.

use globset::Glob;

use super::Brief;
use super::header::Field;
use crate::label::{DASHES, is_nothing, pr_number, uncommented, unwrapped};
use crate::problem::{Problem, quoted};
use crate::{BriefId, Kind};

const MAX_GLOB: usize = 300;
const MAX_LIST: usize = 200;

/// Reads a header line into the brief. An unknown line is left alone, unless it looks like a
/// misspelling of a known one.
pub(super) fn take(brief: &mut Brief, field: &Field) -> Result<(), Problem> {
    let parts: Vec<&str> =
        field.parts.iter().map(|part| uncommented(part)).filter(|part| !part.is_empty()).collect();
    let value = parts.join(" ");
    match field.key.as_str() {
        "model" | "specialist" | "targetpr" | "owns"
            if is_nothing(&value) && !value.contains(['.', '/']) =>
        {
            Ok(())
        }
        "model" | "specialist" | "targetpr" | "owns" if value.eq_ignore_ascii_case("n/a") => Ok(()),
        "model" => set_once(&mut brief.model, model(&value)?, "Model"),
        "specialist" => set_once(&mut brief.specialist, specialist(&value)?, "Specialist"),
        "targetpr" => set_once(&mut brief.target_pr, target_pr(&value)?, "Target-PR"),
        "blockedby" => parts.iter().try_for_each(|part| blockers(part, &mut brief.blocked_by)),
        // Owners have their own uses for the word, so an unknown kind is no error. It gets the
        // strictest proof.
        "kind" => {
            let word = unwrapped(without_remark(&value)).trim_end_matches('.');
            brief.kind = brief.kind.or(Kind::read(word));
            Ok(())
        }
        "owns" => globs(&value, &mut brief.owns),
        _ => match intended_name(&field.key, parts.first().unwrap_or(&"")) {
            Some(name) => {
                let hint = format!("did you mean `{name}:`? If not, give the line another name");
                Err(Problem::new(format!("unknown header line {}", quoted(&field.name)), hint))
            }
            None => Ok(()),
        },
    }
}

/// The header name that `key` is probably a misspelling of. Ignoring such a line could start a
/// draft, or start a brief before its blockers.
fn intended_name(key: &str, value: &str) -> Option<&'static str> {
    let near = |name: &str| strsim::damerau_levenshtein(key, name) == 1;
    let numbers = value.contains(|c: char| c == '#' || c.is_ascii_digit())
        && blockers(value, &mut Vec::new()).is_ok();
    match key {
        _ if (near("status") || key == "state") && crate::Status::read(value).is_ok() => {
            Some("Status")
        }
        _ if near("blockedby") => Some("Blocked-by"),
        "blocked" | "blocker" | "blockers" | "blockby" | "blockedon" | "depends" | "dependson"
            if numbers =>
        {
            Some("Blocked-by")
        }
        _ if near("brief") && value.starts_with('#') => Some("Brief"),
        _ if near("model")
            && !["mode", "modal", "models"].contains(&key)
            && model(value).is_ok() =>
        {
            Some("Model")
        }
        _ if near("specialist") => Some("Specialist"),
        _ if near("targetpr") => Some("Target-PR"),
        "own" | "onws" | "owsn" => Some("Owns"),
        _ => None,
    }
}

fn set_once<T: PartialEq>(place: &mut Option<T>, value: T, name: &str) -> Result<(), Problem> {
    if place.as_ref().is_some_and(|earlier| *earlier != value) {
        return Err(Problem::new(
            format!("a second {name} line differs from the first"),
            "keep one of them",
        ));
    }
    *place = Some(value);
    Ok(())
}

/// The name goes onto an agent's command line, so it may not look like an option.
fn model(value: &str) -> Result<String, Problem> {
    let name = unwrapped(without_remark(value));
    let plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.len() <= 200
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@[]".contains(c));
    if !plain {
        let cause = format!("{} is not a model's name", quoted(value));
        return Err(Problem::new(cause, "write one plain word, as in `Model: opus`"));
    }
    // An alias such as `Opus` is put in lower case. A full model name may be case-sensitive, and is
    // kept.
    Ok(if name.chars().all(|c| c.is_ascii_alphabetic()) {
        name.to_lowercase()
    } else {
        name.into()
    })
}

/// The name may become part of a path.
fn specialist(value: &str) -> Result<String, Problem> {
    let name = unwrapped(without_remark(value));
    let plain = name.starts_with(char::is_alphanumeric)
        && name.len() <= 100
        && name.chars().all(|c| c.is_alphanumeric() || "-_ ".contains(c));
    let cause = || format!("{} is not a specialist's name", quoted(value));
    plain
        .then(|| name.into())
        .ok_or_else(|| Problem::new(cause(), "use letters, digits and dashes"))
}

fn target_pr(value: &str) -> Result<u64, Problem> {
    let cause = || format!("{} is not a pull request's number", quoted(value));
    pr_number(value)
        .filter(|number| *number > 0)
        .ok_or_else(|| Problem::new(cause(), "write it as `Target-PR: #23`"))
}

/// The value before a remark in brackets or after a dash.
fn without_remark(value: &str) -> &str {
    let starts_remark = |at: &usize| {
        let rest = &value[at + 1..];
        rest.starts_with('(')
            || rest.starts_with(DASHES) && rest.trim_start_matches(DASHES).starts_with(' ')
    };
    &value[..value.match_indices(' ').map(|(at, _)| at).find(starts_remark).unwrap_or(value.len())]
}

/// The value without its remarks in brackets. A bracket inside a word, as in `app/(shop)/`, starts
/// none.
fn without_brackets(value: &str) -> String {
    let mut pieces = value.split(" (");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |kept, piece| match piece.split_once(')') {
        Some((aside, rest)) if !aside.contains('#') && !rest.starts_with('/') => kept + rest,
        _ => kept + " (" + piece,
    })
}

fn blockers(value: &str, ids: &mut Vec<BriefId>) -> Result<(), Problem> {
    let plain = without_brackets(&crate::one_line(value, usize::MAX)).replace("# ", "#");
    let list = without_remark(&plain);
    // A remark that names a brief may be a blocker too.
    let list = if plain[list.len()..].contains('#') { &plain } else { list };
    if is_nothing(list) {
        return Ok(());
    }
    let words = list
        .split([' ', ',', ';', '&', '+'])
        .map(|word| word.trim_matches(|c| "[]\"'`*.“”".contains(c)));
    for word in words.filter(|word| !word.is_empty() && !word.eq_ignore_ascii_case("and")) {
        let marked = word.starts_with(|c: char| c == '#' || c.is_ascii_digit());
        let Some(id) = BriefId::parse(word).filter(|_| marked) else {
            let hint = "name briefs by number, as in `Blocked-by: #60, #61`; to wait for anything else, use `Status: DRAFT`";
            return Err(Problem::new(
                format!("Blocked-by {} is not a list of briefs", quoted(value)),
                hint,
            ));
        };
        if ids.len() >= MAX_LIST {
            return Err(Problem::new(
                format!("Blocked-by names over {MAX_LIST} briefs"),
                "name only the last to land",
            ));
        }
        if !ids.contains(&id) {
            ids.push(id);
        }
    }
    Ok(())
}

fn globs(value: &str, globs: &mut Vec<String>) -> Result<(), Problem> {
    const HINT: &str =
        "write paths from the top of the repository, as in `Owns: src/cart/**, assets/*.css`";
    let value = without_brackets(value);
    let list = without_remark(&value);
    let list = list.strip_prefix('[').and_then(|list| list.strip_suffix(']')).unwrap_or(list);
    for word in split_globs(list).iter().filter(|word| !word.is_empty() && *word != "and") {
        let glob = word.trim_start_matches("./").trim_start_matches('/');
        let glob = if glob.is_empty() { "**" } else { glob };
        let fault = match Glob::new(glob) {
            _ if glob.len() > MAX_GLOB => format!("it is over {MAX_GLOB} bytes"),
            _ if globs.len() >= MAX_LIST => {
                format!("a brief may own {MAX_LIST} globs; name their folders instead")
            }
            _ if glob.split('/').any(|part| part == "..") => "it leaves the repository".into(),
            _ if glob.starts_with('!') => "Owns has no exceptions".into(),
            _ if glob.split('\\').skip(1).any(|rest| rest.starts_with(char::is_alphanumeric)) => {
                "folders are parted by / and not by \\".into()
            }
            Err(error) => error.kind().to_string(),
            Ok(_) => {
                globs.push(glob.into());
                continue;
            }
        };
        return Err(Problem::new(format!("bad Owns glob {}: {fault}", quoted(word)), HINT));
    }
    Ok(())
}

/// Splits at commas and spaces, but not within quotes or braces.
fn split_globs(list: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut quote = None;
    let mut depth = 0_usize;
    for c in list.chars() {
        match c {
            _ if quote == Some(c) => quote = None,
            '"' | '\'' | '`' | '“' if quote.is_none() && word.is_empty() => {
                quote = Some(if c == '“' { '”' } else { c })
            }
            _ if quote.is_none() && depth == 0 && (c == ',' || c == ';' || c.is_whitespace()) => {
                words.push(std::mem::take(&mut word));
            }
            ' ' if depth > 0 && word.ends_with(',') => {}
            _ => {
                depth = (depth + usize::from(c == '{')).saturating_sub(usize::from(c == '}'));
                word.push(c);
            }
        }
    }
    words.push(word);
    words
}
