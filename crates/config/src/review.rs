//! The `review` section.

use std::path::PathBuf;
use std::time::Duration;

use crate::error::Result;
use crate::field::Field;
use crate::{Agent, Provider};

/// The names that an address pattern may hold.
const PLACEHOLDERS: [&str; 4] = ["{pr}", "{branch}", "{commit}", "{short}"];

/// The review in a browser, and by a second agent.
#[derive(Clone, Debug)]
pub struct Review {
    pub serve: Option<String>,
    pub preview: Option<Preview>,
    pub preview_timeout: Duration,
    /// The address of production, which may serve as a preview's control.
    pub production: Option<String>,
    /// Each starts with a slash.
    pub pages: Vec<String>,
    pub schemes: Vec<Scheme>,
    /// The file with the cookies and storage of a signed-in visitor.
    pub storage: Option<PathBuf>,
    /// The files whose cache-busters Relay keeps.
    pub stamp: Vec<String>,
    /// The reviewing agent. It has one model at the most.
    pub agent: Option<Agent>,
    pub webdriver: Option<String>,
    pub browser: Option<PathBuf>,
    pub driver: Option<PathBuf>,
    pub patience: Duration,
    pub serve_timeout: Duration,
}

/// Where the deploy preview of a commit is found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Preview {
    Host,
    Pattern(String),
}

/// A value of `prefers-color-scheme`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Light,
    Dark,
}

impl Review {
    /// Whether there is a site for the browser to look at.
    pub fn has_site(&self) -> bool {
        self.serve.is_some() || self.preview.is_some()
    }
}

impl Default for Review {
    fn default() -> Self {
        Self {
            serve: None,
            preview: None,
            preview_timeout: Duration::from_mins(15),
            production: None,
            pages: vec!["/".into()],
            schemes: vec![Scheme::Light],
            storage: None,
            stamp: Vec::new(),
            agent: None,
            webdriver: None,
            browser: None,
            driver: None,
            patience: Duration::from_secs(5),
            serve_timeout: Duration::from_secs(60),
        }
    }
}

#[rustfmt::skip]
pub(crate) const KEYS: &[&str] = &[
    "serve", "preview", "preview_timeout", "production", "pages", "schemes", "storage", "stamp", "agent",
    "webdriver", "browser", "driver", "patience", "serve_timeout", "allow", "reset", "act_on_production",
    "ahead",
];

pub(crate) fn read(field: &Field, executor: &Agent) -> Result<Review> {
    let section = field.section(KEYS)?;
    let defaults = Review::default();
    let mut schemes = section.list("schemes", |field| {
        field.choice(&[("light", Scheme::Light), ("dark", Scheme::Dark)])
    })?;
    schemes.dedup();
    Ok(Review {
        serve: section.or("serve", Field::optional_shell, None)?,
        preview: section.get("preview", preview)?,
        preview_timeout: section.or(
            "preview_timeout",
            Field::duration,
            defaults.preview_timeout,
        )?,
        production: section.get("production", Field::url)?,
        pages: section.or("pages", |field| field.list(page), defaults.pages)?,
        schemes: if schemes.is_empty() { defaults.schemes } else { schemes },
        storage: section.get("storage", Field::path)?,
        stamp: section.list("stamp", Field::inner_path)?,
        agent: section.or("agent", |field| agent(field, executor), None)?,
        webdriver: section.get("webdriver", Field::url)?,
        browser: section.get("browser", Field::path)?,
        driver: section.get("driver", Field::path)?,
        patience: section.or("patience", Field::duration, defaults.patience)?,
        serve_timeout: section.or("serve_timeout", Field::duration, defaults.serve_timeout)?,
    })
}

fn page(field: &Field) -> Result<String> {
    let page = field.text()?;
    if page.replace('\\', "/").starts_with("//")
        || url::Url::parse(&page).is_ok()
        || page.contains(char::is_control)
    {
        return Err(field.bad("a path on the served site", "leave out the host, as in /pricing"));
    }
    Ok(format!("/{}", page.trim_start_matches('/')))
}

fn preview(field: &Field) -> Result<Preview> {
    let text = field.text()?.trim().to_owned();
    if text.eq_ignore_ascii_case("host") {
        return Ok(Preview::Host);
    }
    let sample = PLACEHOLDERS.iter().fold(text.clone(), |text, place| text.replace(place, "1"));
    let is_address = url::Url::parse(&sample).is_ok_and(|url| url.scheme().starts_with("http"));
    if sample == text || sample.contains('{') || !is_address {
        let hint = format!(
            "write `host`, or an address in quotes that holds one of {}",
            PLACEHOLDERS.join(", ")
        );
        return Err(field.bad("a way to find a preview", hint));
    }
    Ok(Preview::Pattern(text))
}

/// `review.ahead`: how many changes the reviewer checks at once.
pub(crate) fn ahead(field: &Field) -> Result<usize> {
    let ahead = field.section(KEYS)?.or("ahead", Field::count, 1)?;
    Ok(ahead as usize)
}

fn agent(field: &Field, executor: &Agent) -> Result<Option<Agent>> {
    let mut agent = Agent { timeout: Duration::from_mins(15), ..Agent::default() };
    if executor.provider != Provider::Command || executor.acp_command().is_some() {
        agent = Agent { timeout: agent.timeout, max_turns: None, ..executor.clone() };
    }
    if !field.is_map() {
        let on = field.flag().map_err(|_| {
            field.bad("true, false or a section", "to name a model, write `agent: {model: opus}`")
        })?;
        return Ok(on.then(|| agent.with_one_model(None)));
    }
    let section = field.section(&["model", "command", "timeout"])?;
    if let Some(command) = section.get("command", Field::shell)? {
        agent.provider = Provider::Command;
        agent.command = Some(command);
        agent.models = Vec::new();
    }
    agent = agent.with_one_model(section.get("model", Field::argument)?);
    agent.timeout = section.or("timeout", Field::duration, agent.timeout)?;
    Ok(Some(agent))
}
