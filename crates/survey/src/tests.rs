use std::fs;

use relay_config::{Config, Deliver, Variables};

use super::*;

type Files<'a> = &'a [(&'a str, &'a str)];

const JEST: (&str, &str) =
    ("package.json", r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "30"}}"#);
const VENV: &str =
    "python3 -m venv .venv && echo '*' > .venv/.gitignore && .venv/bin/pip install -q";

fn folder_of(files: Files) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    dir
}

/// Surveys a folder of these files, and checks that the settings written for it read back the same.
fn of(files: Files) -> Survey {
    let found = survey(folder_of(files).path());
    let config =
        Config::parse(&settings_text(&found, "main", None), &Variables::default()).unwrap();
    assert_eq!(
        (&config.setup, &config.test, &config.review.serve),
        (&found.setup, &found.test, &found.serve)
    );
    assert_eq!(config.copy, found.copy);
    found
}

#[test]
fn setup_and_test_follow_the_toolchain() {
    let pytest = ("pyproject.toml", "[project]\n[project.optional-dependencies]\ndev = ['pytest']");
    let table: &[(Files, &str, &str)] = &[
        (&[], "", ""),
        (&[JEST, ("package-lock.json", "")], "npm ci", "npm test"),
        (&[JEST], "npm install --no-package-lock", "npm test"),
        (&[JEST, ("pnpm-lock.yaml", "")], "pnpm install --frozen-lockfile", "pnpm test"),
        (&[JEST, ("yarn.lock", "")], "yarn install --frozen-lockfile", "yarn test"),
        (&[JEST, ("yarn.lock", "__metadata:")], "yarn install --immutable", "yarn test"),
        (&[JEST, ("bun.lock", "")], "bun install --frozen-lockfile", "bun run test"),
        (&[("Cargo.toml", "")], "cargo fetch", "cargo test --workspace"),
        (
            &[JEST, ("package-lock.json", ""), ("go.mod", "")],
            "npm ci && go mod download",
            "npm test && go test ./...",
        ),
        (&[pytest, ("uv.lock", "")], "uv sync --locked --all-extras", "uv run python -m pytest"),
        (&[pytest, ("poetry.lock", "")], "poetry install", "poetry run python -m pytest"),
        (&[pytest], &format!("{VENV} -e '.[dev]' pytest"), ".venv/bin/python -m pytest"),
        (&[("requirements.txt", "flask")], &format!("{VENV} -r requirements.txt"), ""),
        (
            &[("test_a.py", "def test_a(): pass")],
            &format!("{VENV} pytest"),
            ".venv/bin/python -m pytest",
        ),
        (&[("tests/test_a.py", "import unittest")], "", "python3 -m unittest discover -s tests"),
        (&[("Gemfile", "gem 'rspec'")], "bundle install", "bundle exec rspec"),
        (
            &[("go.mod", ""), ("Makefile", "test: all\r\n\tgo test\r\n")],
            "go mod download",
            "make test",
        ),
        (&[("Makefile", ".PHONY: test\ntest := 1\n# test: later\n")], "", ""),
        (&[("run-tests.sh", "#!/usr/bin/env bash\n")], "", "bash run-tests.sh"),
    ];
    for (files, setup, test) in table {
        let found = of(files);
        assert_eq!(
            (&*found.setup.unwrap_or_default(), &*found.test.unwrap_or_default()),
            (*setup, *test),
            "{files:?}"
        );
    }
}

#[test]
fn a_test_script_must_test_and_end() {
    for (scripts, test, note) in [
        (r#""test": "echo \"Error: no test specified\" && exit 1""#, None, "Found no tests"),
        (r#""test": "jest --watchAll --coverage""#, Some("npx --no -- jest --coverage"), "once"),
        (r#""test": "node --test --watch""#, Some("node --test"), "once"),
        (r#""test": "ng test""#, Some("npx --no -- ng test --watch=false"), "once"),
        (r#""test": "jest --watch", "test:ci": "jest""#, Some("npm run test:ci"), ""),
        (r#""test": "tsc && mocha --watch""#, None, "never ends"),
        (r#""test": "jest","#, None, "not valid JSON"),
    ] {
        let found = of(&[("package.json", &format!("\u{feff}{{\"scripts\": {{{scripts}}}}}"))]);
        assert_eq!(found.test.as_deref(), test);
        assert!(found.notes.concat().contains(note), "{:?}", found.notes);
    }
}

#[test]
fn sites_are_served_on_loopback() {
    let vite = ("package.json", r#"{"devDependencies": {"vite": "8"}}"#);
    let page = ("index.html", "");
    let astro = ("package.json", r#"{"dependencies": {"astro": "5", "vite": "8"}}"#);
    let next =
        ("package.json", r#"{"dependencies": {"next": "16"}, "scripts": {"build": "next build"}}"#);
    let table: &[(Files, Option<&str>)] = &[
        (
            &[vite, page],
            Some(
                "npx --no -- vite build && npx --no -- vite preview --host 127.0.0.1 --port $PORT --strictPort",
            ),
        ),
        (&[vite], None),
        (
            &[astro, ("pnpm-lock.yaml", "")],
            Some("pnpm exec astro build && pnpm exec astro preview --host 127.0.0.1 --port $PORT"),
        ),
        (
            &[next, ("yarn.lock", "")],
            Some("yarn run build && yarn run next start --hostname 127.0.0.1 --port $PORT"),
        ),
        (
            &[next, ("next.config.mjs", "export default { output: 'export' }")],
            Some("npm run build && npx --yes serve@14 out --listen tcp://127.0.0.1:$PORT"),
        ),
        (&[JEST, page], Some("python3 -m http.server $PORT --bind 127.0.0.1")),
        (
            &[("www/index.html", "")],
            Some("python3 -m http.server $PORT --bind 127.0.0.1 --directory www"),
        ),
    ];
    for (files, serve) in table {
        assert_eq!(of(files).serve.as_deref(), *serve);
    }
}

#[test]
fn hosts_and_local_files_are_noticed() {
    for (file, text, host) in [
        ("netlify.toml", "", Some("Netlify")),
        ("vercel.json", "", Some("Vercel")),
        ("package.json", r#"{"dependencies": {"next": "16"}}"#, Some("Vercel")),
        ("package.json", r#"{"peerDependencies": {"next": "16"}}"#, None),
        ("wrangler.toml", "", Some("Cloudflare Pages")),
        (".github/workflows/a.yml", "uses: actions/deploy-pages@v4", Some("GitHub Pages")),
        (".github/workflows/a.yml", "run: npm test", None),
    ] {
        assert_eq!(of(&[(file, text)]).host, host);
    }
    assert_eq!(of(&[("next.config.ts", ""), ("netlify.toml", "")]).host, Some("Netlify"));
    assert_eq!(
        of(&[(".env", ""), (".env.local", ""), (".env.example", "")]).copy,
        [".env", ".env.local"]
    );
    assert!(of(&[(".env/pyvenv.cfg", "")]).copy.is_empty());
}

#[test]
fn odd_names_stay_text() {
    let survey = Survey { test: Some("a: \"b\" # ${C}\n[d]".into()), ..Survey::default() };
    for branch in ["1.10", "null", "#1", "a${B}", "größe/{x}"] {
        let config =
            Config::parse(&settings_text(&survey, branch, Some(branch)), &Variables::default())
                .unwrap();
        assert_eq!(
            (config.base.as_deref(), config.paperwork.as_deref()),
            (Some(branch), Some(branch))
        );
        assert_eq!(config.test, survey.test);
    }
}

#[test]
fn the_commented_examples_work() {
    let text = settings_text(&Survey::default(), "main", None);
    let is_example = |line: &&str| {
        line.starts_with("#   ") || line.split(' ').nth(1).is_some_and(|key| key.ends_with(':'))
    };
    let examples = text
        .lines()
        .filter(|line| line.starts_with('#') && !line.contains("integrate"))
        .filter(is_example);
    let examples: String = examples.map(|line| format!("{}\n", &line[2..])).collect();
    let config =
        Config::parse(&(text + &examples), &Variables::from([("NTFY_TOPIC", "a")])).unwrap();
    assert_eq!((config.deliver, config.budget.usd_per_day), (Deliver::Integrate, Some(50.0)));
    assert_eq!(
        (config.canary.probes.len(), config.alerts.len(), config.review.serve.is_some()),
        (2, 1, true)
    );
}

#[test]
fn the_convention_on_messages_follows_from_a_tool_or_from_most_of_history() {
    let signed = "Add it\n\nSigned-off-by: Ada <ada@example.com>\n";
    let table: &[(Files, &[&str], &str)] = &[
        (&[], &["feat: a", "fix(ui)!: b", "Start"], "{style: conventional}"),
        (&[], &["feat: a", "net: b", "Start"], ""),
        (&[], &["chore: start"], ""),
        (&[], &[signed, signed, "Start"], "{sign_off: true}"),
        (&[], &[signed, "More", "Start"], ""),
        (&[("commitlint.config.mjs", "")], &[], "{style: conventional}"),
        (&[("package.json", r#"{"config": {"commitizen": {}}}"#)], &[], "{style: conventional}"),
        (&[("pyproject.toml", "[tool.commitizen]")], &[], "{style: conventional}"),
        (&[(".github/dco.yml", "")], &[], "{sign_off: true}"),
        (
            &[(".commitlintrc.yml", "rules: {signed-off-by: [2, always]}")],
            &[],
            "{style: conventional, sign_off: true}",
        ),
    ];
    for (files, history, expected) in table {
        let history: Vec<String> = history.iter().map(ToString::to_string).collect();
        let text = messages_text(conventions(folder_of(files).path(), &history));
        assert_eq!(
            text.split("messages: ").nth(1).unwrap_or_default().trim(),
            *expected,
            "{files:?} {history:?}"
        );
        Config::parse(&(text + HOOKS_TEXT), &Variables::default()).unwrap();
    }
}

fn workflow(steps: &str) -> String {
    format!("on: [push]\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps: [{steps}]\n")
}

#[test]
fn a_manifest_is_read_in_each_way_that_toml_can_say_it() {
    for project in [
        "[project]\noptional-dependencies.tests = ['pytest']",
        "\u{feff}[project]\r\noptional-dependencies = { \"tests\" = ['pytest'] }\r\n",
        "[ project.optional-dependencies ] # extras\n  tests=[\n'pytest',\n]",
    ] {
        let setup = of(&[("pyproject.toml", project)]).setup;
        assert_eq!(setup, Some(format!("{VENV} -e '.[tests]' pytest")), "{project}");
    }
    let groups = "[project]\n[dependency-groups]\nbase = ['six>=1']\ntest = ['pytest', {include-group = 'base'}]";
    assert_eq!(
        of(&[("pyproject.toml", groups)]).setup,
        Some(format!("{VENV} -e . pytest 'six>=1'"))
    );
    assert!(of(&[("pyproject.toml", "[project")]).notes[0].contains("is not valid TOML"));
}

#[test]
fn each_kind_of_project_gets_a_test_that_ends_and_finds_its_tools() {
    let make = ("Makefile", "test:\n\tpython -m pytest");
    let cypress = r#"{"scripts": {"test": "npm run test:unit && npm run e2e", "test:unit": "jest", "e2e": "cypress open"}}"#;
    let table: &[(Files, Option<&str>)] = &[
        (&[make, ("requirements.txt", "pytest")], Some(r#"PATH="$PWD/.venv/bin:$PATH" make test"#)),
        (&[make, ("poetry.lock", "")], Some("poetry run make test")),
        (&[("package.json", cypress)], Some("npm run test:unit")),
        (&[("package.json", r#"{"scripts": {"test": "yarn cy", "cy": "cypress open"}}"#)], None),
        (
            &[("package.json", r#"{"scripts": {"test": "cypress open"}}"#)],
            Some("npx --no -- cypress run"),
        ),
        (&[("pom.xml", "")], Some("mvn -B test")),
        (&[("build.gradle.kts", ""), ("gradlew", "")], Some("sh gradlew --no-daemon test")),
    ];
    for (files, test) in table {
        assert_eq!(of(files).test.as_deref(), *test);
    }
}

#[test]
fn the_workflow_says_how_to_set_up_and_test_where_its_commands_work_outside_ci() {
    let scripts = (
        "package.json",
        r#"{"scripts": {"test": "jest", "test:ci": "jest --ci", "build": "tsc"}}"#,
    );
    let cargo = ("Cargo.toml", "");
    for (manifest, steps, test) in [
        (
            scripts,
            "{run: npm run build}, {run: 'npm run test:ci'}",
            "npm run build && npm run test:ci",
        ),
        (cargo, "{run: cargo test --all-features}", "cargo test --all-features"),
        (cargo, "{run: 'cargo test ${{ matrix.flags }}'}", "cargo test --workspace"),
        (cargo, "{run: cargo test -F x, working-directory: other}", "cargo test --workspace"),
        (("mix.exs", ""), "{name: Run tests, run: mix test}", "mix test"),
    ] {
        let found = of(&[manifest, (".github/workflows/ci.yml", &workflow(steps))]);
        assert_eq!(found.test.as_deref(), Some(test), "{steps}");
    }
    let steps = workflow("{run: pip install -r ci/needs.txt}, {run: pytest checks}");
    let found = of(&[(".gitea/workflows/ci.yml", &steps)]);
    assert_eq!(found.setup, Some(format!("{VENV} -r ci/needs.txt pytest")));
    assert_eq!(found.test.as_deref(), Some(".venv/bin/python -m pytest checks"));
}

#[test]
fn eleventy_and_a_front_end_in_a_folder_are_served() {
    let eleventy = ("package.json", r#"{"devDependencies": {"@11ty/eleventy": "3"}}"#);
    let serve = of(&[eleventy, (".eleventy.js", "return {dir: {output: 'dist'}}")]).serve.unwrap();
    assert!(serve.starts_with("npx --no -- eleventy && npx --yes serve@14 dist "), "{serve}");

    let vite = ("web/package.json", r#"{"devDependencies": {"vite": "8"}}"#);
    let found = of(&[("go.mod", ""), vite, ("web/index.html", ""), ("web/package-lock.json", "")]);
    assert_eq!(found.setup.as_deref(), Some("go mod download && (cd web && npm ci)"));
    assert!(found.serve.unwrap().starts_with("cd web && npx --no -- vite build && "));

    let workspace = [("package.json", "{}"), ("pnpm-workspace.yaml", ""), ("pnpm-lock.yaml", "")];
    let found = of(&[&workspace[..], &[vite, ("web/index.html", "")]].concat());
    assert_eq!(found.setup.as_deref(), Some("pnpm install --frozen-lockfile"));
    assert!(found.serve.unwrap().starts_with("cd web && pnpm exec vite build"));
}
