//! A signed-in visitor's cookies and storage, from a file in the form of Playwright's
//! `storageState`.

use std::fmt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::Deserialize;
use serde_json::json;
use url::Url;

use crate::Unavailable;
use crate::session::{DriverError, Session};

const MAX_FILE: u64 = 5_000_000;
/// A value is recognised by this many leading bytes. A shorter value is not treated as a secret.
const MIN_SECRET_PREFIX: usize = 8;
const FIX: &str = "sign in and save it again, as docs/browser-checks.md shows";

/// What a visitor arrives with. It is given to the site under review, whichever site it was saved
/// from.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct SignIn {
    cookies: Vec<Cookie>,
    origins: Vec<Origin>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Cookie {
    name: String,
    value: String,
    domain: Option<String>,
    path: Option<String>,
    http_only: Option<bool>,
    expires: Option<f64>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Origin {
    origin: Option<Url>,
    local_storage: Vec<Item>,
}

#[derive(Clone, Deserialize)]
struct Item {
    name: String,
    value: String,
}

impl SignIn {
    /// No error quotes the file.
    pub fn read(path: &Path) -> Result<Self, Unavailable> {
        let bad = |what: &str| {
            Unavailable::new(format!("`review.storage`, {}, {what}", path.display()), FIX)
        };
        if path.metadata().is_ok_and(|file| file.len() > MAX_FILE) {
            return Err(bad("is over 5 MB"));
        }
        let text = std::fs::read_to_string(path)
            .map_err(|error| bad(&format!("cannot be read: {error}")))?;
        let mut read: Self =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
                bad(&format!(
                    "is not JSON with `cookies` and `origins` (line {}, column {})",
                    error.line(),
                    error.column()
                ))
            })?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let had = read.cookies.len();
        read.cookies
            .retain(|cookie| cookie.expires.is_none_or(|expires| expires <= 0.0 || expires > now));
        if read.cookies.is_empty()
            && (had > 0 || read.origins.iter().all(|origin| origin.local_storage.is_empty()))
        {
            return Err(bad(if had > 0 {
                "has expired"
            } else {
                "holds no cookie and no storage"
            }));
        }
        match read.unrelated_sites() {
            Some((one, other)) => Err(bad(&format!(
                "is for both {one} and {other}, and may hold only your own site's"
            ))),
            None => Ok(read),
        }
    }

    /// Two unrelated sites. Another site's cookies, such as a login provider's, must not be handed
    /// to this one.
    fn unrelated_sites(&self) -> Option<(&str, &str)> {
        let domains = self.cookies.iter().filter_map(|cookie| cookie.domain.as_deref());
        let hosts = self.origins.iter().filter_map(|origin| origin.origin.as_ref()?.host_str());
        let sites: Vec<&str> =
            domains.chain(hosts).map(|site| site.trim_start_matches('.')).collect();
        let widest = *sites.iter().min_by_key(|site| site.len())?;
        Some((
            widest,
            sites
                .into_iter()
                .find(|site| *site != widest && !site.ends_with(&format!(".{widest}")))?,
        ))
    }

    /// With these cookies too, by name and value.
    #[must_use]
    pub fn with_cookies(mut self, cookies: &[(String, String)]) -> Self {
        let cookie = |(name, value): &(String, String)| Cookie {
            name: name.clone(),
            value: value.clone(),
            http_only: Some(true),
            ..Cookie::default()
        };
        self.cookies.extend(cookies.iter().map(cookie));
        self
    }

    /// Prepares a fresh tab for a visit to `base`.
    pub(crate) fn apply(&self, session: &Session, base: &Url) -> Result<(), DriverError> {
        for Cookie { name, value, path, http_only, .. } in &self.cookies {
            let secure = base.scheme() == "https"
                || name.starts_with("__Secure-")
                || name.starts_with("__Host-");
            let path = path.as_deref().unwrap_or("/");
            let http_only = http_only.unwrap_or_default();
            let cookie = json!({"url": base, "name": name, "value": value, "path": path, "httpOnly": http_only, "secure": secure});
            session.cdp("Network.setCookie", cookie).map_err(|trouble| match trouble {
                DriverError::Refused(_) => DriverError::Unavailable(Unavailable::new(
                    format!("the browser refuses the cookie {name:?}"),
                    FIX,
                )),
                other => other,
            })?;
        }
        let items: Vec<[&str; 2]> =
            self.items().map(|item| [item.name.as_str(), &item.value]).collect();
        if !items.is_empty() {
            // The storage is set only once, so that a check can sign out.
            let source = format!(
                "if (location.origin === {} && !sessionStorage.relaySignedIn) {{ sessionStorage.relaySignedIn = 1; \
                 for (const [name, value] of {}) localStorage.setItem(name, value); }}",
                json!(base.origin().ascii_serialization()),
                json!(items)
            );
            session.cdp("Page.addScriptToEvaluateOnNewDocument", json!({ "source": source }))?;
        }
        Ok(())
    }

    /// Hides each cookie and storage value in `text`. Long words within a value, and values that
    /// were cut short, are hidden too.
    pub(crate) fn hide(&self, text: &mut String) {
        let values = self
            .cookies
            .iter()
            .map(|cookie| &cookie.value)
            .chain(self.items().map(|item| &item.value));
        let words = |value: &'_ String| -> Vec<String> {
            let words = value.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.%+/=".contains(c));
            [value.as_str()]
                .into_iter()
                .chain(words.filter(|word| word.len() >= 2 * MIN_SECRET_PREFIX))
                .map(Into::into)
                .collect()
        };
        for secret in values.flat_map(words).filter(|secret| secret.len() >= MIN_SECRET_PREFIX) {
            let start = &secret[..secret.ceil_char_boundary(MIN_SECRET_PREFIX)];
            let mut from = 0;
            while let Some(at) = text[from..].find(start).map(|at| from + at) {
                let same = text[at..]
                    .chars()
                    .zip(secret.chars())
                    .take_while(|(ours, theirs)| ours == theirs);
                let end = at + same.map(|(c, _)| c.len_utf8()).sum::<usize>();
                text.replace_range(at..end, "[hidden]");
                from = at + "[hidden]".len();
            }
        }
    }

    fn items(&self) -> impl Iterator<Item = &Item> {
        self.origins.iter().flat_map(|origin| &origin.local_storage)
    }
}

impl fmt::Debug for SignIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignIn").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<SignIn, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        SignIn::read(file.path()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_file_that_cannot_sign_in_says_why_and_shows_no_value() {
        let cookie = |rest: &str| format!(r#"{{"name": "id", "value": "s3cret-value"{rest}}}"#);
        let file =
            |cookies: &[String]| format!("\u{feff}{{\"cookies\": [{}]}}\r\n", cookies.join(","));
        let at = |domain: &str| cookie(&format!(r#", "domain": "{domain}", "expires": -1"#));
        assert!(read(&file(&[at(".shop.example"), at("www.shop.example")])).is_ok());
        for (text, why) in [
            (
                file(&[at("shop.example"), at("login.example")]),
                "is for both shop.example and login.example",
            ),
            (file(&[cookie(r#", "expires": 1000"#)]), "has expired"),
            (file(&[]), "holds no cookie"),
            (
                r#"{"cookies": "s3cret-value"}"#.into(),
                "is not JSON with `cookies` and `origins` (line 1",
            ),
        ] {
            let error = read(&text).unwrap_err();
            assert!(error.contains(why) && !error.contains("s3cret"), "{error}");
        }
    }

    #[test]
    fn values_are_hidden_whole_in_part_and_cut() {
        let stored = r#"{"name": "auth", "value": "{\"token\":\"abcdefghijklmnopqrstuvwxyz\"}"}"#;
        let file = format!(
            r#"{{"cookies": [{{"name": "a", "value": "s3cret-value"}}], "origins": [{{"localStorage": [{stored}]}}]}}"#
        );
        let mut text =
            "no s3cret-value, Bearer abcdefghijklmnopqrstuvwxyz, abcdefghijk… token".to_owned();
        read(&file).unwrap().hide(&mut text);
        assert_eq!(text, "no [hidden], Bearer [hidden], [hidden]… token");
    }
}
