use relay_git::{Edit, Git, Oid};
use relay_protocol::Slot;

use crate::judgement::LiveBuild;
use crate::observe::classify_live;
use crate::revert::{Proof, Revert, prepare};

const CHANGE: &str = "1a2b3c4d5e6f1a2b3c4d5e6f1a2b3c4d5e6f1a2b";

fn repository() -> (tempfile::TempDir, Git) {
    let dir = tempfile::tempdir().unwrap();
    let git = Git::bare(dir.path())
        .with_env("GIT_CONFIG_GLOBAL", "/dev/null")
        .with_env("GIT_CONFIG_NOSYSTEM", "1");
    git.run(&["init", "--quiet", "--bare"]).unwrap();
    (dir, git.as_relay())
}

/// An empty text removes the file.
fn commit(git: &Git, parent: Option<&str>, message: &str, files: &[(&str, &str)]) -> Oid {
    let blob = |text: &str| {
        (!text.is_empty()).then(|| ("100644".into(), git.write_blob(text.as_bytes()).unwrap()))
    };
    let edits: Vec<Edit> =
        files.iter().map(|(path, text)| (path.to_string(), blob(text))).collect();
    git.commit(&git.edit_tree(parent, &edits).unwrap(), parent.as_slice(), message).unwrap()
}

/// Every file, as `path=text`.
fn files(git: &Git, id: &str) -> String {
    let paths = git.fields(&["ls-tree", "-r", "-z", "--name-only", id]).unwrap();
    let shown = |path: &String| {
        format!("{path}={}", String::from_utf8_lossy(&git.file(id, path).unwrap().unwrap()))
    };
    paths.iter().map(shown).collect::<Vec<_>>().join(" ")
}

/// A good commit, and Relay's landing on it.
fn landed(git: &Git) -> (Oid, Oid) {
    let good = commit(git, None, "start", &[("a", "good"), ("queue/62.md", "open")]);
    let bad = commit(
        git,
        Some(&good),
        &format!("Break it\n\nRelay-Change: #62 {CHANGE}"),
        &[("a", "bad"), ("new", "x")],
    );
    (good, bad)
}

fn revert(git: &Git, tip: &str, merge: &str) -> Revert {
    let slot = Slot::parse(format!("Brief: #62 — Tidy [skip ci]\nCommit: {CHANGE}\n").as_bytes());
    prepare(
        git,
        &relay_paperwork::Messages::default(),
        tip,
        &slot,
        &git.log(&["-1", merge]).unwrap()[0],
        Proof::Trailer,
    )
    .unwrap()
}

#[test]
fn the_merge_is_reverted_once_and_what_came_after_it_stays() {
    let (_dir, git) = repository();
    let (_, bad) = landed(&git);
    let later = commit(&git, Some(&bad), "the owner's", &[("b", "later")]);
    let tip = commit(&git, Some(&later), "paperwork [skip ci]", &[("queue/62.md", "merged")]);
    let Revert::By(undone) = revert(&git, &tip, &bad) else { panic!("not reverted") };
    assert_eq!(files(&git, &undone), "a=good b=later queue/62.md=merged");
    let made = git.log(&["-1", &undone]).unwrap().remove(0);
    assert_eq!(made.parents, [tip]);
    assert!(!made.message.contains("[skip ci]"), "{}", made.message);
    let tip = commit(&git, Some(&undone), "paperwork", &[("queue/62.md", "again")]);
    assert_eq!(revert(&git, &tip, &bad), Revert::By(undone));
}

#[test]
fn what_must_not_be_reverted_is_left_with_the_reason() {
    let (_dir, git) = repository();
    let (good, bad) = landed(&git);
    let on = |parent: &str, message: &str, edits: &[(&str, &str)]| {
        commit(&git, Some(parent), message, edits)
    };
    let Revert::By(undone) = revert(&git, &bad, &bad) else { panic!("not reverted") };
    let manual_revert_command = on(&good, "the owner's", &[("a", "x")]);
    let other_brief = on(&good, &format!("x\n\nRelay-Change: #6 {CHANGE}"), &[("a", "x")]);
    let other_commit =
        on(&good, &format!("x\n\nRelay-Change: #62 {}", "f".repeat(40)), &[("a", "x")]);
    for (tip, merge, reason) in [
        (&good, &bad, "is not on the base"),
        (&undone, &undone, "is itself a revert"),
        (&manual_revert_command, &manual_revert_command, "not Relay's own merge"),
        (&other_brief, &other_brief, "not Relay's own merge"),
        (&other_commit, &other_commit, "not Relay's own merge"),
        (&on(&bad, "rewrite", &[("a", "other")]), &bad, "a conflict in a"),
    ] {
        let outcome = revert(&git, tip, merge);
        assert!(
            matches!(&outcome, Revert::Impossible(why) if why.contains(reason)),
            "{reason}: {outcome:?}"
        );
    }
}

#[test]
fn a_revert_by_hand_is_found_whatever_its_message_says() {
    let (_dir, git) = repository();
    let (_, bad) = landed(&git);
    let half = commit(&git, Some(&bad), "put some back", &[("a", "good")]);
    assert_eq!(
        crate::undone::undone_by(&git, &half, &git.log(&["-1", &bad]).unwrap()[0]).unwrap(),
        None
    );
    let whole = commit(&git, Some(&half), "put the rest back", &[("new", "")]);
    let tip = commit(&git, Some(&whole), "later", &[("b", "later")]);
    assert_eq!(revert(&git, &tip, &bad), Revert::By(whole));
}

#[test]
fn paperwork_on_top_of_the_merge_is_still_the_merge() {
    let (_dir, git) = repository();
    let (good, bad) = landed(&git);
    let paperwork = commit(&git, Some(&bad), "paperwork", &[("COWORK-STATUS.md", "merged")]);
    let later = commit(&git, Some(&paperwork), "the owner's", &[("b", "later")]);
    let places =
        [&good, &bad, &paperwork, &later].map(|live| classify_live(&git, &bad, live).unwrap());
    assert_eq!(places, [LiveBuild::Old, LiveBuild::Ours, LiveBuild::Ours, LiveBuild::Later]);
}
