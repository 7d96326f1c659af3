//! The first program inside bubblewrap. It passes ports and signals on, and runs the command.

use std::ffi::OsString;
use std::io::Read;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::bridge::{self, splice};
use crate::bubblewrap::SOCKETS;
use crate::launch::{self, FORWARDED_SIGNALS, PROXY_SOCKET, SIGNALS_SOCKET, VISITORS_SOCKET};
use crate::proxy::open_tunnel;

/// Runs `command`, and gives its exit code. Each of `local_ports` leads to that port of the machine.
pub fn run_inside(local_ports: &[u16], command: &[OsString]) -> Result<i32> {
    let sockets = Path::new(SOCKETS);
    // These are ignored so far. Once they have a handler, the command starts with their defaults.
    for signal in FORWARDED_SIGNALS {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    let mut signals = UnixStream::connect(sockets.join(SIGNALS_SOCKET))?;
    for port in local_ports {
        forward(*port).with_context(|| {
            format!("cannot pass on localhost:{port} of `sandbox.allow`; use a port above 1023")
        })?;
    }
    let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let proxy_port = proxy.local_addr()?.port();
    bridge::serve(
        move || Ok(proxy.accept()?.0),
        move |client| splice(client, UnixStream::connect(sockets.join(PROXY_SOCKET))?),
    );
    if let Some(port) = launch::port().filter(|_| sockets.join(VISITORS_SOCKET).exists()) {
        bridge::receive_visitors(port, &sockets.join(VISITORS_SOCKET));
    }
    let (program, arguments) = command.split_first().context("there is no command to run")?;
    let mut command = Command::new(program);
    command.args(arguments).envs(launch::proxy_variables(proxy_port)).process_group(0);
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) => {
            eprintln!(
                "relay: cannot start {} in the sandbox: {error}. If it is installed, add its folder \
                 to `sandbox.read` in relay.yaml.",
                program.display()
            );
            return Ok(127);
        }
    };
    let group = Pid::from_child(&child);
    thread::spawn(move || {
        let mut number = [0];
        while signals.read_exact(&mut number).is_ok() {
            if let Some(signal) = Signal::from_named_raw(number[0].into()) {
                // The command may just have ended.
                let _ = kill_process_group(group, signal);
            }
        }
    });
    Ok(launch::exit_code(child.wait()?))
}

/// Listens on `port` inside, and takes each connection through the proxy to that port outside.
fn forward(port: u16) -> std::io::Result<()> {
    let listen = |address: IpAddr| {
        let listener = TcpListener::bind((address, port))?;
        bridge::serve(
            move || Ok(listener.accept()?.0),
            move |client| {
                let mut proxy = UnixStream::connect(Path::new(SOCKETS).join(PROXY_SOCKET))?;
                open_tunnel(&mut proxy, &format!("localhost:{port}"), "")?;
                splice(client, proxy)
            },
        );
        Ok(())
    };
    // The machine may have no IPv6.
    let _ = listen(Ipv6Addr::LOCALHOST.into());
    listen(Ipv4Addr::LOCALHOST.into())
}
