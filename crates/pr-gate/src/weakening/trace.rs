//! Following a command to the package scripts, recipes and files that it runs.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::recipes::{Format, Recipes};
use super::{Read, pattern};
use crate::diff::split_path;
use crate::shell::{Call, among, calls, join};

const FOLDER_OPTIONS: &str = "--prefix -C --dir --cwd --directory";
const WORKSPACE_OPTIONS: &str = "-w --workspace --filter -F --scope";

/// A part of a file that a command depends on.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    File,
    Script(String),
    Recipe(String),
    Variable(String),
}

/// What was reached, by path and part: its text, or `None` if it is called for and missing.
pub type Pieces = BTreeMap<(String, Part), Option<String>>;

/// Follows `command` through the files that `read` gives. A command for all workspaces goes to
/// those in `packages`.
pub fn trace(command: &str, packages: &[&str], read: Read) -> Pieces {
    let mut trace = Trace { read, packages, pieces: Pieces::new() };
    trace.command(command, "", None);
    trace.pieces
}

/// Whether a file is a shell script.
pub fn is_shell_script(path: &str, text: &str) -> bool {
    static SHEBANG: LazyLock<Regex> = LazyLock::new(|| pattern(r"^#!.*\b(?:ba|da|z|k)?sh\b"));
    path.ends_with(".sh") || SHEBANG.is_match(text)
}

struct Trace<'a> {
    read: Read<'a>,
    packages: &'a [&'a str],
    pieces: Pieces,
}

impl Trace<'_> {
    /// Whether this is the first visit, so that a cycle ends.
    fn note(&mut self, path: &str, part: Part, text: Option<String>) -> bool {
        self.pieces.insert((path.to_owned(), part), text).is_none()
    }

    /// `within` is the shell script that holds the command, if one does.
    fn command(&mut self, text: &str, dir: &str, within: Option<&str>) {
        for call in calls(text, dir) {
            match call.name() {
                "make" | "gmake" | "just" => self.make(&call),
                "npm" | "pnpm" | "yarn" | "turbo" | "lerna" => self.package_manager(&call),
                // `bun test` is Bun's own runner.
                "bun" if call.args.first().is_some_and(|verb| verb == "test") => {}
                "bun" => {
                    self.package_manager(&call);
                    self.file(&call, within);
                }
                "node" if call.option("--run").is_some() => self.package_manager(&call),
                "npm-run-all" | "run-s" | "run-p" => {
                    call.operands("").iter().for_each(|name| self.scripts(&call.dir, name))
                }
                "concurrently" => {
                    for inner in call.operands("") {
                        self.command(&inner.replacen("npm:", "npm run ", 1), &call.dir, within);
                    }
                }
                _ => self.file(&call, within),
            }
        }
    }

    fn file(&mut self, call: &Call, within: Option<&str>) {
        static TESTING: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?i)test|spec|check|verify|lint|smoke|\bci\b"));
        let Some(written) = call.script() else { return };
        let mut paths = Vec::from_iter(join(&call.dir, written));
        if let Some(script) = within {
            // A script often finds its neighbours through a variable, or after a `cd` to its own
            // folder.
            let rest = written
                .split_once('/')
                .filter(|_| written.starts_with('$'))
                .map_or(written, |(_, rest)| rest);
            paths.extend([split_path(script).0, ""].into_iter().filter_map(|dir| join(dir, rest)));
            // It also runs the product, which must be free to change.
            paths.retain(|path| TESTING.is_match(path) || among(&call.program, ". source"));
        }
        for path in paths {
            let text = (self.read)(&path);
            if self.note(&path, Part::File, text.clone())
                && let Some(text) =
                    text.filter(|text| call.is_shell() || is_shell_script(&path, text))
            {
                self.command(&text, &call.dir, Some(&path));
            }
        }
    }

    fn package_manager(&mut self, call: &Call) {
        let Some(dir) = join(&call.dir, call.option(FOLDER_OPTIONS).unwrap_or_default()) else {
            return;
        };
        let operands = call.operands(&format!("{FOLDER_OPTIONS} {WORKSPACE_OPTIONS}"));
        let mut words = operands.iter().copied().skip(if operands.first() == Some(&"workspace") {
            2
        } else {
            0
        });
        let Some(name) =
            words.find(|word| !among(word, "run run-script workspaces foreach recursive"))
        else {
            return;
        };
        let name = if among(name, "t tst") { "test" } else { name };
        let spreads = |arg: &String| {
            let arg = arg.split('=').next().unwrap_or_default();
            among(arg, WORKSPACE_OPTIONS)
                || among(arg, "-r --recursive -ws --workspaces workspace workspaces")
        };
        if among(call.name(), "turbo lerna") || call.args.iter().any(spreads) {
            self.packages.iter().for_each(|package| self.scripts(package, name));
        } else {
            self.scripts(&dir, name);
        }
    }

    /// The scripts of the package in `dir` that `wanted` names, perhaps with a last `*`, and their
    /// hooks.
    fn scripts(&mut self, dir: &str, wanted: &str) {
        let Some(path) = join(dir, "package.json") else { return };
        let text = (self.read)(&path).unwrap_or_default();
        let package: Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
        let script = |name: &str| package["scripts"][name].as_str().map(str::to_owned);
        let mut names = vec![wanted.to_owned()];
        if let Some((start, _)) = wanted.split_once('*') {
            let all = package["scripts"].as_object().into_iter().flat_map(|scripts| scripts.keys());
            names = all.filter(|name| name.starts_with(start)).cloned().collect();
            self.note(&path, Part::Variable(wanted.to_owned()), Some(names.join(" ")));
        }
        for name in names {
            let main = script(&name).filter(|text| !text.contains("no test specified"));
            // A missing hook is an empty one, so that adding it is a change.
            let hook = |when: &str| {
                let name = format!("{when}{name}");
                let text = main.as_ref().map(|_| script(&name).unwrap_or_default());
                (name, text)
            };
            for (name, text) in [hook("pre"), hook("post"), (name.clone(), main.clone())] {
                if self.note(&path, Part::Script(name), text.clone()) {
                    self.command(&text.unwrap_or_default(), dir, None);
                }
            }
        }
    }

    fn make(&mut self, call: &Call) {
        let is_just = call.name() == "just";
        let format = if is_just { Format::Justfile } else { Format::Makefile };
        let Some(dir) = join(&call.dir, call.option(FOLDER_OPTIONS).unwrap_or_default()) else {
            return;
        };
        let usual =
            if is_just { "justfile Justfile .justfile" } else { "GNUmakefile makefile Makefile" };
        let names = call
            .option("-f --file --justfile")
            .map_or_else(|| usual.split(' ').collect(), |name| vec![name]);
        let paths: Vec<_> = names.into_iter().filter_map(|name| join(&dir, name)).collect();
        let Some((path, text)) = paths.iter().find_map(|path| Some((path, (self.read)(path)?)))
        else {
            return;
        };
        let mut recipes = Recipes::default();
        recipes.read(&text, format);
        for included in recipes.includes.clone() {
            recipes.read(
                &join(&dir, &included).and_then(|path| (self.read)(&path)).unwrap_or_default(),
                format,
            );
        }

        let operands = call.operands(&format!("{FOLDER_OPTIONS} -f --file --justfile"));
        let is_target = |word: &&str| !word.contains('=') && word.parse::<u32>().is_err();
        let mut targets: Vec<_> =
            operands.into_iter().filter(is_target).map(str::to_owned).collect();
        if targets.is_empty() {
            targets.extend(recipes.first());
        }
        while let Some(target) = targets.pop() {
            let rule = recipes.rule(&target);
            // Prerequisites that are files come and go with the product's sources.
            let steps = |names: &[String]| {
                Vec::from_iter(names.iter().filter(|name| !name.contains('.')).cloned())
            };
            let text = rule.as_ref().map(|rule| {
                format!("{}\n{}", steps(&rule.prerequisites).join(" "), rule.commands.join("\n"))
            });
            let is_first_visit = self.note(path, Part::Recipe(target), text.clone());
            let Some(rule) = rule.filter(|_| is_first_visit) else { continue };
            let ignored =
                recipes.rule(".IGNORE").map(|rule| format!(": {}", rule.prerequisites.join(" ")));
            self.note(path, Part::Recipe(".IGNORE".into()), Some(ignored.unwrap_or_default()));
            for name in
                recipes.used_by(&format!("{} $(SHELL) $(MAKEFLAGS)", text.unwrap_or_default()))
            {
                self.note(path, Part::Variable(name.clone()), Some(recipes.value(&name)));
            }
            rule.commands
                .iter()
                .for_each(|command| self.command(&recipes.expand(command), &dir, None));
            for name in &rule.prerequisites {
                targets.extend(recipes.expand(name).split_whitespace().map(str::to_owned));
            }
        }
    }
}
