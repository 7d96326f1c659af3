//! Python projects, under uv, Poetry or pip.

use serde_json::Value;

use crate::ci::{Ci, Found};
use crate::{Commands, Folder};

/// The virtual environment gets its own `.gitignore`, so that it is never committed.
const MAKE_VENV: &str = "python3 -m venv .venv && echo '*' > .venv/.gitignore";
/// The names of an extra or a dependency group that holds what the tests need, the best first.
const TEST_GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];
const REQUIREMENTS: [&str; 12] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "requirements-test.txt",
    "requirements_test.txt",
    "dev-requirements.txt",
    "test-requirements.txt",
    "requirements/test.txt",
    "requirements/tests.txt",
    "requirements/testing.txt",
    "tests/requirements.txt",
    "test/requirements.txt",
];

pub fn commands(folder: &Folder, ci: &Ci, notes: &mut Vec<String>) -> Commands {
    let project = folder.toml("pyproject.toml", notes);
    let tests = test_files(folder);
    let in_ci = ci.find(|command| module_call(command).is_some());
    let call_in_ci = in_ci.as_ref().and_then(|found| module_call(found.command));
    let is_pytest = match call_in_ci {
        Some(call) => call.starts_with("pytest"),
        None => uses_pytest(folder, tests.iter().flat_map(|(_, files)| files)),
    };
    let (setup, python, prefix) = if folder.has("uv.lock") {
        let is_locked =
            folder.text("uv.lock").contains("pytest") || project.to_string().contains("pytest");
        let group = test_group(&project["dependency-groups"]).filter(|name| *name != "dev");
        let group = group.map(|name| format!(" --group {name}")).unwrap_or_default();
        let run = if is_pytest && !is_locked { "uv run --with pytest" } else { "uv run" };
        (Some(format!("uv sync --locked --all-extras{group}")), format!("{run} python"), run)
    } else if folder.has("poetry.lock") || project["tool"]["poetry"].is_object() {
        (Some("poetry install".to_owned()), "poetry run python".into(), "poetry run")
    } else {
        match pip_arguments(folder, &project, in_ci.as_ref(), is_pytest).join(" ").as_str() {
            "" => (None, "python3".into(), ""),
            wanted => (
                Some(format!("{MAKE_VENV} && .venv/bin/pip install -q {wanted}")),
                ".venv/bin/python".into(),
                r#"PATH="$PWD/.venv/bin:$PATH""#,
            ),
        }
    };
    let is_django = folder.has("manage.py");
    let test = match (call_in_ci, tests) {
        (Some(call), _) => Some(format!("{python} -m {call}")),
        _ if is_pytest => Some(format!("{python} -m pytest")),
        _ if is_django => Some(format!("{python} manage.py test")),
        (_, Some((dir, _))) => Some(format!("{python} -m unittest discover -s {dir}")),
        (_, None) => None,
    };
    let serve = format!("{python} manage.py runserver --noreload 127.0.0.1:$PORT");
    Commands {
        checks: Vec::new(),
        setup,
        test,
        serve: is_django.then_some(serve),
        is_from_ci: call_in_ci.is_some(),
        prefix: Some(prefix).filter(|prefix| !prefix.is_empty()),
    }
}

/// The part of a command from `pytest` or `unittest` on, if it runs one of them.
fn module_call(command: &str) -> Option<&str> {
    let mut rest = command;
    for launcher in ["uv run ", "poetry run ", "python -m ", "python3 -m "] {
        rest = rest.strip_prefix(launcher).unwrap_or(rest);
    }
    matches!(rest.split(' ').next(), Some("pytest" | "unittest")).then_some(rest)
}

/// The first folder that holds tests, and their files.
fn test_files(folder: &Folder) -> Option<(&'static str, Vec<String>)> {
    let is_test = |name: &String| {
        name.starts_with("test") && name.ends_with(".py") || name.ends_with("_test.py")
    };
    ["tests", "test", "."].into_iter().find_map(|dir| {
        let names = folder.names(dir).into_iter().filter(is_test);
        let files: Vec<_> = names.map(|name| format!("{dir}/{name}")).collect();
        (!files.is_empty()).then_some((dir, files))
    })
}

fn uses_pytest<'a>(folder: &Folder, mut tests: impl Iterator<Item = &'a String>) -> bool {
    let mut settings =
        REQUIREMENTS.iter().chain(&["pyproject.toml", "setup.cfg", "setup.py", "tox.ini"]);
    settings.any(|file| folder.text(file).contains("pytest"))
        || folder.has_any(&["pytest.ini", "conftest.py", "tests/conftest.py"])
        // unittest would find nothing in files of plain functions.
        || tests.any(|file| folder.text(file).lines().any(|line| line.starts_with("def test")))
}

fn test_group(groups: &Value) -> Option<&'static str> {
    TEST_GROUPS.into_iter().find(|name| groups[name].is_array())
}

fn pip_arguments(
    folder: &Folder,
    project: &Value,
    in_ci: Option<&Found>,
    is_pytest: bool,
) -> Vec<String> {
    let lists = REQUIREMENTS.iter().filter(|file| folder.has(file));
    let mut wanted: Vec<_> = lists.map(|file| format!("-r {file}")).collect();
    if project["project"].is_object()
        || project["build-system"].is_object()
        || folder.has("setup.py")
    {
        let extra = test_group(&project["project"]["optional-dependencies"]);
        wanted.push(extra.map_or("-e .".into(), |name| format!("-e '.[{name}]'")));
    }
    // Only a new pip reads dependency groups itself.
    let groups = &project["dependency-groups"];
    let packages = test_group(groups).map(|name| members(groups, name, 0)).unwrap_or_default();
    wanted.extend(
        packages.into_iter().filter_map(|package| Some(shlex::try_quote(package).ok()?.into())),
    );
    for command in in_ci.iter().flat_map(|found| &found.before) {
        let Some((_, arguments)) = command.split_once("pip install ") else { continue };
        let is_about_tools = ["-U ", "--upgrade", "--group", "--system", "--user"]
            .iter()
            .any(|flag| arguments.contains(flag));
        // The project is installed as editable, so that the tests see each change.
        let arguments = match arguments.trim_start_matches(['"', '\'']).starts_with('.') {
            true => format!("-e {arguments}"),
            false => arguments.to_owned(),
        };
        if !is_about_tools && !wanted.contains(&arguments) {
            wanted.push(arguments);
        }
    }
    if is_pytest && !wanted.iter().any(|argument| argument == "pytest") {
        wanted.push("pytest".to_owned());
    }
    wanted
}

/// The packages of a dependency group, with those of the groups that it includes.
fn members<'a>(groups: &'a Value, name: &str, depth: usize) -> Vec<&'a str> {
    // Groups may include each other in a circle.
    let entries = groups[name].as_array().filter(|_| depth < 5).into_iter().flatten();
    let packages = |entry: &'a Value| match entry["include-group"].as_str() {
        Some(other) => members(groups, other, depth + 1),
        None => entry.as_str().into_iter().collect(),
    };
    entries.flat_map(packages).collect()
}
