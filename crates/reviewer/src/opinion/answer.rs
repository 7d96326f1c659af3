//! The form of the reviewing agent's answer, and what a valid one comes to. No I/O.

use relay_agent::closed_object as object;
use relay_protocol::{fence, one_line};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::verdict::ReviewFindings;

#[derive(Debug, Deserialize)]
pub(super) struct Answer {
    lines: Vec<Line>,
    objections: Vec<String>,
}

#[derive(Debug, Deserialize)]
struct Line {
    line: usize,
    met: bool,
    why: String,
}

pub(super) fn schema(lines: usize) -> Value {
    let line = object(json!({
        "line": {"type": "integer", "minimum": 1, "maximum": lines},
        "met": {"type": "boolean"},
        "why": {"type": "string", "minLength": 1, "description": "What shows it, or what is missing"},
    }));
    object(json!({
        "lines": {"type": "array", "items": line, "minItems": lines, "maxItems": lines},
        "objections": {"type": "array", "items": {"type": "string"}, "description": "Each one vetoes the change"},
    }))
}

impl Answer {
    /// Checked here whatever the agent's CLI has checked: each line is answered once, with a
    /// reason.
    pub fn read(value: Option<Value>, lines: usize) -> Result<Self, String> {
        let mut answer: Self =
            serde_json::from_value(value.ok_or("it gave no answer in the schema")?)
                .map_err(|error| one_line(&error.to_string(), 200))?;
        answer.lines.sort_by_key(|line| line.line);
        answer.objections.retain(|objection| !objection.trim().is_empty());
        let whole = answer
            .lines
            .iter()
            .filter(|line| !line.why.trim().is_empty())
            .map(|line| line.line)
            .eq(1..=lines);
        if whole && answer.lines.len() == lines {
            Ok(answer)
        } else {
            Err("it did not answer each line once, with a reason".into())
        }
    }

    /// `cost` ends the note's first sentence.
    pub fn add_to(&self, findings: &mut ReviewFindings, asked: &[String], cost: &str) {
        let mut said = Vec::new();
        for (line, asked) in self.lines.iter().zip(asked) {
            let asked = one_line(asked, 200);
            let why = one_line(&line.why, 1500);
            said.push(format!("{}: {asked}\n  {why}", if line.met { "met" } else { "NOT MET" }));
            findings.failures.extend((!line.met).then(|| {
                format!("the reviewing agent finds {asked:?} not met: {}", one_line(&why, 300))
            }));
        }
        for objection in self.objections.iter().take(20) {
            said.push(format!("OBJECTION: {}", one_line(objection, 1500)));
            findings
                .failures
                .push(format!("the reviewing agent objects: {}", one_line(objection, 300)));
        }
        findings.notes.push(format!("The reviewing agent{cost}:\n\n{}", fence(&said.join("\n"))));
        findings.confirmed = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_must_cover_each_line_once() {
        let line = |line: usize, why: &str| json!({"line": line, "met": true, "why": why});
        let read = |lines: Value| Answer::read(Some(json!({"lines": lines, "objections": []})), 2);
        assert!(read(json!([line(2, "b"), line(1, "a")])).is_ok());
        for lines in [
            json!([line(1, "a")]),
            json!([line(1, "a"), line(1, "a")]),
            json!([line(1, "a"), line(2, " ")]),
        ] {
            assert!(read(lines).unwrap_err().contains("each line once"));
        }
        assert!(
            read(json!([{"line": 1, "met": "yes", "why": "a"}]))
                .unwrap_err()
                .contains("expected a boolean")
        );
        assert!(Answer::read(None, 2).unwrap_err().contains("no answer"));
    }
}
