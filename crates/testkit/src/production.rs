//! A loopback "production" that deploys each push to a branch, and says which commit it runs.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::{Reply, Request, Server, wait_until};

/// Where the live commit's id is served.
const REVISION: &str = "/version.txt";

/// Serves the files of the live commit, `index.html` at `/`, until it is dropped.
pub struct Production {
    server: Server,
    host: Arc<Mutex<Host>>,
}

struct Host {
    repository: PathBuf,
    branch: String,
    /// The live commit, then those on their way, each with the time at which it was first seen.
    commits: VecDeque<(String, Instant)>,
    delay: Duration,
    down: bool,
}

impl Production {
    /// Deploys `branch` of `repository`, which may be bare, with no delay.
    pub fn start(repository: &Path, branch: &str) -> Self {
        let repository = repository.into();
        let branch = branch.into();
        let commits = VecDeque::new();
        let host = Arc::new(Mutex::new(Host {
            repository,
            branch,
            commits,
            delay: Duration::ZERO,
            down: false,
        }));
        let shared = Arc::clone(&host);
        Self { server: Server::start(move |request| shared.lock().unwrap().answer(request)), host }
    }

    /// `http://127.0.0.1:PORT`, with no slash at the end.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// The address for `canary.revision`.
    pub fn revision_url(&self) -> String {
        self.url() + REVISION
    }

    /// How long a push takes to go live from now on, those on their way included. `Duration::MAX`
    /// holds them all back.
    pub fn set_delay(&self, delay: Duration) {
        let mut host = self.host.lock().unwrap();
        host.deploy();
        host.delay = delay;
    }

    /// While it is down, every address answers 503, the revision's too.
    pub fn set_down(&self, down: bool) {
        self.host.lock().unwrap().down = down;
    }

    /// The commit that it runs.
    pub fn live(&self) -> String {
        self.host.lock().unwrap().deploy()
    }

    /// How often it has been asked for anything but its revision.
    pub fn probes(&self) -> usize {
        self.server.requests().iter().filter(|request| request.path() != REVISION).count()
    }

    /// Waits until it has been probed `count` times more.
    #[track_caller]
    pub fn wait_for_probes(&self, count: usize) {
        let wanted = self.probes() + count;
        wait_until("production to be probed", || self.probes() >= wanted);
    }
}

impl Host {
    fn answer(&mut self, request: &Request) -> Reply {
        let live = self.deploy();
        let file = match request.path() {
            _ if self.down => return Reply::new(503, "down"),
            REVISION => return Reply::new(200, live),
            folder if folder.ends_with('/') => format!("{folder}index.html"),
            file => file.to_owned(),
        };
        let body = self.git(&["cat-file", "blob", &format!("{live}:{}", &file[1..])]);
        body.map_or_else(|| Reply::new(404, "not found"), |body| Reply::new(200, body))
    }

    /// Takes in the branch's tip and lets through what has waited long enough. Returns the live
    /// commit.
    fn deploy(&mut self) -> String {
        let tip = self.git(&["rev-parse", "--verify", &format!("refs/heads/{}", self.branch)]);
        let tip = String::from_utf8_lossy(&tip.unwrap_or_default()).trim().to_owned();
        if self.commits.back().is_none_or(|(last, _)| *last != tip) {
            self.commits.push_back((tip, Instant::now()));
        }
        while self.commits.get(1).is_some_and(|(_, seen)| seen.elapsed() >= self.delay) {
            self.commits.pop_front();
        }
        self.commits[0].0.clone()
    }

    fn git(&self, args: &[&str]) -> Option<Vec<u8>> {
        let output = Command::new("git")
            .args(["-c", "safe.directory=*", "-C"])
            .arg(&self.repository)
            .args(args)
            .output()
            .ok()?;
        output.status.success().then_some(output.stdout)
    }
}
