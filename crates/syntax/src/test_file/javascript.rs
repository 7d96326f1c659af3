//! Tests in JavaScript and TypeScript: Jest, Vitest, Mocha, AVA, tape, Playwright and `node:test`.

use std::collections::HashMap;

use tree_sitter::Node;

use super::bodies::{Bodies, arguments, callee, is_function, skipping_call};
use super::{Mark, MarkKind, TestFile, field, name_of, text};
use crate::{children, descendants};

/// The functions of `node:assert` that are often imported by name.
const ASSERTIONS: &str = "ok equal notEqual strictEqual notStrictEqual deepEqual notDeepEqual \
    deepStrictEqual notDeepStrictEqual throws doesNotThrow rejects doesNotReject match fail";
/// The methods of a test's `t` that assert nothing.
const PLUMBING: &str = "test skip todo end plan log comment diagnostic teardown timeout pass \
    before after beforeEach afterEach mock context";

/// What the callee of `test.skip.each(rows)("name", body)` says.
#[derive(Clone, Copy, Debug, Default)]
struct Head {
    is_group: bool,
    mark: Option<MarkKind>,
    is_conditional: bool,
}

/// Names that the file gives to a head, as in `const onUnix = isWindows ? it.skip : it`.
type Aliases<'a> = HashMap<&'a str, Head>;

pub(super) fn read(root: Node, source: &str) -> TestFile {
    let bodies = Bodies::new(root, source, is_assertion);
    let mut aliases = Aliases::new();
    let mut file = TestFile::default();
    for node in descendants(root) {
        let head = |name| read_head(node.child_by_field_name(name)?, source, &aliases);
        match node.kind() {
            "variable_declarator" => {
                let is_call = node
                    .child_by_field_name("value")
                    .is_some_and(|value| has_body(value).is_some());
                if let Some(head) = head("value").filter(|_| !is_call) {
                    aliases.insert(field(node, "name", source), head);
                }
            }
            "call_expression" => match (head("function"), has_body(node)) {
                (Some(head), Some((name, body))) => {
                    file.marks.extend(mark(node, head, source));
                    if !head.is_group {
                        bodies.add(&mut file, name_of(name, source), node.byte_range(), body);
                    }
                }
                _ => file.marks.extend(skip_from_inside(node, source, &file)),
            },
            _ => {}
        }
    }
    file
}

/// The name and the body of a call that has the shape of a test or a group.
fn has_body(call: Node<'_>) -> Option<(Node<'_>, Node<'_>)> {
    let arguments = arguments(call);
    let (name, rest) = arguments.split_first().filter(|(name, _)| !is_function(**name))?;
    match rest.iter().find(|argument| is_function(**argument)) {
        Some(function) => Some((*name, function.child_by_field_name("body")?)),
        // The body is named, or made by a call.
        None if name.kind().contains("string") => Some((*name, *rest.last()?)),
        None => None,
    }
}

fn read_head(callee: Node, source: &str, aliases: &Aliases) -> Option<Head> {
    /// No real head is longer, and the limit keeps a long chain from overflowing the stack.
    const LONGEST: usize = 12;
    read_head_within(callee, source, aliases, LONGEST)
}

fn read_head_within(node: Node, source: &str, aliases: &Aliases, depth: usize) -> Option<Head> {
    let within = |inner: Node| read_head_within(inner, source, aliases, depth.checked_sub(1)?);
    let part = |name: &str| within(node.child_by_field_name(name)?);
    let written = text(node, source);
    match node.kind() {
        "identifier" => aliases.get(written).copied().or_else(|| named_head(written)),
        "member_expression" if matches!(written, "t.test" | "Deno.test") => Some(Head::default()),
        "member_expression" => modified(part("object")?, field(node, "property", source)),
        "call_expression" => part("function"),
        "parenthesized_expression" => within(*children(node).first()?),
        "ternary_expression" => {
            let (one, other) = (part("consequence")?, part("alternative")?);
            Some(Head { mark: one.mark.or(other.mark), is_conditional: true, ..one })
        }
        _ => None,
    }
}

fn named_head(name: &str) -> Option<Head> {
    let (is_group, mark) = match name {
        "it" | "test" | "specify" => (false, None),
        "xit" | "xtest" | "xspecify" => (false, Some(MarkKind::Skip)),
        "fit" => (false, Some(MarkKind::Focus)),
        "describe" | "context" | "suite" => (true, None),
        "xdescribe" | "xcontext" => (true, Some(MarkKind::Skip)),
        "fdescribe" => (true, Some(MarkKind::Focus)),
        _ => return None,
    };
    Some(Head { is_group, mark, is_conditional: false })
}

fn modified(head: Head, modifier: &str) -> Option<Head> {
    Some(match modifier {
        "skip" | "todo" | "fixme" | "failing" | "fails" | "fail" => {
            Head { mark: Some(MarkKind::Skip), is_conditional: false, ..head }
        }
        "skipIf" | "runIf" => Head { mark: Some(MarkKind::Skip), is_conditional: true, ..head },
        "only" => Head { mark: Some(MarkKind::Focus), ..head },
        "describe" => Head { is_group: true, ..head },
        "each" | "for" | "concurrent" | "serial" | "sequential" | "parallel" | "shuffle"
        | "extend" => head,
        _ => return None,
    })
}

/// The mark in a call's head, or in its options: `test("name", { skip: isWindows }, body)`.
fn mark(call: Node, head: Head, source: &str) -> Option<Mark> {
    let in_options = || {
        let options = arguments(call).into_iter().find(|argument| argument.kind() == "object")?;
        children(options).into_iter().find_map(|option| {
            let key = option.child_by_field_name("key").unwrap_or(option);
            let kind = match text(key, source) {
                "skip" | "todo" => MarkKind::Skip,
                "only" => MarkKind::Focus,
                _ => return None,
            };
            match option.child_by_field_name("value").map(|value| value.kind()) {
                Some("false") => None,
                value => Some((kind, !matches!(value, Some("true" | "string")))),
            }
        })
    };
    let (kind, is_conditional) =
        head.mark.map(|kind| (kind, head.is_conditional)).or_else(in_options)?;
    Some(Mark { kind, start: call.start_byte(), covers: call.byte_range(), is_conditional })
}

/// `this.skip()`, or Playwright's `test.skip(isMobile)`.
fn skip_from_inside(call: Node, source: &str, file: &TestFile) -> Option<Mark> {
    let (object, method) = callee(call, source)?.split_once('.')?;
    let first = arguments(call).first().map(Node::kind);
    let is_reason = first.is_none_or(|kind| kind.contains("string"));
    let skips = match object {
        "t" | "this" | "ctx" | "context" => matches!(method, "skip" | "todo") && is_reason,
        "test" | "testInfo" => matches!(method, "skip" | "fixme" | "fail"),
        _ => false,
    };
    skips.then(|| skipping_call(call, file, !is_reason))
}

fn is_assertion(node: Node, source: &str) -> bool {
    let among = |word: &str, words: &str| words.split_whitespace().any(|each| each == word);
    match (node.kind(), callee(node, source)) {
        ("throw_statement", _) => true,
        ("member_expression", _) => field(node, "property", source) == "should",
        (_, Some(callee)) => match callee.split('.').collect::<Vec<_>>()[..] {
            [name] => among(name, ASSERTIONS),
            ["t" | "st", method, ..] => !among(method, PLUMBING),
            _ => false,
        },
        _ => false,
    }
}
