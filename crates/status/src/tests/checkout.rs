//! The overview and the logs of a real checkout.

use std::cell::Cell;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use relay_project::Project;
use relay_testkit::as_ordinary_user;
use serde_json::{Value, json};

use crate::{LogOptions, status, write_logs};

const SECRET: &str = "http://127.0.0.1:9/hooks/very-secret-token";

fn sh(dir: &Path, script: &str) {
    let output = Command::new("sh").args(["-ec", script]).current_dir(dir).output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
}

fn project(dir: &Path, files: &[(&str, &str)]) -> Project {
    sh(
        dir,
        "git init -q --bare remote.git; git init -q -b main site; git -C site remote add origin ../remote.git",
    );
    for (path, text) in files {
        relay_home::write_file(&dir.join("site").join(path), text.as_bytes()).unwrap();
    }
    sh(
        &dir.join("site"),
        "git add .; git -c user.name=T -c user.email=t@example.com commit -qm a; git push -q origin main",
    );
    Project::open(&dir.join("site")).unwrap()
}

fn both(project: &Project) -> (Value, String) {
    let overview = status(project).unwrap();
    (serde_json::to_value(&overview).unwrap(), overview.to_string())
}

#[test]
fn the_overview_tells_what_it_knows_and_what_it_does_not() {
    as_ordinary_user(&["git"], || {
        let dir = tempfile::tempdir().unwrap();
        let files = [
            ("relay.yaml", "base: main\n"),
            (
                "queue/2.md",
                "Status: BLOCKED — the tests are red\nBrief: #2 — Footer\nSource: a.md (no blob)\n\nDo.",
            ),
            ("queue/bad.md", "Status: dnoe\n\nDo."),
            ("queue/done/1.md", "Status: DONE — unverified: no deploy\nBrief: #1 — Header\n\nDo."),
        ];
        let project = project(dir.path(), &files);
        sh(dir.path(), "mv remote.git away.git");
        let (json, text) = both(&project);
        assert_eq!([&json["state"], &json["briefs"]], [&json!("unknown"), &Value::Null]);
        assert!(text.contains("the queue is not known"), "{text}");

        sh(dir.path(), "mv away.git remote.git; echo Fix the menu >site/queue/menu.md");
        let (json, text) = both(&project);
        assert_eq!([&json["state"], &json["next"]], ["not_running", "relay run"]);
        assert_eq!(
            [&json["briefs"][0]["stage"], &json["briefs"][1]["stage"]],
            ["blocked", "dropped"]
        );
        for part in [
            "red (`relay retry 2`)",
            "queue/bad.md:1: unknown status",
            "LOOK: unverified",
            "no alert sink",
        ] {
            assert!(text.contains(part), "{part} is not in\n{text}");
        }
        assert!(
            project.checkout.join("queue/menu.md").exists() && !text.contains("did not answer")
        );
        let manual =
            fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/status.md"));
        let objects =
            ["", "/remote", "/briefs/0", "/problems/0", "/done/0", "/roles/0", "/spend", "/outbox"];
        for key in
            objects.iter().flat_map(|at| json.pointer(at).unwrap().as_object().unwrap().keys())
        {
            assert!(
                manual.as_ref().unwrap().contains(&format!("`{key}`")),
                "docs/status.md lacks {key}"
            );
        }

        sh(dir.path(), "mv remote.git away.git");
        project.home.start_heartbeat("watch", Duration::from_secs(60), relay_home::RunMode::Follow);
        let (json, text) = both(&project);
        assert_eq!([&json["state"], &json["briefs"][0]["id"]], ["dead", "2"]);
        assert!(
            text.starts_with("DEAD: watch died") && text.contains("the paperwork shown is"),
            "{text}"
        );
    });
}

#[test]
fn logs_are_rendered_with_no_secret_or_escape_and_followed_by_whole_lines() {
    as_ordinary_user(&["git"], || {
        let dir = tempfile::tempdir().unwrap();
        let project = project(
            dir.path(),
            &[("relay.yaml", &format!("base: main\nalerts: [{{webhook: '{SECRET}'}}]"))],
        );
        let show = |what, follow, raw, cancel: &dyn Fn() -> bool| {
            let mut out = Vec::new();
            write_logs(&project, what, LogOptions { follow, raw }, &mut out, cancel)
                .map(|()| String::from_utf8(out).unwrap())
        };
        assert!(
            show(None, false, false, &|| false)
                .unwrap_err()
                .to_string()
                .contains("nothing has been built")
        );
        let said = json!({"type": "assistant", "message": {"content": [{"type": "text", "text": format!("\x1b[2Jsee {SECRET}")}]}});
        let newest = project.home.brief_logs("1").join("20270102T000000Z-attempt-1.log");
        relay_home::write_file(
            &newest,
            format!("\x1b[31msetup\x07\r\n{said}\n{}", &SECRET[..30]).as_bytes(),
        )
        .unwrap();
        relay_home::write_file(
            &project.home.brief_logs("2").join("20270101T000000Z-attempt-1.log"),
            b"old\n",
        )
        .unwrap();

        let asked = Cell::new(0);
        let finish_the_line = || {
            if asked.replace(asked.get() + 1) == 3 {
                writeln!(
                    fs::File::options().append(true).open(&newest).unwrap(),
                    "{} end",
                    &SECRET[30..]
                )
                .unwrap();
            }
            asked.get() > 6
        };
        let hidden = project.redact(SECRET);
        let wanted =
            format!("--- #1 20270102T000000Z-attempt-1 ---\nsetup\nsee {hidden}\n{hidden} end\n");
        assert_eq!(show(None, true, false, &finish_the_line).unwrap(), wanted);
        let raw = show(Some("#1"), false, true, &|| false).unwrap();
        assert!(
            raw.contains(r#""type":"assistant""#)
                && !raw.contains("very-secret")
                && !raw.contains('\x1b'),
            "{raw}"
        );
        assert!(show(Some("2"), false, false, &|| false).unwrap().ends_with("old\n"));
        assert!(
            show(Some("9"), false, false, &|| false)
                .unwrap_err()
                .to_string()
                .contains("built (1, 2)")
        );
        project.home.log("canary", "INFO", "all quiet");
        assert!(
            show(Some("canary"), false, false, &|| false).unwrap().ends_with("INFO all quiet\n")
        );
    });
}
