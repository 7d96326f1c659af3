//! A loopback HTTP server that answers from a closure and remembers what it was asked.

use std::sync::{Arc, Mutex};

/// A request as it arrived. Header names are in lower case.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path with its query.
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Request {
    pub fn path(&self) -> &str {
        self.url.split('?').next().unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

/// What to answer.
#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    pub fn json(status: u16, body: &serde_json::Value) -> Self {
        Self::new(status, body.to_string()).header("content-type", "application/json")
    }

    #[must_use]
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }
}

/// Serves on a free port of 127.0.0.1 until it is dropped.
pub struct Server {
    inner: Arc<tiny_http::Server>,
    seen: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let inner = Arc::new(tiny_http::Server::http("127.0.0.1:0").expect("a free loopback port"));
        let seen = Arc::new(Mutex::new(Vec::new()));
        let server = inner.clone();
        let log = seen.clone();
        let answer = Arc::new(answer);
        std::thread::spawn(move || {
            for mut incoming in server.incoming_requests() {
                let log = log.clone();
                let answer = answer.clone();
                std::thread::spawn(move || {
                    let request = read(&mut incoming);
                    log.lock().unwrap().push(request.clone());
                    let reply = answer(&request);
                    let mut response =
                        tiny_http::Response::from_data(reply.body).with_status_code(reply.status);
                    for (name, value) in reply.headers {
                        response.add_header(
                            tiny_http::Header::from_bytes(name, value).expect("an ASCII header"),
                        );
                    }
                    // A client that was killed reads no reply.
                    let _ = incoming.respond(response);
                });
            }
        });
        Self { inner, seen }
    }

    /// `http://127.0.0.1:PORT`, with no slash at the end.
    pub fn url(&self) -> String {
        format!("http://{}", self.inner.server_addr())
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.seen.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.inner.unblock();
    }
}

fn read(incoming: &mut tiny_http::Request) -> Request {
    let mut body = Vec::new();
    // A client that was killed leaves part of a body, which the story sees as it is.
    let _ = incoming.as_reader().read_to_end(&mut body);
    let headers = incoming.headers().iter();
    Request {
        method: incoming.method().to_string(),
        url: incoming.url().to_owned(),
        headers: headers
            .map(|header| (header.field.to_string().to_lowercase(), header.value.to_string()))
            .collect(),
        body: String::from_utf8_lossy(&body).into_owned(),
    }
}
