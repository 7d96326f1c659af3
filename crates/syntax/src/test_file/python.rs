//! Tests in Python: pytest and `unittest`.

use std::collections::HashMap;
use std::ops::Range;

use tree_sitter::Node;

use super::bodies::{Bodies, arguments, callee, skipping_call};
use super::{Mark, TestFile, field, text};
use crate::{ancestors, children, descendants};

/// Names that the file gives to a skip, each with whether it is conditional.
type Aliases<'a> = HashMap<&'a str, bool>;

pub(super) fn read(root: Node, source: &str) -> TestFile {
    let bodies = Bodies::new(root, source, is_assertion);
    let mut aliases = Aliases::new();
    let mut file = TestFile::default();
    for node in descendants(root) {
        match node.kind() {
            "function_definition" if field(node, "name", source).starts_with("test") => {
                if let Some(body) = node.child_by_field_name("body") {
                    let name = field(node, "name", source).to_owned();
                    bodies.add(&mut file, name, with_decorators(node), body);
                }
            }
            "decorator" => {
                let covers = node.parent().unwrap_or(node).byte_range();
                let skip = skip_in(node, source, &aliases);
                file.marks
                    .extend(skip.map(|is_conditional| Mark::skip(node, covers, is_conditional)));
            }
            "assignment" => file.marks.extend(assigned_skip(node, source, &mut aliases)),
            "call" => file.marks.extend(skip_from_inside(node, source, &file)),
            "raise_statement" if text(node, source).contains("SkipTest") => {
                file.marks.push(skipping_call(node, &file, false));
            }
            _ => {}
        }
    }
    file
}

fn with_decorators(definition: Node) -> Range<usize> {
    let decorated = definition.parent().filter(|parent| parent.kind() == "decorated_definition");
    decorated.unwrap_or(definition).byte_range()
}

/// Whether the skip that is named below `node` is conditional, if one is named.
fn skip_in(node: Node, source: &str, aliases: &Aliases) -> Option<bool> {
    descendants(node).filter(|name| name.kind() == "identifier").find_map(|name| {
        let whole = name.parent().filter(|parent| parent.kind() == "attribute").unwrap_or(name);
        let call = whole.parent().filter(|parent| parent.kind() == "call");
        let is_decorator =
            call.unwrap_or(whole).parent() == Some(node) && node.kind() == "decorator";
        let is_mark = is_decorator || text(whole, source).contains("mark.");
        match text(name, source) {
            "skipif" | "skipIf" | "skipUnless" => Some(true),
            "skip" | "expectedFailure" if is_mark => Some(false),
            "xfail" if is_mark => Some(call.is_some_and(has_condition)),
            name => aliases.get(name).copied(),
        }
    })
}

fn has_condition(call: Node) -> bool {
    arguments(call).first().is_some_and(|first| first.kind() != "keyword_argument")
}

/// `pytestmark = …` or `__test__ = False`. Any other name for a skip is noted for its decorators.
fn assigned_skip<'a>(node: Node, source: &'a str, aliases: &mut Aliases<'a>) -> Option<Mark> {
    let name = field(node, "left", source);
    let value = node.child_by_field_name("right")?;
    let is_conditional = if name.ends_with("__test__") {
        (value.kind() == "false").then_some(false)?
    } else {
        skip_in(value, source, aliases)?
    };
    if name != "pytestmark" && !name.ends_with("__test__") {
        aliases.insert(name, is_conditional);
        return None;
    }
    let class = ancestors(node).find(|around| around.kind() == "class_definition");
    Some(Mark::skip(node, class.map_or(0..source.len(), with_decorators), is_conditional))
}

fn skip_from_inside(call: Node, source: &str, file: &TestFile) -> Option<Mark> {
    let callee = callee(call, source)?;
    let adds_skip = callee.ends_with(".add_marker")
        && children(call)
            .last()
            .is_some_and(|arguments| skip_in(*arguments, source, &Aliases::new()).is_some());
    let has_condition = match callee {
        "pytest.importorskip" => true,
        "pytest.skip" | "pytest.xfail" | "self.skipTest" => false,
        _ if adds_skip => false,
        _ => return None,
    };
    Some(skipping_call(call, file, has_condition))
}

fn is_assertion(node: Node, source: &str) -> bool {
    let last_name = callee(node, source).and_then(|callee| callee.rsplit('.').next());
    matches!(node.kind(), "assert_statement" | "raise_statement")
        || matches!(last_name, Some("raises" | "warns" | "deprecated_call" | "fail"))
}
