//! From the YAML tree to the steps of a check.

use super::{items, path};
use crate::yaml::{Node, Value};
use crate::{Dialog, Key, Problem, Scroll, Step, StorageArea, Stub, TextMatch, UrlMatch};

#[rustfmt::skip]
const STEPS: [&str; 19] = [
    "tap", "visible", "text", "type", "press", "scroll", "hidden", "count", "url", "reload", "back",
    "goto", "select", "hover", "upload", "dialog", "attribute", "storage", "stub",
];

/// WebDriver's code points for the keys that have a name.
const KEYS: [(&str, char); 18] = [
    ("Enter", '\u{e006}'),
    ("Escape", '\u{e00c}'),
    ("Tab", '\u{e004}'),
    ("Space", '\u{e00d}'),
    ("Backspace", '\u{e003}'),
    ("Delete", '\u{e017}'),
    ("ArrowUp", '\u{e013}'),
    ("ArrowDown", '\u{e015}'),
    ("ArrowLeft", '\u{e012}'),
    ("ArrowRight", '\u{e014}'),
    ("Home", '\u{e011}'),
    ("End", '\u{e010}'),
    ("PageUp", '\u{e00e}'),
    ("PageDown", '\u{e00f}'),
    ("Shift", '\u{e008}'),
    ("Control", '\u{e009}'),
    ("Alt", '\u{e00a}'),
    ("Meta", '\u{e03d}'),
];

/// Reads a list of steps, as a check or a probe has it.
pub fn read_steps(node: &Node) -> Result<Vec<Step>, Problem> {
    let mut steps: Vec<Step> = Vec::new();
    for item in items(node) {
        let step = step(item)?;
        if matches!(step, Step::Dialog(_)) && !steps.last().is_some_and(Step::may_change_data) {
            return Err(item.problem("put `dialog` right after the tap or the key that opens it"));
        }
        steps.push(step);
    }
    Ok(steps)
}

fn step(node: &Node) -> Result<Step, Problem> {
    let (key, value) = match &node.value {
        Value::Map(entries) if entries.len() == 1 => (&entries[0].key, &entries[0].value),
        Value::Map(entries) if entries.len() > 1 => {
            return Err(entries[1].key.problem(
                "a step has one key; start a new step with `- `, or indent this under it",
            ));
        }
        Value::Text(word) if word.eq_ignore_ascii_case("reload") => return Ok(Step::Reload),
        Value::Text(word) if word.eq_ignore_ascii_case("back") => return Ok(Step::Back),
        _ => return Err(node.problem("expected a step such as `- tap: \"#menu\"`")),
    };
    let verb = key.text("a step")?;
    match verb.to_lowercase().as_str() {
        "tap" | "click" => Ok(Step::Tap(value.text(&verb)?)),
        "visible" => Ok(Step::Visible(value.text(&verb)?)),
        "hidden" => Ok(Step::Hidden(value.text(&verb)?)),
        "text" => text(value),
        "type" => typing(value),
        "press" => press(value),
        "scroll" => scroll(value),
        "count" => count(value),
        "url" => url(value),
        "reload" => Ok(Step::Reload),
        "back" => Ok(Step::Back),
        "goto" => Ok(Step::Goto(path(value, "goto")?)),
        "select" => select(value),
        "hover" => Ok(Step::Hover(value.text(&verb)?)),
        "upload" => upload(value),
        "dialog" => dialog(value),
        "attribute" => attribute(value),
        "storage" => storage(value),
        "stub" => stub(value),
        _ => Err(key.unknown("step", &verb, &STEPS)),
    }
}

fn text(node: &Node) -> Result<Step, Problem> {
    const FORM: &str = "text: {in: SELECTOR, has: WORDS}";
    let (within, has) = match node.value {
        Value::Map(_) => node.fields(FORM, [&["in", "of"], &["has", "contains"]])?.into(),
        _ => (None, Some(node)),
    };
    let has = has.ok_or_else(|| node.problem(format!("expected `{FORM}`")))?.text("has")?;
    Ok(Step::Text { within: within.map_or(Ok("body".into()), |within| within.text("in"))?, has })
}

fn typing(node: &Node) -> Result<Step, Problem> {
    const FORM: &str = "type: {into: SELECTOR, text: WORDS}";
    match node.fields(FORM, [&["into", "in"], &["text", "value"]])? {
        [Some(into), Some(text)] => {
            Ok(Step::Type { into: into.text("into")?, text: text.scalar("text")?.to_owned() })
        }
        _ => Err(node.problem(format!("expected `{FORM}`"))),
    }
}

fn press(node: &Node) -> Result<Step, Problem> {
    let name = match node.value {
        Value::Map(_) => {
            node.fields("press: Enter", [&["key"]])?[0].unwrap_or(node).text("press")?
        }
        _ => node.text("press")?,
    };
    let code = |word: &str| {
        let word = word.trim();
        if let [letter] = word.chars().collect::<Vec<_>>()[..] {
            // People write `Control+K` for the shortcut without Shift, so the letter is put in
            // lower case.
            return Ok(if name.len() > 1 { letter.to_ascii_lowercase() } else { letter });
        }
        let spelling = word.to_lowercase().replace(' ', "");
        let full = match spelling.as_str() {
            "return" => "enter".into(),
            "esc" => "escape".into(),
            "ctrl" => "control".into(),
            "cmd" => "meta".into(),
            "up" | "down" | "left" | "right" => format!("arrow{spelling}"),
            _ => spelling,
        };
        let key = KEYS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&full));
        key.map(|(_, code)| *code)
            .ok_or_else(|| node.unknown("key", word, &KEYS.map(|(name, _)| name)))
    };
    let codes = if name == "+" {
        vec!['+']
    } else {
        name.split('+').map(code).collect::<Result<_, _>>()?
    };
    Ok(Step::Press(Key { name, codes }))
}

fn scroll(node: &Node) -> Result<Step, Problem> {
    const FORM: &str = "scroll: SELECTOR`, `scroll: PIXELS`, `scroll: top` or `scroll: bottom";
    let target = match node.value {
        Value::Map(_) => match node.fields(FORM, [&["to"], &["by"]])? {
            [Some(to), None] => to.text("to")?,
            [None, Some(by)] => by.text("by")?,
            _ => return Err(node.problem(format!("expected `{FORM}`"))),
        },
        _ => node.text("scroll")?,
    };
    Ok(Step::Scroll(
        match (target.trim_end_matches("px").trim().parse(), target.to_lowercase().as_str()) {
            (Ok(pixels), _) => Scroll::By(pixels),
            (_, "top") => Scroll::Top,
            (_, "bottom") => Scroll::Bottom,
            _ if target.starts_with(|c: char| c.is_ascii_digit()) => {
                return Err(node.problem(format!(
                    "{target:?} is neither a whole number of pixels nor a selector"
                )));
            }
            _ => Scroll::To(target),
        },
    ))
}

fn count(node: &Node) -> Result<Step, Problem> {
    const FORM: &str = "count: {of: SELECTOR, is: 3}`, or `at_least` and `at_most` in place of `is";
    let [of, is, least, most] = node.fields(
        FORM,
        [&["of", "in"], &["is", "equals"], &["at_least", "min"], &["at_most", "max"]],
    )?;
    let number = |node: &Node| {
        let text = node.text("count")?;
        text.parse::<usize>()
            .map_err(|_| node.problem(format!("a count is a whole number, not {text:?}")))
    };
    let (of, least, most) = match (of, is, least.or(most)) {
        (Some(of), Some(_), None) => (of, is, is),
        (Some(of), None, Some(_)) => (of, least, most),
        _ => return Err(node.problem(format!("expected `{FORM}`"))),
    };
    let at_least = least.map_or(Ok(0), number)?;
    let at_most = most.map(number).transpose()?;
    if at_most.is_some_and(|most| most < at_least) {
        return Err(node.problem("`at_most` is below `at_least`, so no count can pass"));
    }
    Ok(Step::Count { of: of.text("of")?, at_least, at_most })
}

fn url(node: &Node) -> Result<Step, Problem> {
    const FORM: &str = "url: /path` or `url: {has: WORDS}";
    let fields = match node.value {
        Value::Map(_) => node.fields(FORM, [&["is", "equals"], &["has", "contains"]])?,
        _ => [Some(node), None],
    };
    Ok(Step::Url(match fields {
        // A bare fragment or query says nothing about the path before it.
        [Some(is), None] if is.text("url")?.starts_with(['#', '?']) => {
            UrlMatch::Has(is.text("url")?)
        }
        [Some(is), None] => UrlMatch::Is(path(is, "url")?),
        [None, Some(has)] => UrlMatch::Has(has.text("has")?),
        _ => return Err(node.problem(format!("expected `{FORM}`"))),
    }))
}

fn select(node: &Node) -> Result<Step, Problem> {
    const FORM: &str = "select: {in: SELECTOR, option: LABEL}";
    match node.fields(FORM, [&["in", "of"], &["option", "value", "label"]])? {
        [Some(within), Some(option)] => {
            Ok(Step::Select { within: within.text("in")?, option: option.scalar("option")?.into() })
        }
        _ => Err(node.problem(format!("expected `{FORM}`"))),
    }
}

fn upload(node: &Node) -> Result<Step, Problem> {
    const FORM: &str = "upload: {into: SELECTOR, file: PATH}";
    let [Some(into), Some(file), text] =
        node.fields(FORM, [&["into", "in"], &["file", "name"], &["text"]])?
    else {
        return Err(node.problem(format!("expected `{FORM}`")));
    };
    let path = file.text("file")?;
    if path.starts_with('/') || path.split('/').any(|part| part == "..") {
        return Err(file.problem("`file` is a path from the top of the repository"));
    }
    let text = text.map(|text| text.scalar("text").map(String::from)).transpose()?;
    Ok(Step::Upload { into: into.text("into")?, file: path.trim_start_matches("./").into(), text })
}

fn dialog(node: &Node) -> Result<Step, Problem> {
    const FORM: &str = "dialog: accept`, `dialog: dismiss` or `dialog: {accept: WORDS}";
    let wrong = || node.problem(format!("expected `{FORM}`"));
    if let Value::Map(_) = node.value {
        let words = node.fields(FORM, [&["accept"]])?[0].ok_or_else(wrong)?.scalar("accept")?;
        return Ok(Step::Dialog(Dialog::Accept(Some(words.into()))));
    }
    match node.text("dialog")?.to_lowercase().as_str() {
        "accept" | "ok" => Ok(Step::Dialog(Dialog::Accept(None))),
        "dismiss" | "cancel" => Ok(Step::Dialog(Dialog::Dismiss)),
        _ => Err(wrong()),
    }
}

fn attribute(node: &Node) -> Result<Step, Problem> {
    const FORM: &str = "attribute: {of: SELECTOR, name: NAME, is: VALUE}";
    let known: [&[&str]; 4] = [&["of", "in"], &["name"], &["is", "equals"], &["has", "contains"]];
    let (of, name, value) = match node.fields(FORM, known)? {
        [Some(of), Some(name), None, None] => (of, name, None),
        [Some(of), Some(name), Some(is), None] => {
            (of, name, Some(TextMatch::Is(is.scalar("is")?.into())))
        }
        [Some(of), Some(name), None, Some(has)] => {
            (of, name, Some(TextMatch::Has(has.text("has")?)))
        }
        _ => return Err(node.problem(format!("expected `{FORM}`"))),
    };
    Ok(Step::Attribute { of: of.text("of")?, name: name.text("name")?, value })
}

fn storage(node: &Node) -> Result<Step, Problem> {
    const FORM: &str = "storage: {key: NAME, value: TEXT}";
    let [Some(key), Some(value), area] =
        node.fields(FORM, [&["key", "name"], &["value"], &["in"]])?
    else {
        return Err(node.problem(format!("expected `{FORM}`")));
    };
    let area = match area.map(|area| area.text("in")).transpose()?.as_deref() {
        None | Some("local" | "localStorage") => StorageArea::Local,
        Some("session" | "sessionStorage") => StorageArea::Session,
        Some(other) => return Err(node.unknown("storage", other, &["local", "session"])),
    };
    Ok(Step::Storage { area, key: key.text("key")?, value: value.scalar("value")?.into() })
}

fn stub(node: &Node) -> Result<Step, Problem> {
    const FORM: &str = "stub: {url: /api/items, status: 200, body: TEXT}";
    let [Some(url), method, status, body] =
        node.fields(FORM, [&["url"], &["method"], &["status"], &["body"]])?
    else {
        return Err(node.problem(format!("expected `{FORM}`")));
    };
    let read_status = |node: &Node| {
        let status = node.text("status")?.parse().ok().filter(|code| (200..600).contains(code));
        status.ok_or_else(|| node.problem("`status` is a number from 200 to 599"))
    };
    Ok(Step::Stub(Stub {
        url: url.text("url")?,
        method: method.map(|name| name.text("method")).transpose()?.map(|name| name.to_uppercase()),
        status: status.map_or(Ok(200), read_status)?,
        body: body.map_or(Ok(""), |body| body.scalar("body"))?.into(),
    }))
}
