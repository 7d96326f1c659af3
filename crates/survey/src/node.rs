//! Projects with a package.json.

use serde_json::Value;

use crate::ci::Ci;
use crate::{Commands, Folder};

const LOCKFILES: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("package-lock.json", "npm"),
    ("npm-shrinkwrap.json", "npm"),
];

const TEST_SCRIPTS: [&str; 4] = ["test", "test:ci", "test:run", "test:unit"];

/// Whether one install at the top serves the packages in the folders too.
pub fn is_workspace(folder: &Folder) -> bool {
    let package: Value = serde_json::from_str(&folder.text("package.json")).unwrap_or_default();
    !package["workspaces"].is_null() || folder.has("pnpm-workspace.yaml")
}

/// `folder` is the top of `repository`, or one of its folders.
pub fn commands(
    repository: &Folder,
    folder: &Folder,
    ci: &Ci,
    notes: &mut Vec<String>,
) -> Commands {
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
    let root = if is_workspace(repository) { repository } else { folder };
    let locked = LOCKFILES
        .iter()
        .find(|(file, name)| root.has(file) && named.is_none_or(|named| named == *name));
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
    let has_packages = lists.iter().flatten().any(|list| !list.is_empty()) || is_workspace(folder);
    let ignored = repository.text(".gitignore") + &folder.text(".gitignore");
    if has_packages && !ignored.contains("node_modules") {
        notes.push("Add node_modules to .gitignore, or each change will include it.".into());
    }
    let uses = |name: &str| lists.iter().flatten().any(|list| list.contains_key(name));
    let scripts = &package["scripts"];
    let in_ci = ci.find(|command| {
        script_run_by(command)
            .is_some_and(|name| name.starts_with("test") && is_whole_suite(scripts, name))
    });
    let test = match &in_ci {
        Some(found) => script_run_by(found.command).map(|name| run(manager, name)),
        None => test(scripts, manager, notes),
    };
    // The tests may be of what the build makes, so it belongs to them and not to `setup`.
    let mut before = in_ci.iter().flat_map(|found| &found.before);
    let build = before.any(|command| script_run_by(command) == Some("build"));
    let build = if build { format!("{} && ", run(manager, "build")) } else { String::new() };
    Commands {
        setup: has_packages.then_some(install),
        test: test.map(|test| build + &test),
        is_from_ci: in_ci.is_some(),
        prefix: None,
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

/// The script that a command runs, if it does nothing else.
fn script_run_by(command: &str) -> Option<&str> {
    match command.split(' ').collect::<Vec<_>>()[..] {
        ["npm" | "pnpm" | "yarn", name] | ["npm" | "pnpm" | "yarn" | "bun", "run", name] => {
            Some(name)
        }
        _ => None,
    }
}

/// Whether a script that CI runs can stand for the tests. One such as `test:types` is only a part.
fn is_whole_suite(scripts: &Value, name: &str) -> bool {
    let is_known = TEST_SCRIPTS.contains(&name) || name == "test-ci";
    let is_only_one = TEST_SCRIPTS.iter().all(|usual| scripts[usual].is_null());
    (is_known || is_only_one)
        && scripts[name].as_str().is_some_and(|text| !never_ends(scripts, text, 0))
}

fn is_watch(word: &str) -> bool {
    matches!(
        word.trim_end_matches("=true"),
        "--watch" | "--watchAll" | "watch" | "--ui" | "nodemon"
    )
}

/// Whether a script, or one that it leads to, watches files or opens a window.
fn never_ends(scripts: &Value, text: &str, depth: usize) -> bool {
    text.contains("cypress open")
        || text.starts_with("ng test") && !text.contains("watch")
        || text.split_whitespace().any(is_watch)
        // Scripts may call each other in a circle.
        || depth < 5 && called_scripts(scripts, text).any(|text| never_ends(scripts, text, depth + 1))
}

/// The text of each script that a script names.
fn called_scripts<'a>(scripts: &'a Value, text: &'a str) -> impl Iterator<Item = &'a str> {
    let words = text.split_whitespace().map(|word| word.trim_matches(['"', '\'', ';']));
    let with_previous = [""].into_iter().chain(words.clone()).zip(words);
    with_previous.filter_map(|(previous, word)| {
        let is_call = ["run", "run-s", "run-p", "npm", "pnpm", "yarn"].contains(&previous);
        scripts[word.trim_start_matches("npm:")].as_str().filter(|_| is_call || word.contains(':'))
    })
}

/// Runners that watch by default, such as Vitest and react-scripts, stop doing so under the `CI=1`
/// that Relay sets.
fn test(scripts: &Value, manager: &str, notes: &mut Vec<String>) -> Option<String> {
    let is_real = |text: &&str| {
        !text.contains("no test specified") && !matches!(text.trim(), "" | "true" | "exit 0")
    };
    let real: Vec<_> = TEST_SCRIPTS
        .iter()
        .filter_map(|name| Some((*name, scripts[name].as_str().filter(is_real)?)))
        .collect();
    if let Some((name, _)) = real.iter().find(|(_, text)| !never_ends(scripts, text, 0)) {
        return Some(run(manager, name));
    }
    let (name, text) = real.first()?;
    if text.contains(['&', '|', ';'])
        || text.contains("nodemon")
        || called_scripts(scripts, text).any(|text| never_ends(scripts, text, 0))
        || text.split(' ').next()?.contains('=')
    {
        notes.push(format!("The script \"{name}\" never ends. Set `test` to a command that does."));
        return None;
    }
    notes.push(format!("The script \"{name}\" never ends, so `test` runs its command once."));
    let mut once = text.split(' ').filter(|word| !is_watch(word)).collect::<Vec<_>>().join(" ");
    once = once.replace("cypress open", "cypress run");
    if once.starts_with("ng test") {
        once.push_str(" --watch=false");
    }
    Some(if once.starts_with("node ") || once.starts_with("bun ") {
        once
    } else {
        exec(manager, &once)
    })
}
