//! The repository's own rules: signatures, hooks, commit messages, and which of its checks count.

use crate::error::Result;
use crate::field::{Field, Section};

/// The keys `sign`, `hooks`, `messages`, `test_reruns`, `ci.ignore` and `ci.only`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RepositoryRules {
    pub sign: Sign,
    pub hooks: Hooks,
    pub messages: Messages,
    /// How often a red `test` is run again, alone, before it counts.
    pub test_reruns: u32,
    /// Globs of the names of CI checks that never count.
    pub ignored_checks: Vec<String>,
    pub counted_checks: CountedChecks,
}

impl Default for RepositoryRules {
    fn default() -> Self {
        Self {
            sign: Sign::default(),
            hooks: Hooks::default(),
            messages: Messages::default(),
            test_reruns: 1,
            ignored_checks: Vec::new(),
            counted_checks: CountedChecks::default(),
        }
    }
}

/// Whether the commits that Relay pushes are signed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sign {
    /// Where the checkout's settings ask for it, and it works with no prompt.
    #[default]
    Auto,
    /// Nothing is pushed unsigned.
    Always,
    Never,
}

/// Whether the repository's `pre-commit` and `commit-msg` hooks see each change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hooks {
    Run,
    #[default]
    Skip,
}

/// Which CI checks can fail a change or keep it waiting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CountedChecks {
    #[default]
    All,
    /// Those that the target's protection requires.
    Required,
}

/// How Relay words its commits. A subject that is unset follows from `style`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Messages {
    pub style: MessageStyle,
    /// The subject of a change, with `{title}` and `{brief}`.
    pub change: Option<String>,
    /// The subject of a revert, with the same two.
    pub revert: Option<String>,
    /// The subject of paperwork and of Relay's other housekeeping, with `{summary}`.
    pub paperwork: Option<String>,
    /// Whether each message ends with `Signed-off-by`.
    pub sign_off: bool,
}

/// A convention for commit messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MessageStyle {
    #[default]
    Plain,
    /// Conventional Commits, within the limits of commitlint's usual settings.
    Conventional,
}

pub(crate) fn read(top: &Section) -> Result<RepositoryRules> {
    let defaults = RepositoryRules::default();
    let sign = [("auto", Sign::Auto), ("always", Sign::Always), ("never", Sign::Never)];
    let hooks = [("run", Hooks::Run), ("skip", Hooks::Skip)];
    let counted = [("all", CountedChecks::All), ("required", CountedChecks::Required)];
    let reruns = |field: &Field| field.count_or("0").map(Option::unwrap_or_default);
    let mut rules = RepositoryRules {
        sign: top.or("sign", |field| field.choice(&sign), defaults.sign)?,
        hooks: top.or("hooks", |field| field.choice(&hooks), defaults.hooks)?,
        messages: top.or("messages", messages, defaults.messages)?,
        test_reruns: top.or("test_reruns", reruns, defaults.test_reruns)?,
        ..defaults
    };
    if let Some(ci) = top.get("ci", |field| field.section(crate::services::CI_KEYS))? {
        rules.ignored_checks = ci.list("ignore", name_glob)?;
        rules.counted_checks =
            ci.or("only", |field| field.choice(&counted), defaults.counted_checks)?;
    }
    Ok(rules)
}

/// A glob of names. Unlike one of paths, it may start with anything.
fn name_glob(field: &Field) -> Result<String> {
    let text = field.text()?;
    match globset::Glob::new(&text) {
        Ok(_) => Ok(text),
        Err(_) => Err(field
            .bad("a glob", "write one such as \"codecov/*\"; put \\ before a bracket in a name")),
    }
}

fn messages(field: &Field) -> Result<Messages> {
    let section = field.section(&["style", "change", "revert", "paperwork", "sign_off"])?;
    let styles = [("plain", MessageStyle::Plain), ("conventional", MessageStyle::Conventional)];
    Ok(Messages {
        style: section.or("style", |field| field.choice(&styles), MessageStyle::default())?,
        change: section.get("change", |field| subject(field, &["{title}", "{brief}"]))?,
        revert: section.get("revert", |field| subject(field, &["{title}", "{brief}"]))?,
        paperwork: section.get("paperwork", |field| subject(field, &["{summary}"]))?,
        sign_off: section.or("sign_off", Field::flag, false)?,
    })
}

/// The pattern of a commit's subject: one line, with no placeholder but the `known` ones.
fn subject(field: &Field, known: &[&str]) -> Result<String> {
    let pattern = field.text()?.trim().to_owned();
    let without_known =
        known.iter().fold(pattern.clone(), |text, placeholder| text.replace(placeholder, ""));
    if pattern.contains('\n') || without_known.contains(['{', '}']) {
        let hint = format!("write one line in quotes; Relay fills in {}", known.join(" and "));
        return Err(field.bad("a pattern for a commit's subject", hint));
    }
    Ok(pattern)
}
