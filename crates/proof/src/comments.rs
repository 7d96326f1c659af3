//! Whether two versions of a file differ only in comments and layout.

use relay_syntax::{Grammar, Node, children, descendants};

/// Comments that hold one of these change what is built or run.
const DIRECTIVES: [&str; 8] =
    ["//go:", "+build", "#include", "coding:", "@jsx", "webpack", "@vite", "__PURE__"];

/// One node: its kind, how many children it has, and its text if they do not give all of it.
type Token<'a> = (u16, usize, &'a str);

/// False too when either version does not parse.
pub(crate) fn is_same_code(grammar: Grammar, before: &str, after: &str) -> bool {
    matches!((tokens(grammar, before), tokens(grammar, after)), (Some(old), Some(new)) if old == new)
}

fn tokens(grammar: Grammar, source: &str) -> Option<Vec<Token<'_>>> {
    let tree = grammar.parse(source);
    let root = tree.root_node();
    if root.has_error() {
        return None;
    }
    let is_prose = |node: Node| is_prose(grammar, node, source);
    let mut tokens = Vec::new();
    let mut read_until = 0;
    for node in descendants(root).skip(1) {
        if node.start_byte() < read_until {
            continue;
        }
        if is_prose(node) {
            read_until = node.end_byte();
        } else if node.child_count() == 0 || node.kind().contains("string") {
            tokens.push((node.kind_id(), 0, &source[node.byte_range()]));
            read_until = node.end_byte();
        } else {
            let count = children(node).into_iter().filter(|child| !is_prose(*child)).count();
            tokens.push((node.kind_id(), count, ""));
        }
    }
    Some(tokens)
}

fn is_prose(grammar: Grammar, node: Node, source: &str) -> bool {
    if node.kind().ends_with("comment") {
        let text = &source[node.byte_range()];
        return !text.starts_with("#!") && !DIRECTIVES.iter().any(|word| text.contains(word));
    }
    // A string that is a whole statement is a docstring.
    grammar == Grammar::Python
        && node.kind() == "expression_statement"
        && matches!(children(node)[..], [only] if only.kind() == "string")
        && descendants(node).all(|part| part.kind() != "interpolation")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_layout_are_not_code_and_everything_else_is() {
        let table = [
            ("a.js", "f(1) // Old.", "/** New. */\nf( 1 )", true),
            ("a.py", "def f():\n  return 1", "def f():\n    '''One.'''\n    return 1 # Yes.", true),
            ("a.rs", "/// Old.\nfn f() {}", "//! Top.\n/// New.\nfn f() {}", true),
            ("a.js", "f('a b')", "f('a  b')", false),
            ("a.js", "f(a + b)", "f(a - b)", false),
            ("a.py", "if a:\n  b()\n  c()", "if a:\n  b()\nc()", false),
            ("a.py", "x = 'a\\nb'", "x = 'c\\nb'", false),
            ("a.go", "package a", "//go:build linux\npackage a", false),
            ("a.js", "f(", "f( // Broken.", false),
        ];
        for (path, before, after, expected) in table {
            let grammar = Grammar::of(path).unwrap();
            assert_eq!(is_same_code(grammar, before, after), expected, "{after}");
        }
    }
}
