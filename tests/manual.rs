//! The manual against the program.

use std::fs;
use std::path::Path;
use std::process::Command;

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn help(words: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_relay")).args(words).arg("-h").output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn every_command_and_flag_is_in_the_manual() {
    let (page, top) = (read("docs/commands.md"), help(&[]));
    let listed = top.lines().take_while(|line| *line != "Options:");
    let commands = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands: Vec<_> = commands.filter(|name| !["", "help"].contains(name)).collect();
    assert!(commands.contains(&"run"), "{top}");
    let completions =
        Command::new(env!("CARGO_BIN_EXE_relay")).args(["completions", "fish"]).output();
    let completions = String::from_utf8(completions.unwrap().stdout).unwrap();
    let offered = completions.lines().filter(|line| line.contains("needs_command\" -f -a "));
    for name in offered.filter_map(|line| line.split("-a \"").nth(1)?.split('"').next()) {
        let is_hidden = ["acp-bridge", "demo-serve", "sandbox-launch", "sandbox-helper", "help"]
            .contains(&name);
        assert!(is_hidden || commands.contains(&name), "src/help.rs has {name} in no group");
    }
    for command in commands {
        assert!(
            page.contains(&format!("`relay {command}")),
            "docs/commands.md lacks relay {command}"
        );
        let own = Some(format!("docs/{command}.md"))
            .filter(|own| page.contains(&format!("({})", &own[5..])));
        let (help, page) = (help(&[command]), page.clone() + &own.map(read).unwrap_or_default());
        let options = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
        for flag in
            options.filter_map(|line| line.split([' ', ',']).find(|word| word.starts_with("--")))
        {
            assert!(
                page.contains(flag) || flag == "--version",
                "docs/commands.md lacks {flag} of relay {command}"
            );
        }
    }
}

#[test]
fn every_page_is_listed_and_every_link_leads_somewhere() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let pages: Vec<_> =
        pages.filter(|name| name.ends_with(".md")).map(|name| format!("docs/{name}")).collect();
    for page in pages.iter().map(String::as_str).chain(["README.md"]) {
        assert!(
            page == "README.md" || read("README.md").contains(page),
            "the README does not list {page}"
        );
        let text = read(page);
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() {
                root.join(page)
            } else {
                root.join(page).with_file_name(file)
            };
            assert!(file.exists(), "{page} links to {link}");
            let slug = |line: &str| {
                line.trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(['`', ',', '.'], "")
            };
            let found =
                || read(&file).lines().any(|line| line.starts_with('#') && slug(line) == anchor);
            assert!(anchor.is_empty() || found(), "{page} links to {link}");
        }
    }
}

#[test]
fn bash_completes_a_flag_and_each_command_has_a_man_page() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"eval "$("$0" completions bash)"; COMP_WORDS=(relay run --dry) COMP_CWORD=2; _relay relay --dry run
        echo "${COMPREPLY[@]}"; "$0" man "$1" >/dev/null"#;
    let output = Command::new("bash")
        .args(["-c", script, env!("CARGO_BIN_EXE_relay")])
        .arg(folder.path())
        .output()
        .unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), "--dry-run\n");
    assert!(read(folder.path().join("relay-backup-restore.1")).contains(r"\-\-to"));
}

/// Relay names the keys that it knows whenever it meets one that it does not.
fn known_keys(section: &str) -> Vec<String> {
    let settings = match section {
        "" => "zzzzzzzzzzzz: 1".to_owned(),
        section => format!("{section}: {{zzzzzzzzzzzz: 1}}"),
    };
    let error =
        relay_config::Config::parse(&settings, &Default::default()).unwrap_err().to_string();
    let listed = error.to_lowercase().split_once("use one of: ").map(|(_, keys)| keys.to_owned());
    let is_section = error.contains("unknown key");
    listed.filter(|_| is_section).iter().flat_map(|keys| keys.split(", ")).map(Into::into).collect()
}

#[test]
fn every_setting_is_in_the_manual() {
    let pages =
        ["settings", "cluster", "routine"].map(|page| read(format!("docs/{page}.md"))).concat();
    let top = known_keys("");
    assert!(top.contains(&"deliver".into()) && known_keys("retry").contains(&"delay".into()));
    for key in top {
        let inner = known_keys(&key);
        assert!(pages.contains(&format!("`{key}")), "the manual lacks the setting {key}");
        for name in inner {
            let forms = [format!("`{key}.{name}`"), format!("`{name}`"), format!("{name}: ")];
            assert!(forms.iter().any(|form| pages.contains(form)), "the manual lacks {key}.{name}");
        }
    }
}

#[test]
fn the_tutorial_works_as_it_is_written() {
    let page = read("docs/tutorial.md");
    let blocks = |language: &str| -> String {
        let starts =
            page.split(&format!("```{language}\n")).skip(1).map(str::to_owned).collect::<Vec<_>>();
        starts.iter().filter_map(|rest| rest.split("```").next()).collect()
    };
    let night = relay_testkit::Night::without_remote("");
    let printed = night.sh(&format!("exec 2>&1; cd ..\n{}", blocks("sh")));
    for line in blocks("text").lines() {
        relay_testkit::assert_has(&printed, line);
    }
    assert_eq!(night.sh("git -C ../greeter.git show main:greeting.txt"), "Hello, and welcome");
}
