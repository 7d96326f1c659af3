//! The files that a person has handed in, and their removal once the paperwork holds them.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use relay_git::{Git, Oid};
use relay_paperwork::Papers;
use relay_process::Writers;
use relay_project::Project;
use relay_protocol::{
    MAX_BRIEF_FILE, NEXT_STEPS, Problem, QUEUE, is_brief_name, is_next_steps_copy, natural_order,
};

/// How long a file must stand unchanged before it is removed. Until then, what is added to it is an
/// edit.
const SETTLE: Duration = Duration::from_millis(400);
/// How long a file must be unchanged before it is taken. This is shorter where the system can say
/// that no program has it open.
const SETTLE_WHEN_CLOSED: Duration =
    if relay_process::SEES_WRITERS { Duration::from_millis(50) } else { SETTLE };
/// The same wait for a file that was written in several pieces.
const SETTLE_AFTER_PIECES: Duration = Duration::from_secs(2);
/// A file that is held open for longer than this is reported.
const HELD_OPEN: Duration = Duration::from_mins(1);
/// A shorter secret may be an ordinary word of a brief.
const DISTINCTIVE_SECRET: usize = 12;

type Listing = HashMap<String, Oid>;

/// A file that was handed in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dropped {
    pub path: String,
    pub blob: Oid,
    pub bytes: Vec<u8>,
    pub origin: Origin,
}

/// Where a drop is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// In the checkout, untracked or edited.
    Checkout,
    /// Committed, on a branch that is not the paperwork's.
    Committed,
    /// `NEXT-STEPS.md` on the paperwork branch.
    Pushed,
}

#[derive(Debug, Default)]
pub(crate) struct Found {
    pub drops: Vec<Dropped>,
    pub problems: Vec<Problem>,
    pub unsettled: Option<Duration>,
}

pub(crate) fn find(project: &Project, papers: &Papers) -> Result<Found> {
    let git = project.owners_git();
    let mut found =
        Found { drops: pushed_next_steps(papers).into_iter().collect(), ..Found::default() };
    if !project.config.drops {
        return Ok(found);
    }
    let paths = candidates(&project.checkout, &mut found.problems);
    if paths.is_empty() {
        return Ok(found);
    }
    let head = git.head()?;
    let committed = listing(project, head.as_deref())?;
    let unedited =
        unedited(&git, paths.iter().filter_map(|path| Some((path, committed.get(path)?))))?;
    let pushed = pushed_from(project, head.as_deref())?;
    let mut settled = Vec::new();
    let mut writers = Writers::default();
    for path in paths {
        let origin = match committed.get(&path).filter(|_| unedited.contains(&path)) {
            None => Origin::Checkout,
            Some(_) if project.paperwork != project.base => Origin::Committed,
            Some(blob) => {
                let is_taken = || papers.queue.iter().any(|filed| filed.blob == *blob);
                if pushed.as_ref().is_some_and(|pushed| pushed.get(&path) != Some(blob))
                    && !is_taken()
                {
                    found.problems.push(problem(
                        &path,
                        "is committed but not pushed",
                        "run `git pull --rebase && git push`",
                    ));
                }
                continue;
            }
        };
        match read_settled(&project.checkout.join(&path), &mut writers) {
            Ok(Ok(bytes)) if path == NEXT_STEPS && !is_a_persons(&bytes) => {}
            Ok(Ok(bytes)) => settled.push((path, bytes, origin)),
            Ok(Err(wait)) => {
                found.unsettled = Some(found.unsettled.map_or(wait, |other| other.min(wait)))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => {
                found.problems.push(problem(&path, &format!("cannot be read: {error}"), "fix that"))
            }
        }
    }
    let mut stored_as =
        hash_files(&git, settled.iter().map(|(path, ..)| path.as_str())).into_iter();
    for (path, bytes, origin) in settled {
        // The file may have changed since it was read, or a filter may apply to it.
        let blob =
            stored_as.next().filter(|id| relay_git::blob_id(&bytes, id).as_ref() == Some(id));
        match accept(project, path, bytes, origin, blob) {
            Ok(dropped) => found.drops.push(dropped),
            Err(problem) => found.problems.push(problem),
        }
    }
    Ok(found)
}

/// The blobs that git would make of these files, in one run of it. Empty if it cannot read one.
fn hash_files<'a>(git: &Git, paths: impl Iterator<Item = &'a str>) -> Vec<Oid> {
    let list: String = paths.flat_map(|path| [path, "\n"]).collect();
    let hashed =
        (!list.is_empty()).then(|| git.feed(&["hash-object", "--stdin-paths"], list.as_bytes()));
    hashed
        .into_iter()
        .flatten()
        .flat_map(|ids| ids.text().lines().map(Oid::from).collect::<Vec<_>>())
        .collect()
}

/// Makes a drop of a file. What is wrong with one file must not keep the others from being taken.
fn accept(
    project: &Project,
    path: String,
    bytes: Vec<u8>,
    origin: Origin,
    known_blob: Option<Oid>,
) -> Result<Dropped, Problem> {
    let distinctive = project.secrets().iter().filter(|secret| secret.len() >= DISTINCTIVE_SECRET);
    let text = String::from_utf8_lossy(&bytes);
    let first_secret = distinctive.filter_map(|secret| text.find(secret.as_str())).min();
    // What is committed is in the repository already.
    if let Some(start) = first_secret.filter(|_| origin == Origin::Checkout) {
        let cause = "it holds the value of one of your secrets, and briefs are pushed";
        let line = Some(text[..start].matches('\n').count() + 1);
        return Err(Problem { line, ..problem(&path, cause, "take that out") });
    }
    match known_blob.map_or_else(|| blob_id(&project.owners_git(), &path, &bytes), Ok) {
        Ok(blob) => Ok(Dropped { path, blob, bytes, origin }),
        Err(error) => Err(problem(
            &path,
            &format!("git cannot read it: {error:#}"),
            "check its .gitattributes",
        )),
    }
}

/// Deletes a drop, or restores it if it is tracked, but only if it still holds what was taken once
/// it has settled.
pub fn consume(project: &Project, dropped: &Dropped) -> Result<()> {
    consume_all(project, std::slice::from_ref(dropped))
}

/// The same for many. One that fails does not keep the others, and the first error is returned.
pub fn consume_all(project: &Project, drops: &[Dropped]) -> Result<()> {
    let local: Vec<_> = drops.iter().filter(|it| it.origin == Origin::Checkout).collect();
    if local.is_empty() {
        return Ok(());
    }
    let waits = local.iter().filter_map(|it| until_settled(&project.checkout.join(&it.path)));
    std::thread::sleep(waits.max().unwrap_or_default());
    let git = project.owners_git();
    let tracked = listing(project, git.head()?.as_deref())?;
    let staged: HashSet<String> =
        git.fields(&["ls-files", "-z", "--", QUEUE, NEXT_STEPS])?.into_iter().collect();
    let mut writers = Writers::default();
    let remove = |dropped: &Dropped| {
        let known = match (tracked.contains_key(&dropped.path), staged.contains(&dropped.path)) {
            (true, _) => KnownToGit::Committed,
            (false, true) => KnownToGit::Staged,
            (false, false) => KnownToGit::No,
        };
        remove(&git, dropped, known, &mut writers)
    };
    let results: Vec<Result<()>> = local.into_iter().map(remove).collect();
    results.into_iter().collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum KnownToGit {
    No,
    Staged,
    Committed,
}

fn remove(git: &Git, dropped: &Dropped, known: KnownToGit, writers: &mut Writers) -> Result<()> {
    let path = dropped.path.as_str();
    let file = git.dir().join(path);
    if read(&file).ok().as_ref() != Some(&dropped.bytes) || writers.have_open(&file) {
        return Ok(());
    }
    if known == KnownToGit::Committed {
        git.run(&[
            "--literal-pathspecs",
            "restore",
            "--source=HEAD",
            "--staged",
            "--worktree",
            "--",
            path,
        ])
        .map(drop)
    } else if known == KnownToGit::Staged {
        git.run(&["--literal-pathspecs", "rm", "--quiet", "--force", "--", path]).map(drop)
    } else {
        fs::remove_file(&file)
            .with_context(|| format!("{path} is queued, but cannot be removed; remove it by hand"))
    }
}

pub(crate) fn pushed_next_steps(papers: &Papers) -> Option<Dropped> {
    let (blob, bytes) = papers.next_steps.clone().filter(|(_, bytes)| is_a_persons(bytes))?;
    Some(Dropped { path: NEXT_STEPS.into(), blob, bytes, origin: Origin::Pushed })
}

fn is_a_persons(next_steps: &[u8]) -> bool {
    !next_steps.trim_ascii().is_empty() && !is_next_steps_copy(next_steps)
}

/// The folder is listed rather than git asked, so that a `queue/` which git ignores still works.
fn candidates(checkout: &Path, problems: &mut Vec<Problem>) -> Vec<String> {
    let mut paths = Vec::new();
    let is_file = |entry: &fs::DirEntry| {
        entry.file_type().is_ok_and(|kind| kind.is_file()) || entry.path().is_file()
    };
    for name in fs::read_dir(checkout.join(QUEUE))
        .into_iter()
        .flatten()
        .flatten()
        .filter(is_file)
        .map(|entry| entry.file_name())
    {
        let path = format!("{QUEUE}/{}", name.to_string_lossy());
        match name.to_str() {
            _ if !is_brief_name(&name.to_string_lossy()) => {}
            Some(name) if !name.contains(char::is_control) => paths.push(path),
            _ => problems.push(problem(
                &path,
                "has a name that is not plain UTF-8 text",
                "rename it",
            )),
        }
    }
    paths.sort_by(|a, b| natural_order(a, b));
    checkout
        .join(NEXT_STEPS)
        .is_file()
        .then(|| NEXT_STEPS.to_owned())
        .into_iter()
        .chain(paths)
        .collect()
}

/// The blobs that a commit of the checkout's has where briefs are dropped, by path.
fn listing(project: &Project, commit: Option<&str>) -> Result<Listing> {
    let Some(commit) = commit else { return Ok(Listing::new()) };
    // Relay's own clone can be read without starting a git process.
    let is_fetched = project.git().commit_id(commit).is_ok_and(|found| found.is_some());
    let git = if is_fetched { project.git().clone() } else { project.owners_git() };
    Ok(git
        .entries(commit, &[NEXT_STEPS, "queue/"])?
        .into_iter()
        .map(|entry| (entry.path, entry.id))
        .collect())
}

/// The tracked files that are unchanged. `git diff` would say the same, but it writes to the
/// owner's index.
fn unedited<'a>(
    git: &Git,
    tracked: impl Iterator<Item = (&'a String, &'a Oid)>,
) -> Result<HashSet<String>> {
    // Without the checkout's filters, and then with: a file that was committed with CRLF is left so
    // by `autocrlf`.
    let (mut same, others): (Vec<_>, Vec<_>) = tracked.partition(|(path, blob)| {
        read(&git.dir().join(path))
            .is_ok_and(|bytes| relay_git::blob_id(&bytes, blob).as_ref() == Some(blob))
    });
    let mut unchecked = others.as_slice();
    while !unchecked.is_empty() {
        let paths = unchecked.iter().map(|(path, _)| path.as_str());
        let filtered = git
            .attempt(&["hash-object", "--"].into_iter().chain(paths).collect::<Vec<_>>(), &[])?
            .text();
        same.extend(
            unchecked
                .iter()
                .zip(filtered.lines())
                .filter(|((_, blob), id)| blob == id)
                .map(|(file, _)| *file),
        );
        // Git stops at a file that it cannot read. That one counts as edited, and is then reported
        // by itself.
        unchecked = unchecked.get(filtered.lines().count() + 1..).unwrap_or_default();
    }
    Ok(same.into_iter().map(|(path, _)| path.clone()).collect())
}

/// The briefs as of the last commit that the checkout shares with the remote, if it is on the
/// paperwork branch.
fn pushed_from(project: &Project, head: Option<&str>) -> Result<Option<Listing>> {
    let git = project.owners_git();
    let (Some(head), Some(remote)) = (head, &project.clone.remote().name) else { return Ok(None) };
    if git.current_branch()?.as_ref() != Some(&project.paperwork)
        || project.git().commit_id(head)?.is_some()
    {
        return Ok(None);
    }
    let Some(known) = git.commit_id(&format!("refs/remotes/{remote}/{}", project.paperwork))?
    else {
        return Ok(None);
    };
    listing(project, git.merge_base(head, &known)?.as_deref()).map(Some)
}

/// The file's bytes, or how long to wait for its writer.
fn read_settled(file: &Path, writers: &mut Writers) -> io::Result<Result<Vec<u8>, Duration>> {
    let bytes = read(file)?;
    let metadata = fs::metadata(file)?;
    // A time in the future was set by a copy, which has finished.
    let age = metadata.modified()?.elapsed().unwrap_or(HELD_OPEN);
    let wanted =
        if written_in_pieces(&metadata) { SETTLE_AFTER_PIECES } else { SETTLE_WHEN_CLOSED };
    match wanted.checked_sub(age) {
        Some(wait) => Ok(Err(wait)),
        None if !writers.have_open(file) && read(file)? == bytes => Ok(Ok(bytes)),
        None if age <= HELD_OPEN => Ok(Err(SETTLE)),
        None => Err(io::Error::other("a program has held it open for writing for over a minute")),
    }
}

fn until_settled(file: &Path) -> Option<Duration> {
    SETTLE.checked_sub(fs::metadata(file).ok()?.modified().ok()?.elapsed().ok()?)
}

fn written_in_pieces(metadata: &Metadata) -> bool {
    let took = metadata
        .created()
        .ok()
        .and_then(|created| metadata.modified().ok()?.duration_since(created).ok());
    took.is_some_and(|took| took > Duration::from_millis(50) && took < HELD_OPEN)
}

/// One byte past the limit is enough for the reader to refuse it.
fn read(file: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4096);
    File::open(file)?.take(MAX_BRIEF_FILE as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn blob_id(git: &Git, path: &str, bytes: &[u8]) -> Result<Oid> {
    Ok(git.feed(&["hash-object", "--stdin", &format!("--path={path}")], bytes)?.text())
}

fn problem(path: &str, cause: &str, hint: &str) -> Problem {
    Problem { file: path.into(), line: None, cause: cause.into(), hint: hint.into() }
}
