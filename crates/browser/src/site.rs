//! Serves a checkout with the owner's `review.serve` command.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use relay_process::{Background, Marker, Spec};

use crate::session::TICK;

/// A server that is `localhost` to its author may listen on either.
const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// A served site. It ends, with all that it started, when this is dropped.
pub struct Site {
    url: String,
    server: Background,
}

/// Why a site is not being served.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ServeError {
    Cancelled,
    /// `cause` is one line; `tail` is the end of what the command printed.
    Failed {
        cause: String,
        tail: String,
    },
}

impl ServeError {
    pub fn is_cancelled(&self) -> bool {
        *self == Self::Cancelled
    }
}

impl fmt::Display for ServeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cancelled => f.write_str("serving the site was cancelled"),
            Self::Failed { cause, tail } if tail.trim().is_empty() => f.write_str(cause),
            Self::Failed { cause, tail } => write!(f, "{cause}\n{}", tail.trim_end()),
        }
    }
}

impl std::error::Error for ServeError {}

impl Site {
    /// Runs `command` in `dir` with a free `$PORT`, and waits up to `limit` for it to answer there.
    pub fn serve(
        command: &str,
        dir: &Path,
        marker: &Marker,
        limit: Duration,
        cancel: &dyn Fn() -> bool,
    ) -> Result<Self, ServeError> {
        Self::start(Spec::shell(command, dir, marker, Duration::MAX), limit, cancel)
    }

    /// The same, for a command with an environment of its own.
    pub fn start(
        mut spec: Spec,
        limit: Duration,
        cancel: &dyn Fn() -> bool,
    ) -> Result<Self, ServeError> {
        let unstarted = |why| ServeError::Failed {
            cause: format!("`review.serve` cannot start: {why}"),
            tail: String::new(),
        };
        let port = relay_process::free_port().map_err(|error| unstarted(format!("{error:#}")))?;
        // Development servers open the owner's browser unless told not to.
        spec.env
            .extend([("PORT".into(), port.to_string().into()), ("BROWSER".into(), "none".into())]);
        spec.end_with_parent = true;
        let server = Background::start(&spec).map_err(|error| unstarted(format!("{error:#}")))?;
        let start = Instant::now();
        let mut asked = None;
        while !cancel() {
            let failed = |what: String| ServeError::Failed {
                cause: format!(
                    "`review.serve` {what}; it must keep running and serve HTTP on 127.0.0.1:$PORT"
                ),
                tail: server.tail(),
            };
            if let Some(end) = server.exited() {
                return Err(failed(format!("{end} before it answered")));
            } else if start.elapsed() > limit {
                return Err(failed(format!("did not answer on port {port} within {limit:?}")));
            }
            // One request stays open across turns: a development server compiles before its first
            // answer.
            asked = asked.or_else(|| {
                LOOPBACK.into_iter().find_map(|ip| ask(SocketAddr::new(ip, port)).ok())
            });
            if let Some((stream, address)) = &mut asked {
                match answered(stream) {
                    Some(true) => return Ok(Self { url: format!("http://{address}"), server }),
                    Some(false) => asked = None,
                    None => {}
                }
            }
            thread::sleep((start.elapsed() / 10).clamp(TICK / 10, TICK));
        }
        Err(ServeError::Cancelled)
    }

    /// Such as `http://127.0.0.1:41234`, with no slash at the end.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The end of what the server has printed so far.
    pub fn tail(&self) -> String {
        self.server.tail()
    }
}

fn ask(address: SocketAddr) -> io::Result<(TcpStream, SocketAddr)> {
    let mut stream = TcpStream::connect_timeout(&address, TICK)?;
    stream.write_all(
        format!("GET / HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n").as_bytes(),
    )?;
    stream.set_nonblocking(true)?;
    Ok((stream, address))
}

/// Whether the answer says that the server is up; `None` while there is none yet.
fn answered(stream: &mut TcpStream) -> Option<bool> {
    let mut head = [0; 4096];
    match stream.read(&mut head) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => None,
        // A proxy in front of an application that is still starting answers 502 to 504.
        read => Some(
            read.is_ok()
                && head.starts_with(b"HTTP/")
                && !matches!(&head[9..12], b"502" | b"503" | b"504"),
        ),
    }
}
