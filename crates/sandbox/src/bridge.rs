//! Carries bytes between two connections, and a served port out of the sandbox.
//!
//! The launcher never connects to a socket that the command could have made. To reach a server
//! inside, it uses a connection that the helper has opened and keeps ready.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::thread;

/// A TCP connection or a Unix one.
pub(crate) trait Connection: Read + Write + Send + Sized + 'static {
    fn duplicate(&self) -> io::Result<Self>;
    fn close(&self, how: Shutdown) -> io::Result<()>;
}

impl Connection for TcpStream {
    fn duplicate(&self) -> io::Result<Self> {
        // Small writes must not wait for more, or each request would cost 40 ms.
        self.set_nodelay(true)?;
        self.try_clone()
    }

    fn close(&self, how: Shutdown) -> io::Result<()> {
        self.shutdown(how)
    }
}

impl Connection for UnixStream {
    fn duplicate(&self) -> io::Result<Self> {
        self.try_clone()
    }

    fn close(&self, how: Shutdown) -> io::Result<()> {
        self.shutdown(how)
    }
}

/// Copies in both directions until both have ended.
pub(crate) fn splice(one: impl Connection, other: impl Connection) -> io::Result<()> {
    let (from, to) = (one.duplicate()?, other.duplicate()?);
    let outward = thread::spawn(move || pump(from, to));
    pump(other, one);
    // That thread only copies, and has nothing to report.
    let _ = outward.join();
    Ok(())
}

fn pump(mut from: impl Connection, mut to: impl Connection) {
    let how = if io::copy(&mut from, &mut to).is_ok() { Shutdown::Write } else { Shutdown::Both };
    // The other side may have gone already.
    let _ = to.close(how);
}

/// Handles each connection on a thread of its own, for as long as the process lives. A connection
/// that fails is closed, and its client reports that.
pub(crate) fn serve<C: Connection>(
    mut accept: impl FnMut() -> io::Result<C> + Send + 'static,
    handle: impl Fn(C) -> io::Result<()> + Clone + Send + 'static,
) {
    thread::spawn(move || {
        loop {
            let Ok(connection) = accept() else {
                // Too many files are open. Some will close.
                thread::sleep(std::time::Duration::from_millis(25));
                continue;
            };
            let handle = handle.clone();
            thread::spawn(move || handle(connection));
        }
    });
}

/// Outside: hands each visitor of `port` to the helper's next ready connection.
pub(crate) fn admit_visitors(port: u16, helper: UnixListener) -> io::Result<()> {
    let visitors = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    let helper = std::sync::Arc::new(helper);
    serve(
        move || Ok(visitors.accept()?.0),
        move |visitor| {
            let mut inward = helper.accept()?.0;
            inward.write_all(b".")?;
            splice(visitor, inward)
        },
    );
    Ok(())
}

/// Inside: keeps one connection ready, and joins it to the server when a visitor comes.
pub(crate) fn receive_visitors(port: u16, launcher: &Path) {
    let launcher = launcher.to_owned();
    let next_visitor = move || {
        let mut ready = UnixStream::connect(&launcher)?;
        ready.read_exact(&mut [0])?;
        Ok(ready)
    };
    let server: [SocketAddr; 2] =
        [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
    serve(next_visitor, move |visitor| splice(visitor, TcpStream::connect(&server[..])?));
}
