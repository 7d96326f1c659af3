//! The one place that builds an HTTP client.
//!
//! It never puts a whole address into an error, since many of Relay's addresses are secrets.
//! reqwest does, so requests go out through [`send`] and bodies come in through [`read`]. It never
//! repeats a request that writes.
//!
//! Start reading at [`Options`] for a single request, or at [`Api`] for a service with paging and
//! rate limits.

mod api;

use std::error::Error;
use std::io::Read;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use reqwest::redirect::Policy;

pub use crate::api::{Answer, Api, Limited, Outage, is_passing};
pub use reqwest::blocking::{Client, RequestBuilder, Response};
pub use reqwest::{Method, Url};

const USER_AGENT: &str = concat!("night-relay/", env!("CARGO_PKG_VERSION"));
const MAX_REDIRECTS: usize = 10;

/// Which redirects a client follows. A redirect that it does not follow is returned as the
/// response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Redirects {
    Any,
    /// For requests whose headers no other site may see.
    SameOrigin,
    Never,
}

/// How a client behaves.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// For the answer to begin, and then for each piece of its body.
    pub timeout: Duration,
    pub redirects: Redirects,
    /// Ignores the environment's proxy.
    pub no_proxy: bool,
}

impl Options {
    /// Options for talking to `url`. Loopback is reached directly, since a proxy's loopback is not
    /// ours.
    pub fn for_url(url: &str, timeout: Duration) -> Self {
        Self { timeout, redirects: Redirects::Any, no_proxy: is_loopback(url) }
    }

    #[must_use]
    pub fn redirects(self, redirects: Redirects) -> Self {
        Self { redirects, ..self }
    }

    /// Builds the client.
    pub fn client(self) -> Result<Client> {
        // This fails only when a provider is installed already, and that one serves as well.
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds with no cmake"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let policy = match self.redirects {
            Redirects::Any => Policy::limited(MAX_REDIRECTS),
            Redirects::Never => Policy::none(),
            Redirects::SameOrigin => Policy::custom(|attempt| {
                let same = attempt
                    .previous()
                    .first()
                    .is_some_and(|first| first.origin() == attempt.url().origin());
                if same && attempt.previous().len() <= MAX_REDIRECTS {
                    attempt.follow()
                } else {
                    attempt.stop()
                }
            }),
        };
        let builder = Client::builder()
            .user_agent(USER_AGENT)
            .timeout(self.timeout)
            .redirect(policy)
            .referer(false);
        let builder = if self.no_proxy { builder.no_proxy() } else { builder };
        builder.build().map_err(|error| {
            anyhow!(
                "cannot set up HTTP: {}; check that the system's CA certificates are installed",
                root_cause(&error)
            )
        })
    }
}

/// Sends the request. An answer of any status is `Ok`.
pub fn send(request: RequestBuilder) -> Result<Response> {
    request.send().map_err(|error| match error.without_url() {
        error if error.is_timeout() => anyhow!("timed out"),
        error if error.is_connect() => anyhow!("cannot connect: {}", root_cause(&error)),
        error => anyhow!("no answer: {}", root_cause(&error)),
    })
}

/// The start of a body.
#[derive(Clone, Debug, Default)]
pub struct Body {
    pub bytes: Vec<u8>,
    /// Whether more followed.
    pub cut: bool,
}

/// Reads up to `limit` bytes. Fails if the body is still arriving after `patience`.
pub fn read(response: Response, limit: u64, patience: Duration) -> Result<Body> {
    let start = Instant::now();
    let mut source = response.take(limit.saturating_add(1));
    let mut bytes = Vec::new();
    let mut piece = [0; 16 * 1024];
    loop {
        let count = source
            .read(&mut piece)
            .map_err(|error| anyhow!("the answer broke off: {}", root_cause(&error)))?;
        if count == 0 {
            let cut = bytes.len() as u64 > limit;
            bytes.truncate(bytes.len() - usize::from(cut));
            return Ok(Body { bytes, cut });
        }
        ensure!(start.elapsed() <= patience, "timed out");
        bytes.extend(&piece[..count]);
    }
}

/// `base` with more path segments and a query. Each is escaped, so a slash in a segment does not
/// split it.
pub fn address(base: &Url, path: &[&str], query: &[(&str, &str)]) -> Url {
    let mut url = base.clone();
    if let Ok(mut pieces) = url.path_segments_mut() {
        pieces.pop_if_empty().extend(path);
    }
    if !query.is_empty() {
        url.query_pairs_mut().extend_pairs(query);
    }
    url
}

/// Whether `url` names this machine.
pub fn is_loopback(url: &str) -> bool {
    let url = Url::parse(url).ok();
    let host = url.as_ref().and_then(Url::host_str).unwrap_or_default();
    host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

#[cfg(test)]
mod tests {
    use relay_testkit::{Reply, Server};

    use super::*;

    const LONG: Duration = Duration::from_secs(60);

    fn get(url: &str, redirects: Redirects) -> Result<Response> {
        send(Options::for_url(url, LONG).redirects(redirects).client()?.get(url))
    }

    #[test]
    fn an_error_does_not_hold_the_address() {
        let server = Server::start(|request| Reply::new(302, "").header("location", &request.url));
        let error = get(&format!("{}/s3cret", server.url()), Redirects::Any).unwrap_err();
        assert_eq!(format!("{error:#}"), "no answer: too many redirects");
        assert_eq!(server.requests()[0].header("user-agent"), Some(USER_AGENT));
    }

    #[test]
    fn same_origin_stops_at_another_site() {
        let other = Server::start(|_| Reply::new(200, ""));
        let target = other.url();
        let server = Server::start(move |_| Reply::new(302, "").header("location", &target));
        assert_eq!(get(&server.url(), Redirects::SameOrigin).unwrap().status(), 302);
        assert!(other.requests().is_empty());
        assert_eq!(get(&server.url(), Redirects::Any).unwrap().status(), 200);
    }

    #[test]
    fn a_body_is_read_up_to_the_limit() {
        let server = Server::start(|_| Reply::new(200, "12345"));
        for (limit, bytes, cut) in [(4, "1234", true), (5, "12345", false)] {
            let body = read(get(&server.url(), Redirects::Never).unwrap(), limit, LONG).unwrap();
            assert_eq!((body.bytes.as_slice(), body.cut), (bytes.as_bytes(), cut));
        }
    }

    #[test]
    fn loopback_is_told_by_the_host_alone() {
        assert!(
            ["http://127.0.0.1:8/", "http://localhost/", "http://[::1]:8/"]
                .into_iter()
                .all(is_loopback)
        );
        assert!(!is_loopback("http://localhost.example.com/127.0.0.1"));
    }
}
