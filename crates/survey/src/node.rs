//! Projects with a package.json.

use serde_json::Value;

use crate::{Commands, Folder};

const LOCKFILES: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("package-lock.json", "npm"),
    ("npm-shrinkwrap.json", "npm"),
];

pub fn commands(folder: &Folder, notes: &mut Vec<String>) -> Commands {
    if !folder.has("package.json") {
        return Commands::default();
    }
    let package: Value = match serde_json::from_str(&folder.text("package.json")) {
        Ok(package) => package,
        Err(error) => {
            notes.push(format!(
                "package.json is not valid JSON ({error}). Fix it, then set `setup` and `test`."
            ));
            return Commands::default();
        }
    };
    let declared = package["packageManager"].as_str().unwrap_or_default();
    let named = LOCKFILES
        .iter()
        .map(|(_, name)| *name)
        .find(|name| declared.split('@').next() == Some(name));
    let locked = LOCKFILES
        .iter()
        .find(|(file, name)| folder.has(file) && named.is_none_or(|named| named == *name));
    let manager = named.or(locked.map(|(_, name)| *name)).unwrap_or("npm");
    let is_new_yarn = folder.has(".yarnrc.yml") || folder.text("yarn.lock").contains("__metadata:");
    let install = match (manager, locked.is_some()) {
        ("npm", true) => "npm ci".to_owned(),
        ("yarn", true) if is_new_yarn => "yarn install --immutable".to_owned(),
        (_, true) => format!("{manager} install --frozen-lockfile"),
        // A lockfile made by `setup` would become part of every change.
        ("npm", false) => "npm install --no-package-lock".to_owned(),
        (_, false) => format!("{manager} install"),
    };
    let lists = ["dependencies", "devDependencies"].map(|key| package[key].as_object());
    let has_packages = lists.iter().flatten().any(|list| !list.is_empty())
        || !package["workspaces"].is_null()
        || folder.has("pnpm-workspace.yaml");
    if has_packages && !folder.text(".gitignore").contains("node_modules") {
        notes.push("Add node_modules to .gitignore, or each change will include it.".into());
    }
    let uses = |name: &str| lists.iter().flatten().any(|list| list.contains_key(name));
    Commands {
        setup: has_packages.then_some(install),
        test: test(&package["scripts"], manager, notes),
        checks: ["lint", "typecheck", "type-check", "build"]
            .into_iter()
            .filter(|name| package["scripts"][name].is_string())
            .map(|name| run(manager, name))
            .collect(),
        serve: crate::frameworks::serve(folder, &package["scripts"], &uses, manager),
    }
}

pub fn run(manager: &str, script: &str) -> String {
    // `bun test` would be Bun's own runner, not the script.
    if script == "test" && manager != "bun" {
        format!("{manager} test")
    } else {
        format!("{manager} run {script}")
    }
}

pub fn exec(manager: &str, command: &str) -> String {
    match manager {
        "npm" => format!("npx --no -- {command}"),
        "pnpm" => format!("pnpm exec {command}"),
        _ => format!("{manager} run {command}"),
    }
}

/// Runners that watch by default, such as Vitest and react-scripts, stop doing so under the `CI=1`
/// that Relay sets.
fn test(scripts: &Value, manager: &str, notes: &mut Vec<String>) -> Option<String> {
    let is_real = |text: &&str| {
        !text.contains("no test specified") && !matches!(text.trim(), "" | "true" | "exit 0")
    };
    let names = ["test", "test:ci", "test:run", "test:unit"];
    let real: Vec<_> = names
        .iter()
        .filter_map(|name| Some((*name, scripts[name].as_str().filter(is_real)?)))
        .collect();
    let is_watch = |word: &str| {
        matches!(
            word.trim_end_matches("=true"),
            "--watch" | "--watchAll" | "watch" | "--ui" | "nodemon"
        )
    };
    let is_angular = |text: &str| text.starts_with("ng test") && !text.contains("watch");
    let never_ends = |text: &str| text.split_whitespace().any(is_watch) || is_angular(text);
    if let Some((name, _)) = real.iter().find(|(_, text)| !never_ends(text)) {
        return Some(run(manager, name));
    }
    let (name, text) = real.first()?;
    if text.contains(['&', '|', ';'])
        || text.contains("nodemon")
        || text.split(' ').next()?.contains('=')
    {
        notes.push(format!(
            "The script \"{name}\" watches files and never ends. Set `test` to a command that does."
        ));
        return None;
    }
    notes.push(format!(
        "The script \"{name}\" watches files and never ends, so `test` runs its command once."
    ));
    let mut once = text.split(' ').filter(|word| !is_watch(word)).collect::<Vec<_>>().join(" ");
    if once.starts_with("ng test") {
        once.push_str(" --watch=false");
    }
    Some(if once.starts_with("node ") || once.starts_with("bun ") {
        once
    } else {
        exec(manager, &once)
    })
}
