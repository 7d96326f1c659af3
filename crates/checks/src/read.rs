//! From the YAML tree to checks, with a line and a cause for whatever is wrong.

use std::slice;

use crate::fields::parse_tree;
use crate::yaml::{Node, Value};
use crate::{Check, Key, Problem, Scroll, Step, UrlMatch, Viewport};

const STEPS: [&str; 9] =
    ["tap", "visible", "text", "type", "press", "scroll", "hidden", "count", "url"];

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

/// Reads the text between the fences of a `checks` block.
pub fn parse(yaml: &str) -> Result<Vec<Check>, Problem> {
    let source = yaml.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    // The parser puts what is missing at the end on a line after the last.
    let last_line = source.lines().count().max(1);
    checks(&source).map_err(|problem| Problem { line: problem.line.clamp(1, last_line), ..problem })
}

fn checks(source: &str) -> Result<Vec<Check>, Problem> {
    let root = parse_tree(source)?;
    let mut checks: Vec<Check> = Vec::new();
    for node in items(&root) {
        let check = check(node)?;
        if checks.iter().any(|earlier| earlier.name == check.name) {
            return Err(node.problem(format!(
                "a second check is named {:?}; give each its own name",
                check.name
            )));
        }
        checks.push(check);
    }
    if checks.is_empty() {
        return Err(Problem {
            line: 1,
            cause: "the block has no checks; write one, or remove the block".into(),
        });
    }
    Ok(checks)
}

/// A page as a path from the root of the served site, or why `page` is not one.
pub fn page_path(page: &str) -> Result<String, String> {
    let page = page.trim();
    // Browsers read a backslash as a slash and drop tabs and newlines, so either could spell
    // `//host`.
    let odd = page.contains(|c: char| c == '\\' || c.is_control());
    let scheme = page.split(['/', '?', '#']).next().is_some_and(|first| first.contains(':'));
    if odd || scheme || page.starts_with("//") {
        return Err(format!("{page:?} is not a path on the served site; write one such as /about"));
    }
    Ok(format!("/{}", page.strip_prefix("./").unwrap_or(page).trim_start_matches('/')))
}

/// A list's items; anything else stands for a list of one.
fn items(node: &Node) -> &[Node] {
    match &node.value {
        Value::List(items) => items,
        Value::Empty => &[],
        _ => slice::from_ref(node),
    }
}

fn check(node: &Node) -> Result<Check, Problem> {
    let [name, page, viewports, steps, regression] = node.fields(
        "- name: …` with its `steps:",
        [&["name"], &["page"], &["viewports", "viewport"], &["steps"], &["regression"]],
    )?;
    let name = name.ok_or_else(|| node.problem("this check has no `name`"))?.text("name")?;
    let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
    let steps = steps.map_or(&[][..], items).iter().map(step).collect::<Result<Vec<_>, _>>()?;
    if steps.is_empty() {
        return Err(node.problem(format!("the check {name:?} has no `steps`")));
    }
    Ok(Check {
        name,
        page: page.map_or(Ok("/".into()), |page| path(page, "page"))?,
        viewports: viewports.map_or(Ok(Viewport::ALL.into()), self::viewports)?,
        steps,
        regression: regression.map_or(Ok(false), flag)?,
    })
}

fn path(node: &Node, what: &str) -> Result<String, Problem> {
    page_path(&node.text(what)?).map_err(|cause| node.problem(cause))
}

fn flag(node: &Node) -> Result<bool, Problem> {
    match node.text("regression")?.to_lowercase().as_str() {
        "true" | "yes" => Ok(true),
        "false" | "no" => Ok(false),
        other => Err(node.problem(format!("`regression` is true or false, not {other:?}"))),
    }
}

fn viewports(node: &Node) -> Result<Vec<Viewport>, Problem> {
    let mut chosen = Vec::new();
    for item in items(node) {
        for word in item.text("viewports")?.split(',').map(str::trim) {
            match Viewport::ALL
                .into_iter()
                .find(|viewport| word.eq_ignore_ascii_case(viewport.name()))
            {
                Some(viewport) => chosen.push(viewport),
                None if word.eq_ignore_ascii_case("all") => chosen.extend(Viewport::ALL),
                None => {
                    return Err(item.unknown("viewport", word, &Viewport::ALL.map(Viewport::name)));
                }
            }
        }
    }
    if chosen.is_empty() {
        return Err(node.problem("`viewports` is empty; leave it out to get all three"));
    }
    chosen.sort();
    chosen.dedup();
    Ok(chosen)
}

fn step(node: &Node) -> Result<Step, Problem> {
    let (key, value) = match &node.value {
        Value::Map(entries) if entries.len() == 1 => (&entries[0].key, &entries[0].value),
        Value::Map(entries) if entries.len() > 1 => {
            return Err(entries[1].key.problem(
                "a step has one key; start a new step with `- `, or indent this under it",
            ));
        }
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
