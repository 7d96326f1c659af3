//! The owner's settings with a batch's own laid over them.

use serde_json::Value;

use crate::error::Result;
use crate::yaml::{self, Node};

/// The text of a settings file that says what `text` does, but for `changes`. Maps are merged, and
/// `null` removes a key. No variable is filled in, so it holds no secret that `text` does not.
pub fn overlay(text: &str, changes: Value) -> Result<String> {
    let mut settings = json(&yaml::parse(text)?);
    merge(&mut settings, changes);
    Ok(format!("{settings:#}\n"))
}

/// The text of a settings file with only these keys of `text`, such as `test` or `budget.usage`.
pub fn excerpt(text: &str, keys: &[&str]) -> Result<String> {
    let all = json(&yaml::parse(text)?);
    let mut kept = Value::Object(Default::default());
    for key in keys {
        if let Some(value) = all.pointer(&format!("/{}", key.replace('.', "/"))) {
            *key.split('.').fold(&mut kept, |map, name| &mut map[name]) = value.clone();
        }
    }
    Ok(format!("{kept:#}\n"))
}

fn json(node: &Node) -> Value {
    match &node.value {
        yaml::Value::Empty => Value::Null,
        yaml::Value::Text(text) => text.as_str().into(),
        yaml::Value::List(items) => items.iter().map(json).collect(),
        yaml::Value::Map(entries) => {
            entries.iter().map(|entry| (yaml::key(entry), json(&entry.value))).collect()
        }
    }
}

fn merge(old: &mut Value, new: Value) {
    let Value::Object(changes) = new else {
        *old = new;
        return;
    };
    let mut map = old.take().as_object().cloned().unwrap_or_default();
    for (key, value) in changes {
        if value.is_null() {
            drop(map.remove(&key))
        } else {
            merge(map.entry(key).or_insert(Value::Null), value)
        }
    }
    *old = map.into();
}
