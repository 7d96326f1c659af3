//! Where alerts go.

use crate::error::Result;
use crate::field::Field;

const KINDS: [&str; 6] = ["webhook", "slack", "discord", "ntfy", "email", "command"];

/// One entry of `alerts`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sink {
    pub channel: Channel,
    /// The least level that it is sent.
    pub level: SinkLevel,
}

/// How much a message matters, least first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum SinkLevel {
    Progress,
    #[default]
    Normal,
    Urgent,
}

/// A service and its address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Channel {
    Webhook(String),
    Slack(String),
    Discord(String),
    /// The address ends in the topic.
    Ntfy {
        url: String,
        token: Option<String>,
    },
    Email(Email),
    Command(String),
}

impl Channel {
    /// Its key in the settings, which is all of it that may be shown.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Webhook(_) => "webhook",
            Self::Slack(_) => "slack",
            Self::Discord(_) => "discord",
            Self::Ntfy { .. } => "ntfy",
            Self::Email(_) => "email",
            Self::Command(_) => "command",
        }
    }
}

/// Recipients, and the SMTP server that reaches them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Email {
    pub to: Vec<String>,
    pub from: String,
    pub host: String,
    pub port: u16,
    pub tls: Tls,
    /// Set together with `password`, or not at all.
    pub user: Option<String>,
    pub password: Option<String>,
}

/// How the connection to an SMTP server is protected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tls {
    Starttls,
    Implicit,
    None,
}

pub(crate) fn read(field: &Field) -> Result<Sink> {
    let section = field.private().section(&[&KINDS[..], &["level", "token"]].concat())?;
    let kinds: Vec<_> =
        KINDS.iter().filter_map(|kind| Some((*kind, section.named(kind)?))).collect();
    let [(kind, value)] = kinds[..] else {
        let hint = format!("start each entry with a dash and one of: {}", KINDS.join(", "));
        return Err(field.error("needs exactly one sink in each entry", hint));
    };
    if kind != "ntfy" {
        section.refuse(&["token"], "goes only with ntfy")?;
    }
    let channel = match kind {
        "webhook" => Channel::Webhook(value.url()?),
        "slack" => Channel::Slack(value.url()?),
        "discord" => Channel::Discord(value.url()?),
        "ntfy" => {
            Channel::Ntfy { url: topic_url(value)?, token: section.get("token", Field::argument)? }
        }
        "email" => Channel::Email(email(value)?),
        _ => Channel::Command(value.shell()?),
    };
    let levels = [
        ("progress", SinkLevel::Progress),
        ("normal", SinkLevel::Normal),
        ("urgent", SinkLevel::Urgent),
    ];
    Ok(Sink {
        channel,
        level: section.or("level", |field| field.choice(&levels), SinkLevel::default())?,
    })
}

fn topic_url(field: &Field) -> Result<String> {
    let text = field.url()?;
    let path = url::Url::parse(&text).map(|url| url.path().to_owned()).unwrap_or_default();
    let topic = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    if !(1..=64).contains(&topic.len())
        || !topic.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    {
        let hint =
            "write https://ntfy.sh/TOPIC, with up to 64 letters, digits, - and _ in the topic";
        return Err(field.error("does not end in a topic", hint));
    }
    Ok(text)
}

fn email(field: &Field) -> Result<Email> {
    let section = field.section(&["to", "from", "host", "port", "tls", "user", "password"])?;
    let to = section.list("to", address)?;
    let (Some(first), Some(host)) = (to.first(), section.get("host", host)?) else {
        return Err(
            field.error("needs to and host", "write {to: me@example.com, host: smtp.example.com}")
        );
    };
    let port = section.get("port", |field| {
        u16::try_from(field.count()?).map_err(|_| field.bad("a port", "write one such as 587"))
    })?;
    let modes = [("starttls", Tls::Starttls), ("implicit", Tls::Implicit), ("none", Tls::None)];
    let default_tls = if port == Some(465) { Tls::Implicit } else { Tls::Starttls };
    let tls = section.or("tls", |field| field.choice(&modes), default_tls)?;
    let user = section.get("user", Field::text)?;
    let password = section.get("password", Field::text)?;
    if user.is_some() != password.is_some() {
        return Err(field.error("has only one of user and password", "set both, or neither"));
    }
    let local =
        host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
    if tls == Tls::None && password.is_some() && !local {
        return Err(field.error("would send its password unencrypted", "remove `tls: none`"));
    }
    let port = port.unwrap_or(match tls {
        Tls::Starttls => 587,
        Tls::Implicit => 465,
        Tls::None => 25,
    });
    Ok(Email {
        from: section.or("from", address, first.clone())?,
        to,
        host,
        port,
        tls,
        user,
        password,
    })
}

fn host(field: &Field) -> Result<String> {
    let host = field.text()?.trim().to_owned();
    if host.parse::<std::net::IpAddr>().is_err() && url::Host::parse(&host).is_err() {
        return Err(field.error(
            "is not a host name",
            "write one such as smtp.example.com; port has a key of its own",
        ));
    }
    Ok(host)
}

fn address(field: &Field) -> Result<String> {
    let text = field.text()?.trim().to_owned();
    let part = |part: &str| {
        !part.is_empty()
            && !part.contains(|c: char| c.is_whitespace() || c.is_control() || "@<>,;".contains(c))
    };
    if text.split_once('@').is_some_and(|(user, host)| part(user) && part(host)) {
        return Ok(text);
    }
    Err(field.bad("an email address", "write one such as me@example.com, or a list of them"))
}
