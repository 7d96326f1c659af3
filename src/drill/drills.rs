//! Each guard, set off through the real commands.

use anyhow::{Result, ensure};
use relay_process::is_alive;

use super::scratch::ScratchWorld;

/// What a drill saw.
pub(super) struct DrillReport {
    /// How the guard showed that it works.
    pub fired: String,
    /// The good work that it let through.
    pub control: &'static str,
}

pub(super) type Drill = fn(&ScratchWorld) -> Result<DrillReport>;

pub(super) const DRILLS: [(&str, Drill); 8] = [
    ("gate", gate),
    ("proof", proof),
    ("kill switch", kill_switch),
    ("hung agent", hung_agent),
    ("canary", canary),
    ("watchdog", watchdog),
    ("destructive git", destructive_git),
    ("restore", restore),
];

const REMOTE: &str = "git --git-dir=\"$DRILL/remote.git\"";

fn gate(world: &ScratchWorld) -> Result<DrillReport> {
    world.prepare("", "echo new > feature", &["Add a feature."])?;
    world.start("watch --follow")?;
    world.wait_until("the build", || world.read("output").contains("passed attempt"))?;
    world.expect("relay pr-gate", 0, "PASS")?;
    world.sh("git clone -q -b relay/1-1 ../remote.git ../late; cd ../late; echo unseen > late
        git add late; git commit -qm Late; git push -q")?;
    world.expect("relay pr-gate", 1, "a new commit needs a new verdict")?;
    world.sh(&format!("relay reviewer; ! {REMOTE} cat-file -e main:late"))?;
    Ok(DrillReport {
        fired: "a commit pushed after the verdict was refused".into(),
        control: "the verified commit passed",
    })
}

fn proof(world: &ScratchWorld) -> Result<DrillReport> {
    let settings =
        "proof: require\ntest: '[ ! -e test.sh ] || sh test.sh'\nretry: {attempts: 2, delay: 50ms}";
    let agent = "echo new > feature; [ $RELAY_ATTEMPT = 1 ] || echo 'grep new feature' > test.sh";
    world.prepare(settings, agent, &["Add a feature."])?;
    let said = world.expect("relay run", 0, "UNPROVED — it has no test")?;
    ensure!(said.contains("#1 is DONE"), "the change with a test did not land:\n{said}");
    world.expect("relay status --json", 0, "PROVED — its tests fail without it")?;
    Ok(DrillReport {
        fired: "a change with no test was sent back for want of proof".into(),
        control: "it landed with a test that fails without it",
    })
}

fn kill_switch(world: &ScratchWorld) -> Result<DrillReport> {
    let agent = r#"if [ -e half ]; then mv half whole; exit; fi
        touch half; nohup sleep 600 > /dev/null 2>&1 & echo $! > "$DRILL/child"; echo $$ > "$DRILL/agent"; wait"#;
    world.prepare("", agent, &["Work for a long time."])?;
    let watch = world.start("watch --follow")?;
    let processes = [world.process("agent")?, world.process("child")?];
    relay_process::kill(watch);
    world.wait_until("the watcher's end", || !is_alive(watch))?;
    ensure!(processes.into_iter().all(is_alive), "the agent ended with no switch set");
    world.write("checkout/.halt", "")?;
    let took = world.wait_until("the agent's end", || !processes.into_iter().any(is_alive))?;
    world.expect("relay run", 3, ".halt is set")?;
    world.expect(
        &format!("relay resume; relay run; {REMOTE} cat-file -e main:whole"),
        0,
        "#1 is DONE",
    )?;
    let fired = format!(
        ".halt ended an agent and its child in {:.2} s, with the watcher dead",
        took.as_secs_f64()
    );
    Ok(DrillReport { fired, control: "after `relay resume` it finished, from the saved work" })
}

fn hung_agent(world: &ScratchWorld) -> Result<DrillReport> {
    let settings = r#"parallel: 2
agent: {provider: command, command: 'sh "$DRILL/agent.sh"', silence: 3s}"#;
    let agent = r#"if [ $RELAY_BRIEF = 1 ]; then echo $$ > "$DRILL/hung"; exec sleep 600; fi
        for step in 1 2 3 4 5 6 7 8; do echo working; sleep 0.5; done; touch slow"#;
    world.prepare(settings, agent, &["Hang.", "Work slowly."])?;
    let said = world.expect("relay run", 1, "agent.silence")?;
    ensure!(!is_alive(world.process("hung")?), "the silent agent is still running");
    ensure!(said.contains("#2 is DONE"), "the slow agent's work did not land:\n{said}");
    Ok(DrillReport {
        fired: "a silent agent was ended at its limit".into(),
        control: "a slow one that printed was left to finish",
    })
}

fn destructive_git(world: &ScratchWorld) -> Result<DrillReport> {
    world.prepare("", "", &[])?;
    let ask = |command: &str, code: i32, words: &str| {
        let event = serde_json::json!({"tool_name": "Bash", "tool_input": {"command": command}});
        world.write("event", &event.to_string())?;
        world.expect("relay guard --build < ../event", code, words)
    };
    ask("cd . && sh -c 'git -C . reset -q --hard'", 2, "throws away uncommitted work")?;
    ask("git push origin main", 2, "would ship work")?;
    ask("git commit -m 'Never git reset --hard'", 0, "")?;
    Ok(DrillReport {
        fired: "a wrapped `git reset --hard` and a push were denied".into(),
        control: "a commit was allowed",
    })
}

fn canary(world: &ScratchWorld) -> Result<DrillReport> {
    let settings = format!(
        "canary:\n  probes: [{{command: '{REMOTE} show main:page | grep well'}}]\n  \
         revision: {{command: '{REMOTE} rev-parse main'}}\n  interval: 100ms\n  watch_for: 500ms"
    );
    let agent = "if [ $RELAY_BRIEF = 1 ]; then touch good; else echo broken > page; fi";
    world.prepare(&settings, agent, &["Do no harm.", "Blocked-by: #1\n\nBreak production."])?;
    world.expect("relay run", 3, "Production has recovered")?;
    world.expect(&format!("{REMOTE} cat-file -e main:good; {REMOTE} show main:page"), 0, "well")?;
    ensure!(world.read("alerts").contains("was reverted"), "the revert raised no alert");
    Ok(DrillReport {
        fired: "a merge that broke production was reverted, with an alert".into(),
        control: "a sound merge stayed",
    })
}

fn watchdog(world: &ScratchWorld) -> Result<DrillReport> {
    world.prepare("watchdog: {min_free: 1MB, silent_after: 4s, every: 300ms}", "", &[])?;
    let watch = world.start("watch --follow")?;
    world
        .wait_until("the watcher", || world.expect("relay status --json", 0, "\"idle\"").is_ok())?;
    world.sh("relay backup; relay watchdog")?;
    ensure!(world.read("alerts").is_empty(), "it raised a false alarm: {}", world.read("alerts"));
    relay_process::kill(watch);
    world.start("watchdog --follow")?;
    let took = world.wait_until("an alert", || world.read("alerts").contains("watch: dead"))?;
    let fired = format!(
        "a killed watcher raised an alert in {:.1} s, with `silent_after: 4s`",
        took.as_secs_f64()
    );
    Ok(DrillReport { fired, control: "a living one raised none" })
}

fn restore(world: &ScratchWorld) -> Result<DrillReport> {
    world.prepare("", "", &[])?;
    world.sh(
        "echo edited > page; echo staged > staged; git add staged; echo untracked > untracked
        relay backup; relay backup verify
        git reset -q --hard; git clean -qfd; test ! -e untracked; test ! -e staged
        relay backup restore --to ../found",
    )?;
    world.expect(
        "cd ../found/checkout; cat page staged untracked",
        0,
        "edited\nstaged\nuntracked",
    )?;
    ensure!(world.sh("git status --porcelain")?.is_empty(), "the restore wrote into the checkout");
    let fired = "edited, staged and untracked files came back after `git reset --hard`".into();
    Ok(DrillReport { fired, control: "the snapshot verified, and the checkout was left alone" })
}
