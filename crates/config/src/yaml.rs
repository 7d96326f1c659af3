//! Reads the YAML of the settings into a tree, and says what is wrong with it.

use std::collections::HashSet;

use relay_checks::yaml::{self, Dialect, Entry, Fault, FaultKind};
pub(crate) use relay_checks::yaml::{Node, Value};

use crate::error::{Error, Result};

const QUOTE: &str = "indent with spaces, and put quotes around a value that holds \": \" or ${...}, or starts with a sign such as * or !";
const DIALECT: Dialect = Dialect {
    empty_words: &["", "~", "null", "Null", "NULL"],
    // YAML would drop the `!` of `test: ! grep x`, and so turn the command into its opposite.
    refuses_tags: true,
    max_size: 4 * crate::MAX_SIZE,
    node_size: 1,
};

/// In the tree that it returns, every key is text and comes once in its map.
pub(crate) fn parse(text: &str) -> Result<Node> {
    let text = relay_checks::plain_yaml_spaces(text.trim_start_matches('\u{feff}'));
    let root = yaml::parse(&text, DIALECT).map_err(explain)?;
    check_keys(&root)?;
    Ok(root)
}

/// The key of an entry in a tree from [`parse`].
pub(crate) fn key(entry: &Entry) -> &str {
    match &entry.key.value {
        Value::Text(key) => key,
        _ => "",
    }
}

fn explain(fault: Fault) -> Error {
    let error = |message: &str, hint: &str| Error::at(fault.line, message, hint);
    match &fault.kind {
        FaultKind::Syntax(cause) => error(&format!("not valid YAML: {cause}"), QUOTE),
        FaultKind::Tag => {
            error("a value starts with \"!\", which YAML reads as a tag", "put quotes around it")
        }
        FaultKind::TooDeep => error("nested deeper than any setting is", "check the brackets"),
        FaultKind::TooLarge => error("aliases make the settings too large", "write the values out"),
        FaultKind::AliasOfItself => error("an alias refers to itself", "write the value out"),
        FaultKind::SecondDocument => {
            error("a second YAML document starts here", "remove the \"---\" above it")
        }
    }
}

fn check_keys(node: &Node) -> Result<()> {
    let entries = match &node.value {
        Value::Empty | Value::Text(_) => return Ok(()),
        Value::List(items) => return items.iter().try_for_each(check_keys),
        Value::Map(entries) => entries,
    };
    entries.iter().try_for_each(|entry| check_keys(&entry.value))?;
    let mut seen = HashSet::new();
    for entry in entries {
        let line = entry.key.line;
        let Value::Text(key) = &entry.key.value else {
            return Err(Error::at(line, "a key is not a plain word", QUOTE));
        };
        if !seen.insert(key) {
            let message = format!("{key:?} is set twice");
            return Err(Error::at(line, message, "join the two, or remove one"));
        }
    }
    Ok(())
}
