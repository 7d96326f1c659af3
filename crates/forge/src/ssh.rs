//! Asks ssh which host a name in the owner's SSH settings stands for.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use relay_process::{Marker, Spec, Stream};

/// `ssh -G` only reads files, so it is quick unless a `Match exec` line hangs.
const TIMEOUT: Duration = Duration::from_secs(2);

/// The `HostName` of `alias`. `None` if ssh cannot say. No connection is made.
pub(crate) fn host_name(alias: &str) -> Option<String> {
    let mut args = vec!["-G".to_owned()];
    // Relay finds the owner's files through HOME, which ssh by itself ignores.
    let settings = std::env::home_dir().map(|home| home.join(".ssh/config"));
    if let Some(file) = settings.filter(|file| file.is_file()) {
        args.extend(["-F".to_owned(), file.display().to_string()]);
    }
    args.extend(["--".to_owned(), alias.to_owned()]);
    let marker = Marker::new("ssh", &std::process::id().to_string());
    let spec = Spec::program("ssh", args, Path::new("/"), &marker, TIMEOUT);
    let mut host = None;
    let finished = relay_process::run_lines(&spec, &|| false, &mut |stream, line| {
        if let (Stream::Stdout, Some(name)) = (stream, line.strip_prefix("hostname ")) {
            host = Some(name.trim().to_lowercase());
        }
        ControlFlow::Continue(())
    });
    host.filter(|_| finished.is_ok_and(|finished| finished.ok()))
}
