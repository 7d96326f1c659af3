//! One attempt to hand one message to one sink.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use lettre::message::header::ContentType;
use lettre::transport::smtp::authentication::Credentials;
use lettre::{SmtpTransport, Transport};
use relay_config::{Channel, Email, Tls};
use relay_http::{Options, Redirects, Url};
use relay_process::Spec;
use serde_json::Value;

use crate::message::Message;
use crate::{Alerts, payload, text};

const TIMEOUT: Duration = Duration::from_secs(10);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(20);

/// Why a sink did not take a message, free of secrets.
pub(crate) struct Failure {
    pub why: String,
    pub verdict: AfterFailure,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AfterFailure {
    Retry,
    RetryAfter(Duration),
    /// The sink objects to this message, and may take others.
    Refused,
    /// The address will never work again.
    Gone,
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self { why: format!("{error:#}"), verdict: AfterFailure::Retry }
    }
}

impl Alerts {
    pub(crate) fn send(&self, channel: &Channel, message: &Message) -> Result<(), Failure> {
        self.try_send(channel, message).map_err(|failure| {
            let why = text::fit(&self.clean(&failure.why).replace('\n', " "), 300, |_| 1);
            Failure {
                why: format!("{why}; check this sink under `alerts` in relay.yaml"),
                ..failure
            }
        })
    }

    fn try_send(&self, channel: &Channel, message: &Message) -> Result<(), Failure> {
        let project = &self.project;
        let parse = |url: &str| Url::parse(url).context("its address is not valid");
        match channel {
            Channel::Webhook(url) => {
                post(channel, parse(url)?, &payload::webhook(message, project))
            }
            Channel::Slack(url) => post(channel, parse(url)?, &payload::slack(message, project)),
            Channel::Discord(url) => {
                let mut url = parse(url)?;
                // Otherwise Discord reports success before it has saved the message.
                url.query_pairs_mut().append_pair("wait", "true");
                post(channel, url, &payload::discord(message, project))
            }
            Channel::Ntfy { url, .. } => {
                // JSON goes to the server's root; sent to the topic, it would show as raw text.
                let mut url = parse(url)?;
                let path = url.path().trim_end_matches('/').to_owned();
                let (root, topic) = path.rsplit_once('/').unwrap_or_default();
                url.set_path(&format!("{root}/"));
                post(channel, url, &payload::ntfy(message, project, topic))
            }
            Channel::Email(email) => {
                Ok(mail(email, &payload::subject(message, project), &message.text)?)
            }
            Channel::Command(command) => Ok(self.run(command, message)?),
        }
    }

    fn run(&self, command: &str, message: &Message) -> Result<()> {
        let mut spec = Spec::shell(command, &self.command_dir, &self.marker, COMMAND_TIMEOUT);
        let title = message.title(&self.project);
        let about = [
            ("RELAY_ALERT_PROJECT", self.project.as_str()),
            ("RELAY_ALERT_EVENT", message.event_name()),
            ("RELAY_ALERT_LEVEL", message.level_name()),
            ("RELAY_ALERT_CAUSE", &message.cause),
            ("RELAY_ALERT_TITLE", &title),
            ("RELAY_ALERT_TEXT", &message.text),
        ];
        spec.env.extend(self.command_env.iter().map(|(name, value)| (name.into(), value.into())));
        spec.env.extend(about.map(|(name, value)| (name.into(), value.into())));
        spec.stdin = Some((message.whole(&self.project) + "\n").into_bytes());
        spec.end_with_parent = true;
        let finished = relay_process::run(&spec, &|| false)?;
        let said = finished.tail.trim().lines().last().unwrap_or("it said nothing");
        ensure!(finished.ok(), "its command {}: {said}", finished.end);
        Ok(())
    }
}

fn post(channel: &Channel, url: Url, body: &Value) -> Result<(), Failure> {
    // A redirect would turn the POST into a GET, whose success delivers nothing.
    let client = Options::for_url(url.as_str(), TIMEOUT).redirects(Redirects::Never).client()?;
    let mut request = client.post(url).json(body);
    if let Channel::Ntfy { token: Some(token), .. } = channel {
        request = request.bearer_auth(token);
    }
    let response = relay_http::send(request)?;
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let header = response
        .headers()
        .get("retry-after")
        .and_then(|value| value.to_str().ok())
        .and_then(retry_after);
    let body = relay_http::read(response, 4096, TIMEOUT).unwrap_or_default().bytes;
    let in_body = serde_json::from_slice::<Value>(&body)
        .ok()
        .and_then(|json| seconds(json["retry_after"].as_f64()?));
    let verdict = match (status.as_u16(), header.max(in_body)) {
        (404, _) if matches!(channel, Channel::Discord(_)) => AfterFailure::Gone,
        (_, Some(delay)) => AfterFailure::RetryAfter(delay),
        (400 | 413 | 422, _) => AfterFailure::Refused,
        _ => AfterFailure::Retry,
    };
    // The response body is not shown. Error pages repeat the URL's path, which is the secret.
    Err(Failure { why: format!("it answered {status}"), verdict })
}

fn retry_after(header: &str) -> Option<Duration> {
    let until = |date: DateTime<_>| (date.to_utc() - Utc::now()).to_std().ok();
    header
        .trim()
        .parse()
        .ok()
        .and_then(seconds)
        .or_else(|| DateTime::parse_from_rfc2822(header).ok().and_then(until))
}

fn seconds(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok()
}

fn mail(email: &Email, subject: &str, text: &str) -> Result<()> {
    let mut mail = lettre::Message::builder()
        .from(email.from.parse().context("`from` is not an email address")?);
    for to in &email.to {
        mail = mail.to(to.parse().context("`to` is not an email address")?);
    }
    let mail = mail
        .subject(subject)
        .message_id(None)
        .header(ContentType::TEXT_PLAIN)
        .body(text.to_owned())?;
    let server = match email.tls {
        Tls::Starttls => SmtpTransport::starttls_relay(&email.host)?,
        Tls::Implicit => SmtpTransport::relay(&email.host)?,
        Tls::None => SmtpTransport::builder_dangerous(&email.host),
    };
    let mut server = server.port(email.port).timeout(Some(TIMEOUT));
    if let (Some(user), Some(password)) = (&email.user, &email.password) {
        server = server.credentials(Credentials::new(user.clone(), password.clone()));
    }
    // The error's own text already holds its causes.
    server.build().send(&mail).map(drop).map_err(|error| anyhow::anyhow!("SMTP: {error}"))
}
