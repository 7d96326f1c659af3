//! Settings as people write them, right and wrong.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use chrono::{DateTime, Utc};
use night_relay_config::*;

fn variables() -> Variables {
    Variables::from([
        ("HOME", "/home/owner"),
        ("HOOK", "https://hooks.example.com/s3cret"),
        ("NPM_TOKEN", "a'; b: ${HOOK}"),
        ("PHONE", "+15550100"),
        ("SITE", "https://example.com"),
        ("UNUSED", "unused"),
    ])
}

fn parse(text: &str) -> Config {
    Config::parse(text, &variables()).unwrap()
}

fn at(time: &str) -> DateTime<Utc> {
    format!("{time}:00Z").parse().unwrap()
}

const DEFAULTS: &str = "\
deliver: integrate
integration_branch: relay/integrated
forge: auto  # or none
ci: {when_absent: test, on_timeout: hold}
parallel: 1
poll: 60s
no_change: fail
agent:
  provider: claude
  models: [sonnet, opus]
  timeout: 1h
  silence: 15m
retry: {attempts: 3, delay: 30s, from: branch, halt_after: 3, conflicts: 5}
review: {pages: [/]}
canary: {deploy_timeout: 10m, down_for: 2m, interval: 5s, failures: 3, watch_for: 1m}
watchdog: {silent_after: 3m, min_free: 1GB}
backup: {every: 5m, keep: 30d}
";

#[test]
fn files_that_change_nothing_read_as_the_defaults() {
    let windows = format!("\u{feff}{}", DEFAULTS.replace('\n', "\r\n"));
    for text in [
        DEFAULTS,
        &windows,
        "",
        "\u{feff}",
        "# later\n",
        "---\n",
        "agent:\ncanary: {}\nalerts:\ntest: ''\n",
    ] {
        assert_eq!(format!("{:?}", parse(text)), format!("{:?}", Config::default()), "{text:?}");
    }
}

#[test]
fn values_read_as_they_are_meant() {
    let config = parse(
        "test: true\r\nsetup: |\r\n  a\r\n  b\r\nbase: 1.10\nremote: none\ndeliver: Merge\ncopy: ./.env\n\
         agent: {provider: command, command: ./agent}\nscope: {allow: &code /src/**, protected: *code}\n\
         review: {pages: about.html}\nbackup: {dir: ~/backups}\nbudget: {usage: 80%, usd_per_day: $2.50}\npoll: 5M\n",
    );
    assert_eq!((config.test.as_deref(), config.setup.as_deref()), (Some("true"), Some("a\nb")));
    assert_eq!((config.base.as_deref(), config.remote.as_deref()), (Some("1.10"), Some("none")));
    assert_eq!((config.on_hold(), Config::default().on_hold()), (OnHold::Wait, OnHold::Flag));
    assert_eq!(config.copy, [".env"]);
    assert!(config.agent.models.is_empty());
    assert_eq!(config.scope.protected, ["src/**"]);
    assert_eq!(config.review.pages, ["/about.html"]);
    assert_eq!(config.backup.dir, Some("/home/owner/backups".into()));
    assert_eq!((config.budget.usage, config.budget.usd_per_day), (Some(0.8), Some(2.5)));
    assert_eq!(config.poll, Duration::from_mins(5));
}

#[test]
fn nonsense_is_refused_with_its_line_and_cause() {
    for (text, cause) in [
        ("paralel: 2", "unknown key \"paralel\"\nhint: did you mean \"parallel\"?"),
        ("agent: {modles: [a]}", "unknown key \"agent.modles\"\nhint: did you mean \"models\"?"),
        ("deliver: merg", "did you mean \"merge\"?"),
        ("parallel: 0", "at least 1"),
        ("canary: {failures: 0}", "at least 1"),
        ("poll: 60", "not a duration"),
        ("poll: 0s", "not longer than zero"),
        ("scope: {allow: 'src/['}", "not a glob"),
        ("canary: {probes: {url: '${SITE}', matches: '('}}", "unclosed group"),
        ("canary: {probes: example.com}", "must start with https://"),
        ("canary: {probes: {url: '${SITE}', contains: }}", "has no value"),
        ("canary: {probes: {command: x, status: 200}}", "goes with url"),
        ("canary: {revision: {url: '${SITE}'}}", "no probes"),
        ("base: --force", "not a branch name"),
        ("base: a..b", "not a branch name"),
        ("remote: -x", "not the name of a remote"),
        ("base: relay/integrated", "the same branch"),
        ("agent: {provider: command}", "agent.command is not set"),
        ("agent: {provider: codex, max_turns: 3}", "is only for claude"),
        ("copy: [../.env]", "inside the checkout"),
        ("copy: [/etc/hosts]", "inside the checkout"),
        ("budget: {usage: 80}", "percentage"),
        ("budget: {usd_per_day: nan}", "above 0"),
        ("budget: {window: 22-06}", "22:00-06:00"),
        ("budget: {zone: Berlin}", "did you mean \"Europe/Berlin\"?"),
        ("watchdog: {min_free: 5}", "with its unit"),
        ("watchdog: {ping: '${NOPE}'}", "the variable NOPE, which is not set"),
        ("alerts: [{ntfy: 'https://ntfy.example.com'}]", "topic"),
        ("alerts: [{slack: '${HOOK}', discord: '${HOOK}'}]", "exactly one sink"),
        ("alerts: [{slack: 'hooks.example.com/s3cret'}]", "not a web address"),
        ("alerts: [{slack:https://hooks.example.com/s3cret}]", "no space after its colon"),
        (
            "alerts: [{email: {to: a@b.c, host: b.c, tls: none, user: a, password: s3cret}}]",
            "unencrypted",
        ),
        ("parallel: ${HOOK}", "\"${HOOK}\""),
        ("test: ! grep x", "tag"),
        ("test: a: b", "not valid YAML"),
        ("forge: auto", "set twice"),
    ] {
        let error = Config::parse(&format!("forge: none\r\n\r\n{text}\r\n"), &variables())
            .expect_err(text)
            .to_string();
        assert!(error.starts_with("relay.yaml:3: ") && error.contains(cause), "{text}\n{error}");
        assert!(error.contains("\nhint: ") && !error.contains("s3cret"), "{error}");
    }
}

#[test]
fn a_file_over_a_megabyte_is_refused() {
    assert!(Config::parse(&"#".repeat(MAX_SIZE), &variables()).is_ok());
    assert!(
        Config::parse(&"#".repeat(MAX_SIZE + 1), &variables())
            .unwrap_err()
            .message
            .contains("1 MB")
    );
}

#[test]
fn variables_stay_text_and_secrets_are_known() {
    let config = parse(
        r#"
setup: login "${NPM_TOKEN}" $PORT
canary: {probes: [{url: "${SITE}/", contains: ["${NPM_TOKEN}", "$${x}"]}]}
alerts: [{slack: "${HOOK}", level: urgent}, {command: '$HOME/text "$PHONE"'}]
backup: {mirror: "https://me:pa55@example.com/x.git"}
"#,
    );
    assert_eq!(config.setup.as_deref(), Some(r#"login "${NPM_TOKEN}" $PORT"#));
    let Probe::Url(probe) = &config.canary.probes[0] else { panic!("not a URL probe") };
    assert_eq!(probe.url, "https://example.com/");
    assert_eq!(probe.contains, ["a'; b: ${HOOK}", "${x}"]);
    let names: Vec<_> = config.command_env().into_iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["HOME", "NPM_TOKEN", "PHONE"]);
    assert_eq!(config.secret_variables(), ["HOOK", "PHONE"]);
    assert_eq!(
        config.secrets(),
        ["https://hooks.example.com/s3cret", "a'; b: ${HOOK}", "+15550100", "pa55"]
    );
}

#[test]
fn the_env_file_is_private_and_comes_second() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("env");
    let error = Config::parse("base: ${R_A}", &Variables::load(&path).unwrap()).unwrap_err();
    assert!(error.hint.contains(path.to_str().unwrap()), "{error}");

    let text = "\u{feff}# note\r\nexport R_A=a#1 # note\r\nR_B = \"b \\\"$x\" # note\r\n\r\nR_C='#c'\r\nPATH=mine\r\n";
    fs::write(&path, text).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
    assert_eq!(
        Variables::load(&path).unwrap_err().hint,
        format!("run: chmod 600 '{}'", path.display())
    );

    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    let variables = Variables::load(&path).unwrap();
    assert_eq!(
        ["R_A", "R_B", "R_C"].map(|name| variables.get(name).unwrap()),
        ["a#1", "b \"$x", "#c"]
    );
    assert_eq!(variables.get("PATH"), std::env::var("PATH").ok().as_deref());

    fs::write(&path, "R_A=1\nR_B=\"s3cret\n").unwrap();
    let error = Variables::load(&path).unwrap_err().to_string();
    assert!(error.contains("env:2: the quotes") && !error.contains("s3cret"), "{error}");
}

#[test]
fn a_window_spans_midnight() {
    for window in ["22:00-06:00", "22:00 to 6:00", "22:00 – 06:00"] {
        let budget = parse(&format!("budget:\n  window: {window}\n  zone: Europe/Berlin")).budget;
        let opens = at("2026-01-10T21:00");
        let closes = at("2026-01-11T05:00");
        let reopens = at("2026-01-11T21:00");
        assert_eq!(budget.closed_until(at("2026-01-10T20:59")), Some(opens));
        for now in [opens, at("2026-01-11T04:59")] {
            assert_eq!((budget.closed_until(now), budget.window_ends(now)), (None, Some(closes)));
            assert_eq!((budget.day_start(now), budget.next_day(now)), (opens, reopens));
        }
        assert_eq!(
            (budget.closed_until(closes), budget.window_ends(closes)),
            (Some(reopens), None)
        );
    }
}

#[test]
fn days_and_windows_follow_daylight_saving() {
    let budget =
        |settings: &str| parse(&format!("budget: {{zone: Europe/Berlin, {settings}}}")).budget;
    let spring = at("2026-03-29T00:00");
    let autumn = at("2026-10-25T00:00");
    let plain = budget("");
    assert_eq!((plain.next_day(spring) - plain.day_start(spring)).num_hours(), 23);
    assert_eq!((plain.next_day(autumn) - plain.day_start(autumn)).num_hours(), 25);
    assert_eq!((plain.closed_until(spring), plain.window_ends(spring)), (None, None));
    assert_eq!(budget("window: 22:00-06:00").window_ends(spring), Some(at("2026-03-29T04:00")));
    // 02:30 is skipped in spring, and comes twice in autumn.
    assert_eq!(budget("window: 02:30-06:00").closed_until(spring), Some(at("2026-03-29T01:00")));
    assert_eq!(
        budget("window: 02:30-06:00").day_start(at("2026-10-25T01:45")),
        at("2026-10-25T00:30")
    );
    assert_eq!(budget("window: 02:00-02:30").closed_until(spring), Some(at("2026-03-30T00:00")));
    let local = Budget::default();
    assert!(local.day_start(spring) <= spring && spring < local.next_day(spring));
}

#[test]
fn a_worker_gets_the_settings_and_variables_of_a_build_and_no_others() {
    let text = "runner: nomad\nnomad: {memory: 2GB}\nalerts: [{webhook: '${HOOK}'}]\nbudget: {usage: 80%, usd_per_day: 5}\n\
                setup: NPM_TOKEN=$NPM_TOKEN GH_TOKEN=${GH_TOKEN} ~/install $HOME $HOOK";
    let pairs = ["NPM_TOKEN", "GH_TOKEN", "HOME", "UNUSED", "ANTHROPIC_API_KEY"]
        .map(|name| (name, "a value"));
    let variables = Variables::from(
        pairs.into_iter().chain([("HOOK", "https://example.com/x"), ("CODEX_HOME", "/here")]),
    );
    let config = Config::parse(text, &variables).unwrap();
    assert_eq!((config.runner, config.nomad.memory), (Runner::Nomad, 2_000_000_000));

    let sent = excerpt(text, &["setup", "test", "budget.usage"]).unwrap();
    let names: Vec<_> =
        config.worker_env(&sent, &variables).into_iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["ANTHROPIC_API_KEY", "NPM_TOKEN"]);
    let there = Config::parse(&sent, &Variables::default()).unwrap();
    assert_eq!(
        (there.setup, there.budget.usage, there.budget.usd_per_day),
        (config.setup, Some(0.8), None)
    );
    assert_eq!((there.runner, there.alerts.len()), (Runner::Local, 0));

    let refusal = Config::parse("nomad: {memory: 4096}", &variables).unwrap_err().to_string();
    assert!(refusal.contains("at least 100MB"), "{refusal}");
}

#[test]
fn unicode_spaces_are_spaces_in_the_settings_and_the_env_file() {
    let text = "test: make check | tee log  # all\nretry:\n  attempts: 5\n  delay: 2 min\n";
    assert_eq!(format!("{:?}", parse(&text.replace(' ', "\u{a0}"))), format!("{:?}", parse(text)));
    let error = Config::parse("base: 'main\u{a0}'", &variables()).unwrap_err().to_string();
    assert!(error.contains(r"main\u{a0}") && error.contains("a space"), "{error}");

    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("env");
    fs::write(&file, "export NIGHT_A = one # note\n NIGHT_B='t o' # note\n".replace(' ', "\u{a0}"))
        .unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    let loaded = Variables::load(&file).unwrap();
    assert_eq!([loaded.get("NIGHT_A"), loaded.get("NIGHT_B")], [Some("one"), Some("t\u{a0}o")]);
}

#[test]
fn the_agent_gets_the_env_files_cloud_variables_unless_a_sink_names_them() {
    let variables = Variables::from([
        ("AWS_REGION", "eu-west-1"),
        ("AWS_PAGER_KEY", "private"),
        ("https_proxy", "p"),
        ("OTHER", "o"),
    ]);
    let config = Config::parse("alerts: [{command: 'page $AWS_PAGER_KEY'}]", &variables).unwrap();
    let names: Vec<_> = config.agent_env().into_iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["AWS_REGION", "https_proxy"]);
}
