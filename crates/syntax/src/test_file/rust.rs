//! Tests in Rust: functions with a test attribute, and those that a macro holds or makes.

use tree_sitter::Node;

use super::bodies::{Bodies, callee, is_asserting_name};
use super::{Mark, TestFile, field, text};
use crate::attributes::{attributes, compact, is_test_attribute};
use crate::{children, descendants};

pub(super) fn read(root: Node, source: &str) -> TestFile {
    let bodies = Bodies::new(root, source, is_assertion);
    let mut file = TestFile::default();
    for node in descendants(root) {
        match node.kind() {
            "function_item" | "mod_item" => read_item(node, source, &bodies, &mut file),
            "inner_attribute_item" if is_never(&compact(node, source)) => {
                let covers = node.parent().unwrap_or(root).byte_range();
                file.marks.push(Mark::skip(node, covers, false));
            }
            "macro_invocation" => read_macro(node, source, &bodies, &mut file),
            _ => {}
        }
    }
    file
}

fn read_item(item: Node, source: &str, bodies: &Bodies, file: &mut TestFile) {
    let attributes = attributes(item);
    let span = attributes.first().unwrap_or(&item).start_byte()..item.end_byte();
    let written = || attributes.iter().map(|attribute| (*attribute, compact(*attribute, source)));
    for (attribute, written) in written() {
        let is_conditional = written.starts_with("cfg_attr(") && written.contains(",ignore");
        let is_ignored = written == "ignore" || written.starts_with("ignore=");
        if is_conditional || is_ignored || is_never(&written) {
            file.marks.push(Mark::skip(attribute, span.clone(), is_conditional));
        }
    }
    if item.kind() == "function_item"
        && written().any(|(_, written)| is_test_attribute(&written))
        && let Some(body) = item.child_by_field_name("body")
    {
        bodies.add(file, field(item, "name", source).to_owned(), span, body);
        if written().any(|(_, written)| written.starts_with("should_panic"))
            && let Some(test) = file.tests.last_mut()
        {
            test.assertions += 1;
        }
    }
}

/// `proptest! { #[test] fn name() {} }` holds tests, and `my_test!(name, …)` makes one.
fn read_macro(call: Node, source: &str, bodies: &Bodies, file: &mut TestFile) {
    let Some(tokens) = children(call).pop() else { return };
    let inside: Vec<Node> = tokens.children(&mut tokens.walk()).collect();
    let known = file.tests.len();
    for (at, token) in inside.iter().enumerate() {
        if text(*token, source) != "[test]" {
            continue;
        }
        let mut rest =
            inside[at..].iter().skip_while(|token| text(**token, source) != "fn").skip(1);
        if let Some(name) = rest.next()
            && let Some(body) = rest.find(|token| text(**token, source).starts_with('{'))
        {
            let span = token.start_byte()..body.end_byte();
            bodies.add(file, text(*name, source).to_owned(), span, *body);
        }
    }
    let is_item = crate::ancestors(call).all(|around| around.kind() != "block");
    let makes_test = is_item && field(call, "macro", source).contains("test");
    if let Some(name) = children(tokens).first().filter(|_| makes_test && file.tests.len() == known)
    {
        bodies.add(file, text(*name, source).to_owned(), call.byte_range(), tokens);
    }
}

fn is_never(attribute: &str) -> bool {
    matches!(attribute, "cfg(any())" | "cfg(false)" | "cfg(FALSE)")
}

fn is_assertion(node: Node, source: &str) -> bool {
    let asserts = |name: &str| {
        is_asserting_name(name)
            || name.contains("_assert")
            || matches!(name, "panic" | "unreachable")
    };
    match node.kind() {
        "macro_invocation" => callee(node, source).is_some_and(asserts),
        // Inside a macro, nothing is parsed further than into tokens.
        "identifier" => {
            source[node.end_byte()..].starts_with('!')
                && asserts(text(node, source))
                && node.parent().is_some_and(|parent| parent.kind() == "token_tree")
        }
        _ => false,
    }
}
