//! Package managers: their registries, their settings without credentials, and their caches.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use regex::Regex;
use relay_config::HostRule;

use crate::pattern;

const REGISTRIES: &str = "registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com jsr.io \
    npm.jsr.io pypi.org files.pythonhosted.org crates.io index.crates.io static.crates.io \
    proxy.golang.org sum.golang.org rubygems.org index.rubygems.org repo.maven.apache.org \
    repo1.maven.org plugins.gradle.org plugins-artifacts.gradle.org services.gradle.org \
    repo.packagist.org api.nuget.org repo.hex.pm pub.dev";

/// The owner's settings, below the home folder.
const SETTINGS: &str = ".npmrc .yarnrc .yarnrc.yml .bunfig.toml .config/pip/pip.conf \
    .pip/pip.conf .config/uv/uv.toml .config/go/env .cargo/config.toml";
const MACHINE_SETTINGS: [&str; 3] = ["/etc/pip.conf", "/etc/npmrc", "/etc/uv/uv.toml"];
const SETTINGS_VARIABLES: &str = "npm_config_registry NPM_CONFIG_REGISTRY YARN_REGISTRY \
    YARN_NPM_REGISTRY_SERVER PIP_INDEX_URL PIP_EXTRA_INDEX_URL UV_INDEX_URL UV_DEFAULT_INDEX GOPROXY";
/// A repository's files that say where its packages come from.
const PROJECT_FILES: &str = ".npmrc .yarnrc .yarnrc.yml bunfig.toml package-lock.json yarn.lock \
    pnpm-lock.yaml pip.conf requirements.txt requirements-dev.txt uv.toml uv.lock poetry.lock \
    Pipfile .cargo/config.toml Cargo.lock Gemfile";

/// Each variable, and its folder within the sandbox's cache.
const CACHES: [(&str, &str); 10] = [
    ("XDG_CACHE_HOME", "xdg"),
    ("CARGO_HOME", "cargo"),
    ("npm_config_cache", "npm"),
    ("npm_config_store_dir", "pnpm"),
    ("YARN_GLOBAL_FOLDER", "yarn"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("GOMODCACHE", "go"),
    ("GRADLE_USER_HOME", "gradle"),
];

/// The hosts of packages, other than the public registries, that the repository at `checkout` and
/// the owner's settings name.
pub fn package_hosts(checkout: &Path) -> Vec<HostRule> {
    let read = |name: &str| fs::read_to_string(checkout.join(name)).ok();
    let mut hosts = owners_hosts(&env::home_dir().unwrap_or_default());
    hosts
        .extend(PROJECT_FILES.split_whitespace().filter_map(read).flat_map(|text| hosts_in(&text)));
    hosts.sort_by_key(ToString::to_string);
    hosts.dedup();
    let public = public_registries();
    hosts.retain(|host| !public.contains(host));
    hosts
}

/// The public registries, and the owner's own. A branch's files have no say here.
pub(crate) fn registries(home: &Path) -> Vec<HostRule> {
    [public_registries(), owners_hosts(home)].concat()
}

fn public_registries() -> Vec<HostRule> {
    REGISTRIES.split_whitespace().map(|host| HostRule::exact(host, 443)).collect()
}

fn owners_hosts(home: &Path) -> Vec<HostRule> {
    let own = SETTINGS.split_whitespace().map(|name| real_path(home, name));
    let files = own.chain(MACHINE_SETTINGS.map(PathBuf::from));
    let variables = SETTINGS_VARIABLES.split_whitespace().filter_map(|name| env::var(name).ok());
    let texts = files.filter_map(|file| fs::read_to_string(file).ok());
    let texts = texts.chain(variables.map(|value| format!("registry={value}")));
    texts.flat_map(|text| hosts_in(&text)).collect()
}

/// The hosts on the lines that say where packages come from. A link to a home page is not one.
fn hosts_in(text: &str) -> Vec<HostRule> {
    static SOURCE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i-u)registry|index|resolved|tarball|source|goproxy|find-links|git\+|^ *url *=|^ *https?:",
        )
    });
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r#"https?://[^ \t"',|}]+"#));
    let is_source = |line: &&str| {
        !line.trim_start().starts_with(['#', ';'])
            // This names crates.io, whose index is no longer fetched from there.
            && !line.contains("crates.io-index")
            && SOURCE.is_match(line.split("://").next().unwrap_or_default())
    };
    let lines = text.lines().filter(|line| line.contains("://")).filter(is_source);
    let addresses = lines.flat_map(|line| ADDRESS.find_iter(line));
    addresses.filter_map(|address| HostRule::of_url(address.as_str())).collect()
}

fn real_path(home: &Path, name: &str) -> PathBuf {
    match (name.strip_prefix(".cargo/"), env::var_os("CARGO_HOME")) {
        (Some(file), Some(cargo_home)) => Path::new(&cargo_home).join(file),
        _ => home.join(name),
    }
}

/// The owner's settings files without their credentials, each by its path below the home folder.
pub(crate) fn settings_copies(home: &Path) -> Vec<(&'static str, String)> {
    let copy =
        |name| Some((name, without_credentials(&fs::read_to_string(real_path(home, name)).ok()?)));
    SETTINGS.split_whitespace().filter_map(copy).collect()
}

/// Lines that name a proxy or a folder go too, since the sandbox has its own.
fn without_credentials(text: &str) -> String {
    static LEFT_OUT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i-u)auth|token|password|secret|(?:^|[ _-])proxy\b|cache|store-dir|target-dir")
    });
    static LOGIN_IN_ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^/ ]*@"));
    let is_kept = |line: &&str| {
        // The address of a registry may well hold one of those words, but its key does not.
        let before_address = line.split("://").next().unwrap_or_default();
        let after_address = line.split_once("://").and_then(|(_, rest)| rest.split_once(' '));
        !LEFT_OUT.is_match(before_address)
            && !after_address.is_some_and(|(_, rest)| LEFT_OUT.is_match(rest))
    };
    let lines = text.lines().filter(is_kept);
    lines.map(|line| format!("{}\n", LOGIN_IN_ADDRESS.replace_all(line, "://"))).collect()
}

/// The variables that send each package manager's downloads into `cache`.
pub(crate) fn cache_variables(cache: &Path) -> impl Iterator<Item = (&'static str, PathBuf)> {
    CACHES.into_iter().map(|(name, folder)| (name, cache.join(folder)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_keep_their_registries_and_lose_their_credentials() {
        let text = "registry=https://me:pw@cache.example.com/npm/\r\n//cache.example.com/:_authToken=t\n\
            https-proxy=http://proxy.example.com\ncache=/tmp/npm\nfund=false\n\
            scope = { url = \"https://b.example.com\", token = \"t\" }";
        assert_eq!(
            without_credentials(text),
            "registry=https://cache.example.com/npm/\nfund=false\n"
        );
    }

    #[test]
    fn hosts_are_taken_from_lines_that_name_a_source() {
        let text = "# registry=https://old.example.com\n@a:registry=https://npm.example.com:8443/\n\
            \"resolved\": \"https://me:pw@files.example.com/a.tgz\",\n\"url\": \"https://example.com/sponsor\"\n\
            source = \"registry+https://github.com/rust-lang/crates.io-index\"";
        let hosts: Vec<String> = hosts_in(text).iter().map(ToString::to_string).collect();
        assert_eq!(hosts, ["npm.example.com:8443", "files.example.com"]);
    }
}
