//! Walking the YAML tree: sections with known keys, lists, and text with its variables filled in.

use std::cell::RefCell;
use std::path::PathBuf;

use crate::error::{Error, Result, nearest};
use crate::secrets::{References, Visibility};
use crate::variables::{Variables, is_name};
use crate::yaml::{self, Node, Value};

/// What all the fields of one file share.
pub(crate) struct Context<'a> {
    pub variables: &'a Variables,
    pub references: RefCell<References>,
}

/// One value, with the name and line by which an error points at it.
#[derive(Clone)]
pub(crate) struct Field<'a> {
    name: String,
    line: usize,
    node: &'a Node,
    context: &'a Context<'a>,
    visibility: Visibility,
}

/// A map whose keys are all known.
pub(crate) struct Section<'a>(Vec<(&'a str, Field<'a>)>);

impl<'a> Field<'a> {
    pub fn root(node: &'a Node, context: &'a Context<'a>) -> Self {
        Self { name: String::new(), line: node.line, node, context, visibility: Visibility::Shared }
    }

    /// The same field, with the variables that it refers to kept from agents.
    pub fn private(&self) -> Self {
        Self { visibility: Visibility::Private, ..self.clone() }
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.context.variables.get("HOME").map(PathBuf::from).or_else(std::env::home_dir)
    }

    /// Steps for the browser, written as in a brief's checks.
    pub fn steps(&self) -> Result<Vec<relay_checks::Step>> {
        relay_checks::read_steps(self.node).map_err(|problem| {
            let at = Self { line: problem.line, ..self.clone() };
            at.error(
                format!("cannot be read: {}", problem.cause),
                "write steps as in a brief's checks",
            )
        })
    }

    pub fn is_map(&self) -> bool {
        matches!(self.node.value, Value::Map(_))
    }

    pub fn is_empty(&self) -> bool {
        matches!(self.node.value, Value::Empty)
    }

    /// An error whose message is this field's name followed by `what`.
    pub fn error(&self, what: impl AsRef<str>, hint: impl Into<String>) -> Error {
        let name = if self.name.is_empty() { "the file" } else { &self.name };
        Error::at(self.line, format!("{name} {}", what.as_ref()), hint)
    }

    /// An error that quotes the value as written, which is before any secret was filled in.
    pub fn bad(&self, what: &str, hint: impl Into<String>) -> Error {
        let written: String = self.written().unwrap_or_default().chars().take(80).collect();
        self.error(format!("is {written:?}, which is not {what}"), hint)
    }

    /// The entries of a map with keys of the owner's choosing.
    pub fn entries(&self) -> Result<Vec<(&'a str, Field<'a>)>> {
        let entries = match &self.node.value {
            Value::Empty => &[][..],
            Value::Map(entries) => entries,
            _ => {
                return Err(self.error(
                    "must hold keys with values",
                    "write `key: value`, with a space after the colon",
                ));
            }
        };
        let dot = if self.name.is_empty() { "" } else { "." };
        let fields = entries.iter().map(|entry| {
            let key = yaml::key(entry);
            let name = format!("{}{dot}{key}", self.name);
            (key, Self { name, line: entry.key.line, node: &entry.value, ..self.clone() })
        });
        Ok(fields.collect())
    }

    pub fn section(&self, keys: &[&str]) -> Result<Section<'a>> {
        let takes = |error| Error {
            hint: format!("write `key: value`, with these keys: {}", keys.join(", ")),
            ..error
        };
        let entries = self.entries().map_err(takes)?;
        if let Some((key, field)) = entries.iter().find(|(key, _)| !keys.contains(key)) {
            // With no space after the colon, a key swallows its value, which may be a secret.
            if let Some((name, _)) = field.name.split_once(':') {
                return Err(Error::at(
                    field.line,
                    format!("{name:?} has no space after its colon"),
                    "add one",
                ));
            }
            return Err(Error::at(
                field.line,
                format!("unknown key {:?}", field.name),
                nearest(key, keys),
            ));
        }
        Ok(Section(entries))
    }

    /// Reads a list; a single value is a list of one.
    pub fn list<T>(&self, read: impl Fn(&Self) -> Result<T>) -> Result<Vec<T>> {
        match &self.node.value {
            Value::List(items) => items
                .iter()
                .map(|node| read(&Self { line: node.line, node, ..self.clone() }))
                .collect(),
            _ => Ok(vec![read(self)?]),
        }
    }

    pub fn written(&self) -> Result<&'a str> {
        match &self.node.value {
            Value::Text(text) if text.contains('\0') => {
                Err(self.error("holds a NUL character", "remove it"))
            }
            Value::Text(text) => Ok(text),
            Value::Empty => {
                Err(self
                    .error("has no value", "give it one; a value that starts with # needs quotes"))
            }
            _ => Err(self.error(
                "must be a single value",
                "put quotes around one that holds brackets or \": \"",
            )),
        }
    }

    /// A shell command, as written: the shell fills in its variables, so their values never become
    /// syntax.
    pub fn shell(&self) -> Result<String> {
        let command = self.written()?.trim();
        if command.is_empty() {
            return Err(self.error("is empty", "give it a shell command"));
        }
        for after in command.split('$').skip(1) {
            let after = after.strip_prefix('{').unwrap_or(after);
            let name = after
                .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .next()
                .unwrap_or_default();
            if is_name(name) {
                self.context.references.borrow_mut().note_in_command(
                    name,
                    self.visibility,
                    self.context.variables,
                );
            }
        }
        Ok(command.to_owned())
    }

    /// A shell command that an empty string turns off.
    pub fn optional_shell(&self) -> Result<Option<String>> {
        if self.written()?.trim().is_empty() { Ok(None) } else { self.shell().map(Some) }
    }

    /// Text with each `${VARIABLE}` filled in, once. `$${` stands for `${`.
    pub fn any_text(&self) -> Result<String> {
        let mut text = String::new();
        let mut rest = self.written()?;
        while let Some((before, after)) = rest.split_once("${") {
            text.push_str(before);
            if before.ends_with('$') {
                text.push('{');
                rest = after;
                continue;
            }
            let Some((name, after)) = after.split_once('}').filter(|(name, _)| is_name(name))
            else {
                let hint = "write ${NAME}, with letters, digits and _; write $${ for the two signs themselves";
                return Err(self.error("holds a \"${\" that starts no variable", hint));
            };
            let variables = self.context.variables;
            let value = variables.get(name).ok_or_else(|| {
                let hint =
                    format!("export it, or add the line {name}=... to {}", variables.file_name());
                self.error(format!("needs the variable {name}, which is not set"), hint)
            })?;
            self.context.references.borrow_mut().note(name, value, self.visibility);
            text.push_str(value);
            rest = after;
        }
        Ok(text + rest)
    }

    /// Like [`Self::any_text`], but never blank.
    pub fn text(&self) -> Result<String> {
        let text = self.any_text()?;
        if text.trim().is_empty() {
            Err(self.error("is empty", "give it a value, or remove it"))
        } else {
            Ok(text)
        }
    }

    /// One of a few words, in any letter case.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        let found = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim()));
        let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
        found
            .map(|(_, value)| *value)
            .ok_or_else(|| self.bad("one of its choices", nearest(&text, &words)))
    }
}

impl<'a> Section<'a> {
    /// The field at `key`, even if nothing follows the colon.
    pub fn named(&self, key: &str) -> Option<&Field<'a>> {
        self.0.iter().find(|(name, _)| *name == key).map(|(_, field)| field)
    }

    /// The field at `key`, if it has a value.
    pub fn field(&self, key: &str) -> Option<&Field<'a>> {
        self.named(key).filter(|field| !field.is_empty())
    }

    pub fn get<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Field<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.field(key).map(read).transpose()
    }

    pub fn or<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Field<'a>) -> Result<T>,
        default: T,
    ) -> Result<T> {
        Ok(self.get(key, read)?.unwrap_or(default))
    }

    pub fn list<T>(&self, key: &str, read: impl Fn(&Field<'a>) -> Result<T>) -> Result<Vec<T>> {
        self.or(key, |field| field.list(read), Vec::new())
    }

    /// Refuses any of `keys`, for the reason `why`.
    pub fn refuse(&self, keys: &[&str], why: &str) -> Result<()> {
        let found = keys.iter().find_map(|key| self.named(key));
        found.map_or(Ok(()), |field| {
            Err(field.error(why, "remove it, or move it to an entry of its own"))
        })
    }
}
