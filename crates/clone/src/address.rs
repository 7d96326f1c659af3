//! Normalizes the address of a remote, so that two checkouts can tell that they share it.

use std::path::Path;
use std::process::{Command, Stdio};

use url::Url;

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// The same text for every usual way to write the address: any protocol, user or SSH alias, with
/// `.git` or without.
pub(crate) fn canonical(address: &str) -> String {
    canonical_with(address, &ssh_host_name)
}

fn canonical_with(address: &str, resolve_alias: &dyn Fn(&str) -> Option<String>) -> String {
    let Some(url) = as_url(address) else { return folder(Path::new(address)) };
    if let ("file", Ok(path)) = (url.scheme(), url.to_file_path()) {
        return folder(&path);
    }
    let named = url.host_str().unwrap_or_default();
    let resolved = if url.scheme().contains("ssh") { resolve_alias(named) } else { None };
    let host = resolved.as_deref().unwrap_or(named).to_lowercase();
    let host = match host.as_str() {
        // On other hosts the port is dropped, since it differs only by protocol. On this machine,
        // two ports may be two servers.
        local if LOOPBACK.contains(&local) => {
            format!("localhost:{}", url.port_or_known_default().unwrap_or(22))
        }
        "ssh.github.com" | "www.github.com" => "github.com".into(),
        _ => host,
    };
    format!("{host}/{}", url.path().trim_matches('/').trim_end_matches(".git").to_lowercase())
}

/// `None` for a path. Git reads `host:path` as SSH, unless a slash comes before the colon.
fn as_url(address: &str) -> Option<Url> {
    if address.contains("://") {
        return Url::parse(address).ok();
    }
    let (host, path) = address.split_once(':').filter(|(host, _)| !host.contains('/'))?;
    Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/'))).ok()
}

/// The real folder of a repository on this machine. Git also tries the path with `.git` added.
fn folder(path: &Path) -> String {
    let with_ending = format!("{}.git", path.to_string_lossy().trim_end_matches('/'));
    let real = path
        .canonicalize()
        .or_else(|_| Path::new(&with_ending).canonicalize())
        .unwrap_or_else(|_| path.into());
    real.to_string_lossy().trim_end_matches("/.git").into()
}

/// The real host of an alias in the user's SSH settings. `ssh -G` only prints settings, and
/// connects to nothing.
fn ssh_host_name(name: &str) -> Option<String> {
    let settings = std::env::home_dir()?.join(".ssh/config");
    // Only the user's own settings name aliases, so with none there is nothing to ask.
    if !settings.exists() {
        return None;
    }
    let mut ssh = Command::new("ssh");
    let output =
        ssh.arg("-F").arg(settings).args(["-G", "--", name]).stdin(Stdio::null()).output().ok()?;
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .find_map(|line| Some(line.strip_prefix("hostname ")?.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelled(address: &str) -> String {
        canonical_with(address, &|name| (name == "work").then(|| "github.com".into()))
    }

    #[test]
    fn every_spelling_of_one_remote_is_the_same_and_other_remotes_differ() {
        for address in [
            "https://github.com/Acme/shop",
            "https://ada:token@GitHub.com:443/acme/shop.git/",
            "git@github.com:acme/shop.git",
            "ssh://git@ssh.github.com:443/acme/shop.git",
            "work:acme/shop",
        ] {
            assert_eq!(spelled(address), "github.com/acme/shop", "{address}");
        }
        assert_eq!(spelled("http://localhost:3000/a/b.git"), spelled("http://127.0.0.1:3000/a/b"));
        assert_ne!(spelled("http://localhost:3000/a/b"), spelled("http://localhost:3001/a/b"));
        assert_ne!(spelled("git@github.com:acme/shop"), spelled("git@github.com:fork/shop"));
    }

    #[test]
    fn every_spelling_of_one_folder_is_the_same() {
        let dir = tempfile::tempdir().unwrap();
        let top = dir.path().canonicalize().unwrap().display().to_string();
        std::fs::create_dir(format!("{top}/a b.git")).unwrap();
        for address in
            [format!("{top}/a b"), format!("{top}/./a b.git/"), format!("file://{top}/a%20b.git")]
        {
            assert_eq!(spelled(&address), format!("{top}/a b.git"));
        }
    }
}
