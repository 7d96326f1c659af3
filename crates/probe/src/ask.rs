//! The I/O of a probe: HTTP requests that bypass caches, and commands. Every wait can be cancelled.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use relay_config::{Probe, UrlProbe};
use relay_http::{Options, Redirects, Url};
use relay_process::{Marker, Spec};

use crate::Answer;

pub(crate) const TICK: Duration = Duration::from_millis(25);

/// Where probes' commands run.
#[derive(Clone, Debug)]
pub struct Place {
    pub dir: PathBuf,
    pub marker: Marker,
    /// Added to their environment.
    pub env: Vec<(String, String)>,
}

impl Place {
    pub(crate) fn spec(&self, command: &str, timeout: Duration) -> Spec {
        let mut spec = Spec::shell(command, &self.dir, &self.marker, timeout);
        spec.env.extend(self.env.iter().map(|(name, value)| (name.into(), value.into())));
        spec.end_with_parent = true;
        spec
    }
}

/// A request under way on a thread of its own, which ends by its timeout if nobody waits for it.
pub(crate) struct Pending(Receiver<Result<Answer>>);

impl Pending {
    pub fn start(probe: UrlProbe) -> Self {
        let (sender, receiver) = mpsc::channel();
        // Its headers may be secrets meant for this site alone.
        let redirects =
            if probe.headers.is_empty() { Redirects::Any } else { Redirects::SameOrigin };
        thread::spawn(move || sender.send(fetch(&probe, redirects)).is_ok());
        Self(receiver)
    }

    pub fn wait(self, cancel: &dyn Fn() -> bool) -> Result<Answer> {
        while !cancel() {
            match self.0.recv_timeout(TICK) {
                Ok(answer) => return answer,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => bail!("the request ended with no result"),
            }
        }
        bail!("was cancelled")
    }
}

pub(crate) fn fetch(probe: &UrlProbe, redirects: Redirects) -> Result<Answer> {
    let wants_redirect = probe.status.iter().any(|status| (300..400).contains(status));
    let redirects = if wants_redirect { Redirects::Never } else { redirects };
    let client = Options::for_url(&probe.url, probe.timeout).redirects(redirects).client()?;
    let mut url = Url::parse(&probe.url).context("is not a web address")?;
    // CDNs ignore a request's `no-cache`; an address that they have never seen gets past them.
    url.query_pairs_mut().append_pair("relay_probe", &unique());
    let mut request =
        client.get(url).header("cache-control", "no-cache").header("pragma", "no-cache");
    for (name, value) in &probe.headers {
        request = request.header(name, value);
    }
    let start = Instant::now();
    let response = relay_http::send(request)?;
    let status = response.status().as_u16();
    let body =
        relay_http::read(response, Probe::MAX_BODY, probe.timeout.saturating_sub(start.elapsed()))?;
    let size = body.bytes.len() as u64;
    let text = String::from_utf8_lossy(&body.bytes).into_owned();
    Ok(Answer { status, body: text, size, cut: body.cut, took: start.elapsed() })
}

/// An address without the parts that may hold a secret.
pub(crate) fn display_url(url: &str) -> String {
    Url::parse(url)
        .map_or_else(|_| "a probe".into(), |url| url.origin().ascii_serialization() + url.path())
}

/// The last line of a command's output, after a colon, for the end of an error message.
pub(crate) fn last_line(tail: &str) -> String {
    let line = tail.lines().map(str::trim).rfind(|line| !line.is_empty());
    line.map(|line| format!(": {}", line.chars().take(1000).collect::<String>()))
        .unwrap_or_default()
}

fn unique() -> String {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    // Joined by letters, so that a page which echoes its address shows nothing like a commit id.
    let process = std::process::id();
    let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
    format!("t{now}p{process}n{serial}")
}
