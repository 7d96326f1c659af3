//! macOS, through libproc and sysctl.

use std::ffi::{CStr, c_int};
use std::mem::{size_of, size_of_val, zeroed};
use std::path::Path;
use std::ptr::null_mut;

use super::Process;

pub const AWAKE_CLOCK: libc::clockid_t = libc::CLOCK_UPTIME_RAW;
pub const STATE_DIR: &str = "Library/Application Support";
pub const CONFIG_DIR: &str = "Library/Application Support";
pub const SEES_WRITERS: bool = false;
pub const SERVICE_MANAGER: &str = "launchd";
pub const STAY_AWAKE: (&str, &[&str]) = ("/usr/bin/caffeinate", &["-i", "-s"]);

pub fn pids() -> Vec<u32> {
    // SAFETY: with no buffer, the call only counts.
    let count = unsafe { libc::proc_listallpids(null_mut(), 0) };
    let mut pids = vec![0u32; count.max(0) as usize + 256];
    let size = size_of_val(pids.as_slice()) as c_int;
    // SAFETY: the pointer and size describe `pids`.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size) };
    pids.truncate(count.max(0) as usize);
    pids
}

pub fn process(pid: u32) -> Option<Process> {
    // SAFETY: all zeros is a valid `proc_bsdinfo`.
    let mut info: libc::proc_bsdinfo = unsafe { zeroed() };
    let size = size_of::<libc::proc_bsdinfo>() as c_int;
    // SAFETY: the pointer and size describe `info`.
    let written = unsafe { libc::proc_pidinfo(pid as c_int, libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size) };
    (written == size).then(|| Process {
        pid,
        parent: info.pbi_ppid,
        group: info.pbi_pgid,
        started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        zombie: info.pbi_status == libc::SZOMB,
    })
}

/// The environment that the process was started with, as NUL-separated entries.
pub fn environment(pid: u32) -> Option<Vec<u8>> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid as c_int];
    let mut size = 1024 * 1024;
    let mut bytes = Vec::<u8>::with_capacity(size);
    // SAFETY: the buffer has room for `size` bytes, and on success the kernel has written as many as `size` says.
    unsafe {
        if libc::sysctl(name.as_mut_ptr(), 3, bytes.as_mut_ptr().cast(), &mut size, null_mut(), 0) != 0 {
            return None;
        }
        bytes.set_len(size);
    }
    // The count of arguments, the program's path, padding, the arguments, and then the environment.
    let (count, rest) = bytes.split_first_chunk()?;
    let strings = rest.split(|&byte| byte == 0).skip(1).skip_while(|padding| padding.is_empty());
    Some(strings.skip(u32::from_ne_bytes(*count) as usize).collect::<Vec<_>>().join(&0))
}

pub fn become_subreaper() {}

/// Changes with each boot. Empty if the system will not say.
pub fn boot_id() -> String {
    let mut id = [0u8; 64];
    let mut size = id.len();
    // SAFETY: the name ends in NUL, and the pointer and size describe `id`.
    unsafe { libc::sysctlbyname(c"kern.bootsessionuuid".as_ptr(), id.as_mut_ptr().cast(), &mut size, null_mut(), 0) };
    CStr::from_bytes_until_nul(&id).map(|id| id.to_string_lossy().into_owned()).unwrap_or_default()
}

/// Always false on macOS, which has no cheap way to ask.
pub fn is_being_written(_path: impl AsRef<Path>) -> bool {
    false
}
