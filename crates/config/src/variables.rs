//! Where `${VARIABLE}` gets its value: the environment, then the owner's private env file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{env, fmt};

use crate::MAX_SIZE;
use crate::error::{Error, Result};

/// Named values. An empty one counts as not set.
#[derive(Clone, Default)]
pub struct Variables {
    environment: BTreeMap<String, String>,
    file: BTreeMap<String, String>,
    file_name: Option<String>,
}

impl Variables {
    /// This process's environment, and behind it `env_file`, which need not exist.
    pub fn load(env_file: &Path) -> Result<Self> {
        let name = env_file.display().to_string();
        let file = read(env_file)
            .and_then(|text| parse(&text))
            .map_err(|error| Error { file: name.clone(), ..error })?;
        let environment = env::vars_os()
            .filter_map(|(key, value)| key.into_string().ok().zip(value.into_string().ok()));
        let environment = environment.filter(|(_, value)| !value.is_empty()).collect();
        Ok(Self { environment, file, file_name: Some(name) })
    }

    /// Only these pairs, as if an env file held them and the environment were empty.
    pub fn from<K: Into<String>, V: Into<String>>(pairs: impl IntoIterator<Item = (K, V)>) -> Self {
        Self {
            file: pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect(),
            ..Self::default()
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.environment.get(name).map(String::as_str).or_else(|| self.only_in_file(name))
    }

    /// Every name with its value.
    pub fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        let behind = self.in_file().filter_map(|name| Some((name, self.only_in_file(name)?)));
        self.environment.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(behind)
    }

    /// The value that a child process would not inherit.
    pub(crate) fn only_in_file(&self, name: &str) -> Option<&str> {
        self.file
            .get(name)
            .filter(|value| !value.is_empty() && !self.environment.contains_key(name))
            .map(String::as_str)
    }

    /// The names in the env file.
    pub(crate) fn in_file(&self) -> impl Iterator<Item = &str> {
        self.file.keys().map(String::as_str)
    }

    pub(crate) fn file_name(&self) -> &str {
        self.file_name.as_deref().unwrap_or("Relay's env file")
    }
}

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Variables").field("file_name", &self.file_name).finish_non_exhaustive()
    }
}

pub(crate) fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn read(path: &Path) -> Result<String> {
    let fault = |message: String, hint: &str| Error { line: None, ..Error::at(0, message, hint) };
    let unreadable = |error: io::Error| {
        fault(format!("cannot be read: {error}"), "make it a UTF-8 file that you own")
    };
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(String::new()),
        file => file.map_err(unreadable)?,
    };
    let about = file.metadata().map_err(unreadable)?;
    if about.len() > MAX_SIZE as u64 {
        return Err(fault("is larger than 1 MB".into(), "keep only KEY=value lines in it"));
    }
    if about.is_file() && about.permissions().mode() & 0o077 != 0 {
        let hint =
            format!("run: chmod 600 '{}'", path.display().to_string().replace('\'', r"'\''"));
        return Err(fault("holds secrets, but other users can read or change it".into(), &hint));
    }
    io::read_to_string(file.take(MAX_SIZE as u64)).map_err(unreadable)
}

/// Values are text: nothing in them is expanded or run.
fn parse(text: &str) -> Result<BTreeMap<String, String>> {
    let mut pairs = BTreeMap::new();
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    for (index, line) in text.lines().map(str::trim).enumerate() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let line = line
            .strip_prefix("export")
            .filter(|rest| rest.starts_with(char::is_whitespace))
            .unwrap_or(line);
        let Some((name, value)) = line.split_once('=').filter(|(name, _)| is_name(name.trim()))
        else {
            return Err(Error::at(
                index + 1,
                "this line is not KEY=value",
                "fix it, or start it with #",
            ));
        };
        let name = name.trim();
        let unclosed = || {
            let hint = "close the quote on the same line, with only a comment after it";
            Error::at(
                index + 1,
                format!("the quotes around the value of {name} do not pair up"),
                hint,
            )
        };
        pairs.insert(name.to_owned(), unquote(value).ok_or_else(unclosed)?);
    }
    Ok(pairs)
}

fn unquote(written: &str) -> Option<String> {
    let mut chars = written.trim_start().chars();
    let Some(quote @ ('"' | '\'')) = chars.next() else {
        let comment = written
            .match_indices('#')
            .map(|(at, _)| at)
            .find(|&at| written[..at].ends_with(char::is_whitespace));
        return Some(written[..comment.unwrap_or(written.len())].trim().to_owned());
    };
    let mut value = String::new();
    loop {
        match chars.next()? {
            c if c == quote => break,
            '\\' if quote == '"' && chars.as_str().starts_with(['"', '\\', '$', '`']) => {
                value.extend(chars.next())
            }
            c => value.push(c),
        }
    }
    let rest = chars.as_str().trim_start();
    (rest.is_empty() || rest.starts_with('#')).then_some(value)
}
