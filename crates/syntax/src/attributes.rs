//! The attributes of Rust items, which the grammar puts beside an item and not inside it.

use tree_sitter::Node;

/// The outer attributes of `item`, in the order of the source.
pub fn attributes(item: Node<'_>) -> Vec<Node<'_>> {
    let earlier = std::iter::successors(item.prev_named_sibling(), Node::prev_named_sibling);
    let mut attributes: Vec<Node> = earlier
        .filter(|node| !node.is_extra())
        .take_while(|node| node.kind() == "attribute_item")
        .collect();
    attributes.reverse();
    attributes
}

/// What an attribute says, without its brackets or any spaces: `cfg(test)`.
pub fn compact(attribute: Node, source: &str) -> String {
    let written: String = source[attribute.byte_range()].split_whitespace().collect();
    let inside = written.trim_start_matches(['#', '!', '[']);
    inside.strip_suffix(']').unwrap_or(inside).to_owned()
}

/// Whether a [`compact`] attribute makes a function a test, as `test` and `tokio::test` do.
pub fn is_test_attribute(attribute: &str) -> bool {
    let path = attribute.split('(').next().unwrap_or_default();
    let name = path.rsplit("::").next().unwrap_or_default();
    matches!(name, "test" | "rstest" | "test_case" | "quickcheck") || name.ends_with("_test")
}
