//! The scratch world of one drill: a remote, a checkout, a home, and none of the owner's settings.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use relay_process::Marker;
use relay_role::Signals;
use tempfile::TempDir;

use super::drills::{Drill, DrillReport};

/// Only a guard that does not fire takes this long.
const TIMEOUT: Duration = Duration::from_secs(90);

const SETTINGS: &str = r#"
deliver: merge
poll: 1s
alerts: [{command: 'cat >> "$DRILL/alerts"'}]
"#;
const REPOSITORY: &str = "git init -q --bare -b main ../remote.git; git init -q -b main; echo well > page
    git add -A; git commit -qm Start; git remote add origin \"$DRILL/remote.git\"; git push -qu origin main";

pub(super) struct ScratchWorld<'a> {
    folder: TempDir,
    root: PathBuf,
    marker: Marker,
    signals: &'a Signals,
}

impl<'a> ScratchWorld<'a> {
    pub fn new(signals: &'a Signals) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("relay-drill-")
            .tempdir()
            .context("cannot make a scratch folder")?;
        let root = folder.path().canonicalize()?;
        let marker = Marker::new(&relay_home::digest(&root.to_string_lossy()), "drill");
        Ok(Self { folder, root, marker, signals })
    }

    /// Runs the drill, and ends all that it started. The folder of one that fails is kept.
    pub fn run(mut self, drill: Drill) -> Result<DrillReport> {
        let result = drill(&self);
        self.marker.sweep(Duration::ZERO);
        self.folder.disable_cleanup(result.is_err() && !self.signals.ending());
        result.with_context(|| format!("see {}", self.root.display()))
    }

    /// Makes the repository, with a brief for each of `briefs` and `agent` as the script that
    /// builds them.
    pub fn prepare(&self, settings: &str, agent: &str, briefs: &[&str]) -> Result<()> {
        let mut settings = format!("{SETTINGS}{settings}\n");
        let usual = [
            r#"agent: {provider: command, command: 'sh "$DRILL/agent.sh"'}"#,
            "watchdog: {min_free: 1MB}",
            "test: 'true'",
            "retry: {attempts: 1, delay: 50ms}",
        ];
        for line in usual {
            if !settings.contains(&format!("\n{}", line.split(' ').next().unwrap_or_default())) {
                settings += &format!("{line}\n");
            }
        }
        self.write("gitconfig", "[user]\nname = Drill\nemail = drill@localhost\n")?;
        self.write("agent.sh", agent)?;
        self.write("checkout/relay.yaml", &settings)?;
        self.sh(REPOSITORY)?;
        briefs
            .iter()
            .zip(1..)
            .try_for_each(|(text, number)| self.write(&format!("checkout/queue/{number}.md"), text))
    }

    pub fn write(&self, path: &str, text: &str) -> Result<()> {
        relay_home::write_file(&self.root.join(path), text.as_bytes())
    }

    /// A file of the scratch world; empty if it is missing.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_default()
    }

    /// Runs a script in the checkout, which must succeed. `relay` in it is this program.
    pub fn sh(&self, script: &str) -> Result<String> {
        self.expect(script, 0, "")
    }

    /// Runs a script, which must exit with `code` and print `words`.
    pub fn expect(&self, script: &str, code: i32, words: &str) -> Result<String> {
        let output = tempfile::NamedTempFile::new_in(&self.root)?;
        let mut command = Command::new("/bin/sh");
        command.arg("-ec").arg(format!("relay() {{ \"$RELAY\" \"$@\"; }}\n{script}"));
        command.current_dir(self.root.join("checkout")).env_clear().envs([self.marker.variable()]);
        command.envs(env::vars_os().filter(|(name, _)| {
            name == "PATH" || name.to_string_lossy().starts_with("RELAY_MARK_")
        }));
        command.env("RELAY", env::current_exe()?).env("DRILL", &self.root).env("HOME", &self.root);
        command
            .env("RELAY_HOME", self.root.join("home"))
            .env("GIT_CONFIG_GLOBAL", self.root.join("gitconfig"));
        let file = output.as_file();
        let mut child = command
            .stdin(Stdio::null())
            .stdout(file.try_clone()?)
            .stderr(file.try_clone()?)
            .spawn()?;
        self.wait_until(&format!("`{script}` to end"), || {
            child.try_wait().is_ok_and(|status| status.is_some())
        })?;
        let ended = child.wait()?;
        let text = String::from_utf8_lossy(&fs::read(output.path())?).trim().to_owned();
        ensure!(
            ended.code() == Some(code) && text.contains(words),
            "`{script}` should exit {code} with {words:?}, but gave {ended}:\n{text}"
        );
        Ok(text)
    }

    /// Starts `relay` with these words and leaves it running. Returns its process.
    pub fn start(&self, words: &str) -> Result<u32> {
        Ok(self.sh(&format!("\"$RELAY\" {words} >> ../output 2>&1 & echo $!"))?.parse()?)
    }

    /// The process whose id a script writes to `path`, once it has.
    pub fn process(&self, path: &str) -> Result<u32> {
        self.wait_until("the agent to start", || self.read(path).ends_with('\n'))?;
        Ok(self.read(path).trim().parse()?)
    }

    /// Waits, and says how long that took.
    pub fn wait_until(&self, what: &str, mut holds: impl FnMut() -> bool) -> Result<Duration> {
        let started = Instant::now();
        while !holds() {
            ensure!(
                started.elapsed() < TIMEOUT && !self.signals.ending(),
                "waited in vain for {what}"
            );
            thread::sleep(Duration::from_millis(10));
        }
        Ok(started.elapsed())
    }
}
