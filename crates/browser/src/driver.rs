//! A ChromeDriver of Relay's own: finding it, starting it, and leaving nothing of it behind.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use relay_process::{Background, Lock, Marker, Spec, which};
use tempfile::TempDir;

use crate::session::{START_LIMIT, TICK};
use crate::visit::unwritable;
use crate::{Settings, Unavailable, install, one_line};

pub(crate) const BROWSERS: [&str; 7] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
];
const DRIVERS: [&str; 3] =
    ["chromedriver", "/opt/homebrew/bin/chromedriver", "/usr/local/bin/chromedriver"];
const PORT_RETRIES: u32 = 3;
const SCRATCH_PREFIX: &str = "relay-browser-";

/// The running driver. Its fields drop in this order: the processes, then their files.
pub struct Driver {
    process: Background,
    marker: Marker,
    _scratch: TempDir,
    _in_use: Lock,
}

impl Driver {
    /// Starts it on a port of its own choosing, and gives its address.
    pub fn start(
        settings: &Settings,
        marker: &Marker,
        stop: &AtomicBool,
    ) -> Result<(Self, String), Unavailable> {
        // It picks a port that is free for IPv6, and gives up if that one is taken for IPv4.
        for _ in 0..PORT_RETRIES {
            match Self::start_once(settings, marker, stop) {
                Err(error) if error.to_string().contains("port not available") => {}
                started => return started,
            }
        }
        Self::start_once(settings, marker, stop)
    }

    fn start_once(
        settings: &Settings,
        marker: &Marker,
        stop: &AtomicBool,
    ) -> Result<(Self, String), Unavailable> {
        let program = find("ChromeDriver", settings.driver.as_deref(), &DRIVERS)?;
        let failed = |cause: String| {
            Unavailable::new(format!("ChromeDriver did not start: {cause}"), &install::advice())
        };
        let (scratch, in_use) = scratch()?;
        let marker =
            marker.child(&scratch.path().file_name().unwrap_or_default().to_string_lossy());
        let mut spec = Spec::program(program, ["--port=0"], scratch.path(), &marker, Duration::MAX);
        // `XDG_CONFIG_HOME` keeps crash reports out of the owner's own browser profile.
        spec.env =
            ["TMPDIR", "XDG_CONFIG_HOME"].map(|name| (name.into(), scratch.path().into())).into();
        spec.end_with_parent = true;
        let process = Background::start(&spec).map_err(|error| failed(format!("{error:#}")))?;
        let driver = Self { process, marker, _scratch: scratch, _in_use: in_use };
        let start = Instant::now();
        while !stop.load(Ordering::Relaxed) {
            let end = driver.process.exited();
            let said = driver.process.tail();
            if let Some(end) = end {
                return Err(failed(format!("it {end}: {}", one_line(&said, 400))));
            } else if let Some(port) = port(&said) {
                return Ok((driver, format!("http://127.0.0.1:{port}/")));
            } else if start.elapsed() > START_LIMIT {
                return Err(failed(format!(
                    "it named no port in {START_LIMIT:?}: {}",
                    one_line(&said, 400)
                )));
            }
            thread::sleep((start.elapsed() / 10).clamp(TICK / 10, TICK));
        }
        Err(Unavailable::Cancelled)
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // The profile is thrown away, so there is nothing to gain from an orderly exit.
        self.marker.alive().into_iter().for_each(relay_process::kill);
    }
}

pub fn find_browser(settings: &Settings) -> Result<PathBuf, Unavailable> {
    find("Chromium", settings.browser.as_deref(), &BROWSERS)
}

fn find(what: &str, chosen: Option<&Path>, usual: &[&str]) -> Result<PathBuf, Unavailable> {
    match chosen {
        Some(path) => which(path).ok_or_else(|| {
            Unavailable::new(
                format!("{what} is not at {}", path.display()),
                "correct that path in the settings",
            )
        }),
        None => usual
            .iter()
            .find_map(which)
            .ok_or_else(|| Unavailable::new(format!("{what} is not on PATH"), &install::advice())),
    }
}

fn port(output: &str) -> Option<u16> {
    output.split_once("successfully on port ")?.1.split_once('.')?.0.parse().ok()
}

/// A private temporary folder, locked while in use. Those that a killed Relay left are removed on
/// the way.
fn scratch() -> Result<(TempDir, Lock), Unavailable> {
    // Chromium puts a socket in there, and a socket's whole path has about 100 bytes.
    let parent = Some(env::temp_dir())
        .filter(|dir| dir.as_os_str().len() <= 32)
        .unwrap_or_else(|| "/tmp".into());
    for entry in fs::read_dir(&parent).into_iter().flatten().flatten() {
        let ours = entry.file_name().to_string_lossy().starts_with(SCRATCH_PREFIX);
        let dir = entry.path();
        if ours && dir.join("locked").exists() && !Lock::is_held(dir.join("lock")) {
            // The next start of a browser tries again.
            let _ = fs::remove_dir_all(dir);
        }
    }
    let make = || {
        let dir = tempfile::Builder::new().prefix(SCRATCH_PREFIX).tempdir_in(&parent)?;
        let lock = Lock::take(dir.path().join("lock")).map_err(std::io::Error::other)?;
        // Until this exists, a free lock does not mean that the folder was abandoned.
        fs::write(dir.path().join("locked"), "")?;
        Ok((dir, lock))
    };
    make().map_err(|error| unwritable(&parent, &error))
}
