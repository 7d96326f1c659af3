//! The sandbox's one way out: an HTTP proxy that decides by host name and port.

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::Mutex;
use std::time::Duration;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use relay_config::HostRule;
use url::{Position, Url};

use crate::bridge::{Connection, splice};
use crate::hosts::{Permission, is_public, permission};
use crate::refusal;

const LONGEST_HEAD: usize = 64 * 1024;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

pub(crate) struct Proxy {
    rules: Vec<HostRule>,
    /// The owner's own proxy.
    upstream: Matcher,
    /// The refusals that have been printed.
    told: Mutex<HashSet<String>>,
}

/// What a client asks for.
struct Request {
    host: String,
    port: u16,
    /// `None` for a tunnel.
    plain: Option<PlainRequest>,
}

struct PlainRequest {
    method: String,
    url: Url,
    /// Whole lines, without those that were meant for the proxy.
    headers: String,
}

impl Proxy {
    pub fn new(rules: Vec<HostRule>, upstream: Matcher) -> Self {
        Self { rules, upstream, told: Mutex::default() }
    }

    pub fn handle(&self, mut client: impl Connection) -> io::Result<()> {
        let Some(request) = Request::parse(&read_head(&mut client)?) else {
            return reply(client, "400 Bad Request", "relay: this is no request for a proxy");
        };
        let Request { host, port, .. } = &request;
        let Some(addresses) = self.permitted_addresses(host, *port) else {
            let line = refusal::line(&HostRule::exact(host, *port));
            if self.told.lock().is_ok_and(|mut told| told.insert(line.clone())) {
                eprintln!("{line}");
            }
            return reply(client, "403 Forbidden", &line);
        };
        match self.connect(&request, &addresses) {
            Ok(server) => {
                if request.plain.is_none() {
                    client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
                }
                splice(client, server)
            }
            Err(error) => reply(
                client,
                "502 Bad Gateway",
                &format!("relay: cannot reach {host}:{port}: {error}"),
            ),
        }
    }

    /// `None` if the host is refused. Only an allowed name is looked up, since a lookup can carry
    /// data out. The list is empty if it has no address here; the owner's proxy may know one.
    fn permitted_addresses(&self, host: &str, port: u16) -> Option<Vec<SocketAddr>> {
        let permission = permission(&self.rules, host, port);
        if permission == Permission::Refused {
            return None;
        }
        let addresses: Vec<_> =
            format!("{host}:{port}").to_socket_addrs().into_iter().flatten().collect();
        let is_all_public = addresses.iter().all(|address| is_public(address.ip()));
        (permission == Permission::Named || is_all_public).then_some(addresses)
    }

    /// A connection on which the request is under way.
    fn connect(&self, request: &Request, addresses: &[SocketAddr]) -> io::Result<TcpStream> {
        let is_here = addresses.iter().any(|address| address.ip().is_loopback());
        let scheme = if request.plain.is_some() { "http" } else { "https" };
        let uri = format!("{scheme}://{}:{}", request.host, request.port).parse().ok();
        match uri.filter(|_| !is_here).and_then(|uri: http::Uri| self.upstream.intercept(&uri)) {
            Some(upstream) => connect_through(&upstream, request),
            None => {
                let mut server = connect_to_any(addresses)?;
                if let Some(plain) = &request.plain {
                    server
                        .write_all(plain.head(&plain.url[Position::BeforePath..], "").as_bytes())?;
                }
                Ok(server)
            }
        }
    }
}

fn connect_to_any(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("its name has no address");
    for address in addresses {
        match TcpStream::connect_timeout(address, CONNECT_TIMEOUT) {
            Ok(server) => return Ok(server),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

fn connect_through(upstream: &Intercept, request: &Request) -> io::Result<TcpStream> {
    let uri = upstream.uri();
    if uri.scheme_str() != Some("http") {
        return Err(io::Error::other("the sandbox can use only a proxy whose address is http://"));
    }
    let address = format!("{}:{}", uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(80));
    let mut server = connect_to_any(&Vec::from_iter(address.to_socket_addrs()?))?;
    let login = upstream.basic_auth().and_then(|value| value.to_str().ok());
    let login = login.map(|value| format!("Proxy-Authorization: {value}\r\n")).unwrap_or_default();
    match &request.plain {
        Some(plain) => server.write_all(plain.head(plain.url.as_str(), &login).as_bytes())?,
        None => open_tunnel(&mut server, &format!("{}:{}", request.host, request.port), &login)?,
    }
    Ok(server)
}

/// Asks the proxy at the other end for a tunnel to `authority`. `headers` are whole lines.
pub(crate) fn open_tunnel(
    proxy: &mut impl Connection,
    authority: &str,
    headers: &str,
) -> io::Result<()> {
    proxy.write_all(
        format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{headers}\r\n").as_bytes(),
    )?;
    let head = read_head(proxy)?;
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut response = httparse::Response::new(&mut headers);
    response.parse(&head).map_err(io::Error::other)?;
    match response.code.unwrap_or_default() {
        200..300 => Ok(()),
        code => Err(io::Error::other(format!("the proxy answers with status {code}"))),
    }
}

/// Reads up to the empty line, and not a byte further: the rest belongs to the other side.
fn read_head(connection: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < LONGEST_HEAD {
        let mut byte = [0];
        connection.read_exact(&mut byte)?;
        head.extend(byte);
    }
    Ok(head)
}

fn reply(mut client: impl Write, status: &str, text: &str) -> io::Result<()> {
    let length = text.len() + 1;
    let head = format!("Content-Type: text/plain\r\nContent-Length: {length}\r\nConnection: close");
    client.write_all(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{text}\n").as_bytes())
}

impl Request {
    fn parse(head: &[u8]) -> Option<Self> {
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(head).ok().filter(httparse::Status::is_complete)?;
        let (method, target) = (request.method?, request.path?);
        let is_tunnel = method == "CONNECT";
        let address = if is_tunnel { format!("http://{target}") } else { target.into() };
        let url = Url::parse(&address).ok().filter(|url| url.scheme() == "http")?;
        let (host, port) = (url.host_str()?.to_owned(), url.port_or_known_default()?);
        let is_passed_on = |header: &&httparse::Header| {
            let name = header.name.to_lowercase();
            !name.starts_with("proxy-") && name != "connection" && name != "host"
        };
        let line = |header: &httparse::Header| {
            format!("{}: {}\r\n", header.name, String::from_utf8_lossy(header.value))
        };
        let headers = request.headers.iter().filter(is_passed_on).map(line).collect();
        let plain = (!is_tunnel).then(|| PlainRequest { method: method.into(), url, headers });
        Some(Self { host, port, plain })
    }
}

impl PlainRequest {
    /// The connection closes after it, so that the next request is judged too.
    fn head(&self, target: &str, more_headers: &str) -> String {
        let Self { method, url, headers } = self;
        let host = &url[Position::BeforeHost..Position::AfterPort];
        format!(
            "{method} {target} HTTP/1.1\r\nHost: {host}\r\n{headers}{more_headers}Connection: close\r\n\r\n"
        )
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use relay_testkit::{Reply, Server};

    use super::*;

    fn ask(rules: &[&str], upstream: &str, request: &str) -> String {
        let rules = rules.iter().map(|rule| rule.parse().unwrap()).collect();
        let proxy = Proxy::new(rules, Matcher::builder().all(upstream).build());
        let (mut client, served) = UnixStream::pair().unwrap();
        client.write_all(request.as_bytes()).unwrap();
        std::thread::spawn(move || proxy.handle(served));
        let mut answer = String::new();
        // A refusal closes with the rest of the request unread.
        let _ = client.read_to_string(&mut answer);
        answer
    }

    #[test]
    fn only_an_allowed_host_is_reached_by_either_kind_of_request() {
        let server = Server::start(|request| Reply::new(200, format!("saw {}", request.path())));
        let host = server.url().replace("http://", "");
        let get = "HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n";
        let plain = format!("GET http://{host}/plain {get}");
        let tunnel = format!("CONNECT {host} HTTP/1.1\r\n\r\nGET /tunnel {get}");
        for request in [&plain, &tunnel] {
            let answer = ask(&["example.test"], "", request);
            assert!(answer.starts_with("HTTP/1.1 403"), "{answer}");
            assert_eq!(crate::refused_hosts(&answer), [host.parse().unwrap()]);
        }
        assert_eq!(server.requests().len(), 0);
        assert!(ask(&[&host], "", &plain).ends_with("saw /plain"));
        assert!(ask(&[&host], "", &tunnel).ends_with("saw /tunnel"));
        assert!(ask(&[&host], "", &format!("GET / {get}")).starts_with("HTTP/1.1 400"));
    }

    #[test]
    fn a_tunnel_goes_through_the_owners_proxy() {
        let owners = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let upstream = format!("http://{}", owners.local_addr().unwrap());
        std::thread::spawn(move || {
            let mut connection = owners.accept().unwrap().0;
            let head = read_head(&mut connection).unwrap();
            connection.write_all(&[b"HTTP/1.1 200 OK\r\n\r\nsaw ", &head[..]].concat()).unwrap();
        });
        let answer = ask(&["a.invalid"], &upstream, "CONNECT a.invalid:443 HTTP/1.1\r\n\r\n");
        assert!(answer.contains("established\r\n\r\nsaw CONNECT a.invalid:443 "), "{answer}");
    }

    #[test]
    fn the_owners_proxy_gets_allowed_requests_with_its_login_and_no_others() {
        let owners = Server::start(|_| Reply::new(200, "by the owner's proxy"));
        let upstream = owners.url().replace("//", "//me:secret@");
        let get = |host: &str| format!("GET http://{host}/a HTTP/1.1\r\n\r\n");
        assert!(ask(&["a.invalid"], &upstream, &get("b.invalid")).starts_with("HTTP/1.1 403"));
        assert!(
            ask(&["a.invalid"], &upstream, &get("a.invalid")).ends_with("by the owner's proxy")
        );
        let [request] = &owners.requests()[..] else { panic!("not one request") };
        assert_eq!(request.header("proxy-authorization"), Some("Basic bWU6c2VjcmV0"));
    }
}
