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
    let listed =
        top.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    let commands = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands: Vec<_> = commands.filter(|name| !["", "help"].contains(name)).collect();
    assert!(commands.contains(&"run"), "{top}");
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
