//! Tests in Go: the `testing` package, with its subtests, and Ginkgo.

use tree_sitter::Node;

use super::bodies::{Bodies, arguments, callee, is_function, skipping_call};
use super::{Mark, MarkKind, TestFile, field, name_of, text};
use crate::descendants;

pub(super) fn read(root: Node, source: &str) -> TestFile {
    let bodies = Bodies::new(root, source, is_assertion);
    let mut file = TestFile::default();
    for node in descendants(root) {
        match node.kind() {
            "function_declaration" | "method_declaration" => {
                let name = field(node, "name", source);
                let is_test =
                    ["Test", "Fuzz", "Example"].iter().any(|start| name.starts_with(start));
                if let Some(body) = node.child_by_field_name("body").filter(|_| is_test) {
                    bodies.add(&mut file, name.to_owned(), node.byte_range(), body);
                }
            }
            "call_expression" => read_call(node, source, &bodies, &mut file),
            "comment" if text(node, source).starts_with("//go:build ") => {
                let is_conditional = text(node, source).trim_end() != "//go:build ignore";
                file.marks.push(Mark::skip(node, 0..source.len(), is_conditional));
            }
            _ => {}
        }
    }
    file
}

fn read_call(call: Node, source: &str, bodies: &Bodies, file: &mut TestFile) {
    let callee = callee(call, source).unwrap_or_default();
    let kind = match callee {
        "FIt" | "FDescribe" | "FContext" => Some(MarkKind::Focus),
        "XIt" | "XDescribe" | "XContext" | "PIt" | "PDescribe" | "PContext" => Some(MarkKind::Skip),
        _ => None,
    };
    let (start, covers) = (call.start_byte(), call.byte_range());
    file.marks.extend(kind.map(|kind| Mark { kind, start, covers, is_conditional: false }));
    if matches!(method_of_t(callee), Some("Skip" | "Skipf" | "SkipNow")) {
        file.marks.push(skipping_call(call, file, false));
    }
    if matches!(callee, "t.Run" | "It" | "FIt" | "XIt" | "PIt")
        && let [name, function] = arguments(call)[..]
    {
        let body = function.child_by_field_name("body").filter(|_| is_function(function));
        bodies.add(file, name_of(name, source), call.byte_range(), body.unwrap_or(function));
    }
}

/// The method, if this calls one of a test's `*testing.T`.
fn method_of_t(callee: &str) -> Option<&str> {
    let (receiver, method) = callee.rsplit_once('.')?;
    (matches!(receiver, "t" | "tb" | "f") || receiver.ends_with(".T()")).then_some(method)
}

/// A call that fails the test, or that is handed `t` and so can.
fn is_assertion(node: Node, source: &str) -> bool {
    let Some(callee) = callee(node, source) else { return false };
    let fails = |method: &str| ["Error", "Fatal", "Fail"].iter().any(|way| method.starts_with(way));
    method_of_t(callee).is_some_and(fails)
        || callee.starts_with("require.")
        || arguments(node).iter().any(|argument| text(*argument, source) == "t")
}
