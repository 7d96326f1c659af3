//! A service's JSON API: one request at a time, with paging, conditional requests, retries and rate
//! limits.
//!
//! Only reads are tried again. After a write that failed, the caller looks at what really happened.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use chrono::{DateTime, TimeDelta, Utc};
use reqwest::blocking::multipart::{Form, Part};
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::{Client, Method, Options, RequestBuilder, Url, read, send};

const TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_AFTER: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
const MAX_BODY: u64 = 64_000_000;
const MAX_PAGES: usize = 100;
/// How many answers are kept for conditional requests.
const MAX_CACHED: usize = 200;
const MAX_CACHED_BYTES: usize = 1_000_000;

/// A rate limit, as an error. No request is sent before it ends.
#[derive(Clone, Debug)]
pub struct Limited {
    pub service: &'static str,
    pub until: DateTime<Utc>,
}

impl fmt::Display for Limited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "waiting for {}'s rate limit", self.service)
    }
}

impl std::error::Error for Limited {}

/// The service's response, with any status.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub status: u16,
    pub text: String,
    headers: HeaderMap,
}

impl Answer {
    fn receive(request: RequestBuilder) -> Result<Self> {
        let response = send(request)?;
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        let body = read(response, MAX_BODY, 2 * TIMEOUT)?;
        Ok(Self { status, headers, text: String::from_utf8_lossy(&body.bytes).into_owned() })
    }

    pub fn ok(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The service's own words on a refusal, on one line.
    pub fn message(&self) -> String {
        let body: Value = serde_json::from_str(&self.text).unwrap_or_default();
        let errors = body["errors"].as_array().into_iter().flatten().map(|error| &error["message"]);
        let said = [&body["message"], &body["error"]["message"]]
            .into_iter()
            .chain(errors)
            .filter_map(Value::as_str);
        let words: Vec<&str> = said.flat_map(str::split_whitespace).take(80).collect();
        if words.is_empty() { format!("status {}", self.status) } else { words.join(" ") }
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn number(&self, name: &str) -> Option<i64> {
        self.header(name)?.parse().ok()
    }

    /// When the rate limit ends, if this response reports one.
    fn limit(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let is_exhausted = self.number("x-ratelimit-remaining") == Some(0);
        let retry_after = self.number("retry-after").and_then(TimeDelta::try_seconds);
        let limited = match self.status {
            429 => true,
            403 => is_exhausted || retry_after.is_some() || self.message().contains("rate limit"),
            // GraphQL reports its limit with status 200.
            200 => is_exhausted && self.text.contains("\"RATE_LIMIT"),
            _ => false,
        };
        let reset = self
            .number("x-ratelimit-reset")
            .filter(|_| is_exhausted)
            .and_then(DateTime::from_timestamp_secs);
        let wait = retry_after.or(reset.map(|reset| reset - now)).unwrap_or(TimeDelta::minutes(1));
        limited.then(|| now + wait.clamp(TimeDelta::seconds(1), TimeDelta::hours(1)))
    }
}

/// A client for one service, with one user's token.
pub struct Api {
    service: &'static str,
    headers: Vec<(&'static str, String)>,
    /// What to do when the service refuses the token.
    token_hint: String,
    /// The least time between two writes.
    pace: Duration,
    state: Mutex<ApiState>,
}

enum Body<'a> {
    Json(&'a Value),
    Form(Form),
}

#[derive(Default)]
struct ApiState {
    client: Option<Client>,
    limited: Option<DateTime<Utc>>,
    wrote: Option<Instant>,
    cached: HashMap<Url, Answer>,
}

impl ApiState {
    /// When the rate limit ends, if one holds at `now`.
    fn limit_in_force(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        // No service asks for a longer wait, so a later end means that the clock was put back. If
        // the limit still holds, the next answer says so.
        let latest = now + Duration::from_mins(65);
        self.limited.filter(|until| *until > now && *until <= latest)
    }

    /// The client, which is built for the first request.
    fn client(&mut self, url: &Url) -> Result<&Client> {
        let client = match self.client.take() {
            Some(client) => client,
            None => Options::for_url(url.as_str(), TIMEOUT).client()?,
        };
        Ok(self.client.insert(client))
    }

    /// Waits until `pace` has passed since the last write, and records this one.
    fn wait_to_write(&mut self, pace: Duration) {
        if let Some(last) = self.wrote {
            thread::sleep(pace.saturating_sub(last.elapsed()));
        }
        self.wrote = Some(Instant::now());
    }

    /// Keeps an answer, if it can serve a later conditional request.
    fn cache(&mut self, url: &Url, answer: &Answer) {
        if !answer.ok() || answer.header("etag").is_none() || answer.text.len() > MAX_CACHED_BYTES {
            return;
        }
        if self.cached.len() >= MAX_CACHED {
            self.cached.clear();
        }
        self.cached.insert(url.clone(), answer.clone());
    }
}

impl Api {
    pub fn new(service: &'static str, token: &str, token_hint: String) -> Self {
        let headers = vec![("authorization", format!("Bearer {}", token.trim()))];
        Self { service, headers, token_hint, pace: Duration::ZERO, state: Mutex::default() }
    }

    #[must_use]
    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    #[must_use]
    pub fn paced(self, pace: Duration) -> Self {
        Self { pace, ..self }
    }

    /// Reads JSON that must be there.
    pub fn get(&self, url: &Url) -> Result<Value> {
        self.json(url, &self.read(url)?)
    }

    /// Reads JSON, or finds that there is none at this address.
    pub fn find(&self, url: &Url) -> Result<Option<Value>> {
        let answer = self.read(url)?;
        (answer.status != 404).then(|| self.json(url, &answer)).transpose()
    }

    /// Reads a list page by page, until it ends or `enough` accepts an item. The list is the field
    /// `key` of the body, or the whole body if `key` is empty.
    pub fn list(
        &self,
        url: &Url,
        key: &str,
        enough: &dyn Fn(&Value) -> bool,
    ) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        for number in 1..=MAX_PAGES {
            // Pages are requested by number. Behind a proxy, the address in `Link` may point to
            // another site.
            let mut url = url.clone();
            url.query_pairs_mut().append_pair("page", &number.to_string());
            let answer = self.read(&url)?;
            let mut body = self.json(&url, &answer)?;
            let list = if key.is_empty() { Some(body) } else { body.get_mut(key).map(Value::take) };
            let page = match list {
                Some(Value::Array(page)) => page,
                Some(Value::Null) => Vec::new(),
                _ => bail!(
                    "{} answers {} with no list; check its address in relay.yaml",
                    self.service,
                    url.path()
                ),
            };
            let is_done = page.is_empty() || page.iter().any(enough);
            items.extend(page);
            let has_next_link =
                answer.header("link").is_some_and(|link| link.contains("rel=\"next\""));
            let total = answer.number("x-total-count").unwrap_or_default();
            let has_more = has_next_link || total > items.len() as i64;
            if is_done || !has_more {
                return Ok(items);
            }
        }
        bail!(
            "{} lists more than {MAX_PAGES} pages at {}, which is more than Relay reads",
            self.service,
            url.path()
        )
    }

    /// A GET, tried again after a 5xx or no answer.
    pub fn read(&self, url: &Url) -> Result<Answer> {
        let _call = relay_process::Call::to(self.service);
        let mut answer = self.send(Method::GET, url, None);
        for delay in RETRY_AFTER {
            if answer.as_ref().is_err_and(|error| error.is::<Outage>()) {
                thread::sleep(delay);
                answer = self.send(Method::GET, url, None);
            }
        }
        answer
    }

    /// One request. A 5xx, a refused token and a rate limit are errors.
    pub fn send(&self, method: Method, url: &Url, body: Option<&Value>) -> Result<Answer> {
        self.send_body(method, url, body.map(Body::Json))
    }

    /// Posts a file, as the field `field` of a form.
    pub fn upload(&self, url: &Url, field: &str, name: &str, bytes: &[u8]) -> Result<Answer> {
        let file = Part::bytes(bytes.to_vec()).file_name(name.to_owned());
        let form = Form::new().part(field.to_owned(), file);
        self.send_body(Method::POST, url, Some(Body::Form(form)))
    }

    fn send_body(&self, method: Method, url: &Url, body: Option<Body>) -> Result<Answer> {
        let _call = relay_process::Call::to(self.service);
        let service = self.service;
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(until) = state.limit_in_force(Utc::now()) {
            return Err(Limited { service, until }.into());
        }
        let is_read = method == Method::GET;
        let mut request = state.client(url)?.request(method, url.clone());
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        if is_read && let Some(tag) = state.cached.get(url).and_then(|old| old.header("etag")) {
            request = request.header("if-none-match", tag);
        }
        if let Some(body) = body {
            state.wait_to_write(self.pace);
            request = match body {
                Body::Json(json) => request.json(json),
                Body::Form(form) => request.multipart(form),
            };
        }
        let answer = Answer::receive(request).context(Outage(service))?;
        state.limited = answer.limit(Utc::now());
        if let Some(until) = state.limited {
            return Err(Limited { service, until }.into());
        }
        match (answer.status, state.cached.get(url)) {
            (304, Some(cached)) => return Ok(cached.clone()),
            (401, _) => {
                bail!("{service} refuses the token ({}); {}", answer.message(), self.token_hint)
            }
            (500.., _) => return Err(anyhow!(answer.message()).context(Outage(service))),
            _ => {}
        }
        if is_read {
            state.cache(url, &answer);
        }
        Ok(answer)
    }

    /// The body of an answer that should be a success.
    pub fn json(&self, url: &Url, answer: &Answer) -> Result<Value> {
        let service = self.service;
        let path = url.path();
        ensure!(
            answer.ok(),
            "{service} refuses {path} ({}); {}",
            answer.message(),
            self.token_hint
        );
        let not_json = || {
            format!(
                "{service} answers {path} with something other than JSON; check its address in relay.yaml"
            )
        };
        serde_json::from_str(&answer.text).ok().with_context(not_json)
    }
}

impl fmt::Debug for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Api").field("service", &self.service).finish_non_exhaustive()
    }
}

/// No answer, or a 5xx, as the context of an error.
#[derive(Debug)]
pub struct Outage(&'static str);

impl fmt::Display for Outage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is not answering; check the network and its status page", self.0)
    }
}

/// Whether waiting will cure the error: it is an outage or a rate limit.
pub fn is_passing(error: &anyhow::Error) -> bool {
    error.is::<Outage>() || error.is::<Limited>()
}
