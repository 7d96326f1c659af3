//! The steps of a check, and how a report names them.

use std::fmt;

/// An action or an expectation. Elements are named by CSS selectors, by `text=…` or by `role=…`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Tap(String),
    Type {
        into: String,
        text: String,
    },
    Press(Key),
    Scroll(Scroll),
    Visible(String),
    Hidden(String),
    Text {
        within: String,
        has: String,
    },
    Count {
        of: String,
        at_least: usize,
        at_most: Option<usize>,
    },
    Url(UrlMatch),
    Reload,
    Back,
    /// Loads this path of the site.
    Goto(String),
    /// Chooses an option of a `<select>` by its label or its value.
    Select {
        within: String,
        option: String,
    },
    Hover(String),
    /// `file` is a path in the repository. With `text`, it is only a name for that text.
    Upload {
        into: String,
        file: String,
        text: Option<String>,
    },
    /// Answers the dialog that the step before it opens.
    Dialog(Dialog),
    /// With no `value`, the attribute only has to be there.
    Attribute {
        of: String,
        name: String,
        value: Option<TextMatch>,
    },
    Storage {
        area: StorageArea,
        key: String,
        value: String,
    },
    Stub(Stub),
    /// The check's `allow` list. It is always first and has no number. It is a step so that
    /// programs which write out a whole [`crate::Check`] keep working.
    Allow(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dialog {
    /// With what is typed into a prompt.
    Accept(Option<String>),
    Dismiss,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TextMatch {
    Is(String),
    Has(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StorageArea {
    Local,
    Session,
}

/// An answer that the page's own requests get in place of the server's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stub {
    /// A part of the address.
    pub url: String,
    /// In capitals. With none, any method.
    pub method: Option<String>,
    pub status: u16,
    pub body: String,
}

impl Step {
    /// Whether it can make the site change what it stores, as pressing a button can.
    pub fn may_change_data(&self) -> bool {
        matches!(
            self,
            Self::Tap(_)
                | Self::Type { .. }
                | Self::Press(_)
                | Self::Select { .. }
                | Self::Upload { .. }
        )
    }

    /// Whether it does something to the page, as opposed to expecting or preparing something.
    pub fn acts(&self) -> bool {
        self.may_change_data()
            || self.navigates()
            || matches!(self, Self::Scroll(_) | Self::Hover(_))
    }

    pub fn navigates(&self) -> bool {
        matches!(self, Self::Reload | Self::Back | Self::Goto(_))
    }

    /// Whether it sets the scene. At the start of a check, such steps come before the page loads.
    pub fn prepares(&self) -> bool {
        matches!(self, Self::Storage { .. } | Self::Stub(_))
    }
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
            Self::Reload => f.write_str("reload"),
            Self::Back => f.write_str("go back"),
            Self::Goto(page) => write!(f, "go to {page}"),
            Self::Select { within, option } => write!(f, "select {option:?} in {within}"),
            Self::Hover(selector) => write!(f, "hover over {selector}"),
            Self::Upload { into, file, .. } => write!(f, "upload {file} into {into}"),
            Self::Dialog(Dialog::Accept(_)) => f.write_str("accept the dialog"),
            Self::Dialog(Dialog::Dismiss) => f.write_str("dismiss the dialog"),
            Self::Attribute { of, name, value } => match value {
                None => write!(f, "{of} has the attribute {name}"),
                Some(TextMatch::Is(text)) => write!(f, "{name} of {of} is {text:?}"),
                Some(TextMatch::Has(text)) => write!(f, "{name} of {of} has {text:?}"),
            },
            Self::Storage { key, .. } => write!(f, "store {key}"),
            Self::Stub(stub) => write!(f, "stub {}", stub.url),
            Self::Allow(expected) => write!(f, "allow {}", expected.join(", ")),
        }
    }
}
