//! The parts of the machine that every command may read: the system and the toolchains.

use std::path::{Path, PathBuf};
use std::{env, fs};

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /nix/store /snap \
    /run/current-system /home/linuxbrew /var/cache/fontconfig /var/lib/ca-certificates \
    /System /Library /Applications /private/etc /private/var/db/timezone /private/var/select";

/// Below the home folder. None of these holds a login.
const UNDER_HOME: &str = ".rustup .cargo/bin .nvm .volta .fnm .local/share/fnm .nodenv .bun/bin \
    .deno/bin .pyenv .local/share/uv/python .local/share/uv/tools .local/share/pipx/venvs \
    .local/pipx/venvs .rbenv .rvm .rubies .goenv sdk .sdkman/candidates .jenv .asdf .tool-versions \
    .local/share/mise .ghcup .nix-profile .cache/ms-playwright";

/// Each of these names a toolchain's folder, or the certificates to trust.
const VARIABLES: &str = "RUSTUP_HOME GOROOT JAVA_HOME NVM_DIR PYENV_ROOT VIRTUAL_ENV CONDA_PREFIX \
    ASDF_DATA_DIR MISE_DATA_DIR VOLTA_HOME PLAYWRIGHT_BROWSERS_PATH SSL_CERT_FILE SSL_CERT_DIR \
    NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT GIT_SSL_CAINFO CARGO_HTTP_CAINFO";

/// What lies beside an installation's `bin`. Not `share` or `etc`, which in `~/.local` hold the
/// owner's data.
const BESIDE_BIN: [&str; 6] = ["lib", "lib64", "libexec", "include", "ssl", "pyvenv.cfg"];

/// The paths, which need not exist. `program` is what the command starts.
pub(crate) fn readable(home: &Path, program: Option<&Path>) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = SYSTEM.split_whitespace().map(PathBuf::from).collect();
    let is_system = |path: &Path| SYSTEM.split_whitespace().any(|top| path.starts_with(top));
    paths.extend(UNDER_HOME.split_whitespace().map(|path| home.join(path)));
    paths.extend(VARIABLES.split_whitespace().filter_map(env::var_os).map(PathBuf::from));
    let search_path = env::var_os("PATH").unwrap_or_default();
    for folder in env::split_paths(&search_path).filter(|folder| folder.is_absolute()) {
        // The system's own links stay within the system, and there are thousands.
        if !is_system(&folder) || folder.starts_with("/usr/local") {
            paths.extend(linked_programs(&folder).iter().flat_map(|real| installation(real)));
        }
        paths.extend(with_neighbours(&folder));
    }
    paths.extend(
        program
            .and_then(|path| path.canonicalize().ok())
            .iter()
            .flat_map(|real| installation(real)),
    );
    paths.extend(program.map(PathBuf::from));
    // A folder on PATH may be the home folder itself.
    paths.retain(|path| path.is_absolute() && !home.starts_with(path));
    // What lies beside `~/bin` is no installation's, but the owner's.
    paths.retain(|path| BESIDE_BIN.iter().all(|name| *path != home.join(name)));
    paths
}

/// Where the links in a folder of programs lead.
fn linked_programs(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    links.filter_map(|link| link.path().canonicalize().ok()).filter(|real| real.is_file()).collect()
}

/// What a program needs around it.
fn installation(program: &Path) -> Vec<PathBuf> {
    let packages = program.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    match (packages, program.parent()) {
        (Some(packages), _) => vec![packages.into()],
        (None, Some(folder)) if folder.ends_with("bin") => with_neighbours(folder),
        _ => vec![program.into()],
    }
}

fn with_neighbours(folder: &Path) -> Vec<PathBuf> {
    let mut paths = vec![folder.to_owned()];
    if folder.ends_with("bin") {
        paths.extend(BESIDE_BIN.map(|name| folder.with_file_name(name)));
        // Go and a JDK need all of their own folder.
        let is_whole =
            |top: &&Path| ["pkg/tool", "jmods"].iter().any(|sign| top.join(sign).is_dir());
        paths.extend(folder.parent().filter(is_whole).map(PathBuf::from));
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_toolchains_own_folder_is_let_in_whole() {
        let top = tempfile::tempdir().unwrap();
        let is_whole = || installation(&top.path().join("bin/go")).contains(&top.path().into());
        assert!(!is_whole());
        fs::create_dir_all(top.path().join("pkg/tool")).unwrap();
        assert!(is_whole());
    }
}
