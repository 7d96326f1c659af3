//! The vault: a git repository of notes that outlive a night.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::NaiveDate;
use relay_git::{Git, Limit};
use relay_role::PassContext;

const INDEX: &str = "INDEX.md";

/// What a night has to say of one brief.
#[derive(Clone, Debug, Default)]
pub(crate) struct Note {
    /// Of its file.
    pub name: String,
    pub title: String,
    pub gotchas: Vec<String>,
    pub history: String,
}

fn remotely(context: &PassContext, git: &Git, args: &[&str]) -> Result<String> {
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
    let heads = remotely(context, &git, &["ls-remote", "--symref", "origin", "HEAD"])?;
    let usual =
        heads.strip_prefix("ref: ").and_then(|head| head.split_once('\t')).map(|(name, _)| name);
    if let Some(usual) = usual.filter(|_| git.commit_id("HEAD").is_ok_and(|head| head.is_none())) {
        git.run(&["symbolic-ref", "HEAD", usual])?;
    }
    let branch = git.run(&["symbolic-ref", "HEAD"])?;
    if remotely(context, &git, &["ls-remote", "origin", &branch])?.is_empty() {
        return Ok(());
    }
    // Two machines only add lines, so both sides are kept.
    relay_home::write_file(&git.dir().join(".git/info/attributes"), b"*.md merge=union\n")?;
    let pulled = remotely(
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

/// Writes the night into the vault, commits that and pushes. Doing so twice adds nothing.
pub(crate) fn write(
    context: &PassContext,
    date: NaiveDate,
    (summary, session): (&str, &str),
    notes: &[Note],
) -> Result<()> {
    let Some(git) = open(context)? else { return Ok(()) };
    let dir = git.dir();
    let mut paths = vec![INDEX.to_owned(), "log.md".into(), format!("sessions/{date}.md")];
    add(&dir.join(&paths[2]), &format!("# {date}"), None, &[format!("\n{session}")])?;
    add(&dir.join("log.md"), "# Log", None, &[format!("- {date}: {summary}")])?;
    let mut rows = vec![format!("| [{date}]({}) | The session |", paths[2])];
    for Note { name, title, gotchas, history } in notes {
        let path = format!("features/{name}.md");
        let start = format!("# {title}");
        add(
            &dir.join(&path),
            &start,
            Some("## Gotchas"),
            &gotchas.iter().map(|gotcha| format!("- {gotcha}")).collect::<Vec<_>>(),
        )?;
        add(
            &dir.join(&path),
            &start,
            Some("## Session history"),
            &[format!("- {date}: {history}")],
        )?;
        rows.push(format!("| [{name}]({path}) | {} |", title.replace('|', "/")));
        paths.push(path);
    }
    add(&dir.join(INDEX), "# Index\n\n| Note | About |\n|---|---|", None, &rows)?;
    let on_paths = |words: &[&'static str]| {
        words
            .iter()
            .copied()
            .chain(["--"])
            .chain(paths.iter().map(String::as_str))
            .collect::<Vec<_>>()
    };
    git.run(&on_paths(&["add"]))?;
    if !git.attempt(&on_paths(&["diff", "--cached", "--quiet"]), &[])?.ok() {
        git.run(&on_paths(&["commit", "--quiet", "--message", "Note a night's work"]))?;
    }
    if has_origin(&git) {
        pull(context)?;
        remotely(context, &git, &["push", "--quiet", "origin", "HEAD"])?;
    }
    Ok(())
}
