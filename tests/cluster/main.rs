//! Stories with `runner: nomad`, on a real server and two real clients on loopback, run by an
//! ordinary user.

mod nomad;

use relay_testkit::{Model, Night, Step, as_ordinary_user, assert_has, header, wait_until};

use crate::nomad::Cluster;

fn story(body: impl FnOnce()) {
    as_ordinary_user(
        &[
            "nomad",
            "claude",
            "git-lfs",
            env!("CARGO_BIN_EXE_relay"),
            env!("CARGO_BIN_EXE_relay-watch"),
        ],
        body,
    );
}

/// Whether the owner's machine holds this file of brief 1's unfinished work.
fn is_saved(night: &Night, file: &str) -> bool {
    let script = "cd ../home/*/clone 2>/dev/null && git ls-tree --name-only refs/relay/work/relay/1-a 2>/dev/null || true";
    night.sh(script).lines().any(|name| name == file)
}

fn lives(night: &Night, name: &str) -> bool {
    relay_process::is_alive(night.read(name).trim().parse().unwrap())
}

#[test]
fn claude_works_on_a_worker_with_no_way_to_push_and_its_log_and_cost_come_back() {
    story(|| {
        let night = Night::new("");
        let cluster = Cluster::start(&night);
        let test = r#"test: 'case $PWD in */worker-*) test -s .env -a -z "$GITHUB_TOKEN" -a "$FLAVOUR" = "a b" ;; esac'"#;
        night.settings(&format!(
            "{}\nagent: {{provider: claude}}\ncopy: [.env]\n{test}",
            cluster.settings("")
        ));
        night.write(".gitignore", ".env\n");
        night.write(".env", "COLOUR=blue\n");
        night.write(".relay/templates/orders.md", "The owner's own orders.");
        night.env_file("FLAVOUR=a b\nGITHUB_TOKEN=can-push-anywhere\n");
        night.commit();
        night.brief("a", "Greet the reader.");
        let look = "pwd > where; git remote > remotes; grep -rlas 'can-push-any[w]here' /proc/$PPID/environ $NOMAD_TASK_DIR $NOMAD_SECRETS_DIR > found; true";
        let model = Model::start([Step::shell(look), Step::text("Done.")]);
        let mut run = night.command("relay");
        night.spawn(run.arg("run").envs(model.env())).wait().expect(0, "#1 is DONE");

        assert_has(&night.show("relay/integrated", "where"), "/worker-");
        assert_eq!(
            night.git("ls-tree -l relay/integrated found remotes | awk '{print $4}'"),
            "0\n0"
        );
        assert_has(&model.requests()[0]["messages"].to_string(), "The owner's own orders.");
        assert!(header(&night.filed("a"), "Spent").starts_with('$'), "{}", night.filed("a"));
        night.relay("logs 1").expect(0, "pwd > where").expect(0, "on worker-");
        assert_eq!((cluster.jobs(), night.alerts()), (0, vec![]));
    });
}

#[test]
fn an_agent_that_speaks_acp_works_on_a_worker_under_the_guard() {
    story(|| {
        let Some(opencode) = relay_testkit::require("opencode") else { return };
        let night = Night::new("");
        let cluster = Cluster::start(&night);
        let agent = format!("agent: {{provider: acp, command: {} acp}}", opencode.display());
        night.settings(&format!("{}\n{agent}", cluster.settings("")));
        night.brief("a", "Greet the reader.");
        let model = Model::start([
            Step::shell("git push"),
            Step::shell("pwd > where"),
            Step::text("Done."),
        ]);
        let mut run = night.command("relay");
        night.spawn(run.arg("run").envs(model.env_for_acp())).wait().expect(0, "#1 is DONE");
        assert_has(&night.show("relay/integrated", "where"), "/worker-");
        night.relay("logs 1").expect(0, "would ship work");
    });
}

#[test]
fn large_files_go_to_a_worker_and_come_back_and_its_commit_is_signed_here() {
    story(|| {
        let night = Night::new("");
        let cluster = Cluster::start(&night);
        night.settings(&format!("{}\ndeliver: pr", cluster.settings("")));
        night
            .sh("git lfs install --local && git lfs track '*.bin' && echo 'old content' > old.bin");
        night.commit();
        night.sh("ssh-keygen -q -t ed25519 -N '' -f ../key");
        night.sh("git config gpg.format ssh; git config user.signingkey ../key; git config commit.gpgsign true");
        night.agent("sed s/old/new/ old.bin > new.bin; pwd > where");
        night.brief("a", "Add a large file.");
        night.relay("run").expect(0, "ready for you to merge");

        assert_has(&night.show("relay/1-a", "where"), "/worker-");
        assert_has(&night.git("cat-file commit relay/1-a"), "BEGIN SSH SIGNATURE");
        assert_eq!(night.sh("git fetch -q; git switch -q relay/1-a; cat new.bin"), "new content");
    });
}

#[test]
fn a_lost_worker_spends_no_attempt_and_cannot_deliver_and_a_job_is_adopted() {
    story(|| {
        let night = Night::new("");
        let cluster = Cluster::start(&night);
        night.settings(&cluster.settings("save_every: 300ms"));
        night.agent(
            r#"if [ ! -e half ]; then
                 echo "$NOMAD_TASK_DIR" > "$NIGHT/first"; touch half; wait_for late; touch ghost; exit
               fi
               touch "$NIGHT/second"; wait_for go; touch whole"#,
        );
        night.brief("a", "Work.");
        let run = night.start("run");
        wait_until("the work so far to come back", || is_saved(&night, "half"));
        let task = night.read("first");
        cluster.kill_worker_of(&task);
        run.wait_for_text("with no attempt spent: its worker worker-");
        night.wait_for_file("second");

        // The task has outlived its worker's Nomad, and finishes.
        night.release("late");
        let result = format!("{}/relay/home/builds/1/result.json", task.trim());
        wait_until("the lost build's result", || {
            std::fs::read_to_string(&result).is_ok_and(|text| text.contains("Passed"))
        });

        run.end("KILL");
        let lock = night.sh("echo \"$RELAY_HOME\"/*/builds/1/lock");
        relay_process::kill(relay_process::Lock::holder(&lock).unwrap());
        wait_until("the stand-in to die", || !relay_process::Lock::is_held(&lock));
        night.release("go");
        night.relay("run").expect(0, "#1 is DONE");
        assert_eq!(night.runs(), ["1 1 small"; 2]);
        assert_eq!(
            night.git("ls-tree --name-only relay/integrated half whole ghost"),
            "half\nwhole"
        );
        assert_eq!((header(&night.filed("a"), "Attempts"), cluster.jobs()), ("0".into(), 0));
    });
}

#[test]
fn the_kill_switch_reaches_a_worker_and_a_worker_without_relay_is_named() {
    story(|| {
        let night = Night::new("");
        let cluster = Cluster::start(&night);
        night.agent(
            r#"[ ! -e half ] || { touch whole; [ "$RELAY_ATTEMPT" = 2 ] && rm broken || touch broken; exit; }
               touch half; echo $$ > "$NIGHT/p"; mv "$NIGHT/p" "$NIGHT/pid"; wait_for never"#,
        );
        night.brief("a", "Work.");
        night.settings(&cluster.settings("program: relay-absent"));
        let run = night.start("run");
        run.wait_for_text("relay-absent: not found");
        run.end("INT");

        night.settings(&cluster.settings(""));
        let run = night.start("run");
        night.wait_for_file("pid");
        assert!(lives(&night, "pid") && !is_saved(&night, "half"));
        night.write(".halt", "");
        run.wait().expect(3, ".halt is set");
        assert!(!lives(&night, "pid") && is_saved(&night, "half"));
        assert_eq!(cluster.jobs(), 0);

        night.relay("resume").expect(0, ".halt");
        night.relay("run").expect(0, "#1 is DONE");
        assert_eq!(night.runs(), ["1 1 small", "1 1 small", "1 2 large"]);
        assert_eq!(
            night.git("ls-tree --name-only relay/integrated half whole broken"),
            "half\nwhole"
        );

        cluster.kill_server();
        night.brief("b", "More.");
        night.relay("run").expect(2, "a cluster that answers");
        night.relay("halt").expect(0, ".halt is set");
        night.relay("status").expect(0, "Agents may still be running on the cluster");
    });
}

#[test]
fn a_worker_runs_the_owners_hooks_and_tells_of_a_red_target_and_a_flaky_test() {
    story(|| {
        let night = Night::new("");
        let cluster = Cluster::start(&night);
        night.settings(&format!("{}\nhooks: run", cluster.settings("")));
        night.write(".git/hooks/pre-commit", "#!/bin/sh\necho formatted > 1.txt\n");
        night.write("broken", "");
        let flaky_once = r#"[ -e "$NIGHT/flaked" ] || { touch "$NIGHT/flaked"; echo 'not ok 7 clock'; exit 1; }"#;
        night.write(
            "test.sh",
            format!("[ ! -e broken ] || exit 1\n[ -n \"$PORT\" ] || exit 1\n{flaky_once}\n"),
        );
        night.sh("git add -A; git commit -qnm Break; git push -q");
        night.agent("touch 1.txt; [ $RELAY_ATTEMPT = 1 ] || rm broken");
        night.brief("a", "Work.");
        night.relay("run").expect(0, "#1 is DONE");
        assert_eq!(night.show("relay/integrated", "1.txt"), "formatted");
        assert_has(night.filed("a").split_once("## Flaky test").unwrap().1, "not ok 7 clock");
        assert_has(&night.alerts()[0], "target:red");
    });
}

#[test]
fn a_workers_build_runs_in_the_sandbox() {
    let Some(_) = relay_testkit::require("bwrap") else { return };
    story(|| {
        let night = Night::new("");
        let cluster = Cluster::start(&night);
        night.settings(&format!("{}\nsandbox: true", cluster.settings("")));
        night.write("../workers-key", "secret");
        night.agent("echo seen: $(cat \"$NIGHT/workers-key\") > 1.txt");
        night.brief("a", "Work.");
        night.relay("run").expect(0, "#1 is DONE");
        assert_eq!(night.show("relay/integrated", "1.txt"), "seen:");
    });
}

/// The kilobytes of history that each of a brief's attempts was sent.
fn history_sent(night: &Night) -> Vec<u64> {
    let sizes = night
        .sh("cat ../home/*/logs/briefs/1/*attempt* | sed -n 's/.* was sent \\(.*\\) kB.*/\\1/p'");
    sizes.lines().map(|size| size.parse().unwrap()).collect()
}

/// Three attempts on two workers, so that one of them has a second job. Gives what `setup` found.
fn three_attempts(night: &Night, nomad: &str) -> String {
    let cluster = Cluster::start(night);
    let found = night.path("found");
    let setup = format!(
        "setup: 'mkdir -p node_modules; ls node_modules >> {found:?}; touch node_modules/warm'"
    );
    night.settings(&format!(
        "{}\n{setup}\ndeliver: pr\nsandbox: {{write: [{:?}]}}",
        cluster.settings(nomad),
        found
    ));
    night.write("../found", "");
    night.write(".gitignore", "node_modules\n");
    night.sh("head -c 3000000 /dev/urandom > large");
    night.write("agent.sh", "echo $RELAY_ATTEMPT >> work; [ $RELAY_ATTEMPT = 3 ]");
    night.sh("sed -i.old 's/^agent:.*/agent: {provider: command, command: sh agent.sh}/' relay.yaml; rm relay.yaml.old");
    night.commit();
    night.brief("a", "Work.");
    night.relay("run").expect(0, "ready for you to merge");
    assert_eq!(night.show("relay/1-a", "work"), "1\n2\n3");
    night.read("found")
}

#[test]
fn a_worker_keeps_the_history_and_the_dependencies_for_its_next_job() {
    story(|| {
        let night = Night::new("");
        assert_has(&three_attempts(&night, ""), "warm");
        let sent = history_sent(&night);
        assert!(sent[0] > 3000 && sent.iter().any(|size| *size < 30), "{sent:?}");
    });
}

#[test]
fn with_the_cache_off_a_worker_keeps_nothing() {
    story(|| {
        let night = Night::new("");
        assert_eq!(three_attempts(&night, "cache: false"), "");
        assert!(history_sent(&night).iter().all(|size| *size > 3000));
        assert_eq!(night.sh("find ../worker-*-home -name large"), "");
    });
}

#[test]
fn changes_are_checked_ahead_on_the_workers_and_their_pictures_come_back() {
    story(|| {
        let night = Night::new("");
        let cluster = Cluster::start(&night);
        let review = "review: {ahead: 2, serve: relay demo-serve . $PORT}\nproof: report";
        night.settings(&format!(
            "{}\n{review}\nparallel: 2\nretry: {{attempts: 1}}",
            cluster.settings("")
        ));
        night.write("index.html", "<!doctype html><title>Home</title><p>Welcome");
        night.write("test.sh", "pwd; ! [ -e 1 -a -e 2 ]");
        night.commit();
        night.agent("echo done > $RELAY_BRIEF");
        night.brief("a", "Add a.");
        night.brief("b", "Add b.");
        let ran = night.relay("run");
        ran.expect(1, "is DONE").expect(1, "`test` exited with code 1 on the candidate");
        assert!(!ran.text.contains("not on a worker"), "{}", ran.text);
        let landed = night.git("ls-tree --name-only relay/integrated 1 2");
        let filed = night.filed(if landed == "1" { "a" } else { "b" });
        assert_has(&filed, "/worker-");
        assert_has(&filed, "Proof: UNPROVED");
        assert_has(&night.sh(&format!("ls ../home/*/evidence/{landed}/*")), "phone-control.png");
        assert_eq!(cluster.jobs(), 0);
    });
}
