//! A whole small world for a story: a remote, the owner's checkout, a scripted agent, and Relay's
//! real binaries.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{env, thread};

use relay_process::Marker;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::{wait_for, wait_until};

/// Settings that every story has, unless it sets the same top-level key itself.
const SETTINGS: [&str; 6] = [
    r#"agent: {provider: command, command: 'sh "$NIGHT/agent.sh"', models: [small, large]}"#,
    r#"alerts: [{command: 'echo "$RELAY_ALERT_EVENT $RELAY_ALERT_LEVEL $RELAY_ALERT_CAUSE:" $(cat | tr "\n*" "  ") >> "$NIGHT/alerts"'}]"#,
    "retry: {delay: 50ms}",
    "poll: 1s",
    "watchdog: {min_free: 1KB}",
    "test: sh test.sh",
];

/// Each run of the agent is noted, and its prompt kept, before the story's own script.
const PRELUDE: &str = r#"cat > "$NIGHT/prompt-$RELAY_BRIEF"
echo "$RELAY_BRIEF $RELAY_ATTEMPT $RELAY_MODEL" >> "$NIGHT/runs"
wait_for() { while [ ! -e "$NIGHT/$1" ]; do sleep 0.05; done; }
"#;

/// The world. Scripts find its folder in `$NIGHT`. Dropping it ends every process that it started.
pub struct Night {
    _folder: TempDir,
    root: PathBuf,
    outputs: AtomicUsize,
}

/// A command that has ended.
#[derive(Clone, Debug)]
pub struct Ran {
    /// 128 plus the signal, if one ended it.
    pub code: i32,
    /// Standard output and standard error together.
    pub text: String,
}

/// A command under way.
pub struct Running {
    child: Child,
    output: PathBuf,
}

impl Night {
    /// A checkout on `main`, pushed to `origin`, whose `test.sh` fails if a file named `broken`
    /// exists. The agent writes `<brief>.txt` until [`Self::agent`] says otherwise.
    pub fn new(settings: &str) -> Self {
        let night = Self::without_remote(settings);
        night.sh("git init -q --bare ../remote.git && git remote add origin ../remote.git && git push -qu origin main");
        night
    }

    pub fn without_remote(settings: &str) -> Self {
        let folder = tempfile::Builder::new().prefix("relay night ").tempdir().unwrap();
        let night = Self {
            root: folder.path().canonicalize().unwrap(),
            _folder: folder,
            outputs: AtomicUsize::new(0),
        };
        night.write(
            "../.gitconfig",
            "[user]\nname = Owner\nemail = owner@example.com\n[init]\ndefaultBranch = main\n",
        );
        night.write("test.sh", "test ! -e broken || { echo 'the product is broken'; exit 1; }\n");
        night.settings(settings);
        night.agent(r#"echo "$RELAY_BRIEF" > "$RELAY_BRIEF.txt""#);
        night.sh("git init -q && git add -A && git commit -qm 'Start the product'");
        night
    }

    /// A path in the world's own folder, which is no part of any repository.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn checkout(&self) -> PathBuf {
        self.path("checkout")
    }

    /// Writes `relay.yaml`, without committing it.
    pub fn settings(&self, settings: &str) {
        let unset = |line: &&str| {
            !settings.lines().any(|own| own.split(':').next() == line.split(':').next())
        };
        let defaults: Vec<&str> = SETTINGS.into_iter().filter(unset).collect();
        self.write("relay.yaml", format!("{}\n{settings}\n", defaults.join("\n")));
    }

    /// Scripts the agent. `wait_for NAME` in it waits for [`Self::release`].
    pub fn agent(&self, script: &str) {
        self.write("../agent.sh", format!("{PRELUDE}{script}\n"));
    }

    pub fn release(&self, name: &str) {
        fs::write(self.path(name), "").unwrap();
    }

    /// Writes a file of the checkout in one step. One that starts with `#!` can be run.
    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let file = self.checkout().join(path);
        let draft = self.path("draft");
        fs::create_dir_all(self.checkout())
            .and_then(|()| fs::create_dir_all(file.parent().unwrap()))
            .unwrap();
        fs::write(&draft, &bytes).unwrap();
        let mode = if bytes.as_ref().starts_with(b"#!") { 0o755 } else { 0o644 };
        fs::set_permissions(&draft, fs::Permissions::from_mode(mode))
            .and_then(|()| fs::rename(&draft, file))
            .unwrap();
    }

    /// Writes the owner's private file of variables.
    pub fn env_file(&self, text: &str) {
        self.write("../.config/relay/env", text);
        fs::set_permissions(self.path(".config/relay/env"), fs::Permissions::from_mode(0o600))
            .unwrap();
    }

    /// Drops `queue/<name>.md`.
    pub fn brief(&self, name: &str, text: impl AsRef<[u8]>) {
        self.write(&format!("queue/{name}.md"), text);
    }

    /// Commits and pushes everything in the checkout but drops.
    pub fn commit(&self) {
        self.sh("git add -A -- . ':!queue' && git commit -qm 'Work by the owner' && git pull -q --rebase --autostash && git push -q");
    }

    /// Runs `script` in a second clone that is on `branch`, then commits and pushes what it
    /// changed.
    pub fn elsewhere(&self, branch: &str, script: &str) {
        self.sh(&format!(
            "url=$(git remote get-url origin); rm -rf ../phone; git clone -q -b {branch} \"$url\" ../phone; cd ../phone\n\
             {script}\ngit add -A; git diff --cached --quiet || git commit -qm 'From elsewhere'\n\
             for try in 1 2 3 4 5 6 7 8; do git push -q && exit; git pull -q --rebase; done; exit 1"
        ));
    }

    /// A command in the checkout, with an environment that holds nothing of the machine's but
    /// `PATH`.
    pub fn command(&self, program: &str) -> Command {
        let binaries = env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
        let path = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(
            [self.path("bin"), binaries].into_iter().chain(env::split_paths(&path)),
        )
        .unwrap();
        let mut command = Command::new(program);
        command.current_dir(self.checkout()).env_clear().env("PATH", path).env("HOME", &self.root);
        command
            .env("NIGHT", &self.root)
            .env("RELAY_HOME", self.path("home"))
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command.env("XDG_CONFIG_HOME", self.path(".config"));
        command.envs([self.marker().variable()]).stdin(Stdio::null()).process_group(0);
        command
    }

    /// Starts any command, with its output kept.
    pub fn spawn(&self, command: &mut Command) -> Running {
        let output = self.path(&format!("output-{}", self.outputs.fetch_add(1, Ordering::Relaxed)));
        let file = File::create(&output).unwrap();
        Running {
            child: command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(),
            output,
        }
    }

    /// Starts `relay` with these words.
    pub fn start(&self, words: &str) -> Running {
        self.spawn(self.command("relay").args(words.split_whitespace()))
    }

    /// Runs `relay` with these words.
    pub fn relay(&self, words: &str) -> Ran {
        self.start(words).wait()
    }

    /// Runs `relay` with these words, and then `text` as one more argument.
    pub fn relay_with(&self, words: &str, text: &str) -> Ran {
        self.spawn(self.command("relay").args(words.split_whitespace()).arg(text)).wait()
    }

    /// Runs a script in the checkout, which must succeed, and returns what it printed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = self.command("sh").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    /// Runs git where the truth is: in the remote, or with none in the checkout.
    #[track_caller]
    pub fn git(&self, words: &str) -> String {
        self.sh(&format!("[ ! -d ../remote.git ] || cd ../remote.git; git {words}"))
    }

    /// A file on a branch of the remote; empty if either is missing.
    pub fn show(&self, branch: &str, path: &str) -> String {
        self.git(&format!("show '{branch}:{path}' 2>/dev/null || true"))
    }

    /// A header line of `COWORK-STATUS.md` on `main`; empty if it is missing.
    pub fn slot(&self, name: &str) -> String {
        header(&self.show("main", "COWORK-STATUS.md"), name)
    }

    /// The brief that was dropped as `name`, from the queue or `queue/done/` on `main`.
    pub fn filed(&self, name: &str) -> String {
        self.git(&format!(
            "show 'main:queue/{name}.md' 2>/dev/null || git show 'main:queue/done/{name}.md' 2>/dev/null || true"
        ))
    }

    pub fn status_of(&self, name: &str) -> String {
        header(&self.filed(name), "Status")
    }

    /// The brief of each landing on a branch, oldest first, such as `#62`.
    pub fn landings(&self, branch: &str) -> Vec<String> {
        let log = self.git(&format!("log --reverse --format=%B {branch} -- 2>/dev/null || true"));
        log.lines()
            .filter_map(|line| {
                Some(line.strip_prefix("Relay-Change: ")?.split(' ').next()?.to_owned())
            })
            .collect()
    }

    /// A file in the world's folder; empty if it is missing.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// A line for each run of the agent: brief, attempt, model.
    pub fn runs(&self) -> Vec<String> {
        self.read("runs").lines().map(|line| line.trim_end().to_owned()).collect()
    }

    /// A line for each message that the sink got: event, level, cause, text.
    pub fn alerts(&self) -> Vec<String> {
        self.read("alerts").lines().map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn wait_for_file(&self, name: &str) {
        wait_until(name, || self.path(name).exists());
    }

    /// Every live process that this world started, however far down.
    pub fn processes(&self) -> Vec<u32> {
        self.marker().alive()
    }

    fn marker(&self) -> Marker {
        Marker::new(&self.root.file_name().unwrap().to_string_lossy(), "night")
    }
}

impl Drop for Night {
    fn drop(&mut self) {
        self.marker().sweep(Duration::ZERO);
        if thread::panicking() {
            for index in 0..self.outputs.load(Ordering::Relaxed) {
                eprintln!("--- output {index}\n{}", self.read(&format!("output-{index}")));
            }
            eprintln!("--- runs\n{}--- alerts\n{}", self.read("runs"), self.read("alerts"));
        }
    }
}

impl Ran {
    /// Asserts the exit code, and that the output holds `words`.
    #[track_caller]
    pub fn expect(&self, code: i32, words: &str) -> &Self {
        assert!(
            self.code == code && self.text.contains(words),
            "wanted {code} and {words:?}, got {}:\n{}",
            self.code,
            self.text
        );
        self
    }
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// What it has printed so far.
    pub fn text(&self) -> String {
        read_lossy(&self.output)
    }

    #[track_caller]
    pub fn wait_for_text(&self, words: &str) {
        wait_until(words, || self.text().contains(words));
    }

    /// Sends `INT`, `TERM`, `STOP`, `CONT` or `KILL`.
    pub fn signal(&self, name: &str) {
        let signals = [
            ("INT", Signal::INT),
            ("TERM", Signal::TERM),
            ("STOP", Signal::STOP),
            ("CONT", Signal::CONT),
            ("KILL", Signal::KILL),
        ];
        let (_, signal) =
            signals.into_iter().find(|(known, _)| *known == name).expect("a known signal");
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Signals it, and waits for its end.
    #[track_caller]
    pub fn end(self, signal: &str) -> Ran {
        self.signal(signal);
        self.wait()
    }

    #[track_caller]
    pub fn wait(mut self) -> Ran {
        use std::os::unix::process::ExitStatusExt;
        let status = wait_for("a command to end", || self.child.try_wait().unwrap());
        Ran {
            code: status.code().or(status.signal().map(|signal| 128 + signal)).unwrap(),
            text: self.text(),
        }
    }
}

#[track_caller]
pub fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "wanted {words:?} in:\n{text}");
}

/// The value of the first line `name: value`; empty if there is none.
pub fn header(text: &str, name: &str) -> String {
    text.lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
        .unwrap_or_default()
        .to_owned()
}

fn read_lossy(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
}
