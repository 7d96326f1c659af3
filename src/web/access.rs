//! Who may use the page: a browser that was given the secret, and asks from the page itself.

use std::net::SocketAddr;

use anyhow::{Context, Result, anyhow};
use relay_home::Home;
use relay_project::Project;
use subtle::ConstantTimeEq;
use url::Url;

/// In the home, where only the owner can read it and no sandboxed build can see it.
const SECRET_FILE: &str = "web/secret.json";
/// The parameter of the address that holds the secret.
pub(super) const SECRET: &str = "secret";
const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

pub(super) struct Access {
    secret: String,
    /// Cookies are shared by all ports of a host, so each project's has a name of its own.
    cookie_name: String,
    address: SocketAddr,
    names: Vec<String>,
}

/// What a request says about itself.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Credentials<'a> {
    pub host: Option<&'a str>,
    pub origin: Option<&'a str>,
    pub cookies: Option<&'a str>,
    /// The secret in its address.
    pub secret: Option<&'a str>,
    pub acts: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Denied {
    /// Another site's name has been pointed at this machine.
    Host,
    /// Another site has made the browser send it.
    Origin,
    Secret,
}

impl Access {
    pub fn new(
        project: &Project,
        address: SocketAddr,
        names: Vec<String>,
        renew: bool,
    ) -> Result<Self> {
        let file = project.home.path(SECRET_FILE);
        let secret = match relay_home::read_json(&file).filter(|_| !renew) {
            Some(secret) => secret,
            None => {
                let mut bytes = [0; 16];
                getrandom::fill(&mut bytes)
                    .map_err(|error| anyhow!("cannot make a secret: {error}"))?;
                let secret = format!("{:032x}", u128::from_ne_bytes(bytes));
                relay_home::write_json(&file, &secret)?;
                secret
            }
        };
        let cookie_name =
            format!("relay-{}", relay_home::digest(&project.home.root().to_string_lossy()));
        Ok(Self { secret, cookie_name, address, names })
    }

    /// The page's address, without the secret.
    pub fn origin(&self) -> String {
        match self.names.first() {
            Some(name) => format!("http://{name}:{}", self.address.port()),
            None => format!("http://{}", self.address),
        }
    }

    /// The header that lets a browser in from now on. `Lax` lets a link in an alert work, and keeps
    /// the cookie out of other sites' forms.
    pub fn cookie(&self) -> String {
        format!(
            "{}={}; Path=/; Max-Age=31536000; HttpOnly; SameSite=Lax",
            self.cookie_name, self.secret
        )
    }

    pub fn check(&self, request: &Credentials) -> Result<(), Denied> {
        let host = request.host.ok_or(Denied::Host)?;
        let name = host_name(host).ok_or(Denied::Host)?;
        // Any port will do, since a tunnel or a proxy may stand in between.
        let is_known = LOOPBACK_NAMES.contains(&name.as_str())
            || self.names.contains(&name)
            || host_name(&self.address.to_string()) == Some(name);
        if !is_known {
            return Err(Denied::Host);
        }
        let is_own = |origin: &str| {
            let site = origin.strip_prefix("http://").or(origin.strip_prefix("https://"));
            site.is_some_and(|site| site.eq_ignore_ascii_case(host))
        };
        if !request.origin.map_or(!request.acts, is_own) {
            return Err(Denied::Origin);
        }
        let cookies = request.cookies.unwrap_or_default().split(';');
        let in_cookies =
            cookies.filter_map(|it| it.trim().strip_prefix(&self.cookie_name)?.strip_prefix('='));
        let mut given = in_cookies.chain(request.secret);
        let is_secret = |given: &str| bool::from(given.as_bytes().ct_eq(self.secret.as_bytes()));
        if given.any(is_secret) { Ok(()) } else { Err(Denied::Secret) }
    }
}

impl Denied {
    pub fn explain(self) -> &'static str {
        match self {
            Self::Host => {
                "This page does not answer to that name. To add it, start `relay web` with --host."
            }
            Self::Origin => "That request did not come from this page, so nothing was done.",
            Self::Secret => {
                "This page needs the secret in its address. Open the address that `relay web` prints."
            }
        }
    }
}

/// The address that lets a browser in.
pub(super) fn address_with_secret(home: &Home) -> Result<String> {
    let secret: Option<String> = relay_home::read_json(&home.path(SECRET_FILE));
    let (origin, secret) =
        home.page_address().zip(secret).context("the page is starting; try again")?;
    Ok(format!("{origin}/?{SECRET}={secret}"))
}

/// The host of `name` or `name:port`, in lower case.
pub(super) fn host_name(text: &str) -> Option<String> {
    let url =
        Url::parse(&format!("http://{text}")).ok().filter(|_| !text.contains(['@', '/', '\\']))?;
    url.host_str().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_page_itself_with_its_secret_gets_in() {
        let access = Access {
            secret: "s3cret".into(),
            cookie_name: "relay-a".into(),
            address: "100.64.0.7:8000".parse().unwrap(),
            names: vec!["laptop".into()],
        };
        let host = Some("100.64.0.7:8000");
        let good =
            Credentials { host, cookies: Some("x=1; relay-a=s3cret"), ..Credentials::default() };
        let post = Credentials { acts: true, origin: Some("http://100.64.0.7:8000"), ..good };
        let cases = [
            (good, Ok(())),
            (post, Ok(())),
            (Credentials { host: Some("Laptop:8000"), ..good }, Ok(())),
            (Credentials { host: Some("localhost:9"), ..good }, Ok(())),
            (Credentials { cookies: None, secret: Some("s3cret"), ..good }, Ok(())),
            (Credentials { host: None, ..good }, Err(Denied::Host)),
            (Credentials { host: Some("laptop.example.com"), ..good }, Err(Denied::Host)),
            (Credentials { host: Some("example.com@localhost"), ..good }, Err(Denied::Host)),
            (Credentials { origin: None, ..post }, Err(Denied::Origin)),
            (Credentials { origin: Some("null"), ..post }, Err(Denied::Origin)),
            (Credentials { origin: Some("http://100.64.0.7:3000"), ..post }, Err(Denied::Origin)),
            (Credentials { origin: Some("http://example.com"), ..good }, Err(Denied::Origin)),
            (Credentials { cookies: None, ..post }, Err(Denied::Secret)),
            (
                Credentials { cookies: Some("relay-a="), secret: Some("s3cre"), ..good },
                Err(Denied::Secret),
            ),
        ];
        for (request, answer) in cases {
            assert_eq!(access.check(&request), answer, "{request:?}");
        }
    }
}
