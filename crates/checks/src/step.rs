//! The steps of a check, and how a report names them.

use std::fmt;

/// An action or an expectation. Elements are named by CSS selectors.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Tap(String),
    Type { into: String, text: String },
    Press(Key),
    Scroll(Scroll),
    Visible(String),
    Hidden(String),
    Text { within: String, has: String },
    Count { of: String, at_least: usize, at_most: Option<usize> },
    Url(UrlMatch),
}

/// Where a `scroll` step goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scroll {
    To(String),
    /// Pixels down; up when negative.
    By(i32),
    Top,
    Bottom,
}

/// What a `url` step expects of the address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UrlMatch {
    Is(String),
    Has(String),
}

/// A key with the modifiers held during it, such as `Shift+Tab`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    /// As the brief wrote it.
    pub name: String,
    /// WebDriver's code points, in the order in which the keys go down.
    pub codes: Vec<char>,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tap(selector) => write!(f, "tap {selector}"),
            Self::Type { into, text } => write!(f, "type {text:?} into {into}"),
            Self::Press(key) => write!(f, "press {}", key.name),
            Self::Scroll(Scroll::To(selector)) => write!(f, "scroll to {selector}"),
            Self::Scroll(Scroll::By(pixels)) => write!(f, "scroll by {pixels} px"),
            Self::Scroll(Scroll::Top) => write!(f, "scroll to the top"),
            Self::Scroll(Scroll::Bottom) => write!(f, "scroll to the bottom"),
            Self::Visible(selector) => write!(f, "visible {selector}"),
            Self::Hidden(selector) => write!(f, "hidden {selector}"),
            Self::Text { within, has } => write!(f, "text in {within} has {has:?}"),
            Self::Count { of, at_least, at_most } => match (*at_least, *at_most) {
                (least, None) => write!(f, "count of {of} is at least {least}"),
                (least, Some(most)) if least == most => write!(f, "count of {of} is {most}"),
                (0, Some(most)) => write!(f, "count of {of} is at most {most}"),
                (least, Some(most)) => write!(f, "count of {of} is {least} to {most}"),
            },
            Self::Url(UrlMatch::Is(path)) => write!(f, "url is {path}"),
            Self::Url(UrlMatch::Has(part)) => write!(f, "url has {part:?}"),
        }
    }
}
