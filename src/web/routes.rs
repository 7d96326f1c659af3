//! Answers one request. A GET only reads, and only a POST acts.

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Result, anyhow};
use percent_encoding::percent_decode_str;
use relay_decisions::NoSuchBrief;
use relay_project::{Project, Switch};
use relay_protocol::{BriefId, Channel, Decision, MAX_BRIEF, Verb};
use tiny_http::{Header, Method, Request, Response};
use url::form_urlencoded;

use super::access::{Credentials, SECRET};
use super::{Site, pages};
use crate::cli::AddArgs;
use crate::{add, decisions, switches};

/// Each byte of a brief may take three in a form.
const MAX_BODY: usize = 3 * MAX_BRIEF + 1024;
const HTML: &str = "text/html; charset=utf-8";
const HEADERS: [(&str, &str); 5] = [
    (
        "Content-Security-Policy",
        "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; \
         style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    ),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    // With `no-referrer`, a browser would send its forms with no Origin.
    ("Referrer-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
];

struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
}

type Form = HashMap<String, String>;

impl Reply {
    fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: vec![("Content-Type", content_type.into())], body: body.into() }
    }

    fn message(status: u16, text: &str) -> Self {
        Self::new(status, HTML, pages::message(text))
    }
}

pub(super) fn answer(site: &Site, mut request: Request) {
    let reply = route(site, &mut request);
    let mut response = Response::from_data(reply.body).with_status_code(reply.status);
    let own = reply.headers.iter().map(|(name, value)| (*name, value.as_str()));
    for (name, value) in HEADERS.into_iter().chain(own) {
        Header::from_bytes(name, value).into_iter().for_each(|header| response.add_header(header));
    }
    // The browser may have gone.
    let _ = request.respond(response);
}

fn route(site: &Site, request: &mut Request) -> Reply {
    let target = request.url().to_owned();
    let (path, query) = target.split_once('?').unwrap_or((&target, ""));
    let query: Form = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    let acts = !matches!(request.method(), Method::Get | Method::Head);
    let header = |name: &'static str| {
        request.headers().iter().find(|header| header.field.equiv(name)).map(|it| it.value.as_str())
    };
    let credentials = Credentials {
        host: header("Host"),
        origin: header("Origin"),
        cookies: header("Cookie"),
        secret: query.get(SECRET).map(String::as_str),
        acts,
    };
    if let Err(denied) = site.access.check(&credentials) {
        return Reply::message(403, denied.explain());
    }
    if credentials.secret.is_some() && !acts {
        // This takes the secret out of the address bar and the history.
        let mut reply = Reply::message(303, "Opening the page.");
        reply.headers.extend([("Set-Cookie", site.access.cookie()), ("Location", "/".into())]);
        return reply;
    }
    site.note_request();
    let decoded = path.split('/').skip(1).map(|part| percent_decode_str(part).decode_utf8_lossy());
    let decoded: Vec<_> = decoded.collect();
    let path: Vec<&str> = decoded.iter().map(|part| &**part).collect();
    let (project, settings_fault) = site.project();
    let answered = match request.method() {
        Method::Post => read_form(request).and_then(|form| act(&project, &path, &form)),
        _ if acts => Ok(Reply::message(405, "This page takes only GET and POST.")),
        _ => read(site, &project, settings_fault, &path),
    };
    answered.unwrap_or_else(|error| {
        let status = match error.is::<NoSuchBrief>() {
            true => 404,
            false if acts => 409,
            false => 500,
        };
        Reply::message(status, &project.redact(&format!("{error:#}")))
    })
}

fn read(
    site: &Site,
    project: &Project,
    settings_fault: Option<String>,
    path: &[&str],
) -> Result<Reply> {
    let faults = pages::Faults { settings: settings_fault, remote: site.unreachable() };
    Ok(match path {
        [""] => Reply::new(200, HTML, pages::home(project, &faults)?),
        ["live.js"] => Reply::new(200, "text/javascript", include_str!("live.js")),
        ["brief", id] => Reply::new(200, HTML, pages::brief(project, &brief_id(id)?, &faults)?),
        ["picture", id, commit, name] => {
            // Only a file that a review has left is served, whatever the address says.
            let views = project.home.pictures(&brief_id(id)?.key(), Some(commit)).into_iter();
            let mut files = views.flat_map(|view| view.before.into_iter().chain([view.after]));
            match files.find(|file| file.file_name() == Some(name.as_ref())) {
                Some(file) => Reply::new(200, "image/png", std::fs::read(file)?),
                None => not_found(),
            }
        }
        _ => not_found(),
    })
}

fn act(project: &Project, path: &[&str], form: &Form) -> Result<Reply> {
    let text = form.get("text").map(|text| text.replace("\r\n", "\n")).unwrap_or_default();
    let said = match path {
        ["add"] => add::drop_brief(project, &add::checked(&text)?, &AddArgs::default()),
        ["halt"] => switches::halt(Some(project), Switch::Halt),
        ["resume"] => switches::resume(project.clone()),
        ["brief", id, verb] => match Verb::read(verb) {
            Some(Verb::Approve) if text.is_empty() => {
                return Err(anyhow!("an approval must name the commit that was shown"));
            }
            Some(verb) => {
                let decision = Decision::new(verb, &text);
                Ok(decisions::decide(project, &brief_id(id)?, &decision, Channel::Page)?)
            }
            None => return Ok(not_found()),
        },
        _ => return Ok(not_found()),
    };
    Ok(Reply::message(200, &said.map_err(|failure| anyhow!("{failure}"))?))
}

fn read_form(request: &mut Request) -> Result<Form> {
    let mut body = Vec::new();
    request.as_reader().take(MAX_BODY as u64 + 1).read_to_end(&mut body)?;
    anyhow::ensure!(body.len() <= MAX_BODY, "the text is over 1 MB\nhint: shorten it");
    Ok(form_urlencoded::parse(&body).into_owned().collect())
}

fn brief_id(text: &str) -> Result<BriefId> {
    BriefId::parse(text).ok_or_else(|| anyhow!("that is not a brief's number"))
}

fn not_found() -> Reply {
    Reply::message(404, "There is no such page.")
}
