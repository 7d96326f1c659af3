//! What differs between Linux and macOS, and the system calls that have no safe wrapper here.
#![allow(unsafe_code, reason = "this module is where Relay calls the C library")]

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

pub(crate) use system::files_being_written;
pub(crate) use system::{
    CONFIG_DIR, FORMER_STATE_DIR, HAS_SUBREAPERS, STAY_AWAKE, become_subreaper, environment, pids,
    process, traffic, working_dir,
};
pub use system::{NETWORK_NAMES_HOST, SEES_WRITERS, SERVICE_MANAGER, boot_id, hardware_id};

/// A row of the process table.
pub(crate) struct Process {
    pub pid: u32,
    pub parent: u32,
    pub group: u32,
    /// The start of the program's file name.
    pub name: String,
    /// The start time, in the system's own unit. It is only compared with other start times.
    pub started: u64,
    pub has_terminal: bool,
    pub zombie: bool,
}

/// The time that the machine has been awake. Processes can compare readings that have the same
/// [`boot_id`].
pub fn awake_clock() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(system::AWAKE_CLOCK, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Whether this process was started with SIGHUP ignored, as `nohup` does.
pub fn ignores_hangup() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Waits until one of `fds` can be read without blocking, and says which can.
pub(crate) fn readable(fds: &[BorrowedFd], wait: Duration) -> Vec<bool> {
    let mut polled: Vec<_> = fds
        .iter()
        .map(|fd| libc::pollfd { fd: fd.as_raw_fd(), events: libc::POLLIN, revents: 0 })
        .collect();
    let millis = wait.as_micros().div_ceil(1000).try_into().unwrap_or(libc::c_int::MAX);
    // SAFETY: the pointer and length describe `polled`.
    while unsafe { libc::poll(polled.as_mut_ptr(), polled.len() as libc::nfds_t, millis) } < 0
        && interrupted()
    {}
    polled.iter().map(|fd| fd.revents != 0).collect()
}

/// Has the command start a session, out of reach of the terminal's signals.
pub(crate) fn own_session(command: &mut Command) {
    // SAFETY: `setsid` is safe between fork and exec, and nothing is allocated.
    unsafe { command.pre_exec(|| rustix::process::setsid().map(drop).map_err(io::Error::from)) };
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LockCall {
    Try,
    Wait,
    Ask,
    Release,
}

/// Acts on the lock of the first `length` bytes, where 0 means the whole file. `Ask` returns the
/// length of a lock that someone else holds.
pub(crate) fn lock_range(file: &File, call: LockCall, length: u32) -> io::Result<Option<u32>> {
    // SAFETY: all zeros is a valid `flock`, and means "from the start of the file".
    let mut range: libc::flock = unsafe { std::mem::zeroed() };
    range.l_type = if call == LockCall::Release { libc::F_UNLCK } else { libc::F_WRLCK } as _;
    range.l_len = length as _;
    let command = match call {
        LockCall::Try | LockCall::Release => libc::F_OFD_SETLK,
        LockCall::Wait => libc::F_OFD_SETLKW,
        LockCall::Ask => libc::F_OFD_GETLK,
    };
    // SAFETY: the descriptor is open, and these commands take a pointer to a `flock`.
    while unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut range) } < 0 {
        if !interrupted() {
            return Err(io::Error::last_os_error());
        }
    }
    Ok((range.l_type != libc::F_UNLCK as libc::c_short).then_some(range.l_len as u32))
}

fn interrupted() -> bool {
    io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
}
