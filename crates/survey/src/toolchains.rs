//! Toolchains other than Node's and Python's, and a project's own way to run its tests.

use crate::ci::Ci;
use crate::{Commands, Folder};

/// `None` for each toolchain that the folder does not use.
pub fn commands(folder: &Folder, ci: &Ci) -> [Option<Commands>; 5] {
    // CI's command is preferred where it runs all that the usual one does.
    let of = |setup: Option<&str>, usual: &str, is_whole: &dyn Fn(&str) -> bool| {
        let in_ci = ci.find(is_whole).map(|found| found.command);
        Commands {
            setup: setup.map(Into::into),
            test: Some(in_ci.unwrap_or(usual).into()),
            is_from_ci: in_ci.is_some(),
            ..Commands::default()
        }
    };
    let has_word =
        |command: &str, words: &[&str]| command.split(' ').any(|word| words.contains(&word));
    let is_workspace = folder.toml("Cargo.toml", &mut Vec::new())["workspace"].is_object();
    let cargo = folder.has("Cargo.toml").then(|| {
        of(Some("cargo fetch"), "cargo test --workspace", &|command| {
            command.starts_with("cargo test")
                && !has_word(command, &["--doc", "--lib", "--test", "--no-run", "--target", "-p"])
                && (!is_workspace || has_word(command, &["--workspace", "--all"]))
        })
    });
    let go = folder.has("go.mod").then(|| {
        of(Some("go mod download"), "go test ./...", &|command| {
            command.starts_with("go test") && has_word(command, &["./..."])
        })
    });
    let jvm = |wrapper: &str, installed: &str, usual: &str, goals: &[&str]| {
        let program = match (folder.has(wrapper), folder.is_executable(wrapper)) {
            (true, true) => format!("./{wrapper}"),
            (true, false) => format!("sh {wrapper}"),
            (false, _) => installed.to_owned(),
        };
        of(None, &format!("{program} {usual}"), &|command| {
            command.starts_with(&format!("{program} "))
                && has_word(command, goals)
                && !command.contains("skip")
        })
    };
    let maven = folder.has("pom.xml").then(|| jvm("mvnw", "mvn", "-B test", &["test", "verify"]));
    let gradle_files =
        ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
    // A project that has both runs the same tests with each. A daemon would outlive the build.
    let gradle = (maven.is_none() && folder.has_any(&gradle_files))
        .then(|| jvm("gradlew", "gradle", "--no-daemon test", &["test", "check"]));
    [cargo, go, maven, gradle, ruby(folder)]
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
        ..Commands::default()
    })
}
