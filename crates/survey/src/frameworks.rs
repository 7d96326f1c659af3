//! How each JavaScript framework builds a site, and serves what it has built.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::Folder;
use crate::node::{exec, run};

/// What follows the build.
enum Server {
    /// One of the framework's commands.
    Own(&'static str),
    /// One that takes its address from `HOST` and `PORT`.
    ByVariables(&'static str),
    /// The framework has no server for its build, which is in this folder.
    Files(&'static str),
}

/// A dependency, its command for a build, and its server. With no build, the server makes one for
/// production itself. Those that are built on Vite come before it.
#[rustfmt::skip]
const FRAMEWORKS: [(&str, Option<&str>, Server); 12] = [
    ("@11ty/eleventy", Some("eleventy"), Server::Files("_site")),
    ("next", Some("next build"), Server::Own("next start --hostname 127.0.0.1 --port $PORT")),
    ("astro", Some("astro build"), Server::Own("astro preview --host 127.0.0.1 --port $PORT")),
    ("nuxt", Some("nuxt build"), Server::ByVariables("nuxt preview")),
    ("gatsby", Some("gatsby build"), Server::Own("gatsby serve --host 127.0.0.1 --port $PORT")),
    ("@angular/cli", None, Server::Own("ng serve --configuration production --host 127.0.0.1 --port $PORT")),
    ("@docusaurus/core", Some("docusaurus build"), Server::Own("docusaurus serve --no-open --host 127.0.0.1 --port $PORT")),
    ("@react-router/serve", Some("react-router build"), Server::ByVariables("react-router-serve build/server/index.js")),
    ("@vue/cli-service", Some("vue-cli-service build"), Server::Files("dist")),
    ("react-scripts", Some("react-scripts build"), Server::Files("build")),
    ("webpack-dev-server", None, Server::Own("webpack serve --mode production --host 127.0.0.1 --port $PORT")),
    ("vite", Some("vite build"), Server::Own("vite preview --host 127.0.0.1 --port $PORT --strictPort")),
];

/// The command that builds the site as it is deployed, and serves that.
pub fn serve(
    folder: &Folder,
    scripts: &Value,
    uses: &dyn Fn(&str) -> bool,
    manager: &str,
) -> Option<String> {
    let (name, build, server) = FRAMEWORKS.iter().find(|(name, ..)| uses(name))?;
    let has_pages = folder.has_any(&["index.html", "src/index.html"])
        || uses("@sveltejs/kit")
        || uses("@react-router/dev");
    // A library has Vite only to build or test itself.
    if *name == "vite" && !has_pages {
        return None;
    }
    let files =
        |options: &str| format!("npx --yes serve@14 {options} --listen tcp://127.0.0.1:$PORT");
    let server = match server {
        _ if *name == "next" && is_static_export(folder) => files("out"),
        Server::Files(usual) if *name == "@11ty/eleventy" => {
            files(&eleventy_output(folder).unwrap_or_else(|| (*usual).into()))
        }
        Server::Own(command) => exec(manager, command),
        Server::ByVariables(command) => {
            format!("HOST=127.0.0.1 PORT=$PORT {}", exec(manager, command))
        }
        Server::Files(built) => files(&format!("--single {built}")),
    };
    Some(match build {
        Some(_) if scripts["build"].is_string() => format!("{} && {server}", run(manager, "build")),
        Some(build) => format!("{} && {server}", exec(manager, build)),
        None => server,
    })
}

/// Whether a `serve` command that was made here builds the site first.
pub fn builds(serve: &str) -> bool {
    serve.contains(" build && ")
        || serve.contains(" production ")
        || serve.contains(" eleventy && ")
}

/// The folder that Eleventy's settings have it write to.
fn eleventy_output(folder: &Folder) -> Option<String> {
    static OUTPUT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:\boutput:|setOutputDirectory\()\s*["']([\w./-]+)["']"#)
            .expect("a valid pattern")
    });
    let files =
        ["eleventy.config.js", "eleventy.config.mjs", "eleventy.config.cjs", ".eleventy.js"];
    files.iter().find_map(|file| Some(OUTPUT.captures(&folder.text(file))?[1].to_owned()))
}

/// Next.js cannot start a site that it has exported.
fn is_static_export(folder: &Folder) -> bool {
    static EXPORT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"output:\s*["']export"#).expect("a valid pattern"));
    let files = ["next.config.js", "next.config.mjs", "next.config.ts"];
    files.iter().any(|file| EXPORT.is_match(&folder.text(file)))
}

/// Whether the project's page is an empty element that a script fills.
pub fn is_single_page_app(dir: &Path) -> bool {
    static EMPTY_MOUNT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"<(?:div|main)[^>]*\bid=["']?(?:app|root|main)\b[^>]*>\s*</|<app-root"#;
        Regex::new(pattern).expect("a valid pattern")
    });
    let pages = ["index.html", "public/index.html", "src/index.html"];
    pages.iter().any(|page| EMPTY_MOUNT.is_match(&Folder(dir).text(page)))
}
