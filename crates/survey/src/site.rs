//! Static sites, and the services that deploy a repository.

use crate::Folder;

/// The command that serves a site which needs no package to be installed.
pub fn serve(folder: &Folder) -> Option<String> {
    const SERVER: &str = "python3 -m http.server $PORT --bind 127.0.0.1";
    if folder.has_any(&["hugo.toml", "hugo.yaml"]) {
        return Some("hugo server --bind 127.0.0.1 --port $PORT".into());
    } else if folder.has("index.html") {
        return Some(SERVER.into());
    }
    let dir = ["public", "site", "docs", "www"].into_iter().find(|dir| folder.has(&format!("{dir}/index.html")))?;
    Some(format!("{SERVER} --directory {dir}"))
}

pub fn host(folder: &Folder) -> Option<&'static str> {
    let names = folder.names(".github/workflows");
    let workflows: String = names.iter().map(|name| folder.text(&format!(".github/workflows/{name}"))).collect();
    let hosts: [(&str, &[&str], &[&str]); 4] = [
        ("Netlify", &["netlify.toml", ".netlify/state.json"], &["netlify deploy", "actions-netlify"]),
        ("Vercel", &["vercel.json", ".vercel/project.json"], &["vercel deploy", "vercel-action"]),
        (
            "Cloudflare Pages",
            &["wrangler.toml", "wrangler.json", "wrangler.jsonc"],
            &["cloudflare/pages-action", "pages deploy"],
        ),
        (
            "GitHub Pages",
            &["CNAME", "docs/CNAME", "public/CNAME", ".nojekyll", "docs/.nojekyll"],
            &["actions/deploy-pages", "actions-gh-pages", "github-pages-deploy-action"],
        ),
    ];
    let found = hosts
        .iter()
        .find(|(_, files, steps)| folder.has_any(files) || steps.iter().any(|step| workflows.contains(step)));
    found.map(|(name, ..)| *name)
}

/// How to keep a host that [`host`] names from building `branch`.
pub fn no_deploys(host: &str, branch: &str) -> String {
    match host {
        "Netlify" => format!(
            "In Netlify, under Build & deploy > Branches and deploy contexts, leave {branch} out of the branch deploys."
        ),
        "Vercel" => format!(r#"Add this to vercel.json: "git": {{"deploymentEnabled": {{"{branch}": false}}}}"#),
        "Cloudflare Pages" => format!(
            "In Cloudflare, under Settings > Builds > Branch control, exclude {branch} from the preview branches."
        ),
        _ => format!("Pages deploys only its source branch; see that no workflow deploys on a push to {branch}."),
    }
}
