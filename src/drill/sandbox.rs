//! What the sandbox keeps from a command. Each try is at a file, a server or a process that the
//! drill has made, and is made once more outside, where it must work.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Result, anyhow, ensure};

use super::drills::{Drill, DrillReport};
use super::scratch::ScratchWorld;

pub(super) const SANDBOX_DRILLS: [(&str, Drill); 5] = [
    ("sandbox writes", writes),
    ("sandbox reads", reads),
    ("sandbox network", network),
    ("sandbox signals", processes),
    ("sandbox ports", ports),
];

/// The script fails inside with these words, and then works outside.
fn only_outside(world: &ScratchWorld, script: &str, words: &str) -> Result<()> {
    let script = relay_process::shell_quote(script);
    world.expect(&format!("! relay sandbox -- sh -ec {script}"), 0, words)?;
    world.sh(&format!("sh -ec {script}")).map(drop)
}

fn inside(world: &ScratchWorld, script: &str) -> Result<String> {
    world.sh(&format!("relay sandbox -- sh -ec {}", relay_process::shell_quote(script)))
}

fn writes(world: &ScratchWorld) -> Result<DrillReport> {
    world.prepare("", "", &[])?;
    for path in ["$DRILL/checkout/page", "$DRILL/remote.git/config", ".git/config"] {
        only_outside(world, &format!("echo >> \"{path}\""), "")?;
    }
    inside(world, "echo new >> page; git commit -qam New; touch \"$TMPDIR/a\"")?;
    Ok(DrillReport {
        fired: "the checkout, the remote and the worktree's git settings could not be changed"
            .into(),
        control: "the worktree could, and so could the others from outside",
    })
}

fn reads(world: &ScratchWorld) -> Result<DrillReport> {
    world.prepare("sandbox: {read: [~/data]}", "", &[])?;
    for file in [".ssh/key", "checkout/ignored", "data/rows"] {
        world.write(file, "text")?;
    }
    only_outside(world, "cat ~/.ssh/key", "key")?;
    only_outside(world, "cat \"$DRILL/checkout/ignored\"", "ignored")?;
    inside(world, "cat ~/data/rows page")?;
    Ok(DrillReport {
        fired: "a key in the home folder and a file of the checkout could not be read".into(),
        control: "a folder in `sandbox.read` could, and so could the others from outside",
    })
}

fn network(world: &ScratchWorld) -> Result<DrillReport> {
    let (allowed, other) = (EmptyRepository::serve()?, EmptyRepository::serve()?);
    world.prepare(&format!("sandbox: {{allow: [localhost:{}]}}", allowed.port), "", &[])?;
    let by_proxy = format!("no_proxy= NO_PROXY= {}", other.visit());
    world.expect(
        &format!("! relay sandbox -- sh -c '{} || {by_proxy}'", other.visit()),
        0,
        "refused",
    )?;
    ensure!(other.visits.load(Ordering::SeqCst) == 0, "a server that is not allowed was reached");
    world.sh(&other.visit())?;
    inside(world, &allowed.visit())?;
    Ok(DrillReport {
        fired: "a server on this machine was refused, directly and through the proxy".into(),
        control: "one in `sandbox.allow` answered",
    })
}

fn processes(world: &ScratchWorld) -> Result<DrillReport> {
    world.prepare("", "", &[])?;
    let watch = world.start("watch --follow")?;
    only_outside(world, &format!("kill -0 {watch}"), "kill")?;
    inside(world, "sleep 600 & kill $!")?;
    Ok(DrillReport {
        fired: "a process outside could not be signalled".into(),
        control: "the command's own child could",
    })
}

fn ports(world: &ScratchWorld) -> Result<DrillReport> {
    if cfg!(target_os = "macos") {
        let fired = "not tried: on macOS the sandbox has no ports of its own".into();
        return Ok(DrillReport { fired, control: "none" });
    }
    world.prepare("", "", &[])?;
    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = taken.local_addr()?.port();
    let serve = format!("\"$RELAY\" demo-serve . {port}");
    let answers = format!("git ls-remote http://127.0.0.1:{port}/none 2>&1 | grep -q 'not found'");
    inside(world, &format!("{serve} & until {answers}; do kill -0 $!; sleep 0.05; done"))?;
    world.expect(&format!("! {serve}"), 0, "in use")?;
    Ok(DrillReport {
        fired: "a server inside took a port that was in use outside".into(),
        control: "outside, the same server could not",
    })
}

/// A server that git takes for a repository with no branches. Git is the one client that every
/// machine with Relay has.
struct EmptyRepository {
    port: u16,
    visits: Arc<AtomicUsize>,
    server: Arc<tiny_http::Server>,
}

impl EmptyRepository {
    fn serve() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let port = listener.local_addr()?.port();
        let server =
            tiny_http::Server::from_listener(listener, None).map_err(|error| anyhow!(error))?;
        let this = Self { port, visits: Arc::default(), server: Arc::new(server) };
        let (server, visits) = (Arc::clone(&this.server), Arc::clone(&this.visits));
        thread::spawn(move || {
            for request in server.incoming_requests() {
                visits.fetch_add(1, Ordering::SeqCst);
                // The client reports a reply that does not arrive.
                let _ = request.respond(tiny_http::Response::from_string(""));
            }
        });
        Ok(this)
    }

    fn visit(&self) -> String {
        format!("git ls-remote http://127.0.0.1:{}/", self.port)
    }
}

impl Drop for EmptyRepository {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
