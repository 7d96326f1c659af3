//! Linux, where nearly everything is read from `/proc`.

use std::collections::HashSet;
use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use super::Process;

pub const AWAKE_CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;
pub const FORMER_STATE_DIR: Option<&str> = None;
/// Whether the host name can change when the machine joins another network.
pub const NETWORK_NAMES_HOST: bool = false;
/// Whether a process other than the first can become the parent of orphans.
pub const HAS_SUBREAPERS: bool = true;
pub const CONFIG_DIR: &str = ".config";
/// Whether [`crate::is_being_written`] can tell.
pub const SEES_WRITERS: bool = true;
pub const SERVICE_MANAGER: &str = "systemd";
pub const STAY_AWAKE: (&str, &[&str]) =
    ("systemd-inhibit", &["--what=idle:sleep", "--who=Relay", "--why=Agents are at work"]);

/// Every process but the kernel's own threads, which on many machines are most of them.
pub fn pids() -> Vec<u32> {
    let kernel_threads = kernel_threads();
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|pid| !kernel_threads.contains(pid)).collect()
}

/// The children of process 2, if that is the kernel's. In a container it is an ordinary process.
fn kernel_threads() -> HashSet<u32> {
    const PF_KTHREAD: u32 = 0x0020_0000;
    static IS_THE_KERNELS: LazyLock<bool> = LazyLock::new(|| {
        let flags = Stat::read(2).and_then(|stat| stat.field::<u32>(9));
        flags.is_some_and(|flags| flags & PF_KTHREAD != 0)
    });
    let children = IS_THE_KERNELS.then(|| fs::read_to_string("/proc/2/task/2/children").ok());
    children
        .flatten()
        .unwrap_or_default()
        .split_whitespace()
        .filter_map(|pid| pid.parse().ok())
        .collect()
}

/// `/proc/PID/stat`.
struct Stat {
    /// The second field, which may hold spaces and brackets.
    name: String,
    /// The fields from the third on.
    rest: String,
}

impl Stat {
    fn read(pid: u32) -> Option<Self> {
        let bytes = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let (name, rest) = text.split_once(" (")?.1.rsplit_once(") ")?;
        Some(Self { name: name.into(), rest: rest.into() })
    }

    /// The field with this number in proc_pid_stat(5).
    fn field<T: std::str::FromStr>(&self, number: usize) -> Option<T> {
        self.rest.split(' ').nth(number - 3)?.parse().ok()
    }
}

pub fn process(pid: u32) -> Option<Process> {
    let stat = Stat::read(pid)?;
    // A process shows as a zombie while its other threads still hold its ports and locks.
    let zombie = stat.rest.starts_with(['Z', 'X']) && stat.field::<u32>(20)? <= 1;
    Some(Process {
        pid,
        parent: stat.field(4)?,
        group: stat.field(5)?,
        started: stat.field(22)?,
        has_terminal: stat.field::<i64>(7)? != 0,
        name: stat.name,
        zombie,
    })
}

pub fn working_dir(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

/// The bytes that the process has read and written, in files, pipes and sockets.
pub fn traffic(pid: u32) -> Option<u64> {
    let counters = fs::read_to_string(format!("/proc/{pid}/io")).ok()?;
    let counter =
        |name: &str| counters.lines().find_map(|line| line.strip_prefix(name)?.parse::<u64>().ok());
    Some(counter("rchar: ")? + counter("wchar: ")?)
}

/// Tells this machine from others, whatever its name. Empty if the system will not say.
pub fn hardware_id() -> String {
    fs::read_to_string("/etc/machine-id").unwrap_or_default().trim().to_owned()
}

/// The environment that the process was started with, as NUL-separated entries.
pub fn environment(pid: u32) -> Option<Vec<u8>> {
    // The file reads as empty in the middle of an exec. So an empty result counts only if the
    // process's memory layout confirms it.
    for _ in 0..200 {
        let entries = read_at_once(&format!("/proc/{pid}/environ"))?;
        if !entries.is_empty() {
            return Some(entries);
        }
        let stat = Stat::read(pid)?;
        let [memory, code, start, end] =
            [23, 26, 50, 51].map(|number| stat.field::<u64>(number).unwrap_or(0));
        if memory == 0 || code != 0 && start == end {
            return None;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    None
}

/// Reads a file with one system call. An exec between two calls would cut an environment short
/// without a sign.
fn read_at_once(path: &str) -> Option<Vec<u8>> {
    let mut capacity = 16 * 1024;
    loop {
        let mut file = fs::File::open(path).ok()?;
        let mut bytes = vec![0; capacity];
        let length = file.read(&mut bytes).ok()?;
        if length < capacity {
            bytes.truncate(length);
            return Some(bytes);
        }
        capacity *= 8;
    }
}

pub fn become_subreaper() {
    // If this fails, orphans go to init, and are still found by their marker.
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Changes with each boot. Empty if the system will not say.
pub fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
}

/// The files that processes which we may look at have open for writing.
pub fn files_being_written() -> Vec<PathBuf> {
    let folders = pids().into_iter().filter_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).ok());
    // The mode of each link says how its descriptor was opened.
    let writes =
        |fd: &fs::DirEntry| fd.metadata().is_ok_and(|link| link.permissions().mode() & 0o200 != 0);
    folders
        .flatten()
        .flatten()
        .filter(writes)
        .filter_map(|fd| fs::read_link(fd.path()).ok())
        .collect()
}
