//! The vault: a git repository of notes that outlive a night.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use relay_git::{Git, Limit};
use relay_role::PassContext;

use crate::agent_log::NightLog;

const INDEX: &str = "INDEX.md";
const LOG: &str = "log.md";

/// What the vault keeps of one brief from one night.
#[derive(Clone, Debug, Default)]
pub(crate) struct Note {
    /// The name of the note's file, without `.md`.
    pub name: String,
    pub title: String,
    pub gotchas: Vec<String>,
    pub history: String,
}

/// Runs a git command that may have to wait for the remote.
fn git_with_limit(context: &PassContext, git: &Git, args: &[&str]) -> Result<String> {
    let output = git.within(
        args,
        Limit { timeout: Duration::from_mins(1), cancel: &|| context.interrupted() },
    )?;
    ensure!(output.ok(), "git {}: {}", args[0], output.complaint());
    Ok(output.text())
}

/// The vault, cloned or made if it is missing.
fn open(context: &PassContext) -> Result<Option<Git>> {
    let Some(memory) = &context.project.config.routine.memory else { return Ok(None) };
    let dir = context.project.checkout.join(&memory.vault);
    let git = Git::at(&dir).as_relay();
    if !dir.join(".git").exists() {
        fs::create_dir_all(&dir)?;
        git.run(&["init", "--quiet", "--initial-branch=main"])?;
    }
    if let Some(remote) = memory.remote.as_ref().filter(|_| !has_origin(&git)) {
        git.run(&["remote", "add", "--", "origin", remote])?;
    }
    Ok(Some(git))
}

fn has_origin(git: &Git) -> bool {
    git.attempt(&["remote", "get-url", "origin"], &[]).is_ok_and(|output| output.ok())
}

/// Takes in what others have pushed. A conflict leaves the vault as it was.
pub(crate) fn pull(context: &PassContext) -> Result<()> {
    let Some(git) = open(context)?.filter(has_origin) else { return Ok(()) };
    let heads = git_with_limit(context, &git, &["ls-remote", "--symref", "origin", "HEAD"])?;
    let default =
        heads.strip_prefix("ref: ").and_then(|head| head.split_once('\t')).map(|(name, _)| name);
    if let Some(default) =
        default.filter(|_| git.commit_id("HEAD").is_ok_and(|head| head.is_none()))
    {
        git.run(&["symbolic-ref", "HEAD", default])?;
    }
    let branch = git.run(&["symbolic-ref", "HEAD"])?;
    if git_with_limit(context, &git, &["ls-remote", "origin", &branch])?.is_empty() {
        return Ok(());
    }
    // Two machines only add lines, so both sides are kept.
    relay_home::write_file(&git.dir().join(".git/info/attributes"), b"*.md merge=union\n")?;
    let pulled = git_with_limit(
        context,
        &git,
        &[
            "pull",
            "--quiet",
            "--no-rebase",
            "--no-edit",
            "--allow-unrelated-histories",
            "origin",
            &branch,
        ],
    );
    if pulled.is_err() {
        git.attempt(&["merge", "--abort"], &[])?;
    }
    pulled.map(drop)
}

/// Adds each of the lines that the file lacks, at the end of the section `under` or of the file.
fn add(file: &Path, start: &str, under: Option<&str>, lines: &[String]) -> Result<()> {
    let mut text = if file.exists() { fs::read_to_string(file)? } else { format!("{start}\n") };
    if let Some(heading) = under.filter(|heading| !text.contains(heading)) {
        text += &format!("\n{heading}\n");
    }
    for line in lines {
        if !text.contains(line.trim()) {
            let from = under.and_then(|heading| text.find(heading));
            let end = from
                .and_then(|from| text[from..].find("\n#").map(|length| from + length))
                .unwrap_or(text.len());
            text.insert_str(text[..end].trim_end().len(), &format!("\n{line}"));
        }
    }
    relay_home::write_file(file, text.as_bytes())
}

/// Writes the night's files, and returns their paths in the vault.
fn write_files(dir: &Path, log: &NightLog) -> Result<Vec<String>> {
    let date = log.date;
    let session = format!("sessions/{date}.md");
    let sections = format!("\n{}", log.sections.join("\n\n"));
    add(&dir.join(&session), &format!("# {date}"), None, &[sections])?;
    add(&dir.join(LOG), "# Log", None, &[format!("- {date}: {}", log.summary)])?;
    let mut rows = vec![format!("| [{date}]({session}) | The session |")];
    let mut paths = vec![INDEX.to_owned(), LOG.to_owned(), session];
    for Note { name, title, gotchas, history } in &log.notes {
        let path = format!("features/{name}.md");
        let file = dir.join(&path);
        let start = format!("# {title}");
        let gotchas: Vec<String> = gotchas.iter().map(|gotcha| format!("- {gotcha}")).collect();
        add(&file, &start, Some("## Gotchas"), &gotchas)?;
        add(&file, &start, Some("## Session history"), &[format!("- {date}: {history}")])?;
        rows.push(format!("| [{name}]({path}) | {} |", title.replace('|', "/")));
        paths.push(path);
    }
    add(&dir.join(INDEX), "# Index\n\n| Note | About |\n|---|---|", None, &rows)?;
    Ok(paths)
}

/// Writes the night into the vault, commits that and pushes. Doing so twice adds nothing.
pub(crate) fn write(context: &PassContext, log: &NightLog) -> Result<()> {
    let Some(git) = open(context)? else { return Ok(()) };
    let paths = write_files(git.dir(), log)?;
    let paths: Vec<&str> = paths.iter().map(String::as_str).collect();
    let on_paths = |command: &[&'static str]| [command, &["--"], &paths].concat();
    git.run(&on_paths(&["add"]))?;
    if !git.attempt(&on_paths(&["diff", "--cached", "--quiet"]), &[])?.ok() {
        git.run(&on_paths(&["commit", "--quiet", "--message", "Note a night's work"]))?;
    }
    if has_origin(&git) {
        pull(context)?;
        git_with_limit(context, &git, &["push", "--quiet", "origin", "HEAD"])?;
    }
    Ok(())
}
