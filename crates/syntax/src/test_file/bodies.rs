//! What the bodies of tests have in common in every language: assertions and early returns.

use std::collections::HashSet;
use std::ops::Range;

use tree_sitter::Node;

use super::{Mark, MarkKind, Test, TestFile, field, text};
use crate::{ancestors, children, descendants};

/// How the names of functions that assert begin, in any letter case.
const ASSERTING_NAMES: [&str; 6] = ["assert", "expect", "check", "verify", "should", "ensure"];

const FUNCTIONS: [&str; 11] = [
    "arrow_function",
    "closure_expression",
    "func_literal",
    "function_declaration",
    "function_definition",
    "function_expression",
    "function_item",
    "generator_function",
    "lambda",
    "method_declaration",
    "method_definition",
];

/// Whether a node is an assertion in the way of one language.
pub(super) type IsAssertion = fn(Node, &str) -> bool;

/// Reads the bodies of one file's tests.
pub(super) struct Bodies<'a> {
    source: &'a str,
    is_assertion: IsAssertion,
    /// The file's functions that assert.
    helpers: HashSet<&'a str>,
}

impl<'a> Bodies<'a> {
    pub fn new(root: Node, source: &'a str, is_assertion: IsAssertion) -> Self {
        let mut bodies = Self { source, is_assertion, helpers: HashSet::new() };
        let asserting = descendants(root)
            .filter(|node| is_function(*node) && bodies.first_assertion(*node).is_some());
        // An arrow function has its name from the variable that holds it.
        let name = |function: Node| match (field(function, "name", source), function.parent()) {
            ("", Some(parent)) => field(parent, "name", source),
            (name, _) => name,
        };
        bodies.helpers = asserting.map(name).filter(|name| !name.is_empty()).collect();
        bodies
    }

    /// Adds a test to `file`, with its early return if it has one.
    pub fn add(&self, file: &mut TestFile, name: String, span: Range<usize>, body: Node) {
        let assertions = self.assertions(body).count();
        file.marks.extend(self.early_return(body, &span));
        file.tests.push(Test { name, span, body: body.byte_range(), assertions });
    }

    fn assertions<'t>(&self, body: Node<'t>) -> impl Iterator<Item = Node<'t>> {
        let mut dead_until = 0;
        descendants(body).filter(move |node| {
            if is_if(*node) && is_false(field(*node, "condition", self.source)) {
                let branch = node.child_by_field_name("consequence");
                dead_until = dead_until.max(branch.map_or(0, |branch| branch.end_byte()));
            }
            node.start_byte() >= dead_until && self.asserts(*node)
        })
    }

    fn first_assertion(&self, node: Node) -> Option<usize> {
        self.assertions(node).next().map(|assertion| assertion.start_byte())
    }

    fn asserts(&self, node: Node) -> bool {
        if (self.is_assertion)(node, self.source) {
            return true;
        }
        let Some(callee) = callee(node, self.source) else { return false };
        let names = || callee.split(|c: char| !c.is_alphanumeric() && c != '_');
        let last = names().next_back().unwrap_or_default();
        self.helpers.contains(last)
            || is_asserting_name(last)
            || names().next().is_some_and(is_asserting_name)
    }

    /// A `return` with assertions after it. One under an `if` counts only before the first
    /// assertion, since tests also leave in this way when something has already failed.
    fn early_return(&self, body: Node, test: &Range<usize>) -> Option<Mark> {
        let first_assertion = self.first_assertion(body)?;
        let last_assertion = self.assertions(body).last()?.start_byte();
        descendants(body).filter(|node| is_return(*node)).find_map(|exit| {
            let around: Vec<Node> = ancestors(exit).take_while(|node| *node != body).collect();
            let is_plain = |node: &Node| {
                is_if(*node)
                    || ["block", "statement_block", "statement_list", "expression_statement"]
                        .contains(&node.kind())
            };
            let condition = around.iter().rfind(|node| is_if(**node));
            let is_early = match condition {
                Some(condition) => condition.end_byte() <= first_assertion,
                None => exit.end_byte() <= last_assertion,
            };
            (is_early && around.iter().all(is_plain)).then(|| Mark {
                kind: MarkKind::EarlyReturn,
                start: condition.unwrap_or(&exit).start_byte(),
                covers: test.clone(),
                is_conditional: condition.is_some(),
            })
        })
    }
}

/// The mark for a call that skips whichever test is running. Outside a test it covers the file.
pub(super) fn skipping_call(call: Node, file: &TestFile, has_condition: bool) -> Mark {
    let test = file.tests.iter().rfind(|test| test.span.contains(&call.start_byte()));
    let is_under_condition = ancestors(call).take_while(|node| !is_function(*node)).any(|node| {
        is_if(node) || ["except_clause", "catch_clause", "expression_case"].contains(&node.kind())
    });
    let covers = test.map_or(0..usize::MAX, |test| test.span.clone());
    Mark::skip(call, covers, has_condition || is_under_condition)
}

/// What a call or a macro calls, as it is written.
pub(super) fn callee<'a>(node: Node, source: &'a str) -> Option<&'a str> {
    let name = match node.kind() {
        "call" | "call_expression" => "function",
        "macro_invocation" => "macro",
        _ => return None,
    };
    node.child_by_field_name(name).map(|callee| text(callee, source))
}

pub(super) fn arguments(call: Node<'_>) -> Vec<Node<'_>> {
    call.child_by_field_name("arguments").map(children).unwrap_or_default()
}

pub(super) fn is_function(node: Node) -> bool {
    node.is_named() && FUNCTIONS.contains(&node.kind())
}

pub(super) fn is_asserting_name(name: &str) -> bool {
    let name = name.trim_start_matches('_').to_lowercase();
    ASSERTING_NAMES.iter().any(|start| name.starts_with(start))
}

fn is_if(node: Node) -> bool {
    matches!(node.kind(), "if_statement" | "if_expression")
}

fn is_return(node: Node) -> bool {
    matches!(node.kind(), "return_statement" | "return_expression")
}

fn is_false(condition: &str) -> bool {
    matches!(condition.trim_matches(['(', ')', ' ']), "false" | "False" | "0")
}
