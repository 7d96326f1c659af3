//! Toolchains other than Node's, and a project's own way to run its tests.

use crate::{Commands, Folder};

pub fn commands(folder: &Folder) -> Vec<Commands> {
    let fixed = |setup: &str, test: &str| Commands {
        setup: Some(setup.into()),
        test: Some(test.into()),
        ..Commands::default()
    };
    let cargo = folder.has("Cargo.toml").then(|| fixed("cargo fetch", "cargo test --workspace"));
    let go = folder.has("go.mod").then(|| fixed("go mod download", "go test ./..."));
    [cargo, go, Some(python(folder)), ruby(folder)].into_iter().flatten().collect()
}

/// The project's own recipe or script for its tests. It is preferred to a toolchain's usual
/// command.
pub fn own_test(folder: &Folder) -> Option<String> {
    let has_recipe = |files: [&str; 3]| {
        let defines = |line: &str| {
            let Some((targets, rest)) = line.split_once(':') else { return false };
            let is_rule = !line.starts_with([' ', '\t', '#'])
                && !rest.starts_with('=')
                && !targets.contains('=');
            is_rule && targets.split_whitespace().any(|name| name == "test")
        };
        files.iter().any(|file| folder.text(file).lines().any(defines))
    };
    if has_recipe(["GNUmakefile", "makefile", "Makefile"]) {
        return Some("make test".into());
    } else if has_recipe(["justfile", "Justfile", ".justfile"]) {
        return Some("just test".into());
    }
    let scripts = [
        "scripts/test",
        "script/test",
        "bin/test",
        "scripts/test.sh",
        "test.sh",
        "run-tests.sh",
        "run_tests.sh",
    ];
    let script = scripts.into_iter().find(|script| folder.has(script))?;
    if folder.is_executable(script) {
        return Some(format!("./{script}"));
    }
    let text = folder.text(script);
    let interpreter = text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or("sh");
    Some(format!("{} {script}", interpreter.trim().trim_start_matches("/usr/bin/env ")))
}

fn python(folder: &Folder) -> Commands {
    let project = folder.text("pyproject.toml");
    let lists = [
        "requirements.txt",
        "requirements-dev.txt",
        "requirements-test.txt",
        "dev-requirements.txt",
    ];
    let lists: Vec<_> = lists.into_iter().filter(|file| folder.has(file)).collect();
    let is_test = |name: &String| {
        name.starts_with("test") && name.ends_with(".py") || name.ends_with("_test.py")
    };
    let in_folder = |dir: &str| {
        folder
            .names(dir)
            .iter()
            .filter(|name| is_test(name))
            .map(|name| format!("{dir}/{name}"))
            .collect::<Vec<_>>()
    };
    let tests = ["tests", "test", "."]
        .into_iter()
        .map(|dir| (dir, in_folder(dir)))
        .find(|(_, files)| !files.is_empty());
    let settings = lists.iter().chain(&["pyproject.toml", "setup.cfg", "setup.py", "tox.ini"]);
    let wants_pytest = settings.into_iter().any(|file| folder.text(file).contains("pytest"))
        || folder.has_any(&["pytest.ini", "conftest.py", "tests/conftest.py"]);
    // unittest would find nothing in files of plain functions.
    let is_plain =
        |file: &String| folder.text(file).lines().any(|line| line.starts_with("def test"));
    let is_pytest = wants_pytest || tests.iter().flat_map(|(_, files)| files).any(is_plain);

    let mut wanted: Vec<_> = lists.iter().map(|file| format!("-r {file}")).collect();
    if project.contains("[project]") || folder.has("setup.py") {
        let extras = project
            .split("[project.optional-dependencies]")
            .nth(1)
            .and_then(|rest| rest.split("\n[").next());
        let declares = |name: &&str| {
            extras
                .unwrap_or_default()
                .lines()
                .any(|line| line.split(['=', ' ']).next() == Some(name))
        };
        wanted.push(
            ["test", "tests", "dev"]
                .into_iter()
                .find(declares)
                .map_or("-e .".into(), |name| format!("-e '.[{name}]'")),
        );
    }
    if is_pytest {
        wanted.push("pytest".to_owned());
    }
    let (setup, python) = if folder.has("uv.lock") {
        let with = if is_pytest && !project.contains("pytest") {
            "uv run --with pytest python"
        } else {
            "uv run python"
        };
        (Some("uv sync --locked --all-extras".to_owned()), with)
    } else if folder.has("poetry.lock") || project.contains("[tool.poetry]") {
        (Some("poetry install".to_owned()), "poetry run python")
    } else if wanted.is_empty() {
        (None, "python3")
    } else {
        // The virtual environment gets its own `.gitignore`, so that it is never committed.
        let make = "python3 -m venv .venv && echo '*' > .venv/.gitignore";
        (
            Some(format!("{make} && .venv/bin/pip install -q {}", wanted.join(" "))),
            ".venv/bin/python",
        )
    };
    let is_django = folder.has("manage.py");
    let test = match tests {
        _ if is_pytest => Some(format!("{python} -m pytest")),
        _ if is_django => Some(format!("{python} manage.py test")),
        Some((dir, _)) => Some(format!("{python} -m unittest discover -s {dir}")),
        None => None,
    };
    Commands {
        checks: Vec::new(),
        setup,
        test,
        serve: is_django
            .then(|| format!("{python} manage.py runserver --noreload 127.0.0.1:$PORT")),
    }
}

fn ruby(folder: &Folder) -> Option<Commands> {
    let gems = folder.has("Gemfile").then(|| folder.text("Gemfile"))?;
    let is_rails = folder.has("bin/rails");
    let test = if folder.has(".rspec") || gems.contains("rspec") {
        Some("bundle exec rspec")
    } else if is_rails {
        Some("bin/rails test")
    } else {
        (folder.has("Rakefile") && !folder.names("test").is_empty())
            .then_some("bundle exec rake test")
    };
    let serve = if is_rails {
        Some("bin/rails server --binding 127.0.0.1 --port $PORT")
    } else {
        let is_jekyll = gems.contains("jekyll") || gems.contains("github-pages");
        is_jekyll.then_some("bundle exec jekyll serve --no-watch --host 127.0.0.1 --port $PORT")
    };
    Some(Commands {
        setup: Some("bundle install".into()),
        test: test.map(Into::into),
        serve: serve.map(Into::into),
        checks: Vec::new(),
    })
}
