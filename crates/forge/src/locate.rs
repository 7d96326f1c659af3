//! From a remote's address to its forge's API. No I/O.

use anyhow::{Context, Result};
use relay_config::ForgeKind;
use relay_http::Url;

use crate::Kind;

#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub kind: Kind,
    pub api: Url,
    pub owner: String,
    pub name: String,
}

/// Gives the real host of a name in the owner's SSH settings.
type ResolveAlias<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(crate) fn locate(
    setting: &relay_config::Forge,
    remote: &str,
    resolve: ResolveAlias,
) -> Result<Option<Location>> {
    if setting.kind == ForgeKind::None {
        return Ok(None);
    }
    let address = parse(remote);
    let written = address.as_ref().and_then(Url::host_str).unwrap_or_default().to_lowercase();
    let is_ssh = address.as_ref().is_some_and(|address| address.scheme().contains("ssh"));
    let host = if is_ssh && setting.api.is_none() {
        real_host(&written, resolve)
    } else {
        written.clone()
    };
    let host = if is_github_com(&host) { "github.com" } else { &host };
    let kind =
        Kind::from_setting(setting.kind).or(Kind::from_host(host)).or(Kind::from_host(&written));
    let Some(kind) = kind else { return Ok(None) };
    let site = address.and_then(|address| site(&address, host));
    let usual = site.as_ref().map(|(web, _)| kind.backend().default_api(host, web));
    let unknown = "relay.yaml: the forge cannot be told from the remote's address\n\
                   hint: set `forge: {kind: …, api: …, repo: owner/name}`, or `forge: none`";
    let api = Url::parse(&setting.api.clone().or(usual).context(unknown)?)?;
    let repo = setting.repo.clone().or(site.map(|(_, repo)| repo)).context(unknown)?;
    let (owner, name) = repo.split_once('/').context(unknown)?;
    Ok(Some(Location { kind, api, owner: owner.into(), name: name.into() }))
}

/// People use aliases such as `github.com-work` and `work.github.com` for a second SSH key. These
/// count as GitHub even if ssh cannot resolve them.
fn is_github_com(host: &str) -> bool {
    let is_alias = host.starts_with("github.com-") || host.starts_with("github.com_");
    host == "github.com" || host.ends_with(".github.com") || is_alias
}

/// The host whose site an SSH remote belongs to.
fn real_host(written: &str, resolve: ResolveAlias) -> String {
    if written == "github.com" {
        return written.into();
    }
    let resolved = resolve(written).unwrap_or_else(|| written.into());
    // A full host name may resolve to an address that serves only SSH, while the web site is at the
    // name as written.
    let is_alias = !written.contains('.')
        || is_github_com(&resolved)
        || (Kind::from_host(written).is_none() && Kind::from_host(&resolved).is_some());
    if is_alias { resolved } else { written.into() }
}

/// Reads git's short form `host:path` too. `None` for a folder.
fn parse(remote: &str) -> Option<Url> {
    if remote.contains("://") {
        return Url::parse(remote).ok();
    }
    let (host, path) = remote.split_once(':').filter(|(host, _)| !host.contains('/'))?;
    Url::parse(&format!("ssh://{host}/{path}")).ok()
}

/// The site's address, which ends in a slash, and `owner/name`.
fn site(remote: &Url, host: &str) -> Option<(Url, String)> {
    let mut path: Vec<&str> = remote.path_segments()?.filter(|piece| !piece.is_empty()).collect();
    let name = path.pop()?;
    let owner = path.pop()?;
    let web = if matches!(remote.scheme(), "http" | "https") && host != "github.com" {
        let folders: String = path.iter().flat_map(|piece| [*piece, "/"]).collect();
        format!("{}/{folders}", remote.origin().ascii_serialization())
    } else {
        format!("https://{host}/")
    };
    Some((Url::parse(&web).ok()?, format!("{owner}/{}", name.strip_suffix(".git").unwrap_or(name))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ssh_settings(alias: &str) -> Option<String> {
        let host = match alias {
            "work" | "github" | "github.work" => "github.com",
            "tunnel" => "ssh.github.com",
            "berg" => "codeberg.org",
            "gitea" | "backup" => "git.example.com",
            "github.example.com" => "192.0.2.1",
            _ => return None,
        };
        Some(host.into())
    }

    fn found(kind: ForgeKind, remote: &str) -> String {
        match locate(&relay_config::Forge { kind, ..Default::default() }, remote, &ssh_settings) {
            Ok(Some(Location { kind, api, owner, name })) => {
                format!("{kind:?} {api} {owner}/{name}")
            }
            Ok(None) => "none".into(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn the_forge_follows_from_the_remote() {
        let public = "Github https://api.github.com/ a/b";
        for (remote, wanted) in [
            ("git@github.com:a/b.git", public),
            ("git@github.com-work:a/b", public),
            ("git@work.github.com:a/b", public),
            ("work:a/b", public),
            ("git@github:a/b", public),
            ("git@github.work:a/b", public),
            ("ssh://git@tunnel/a/b", public),
            ("berg:a/b", "Gitea https://codeberg.org/api/v1 a/b"),
            ("gitea:a/b", "Gitea https://git.example.com/api/v1 a/b"),
            ("backup:a/b", "none"),
            ("https://work/a/b", "none"),
            ("https://me:secret@GitHub.com/a/b/", public),
            ("ssh://git@ssh.github.com:443/a/b.git", public),
            ("git@github.example.com:a/b.git", "Github https://github.example.com/api/v3 a/b"),
            ("https://shop.ghe.com/a/b", "Github https://api.shop.ghe.com/ a/b"),
            ("ssh://git@codeberg.org:2222/a/b.js.git", "Gitea https://codeberg.org/api/v1 a/b.js"),
            ("http://gitea.example:3000/git/a/b", "Gitea http://gitea.example:3000/git/api/v1 a/b"),
            ("https://notgithub.com/a/b", "none"),
            ("/srv/github.com:a/b.git", "none"),
        ] {
            assert_eq!(found(ForgeKind::Auto, remote), wanted, "{remote}");
        }
        assert_eq!(found(ForgeKind::None, "git@github.com:a/b.git"), "none");
        assert_eq!(
            found(ForgeKind::Gitea, "git@example.com:a/b.git"),
            "Gitea https://example.com/api/v1 a/b"
        );
        assert!(
            found(ForgeKind::Gitea, "/srv/b.git")
                .contains("cannot be told from the remote's address")
        );
    }
}
