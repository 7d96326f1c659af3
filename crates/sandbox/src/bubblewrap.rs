//! The arguments of bubblewrap, for Linux.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::launch::Scratch;
use crate::view::{self, Access, Rule};

pub(crate) const INSTALL: &str = "install bubblewrap (`apt install bubblewrap`, `dnf install \
    bubblewrap`). If it is there, allow unprivileged user namespaces: Ubuntu 24.04 needs an \
    AppArmor profile for bwrap, and Docker `--security-opt seccomp=unconfined`";

/// Where the launcher's sockets are, inside.
pub(crate) const SOCKETS: &str = "/run/relay";

/// Namespaces of every kind. A session of its own keeps the command from the launcher's process
/// group and terminal.
pub(crate) const ISOLATION: [&str; 9] = [
    "--unshare-all",
    "--die-with-parent",
    "--new-session",
    "--cap-drop",
    "ALL",
    "--proc",
    "/proc",
    "--dev",
    "/dev",
];

/// One thing that is put into the empty root.
struct Mount {
    at: PathBuf,
    /// The option, and its source if it has one.
    how: (&'static str, Option<PathBuf>),
    /// What is below it is what is below that path outside.
    is_real: bool,
}

/// All but the command. `own_folders` start empty, and can be written to.
pub(crate) fn arguments(
    rules: &[Rule],
    scratch: &Scratch,
    home: &Path,
    own_folders: &[PathBuf],
    dir: &Path,
) -> Vec<OsString> {
    let stand_in =
        |option, source, at: &Path| Mount { at: at.into(), how: (option, source), is_real: false };
    let mut mounts = vec![
        stand_in("--bind", Some(scratch.tmp()), Path::new("/tmp")),
        stand_in("--tmpfs", None, Path::new("/var/tmp")),
        stand_in("--ro-bind", Some(scratch.sockets()), Path::new(SOCKETS)),
        // Cargo's own folder is now a cache, but it also looks in each folder above the project.
        stand_in(
            "--ro-bind-try",
            Some(scratch.home().join(".cargo/config.toml")),
            Path::new("/.cargo/config.toml"),
        ),
    ];
    if home.parent().is_some() {
        mounts.push(stand_in("--bind", Some(scratch.home()), home));
    }
    let outside_home = own_folders.iter().filter(|folder| !folder.starts_with(home));
    mounts.extend(outside_home.map(|folder| stand_in("--tmpfs", None, folder)));
    for rule in with_real_paths(rules) {
        let around = innermost(&mounts, &rule.path);
        let mount = mount_for(&rule, around);
        mounts.extend(mount);
    }
    mounts.sort_by_key(|mount| mount.at.components().count());
    // A write to a hidden folder must fail, and not seem to work.
    let is_hidden = |mount: &&Mount| {
        let on_top = innermost(&mounts, &mount.at).is_some_and(|top| !top.is_real);
        on_top && rules.iter().any(|rule| rule.access == Access::Hidden && rule.path == mount.at)
    };
    let sealed: Vec<PathBuf> =
        mounts.iter().filter(is_hidden).map(|mount| mount.at.clone()).collect();
    let mut arguments: Vec<OsString> = ISOLATION.map(Into::into).into();
    for Mount { at, how: (option, source), .. } in mounts {
        arguments.push(option.into());
        arguments.extend(source.map(Into::into));
        arguments.push(at.into());
    }
    for path in sealed.into_iter().chain(["/".into()]) {
        arguments.extend(["--remount-ro".into(), path.into()]);
    }
    arguments.extend(["--chdir".into(), dir.into(), "--".into()]);
    arguments
}

/// Each rule also for the path that its links lead to.
fn with_real_paths(rules: &[Rule]) -> Vec<Rule> {
    let real = |rule: &Rule| Some(Rule { path: rule.path.canonicalize().ok()?, ..*rule });
    let mut all: Vec<Rule> = rules.iter().cloned().chain(rules.iter().filter_map(real)).collect();
    view::sort(&mut all);
    all
}

fn innermost<'a>(mounts: &'a [Mount], path: &Path) -> Option<&'a Mount> {
    let around = mounts.iter().filter(|mount| path.starts_with(&mount.at));
    around.max_by_key(|mount| mount.at.components().count())
}

/// `None` where the rule holds already.
fn mount_for(rule: &Rule, around: Option<&Mount>) -> Option<Mount> {
    let at = rule.path.clone();
    let around = around.filter(|around| around.is_real);
    // The link is there, and the rule for its real path applies.
    if around.is_some() && at.canonicalize().is_ok_and(|real| real != at) {
        return None;
    }
    let option = match rule.access {
        Access::Hidden => return Some(Mount { at, how: ("--tmpfs", None), is_real: false }),
        Access::Read if around.is_some_and(|around| around.how.0 == "--ro-bind") => return None,
        Access::Read => "--ro-bind",
        Access::Write => "--bind",
    };
    Some(Mount { how: (option, Some(at.clone())), at, is_real: true })
}
