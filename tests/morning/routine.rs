//! Each part of the night routine on its own, with no forge.

use chrono::{TimeDelta, Utc};
use relay_testkit::{Night, Reply, Server, assert_has, require, wait_until};
use serde_json::json;

/// A night is known by when its window opened.
fn next_night(night: &Night, settings: &str) {
    let last = Utc::now().timestamp();
    wait_until("the next second", || Utc::now().timestamp() > last);
    let [from, to] = [0, 1].map(|hours| (Utc::now() + TimeDelta::hours(hours)).format("%H:%M:%S"));
    night.settings(&format!("{settings}\nbudget: {{window: {from}-{to}, zone: UTC}}"));
}

fn log(night: &Night) -> String {
    night.show("relay/log", "docs/agent/agent-log.md")
}

#[test]
fn red_tests_and_then_a_failed_qa_each_get_one_triage() {
    let night = Night::new("");
    night.write("broken", "");
    night.commit();
    night.agent(
        r#"[ -n "$RELAY_ANSWER" ] || { rm -f broken; touch $RELAY_BRIEF.txt; exit; }
        [ -e 2.txt ] && passes=true || passes=false
        echo '{"passes": '$passes', "findings": "The total is off by one."}' > "$RELAY_ANSWER""#,
    );
    for (said, runs) in [
        ("QA: FAIL, so triage goes first", 2),
        ("#2 is queued, for bug triage: Fix what QA found", 4),
        ("Nothing is left", 4),
    ] {
        next_night(&night, "stages: {triage: large, qa: tiny}");
        night.relay("run").expect(0, said);
        assert_eq!(night.runs(), ["1 1 large", "  tiny", "2 1 large", "  tiny"][..runs]);
    }
    assert_has(&night.read("prompt-1"), "the product is broken");
    assert_has(&night.read("prompt-2"), "The total is off by one.");
    assert_has(&night.alerts().concat(), "QA: FAIL");
}

#[test]
fn a_finding_is_told_once_and_a_scanner_that_cannot_work_is_not_clean() {
    let Some(_) = require("npm") else { return };
    let night = Night::new("");
    let state = night.path("registry");
    let registry = Server::start(move |request| match &*std::fs::read_to_string(&state).unwrap() {
        "flawed" if request.path().ends_with("/bulk") => Reply::json(
            200,
            &json!({"minimist": [{
                "id": 1, "url": "https://example.invalid/GHSA-1", "title": "Pollution", "severity": "high", "vulnerable_versions": "<1",
            }]}),
        ),
        "sound" => Reply::json(200, &json!({})),
        _ => Reply::new(404, ""),
    });
    let top = json!({"name": "site", "dependencies": {"minimist": "0.0.8"}});
    night.write("package.json", top.to_string());
    night.write(
        "package-lock.json",
        json!({"lockfileVersion": 3, "packages": {"": top, "node_modules/minimist": {"version": "0.0.8"}}}).to_string(),
    );
    night.write("../.npmrc", format!("registry={}\nupdate-notifier=false\n", registry.url()));
    night.write("api/requirements.txt", "jinja2==2.11.2\n");
    night.write("../bin/pip-audit", "#!/bin/sh\nexec no-such-scanner\n");
    night.commit();
    for (state, said) in [
        ("flawed", "1 found, 1 of them new"),
        ("down", "not scanned (`npm audit`"),
        ("flawed", "1 found, 0 of them new"),
        ("sound", "clean"),
    ] {
        night.write("../registry", state);
        next_night(&night, "security_scan: true");
        night
            .relay("run")
            .expect(0, &format!("package-lock.json: {said}"))
            .expect(0, "api/requirements.txt: not scanned (`pip-audit`");
    }
    assert_eq!(
        (
            night.alerts().concat().matches("minimist GHSA-1: Pollution").count(),
            log(&night).matches("GHSA-1").count()
        ),
        (1, 1)
    );
}

#[test]
fn osv_scanner_reads_the_lockfiles_of_yarn_pnpm_bun_uv_and_poetry() {
    let Some(scanner) = require("osv-scanner") else { return };
    let night = Night::new("");
    let python = "[[package]]\nname = \"flawed\"\nversion = \"1.0.0\"\n";
    let lockfiles = [
        ("yarn.lock", "# yarn lockfile v1\n\nflawed@^1:\n  version \"1.0.0\"\n".to_owned()),
        ("pnpm-lock.yaml", "lockfileVersion: '9.0'\npackages:\n  flawed@1.0.0: {}\n".into()),
        (
            "bun.lock",
            r#"{"lockfileVersion": 1, "packages": {"flawed": ["flawed@1.0.0", "", {}, ""]}}"#
                .into(),
        ),
        (
            "uv.lock",
            format!("version = 1\n{python}source = {{ registry = \"https://pypi.org/simple\" }}\n"),
        ),
        ("poetry.lock", python.into()),
    ];
    for (name, text) in &lockfiles {
        night.write(name, text);
    }
    night.commit();
    // The real scanner, with a database on disk in place of the hosted one.
    let wrapper = format!(
        "#!/bin/sh\nOSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY=\"$NIGHT/db\" exec {} --offline \"$@\"\n",
        scanner.display()
    );
    night.write("../bin/osv-scanner", wrapper);
    next_night(&night, "security_scan: true");
    night.relay("run").expect(0, "bun.lock: not scanned (`osv-scanner`");

    for ecosystem in ["npm", "PyPI"] {
        let affected =
            json!({"package": {"ecosystem": ecosystem, "name": "flawed"}, "versions": ["1.0.0"]});
        let advisory = json!({"id": "GHSA-1", "summary": "Pollution", "affected": [affected]});
        let folder = format!("../db/osv-scanner/{ecosystem}");
        night.write(&format!("{folder}/GHSA-1.json"), advisory.to_string());
        night.sh(&format!("cd {folder} && python3 -m zipfile -c all.zip GHSA-1.json"));
    }
    next_night(&night, "security_scan: true");
    let ran = night.relay("run");
    for (name, _) in lockfiles {
        ran.expect(0, &format!("{name}: 1 found"));
    }
    assert_has(&night.alerts().concat(), "flawed GHSA-1: Pollution");
}

#[test]
fn the_vault_learns_from_a_refusal_keeps_to_its_limit_and_blocks_nothing() {
    let night = Night::new(
        "memory: {remote: ../vault.git, limit: 2KB}\nreview: {agent: {command: 'sh \"$NIGHT/agent.sh\"'}}",
    );
    night.agent(
        r#"[ -n "$RELAY_ANSWER" ] || { echo x >> $RELAY_BRIEF.txt; cp "$NIGHT/prompt-$RELAY_BRIEF" "$NIGHT/asked"; exit; }
        [ $(cat *.txt | wc -l) = 1 ] && veto='Invoices are rounded twice.' || veto=
        echo '{"lines": [{"line": 1, "met": true, "why": "So."}], "objections": ["'"$veto"'"]}' > "$RELAY_ANSWER""#,
    );
    night.write("../.night-mem/features/weather.md", "Clouds drift eastwards.");
    night.write("../.night-mem/INDEX.md", "é".repeat(50_000));
    night.brief("round-invoices", "Round the invoices.");
    night.relay("run").expect(0, "#1 is DONE");
    assert_has(&log(&night), "The vault was not pushed");
    night.sh("git init -q --bare ../vault.git");
    night.brief("mail", "Mail each invoice.");
    night.relay("run").expect(0, "#2 is DONE");
    let prompt = night.read("asked");
    let memory = prompt.split_once("# Memory").unwrap().1.split_once("# The brief").unwrap().0;
    assert_has(memory, "Invoices are rounded twice.");
    assert!(memory.len() < 2300 && !memory.contains("Clouds"), "{memory}");
    assert_has(
        &night.sh("git -C ../vault.git show main:features/round-invoices.md"),
        "rounded twice",
    );
}

#[test]
fn labels_go_before_paths_and_words_and_the_projects_own_file_is_used() {
    let night = Night::new(
        "specialists: [{name: debugger, words: [stack trace]}, {name: dba, paths: ['**/*.sql'], model: large}, {name: ml-analyst, labels: ml}]",
    );
    night.write(
        ".claude/agents/dba.md",
        "\u{feff}---\r\ndescription: Use: always\r\nmodel: inherit\r\n---\r\nMind the locks.\r\n",
    );
    night.brief("a", "A Stack\ntrace in `db/up.sql`.");
    night.brief("b", "Labels: docs, ML\n\nA stack trace in db/up.sql.");
    night.brief("c", "A stack trace.");
    night.brief("d", "A haystack traced.");
    let ran = night.relay("run --dry-run");
    ran.expect(0, r#"#1 starts attempt 1 of 3, on large, as dba (rule 2, by the path "**/*.sql")"#);
    ran.expect(0, r#"#2 goes to ml-analyst (rule 3, by the label "ml")"#)
        .expect(0, r#"#3 goes to debugger (rule 1, by the word "stack trace")"#);
    assert!(!ran.text.contains("#4 goes to"));
    night.sh("rm queue/[bcd].md");
    night.relay("run").expect(0, "#1 is DONE");
    assert_has(&night.read("prompt-1"), "# Your speciality: dba\n\nMind the locks.\n\n# The brief");
}
