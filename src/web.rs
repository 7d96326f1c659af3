//! `relay web`: a live page on which the owner reads and decides. It needs no role to be alive.
//!
//! `access.rs` says who may ask, `routes.rs` answers, and `pages.rs` and `forms.rs` add to the views
//! that the page shares with the digest.

mod access;
mod forms;
mod pages;
mod routes;

use std::net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use relay_process::Lock;
use relay_project::Project;
use relay_role::Signals;

use self::access::Access;
use crate::exit::{Exit, Usage};
use crate::say;

/// How many requests are answered at once.
const WORKERS: usize = 4;
/// How old the last fetch may be while someone is looking.
const FRESH: Duration = Duration::from_secs(15);
const FETCH_LIMIT: Duration = Duration::from_secs(20);
const TICK: Duration = Duration::from_millis(200);

const NO_SANDBOX: &str = "The sandbox is off, so agents run as you. One could read this page's \
    secret and approve its own work. Set `sandbox: true` in relay.yaml to keep them out.";

#[derive(Debug, Args)]
pub(crate) struct WebArgs {
    #[command(flatten)]
    reach: Reach,
    /// Make a new secret, so that the old address stops working
    #[arg(long)]
    new_secret: bool,
}

/// From where the page can be reached.
#[derive(Debug, Args)]
pub(crate) struct Reach {
    /// Serve it on this address of a private network; by default on loopback
    #[arg(long, value_name = "ADDRESS[:PORT]")]
    listen: Option<String>,
    /// Also answer to this name, such as the machine's on Tailscale
    #[arg(long, value_name = "NAME")]
    host: Vec<String>,
}

/// What the requests share.
struct Site {
    access: Access,
    project: Mutex<Project>,
    /// Whether anyone has looked since the last fetch.
    is_watched: AtomicBool,
    /// Why the last fetch failed, if it did.
    unreachable: Mutex<Option<String>>,
}

pub(crate) fn web(project: Project, args: &WebArgs) -> Exit {
    let signals = Signals::catch()?;
    let home = project.home.clone();
    let wanted = args.reach.address().usage()?;
    let Some(_lock) = Lock::try_take(home.lock("web"))? else {
        return already_served(&project, args);
    };
    let listener = bind(&project, wanted).usage()?;
    let address = listener.local_addr()?;
    require_closed_to_builds(&project, address).usage()?;
    let access = Access::new(&project, address, args.reach.names(), args.new_secret)?;
    home.set_page_address(&access.origin())?;
    let server =
        tiny_http::Server::from_listener(listener, None).map_err(|error| anyhow!(error))?;
    let unreachable =
        relay_status::fetch_within(&project, FRESH, FETCH_LIMIT, &|| signals.ending());
    say(&format!("Relay's page is at\n\n  {}\n", access::address_with_secret(&home)?))?;
    say("\nWhoever has that address can decide for you. Ctrl-C stops the page, and nothing else.")?;
    if !project.config.sandbox.is_on() {
        say(&format!("warning: {NO_SANDBOX}"))?;
    }
    let site = Site {
        access,
        project: Mutex::new(project),
        is_watched: AtomicBool::new(false),
        unreachable: Mutex::new(unreachable),
    };
    thread::scope(|scope| {
        for _ in 0..WORKERS {
            scope.spawn(|| {
                while !signals.ending() {
                    // A failed connection is the client's to try again.
                    if let Ok(Some(request)) = server.recv_timeout(TICK) {
                        routes::answer(&site, request);
                    }
                }
            });
        }
        while !signals.ending() {
            site.fetch_if_watched(&signals);
            signals.park(Duration::from_secs(1));
        }
    });
    Ok(signals.exit_code().unwrap_or_default())
}

fn already_served(project: &Project, args: &WebArgs) -> Exit {
    if args.reach.is_set() || args.new_secret {
        let pid = Lock::holder(project.home.lock("web")).unwrap_or_default();
        return Err(anyhow!("process {pid} is serving the page already\nhint: stop that first"))
            .usage();
    }
    say(&format!("Relay's page is already at\n\n  {}", access::address_with_secret(&project.home)?))
}

/// With no port asked for, the last one is tried first, so that a bookmark keeps working.
fn bind(project: &Project, wanted: SocketAddr) -> Result<TcpListener> {
    let last = project.home.page_address().and_then(|it| it.rsplit(':').next()?.parse().ok());
    let again = last.filter(|_| wanted.port() == 0).map(|port| SocketAddr::new(wanted.ip(), port));
    let addresses: Vec<SocketAddr> = again.into_iter().chain([wanted]).collect();
    TcpListener::bind(&addresses[..]).with_context(|| {
        format!("cannot listen on {wanted}; it must be this machine's address, with a free port")
    })
}

fn require_closed_to_builds(project: &Project, address: SocketAddr) -> Result<()> {
    let mut rules = project.config.sandbox.allow.iter();
    let rule = rules.find(|rule| rule.covers(&address.ip().to_string(), address.port()));
    rule.map_or(Ok(()), |rule| {
        Err(anyhow!("`sandbox.allow` lets builds reach {rule}\nhint: give the page another port with --listen"))
    })
}

impl Reach {
    pub fn is_set(&self) -> bool {
        self.listen.is_some() || !self.host.is_empty()
    }

    /// The same flags for another run of `relay web`, once they are known to be good.
    pub fn flags(&self, project: &Project) -> Result<Vec<String>> {
        require_closed_to_builds(project, self.address()?)?;
        let listen = self.listen.iter().map(|address| format!("--listen={address}"));
        Ok(listen.chain(self.host.iter().map(|name| format!("--host={name}"))).collect())
    }

    /// Port 0 stands for any.
    fn address(&self) -> Result<SocketAddr> {
        let Some(text) = &self.listen else { return Ok((Ipv4Addr::LOCALHOST, 0).into()) };
        let found = text.to_socket_addrs().or_else(|_| (text.as_str(), 0).to_socket_addrs());
        let hint = "hint: name this machine's address on a private network, such as `tailscale ip -4` prints";
        let address = found.ok().and_then(|mut all| all.next());
        let address = address.with_context(|| format!("--listen {text} is no address\n{hint}"))?;
        ensure!(
            !address.ip().is_unspecified() && !relay_sandbox::is_public(address.ip()),
            "--listen {text} could open the page to the internet, and it has no encryption\n{hint}"
        );
        Ok(address)
    }

    /// The names that it answers to besides its address, the preferred one first.
    fn names(&self) -> Vec<String> {
        let listen = self.listen.as_deref().and_then(access::host_name);
        let listen = listen.filter(|name| name.starts_with(char::is_alphabetic));
        self.host.iter().filter_map(|name| access::host_name(name)).chain(listen).collect()
    }
}

impl Site {
    /// The project as its settings now are. If they cannot be read, it is as they last were, so that
    /// the page can still halt it, and the second value says why.
    fn project(&self) -> (Project, Option<String>) {
        let mut project = self.project.lock().unwrap_or_else(PoisonError::into_inner);
        let fault = project.reopen().map(|now| *project = now).err();
        (project.clone(), fault.map(|error| project.redact(&format!("{error:#}"))))
    }

    fn note_request(&self) {
        self.is_watched.store(true, Ordering::Relaxed);
    }

    fn unreachable(&self) -> Option<String> {
        self.unreachable.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// A page that nobody has open costs the remote nothing.
    fn fetch_if_watched(&self, signals: &Signals) {
        if !self.is_watched.swap(false, Ordering::Relaxed) {
            return;
        }
        let (project, _) = self.project();
        let fresh = project.config.poll.min(FRESH);
        let fault = relay_status::fetch_within(&project, fresh, FETCH_LIMIT, &|| signals.ending());
        let has_failed = fault.is_some();
        *self.unreachable.lock().unwrap_or_else(PoisonError::into_inner) = fault;
        if has_failed {
            signals.park(fresh);
        }
    }
}
