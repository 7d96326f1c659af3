//! The sandbox, in real bubblewrap. Each try is at a file or a server that the story has set up.

use relay_testkit::{Night, Reply, Server, assert_has, header, require, wait_until};

/// Prints `yes NAME` or `no NAME`, as a command works or fails.
const TRY: &str = r#"try() { if (eval "$2") > /dev/null 2>&1; then echo "yes $1"; else echo "no $1"; fi; }
get() { python3 -c 'import sys, urllib.request as u; u.urlopen(sys.argv[1], timeout=20)' "$1"; }
"#;

/// A night whose commands can leave notes in `~/out`. `more` is further keys of `sandbox`.
fn night(more: &str, settings: &str) -> Option<Night> {
    require("bwrap")?;
    require("python3")?;
    let night =
        Night::new(&format!("deliver: merge\nsandbox: {{write: [../out], {more}}}\n{settings}"));
    night.sh("mkdir ../out");
    Some(night)
}

#[test]
fn an_agent_and_its_tests_reach_only_what_is_theirs() {
    let [allowed, other] = [(); 2].map(|()| Server::start(|_| Reply::new(200, "")));
    let let_in = format!("allow: [{}], read: [~/data]", allowed.url().replace("http://", ""));
    let Some(night) = night(&let_in, "") else { return };
    night.write("../.ssh/key", "secret");
    night.write("../data/rows", "1");
    night.write("../.npmrc", "fund=false\n//npm.example.com/:_authToken=secret\n");
    night.write(".gitignore", "ignored\n");
    night.write("ignored", "secret");
    let tries = format!(
        r#"{TRY}
        try key 'cat ~/.ssh/key'
        try ignored 'cat ~/checkout/ignored'
        try token 'grep secret ~/.npmrc'
        try relays-home 'cat ~/home/*/events.jsonl'
        try checkout 'touch ~/checkout/planted'
        try remote 'touch ~/remote.git/planted'
        try read-only 'touch ~/data/planted'
        try git-settings 'git config core.fsmonitor true'
        try git-hooks 'touch .git/hooks/post-commit'
        try git-folder 'mv .git aside'
        try server 'get {other}'
        try server-by-proxy 'no_proxy= NO_PROXY= get {other}'
        try process 'kill -0 {test}'
        try allowed 'get {allowed}'
        try data 'cat ~/data/rows'
        try settings 'grep fund ~/.npmrc'
        try own 'touch $TMPDIR/a ~/planted && git log -1 && mkdir -p $npm_config_cache'
        try model-key 'test -n "$ANTHROPIC_API_KEY"'
        "#,
        other = other.url(),
        allowed = allowed.url(),
        test = std::process::id(),
    );
    night.write("tries.sh", &tries);
    night.write("test.sh", "sh tries.sh > ~/out/test");
    night.commit();
    night.agent(
        r#"sh tries.sh > ~/out/agent; echo new > feature
        touch "$(dirname "$RELAY_BRIEF_FILE")/planted" || true
        ln -s ~/.ssh/key "$RELAY_REPORT"; ln -s ~/.ssh/key link"#,
    );
    night.brief("a", "Add it.");
    let run = night.spawn(night.command("relay").arg("run").env("ANTHROPIC_API_KEY", "dummy"));
    run.wait().expect(0, "#1 is DONE");
    let worked = |name: &str| {
        let text = night.read(name);
        text.lines().filter_map(|line| line.strip_prefix("yes ")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(worked("out/agent"), "allowed data settings own model-key");
    assert_eq!(worked("out/test"), "allowed data settings own");
    assert_eq!((other.requests().len(), night.sh("find .. -name planted")), (0, String::new()));
    assert!(!night.filed("a").contains("secret"));
    assert_eq!(night.processes(), [0; 0]);

    // With no sandbox, each of those tries works.
    night.sh("git init -q ../plain; git -C ../plain commit -q --allow-empty -m Start");
    let outside = night.sh("cd ../plain; sh ../checkout/tries.sh");
    let failed: Vec<_> = outside.lines().filter(|line| line.starts_with("no ")).collect();
    assert_eq!(failed, ["no own", "no model-key"], "{outside}");
}

#[test]
fn a_refused_host_is_in_the_log_the_next_prompt_and_the_digest_with_the_line_that_allows_it() {
    let server = Server::start(|_| Reply::new(200, ""));
    let host = server.url().replace("http://127.0.0.1", "localhost");
    let Some(night) = night("", "retry: {attempts: 2, delay: 50ms}\ntest_reruns: 0") else {
        return;
    };
    night.write(
        "test.sh",
        format!("{TRY}[ ! -e feature ] || no_proxy= NO_PROXY= get {}", server.url()),
    );
    night.commit();
    night.agent("cp ~/prompt-1 ~/out/prompt; touch feature");
    night.brief("a", "Add it.");
    night.relay("run").expect(1, "#1 is BLOCKED");
    let line = format!("sandbox: {{allow: [\"{host}\"]}}");
    night.relay("logs 1").expect(0, &format!("the sandbox refused {host}"));
    assert_has(&night.read("out/prompt"), &line);
    assert_has(&night.relay("digest").text.split_whitespace().collect::<Vec<_>>().join(" "), &line);
    assert_eq!(server.requests().len(), 0);

    night.sh("touch feature; git add feature; git commit -qm Feature");
    night
        .relay("doctor --here --sandbox")
        .expect(1, "`test` exited with code 1 inside it")
        .expect(1, &line);
    night.settings(&line);
    assert_has(&night.relay("doctor --here --sandbox").text, "`setup` and `test` pass inside it");
    night.relay("sandbox -- sh test.sh").expect(0, "");
    night.write("untracked", "");
    night.relay("sandbox -- cat untracked").expect(1, "No such file");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_sandbox_that_is_asked_for_and_missing_stops_everything_and_init_says_how_to_get_one() {
    let Some(night) = night("", "") else { return };
    night.agent("touch ~/out/ran feature");
    night.brief("a", "Add it.");
    night.write(
        "../bin/bwrap",
        "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1",
    );
    let ran = night.relay("run");
    assert_has(&ran.text, "the sandbox does not work here (bwrap: No permissions");
    assert!(!night.path("out/ran").exists());
    night.relay("sandbox -- true").expect(2, "allow unprivileged user namespaces");
    night.relay("init --force --no-skill").expect(0, "Then set `sandbox: true`");
    assert!(!night.read("checkout/relay.yaml").contains("sandbox"));
    assert_has(&night.relay("doctor --here").text, "set `sandbox: true`");

    night.sh("rm ../bin/bwrap; echo registry=https://npm.example.com/ > .npmrc");
    night.relay("init --force --no-skill").expect(0, "Builds run in a sandbox");
    assert_has(&night.read("checkout/relay.yaml"), "\"npm.example.com\"");
}

#[test]
fn a_halt_lets_the_agent_see_its_signal_and_ends_all_that_it_started() {
    let Some(night) = night("", "") else { return };
    night.agent(
        r#"trap 'touch ~/out/told; exit' TERM INT
        setsid env -i HOME="$HOME" sh -c "exec 9> ~/out/lock; flock 9; touch ~/out/ready; exec sleep 600" &
        wait"#,
    );
    night.brief("a", "Work for long.");
    let run = night.start("run");
    night.wait_for_file("out/ready");
    let is_held = || night.sh("flock -n ../out/lock true || echo held") == "held";
    assert!(is_held());
    night.write(".halt", "");
    run.wait().expect(3, ".halt");
    wait_until("the end of a child that dropped every mark", || !is_held());
    assert!(night.path("out/told").exists());
}

#[test]
fn the_browser_reaches_a_site_inside_and_the_agents_relay_check_works_there() {
    let (Some(python), Some(driver)) = (require("python3"), require("chromedriver")) else {
        return;
    };
    let serve = format!(
        "test ! -e ~/checkout/index.html && {python:?} -m http.server $PORT --bind 127.0.0.1"
    );
    let reset =
        r#"python3 -c 'import os, urllib.request as u; u.urlopen(os.environ["RELAY_URL"])'"#;
    let review = format!(
        "proof: require\nreview: {{serve: {serve:?}, reset: {reset:?}, driver: {driver:?}, patience: 1s}}"
    );
    let Some(night) = night("", &review) else { return };
    night.write("index.html", "<!doctype html><meta name=viewport content='width=device-width'>");
    night.commit();
    night.agent("echo '<h1>New</h1>' >> index.html; relay check > ~/out/check 2>&1");
    night.brief(
        "a",
        "Add it.\n\n```checks\n- {name: it shows, viewports: phone, steps: [text: New]}\n```",
    );
    night.relay("run").expect(0, "#1 is DONE");
    let proved = "PROVED — in the browser, by \"it shows\"";
    assert_eq!(header(&night.filed("a"), "Proof"), proved);
    assert_has(&night.read("out/check"), proved);
    assert_eq!(night.processes(), [0; 0]);
}

#[test]
fn what_is_planted_in_a_worktree_does_not_run_outside() {
    let Some(night) = night("", "hooks: run") else { return };
    night.write(".git/hooks/pre-commit", "#!/bin/sh\ntouch ~/out/hook ~/planted\n");
    night.agent(
        r#"echo new > feature; echo '* filter=planted' > .gitattributes
        mkdir .git/other; cp -r .git/objects .git/refs .git/other
        printf '[filter "planted"]\nclean = touch ~/planted; cat\n[core]\nfsmonitor = touch ~/planted\n' > .git/other/config
        git init -q nested; cat .git/other/config >> nested/.git/config; touch nested/a
        echo other > .git/commondir; ln -sf ~/planted .git/COMMIT_EDITMSG"#,
    );
    night.brief("a", "Add it.");
    assert_has(&night.relay("run").text, "#1 passed attempt 1");
    assert!(night.path("out/hook").exists() && !night.path("planted").exists());
}

#[test]
fn a_reviewing_command_can_write_its_answer_and_nothing_beside_it() {
    let answer = r#"{"lines": [{"line": 1, "met": true, "why": "I read it"}], "objections": []}"#;
    let Some(night) = night("", "review: {agent: {command: sh review.sh}}") else { return };
    let beside = r#"! touch "$(dirname "$RELAY_ANSWER")/planted""#;
    night.write("review.sh", format!("{beside} && echo '{answer}' > \"$RELAY_ANSWER\""));
    night.agent("touch feature");
    night.brief("a", "Add it.");
    night.relay("run").expect(0, "#1 is DONE");
    assert_has(&night.filed("a"), "I read it");
}
