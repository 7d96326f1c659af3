//! From the YAML tree to a [`Config`], section by section.

use crate::error::{Error, Result};
use crate::field::{Context, Field, Section};
use crate::settings::*;
use crate::{
    Budget, MAX_SIZE, Preview, Revision, Variables, agent, budget, probes, review, services, sinks,
    yaml,
};

#[rustfmt::skip]
const KEYS: &[&str] = &[
    "base", "remote", "deliver", "on_hold", "integration_branch", "paperwork", "branch_prefix", "forge", "pull_requests", "ci", "host",
    "parallel", "poll", "drops", "no_change", "evidence", "setup", "setup_timeout", "test", "test_timeout", "copy", "keep_logs",
    "agent", "retry", "scope", "review", "canary", "budget", "watchdog", "backup", "alerts", "digest",
    "board", "stages", "specialists", "security_scan", "memory", "log_branch", "runner", "nomad",
    "sign", "hooks", "messages", "test_reruns", "proof", "test_report", "sandbox", "issues",
];

pub(crate) const SCOPE_KEYS: &[&str] = &["allow", "protected", "test_keys", "tests"];

impl Config {
    /// Reads the text of `relay.yaml`.
    pub fn parse(text: &str, variables: &Variables) -> Result<Self> {
        if text.len() > MAX_SIZE {
            return Err(Error::at(
                1,
                "the file is larger than 1 MB",
                "check that it holds only Relay's settings",
            ));
        }
        let tree = yaml::parse(text)?;
        let context = Context { variables, references: Default::default() };
        let top = Field::root(&tree, &context).section(KEYS)?;
        let mut config = read(&top)?;
        probes::take_browser_from_review(&mut config);
        check_branches(&config, &top)?;
        check_host(&config, &top)?;
        let mut references = context.references.take();
        references.note_implicit(variables);
        Ok(Self { references, ..config })
    }
}

fn read(top: &Section) -> Result<Config> {
    let defaults = Config::default();
    let deliver =
        [("integrate", Deliver::Integrate), ("merge", Deliver::Merge), ("pr", Deliver::Pr)];
    let no_change = [("fail", NoChange::Fail), ("done", NoChange::Done)];
    let agent = top.or("agent", agent::read, defaults.agent)?;
    Ok(Config {
        base: top.get("base", Field::branch)?,
        remote: top.get("remote", Field::remote)?,
        deliver: top.or("deliver", |field| field.choice(&deliver), defaults.deliver)?,
        on_hold: top.get("on_hold", |field| {
            field.choice(&[("flag", OnHold::Flag), ("wait", OnHold::Wait)])
        })?,
        integration_branch: top.or(
            "integration_branch",
            Field::branch,
            defaults.integration_branch,
        )?,
        paperwork: top.get("paperwork", Field::branch)?,
        branch_prefix: top.or("branch_prefix", Field::branch_prefix, defaults.branch_prefix)?,
        forge: top.or("forge", services::forge, defaults.forge)?,
        pull_requests: top.or("pull_requests", Field::flag, defaults.pull_requests)?,
        digest: top.or("digest", digest, defaults.digest)?,
        routine: crate::routine::read(top)?,
        rules: crate::rules::read(top)?,
        proof: crate::proof::read(top)?,
        sandbox: top.or("sandbox", crate::sandbox::read, defaults.sandbox)?,
        review_ahead: top.or("review", review::ahead, defaults.review_ahead)?,
        issues: top.get("issues", services::issues)?,
        ci: top.or("ci", services::ci, defaults.ci)?,
        host: top.get("host", services::host)?,
        parallel: top
            .get("parallel", Field::count)?
            .map_or(defaults.parallel, |count| count as usize),
        runner: top.or("runner", crate::nomad::runner, defaults.runner)?,
        worker_cache: top.or("nomad", crate::nomad::cache, defaults.worker_cache)?,
        worker_driver: top.or("nomad", crate::nomad::driver, defaults.worker_driver)?,
        nomad: top.or("nomad", crate::nomad::read, defaults.nomad)?,
        poll: top.or("poll", Field::duration, defaults.poll)?,
        no_change: top.or("no_change", |field| field.choice(&no_change), defaults.no_change)?,
        drops: top.or("drops", Field::flag, defaults.drops)?,
        needs_evidence: top.or(
            "evidence",
            |field| field.choice(&[("required", true), ("optional", false)]),
            defaults.needs_evidence,
        )?,
        setup: top.or("setup", Field::optional_shell, None)?,
        setup_timeout: top.or("setup_timeout", Field::duration, defaults.setup_timeout)?,
        test: top.or("test", Field::optional_shell, None)?,
        test_timeout: top.or("test_timeout", Field::duration, defaults.test_timeout)?,
        copy: top.list("copy", Field::inner_path)?,
        keep_logs: top.or("keep_logs", Field::duration, defaults.keep_logs)?,
        retry: top.or("retry", crate::retry::read, defaults.retry)?,
        scope: top.or("scope", scope, defaults.scope)?,
        review: top.or("review", |field| review::read(field, &agent), defaults.review)?,
        agent,
        canary: top.or("canary", canary, defaults.canary)?,
        budget: top.or("budget", budget::read, Budget::default())?,
        watchdog: top.or("watchdog", watchdog, defaults.watchdog)?,
        backup: top.or("backup", backup, defaults.backup)?,
        alerts: top.list("alerts", sinks::read)?,
        references: defaults.references,
    })
}

fn check_branches(config: &Config, top: &Section) -> Result<()> {
    for (key, branch) in [("base", &config.base), ("paperwork", &config.paperwork)] {
        if branch.as_ref() == Some(&config.integration_branch)
            && let Some(field) = top.field("integration_branch").or(top.field(key))
        {
            let hint = "give integration_branch a name of its own; to land changes on the base, set `deliver: merge`";
            return Err(
                field.error(format!("makes integration_branch and {key} the same branch"), hint)
            );
        }
    }
    Ok(())
}

fn check_host(config: &Config, top: &Section) -> Result<()> {
    let asks = [
        ("review", config.review.preview == Some(Preview::Host)),
        ("canary", config.canary.revision == Some(Revision::Host)),
    ];
    let asking = asks
        .into_iter()
        .find(|(_, asks)| *asks && config.host.is_none())
        .and_then(|(key, _)| top.field(key));
    let hint = "add `host: forge`, `host: {netlify: SITE_ID}` or `host: {vercel: PROJECT_ID}`";
    asking.map_or(Ok(()), |field| Err(field.error("asks the host, but `host` is not set", hint)))
}

fn scope(field: &Field) -> Result<Scope> {
    let section = field.section(SCOPE_KEYS)?;
    Ok(Scope {
        test_keys: section.list("test_keys", Field::glob)?,
        allow: section.list("allow", Field::glob)?,
        protected: section.list("protected", Field::glob)?,
    })
}

fn canary(field: &Field) -> Result<Canary> {
    let keys = [
        "probes",
        "revision",
        "deploy_timeout",
        "down_for",
        "interval",
        "failures",
        "watch_for",
        "settle",
    ];
    let section = field.section(&keys)?;
    let defaults = Canary::default();
    let probes = section.list("probes", probes::read)?;
    let revision = section.get("revision", probes::read_revision)?;
    if let Some(field) = section.field("revision").filter(|_| probes.is_empty()) {
        let hint = "add canary.probes, such as [{url: \"https://example.com/\"}]";
        return Err(field.error("is set, but there are no probes to judge that revision by", hint));
    }
    Ok(Canary {
        probes,
        revision,
        deploy_timeout: section.or("deploy_timeout", Field::duration, defaults.deploy_timeout)?,
        down_for: section.or("down_for", Field::duration, defaults.down_for)?,
        interval: section.or("interval", Field::duration, defaults.interval)?,
        failures: section.or("failures", Field::count, defaults.failures)?,
        watch_for: section.or("watch_for", Field::delay, defaults.watch_for)?,
        settle: section.get("settle", Field::delay)?,
    })
}

fn watchdog(field: &Field) -> Result<Watchdog> {
    let section = field.section(&["silent_after", "ping", "every", "min_free"])?;
    let defaults = Watchdog::default();
    Ok(Watchdog {
        silent_after: section.or("silent_after", Field::duration, defaults.silent_after)?,
        ping: section.get("ping", |field| field.private().url())?,
        every: section.or("every", Field::duration, defaults.every)?,
        min_free: section.or("min_free", min_free, defaults.min_free)?,
    })
}

/// `min_free: 5` would mean five bytes, and so quietly turn the check off.
fn min_free(field: &Field) -> Result<u64> {
    if field.count().is_ok() {
        Err(field.bad("a size with its unit", "write one such as 1GB"))
    } else {
        field.size()
    }
}

fn backup(field: &Field) -> Result<Backup> {
    let section = field.section(&["dir", "every", "keep", "mirror"])?;
    let defaults = Backup::default();
    Ok(Backup {
        dir: section.get("dir", Field::path)?,
        every: section.or("every", Field::duration, defaults.every)?,
        keep: section.or("keep", Field::duration, defaults.keep)?,
        mirror: section.get("mirror", |field| field.private().argument())?,
    })
}

fn digest(field: &Field) -> Result<Digest> {
    let section = field.section(&["at", "repos", "import", "summary"])?;
    let time = |field: &Field| {
        chrono::NaiveTime::parse_from_str(field.text()?.trim(), "%H:%M")
            .map_err(|_| field.bad("a time of day", "write one such as 07:00"))
    };
    Ok(Digest {
        at: section.get("at", time)?,
        repos: section.list("repos", Field::path)?,
        import: section.list("import", Field::path)?,
        summary: section.or("summary", Field::flag, false)?,
    })
}
