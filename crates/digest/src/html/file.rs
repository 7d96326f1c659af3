//! The digest as one page that needs no other file, runs no script and makes no request.

use std::path::Path;

use base64::Engine;
use maud::{Markup, html};

use super::{Surface, document, masthead, sections, timeline};
use crate::{Card, Morning};

/// The most bytes of pictures in the page.
const ROOM: usize = 15_000_000;
const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";

struct File {
    /// How many more bytes of pictures it may hold.
    room: usize,
}

impl Morning {
    /// The whole page.
    pub fn html(&self) -> String {
        let head = html! { meta http-equiv="Content-Security-Policy" content=(POLICY); };
        let body = html! {
            (masthead(self, &html! {}))
            main {
                (sections(self, &mut File { room: ROOM }))
                @if let Some(summary) = &self.digest.summary {
                    section { h2 { "In an agent's words" } blockquote.card dir="auto" { (summary) } }
                }
                (timeline(self))
                footer { (self.span()) }
            }
        };
        document("Relay: the morning digest", &head, &body)
    }
}

impl Surface for File {
    fn picture(&mut self, _card: &Card, file: &Path) -> Option<String> {
        let bytes = std::fs::read(file).ok()?;
        self.room = self.room.checked_sub(bytes.len())?;
        let data = base64::engine::general_purpose::STANDARD.encode(bytes);
        Some(format!("data:image/png;base64,{data}"))
    }

    fn address(&self, _card: &Card) -> Option<String> {
        None
    }

    fn decisions(&self, card: &Card) -> Markup {
        html! {
            ul.commands aria-label="Next steps" {
                @for step in &card.next { li { code { (step.command) } } }
            }
        }
    }

    fn diff_lines(&self) -> u64 {
        1000
    }

    fn views(&self) -> usize {
        3
    }
}
