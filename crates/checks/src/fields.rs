//! Takes values out of the YAML of a `checks` block, with messages for the brief's author.

use crate::Problem;
use crate::yaml::{self, Dialect, FaultKind, Node, Value};

const DIALECT: Dialect =
    Dialect { empty_words: &["", "~"], refuses_tags: false, max_size: 1 << 20, node_size: 16 };

pub(crate) fn parse_tree(source: &str) -> Result<Node, Problem> {
    yaml::parse(&crate::plain_yaml_spaces(source), DIALECT).map_err(|fault| {
        let cause = match fault.kind {
            FaultKind::Syntax(error) => {
                &format!("not YAML: {error}; check the indentation, and put selectors in quotes")
            }
            FaultKind::Tag => "a value starts with `!`; put it in quotes",
            FaultKind::TooDeep => "nested too deeply for a list of checks",
            FaultKind::TooLarge => "the checks come to more than 1 MB; split the brief",
            FaultKind::AliasOfItself => "an alias of itself",
            FaultKind::SecondDocument => "a second YAML document; remove the `---` above it",
        };
        Problem { line: fault.line, cause: cause.into() }
    })
}

impl Node {
    pub(crate) fn problem(&self, cause: impl Into<String>) -> Problem {
        Problem { line: self.line, cause: cause.into() }
    }

    /// The scalar, which may be blank. `what` names it in a message.
    pub(crate) fn scalar(&self, what: &str) -> Result<&str, Problem> {
        let cause = match &self.value {
            Value::Text(text) if !self.runs_into_comment => return Ok(text),
            Value::Text(_) => {
                "runs into a `#`, which starts a comment; put the whole value in quotes"
            }
            Value::Empty => "has no value; put one that starts with `#` in quotes",
            Value::List(_) | Value::Map(_) => "wants one piece of text; put it in quotes",
        };
        Err(self.problem(format!("`{what}` {cause}")))
    }

    /// The scalar, trimmed and not blank.
    pub(crate) fn text(&self, what: &str) -> Result<String, Problem> {
        match self.scalar(what)?.trim() {
            "" => Err(self.problem(format!("`{what}` is empty"))),
            text => Ok(text.to_owned()),
        }
    }

    /// Reads a mapping. Each entry of `known` lists the spellings of one key; its value comes back
    /// in the same place.
    pub(crate) fn fields<const N: usize>(
        &self,
        example: &str,
        known: [&[&str]; N],
    ) -> Result<[Option<&Node>; N], Problem> {
        let Value::Map(entries) = &self.value else {
            return Err(self.problem(format!("expected `{example}`")));
        };
        let mut found = [None; N];
        for entry in entries {
            let key = entry.key.text("a key")?;
            let spelling = key.to_lowercase().replace(['-', ' '], "_");
            let Some(place) = known.iter().position(|names| names.contains(&spelling.as_str()))
            else {
                return Err(entry.key.unknown("key", &key, &known.concat()));
            };
            if found[place].replace(&entry.value).is_some() {
                return Err(entry.key.problem(format!("`{}` is given twice", known[place][0])));
            }
        }
        Ok(found)
    }

    pub(crate) fn unknown(&self, kind: &str, word: &str, valid: &[&str]) -> Problem {
        let likeness =
            |name: &str| strsim::jaro_winkler(&word.to_lowercase(), &name.to_lowercase());
        let nearest = valid
            .iter()
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
            .copied()
            .unwrap_or_default();
        self.problem(format!(
            "unknown {kind} {word:?}; the nearest is `{nearest}` (valid: {})",
            valid.join(", ")
        ))
    }
}
