//! The probes of a healthy production site, and where to read the live commit's id.

use std::time::Duration;

use regex::Regex;
use relay_checks::Step;

use crate::error::Result;
use crate::field::{Field, Section};
use crate::{Config, Review};

const URL_ONLY: [&str; 8] =
    ["status", "contains", "absent", "matches", "min_size", "json", "max_time", "headers"];

/// One test of production.
#[derive(Clone, Debug)]
pub enum Probe {
    Url(UrlProbe),
    /// Passes when the shell command exits 0 in time.
    Command {
        command: String,
        timeout: Duration,
    },
    Page(PageProbe),
}

/// Loads a page in the browser. It fails on an uncaught error, an empty page or a step.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PageProbe {
    pub url: String,
    pub steps: Vec<Step>,
    /// Errors that are expected: the probe's own, and those of `review.allow`.
    pub allow: Vec<String>,
    /// The settings of `review`, which say which browser to use.
    pub review: Box<Review>,
}

impl Probe {
    /// How long a probe may take, unless it says otherwise.
    pub const TIMEOUT: Duration = Duration::from_secs(10);
    /// How much of a body is read, in bytes.
    pub const MAX_BODY: u64 = 16_000_000;
}

/// A GET request, and all that must be true of its answer.
#[derive(Clone, Debug)]
pub struct UrlProbe {
    pub url: String,
    /// Any of these; if there are none, any 2xx.
    pub status: Vec<u16>,
    pub contains: Vec<String>,
    pub absent: Vec<String>,
    pub matches: Vec<Regex>,
    pub min_size: Option<u64>,
    /// A JSON pointer or dotted path, and the value there, as text.
    pub json: Vec<(String, String)>,
    pub max_time: Option<Duration>,
    /// Sent with the request.
    pub headers: Vec<(String, String)>,
    pub timeout: Duration,
}

impl UrlProbe {
    /// A probe that wants only a 2xx.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            status: Vec::new(),
            contains: Vec::new(),
            absent: Vec::new(),
            matches: Vec::new(),
            min_size: None,
            json: Vec::new(),
            max_time: None,
            headers: Vec::new(),
            timeout: Probe::TIMEOUT,
        }
    }
}

/// Something whose body or output holds the live commit's id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Revision {
    Url {
        url: String,
        headers: Vec<(String, String)>,
    },
    Command(String),
    /// The service that `host` names.
    Host,
}

/// Tells the probes of pages what `review` says of the browser.
pub(crate) fn take_browser_from_review(config: &mut Config) {
    for probe in &mut config.canary.probes {
        if let Probe::Page(probe) = probe {
            *probe.review = config.review.clone();
            probe.allow.extend_from_slice(&config.proof.browser.allow);
        }
    }
}

fn read_page(field: &Field) -> Result<Probe> {
    let section = field.section(&["page", "steps", "allow"])?;
    let no_address = || field.error("has no address", "write `page: https://example.com/`");
    Ok(Probe::Page(PageProbe {
        url: section.get("page", Field::url)?.ok_or_else(no_address)?,
        steps: section.or("steps", Field::steps, Vec::new())?,
        allow: section.list("allow", Field::text)?,
        review: Box::default(),
    }))
}

pub(crate) fn read(field: &Field) -> Result<Probe> {
    if !field.is_map() {
        return Ok(Probe::Url(UrlProbe::new(field.url()?)));
    }
    if field.entries()?.iter().any(|(key, _)| *key == "page") {
        return read_page(field);
    }
    let section =
        field.section(&[&["url", "command", "page", "timeout"], &URL_ONLY[..]].concat())?;
    let max_time = section.get("max_time", Field::duration)?;
    let timeout =
        section.or("timeout", Field::duration, Probe::TIMEOUT.max(max_time.unwrap_or_default()))?;
    if let Some(command) = command_alone(field, &section)? {
        return Ok(Probe::Command { command, timeout });
    }
    // `contains: #app` is a comment to YAML; taking it as unset would leave a probe that asserts
    // nothing.
    for field in
        URL_ONLY.iter().filter_map(|key| section.named(key)).filter(|field| field.is_empty())
    {
        field.written()?;
    }
    Ok(Probe::Url(UrlProbe {
        url: section.or("url", Field::url, String::new())?,
        status: section.list("status", status)?,
        contains: section.list("contains", Field::text)?,
        absent: section.list("absent", Field::text)?,
        matches: section.list("matches", regex)?,
        min_size: section.get("min_size", min_size)?,
        json: section.or("json", json, Vec::new())?,
        max_time,
        headers: section.or("headers", headers, Vec::new())?,
        timeout,
    }))
}

pub(crate) fn read_revision(field: &Field) -> Result<Revision> {
    if field.choice(&[("host", ())]).is_ok() {
        return Ok(Revision::Host);
    } else if !field.is_map() {
        return Ok(Revision::Url { url: field.url()?, headers: Vec::new() });
    }
    let section = field.section(&["url", "headers", "command"])?;
    if let Some(command) = command_alone(field, &section)? {
        return Ok(Revision::Command(command));
    }
    let url = section.or("url", Field::url, String::new())?;
    Ok(Revision::Url { url, headers: section.or("headers", headers, Vec::new())? })
}

/// The section's command. `None` means that it has a `url` instead.
fn command_alone(field: &Field, section: &Section) -> Result<Option<String>> {
    match (section.field("url"), section.field("command")) {
        (Some(_), None) => Ok(None),
        (None, Some(command)) => {
            section.refuse(&URL_ONLY, "goes with url, not with command")?;
            command.shell().map(Some)
        }
        _ => {
            Err(field
                .error("needs either url or command", "give each entry exactly one of the two"))
        }
    }
}

fn status(field: &Field) -> Result<u16> {
    let status = field.text()?.trim().parse().ok().filter(|status| (200..600).contains(status));
    status.ok_or_else(|| {
        field.bad("an HTTP status", "write one such as 200, or leave it out to accept any 2xx")
    })
}

fn regex(field: &Field) -> Result<Regex> {
    Regex::new(&field.text()?).map_err(|error| {
        // The lines before the last repeat the pattern, with its variables filled in.
        let error = error.to_string();
        field.bad(
            "a regular expression",
            error.lines().last().unwrap_or_default().trim_start_matches("error: "),
        )
    })
}

fn min_size(field: &Field) -> Result<u64> {
    let size = Some(field.size()?).filter(|size| *size <= Probe::MAX_BODY);
    size.ok_or_else(|| field.bad("within the 16 MB that a probe reads", "probe something smaller"))
}

fn json(field: &Field) -> Result<Vec<(String, String)>> {
    let value =
        |field: &Field| if field.is_empty() { Ok("null".to_owned()) } else { field.any_text() };
    field.entries()?.iter().map(|(path, field)| Ok(((*path).to_owned(), value(field)?))).collect()
}

fn headers(field: &Field) -> Result<Vec<(String, String)>> {
    let header = |(name, field): &(&str, Field)| {
        let value = field.text()?.trim().to_owned();
        let plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if name.is_empty() || !name.chars().all(plain) || value.contains(char::is_control) {
            return Err(field.error(
                "is not an HTTP header",
                "use letters, digits and dashes, and a one-line value",
            ));
        }
        Ok(((*name).to_owned(), value))
    };
    field.entries()?.iter().map(header).collect()
}
