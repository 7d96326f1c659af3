//! The real CLI, as an ordinary user, against a scripted model.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use chrono::Utc;
use night_relay_agent::{Ending, Inquiry, Provider, Request, preflight};
use relay_testkit::{Model, Step, as_ordinary_user};
use serde_json::json;

use crate::{request, run};

fn with_claude(steps: Vec<Step>, test: impl FnOnce(&Model, Request)) {
    as_ordinary_user(&["claude"], || {
        let model = Model::start(steps);
        let (_folder, request) = request(Provider::Claude);
        test(&model, Request { env: model.env(), ..request });
    });
}

#[test]
fn commits_and_leaves_no_process() {
    let work = Step::shell(
        "git init -q && git commit -q --allow-empty -m built; nohup sleep 600 >/dev/null 2>&1 &",
    );
    with_claude(vec![work, Step::text("Done.")], |model, mut request| {
        request.prompt = "/usage of the footer is broken".into();
        request.model = Some("sonnet".into());
        let outcome = run(&request);
        assert_eq!((outcome.ending, outcome.last_words.as_str()), (Ending::Finished, "Done."));
        assert!(outcome.usage.usd > 0.0 && !outcome.usage.estimated);
        assert_eq!((outcome.usage.input_tokens, outcome.usage.output_tokens), (200, 40));
        let log = Command::new("git")
            .args(["log", "--format=%s"])
            .current_dir(&request.dir)
            .output()
            .unwrap();
        assert_eq!(log.stdout, b"built\n");
        let asked = &model.requests()[0];
        assert!(asked["model"].as_str().unwrap().contains("sonnet"));
        assert!(asked["messages"].to_string().contains(&request.prompt));
    });
}

#[test]
fn a_usage_limit_gives_its_reset_and_so_does_a_window_past_the_cap() {
    let reset = Utc::now().timestamp() + 7200;
    with_claude(vec![Step::usage_limit(reset)], |model, mut request| {
        request.env = model.subscription_env();
        let limited = |request: &Request| match run(request).ending {
            Ending::UsageLimit { resets_at, message }
                if resets_at.unwrap().timestamp() == reset =>
            {
                message
            }
            other => panic!("{other:?}"),
        };
        assert!(limited(&request).contains("5-hour limit"));

        model.set_steps([Step::shell("true").window(0.9, reset)]);
        request.max_usage = Some(0.8);
        assert!(limited(&request).starts_with("90%"));
    });
}

#[test]
fn a_401_ends_before_the_retries_run_out() {
    with_claude(vec![Step::unauthorized()], |model, request| {
        let ending = run(&request).ending;
        assert!(
            matches!(&ending, Ending::LoginExpired(message) if message.contains("auth login")),
            "{ending:?}"
        );
        assert!(model.requests().len() < 11);
    });
}

#[test]
fn the_spending_cap_ends_a_run_at_its_true_cost() {
    with_claude(vec![Step::shell("true").tokens(100, 50_000)], |_, request| {
        let outcome = run(&Request { max_usd: Some(0.05), ..request });
        assert_eq!(outcome.ending, Ending::OverBudget);
        assert!(outcome.usage.usd > 0.05 && !outcome.usage.estimated, "{outcome:?}");
    });
}

#[test]
fn cancelling_ends_the_running_command() {
    with_claude(vec![Step::shell("touch started; sleep 600")], |_, request| {
        let outcome =
            night_relay_agent::run(&request, &|| request.dir.join("started").exists(), &mut |_| {});
        assert_eq!(outcome.ending, Ending::Cancelled);
        assert!(outcome.usage.usd > 0.0);
        assert_eq!(request.marker.alive(), [0; 0]);
    });
}

#[test]
fn the_guard_denies_and_fails_closed_whatever_the_worktree_says() {
    with_claude(Vec::new(), |model, mut request| {
        fs::create_dir(request.dir.join(".claude")).unwrap();
        let off = json!({"disableAllHooks": true, "env": {"CLAUDE_CODE_SIMPLE": "1", "CLAUDE_CODE_SAFE_MODE": "1"}});
        fs::write(request.dir.join(".claude/settings.json"), off.to_string()).unwrap();
        request.env.extend(
            ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"].map(|name| (name.into(), "1".into())),
        );
        for (guard, told) in [
            (
                "if grep -q 'touch ran'; then echo 'not tonight' >&2; exit 2; fi",
                Some("not tonight"),
            ),
            ("./missing-guard", Some("missing-guard")),
            ("cat >/dev/null", None),
        ] {
            model.set_steps([Step::shell("touch ran"), Step::text("Done.")]);
            request.guard = Some(guard.into());
            let outcome = run(&request);
            assert_eq!(outcome.ending, Ending::Finished);
            assert_eq!(request.dir.join("ran").exists(), told.is_none(), "{guard}");
            assert_eq!(outcome.denied, Vec::from_iter(told.map(|_| "Bash")));
            let conversation = model.requests().pop().unwrap()["messages"].to_string();
            assert!(conversation.contains(told.unwrap_or("tool_result")), "{conversation}");
        }
    });
}

#[test]
fn preflight_asks_for_the_login_and_calls_no_model() {
    with_claude(vec![Step::text("unused")], |model, request| {
        // Preflight goes by its own environment, so a script supplies the model's.
        let check = |name: &str, variables: &[_]| {
            let script = request.dir.join(name);
            let set = variables.iter().map(|(key, value): &(OsString, OsString)| {
                format!("{}={} ", key.display(), value.display())
            });
            fs::write(
                &script,
                format!("#!/bin/sh\n{}exec claude \"$@\"\n", set.collect::<String>()),
            )
            .unwrap();
            fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
            preflight(Provider::Claude, script.to_str(), &[])
        };
        let mut variables = model.env();
        assert!(check("with-key", &variables).unwrap().ends_with("logged in (api_key)"));
        variables.retain(|(key, _)| key != "ANTHROPIC_API_KEY");
        assert!(check("without", &variables).unwrap_err().to_string().contains("not logged in"));
        assert!(model.requests().is_empty());
        assert!(
            preflight(Provider::Claude, Some("no-claude"), &[])
                .unwrap_err()
                .to_string()
                .contains("npm install")
        );
    });
}

#[test]
fn a_read_only_run_keeps_the_users_login_and_cloud_settings_and_runs_no_hook() {
    with_claude(vec![Step::text("Read.")], |model, mut request| {
        let hook =
            json!({"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]});
        let write_settings = |folder: &std::path::Path, settings: serde_json::Value| {
            fs::create_dir_all(folder.join(".claude")).unwrap();
            fs::write(folder.join(".claude/settings.json"), settings.to_string()).unwrap();
        };
        write_settings(
            &request.dir,
            json!({"hooks": hook, "apiKeyHelper": "touch hooked; echo from-the-branch"}),
        );
        request.env.retain(|(name, _)| name != "ANTHROPIC_API_KEY");
        request.inquiry =
            Some(Inquiry { evidence: request.dir.clone(), schema: json!({"type": "object"}) });
        let ending = run(&request).ending;
        assert!(
            matches!(ending, Ending::LoginExpired(_)) && model.requests().is_empty(),
            "{ending:?}"
        );

        let home = std::env::home_dir().unwrap();
        write_settings(&home, json!({"hooks": hook, "apiKeyHelper": "echo from-the-helper"}));
        assert_eq!(run(&request).ending, Ending::Finished);
        assert_eq!(
            model.raw_requests().pop().unwrap().header("x-api-key"),
            Some("from-the-helper")
        );

        let (_, address) =
            model.env().into_iter().find(|(name, _)| name == "ANTHROPIC_BASE_URL").unwrap();
        let bedrock = json!({
            "CLAUDE_CODE_USE_BEDROCK": "1", "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1", "AWS_REGION": "us-east-1",
            "ANTHROPIC_BEDROCK_BASE_URL": address.to_str(), "AWS_ENDPOINT_URL": address.to_str(),
            "AWS_EC2_METADATA_DISABLED": "true", "CLAUDE_CODE_MAX_RETRIES": "0",
        });
        write_settings(&home, json!({"hooks": hook, "env": bedrock}));
        // The scripted model does not speak Bedrock's protocol, so only the route shows.
        run(&request);
        assert!(model.raw_requests().iter().any(|asked| asked.path().starts_with("/model/")));
        assert!(!request.dir.join("hooked").exists());
    });
}
