//! Reads the browser checks of a brief, the YAML inside its `checks` block, into plain values. It
//! also has the [`yaml`] tree that the settings are read through.
//!
//! It never runs a check, and does no I/O.
//!
//! Start reading at [`Check`] and [`Step`] for what a check can say, and then at [`parse`].

mod fields;
mod read;
mod spaces;
mod step;
#[cfg(test)]
mod tests;
pub mod yaml;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use read::{page_path, parse, read_steps};
pub use spaces::{plain_spaces, plain_yaml_spaces};
pub use step::{Dialog, Key, Scroll, Step, StorageArea, Stub, TextMatch, UrlMatch};

/// One thing that a visitor should be able to do once the change is in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    /// One line, unique within its block.
    pub name: String,
    /// A path on the served site; it starts with one `/`.
    pub page: String,
    /// Never empty, and from narrow to wide.
    pub viewports: Vec<Viewport>,
    pub steps: Vec<Step>,
    /// The check guards what already works, so it may pass without the change too.
    pub regression: bool,
}

impl Check {
    /// The failed loads and console errors that it expects, and then its numbered steps.
    pub fn allowed_and_steps(&self) -> (&[String], &[Step]) {
        match &self.steps[..] {
            [Step::Allow(expected), steps @ ..] => (expected, steps),
            steps => (&[], steps),
        }
    }
}

/// A screen on which pages are examined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Viewport {
    Phone,
    Tablet,
    Desktop,
}

impl Viewport {
    pub const ALL: [Self; 3] = [Self::Phone, Self::Tablet, Self::Desktop];

    pub fn name(self) -> &'static str {
        match self {
            Self::Phone => "phone",
            Self::Tablet => "tablet",
            Self::Desktop => "desktop",
        }
    }

    /// Width and height in CSS pixels.
    pub fn size(self) -> (u32, u32) {
        match self {
            Self::Phone => (390, 844),
            Self::Tablet => (768, 1024),
            Self::Desktop => (1440, 900),
        }
    }

    /// Whether it has a touch screen rather than a mouse.
    pub fn touch(self) -> bool {
        self != Self::Desktop
    }
}

impl fmt::Display for Viewport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Why a block cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// Counted from 1, within the block.
    pub line: usize,
    pub cause: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.cause)
    }
}

impl std::error::Error for Problem {}
