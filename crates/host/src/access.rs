//! Whether a preview lets a visitor in.

use std::time::Duration;

use anyhow::Result;
use relay_config::Config;
use relay_http::{Options, Redirects, Url};

/// How a preview's front page answers a visitor who is not logged in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PreviewAccess {
    /// It lets in a visitor who sends these cookies, given by name and value.
    Open(Vec<(String, String)>),
    /// It wants a password or a login at the host.
    Locked(String),
    /// Nothing is served there yet.
    Shut(String),
}

/// Requests the front page at `address`.
///
/// Vercel's bypass secret goes to this one address, and the browser gets only the cookie that comes
/// back.
pub fn check_access(config: &Config, address: &str) -> Result<PreviewAccess> {
    let options = Options::for_url(address, Duration::from_secs(30)).redirects(Redirects::Never);
    let mut request = options.client()?.get(address);
    let secret = config.credential("VERCEL_AUTOMATION_BYPASS_SECRET");
    if let Some(secret) = secret {
        request = request
            .header("x-vercel-protection-bypass", secret)
            .header("x-vercel-set-bypass-cookie", "true");
    }
    let response = match relay_http::send(request) {
        Ok(response) => response,
        Err(error) => return Ok(PreviewAccess::Shut(error.to_string())),
    };
    let header =
        |name| response.headers().get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    let cookies =
        header("set-cookie").filter_map(|cookie| cookie.split(';').next()?.split_once('='));
    let cookies = cookies
        .filter(|(name, _)| name.starts_with("_vercel"))
        .map(|(name, value)| (name.into(), value.into()));
    let elsewhere = header("location")
        .filter_map(|to| Url::parse(to).ok())
        .any(|to| to.origin() != response.url().origin());
    Ok(match response.status().as_u16() {
        status @ (401 | 403) => PreviewAccess::Locked(format!("it answers {status}")),
        300..=399 if elsewhere => PreviewAccess::Locked("it leads to another site".into()),
        status @ (404 | 502..=504) => PreviewAccess::Shut(format!("it answers {status}")),
        _ => PreviewAccess::Open(cookies.collect()),
    })
}
