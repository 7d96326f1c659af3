use serde_json::{Value, json};

use super::*;

fn parse(changes: Value) -> Result<(Batch, Vec<String>), String> {
    let mut file = json!({"project_path": ".", "branch_name": "b", "base_branch": "main", "pr_title": "T", "prompts": [{"id": "a", "label": "A", "prompt": "é"}]});
    file.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    Batch::parse(&format!("\u{feff}{file:#}").replace('\n', "\r\n"))
        .map_err(|error| format!("{error:#}"))
}

#[test]
fn defaults_are_overnight_kits_and_the_old_names_win() {
    let (batch, warnings) = parse(json!({})).unwrap();
    let usual = Ci {
        vercel: true,
        github_checks: true,
        strict_timeout: false,
        timeout_seconds: 900,
        poll_seconds: 10,
        skip_grace_seconds: 120,
        fix_max_attempts: 3,
        fix_model: None,
    };
    assert_eq!(
        (&batch.ci, batch.wait_for_ci, batch.merge_strategy.as_str(), warnings.len()),
        (&usual, true, "none", 0)
    );
    let (batch, warnings) = parse(json!({
        "wait_for_ci": true, "wait_for_vercel": false, "vercel_fix_max_attempts": 0, "vercel_fix_model": "old", "ntfy_topic": "x",
        "vercel_skip_grace_seconds": 0, "ci": {"fix_max_attempts": 5, "fix_model": "new", "skip_grace_seconds": 5, "pol": 1},
    }))
    .unwrap();
    assert_eq!(
        (batch.ci, batch.wait_for_ci),
        (
            Ci {
                fix_max_attempts: 0,
                fix_model: Some("old".into()),
                skip_grace_seconds: 0,
                ..usual
            },
            false
        )
    );
    assert_eq!(
        warnings,
        [
            "ci.pol is not a known key, and is ignored",
            "ntfy_topic is not a known key, and is ignored"
        ]
    );
}

#[test]
fn each_fault_is_named_with_its_place() {
    let prompt = |id: &str| json!({"id": id, "label": "L", "prompt": "P"});
    for (changes, why) in [
        (
            json!({"prompts": [prompt("a"), prompt("b"), prompt("a")]}),
            "prompts[2].id is a duplicate: prompts[0]",
        ),
        (json!({"prompts": [prompt("../a")]}), "prompts[0].id, \"../a\", must be"),
        (json!({"prompts": [{"id": "a", "prompt": "P"}]}), "prompts[0].label is missing"),
        (json!({"prompts": [{"id": 1}]}), "prompts[0].id must be text"),
        (json!({"prompts": ["a"]}), "prompts[0] must be an object"),
        (json!({"prompts": []}), "prompts must be a list of at least one"),
        (json!({"pr_title": " "}), "pr_title is missing or empty"),
        (json!({"wait_for_ci": "false"}), "wait_for_ci must be true or false"),
        (
            json!({"ci": {"poll_seconds": 0}}),
            "ci.poll_seconds must be a whole number of at least 1",
        ),
        (json!({"merge_strategy": "squash"}), "merge_strategy must be one of none, auto-squash"),
        (json!({"digest": {"token": "t"}}), "digest.url is missing"),
    ] {
        let error = parse(changes).unwrap_err();
        assert!(error.starts_with(why), "{error}");
    }
    assert!(
        format!("{:#}", Batch::parse("{\n\"a\": 1,\n}").unwrap_err())
            .ends_with("trailing comma at line 3 column 1")
    );
}

#[test]
fn the_hash_is_that_of_compact_json_with_sorted_keys() {
    // printf '[{"id":"a","label":"A","prompt":"é"}]' | sha256sum
    assert_eq!(
        file::hash(&parse(json!({})).unwrap().0.prompts),
        "3b16f571dfab7e84c06d08d8c6037750b9e415c1fbeb15774ac64e98acef835e"
    );
}

#[test]
fn the_resume_rules_hold_in_their_order() {
    let prompts = |texts: &str| -> Vec<Prompt> {
        texts
            .split(' ')
            .map(|text| Prompt { id: text[..1].into(), prompt: text.into(), ..Prompt::default() })
            .collect()
    };
    let mut state = BatchState::default();
    for (id, status) in [("a", "completed"), ("b", "completed"), ("c", "failed")] {
        state.record(Completion { id: id.into(), status: status.into(), ..Completion::default() });
    }
    state.refresh(&prompts("a b c"), "halted");
    let decided = |texts: &str, fresh, force| {
        format!("{:?}", resume(Some(&state), &prompts(texts), Mode { fresh, force }))
    };
    for (texts, wanted) in [
        ("a b c", "Continue"),
        ("a b c d", "Continue"),
        ("a b c2", "Continue"),
        ("a b", "Continue"),
        ("c x", "Archive"),
    ] {
        assert_eq!(decided(texts, false, false), wanted, "{texts}");
    }
    for texts in ["a b2 c", "b a c", "a", "x a b c"] {
        assert!(
            decided(texts, false, false).starts_with("Halt(\"a completed prompt, b or"),
            "{texts}"
        );
        assert_eq!(
            [decided(texts, false, true), decided(texts, true, false)],
            ["Continue", "Start"]
        );
    }
    assert_eq!(resume(None, &prompts("a"), Mode::default()), Resume::Start);
}

#[test]
fn unicode_spaces_are_spaces_between_values_and_are_named_in_a_branch() {
    let text = r#"{ "project_path": ".", "branch_name": "b", "base_branch": "main", "pr_title": "A \" b",
        "prompts": [ {"id": "a", "label": "A", "prompt": "é"} ] }"#;
    let (batch, _) = Batch::parse(&text.replace(' ', "\u{a0}")).unwrap();
    assert_eq!(batch.pr_title, "A\u{a0}\"\u{a0}b");
    let error = parse(json!({"base_branch": "main\u{a0}"})).unwrap_err();
    assert!(error.contains(r#""main\u{a0}", which holds a space"#), "{error}");
}
