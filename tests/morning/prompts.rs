//! The resume rules and the flags.

use relay_testkit::{Night, Ran, Reply, Server, assert_has};
use serde_json::{Value, json};

const BRANCH: &str = "night/one";
const STATE: &str = ".overnight/state/night/one.json";

/// Each word is a prompt's text, and its first letter the id.
fn write(night: &Night, words: &str, more: Value) {
    let prompts: Vec<Value> = words
        .split(' ')
        .map(|word| json!({"id": &word[..1], "label": format!("Do {word}"), "prompt": word}))
        .collect();
    let mut file = json!({"project_path": "checkout", "branch_name": BRANCH, "base_branch": "main", "pr_title": "T", "prompts": prompts});
    file.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    night.write("../p.json", format!("\u{feff}{file:#}").replace('\n', "\r\n"));
}

/// Also gives the prompts that the agent ran.
fn run(night: &Night, words: &str, flags: &str) -> (Ran, String) {
    write(night, words, Value::Null);
    let before = night.runs().len();
    let ran = night.relay(&format!("prompts ../p.json {flags}"));
    (ran, night.runs()[before..].iter().map(|run| &run[..1]).collect())
}

#[track_caller]
fn runs(night: &Night, words: &str, flags: &str, (code, said): (i32, &str)) -> String {
    let (ran, prompts) = run(night, words, flags);
    ran.expect(code, said);
    prompts
}

fn night() -> Night {
    let night = Night::new("");
    night.agent("echo 'A rate limit. API Error: none'; [ $RELAY_BRIEF = o ] || echo x >> $RELAY_BRIEF.txt; echo Last words; [ $RELAY_BRIEF != f ]");
    night
}

fn state(night: &Night) -> Value {
    serde_json::from_str(&night.read(STATE)).unwrap()
}

const DONE: (i32, &str) = (0, "Every prompt is completed");

#[test]
fn appended_prompts_run_and_an_edited_one_halts_until_the_owner_chooses() {
    let night = night();
    runs(&night, "a", "--resume", (2, "there is no state to resume"));
    assert_eq!(runs(&night, "a o", "", (0, "with no pull request: there is no forge")), "ao");
    assert_eq!(
        (&state(&night)["completions"][1]["kind"], &state(&night)["status"]),
        (&json!("noop"), &json!("completed"))
    );
    assert_eq!(runs(&night, "a o", "", (0, "Nothing new")), "");
    assert_eq!(runs(&night, "a o b", "--resume", DONE), "b");
    assert_eq!(runs(&night, "a2 o b c", "", (3, "has been edited")), "");
    let page = night.read(".overnight/recovery/night/one/last-failure.md");
    assert!(
        page.starts_with("relay prompts '")
            && page.lines().next().unwrap().ends_with("p.json' --force-continue"),
        "{page}"
    );
    assert_eq!(runs(&night, "a2 o b c", "--force-continue", DONE), "c");
    assert_eq!(runs(&night, "a3", "--fresh", DONE), "a");
    assert_eq!(runs(&night, "x", "", DONE), "x");
    assert_has(&night.sh("ls ../.overnight/state/night"), "one.json.replaced-");
    assert_eq!(
        (night.landings(BRANCH).join(" "), night.git("rev-list --count main")),
        ("#a #b #c #a #x".into(), "1".into())
    );
}

#[test]
fn a_halt_leaves_its_papers_tells_the_webhooks_and_can_be_skipped() {
    let night = night();
    let hooks = Server::start(|_| Reply::new(200, "ok"));
    night.env_file(&format!("OVERNIGHT_DISCORD_WEBHOOK_URL={}/discord-s3cret\n", hooks.url()));
    let more = json!({"slack_webhook_url": format!("{}/slack-s3cret", hooks.url()), "digest": {"url": hooks.url()}, "colour": 1});
    write(&night, "a f o", more);
    night.relay("prompts ../p.json --skip-current").expect(2, "no prompt has failed");
    night
        .relay("prompts ../p.json")
        .expect(3, "Halted at f (Do f)")
        .expect(3, "colour is not a known key");
    assert_eq!(
        (night.runs().len(), &state(&night)["status"], &state(&night)["last_completed_id"]),
        (2, &json!("halted"), &json!("a"))
    );
    let recovery = |name: &str| night.read(&format!(".overnight/recovery/night/one/{name}"));
    assert!(recovery("last-failure.md").lines().next().unwrap().ends_with(" --resume"));
    assert_has(&recovery("recovery.diff"), "+++ b/f.txt");
    assert_has(
        &recovery("last-success.md"),
        "Do a (brief a)\n1 file changed, 1 insertion(+)\nLast words",
    );
    let logs = night.sh("cat ../.overnight/logs/run-*/*");
    for part in [
        " f prompt.failed The agent exited",
        " sent: 🛑 Halted at f",
        "A rate limit. API Error",
        r#""type":"halt""#,
    ] {
        assert_has(&logs, part);
    }
    night.relay("prompts ../p.json --skip-current").expect(0, "Every prompt is completed");
    assert_eq!(
        (night.landings(BRANCH), &state(&night)["completions"][1]["kind"]),
        (vec!["#a".into()], &json!("skip-current"))
    );
    for (path, field) in [("/discord-s3cret", "content"), ("/slack-s3cret", "text")] {
        let texts = hooks
            .requests()
            .into_iter()
            .filter(|request| request.url.starts_with(path))
            .map(|request| request.json()[field].to_string());
        let marks: String =
            texts.flat_map(|text| text.chars().find(|c| "✅ℹ⏭🛑🚨".contains(*c))).collect();
        assert_eq!(marks, "✅🛑⏭ℹ🚨");
    }
    assert!(
        hooks.requests().iter().all(|request| request.url != "/"),
        "with no token, no events are pushed"
    );
    assert_eq!(night.sh("grep -rl s3cret ../.overnight ../home || true"), "");

    let events = night.sh("ls ../.overnight/logs/run-*/events.jsonl | head -1");
    night
        .relay(&format!("digest push {events} --url {}", hooks.url()))
        .expect(2, "there is no token");
    night.env_file("OVERNIGHT_DIGEST_TOKEN=t0ken-t0ken\n");
    night.relay(&format!("digest push {events} --url {}", hooks.url())).expect(0, "took 6 events");
    night.relay(&format!("digest --import {events}")).expect(0, "#f Do f").expect(0, "1 shipped");
    assert!(
        !night.relay("digest --import ../.overnight").text.contains("#f Do f"),
        "the second run settled that halt"
    );
}

#[test]
fn overnight_kits_own_half_done_batch_is_picked_up_with_its_leftovers() {
    let night = night();
    night.sh(&format!(
        "git switch -qc {BRANCH}; touch theirs; git add -A; git commit -qm Theirs; touch leftover debug.log"
    ));
    // The hashes are those of [{"id":"a","label":"Do a","prompt":"a"}], and of that with b.
    let state = json!({
        "branch_name": BRANCH, "prompts_file": "p.json", "prompts_hash": "fcfa8abeb993911c6520a3593c388d12049eb1e3ccc979e0dac2768fa99e916a", "completed_prefix_hash": "d278da0e84618fe16de31885333a2835b096e58cc7d0d6774646684beb04f2a4",
        "status": "in_progress", "last_completed_id": "a", "last_completed_index": 0, "timestamp": "2026-01-01T00:00:00Z",
        "completions": [{"id": "a", "index": 0, "status": "completed", "sha": night.sh("git rev-parse --short HEAD"), "kind": "commit", "ci_status": "passed"}],
    });
    night.write(&format!("../{STATE}"), state.to_string());
    assert_eq!(runs(&night, "a b c", "--auto-recover", DONE), "bc");
    assert_eq!(
        night.git(&format!(
            "ls-tree --name-only {BRANCH} theirs leftover debug.log a.txt c.txt | xargs"
        )),
        "c.txt leftover theirs"
    );

    night.git(&format!("update-ref refs/heads/{BRANCH} {BRANCH}~1"));
    night.sh(&format!("git switch -q main; git branch -qD {BRANCH}"));
    assert_eq!(runs(&night, "a b c", "", DONE), "c", "what is no longer on the branch runs again");
}

#[test]
fn a_diverged_branch_halts_and_the_owners_edits_are_no_obstacle_unless_a_flag_says_so() {
    let night = night();
    night.sh(&format!(
        "git switch -qc {BRANCH}; touch mine; git add -A; git commit -qm Mine; git switch -q main"
    ));
    night.elsewhere("main", "touch newer");
    runs(&night, "a", "", (3, "night/one has diverged from main"));
    night.sh(&format!("git push -q origin main:refs/heads/{BRANCH}"));
    night.elsewhere(BRANCH, "git merge -q origin/main");
    runs(&night, "a", "", (3, "your night/one and that of the remote origin have diverged"));

    night.sh(&format!(
        "git branch -qD {BRANCH}; echo edit >> test.sh; mkdir dist; touch dist/x notes"
    ));
    assert_eq!(
        runs(
            &night,
            "a",
            "--strict-preflight",
            (3, "these are uncommitted: test.sh, dist/x, notes")
        ),
        ""
    );
    assert_eq!(runs(&night, "a", "", DONE), "a");
    night.env_file("OVERNIGHT_IGNORED_DIRTY_PATHS_EXTRA=notes\n");
    runs(&night, "a", "--auto-stash", (0, "stashed test.sh;"));
    assert_eq!(night.sh("git status --porcelain"), "?? dist/\n?? notes");

    night.sh("git switch -qc here; rm ../.overnight/state/night/one.json");
    assert_eq!(runs(&night, "a", "--continue", (0, "--continue opens none")), "a");
    assert_eq!(
        (night.sh("cat a.txt"), night.sh("find ../.overnight/state -type f")),
        ("x".into(), String::new())
    );
}

#[test]
fn a_bad_file_exits_2_and_a_dry_run_writes_nothing() {
    let night = night();
    let files = || {
        night.sh(
            "find .. ! -name 'output-*' ! -name p.json ! -name draft -type f | sort | xargs cksum",
        )
    };
    let before = files();
    runs(&night, "a b a2", "", (2, "../p.json: prompts[2].id is a duplicate"));
    for (more, why) in [
        (json!({"branch_name": "main"}), "branch_name is base_branch"),
        (json!({"project_path": "no"}), "is not a folder"),
        (json!({"base_branch": "a..b"}), "not a name that git allows"),
    ] {
        write(&night, "a", more);
        night.relay("prompts ../p.json").expect(2, why);
    }
    night.write("../p.json", "{\n,");
    night.relay("prompts ../p.json").expect(2, "not valid JSON: key must be a string at line 2");
    write(&night, "a b", json!({"ci": {"vercel": false}}));
    let mut command = night.command("relay");
    command.args(["prompts", "../p.json", "--dry-run"]).env("CLAUDE_RUNNER_DEFAULT_MODEL", "m[1m]");
    night
        .spawn(&mut command)
        .wait()
        .expect(0, "CI: the forge's checks; 3 fixes; after 900 s it goes on")
        .expect(0, "on m[1m] is asked:\nb");
    assert_eq!((files(), night.path("home").exists()), (before, false));
}
