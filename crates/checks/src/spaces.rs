//! Unicode's other spaces, such as the no-break space that Option-Space types and that web pages
//! put into copied text.

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

/// The text with an ordinary space for each of Unicode's other spaces. Every character keeps its
/// position.
pub fn plain_spaces(text: &str) -> String {
    text.chars().map(|c| if c.is_whitespace() && !c.is_ascii() { ' ' } else { c }).collect()
}

/// The same for YAML, except inside quotes, where such a space is taken to be meant.
pub fn plain_yaml_spaces(yaml: &str) -> String {
    let plain = plain_spaces(yaml);
    if plain == yaml {
        return plain;
    }
    let written: Vec<char> = yaml.chars().collect();
    let mut chars: Vec<char> = plain.chars().collect();
    // A fault in the YAML is reported by the caller, which parses the result.
    for (event, span) in Parser::new_from_str(&plain).map_while(Result::ok) {
        if let Event::Scalar {
            style: ScalarStyle::SingleQuoted { .. } | ScalarStyle::DoubleQuoted { .. },
            ..
        } = event
        {
            let quoted = &written[span.start.index()..span.end.index().min(written.len())];
            let length = quoted.iter().rposition(|c| matches!(c, '"' | '\'')).unwrap_or_default();
            chars[span.start.index()..][..length].copy_from_slice(&quoted[..length]);
        }
    }
    chars.into_iter().collect()
}
