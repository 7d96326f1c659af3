//! Walks JSON, and names the place of whatever is wrong with it.

use std::cell::RefCell;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Map, Value};

/// The JSON with an ordinary space for each of Unicode's other spaces, except inside its strings.
pub(crate) fn with_plain_spaces(json: &str) -> String {
    let mut plain = String::with_capacity(json.len());
    let mut in_string = false;
    let mut chars = json.chars();
    while let Some(c) = chars.next() {
        plain.push(if !in_string && c.is_whitespace() && !c.is_ascii() { ' ' } else { c });
        match c {
            '"' => in_string = !in_string,
            '\\' => plain.extend(chars.next()),
            _ => {}
        }
    }
    plain
}

/// An object whose keys are taken one by one. Those that are left are unknown.
pub(crate) struct Object<'a> {
    place: String,
    keys: Map<String, Value>,
    warnings: &'a RefCell<Vec<String>>,
}

impl<'a> Object<'a> {
    pub fn new(place: &str, value: Value, warnings: &'a RefCell<Vec<String>>) -> Result<Self> {
        let Value::Object(keys) = value else {
            return Err(anyhow!(
                "{} must be an object",
                if place.is_empty() { "the file" } else { place }
            ));
        };
        let keys = keys.into_iter().map(|(key, value)| (key.trim().to_owned(), value)).collect();
        Ok(Self {
            place: if place.is_empty() { String::new() } else { format!("{place}.") },
            keys,
            warnings,
        })
    }

    /// The value at `key` as `read` takes it; `wanted` says what that is. `null` counts as absent.
    pub fn take<T>(
        &mut self,
        key: &str,
        wanted: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let value = self.keys.remove(key).filter(|value| !value.is_null());
        value
            .map(|value| {
                read(&value).ok_or_else(|| anyhow!("{}{key} must be {wanted}", self.place))
            })
            .transpose()
    }

    /// An empty one counts as absent.
    pub fn text(&mut self, key: &str) -> Result<Option<String>> {
        let text = self.take(key, "text", |value| {
            value.as_str().filter(|text| !text.contains('\0')).map(String::from)
        })?;
        Ok(text.filter(|text| !text.trim().is_empty()))
    }

    pub fn required(&mut self, key: &str) -> Result<String> {
        self.text(key)?.ok_or_else(|| anyhow!("{}{key} is missing or empty", self.place))
    }

    /// A branch's name. Git would take one with a no-break space, which nobody can tell from an
    /// ordinary space.
    pub fn branch(&mut self, key: &str) -> Result<String> {
        let name = self.required(key)?;
        ensure!(
            !name.contains(char::is_whitespace),
            "{}{key} is {name:?}, which holds a space; remove it",
            self.place
        );
        Ok(name)
    }

    pub fn flag(&mut self, key: &str) -> Result<Option<bool>> {
        self.take(key, "true or false, without quotes", Value::as_bool)
    }

    pub fn number(&mut self, key: &str, least: u32) -> Result<Option<u32>> {
        let whole = |value: &Value| {
            value
                .as_f64()
                .filter(|number| number.fract() == 0.0 && (f64::from(least)..1e9).contains(number))
        };
        self.take(key, &format!("a whole number of at least {least}"), |value| {
            whole(value).map(|number| number as u32)
        })
    }

    pub fn texts(&mut self, key: &str) -> Result<Option<Vec<String>>> {
        self.take(key, "a list of texts", |value| {
            value.as_array()?.iter().map(|item| item.as_str().map(String::from)).collect()
        })
    }

    pub fn object(&mut self, key: &str) -> Result<Option<Self>> {
        let value = self.keys.remove(key).filter(|value| !value.is_null());
        value
            .map(|value| Self::new(&format!("{}{key}", self.place), value, self.warnings))
            .transpose()
    }
}

impl Drop for Object<'_> {
    fn drop(&mut self) {
        self.warnings.borrow_mut().extend(
            self.keys
                .keys()
                .map(|key| format!("{}{key} is not a known key, and is ignored", self.place)),
        );
    }
}
