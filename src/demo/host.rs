//! The demo's two web servers. Like a real host and a development server, only production obeys
//! `_redirects`.

use std::io::Cursor;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;
use std::{fs, thread};

use anyhow::{Result, anyhow};
use relay_git::Git;
use tiny_http::{Header, Response, Server};

type Reply = Response<Cursor<Vec<u8>>>;

/// Serves `public/` of whatever the remote's `main` holds, until it is dropped.
pub(super) struct Production {
    server: Arc<Server>,
    url: String,
}

impl Production {
    pub fn start(remote: Git) -> Result<Self> {
        let server = Arc::new(listen(0)?);
        let url = format!("http://{}", server.server_addr());
        let serving = Arc::clone(&server);
        thread::spawn(move || {
            answer(&serving, |path| {
                live(&remote, path).unwrap_or_else(|error| text(500, &format!("{error:#}")))
            });
        });
        Ok(Self { server, url })
    }

    pub fn url(&self) -> &str {
        &self.url
    }
}

impl Drop for Production {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

/// Serves a folder as it is, until the process is ended.
pub(crate) fn preview(dir: &Path, port: u16) -> Result<()> {
    answer(&listen(port)?, |path| file(path, |name| fs::read(dir.join(name)).ok()));
    Ok(())
}

fn listen(port: u16) -> Result<Server> {
    Server::http((Ipv4Addr::LOCALHOST, port))
        .map_err(|error| anyhow!("cannot listen on 127.0.0.1:{port}: {error}"))
}

fn answer(server: &Server, reply: impl Fn(&str) -> Reply) {
    for request in server.incoming_requests() {
        let reply = reply(request.url().split('?').next().unwrap_or_default());
        // A browser that has gone needs no reply.
        let _ = request.respond(reply);
    }
}

fn live(remote: &Git, path: &str) -> Result<Reply> {
    let Some(commit) = remote.commit_id("main")? else {
        return Ok(text(503, "nothing is deployed"));
    };
    if path == "/version.txt" {
        return Ok(text(200, &commit));
    }
    let read = |name: &str| remote.file(&commit, &format!("public/{name}")).ok().flatten();
    let rules = read("_redirects").unwrap_or_default();
    Ok(match redirect(&String::from_utf8_lossy(&rules), path) {
        Some(location) => text(302, "moved").with_header(location),
        None => file(path, read),
    })
}

/// Each rule is a path, which may end in `*`, and where it leads.
fn redirect(rules: &str, path: &str) -> Option<Header> {
    rules.lines().find_map(|rule| {
        let mut words = rule.split_whitespace();
        let from = words.next()?;
        let to = words.next()?;
        let applies = from.strip_suffix('*').map_or(from == path, |start| path.starts_with(start));
        Header::from_bytes("Location", to).ok().filter(|_| applies)
    })
}

fn file(path: &str, read: impl Fn(&str) -> Option<Vec<u8>>) -> Reply {
    let name =
        Some(path.trim_start_matches('/')).filter(|name| !name.is_empty()).unwrap_or("index.html");
    let Some(bytes) = (!name.contains("..")).then(|| read(name)).flatten() else {
        return text(404, "not found");
    };
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css",
        Some("js") => "text/javascript",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    };
    Response::from_data(bytes)
        .with_header(Header::from_bytes("Content-Type", kind).expect("an ASCII header"))
}

fn text(status: u16, body: &str) -> Reply {
    Response::from_string(body).with_status_code(status)
}
