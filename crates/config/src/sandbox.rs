//! Whether agents and their code run in a sandbox, and what is let in.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::field::Field;

const LOCALHOST: &str = "localhost";

/// The key `sandbox`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SandboxSettings {
    /// `None` when the key is absent, which is the same as `false` but for `doctor`'s advice.
    pub chosen: Option<bool>,
    pub allow: Vec<HostRule>,
    /// Relative paths start at the checkout.
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
}

impl SandboxSettings {
    pub fn is_on(&self) -> bool {
        self.chosen == Some(true)
    }
}

/// A host that may be reached: `example.com`, `*.example.com` or `localhost:5432`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostRule {
    host: String,
    /// With none, 80 and 443.
    port: Option<u16>,
}

impl HostRule {
    /// The rule that an owner would write for this host and port.
    pub fn exact(host: &str, port: u16) -> Self {
        let host = normal(host);
        let is_usual = matches!(port, 80 | 443) && host != LOCALHOST;
        Self { host, port: (!is_usual).then_some(port) }
    }

    pub fn of_url(address: &str) -> Option<Self> {
        let url = url::Url::parse(address).ok()?;
        Some(Self::exact(url.host_str()?, url.port_or_known_default()?))
    }

    pub fn covers(&self, host: &str, port: u16) -> bool {
        let host = normal(host);
        let is_host = match self.host.strip_prefix('*') {
            Some(suffix) => host.ends_with(suffix),
            None => host == self.host,
        };
        is_host && self.port.map_or(matches!(port, 80 | 443), |own| own == port)
    }

    pub fn is_wildcard(&self) -> bool {
        self.host.starts_with('*')
    }

    /// The port, if it is one of this machine's.
    pub fn local_port(&self) -> Option<u16> {
        self.port.filter(|_| self.host == LOCALHOST)
    }
}

/// One spelling for each host.
fn normal(host: &str) -> String {
    let host = host.trim_end_matches('.').to_lowercase();
    match host.trim_matches(['[', ']']).parse() {
        Ok(
            IpAddr::V4(std::net::Ipv4Addr::LOCALHOST) | IpAddr::V6(std::net::Ipv6Addr::LOCALHOST),
        ) => LOCALHOST.into(),
        _ => host,
    }
}

impl FromStr for HostRule {
    /// What to write instead.
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        const FORM: &str =
            "write a name such as api.example.com, \"*.example.com\" or localhost:5432";
        let (host, port) =
            match text.trim().rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
                Some((host, port)) => (host, Some(port.parse().map_err(|_| FORM)?)),
                None => (text.trim(), None),
            };
        let (star, name) = host.strip_prefix("*.").map_or(("", host), |name| ("*.", name));
        let name = url::Host::parse(name).map_err(|_| FORM)?.to_string();
        let host = normal(&format!("{star}{name}"));
        match (host.as_str(), port) {
            _ if name.contains(['*', ',', '"']) => Err(FORM),
            (LOCALHOST, None) => Err("give its port, as in localhost:5432"),
            _ => Ok(Self { host, port }),
        }
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) => write!(f, "{}:{port}", self.host),
            None => f.write_str(&self.host),
        }
    }
}

pub(crate) fn read(field: &Field) -> Result<SandboxSettings> {
    if !field.is_map() {
        return Ok(SandboxSettings { chosen: Some(field.flag()?), ..SandboxSettings::default() });
    }
    let section = field.section(&["allow", "read", "write"])?;
    let host = |field: &Field| field.text()?.parse().map_err(|hint| field.bad("a host", hint));
    Ok(SandboxSettings {
        chosen: Some(true),
        allow: section.list("allow", host)?,
        read: section.list("read", Field::path)?,
        write: section.list("write", Field::path)?,
    })
}

#[cfg(test)]
mod tests {
    use crate::{Config, Variables};

    #[test]
    fn the_key_is_a_flag_or_what_is_let_in() {
        let read = |text| Config::parse(text, &Variables::from([("HOME", "/home/a")]));
        let chosen = |text| read(text).unwrap().sandbox.chosen;
        assert_eq!(
            ["", "sandbox: false", "sandbox: true"].map(chosen),
            [None, Some(false), Some(true)]
        );
        let text =
            "sandbox: {allow: [API.example.com, '*.b.org:8443', '127.0.0.1:5432'], read: ~/data}";
        let sandbox = read(text).unwrap().sandbox;
        let hosts: Vec<String> = sandbox.allow.iter().map(ToString::to_string).collect();
        assert_eq!(hosts, ["api.example.com", "*.b.org:8443", "localhost:5432"]);
        assert_eq!((sandbox.is_on(), sandbox.read), (true, vec!["/home/a/data".into()]));
        for (text, hint) in [
            ("sandbox: {allow: ['https://a.org/']}", "write a name such as"),
            ("sandbox: {allow: ['*']}", "write a name such as"),
            ("sandbox: {allow: [localhost]}", "give its port"),
        ] {
            let error = read(text).unwrap_err().to_string();
            assert!(error.contains("sandbox.allow") && error.contains(hint), "{error}");
        }
    }
}
