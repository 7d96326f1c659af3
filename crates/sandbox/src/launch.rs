//! The launcher: it stays outside, runs the proxy, and starts the command in the sandbox.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::UnixListener;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use hyper_util::client::proxy::matcher::Matcher;
use relay_config::HostRule;
use relay_snapshot::disk;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::proxy::Proxy;
use crate::view::{self, Access, Place, Rule};
use crate::{Policy, bridge, bubblewrap, login, packages, policy, seatbelt};

/// The launcher's exit code when the sandbox could not be set up.
pub const CANNOT_START: i32 = 125;

pub(crate) const FORWARDED_SIGNALS: [i32; 3] = [SIGINT, SIGTERM, SIGHUP];
pub(crate) const PROXY_SOCKET: &str = "proxy";
pub(crate) const SIGNALS_SOCKET: &str = "signals";
pub(crate) const VISITORS_SOCKET: &str = "visitors";

const SCRATCH_PREFIX: &str = "relay-sandbox-";
/// They name the owner's proxy, with its password, or sockets and folders that are not inside.
const LEFT_OUTSIDE: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy \
    npm_config_proxy npm_config_https_proxy SSH_AUTH_SOCK DBUS_SESSION_BUS_ADDRESS DISPLAY \
    XDG_RUNTIME_DIR XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME GIT_CONFIG_GLOBAL RELAY_HOME";

/// Whether a sandbox can be made here. It says what was found, or how to get one.
pub fn check() -> Result<String> {
    let (name, advice, mut command) = if cfg!(target_os = "macos") {
        let mut command = Command::new(seatbelt::PROGRAM);
        command.args(["-p", "(version 1)(allow default)"]);
        ("Seatbelt", "run Relay outside any other sandbox", command)
    } else {
        let mut command = Command::new("bwrap");
        command.args(["--ro-bind", "/", "/"]).args(bubblewrap::ISOLATION);
        ("bubblewrap", bubblewrap::INSTALL, command)
    };
    match command.args(["/bin/sh", "-c", ":"]).stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => Ok(format!("{name} works")),
        Ok(output) => {
            let said = String::from_utf8_lossy(&output.stderr);
            bail!("the sandbox does not work here ({}); {advice}", said.trim())
        }
        Err(_) => bail!("there is no sandbox here, since {name} is not on PATH; {advice}"),
    }
}

/// Runs `command` in the current folder, under the policy that [`Policy::wrap`] passed. Gives its
/// exit code.
pub fn launch(command: &[OsString]) -> Result<i32> {
    let policy = env::var(policy::VARIABLE).context("use `relay sandbox -- COMMAND`")?;
    let policy: Policy = serde_json::from_str(&policy)?;
    let signals = Signals::new(FORWARDED_SIGNALS)?;
    let home = env::home_dir().context("the sandbox needs HOME to be set")?;
    let (dir, relay) = (env::current_dir()?, env::current_exe()?);
    let program = command.first().and_then(relay_process::which);
    let place = Place { dir: &dir, home: &home, program: program.as_deref(), relay: &relay };
    let mut hosts = [policy.hosts.clone(), packages::registries(&home)].concat();
    hosts.extend(policy.login.iter().flat_map(|login| login.hosts(&home)));
    let mut local_ports: Vec<u16> = hosts.iter().filter_map(HostRule::local_port).collect();
    local_ports.sort_unstable();
    local_ports.dedup();
    let scratch = Scratch::make()?;
    view::furnish(&policy, &home, &scratch.home())?;
    let launch = Launch {
        rules: view::rules(&policy, &place)?,
        proxy: Arc::new(Proxy::new(hosts, Matcher::from_env())),
        policy: &policy,
        place: &place,
        scratch: &scratch,
        local_ports,
    };
    let mut sandbox =
        if cfg!(target_os = "macos") { launch.seatbelt()? } else { launch.bubblewrap(signals)? };
    Ok(exit_code(sandbox.args(command).status().context("cannot start the sandbox")?))
}

struct Launch<'a> {
    policy: &'a Policy,
    place: &'a Place<'a>,
    scratch: &'a Scratch,
    rules: Vec<Rule>,
    proxy: Arc<Proxy>,
    /// The ports of this machine that are allowed.
    local_ports: Vec<u16>,
}

impl Launch<'_> {
    /// Starts listening for the helper, and gives all of the command line before the command.
    fn bubblewrap(self, mut signals: Signals) -> Result<Command> {
        let Place { dir, home, relay, .. } = *self.place;
        let Some(bwrap) = relay_process::which("bwrap") else {
            bail!("bubblewrap is not on PATH; {}", bubblewrap::INSTALL)
        };
        let listen = |name| UnixListener::bind(self.scratch.sockets().join(name));
        let (clients, proxy) = (listen(PROXY_SOCKET)?, Arc::clone(&self.proxy));
        bridge::serve(move || Ok(clients.accept()?.0), move |client| proxy.handle(client));
        let helper = listen(SIGNALS_SOCKET)?;
        thread::spawn(move || -> std::io::Result<()> {
            let mut helper = helper.accept()?.0;
            signals.forever().try_for_each(|signal| helper.write_all(&[signal as u8]))
        });
        if let Some(port) = port().filter(|_| self.policy.serves) {
            bridge::admit_visitors(port, listen(VISITORS_SOCKET)?)
                .with_context(|| format!("cannot listen on port {port}"))?;
        }
        let agents_folder = self.policy.login.and_then(|login| login.folder(home));
        let own_folders = Vec::from_iter(agents_folder.map(|folder| folder.path));
        // A signal would end bubblewrap, and with it the command, before that could act on it.
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "trap '' INT TERM HUP; exec \"$@\"", "sh"]).arg(bwrap).process_group(0);
        command.args(bubblewrap::arguments(&self.rules, self.scratch, home, &own_folders, dir));
        command.arg(relay).arg(crate::HELPER_COMMAND);
        command.args(self.local_ports.iter().map(|port| format!("--port={port}"))).arg("--");
        self.set_variables(&mut command, Path::new("/tmp"));
        Ok(command)
    }

    /// The command stays in the launcher's process group, and so gets its signals itself.
    fn seatbelt(mut self) -> Result<Command> {
        let (clients, proxy) =
            (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, Arc::clone(&self.proxy));
        let proxy_port = clients.local_addr()?.port();
        bridge::serve(move || Ok(clients.accept()?.0), move |client| proxy.handle(client));
        self.local_ports.extend([proxy_port].into_iter().chain(port()));
        let (home, tmp) = (self.scratch.home(), self.scratch.tmp());
        // Nothing can be mounted, so the new home folder has links to what is let in.
        for rule in self.rules.iter().filter(|rule| rule.access != Access::Hidden) {
            if let Ok(below_home) = rule.path.strip_prefix(self.place.home) {
                let link = home.join(below_home);
                fs::create_dir_all(link.parent().unwrap_or(&home))?;
                // It is there already if a folder above it is let in.
                let _ = std::os::unix::fs::symlink(&rule.path, link);
            }
        }
        self.rules
            .extend([&home, &tmp].map(|path| Rule { path: path.clone(), access: Access::Write }));
        let mut command = Command::new(seatbelt::PROGRAM);
        command.arg("-p").arg(seatbelt::profile(&self.rules, &self.local_ports));
        self.set_variables(&mut command, &tmp);
        command.env("HOME", home).envs(proxy_variables(proxy_port));
        Ok(command)
    }

    fn set_variables(&self, command: &mut Command, tmp: &Path) {
        for name in LEFT_OUTSIDE.split_whitespace().chain([policy::VARIABLE]) {
            command.env_remove(name);
        }
        let cache = self.policy.cache.clone().unwrap_or_else(|| tmp.join("cache"));
        command.env("TMPDIR", tmp).envs(packages::cache_variables(&cache)).envs(login::QUIET);
        let browsers = self.place.home.join(".cache/ms-playwright");
        if browsers.is_dir() && env::var_os("PLAYWRIGHT_BROWSERS_PATH").is_none() {
            command.env("PLAYWRIGHT_BROWSERS_PATH", browsers);
        }
    }
}

/// What sends each tool to the proxy on `port`. The sandbox's own loopback is reached directly.
pub(crate) fn proxy_variables(port: u16) -> Vec<(&'static str, String)> {
    let address = format!("http://127.0.0.1:{port}");
    let for_java = |name| {
        let own = env::var(name).unwrap_or_default();
        (name, format!("{own} -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort={port}"))
    };
    let mut variables =
        vec![("NODE_USE_ENV_PROXY", "1".into()), for_java("MAVEN_OPTS"), for_java("GRADLE_OPTS")];
    let names = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "YARN_HTTPS_PROXY"];
    variables.extend(names.map(|name| (name, address.clone())));
    variables.extend(["NO_PROXY", "no_proxy"].map(|name| (name, "localhost,127.0.0.1,::1".into())));
    variables
}

/// The command's `$PORT`.
pub(crate) fn port() -> Option<u16> {
    env::var("PORT").ok()?.parse().ok()
}

/// As a shell gives it.
pub(crate) fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}

/// The command's home folder, its temporary folder and the sockets. Dropping it removes them.
pub(crate) struct Scratch(PathBuf);

impl Scratch {
    /// Those of launchers that were killed are removed on the way.
    fn make() -> Result<Self> {
        // A socket's whole path may have only about 100 bytes, so `$TMPDIR` may be too deep.
        let parent = relay_process::shared_dir()?;
        for entry in fs::read_dir(&parent)?.flatten() {
            let name = entry.file_name();
            let pid =
                name.to_str().and_then(|name| name.strip_prefix(SCRATCH_PREFIX)?.parse().ok());
            if pid.is_some_and(|pid| pid == std::process::id() || !relay_process::is_alive(pid)) {
                // The next launcher tries again.
                let _ = disk::remove(&entry.path());
            }
        }
        let path = parent.join(format!("{SCRATCH_PREFIX}{}", std::process::id()));
        ensure!(!path.exists(), "cannot clear {}; remove it", path.display());
        let scratch = Self(path);
        for folder in [scratch.0.clone(), scratch.home(), scratch.tmp(), scratch.sockets()] {
            DirBuilder::new()
                .mode(0o700)
                .create(&folder)
                .with_context(|| disk::unwritable(&folder))?;
        }
        Ok(scratch)
    }

    pub fn home(&self) -> PathBuf {
        self.0.join("home")
    }

    pub fn tmp(&self) -> PathBuf {
        self.0.join("tmp")
    }

    pub fn sockets(&self) -> PathBuf {
        self.0.join("sockets")
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // The next launcher tries again.
        let _ = disk::remove(&self.0);
    }
}
