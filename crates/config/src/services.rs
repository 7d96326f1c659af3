//! The forge, its CI, and the host that deploys.

use std::time::Duration;

use crate::error::Result;
use crate::field::Field;

/// The service that hosts the remote.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Forge {
    pub kind: ForgeKind,
    /// Unset: both follow from the remote's address.
    pub api: Option<String>,
    pub repo: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ForgeKind {
    #[default]
    Auto,
    None,
    Github,
    Gitea,
}

/// Which of the forge's issues are briefs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Issues {
    pub label: String,
}

/// How long CI is waited for, and what to do when it gives no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ci {
    pub when_absent: WhenAbsent,
    pub on_timeout: OnTimeout,
    /// For the first check to appear.
    pub appear: Duration,
    /// For all of them to end.
    pub timeout: Duration,
    /// Whether the checks that are not a host's count.
    pub checks: bool,
    pub deploys: Deploys,
}

/// What a host's build of a commit counts as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deploys {
    /// It must not fail, but is no test.
    Veto,
    /// A check like any other. The host is asked too.
    Check,
    Ignore,
}

impl Default for Ci {
    fn default() -> Self {
        let appear = Duration::from_mins(2);
        let timeout = Duration::from_mins(30);
        Self {
            when_absent: WhenAbsent::Test,
            on_timeout: OnTimeout::Hold,
            appear,
            timeout,
            checks: true,
            deploys: Deploys::Veto,
        }
    }
}

/// With no CI: Relay's own run of `test` stands in, or the change is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenAbsent {
    Test,
    Hold,
}

/// When CI does not finish.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnTimeout {
    Hold,
    Proceed,
    Block,
}

/// The service that is asked about deploys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Host {
    /// The forge's own deployments and statuses.
    Forge,
    Netlify {
        site: String,
        api: Option<String>,
    },
    Vercel {
        project: String,
        team: Option<String>,
        api: Option<String>,
    },
}

pub(crate) fn issues(field: &Field) -> Result<Issues> {
    let hint = "name one label, as in `issues: {label: relay}`";
    let section = field.section(&["label"])?;
    let named = section.field("label").ok_or_else(|| field.error("has no label", hint))?;
    let label = named.text()?.trim().to_owned();
    // A forge reads a comma as the start of another label.
    if label.is_empty() || label.contains(',') {
        return Err(named.bad("a label", hint));
    }
    Ok(Issues { label })
}

pub(crate) fn forge(field: &Field) -> Result<Forge> {
    let named =
        [("github", ForgeKind::Github), ("gitea", ForgeKind::Gitea), ("forgejo", ForgeKind::Gitea)];
    let kinds = [&[("auto", ForgeKind::Auto), ("none", ForgeKind::None)], &named[..]].concat();
    if !field.is_map() {
        return Ok(Forge { kind: field.choice(&kinds)?, ..Forge::default() });
    }
    let section = field.section(&["kind", "api", "repo"])?;
    let kind = section.get("kind", |field| field.choice(&named))?;
    let kind =
        kind.ok_or_else(|| field.error("has no kind", "add `kind: github` or `kind: gitea`"))?;
    let repo = |field: &Field| {
        let text = field.text()?;
        let valid =
            text.split_once('/').is_some_and(|(owner, name)| is_plain(owner) && is_plain(name));
        if valid {
            Ok(text)
        } else {
            Err(field.bad("a repository's name", "write it as owner/name"))
        }
    };
    Ok(Forge { kind, api: section.get("api", Field::url)?, repo: section.get("repo", repo)? })
}

/// The keys of `ci`. `ignore` and `only` are read in `rules.rs`.
pub(crate) const CI_KEYS: &[&str] =
    &["when_absent", "on_timeout", "appear", "timeout", "checks", "deploys", "ignore", "only"];

pub(crate) fn ci(field: &Field) -> Result<Ci> {
    let section = field.section(CI_KEYS)?;
    let defaults = Ci::default();
    let absent = [("test", WhenAbsent::Test), ("hold", WhenAbsent::Hold)];
    let late =
        [("hold", OnTimeout::Hold), ("proceed", OnTimeout::Proceed), ("block", OnTimeout::Block)];
    let deploys = [("veto", Deploys::Veto), ("check", Deploys::Check), ("ignore", Deploys::Ignore)];
    Ok(Ci {
        when_absent: section.or(
            "when_absent",
            |field| field.choice(&absent),
            defaults.when_absent,
        )?,
        on_timeout: section.or("on_timeout", |field| field.choice(&late), defaults.on_timeout)?,
        checks: section.or("checks", Field::flag, defaults.checks)?,
        deploys: section.or("deploys", |field| field.choice(&deploys), defaults.deploys)?,
        appear: section.or("appear", Field::delay, defaults.appear)?,
        timeout: section.or("timeout", Field::duration, defaults.timeout)?,
    })
}

pub(crate) fn host(field: &Field) -> Result<Host> {
    let forms = "write `host: forge`, `host: {netlify: SITE_ID}` or `host: {vercel: PROJECT_ID}`";
    if !field.is_map() {
        return field
            .choice(&[("forge", ())])
            .map(|()| Host::Forge)
            .map_err(|_| field.bad("a host", forms));
    }
    let section = field.section(&["netlify", "vercel", "team", "api"])?;
    let id = |field: &Field| {
        let text = Some(field.text()?).filter(|text| is_plain(text));
        text.ok_or_else(|| field.bad("an id", "copy it from the project's settings at the host"))
    };
    let api = section.get("api", Field::url)?;
    match (section.get("netlify", id)?, section.get("vercel", id)?) {
        (Some(site), None) => {
            section.refuse(&["team"], "goes with vercel").map(|()| Host::Netlify { site, api })
        }
        (None, Some(project)) => Ok(Host::Vercel { project, team: section.get("team", id)?, api }),
        _ => Err(field.error("needs either netlify or vercel", forms)),
    }
}

fn is_plain(name: &str) -> bool {
    name.contains(|c: char| c != '.')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}
