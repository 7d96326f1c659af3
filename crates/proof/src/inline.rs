//! Tests inside Rust source files: takes them out of one version, and puts in those of another.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use relay_syntax::attributes::{attributes, compact, is_test_attribute};
use relay_syntax::{Grammar, Node, children};

/// A Rust file, with the places of its test items.
pub(crate) struct RustFile<'a> {
    source: &'a str,
    tests: Vec<TestItem<'a>>,
    /// Where each inline module and `impl` block ends, by its path. The file's path is empty.
    ends: HashMap<String, usize>,
    /// The names in its `mod name;` lines, other than those for tests only.
    modules: BTreeSet<&'a str>,
}

/// An item that is compiled only for tests.
#[derive(Clone, Debug)]
struct TestItem<'a> {
    /// The path of the module or block that holds it.
    container: String,
    text: &'a str,
    span: Range<usize>,
}

impl<'a> RustFile<'a> {
    pub fn read(source: &'a str) -> Self {
        let tree = Grammar::Rust.parse(source);
        let ends = HashMap::from([(String::new(), source.len())]);
        let mut file = Self { source, tests: Vec::new(), ends, modules: BTreeSet::new() };
        let mut containers = vec![(String::new(), tree.root_node())];
        while let Some((path, container)) = containers.pop() {
            for item in children(container) {
                containers.extend(file.read_item(&path, item));
            }
        }
        file.tests.sort_by_key(|test| test.span.start);
        file
    }

    /// Notes one item. If it holds more items, gives its path and its body.
    fn read_item<'t>(&mut self, container: &str, item: Node<'t>) -> Option<(String, Node<'t>)> {
        let source = self.source;
        if item.kind().ends_with("attribute_item") {
            return None;
        }
        let attributes = attributes(item);
        if attributes.iter().any(|attribute| is_for_tests(&compact(*attribute, source))) {
            let span = start_with_docs(attributes[0])..item.end_byte();
            let text = &source[span.clone()];
            self.tests.push(TestItem { container: container.to_owned(), text, span });
            return None;
        }
        match (item.kind(), item.child_by_field_name("body")) {
            ("mod_item", None) if container.is_empty() => {
                self.modules.insert(&source[item.child_by_field_name("name")?.byte_range()]);
                None
            }
            ("mod_item" | "impl_item", Some(body)) => {
                let head = &source[item.start_byte()..body.start_byte()];
                let path = format!("{container}/{}", head.trim_start_matches("pub ").trim());
                self.ends.insert(path.clone(), body.end_byte() - 1);
                Some((path, body))
            }
            _ => None,
        }
    }

    pub fn has_tests(&self) -> bool {
        !self.tests.is_empty()
    }

    /// The test items alone, in their order.
    pub fn tests(&self) -> String {
        self.tests.iter().map(|test| format!("{}\n", test.text)).collect()
    }

    /// The file without its test items.
    pub fn code(&self) -> String {
        self.with_tests_of(&RustFile::read(""), &BTreeSet::new())
    }

    /// This file's code with the tests of `other`. `needed` names the modules that only `other`'s
    /// side has and that hold tests, which are compiled only if a `mod` line names them.
    pub fn with_tests_of(&self, other: &RustFile, needed: &BTreeSet<&str>) -> String {
        let same = |one: &TestItem, other: &TestItem| {
            one.container == other.container && one.text == other.text
        };
        let removed = (self.tests.iter())
            .filter(|own| !other.tests.iter().any(|theirs| same(own, theirs)))
            .map(|own| (own.span.clone(), String::new()));
        let append = |container: &str, text: &str| {
            let end = self.ends.get(container).copied().unwrap_or(self.source.len());
            (end..end, format!("\n{text}\n"))
        };
        let added = (other.tests.iter())
            .filter(|theirs| !self.tests.iter().any(|own| same(own, theirs)))
            .map(|theirs| append(&theirs.container, theirs.text));
        let declared = (other.modules.iter())
            .filter(|name| needed.contains(*name) && !self.modules.contains(*name))
            .map(|name| append("", &format!("#[cfg(test)]\nmod {name};")));
        let mut edits: Vec<_> = removed.chain(added).chain(declared).collect();
        edits.sort_by_key(|(span, _)| span.start);
        let mut text = self.source.to_owned();
        for (span, replacement) in edits.into_iter().rev() {
            text.replace_range(span, &replacement);
        }
        text
    }
}

/// Doc comments that were left behind would belong to no item, which is an error.
fn start_with_docs(first_attribute: Node) -> usize {
    let earlier = std::iter::successors(first_attribute.prev_sibling(), Node::prev_sibling);
    let docs = earlier.take_while(|node| node.child_by_field_name("outer").is_some());
    docs.last().unwrap_or(first_attribute).start_byte()
}

fn is_for_tests(attribute: &str) -> bool {
    let is_among_all = attribute.strip_prefix("cfg(all(").is_some_and(|conditions| {
        conditions.trim_end_matches(')').split(',').any(|condition| condition == "test")
    });
    attribute == "cfg(test)" || is_among_all || is_test_attribute(attribute)
}
