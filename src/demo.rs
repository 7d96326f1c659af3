//! `relay demo`: a whole night on a sample site, played by the real roles in a folder of its own.

mod folder;
mod host;
mod story;

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};
use relay_agent::Provider;
use relay_build::GRACE;
use relay_process::{Marker, shell_quote};
use relay_protocol::{COWORK_STATUS, NEXT_STEPS};
use relay_role::Signals;

use self::folder::Folder;
use self::host::Production;
pub(crate) use self::host::preview;
use crate::cli::{DemoAgent, DemoArgs};
use crate::exit::{Exit, Failure, HALTED, TROUBLE, Usage};
use crate::say;

const DIGEST: &str = "digest.html";

const SCRIPTED: &str = "\
The agent is a scripted stand-in: no model is called, and nothing is spent.
The rest is real: git, the tests, Chromium, the merges and the revert.";

const CLAUDE: &str = "\
The agent is the real Claude Code, on your account, with a budget of $5.
It may well avoid the mistakes that the scripted stand-in makes.";

pub(crate) fn demo(args: &DemoArgs) -> Exit {
    let signals = Signals::catch()?;
    let marker = Marker::new(&format!("demo{}", std::process::id()), "demo");
    args.folder.as_deref().map_or(Ok(()), folder::require_empty).usage()?;
    say(&format!(
        "Relay demo: one night's work on the site of a small observatory.\n\n{}",
        agent_notice(args.agent)
    ))?;
    let ready = preflight(args.agent, &marker);
    if let Some(code) = signals.exit_code() {
        return Ok(code);
    }
    ready.usage()?;

    let folder = Folder::make(args.folder.as_deref()).usage()?;
    let production = Production::start(folder.remote())?;
    folder.fill(args.agent, production.url())?;
    say(&format!("\n{}", story::preview(args.agent)))?;
    say(&format!("\nProduction is {}, and deploys each push to main.", production.url()))?;
    say("\n$ relay run")?;
    let ran = run(&folder, &[&["run"]], &marker, &signals);
    // Also the canary, which a run that is interrupted leaves to finish alone.
    marker.sweep(GRACE);
    let ran = ran?;
    if let Some(code) = signals.exit_code() {
        say(&format!(
            "\nThe demo was stopped, and nothing of it runs on. Its files are in {}",
            folder.root.display()
        ))?;
        return Ok(code);
    }

    let report = story::read(&folder.remote(), args.agent)?;
    say(&format!("\nIn the morning, the paperwork says:\n\n{}", report.text))?;
    let went_as_expected =
        report.went_as_expected && ran == Some(if report.reverted { HALTED.into() } else { 0 });
    say(match (went_as_expected, report.reverted) {
        (true, true) => {
            "\nThe night went as told. After a revert Relay halts, and waits for its owner."
        }
        (true, false) => "\nThe night went as told.",
        (false, _) => "\nThe night did NOT go as told. The lines above and the logs say why.",
    })?;
    let digest = |args: &[&str]| {
        folder.script("relay").arg("digest").args(args).stdin(Stdio::null()).status()
    };
    say("\n$ relay digest")?;
    digest(&[]).and_then(|_| digest(&["--out", &folder.root.join(DIGEST).to_string_lossy()]))?;
    say(&format!("\n{}", where_to_look(&folder.root)))?;
    offer_page(&folder, &marker, &signals)?;
    drop(production);
    Ok(if went_as_expected { 0 } else { TROUBLE })
}

fn agent_notice(agent: DemoAgent) -> &'static str {
    match agent {
        DemoAgent::Scripted => SCRIPTED,
        DemoAgent::Claude => CLAUDE,
    }
}

/// Finds what is missing before any folder is made.
fn preflight(agent: DemoAgent, marker: &Marker) -> Result<()> {
    relay_process::which("git").context("git is not on PATH; install git 2.39 or newer")?;
    if agent == DemoAgent::Claude {
        relay_agent::preflight(Provider::Claude, None, &[])?;
    }
    relay_browser::preflight(&relay_browser::Settings::default(), marker)?;
    Ok(())
}

/// Runs these commands of `relay` on this terminal until one ends, and passes a signal on to them.
/// Returns the exit code of the first.
fn run(
    folder: &Folder,
    commands: &[&[&str]],
    marker: &Marker,
    signals: &Signals,
) -> Result<Option<i32>> {
    let start = |words: &&[&str]| {
        folder.script("relay").args(*words).envs([marker.variable()]).stdin(Stdio::null()).spawn()
    };
    let mut children = commands.iter().map(start).collect::<io::Result<Vec<Child>>>()?;
    let is_running = |child: &mut Child| child.try_wait().is_ok_and(|status| status.is_none());
    while !signals.ending() && children.iter_mut().all(is_running) {
        thread::sleep(Duration::from_millis(50));
    }
    let mut codes = Vec::new();
    for mut child in children {
        if is_running(&mut child) {
            relay_process::terminate(child.id());
        }
        codes.push(child.wait()?.code());
    }
    Ok(codes[0])
}

/// On a terminal, serves the page with the roles at work, so that each decision is carried out.
fn offer_page(folder: &Folder, marker: &Marker, signals: &Signals) -> Result<(), Failure> {
    let relay = shell_quote(&folder.root.join("relay").to_string_lossy());
    say(&format!(
        "\nNow it is your turn: `{relay} web` serves a page on which to answer #5 and judge #6."
    ))?;
    if !io::stdin().is_terminal() || !crate::ask::yes("Serve it now?", &|| signals.ending())? {
        return Ok(());
    }
    say("Press Resume there too, and Relay carries out what you decide. Ctrl-C ends the demo.\n")?;
    let served = run(folder, &[&["web"], &["run", "--follow"]], marker, signals);
    marker.sweep(GRACE);
    Ok(served.map(drop)?)
}

fn where_to_look(root: &Path) -> String {
    let checkout = root.join("checkout");
    // The only folder in there is this checkout's.
    let home = fs::read_dir(root.join("home")).into_iter().flatten().flatten().next();
    let places = [
        ("The digest", root.join(DIGEST)),
        ("The verdict", checkout.join(COWORK_STATUS)),
        ("Its brief", checkout.join(NEXT_STEPS)),
        ("Screenshots", home.map(|home| home.path().join("evidence")).unwrap_or_default()),
        ("Alerts sent", root.join("alerts.txt")),
        ("The site", checkout.join("public/index.html")),
    ];
    let lines = places.iter().filter(|(_, path)| path.exists());
    let lines: String =
        lines.map(|(name, path)| format!("  {name:<13}{}\n", path.display())).collect();
    let relay = shell_quote(&root.join("relay").to_string_lossy());
    format!(
        "{lines}\nLook around with `{relay} status`, or `logs 2`.\nOn your own repository, start with `relay init`."
    )
}
