//! Keeps caches and dependency folders out of saved work, where the project has forgotten to ignore
//! them.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use relay_git::{Edit, Git, Oid};

/// Names that only tools use.
#[rustfmt::skip]
const CACHES: &[&str] = &[
    "node_modules", "bower_components", "jspm_packages", ".pnpm-store", ".npm", ".turbo", ".parcel-cache", ".next",
    ".nuxt", ".svelte-kit", ".angular", ".astro", ".docusaurus", ".vite", ".expo", ".nx", ".swc", ".cache",
    ".sass-cache", ".nyc_output", ".eslintcache", ".stylelintcache", ".wrangler", ".jekyll-cache",
    "__pycache__", ".venv", ".tox", ".nox", ".eggs", ".mypy_cache", ".ruff_cache", ".pytest_cache", ".hypothesis",
    ".ipynb_checkpoints", ".gradle", ".dart_tool", ".stack-work", "dist-newstyle", ".zig-cache", "zig-cache",
    ".terraform", ".direnv", ".ccls-cache", ".phpunit.cache", ".phpunit.result.cache", ".DS_Store",
];

/// Folder names that source code may use too. Such a folder is a cache only if one of the listed
/// files is beside it.
const CACHES_BESIDE: [(&str, &[&str]); 6] = [
    ("target", &["Cargo.toml", "pom.xml", "build.sbt", "project.clj"]),
    ("_build", &["mix.exs", "rebar.config", "dune-project", "conf.py"]),
    ("deps", &["mix.exs"]),
    ("Pods", &["Podfile"]),
    (".build", &["Package.swift"]),
    ("vendor", &["composer.json"]),
];

/// Files that mark a folder of any name as a cache or a Python environment.
const MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// Removes from `tree` the caches that are in none of the commits `starts`. Returns the new tree
/// and the removed paths.
pub(crate) fn leave_out(clone: &Git, tree: &str, starts: &[Oid]) -> Result<(Oid, Vec<String>)> {
    let Some(base) = starts.first() else { return Ok((tree.into(), Vec::new())) };
    let mut is_new_cache: HashMap<String, bool> = HashMap::new();
    let mut caches = BTreeSet::new();
    for added in clone.differences(base, tree)?.iter().filter(|change| change.old.is_none()) {
        for path in folders_and_file(added.path()) {
            if !is_new_cache.contains_key(path) {
                let is_file = path == added.path();
                let is_cache =
                    has_cache_name(path) || !is_file && is_made_by_a_tool(clone, tree, path)?;
                is_new_cache.insert(path.into(), is_cache && !is_in_any(clone, starts, path)?);
            }
            if is_new_cache[path] {
                caches.insert(path.to_owned());
                break;
            }
        }
    }
    if caches.is_empty() {
        return Ok((tree.into(), Vec::new()));
    }
    let removals: Vec<Edit> = caches.iter().map(|path| (path.clone(), None)).collect();
    Ok((clone.edit_tree(Some(tree), &removals)?, caches.into_iter().collect()))
}

/// For `a/b/c`, yields `a`, `a/b` and `a/b/c`.
fn folders_and_file(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end]).chain([path])
}

fn has_cache_name(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| CACHES.contains(&name))
}

fn is_made_by_a_tool(clone: &Git, tree: &str, folder: &str) -> Result<bool> {
    let (parent, name) = folder.split_at(folder.rfind('/').map_or(0, |slash| slash + 1));
    let mut signs: Vec<String> =
        MARKERS.iter().map(|marker| format!("{folder}/{marker}")).collect();
    if let Some((_, siblings)) = CACHES_BESIDE.iter().find(|(known, _)| *known == name) {
        signs.extend(siblings.iter().map(|sibling| format!("{parent}{sibling}")));
    }
    let signs: Vec<&str> = signs.iter().map(String::as_str).collect();
    Ok(!clone.entries(tree, &signs)?.is_empty())
}

fn is_in_any(clone: &Git, commits: &[Oid], path: &str) -> Result<bool> {
    for commit in commits {
        if !clone.entries(commit, &[path])?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}
