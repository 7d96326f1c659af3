use super::*;

fn repository() -> (tempfile::TempDir, Git) {
    let dir = tempfile::tempdir().unwrap();
    Git::at(dir.path()).run(&["init", "--quiet", "--bare"]).unwrap();
    let git = Git::bare(dir.path()).as_relay();
    (dir, git)
}

fn tree(git: &Git, from: Option<&str>, files: &[(&str, Option<&str>)]) -> Oid {
    let blob = |text: &str| ("100644".to_owned(), git.write_blob(text.as_bytes()).unwrap());
    let edits: Vec<Edit> =
        files.iter().map(|(path, text)| (path.to_string(), text.map(blob))).collect();
    git.edit_tree(from, &edits).unwrap()
}

#[test]
fn editing_a_tree_adds_and_prunes_folders() {
    let (_dir, git) = repository();
    let plain = tree(&git, None, &[("a.txt", Some("a"))]);
    let deep = tree(&git, Some(&plain), &[("queue/done/é *.md", Some("x"))]);
    assert_eq!(git.file(&deep, "queue/done/é *.md").unwrap().unwrap(), b"x");
    assert_eq!(git.file(&deep, "queue").unwrap(), None);
    assert_eq!(tree(&git, Some(&deep), &[("queue/done/é *.md", None)]), plain);
    let clash =
        git.edit_tree(Some(&plain), &[("a.txt/b".into(), Some(("040000".into(), plain.clone())))]);
    assert!(clash.unwrap_err().to_string().contains("a file has that name"));
}

#[test]
fn a_revert_keeps_later_work_and_a_conflict_names_its_file() {
    let (_dir, git) = repository();
    let before = tree(&git, None, &[("a", Some("1\n"))]);
    let bad = tree(&git, Some(&before), &[("a", Some("2\n"))]);
    let later = tree(&git, Some(&bad), &[("b", Some("b\n"))]);
    let wanted = tree(&git, Some(&before), &[("b", Some("b\n"))]);
    assert_eq!(git.merge_trees(&bad, &later, &before).unwrap(), Merge::Clean(wanted));
    let rewritten = tree(&git, Some(&bad), &[("a", Some("3\n"))]);
    let Merge::Conflict { paths, .. } = git.merge_trees(&bad, &rewritten, &before).unwrap() else {
        panic!("clean")
    };
    assert_eq!(paths, ["a"]);
    assert!(git.merge("nothing", "here").is_err());
}

#[test]
fn changes_show_renames_and_only_the_last_paragraph_holds_trailers() {
    let (_dir, git) = repository();
    let old = tree(&git, None, &[("a", Some("same text\n")), ("gone", Some("x\n"))]);
    let new = tree(&git, None, &[("b", Some("same text\n"))]);
    let changes = git.changes(&old, &new).unwrap();
    let sides: Vec<_> = changes
        .iter()
        .map(|change| (change.old.as_ref().unwrap().path.as_str(), change.path()))
        .collect();
    assert_eq!(sides, [("a", "b"), ("gone", "gone")]);
    let id = git.commit(&new, &[], "Mark: subject\n\nMark: body\n\nMark: real").unwrap();
    assert_eq!(git.log(&[&id]).unwrap()[0].trailers("Mark").collect::<Vec<_>>(), ["real"]);
}

#[test]
fn a_command_that_hangs_is_ended_at_its_limit() {
    let (_dir, git) = repository();
    let limit = Limit { timeout: std::time::Duration::from_millis(100), cancel: &|| false };
    let error = git.within(&["-c", "alias.hang=!sleep 60", "hang"], limit).unwrap_err();
    assert!(error.to_string().contains("git hang got no answer"), "{error}");
    assert!(
        git.within(&["version"], Limit { timeout: std::time::Duration::from_secs(60), ..limit })
            .unwrap()
            .ok()
    );
}

#[test]
fn reading_in_process_gives_what_git_gives_loose_or_packed_with_either_hash() {
    for format in ["sha1", "sha256"] {
        let dir = tempfile::tempdir().unwrap();
        let own = Git::own(dir.path()).as_relay();
        let git = Git::bare(dir.path());
        own.run(&["init", "--quiet", "--bare", &format!("--object-format={format}")]).unwrap();
        let files = ["a", "queue.md", "queue/é.md", "queue/done/x.md", "queue0"]
            .map(|path| (path, Some(path)));
        let root = tree(&own, None, &files);
        assert_eq!(root, tree(&git, None, &files));
        let commit = own.commit(&root, &[], "One").unwrap();
        own.set_ref("refs/remotes/origin/relay/1", &commit).unwrap();
        for packed in [false, true] {
            if packed {
                git.run(&["gc", "--quiet"]).unwrap();
            }
            git.run(&["fsck", "--strict"]).unwrap();
            let view = |git: &Git| {
                let asked: [&[&str]; 4] =
                    [&["a", "no", "queue"], &["queue/"], &["queue/", "queue/done/"], &["a/"]];
                let mut listed = asked.map(|paths| git.entries(&commit, paths).unwrap());
                listed.iter_mut().for_each(|entries| entries.sort_by(|a, b| a.path.cmp(&b.path)));
                let names = [
                    "refs/remotes/origin/relay/1",
                    "refs/remotes/origin/relay",
                    &"1".repeat(commit.len()),
                ];
                let commits = names.map(|name| git.commit_id(name).unwrap());
                let refs =
                    ["refs/remotes/origin/", "refs/none/"].map(|prefix| git.refs(prefix).unwrap());
                (
                    listed,
                    commits,
                    refs,
                    git.tree_id(&commit).unwrap(),
                    git.file(&root, "queue/é.md").unwrap(),
                )
            };
            assert_eq!(view(&own), view(&git));
            assert_eq!(view(&own).1, [Some(commit.clone()), None, None]);
        }
    }
}

#[test]
fn merging_and_committing_in_process_give_what_git_gives() {
    let (dir, git) = repository();
    let git = git.dated(7);
    let own = Git::own(dir.path()).as_relay().dated(7);
    let paths = ["a", "b", "d/a", "d/b", "d/e/a", "f/a", "f/b", "g", "g.x/a"];
    let mut dice = fastrand::Rng::with_seed(1);
    let mut conflicts = 0;
    // Few texts, so that many a deleted file counts as renamed.
    let mut edit = |from: Option<&str>, count| {
        let texts = [None, None, Some("one\n"), Some("two\n"), Some("three\n")];
        let edits: Vec<_> = (0..count)
            .map(|_| (dice.choice(paths).unwrap(), dice.choice(texts).unwrap()))
            .collect();
        tree(&own, from, &edits)
    };
    for _ in 0..60 {
        let base = edit(None, 9);
        let ours = edit(Some(&base), 3);
        let theirs = edit(Some(&base), 3);
        let merge = own.merge_trees(&base, &ours, &theirs).unwrap();
        assert_eq!(merge, git.merge_trees(&base, &ours, &theirs).unwrap());
        conflicts += usize::from(matches!(merge, Merge::Conflict { .. }));
        assert_eq!(own.changes(&ours, &theirs).unwrap(), git.changes(&ours, &theirs).unwrap());
    }
    assert!((5..55).contains(&conflicts), "{conflicts}");

    let history = |git: &Git| {
        let commit = |parents: &[&str], message| {
            git.commit(&own.empty_tree().unwrap(), parents, message).unwrap()
        };
        let root = commit(&[], "Root\n\nMark: é");
        let apart = commit(&[], "Apart");
        let a = commit(&[&root], "A");
        let b = commit(&[&root, &root], "B");
        let all = [commit(&[&a, &b], "AB"), commit(&[&b, &a], "BA"), a, b, root, apart];
        let pairs = all.iter().flat_map(|a| all.iter().map(move |b| (a, b)));
        let bases: Vec<_> = pairs
            .map(|(a, b)| (git.merge_base(a, b).unwrap(), git.is_ancestor(a, b).unwrap()))
            .collect();
        (bases, all.map(|id| git.log(&["-1", &id]).unwrap()))
    };
    assert_eq!(history(&own), history(&git));
}

#[test]
fn head_is_read_as_git_reads_it() {
    for format in ["sha1", "sha256"] {
        let dir = tempfile::tempdir().unwrap();
        let git = Git::at(dir.path()).as_relay();
        for (step, branch) in [
            (&["init", "--quiet", "-b", "é/x", "--object-format", format][..], Some("é/x")),
            (&["commit", "--quiet", "--allow-empty", "--no-gpg-sign", "-m", "One"], Some("é/x")),
            (&["pack-refs", "--all"], Some("é/x")),
            (&["checkout", "--quiet", "--detach"], None),
        ] {
            git.run(step).unwrap();
            assert_eq!(git.head().unwrap(), git.commit_id("HEAD").unwrap());
            assert_eq!(git.current_branch().unwrap().as_deref(), branch);
        }
    }
}

#[test]
fn a_merge_goes_by_our_attributes_and_never_by_theirs() {
    let (_dir, git) = repository();
    let union = ("docs/.gitattributes", Some("CHANGES merge=union\n"));
    let base = tree(&git, None, &[("docs/CHANGES", Some("0\n"))]);
    let ours = tree(&git, Some(&base), &[("docs/CHANGES", Some("0\na\n"))]);
    let theirs = tree(&git, Some(&base), &[("docs/CHANGES", Some("0\nb\n"))]);
    let ours_with_rule = tree(&git, Some(&ours), &[union]);
    let Merge::Clean(merged) = git.merge_trees(&base, &ours_with_rule, &theirs).unwrap() else {
        panic!("a conflict")
    };
    assert_eq!(git.file(&merged, "docs/CHANGES").unwrap().unwrap(), b"0\na\nb\n");
    for merge in [
        git.merge_trees(&base, &ours, &tree(&git, Some(&theirs), &[union])),
        git.merge_trees_plainly(&base, &ours_with_rule, &theirs),
    ] {
        assert!(
            matches!(merge.unwrap(), Merge::Conflict { paths, .. } if paths == ["docs/CHANGES"])
        );
    }
}

#[test]
fn only_a_sound_pointer_in_a_tree_that_uses_lfs_is_a_large_file() {
    let (_dir, git) = repository();
    let pointer = |oid: &str| {
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 7\n")
    };
    let sound = pointer(&"a".repeat(64));
    let escaping = pointer(&"../".repeat(22)[..64]);
    let plain = tree(&git, None, &[("a.bin", Some(&sound)), ("b.bin", Some(&escaping))]);
    let commented = tree(&git, Some(&plain), &[(".gitattributes", Some("# *.bin filter=lfs\n"))]);
    assert_eq!(git.large_files(&commented).unwrap(), []);
    let tracked =
        tree(&git, Some(&plain), &[(".gitattributes", Some("*.bin filter=lfs -text\r\n"))]);
    assert_eq!(
        git.large_files(&tracked).unwrap(),
        [LargeFile { path: "a.bin".into(), oid: "a".repeat(64), size: 7 }]
    );
}

#[test]
fn an_open_store_reads_every_pack_that_arrives_later() {
    let (dir, git) = repository();
    let own = Git::own(dir.path());
    own.empty_tree().unwrap();
    for round in 0..40 {
        let texts: Vec<String> = (0..PACK_FROM).map(|line| format!("{round}\n{line}")).collect();
        let texts: Vec<&[u8]> = texts.iter().map(String::as_bytes).collect();
        let ids = git.write_blobs(&texts).unwrap();
        assert_eq!(own.blobs(&ids.iter().map(Oid::as_str).collect::<Vec<_>>()).unwrap(), texts);
    }
    assert!(git.run(&["count-objects", "-v"]).unwrap().contains("packs: 40"));
}

#[test]
fn the_store_finds_the_same_differences_as_git() {
    let (dir, git) = repository();
    let mut dice = fastrand::Rng::with_seed(1);
    let mut random_tree = || {
        // As a file `a` sorts before `a.b`, and as a folder after it.
        let choices = [["a", "a/x"], ["a.b", "a.b/x"], ["a0", "a0/x/y"], ["b/x", "b/y"]];
        let files = choices.map(|paths| (paths[dice.usize(..2)], dice.choice(["1", "2"])));
        let files: Vec<_> = files.into_iter().filter(|_| dice.usize(..4) > 0).collect();
        tree(&git, None, &files)
    };
    for _ in 0..15 {
        let (old, new) = (random_tree(), random_tree());
        let mut by_git = git.differences(&old, &new).unwrap();
        by_git.sort_by(|a, b| a.path().cmp(b.path()));
        assert_eq!(Git::own(dir.path()).differences(&old, &new).unwrap(), by_git);
    }
}
