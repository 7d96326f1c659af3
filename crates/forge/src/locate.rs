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

pub(crate) fn locate(setting: &relay_config::Forge, remote: &str) -> Result<Option<Location>> {
    let site = site(remote);
    let host = site.as_ref().and_then(|(web, _)| web.host_str()).unwrap_or_default();
    let named = |names: &[&str]| host.split('.').any(|label| names.contains(&label));
    let kind = match setting.kind {
        ForgeKind::Github => Kind::Github,
        ForgeKind::Gitea => Kind::Gitea,
        ForgeKind::Auto if named(&["github"]) || host.ends_with(".ghe.com") => Kind::Github,
        ForgeKind::Auto if named(&["gitea", "forgejo", "codeberg"]) => Kind::Gitea,
        ForgeKind::Auto | ForgeKind::None => return Ok(None),
    };
    let usual = site.as_ref().map(|(web, _)| match kind {
        Kind::Github if host == "github.com" || host.ends_with(".ghe.com") => format!("https://api.{host}"),
        Kind::Github => format!("{web}api/v3"),
        Kind::Gitea => format!("{web}api/v1"),
    });
    let unknown = "relay.yaml: the forge cannot be told from the remote's address\n\
                   hint: set `forge: {kind: …, api: …, repo: owner/name}`, or `forge: none`";
    let api = Url::parse(&setting.api.clone().or(usual).context(unknown)?)?;
    let repo = setting.repo.clone().or(site.map(|(_, repo)| repo)).context(unknown)?;
    let (owner, name) = repo.split_once('/').context(unknown)?;
    Ok(Some(Location { kind, api, owner: owner.into(), name: name.into() }))
}

/// The site's address, which ends in a slash, and `owner/name`.
fn site(remote: &str) -> Option<(Url, String)> {
    let short = || remote.split_once(':').filter(|(host, _)| !host.contains('/'));
    let spelt = if remote.contains("://") {
        remote.into()
    } else {
        short().map(|(host, path)| format!("ssh://{host}/{path}"))?
    };
    let url = Url::parse(&spelt).ok()?;
    let mut path: Vec<&str> = url.path_segments()?.filter(|piece| !piece.is_empty()).collect();
    let (name, owner) = (path.pop()?, path.pop()?);
    let host = url.host_str()?.to_lowercase();
    // `github.com-work` is how people name a second key in their SSH settings.
    let public = ["ssh.github.com", "www.github.com"].contains(&host.as_str()) || host.starts_with("github.com-");
    let web = match url.scheme() {
        _ if public => "https://github.com/".into(),
        "http" | "https" => format!(
            "{}/{}",
            url.origin().ascii_serialization(),
            path.iter().flat_map(|piece| [*piece, "/"]).collect::<String>()
        ),
        _ => format!("https://{host}/"),
    };
    Some((Url::parse(&web).ok()?, format!("{owner}/{}", name.strip_suffix(".git").unwrap_or(name))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(kind: ForgeKind, remote: &str) -> String {
        match locate(&relay_config::Forge { kind, ..Default::default() }, remote) {
            Ok(Some(Location { kind, api, owner, name })) => format!("{kind:?} {api} {owner}/{name}"),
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
        assert_eq!(found(ForgeKind::Gitea, "git@example.com:a/b.git"), "Gitea https://example.com/api/v1 a/b");
        assert!(found(ForgeKind::Gitea, "/srv/b.git").contains("cannot be told from the remote's address"));
    }
}
