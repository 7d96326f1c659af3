//! From the YAML tree to checks, with a line and a cause for whatever is wrong.

mod steps;

use std::slice;

use crate::fields::parse_tree;
use crate::yaml::{Node, Value};
use crate::{Check, Problem, Step, Viewport};
pub use steps::read_steps;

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
    let [name, page, viewports, steps, regression, allow] = node.fields(
        "- name: …` with its `steps:",
        [&["name"], &["page"], &["viewports", "viewport"], &["steps"], &["regression"], &["allow"]],
    )?;
    let name = name.ok_or_else(|| node.problem("this check has no `name`"))?.text("name")?;
    let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut steps = steps.map_or(Ok(Vec::new()), read_steps)?;
    if steps.is_empty() {
        return Err(node.problem(format!("the check {name:?} has no `steps`")));
    }
    if let Some(allow) = allow {
        let expected = items(allow).iter().map(|item| item.text("allow"));
        steps.insert(0, Step::Allow(expected.collect::<Result<_, _>>()?));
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
