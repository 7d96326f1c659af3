//! Static sites, and the services that deploy a repository.

use std::path::Path;

use serde_json::Value;

use crate::Folder;

/// The name and the text of a file that keeps Vercel from building the branch which holds it.
/// Vercel ignores `[skip ci]`, and reads this file from the pushed commit, so no setting on the
/// base reaches another branch.
pub const VERCEL_OFF: (&str, &str) = ("vercel.json", "{\"git\": {\"deploymentEnabled\": false}}\n");

const VERCEL_FILES: [&str; 4] =
    ["vercel.json", "vercel.ts", ".vercel/project.json", ".vercel/repo.json"];

/// The command that serves a site which needs no package to be installed.
pub fn serve(folder: &Folder) -> Option<String> {
    const SERVER: &str = "python3 -m http.server $PORT --bind 127.0.0.1";
    if folder.has_any(&["hugo.toml", "hugo.yaml"]) {
        return Some("hugo server --bind 127.0.0.1 --port $PORT".into());
    } else if folder.has("index.html") {
        return Some(SERVER.into());
    }
    let dir = ["public", "site", "docs", "www"]
        .into_iter()
        .find(|dir| folder.has(&format!("{dir}/index.html")))?;
    Some(format!("{SERVER} --directory {dir}"))
}

pub fn host(folder: &Folder) -> Option<&'static str> {
    let names = folder.names(".github/workflows");
    let workflows: String =
        names.iter().map(|name| folder.text(&format!(".github/workflows/{name}"))).collect();
    let hosts: [(&str, &[&str], &[&str]); 4] = [
        (
            "Netlify",
            &["netlify.toml", ".netlify/state.json"],
            &["netlify deploy", "actions-netlify"],
        ),
        ("Vercel", &VERCEL_FILES, &["vercel deploy", "vercel-action"]),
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
    let found = hosts.iter().find(|(_, files, steps)| {
        folder.has_any(files) || steps.iter().any(|step| workflows.contains(step))
    });
    // Vercel needs no file of its own to deploy a Next.js project.
    found.map(|(name, ..)| *name).or_else(|| uses_next(folder).then_some("Vercel"))
}

/// Whether Vercel seems to deploy the checkout at `dir`.
pub fn is_on_vercel(dir: &Path) -> bool {
    let folder = Folder(dir);
    folder.has_any(&VERCEL_FILES) || host(&folder) == Some("Vercel")
}

fn uses_next(folder: &Folder) -> bool {
    let package: Value = serde_json::from_str(&folder.text("package.json")).unwrap_or_default();
    let has_settings = folder.names(".").iter().any(|name| name.starts_with("next.config."));
    has_settings || package["dependencies"]["next"].is_string()
}

/// How to keep the host that the survey found from building `branch`.
pub fn no_deploys(host: &str, branch: &str) -> String {
    match host {
        "Netlify" => format!(
            "In Netlify, under Build & deploy > Branches and deploy contexts, leave {branch} out of the branch deploys."
        ),
        "Vercel" => format!(
            "Relay keeps a vercel.json on {branch} that turns off its deploys. If the project has a Root Directory, \
             commit this to the vercel.json there, on that branch: \
             \"git\": {{\"deploymentEnabled\": {{\"{branch}\": false}}}}"
        ),
        "Cloudflare Pages" => format!(
            "In Cloudflare, under Settings > Builds > Branch control, exclude {branch} from the preview branches."
        ),
        _ => format!(
            "Pages deploys only its source branch; see that no workflow deploys on a push to {branch}."
        ),
    }
}
