//! What an agent never gets, and what never leaves the machine.

use relay_testkit::{Night, assert_has};

fn token() -> String {
    format!("ghp_{}", "aB3dE5gH7".repeat(4))
}

#[test]
fn a_credential_is_never_pushed_in_a_change_a_report_or_a_brief() {
    let night = Night::new(
        "copy: [.env]\nscope: {test_keys: ['fixtures/**']}\nretry: {attempts: 3, delay: 0}",
    );
    night.write(".gitignore", ".env\n");
    night.commit();
    night.write(".env", "PORT=3000\nDB_PASSWORD='correct horse battery'\n");
    let (token, fixture) = (token(), token().replace("ghp", "ghs"));
    night.agent(&format!(
        r#"case $RELAY_ATTEMPT in
        1) printf 'a\n{token}\n' > config; git add -A; git commit -qm Leak; echo 'I used {token}' > "$RELAY_REPORT";;
        2) cp .env config;;
        3) echo clean > config; mkdir fixtures; echo {fixture} > fixtures/key;;
        esac"#
    ));
    night.brief("a", "Configure it.");
    night.brief("b", format!("Log in.\n\nUse {token}"));
    let ran = night.relay("run");
    ran.expect(1, "config:2 holds a GitHub token")
        .expect(1, "config:2 holds the value of one of your secrets");
    ran.expect(1, "#1 is DONE").expect(1, "queue/b.md:3: it holds a GitHub token");
    let pushed = night.git("cat-file --batch-all-objects --batch | tr -cd '[:print:]'");
    for secret in [&token, "correct horse"] {
        assert!(
            !pushed.contains(secret)
                && !ran.text.contains(secret)
                && !night.read("alerts").contains(secret)
        );
    }
    assert_has(&pushed, "I used [secret]");
    assert_eq!(night.show("relay/integrated", "fixtures/key"), fixture);
}

#[test]
fn an_agent_has_its_own_key_and_no_other_and_a_command_has_those_that_it_names() {
    let night = Night::new(
        r#"setup: 'echo "$GITHUB_TOKEN" > "$NIGHT/setup"'
test: 'env >> "$NIGHT/test"'
alerts: [{command: 'true "$PAGER_URL"'}]"#,
    );
    let file = night.sh("d=\"$HOME/config/relay\"; mkdir -p \"$d\"; echo \"$d/env\"");
    night.sh(&format!(
        "umask 077; printf 'ANTHROPIC_API_KEY=dummy-key\\nGITEA_TOKEN=secret-gitea\\n' > '{file}'"
    ));
    night.agent(r#"env > "$NIGHT/agent"; git remote >> "$NIGHT/agent"; touch done"#);
    night.brief("a", "Work.");
    let secrets = ["GH_TOKEN", "GITHUB_TOKEN", "NETLIFY_AUTH_TOKEN", "PAGER_URL"]
        .map(|name| (name, format!("secret-{name}")));
    let mut run = night.command("relay");
    run.arg("run")
        .envs(secrets)
        .env("SSH_AUTH_SOCK", "/no/socket")
        .env("XDG_CONFIG_HOME", night.path("config"));
    night.spawn(&mut run).wait().expect(0, "#1 is DONE");
    let agent = night.read("agent");
    assert_has(&agent, "ANTHROPIC_API_KEY=dummy-key");
    assert!(
        !["secret-", "SSH_AUTH_SOCK", "\norigin"].iter().any(|word| agent.contains(word)),
        "{agent}"
    );
    assert!(
        night.read("test").contains("SSH_AUTH_SOCK") && !night.read("test").contains("secret-")
    );
    assert_eq!(night.read("setup"), "secret-GITHUB_TOKEN\n");
}

#[test]
fn a_password_of_a_copied_file_is_refused_in_any_wrapping_and_ordinary_values_land() {
    let night =
        Night::new("copy: [.env, private]\nparallel: 4\nretry: {attempts: 1, halt_after: never}");
    night.write(".gitignore", ".env\nprivate\n");
    night.write("compose.yml", "REDIS_PASSWORD: dev-only-redis\n");
    night.commit();
    let ordinary = "APP_NAME=night-market\nREDIS_PASSWORD=dev-only-redis\n";
    night.write(".env", format!("{ordinary}DATABASE_URL=postgres://app:h7Qw2LmZx9Rt@db/app\n"));
    night.write("private/mail.json", r#"{"smtp": {"pass": "tulip-field-9"}}"#);
    night.agent(
        r#"case $RELAY_BRIEF in
        line) grep DATABASE_URL .env;;
        encoded) base64 < .env;;
        folder) echo 'login("tulip-field-9")';;
        ordinary) head -2 .env; cat .env private/* > "$RELAY_REPORT";;
        esac > $RELAY_BRIEF.txt"#,
    );
    let leaking = ["line", "encoded", "folder"];
    leaking.iter().chain(&["ordinary"]).for_each(|id| night.brief(id, format!("Brief: #{id}\n")));
    night.relay("run").expect(1, "#ordinary is DONE");
    for id in leaking {
        assert_has(&night.status_of(id), "holds the value of one of your secrets");
    }
    assert_has(&night.filed("ordinary"), "postgres://app:[secret]@db/app");
    let pushed = night.git("cat-file --batch-all-objects --batch | tr -cd '[:print:]'");
    assert!(!pushed.contains("h7Qw2LmZx9Rt") && !pushed.contains("tulip-field-9"));
}
