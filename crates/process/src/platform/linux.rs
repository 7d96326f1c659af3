//! Linux, where nearly everything is read from `/proc`.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use super::Process;

pub const AWAKE_CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;
pub const STATE_DIR: &str = ".local/state";
pub const CONFIG_DIR: &str = ".config";
/// Whether [`is_being_written`] can tell.
pub const SEES_WRITERS: bool = true;
pub const SERVICE_MANAGER: &str = "systemd";
pub const STAY_AWAKE: (&str, &[&str]) =
    ("systemd-inhibit", &["--what=idle:sleep", "--who=Relay", "--why=Agents are at work"]);

pub fn pids() -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// `/proc/PID/stat` from its third field on. The second is a name that may hold spaces and brackets.
struct Stat(String);

impl Stat {
    fn read(pid: u32) -> Option<Self> {
        let bytes = fs::read(format!("/proc/{pid}/stat")).ok()?;
        Some(Self(String::from_utf8_lossy(&bytes).rsplit_once(") ")?.1.to_owned()))
    }

    /// The field with this number in proc_pid_stat(5).
    fn field<T: std::str::FromStr>(&self, number: usize) -> Option<T> {
        self.0.split(' ').nth(number - 3)?.parse().ok()
    }
}

pub fn process(pid: u32) -> Option<Process> {
    let stat = Stat::read(pid)?;
    // A process shows as a zombie while its other threads still hold its ports and locks.
    let zombie = stat.0.starts_with(['Z', 'X']) && stat.field::<u32>(20)? <= 1;
    Some(Process { pid, parent: stat.field(4)?, group: stat.field(5)?, started: stat.field(22)?, zombie })
}

/// The environment that the process was started with, as NUL-separated entries.
pub fn environment(pid: u32) -> Option<Vec<u8>> {
    // It reads as empty in the middle of an exec, so an empty answer has to be borne out by the process's layout.
    for _ in 0..200 {
        let entries = read_at_once(&format!("/proc/{pid}/environ"))?;
        if !entries.is_empty() {
            return Some(entries);
        }
        let stat = Stat::read(pid)?;
        let [memory, code, start, end] = [23, 26, 50, 51].map(|number| stat.field::<u64>(number).unwrap_or(0));
        if memory == 0 || code != 0 && start == end {
            return None;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    None
}

/// Reads a file with one system call. An exec between two calls would cut an environment short without a sign.
fn read_at_once(path: &str) -> Option<Vec<u8>> {
    let mut room = 16 * 1024;
    loop {
        let mut file = fs::File::open(path).ok()?;
        let mut bytes = vec![0; room];
        let length = file.read(&mut bytes).ok()?;
        if length < room {
            bytes.truncate(length);
            return Some(bytes);
        }
        room *= 8;
    }
}

pub fn become_subreaper() {
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Changes with each boot. Empty if the system will not say.
pub fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
}

/// Whether a process that we may look at has the file open for writing. Always false on macOS.
pub fn is_being_written(path: impl AsRef<Path>) -> bool {
    let Ok(path) = path.as_ref().canonicalize() else { return false };
    let mut open =
        pids().into_iter().filter_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).ok()).flatten().flatten();
    // The mode of each link says how its descriptor was opened.
    open.any(|fd| {
        fs::read_link(fd.path()).is_ok_and(|target| target == path)
            && fd.metadata().is_ok_and(|link| link.permissions().mode() & 0o200 != 0)
    })
}
