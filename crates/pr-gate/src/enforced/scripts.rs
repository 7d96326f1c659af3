//! Finds the files of the repository that a tool's settings run. It reads text and runs nothing.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use regex::{NoExpand, Regex};
use serde_json::Value;

use crate::diff::split_path;
use crate::shell::{self, Call};

/// Gives the text of a file of the target, if there is such a file.
pub(super) type ReadFile<'a> = &'a dyn Fn(&str) -> Result<Option<String>>;

/// The keys whose value is a command, in the settings of Claude Code, Codex, pi, lefthook and
/// pre-commit.
const COMMAND_KEYS: [&str; 14] = [
    "command",
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "otelHeadersHelper",
    "headersHelper",
    "notify",
    "shellPath",
    "shellCommandPrefix",
    "npmCommand",
    "run",
    "entry",
    "rc",
];
/// The keys under which pi lists files and folders of code to load, relative to its settings.
const CODE_KEYS: [&str; 2] = ["extensions", "packages"];
/// Stands for the top of the repository in a command, so that a `cd` before it does not matter.
const TOP: &str = "/@top";

/// The ways in which a command names the folder that the tool was started in.
static PROJECT_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let variable = r"\$\{(CLAUDE_PROJECT_DIR|workspaceFolder)(:?-[^}]*)?\}|\$CLAUDE_PROJECT_DIR\b";
    Regex::new(variable).expect("the pattern is valid")
});
static TOP_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\$\(|`)git rev-parse --show-toplevel[^)`]*[)`]").expect("the pattern is valid")
});
/// The ways in which a shell script names its own folder.
static OWN_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let dirname = r#"\$\(dirname (-- )?"?\$\{?(0|BASH_SOURCE(\[0\])?)\}?"?\)|\$\{0%/\*\}"#;
    Regex::new(dirname).expect("the pattern is valid")
});

/// The scripts that have been found so far.
pub(super) struct Scripts<'a> {
    read: ReadFile<'a>,
    /// Each file, with the settings that lead to it. Paths are in lower case, since macOS ignores
    /// case.
    files: BTreeMap<String, String>,
    /// The same for folders of code.
    folders: BTreeMap<String, String>,
}

/// Where a command was found.
#[derive(Clone, Copy)]
struct Origin<'a> {
    /// The settings or hook that leads to it.
    source: &'a str,
    /// The folder that the tool is started in.
    project: &'a str,
}

impl<'a> Scripts<'a> {
    pub fn new(read: ReadFile<'a>) -> Self {
        Self { read, files: BTreeMap::new(), folders: BTreeMap::new() }
    }

    /// The settings that run `path`, if any do.
    pub fn named_by(&self, path: &str) -> Option<&str> {
        let path = path.to_lowercase();
        let in_folder =
            || path.match_indices('/').find_map(|(slash, _)| self.folders.get(&path[..slash]));
        self.files.get(&path).or_else(in_folder).map(String::as_str)
    }

    /// Adds what the settings file `name` in `project` runs. A file that its tool could not parse
    /// runs nothing.
    pub fn add_settings(&mut self, project: &str, name: &str) -> Result<()> {
        let Some(source) = shell::join(project, name) else { return Ok(()) };
        let Some(text) = (self.read)(&source)? else { return Ok(()) };
        let text = text.trim_start_matches('\u{feff}');
        let parsed: Option<Value> = match name.rsplit('.').next() {
            Some("json") => serde_json::from_str(text).ok(),
            Some("toml") => toml::from_str(text).ok(),
            _ => serde_saphyr::from_str(text).ok(),
        };
        let settings = parsed.unwrap_or_default();
        let origin = Origin { source: &source, project };
        for entry in CODE_KEYS.iter().flat_map(|key| words(&settings[key])) {
            let Some(path) = shell::join(split_path(&source).0, entry) else { continue };
            self.folders.insert(path.to_lowercase(), source.clone());
            self.add_file(&path, project, origin)?;
        }
        self.add_commands_in(&settings, origin)
    }

    /// Adds a git hook and what it runs.
    pub fn add_hook(&mut self, path: &str) -> Result<()> {
        self.add_file(path, "", Origin { source: path, project: "" })
    }

    fn add_commands_in(&mut self, settings: &Value, origin: Origin) -> Result<()> {
        if let Some(list) = settings.as_array() {
            return list.iter().try_for_each(|item| self.add_commands_in(item, origin));
        }
        let Some(section) = settings.as_object() else { return Ok(()) };
        let cwd =
            settings["cwd"].as_str().and_then(|cwd| resolve(origin.project, &expand(cwd, origin)));
        for key in COMMAND_KEYS {
            let command = command_line(&settings[key], &settings["args"]);
            self.add_command(&command, cwd.as_deref().unwrap_or(origin.project), origin)?;
        }
        section.values().try_for_each(|value| self.add_commands_in(value, origin))
    }

    fn add_command(&mut self, command: &str, dir: &str, origin: Origin) -> Result<()> {
        // `cd` takes only relative paths, so one to the top becomes the way up from `dir`.
        let way_up = "../".repeat(dir.split('/').filter(|name| !name.is_empty()).count());
        let mut command = expand(command, origin);
        for cd in ["cd ", "cd \""] {
            command = command.replace(&format!("{cd}{TOP}"), &format!("{cd}./{way_up}"));
        }
        for call in shell::calls(&command, dir) {
            for path in files_run_by(&call).iter().filter_map(|file| resolve(&call.dir, file)) {
                self.add_file(&path, &call.dir, origin)?;
            }
        }
        Ok(())
    }

    /// Adds a file that is run in `dir`. A shell script or a link is followed to the files that it
    /// runs in turn.
    fn add_file(&mut self, path: &str, dir: &str, origin: Origin) -> Result<()> {
        if self.files.contains_key(&path.to_lowercase()) {
            return Ok(());
        }
        self.files.insert(path.to_lowercase(), origin.source.into());
        let Some(text) = (self.read)(path)? else { return Ok(()) };
        let (folder, name) = split_path(path);
        // The text of a symbolic link is the path that it leads to.
        let may_be_link = !text.is_empty() && !text.contains(char::is_whitespace);
        if may_be_link && let Some(linked) = shell::join(folder, &text) {
            self.add_file(&linked, dir, origin)?;
        }
        if !is_shell_script(name, &text) {
            return Ok(());
        }
        let text = OWN_FOLDER.replace_all(&text, NoExpand(&format!("{TOP}/{folder}")));
        self.add_command(&text, dir, origin)
    }
}

fn is_shell_script(name: &str, text: &str) -> bool {
    match text.lines().next().and_then(|line| line.strip_prefix("#!")) {
        Some(interpreter) => interpreter.split_whitespace().any(|word| word.ends_with("sh")),
        None => !name.contains('.') || name.ends_with("sh"),
    }
}

/// A string, or the strings of a list.
fn words(value: &Value) -> Vec<&str> {
    value.as_array().into_iter().flatten().chain([value]).filter_map(Value::as_str).collect()
}

/// One line of shell, from a command that is such a line or a list of words, and from any further
/// arguments.
fn command_line(command: &Value, args: &Value) -> String {
    let quoted = |value: &Value| shlex::try_join(words(value)).unwrap_or_default();
    match command {
        Value::String(line) => format!("{line} {}", quoted(args)),
        Value::Array(_) => quoted(command),
        _ => String::new(),
    }
}

fn expand(text: &str, origin: Origin) -> String {
    let text = PROJECT_FOLDER.replace_all(text, NoExpand(&format!("{TOP}/{}", origin.project)));
    TOP_FOLDER.replace_all(&text, NoExpand(&format!("{TOP}/"))).replace("$(pwd)", ".")
}

fn resolve(dir: &str, path: &str) -> Option<String> {
    match path.strip_prefix(TOP) {
        Some(from_top) => shell::join("", from_top.trim_start_matches('/')),
        None => shell::join(dir, path),
    }
}

/// The files, as written, whose code a call runs. Those that it only reads or checks are not among
/// them.
fn files_run_by(call: &Call) -> Vec<String> {
    let mut files: Vec<&str> = call.script().into_iter().collect();
    // As in `uv run check.py` and `.venv/bin/python check.py`.
    if call.program.contains(['.', '/']) {
        files.push(&call.program);
    }
    match call.name() {
        "awk" | "jq" | "sed" => files.extend(call.option("-f --file --from-file")),
        "go" | "swift" | "java" | "dotnet" => {
            files.extend(call.operands("").into_iter().find(|word| word.contains('.')))
        }
        "node" | "bun" | "tsx" => files.extend(call.option("-r --require --import --loader")),
        _ => {}
    }
    let mut files: Vec<String> = files.into_iter().map(str::to_owned).collect();
    if let Some(module) = call.option("-m").filter(|_| call.name().starts_with("python")) {
        let path = module.replace('.', "/");
        files.extend([
            format!("{path}.py"),
            format!("{path}/__main__.py"),
            format!("{path}/__init__.py"),
        ]);
    }
    files
}
