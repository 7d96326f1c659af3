//! macOS, through libproc and sysctl.

use std::ffi::{CStr, OsString, c_char, c_int};
use std::mem::{size_of, size_of_val, zeroed};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr::null_mut;

use super::Process;

pub const AWAKE_CLOCK: libc::clockid_t = libc::CLOCK_UPTIME_RAW;
pub const FORMER_STATE_DIR: Option<&str> = Some("Library/Application Support");
/// Whether the host name can change when the machine joins another network.
pub const NETWORK_NAMES_HOST: bool = true;
pub const HAS_SUBREAPERS: bool = false;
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

/// Asks libproc about a process.
///
/// # Safety
///
/// `T` must be the C struct that `flavor` fills in.
unsafe fn pid_info<T>(pid: u32, flavor: c_int) -> Option<T> {
    // SAFETY: all zeros is a valid value of each of libproc's structs.
    let mut info: T = unsafe { zeroed() };
    let size = size_of::<T>() as c_int;
    // SAFETY: the pointer and size describe `info`.
    let written =
        unsafe { libc::proc_pidinfo(pid as c_int, flavor, 0, (&raw mut info).cast(), size) };
    (written == size).then_some(info)
}

fn until_nul(text: &[c_char]) -> Vec<u8> {
    text.iter().map(|&byte| byte as u8).take_while(|&byte| byte != 0).collect()
}

pub fn process(pid: u32) -> Option<Process> {
    const NO_DEVICE: u32 = u32::MAX;
    // SAFETY: the struct is that of the flavor.
    let info: libc::proc_bsdinfo = unsafe { pid_info(pid, libc::PROC_PIDTBSDINFO) }?;
    Some(Process {
        pid,
        parent: info.pbi_ppid,
        group: info.pbi_pgid,
        name: String::from_utf8_lossy(&until_nul(&info.pbi_comm)).into_owned(),
        started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        has_terminal: info.e_tdev != NO_DEVICE,
        zombie: info.pbi_status == libc::SZOMB,
    })
}

pub fn working_dir(pid: u32) -> Option<PathBuf> {
    // SAFETY: the struct is that of the flavor.
    let info: libc::proc_vnodepathinfo = unsafe { pid_info(pid, libc::PROC_PIDVNODEPATHINFO) }?;
    Some(OsString::from_vec(until_nul(info.pvi_cdir.vip_path.as_flattened())).into())
}

/// The system calls that the process has made. libproc does not count the bytes that go through
/// pipes and sockets.
pub fn traffic(pid: u32) -> Option<u64> {
    // SAFETY: the struct is that of the flavor.
    let info: libc::proc_taskinfo = unsafe { pid_info(pid, libc::PROC_PIDTASKINFO) }?;
    u64::try_from(info.pti_syscalls_unix).ok()
}

/// Tells this machine from others, whatever its name. Empty if the system will not say.
pub fn hardware_id() -> String {
    let mut id = [0u8; 16];
    let patience = libc::timespec { tv_sec: 5, tv_nsec: 0 };
    // SAFETY: the call writes the 16 bytes of a UUID, and only reads `patience`.
    if unsafe { libc::gethostuuid(id.as_mut_ptr(), &patience) } != 0 {
        return String::new();
    }
    format!("{:032x}", u128::from_be_bytes(id))
}

/// The environment that the process was started with, as NUL-separated entries. The kernel leaves
/// it out for restricted programs, such as `/bin/sh` and `/bin/sleep`.
pub fn environment(pid: u32) -> Option<Vec<u8>> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid as c_int];
    let mut size = 1024 * 1024;
    let mut bytes = Vec::<u8>::with_capacity(size);
    // SAFETY: the buffer has room for `size` bytes, and on success the kernel has written as many
    // as `size` says.
    unsafe {
        if libc::sysctl(name.as_mut_ptr(), 3, bytes.as_mut_ptr().cast(), &mut size, null_mut(), 0)
            != 0
        {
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
    unsafe {
        libc::sysctlbyname(
            c"kern.bootsessionuuid".as_ptr(),
            id.as_mut_ptr().cast(),
            &mut size,
            null_mut(),
            0,
        )
    };
    CStr::from_bytes_until_nul(&id).map(|id| id.to_string_lossy().into_owned()).unwrap_or_default()
}

/// Always empty on macOS, which has no cheap way to ask.
pub fn files_being_written() -> Vec<PathBuf> {
    Vec::new()
}
