use super::*;

#[test]
fn every_kind_of_change_and_commit_is_saved_and_the_files_stay() {
    story(|world| {
        let worktree = world.build(&[]);
        let earlier = worktree.save().unwrap().commit;
        sh(
            worktree.path(),
            "for n in 1 2; do echo $n >a; git stash push -qm stash$n; done
             git checkout -qb side; git commit -q --allow-empty -m on-side
             git checkout -q --detach relay/1; git commit -q --allow-empty -m abandoned; git checkout -q relay/1
             echo x >kept.log; git add -f kept.log; git commit -qm committed; echo x >junk.log
             echo x >staged; git add staged; echo y >staged; echo x >untracked; rm lock; mkdir lock; echo x >lock/in
             git init -q empty; echo x >empty/f; git init -q empty/deep; echo x >empty/deep/f; echo x >empty/no.log
             git init -q full; echo x >full/f; git -C full add f; git -C full commit -qm nested; git add full
             mv src moved; ln -s moved src; rm a; mkfifo a; touch .git/index.lock .git/HEAD.lock",
        );
        let status = "git status --porcelain; ls -lR";
        let before = sh(worktree.path(), status);
        let saved = worktree.save().unwrap();
        assert_eq!(sh(worktree.path(), status), before);
        assert_eq!(
            world.saved_since("main"),
            "D a, A empty/deep/f, A empty/f, A full/f, A kept.log, D lock, A lock/in, A moved/b, A src, D src/b, \
             A staged, A untracked"
        );
        let commit = world.clone.log(&["-1", WORK]).unwrap().remove(0);
        assert_eq!(
            (commit.message.trim_end(), &commit.id),
            (claim().message.as_str(), &saved.commit)
        );
        assert_eq!(commit.parents[0], sh(worktree.path(), "git rev-parse HEAD"));
        for subject in ["stash1", "stash2", "on-side", "abandoned"] {
            assert!(world.saved_subjects().contains(subject), "{subject}");
        }
        assert!(world.clone.is_ancestor(&earlier, WORK).unwrap());
        world.clone.run(&["fsck", "--full"]).unwrap();
    });
}

#[test]
fn work_is_saved_and_the_worktree_reused_whatever_became_of_it() {
    story(|world| {
        world.commit("echo x >tracked.log; git add -f tracked.log");
        sh(world.dir.path(), "mkdir outside; echo safe >outside/b");
        for (damage, history) in [
            ("rm -rf .git", false),
            ("rm -rf .git; git init -q", false),
            ("rm -rf .git; echo nonsense >.git", false),
            ("rm -rf .git; ln -s ../../../owner/.git .git", false),
            ("rm -rf .git/objects/??", false),
            ("echo '[broken' >>.git/config", true),
            ("echo nonsense >.git/HEAD", true),
            ("echo nonsense >.git/index", true),
            ("rm .git/objects/info/alternates", true),
            ("echo 1111111111111111111111111111111111111111 >.git/refs/heads/broken", true),
            ("git config core.bare true; git config core.worktree /nowhere", true),
            ("git checkout -q --orphan other", true),
            ("git rebase -q --exec false HEAD~1 || true", true),
            ("chmod -R a-w .", true),
            ("chmod 0 new/file new src .git/refs .git .", true),
            (
                "mkdir -p ../../../clone.git/refs/relay/work; touch ../../../clone.git/refs/relay/work/1.lock",
                true,
            ),
        ] {
            let worktree = world.build(&[]);
            assert_eq!(
                sh(worktree.path(), "git status --porcelain --ignored; cat a"),
                "a",
                "before {damage}"
            );
            sh(worktree.path(), "echo x >>a; git commit -qam agent; mkdir new; echo x >new/file");
            sh(worktree.path(), damage);
            worktree.save().unwrap_or_else(|error| panic!("{damage}: {error:#}"));
            assert_eq!(world.saved_since("main"), "M a, A new/file", "{damage}");
            assert_eq!(world.saved_subjects().contains("agent"), history, "{damage}");
            worktree.release().unwrap();
            world.clone.run(&["update-ref", "-d", WORK]).unwrap();
            world.clone.run(&["prune"]).unwrap();
        }
        assert_eq!(sh(&world.owner, "git status --porcelain; git branch"), "* main");
    });
}

#[test]
fn copied_files_are_never_saved() {
    story(|world| {
        world.commit("echo '!.env' >>.gitignore; mkdir keys; echo x >keys/README");
        sh(&world.owner, "echo secret >../real; ln -s ../real .env; echo secret >'keys/a [1]'");
        let worktree = world.build(&["./.env", "keys/", "missing"]);
        assert_eq!(sh(worktree.path(), "cat .env keys/a*"), "secret\nsecret");
        sh(
            worktree.path(),
            "echo more >>.env; echo y >keys/README; git add -f .; git commit -qm all",
        );
        worktree.save().unwrap();
        assert_eq!(world.saved_since("main"), "M keys/README");
        assert_eq!(sh(&world.owner, "cat .env"), "secret");
    });
}

#[test]
fn what_setup_did_counts_only_where_the_agent_went_further() {
    story(|world| {
        let mut worktree = world.build(&[]);
        sh(
            worktree.path(),
            "mkdir .venv; echo x >.venv/x; echo 2 >lock; echo x >made; echo x >too; rm a",
        );
        worktree.after_setup().unwrap();
        sh(worktree.path(), "echo x >.venv/y; echo x >>src/b; git add -A; git commit -qm all");
        worktree.save().unwrap();
        assert_eq!(world.saved_since("main"), "M src/b");
        sh(worktree.path(), "echo 3 >lock; echo y >too; mkdir a; echo x >a/x");
        drop(worktree);
        world.pool.rescue().unwrap();
        assert_eq!(world.saved_since("main"), "D a, A a/x, M lock, M src/b, A too");
    });
}

#[test]
fn a_merge_is_committed_or_left_in_progress_and_saved_as_a_merge() {
    story(|world| {
        let clean = world.commit("git checkout -qb clean main; echo x >other");
        let clashing = world.commit("git checkout -qb clashing main; echo theirs >a");
        world.commit("git checkout -q main; echo ours >a");
        let mut worktree = world.build(&[]);
        assert!(worktree.merge(&clean).unwrap().is_empty());
        assert_eq!(sh(worktree.path(), "git status --porcelain; git log -1 --format=%an"), "Owner");
        sh(worktree.path(), "echo x >made");
        worktree.after_setup().unwrap();
        assert_eq!(worktree.merge(&clashing).unwrap(), ["a"]);
        sh(worktree.path(), "echo 2 >lock");
        worktree.after_setup().unwrap();
        sh(worktree.path(), "grep -q '<<<<' a; test -f .git/MERGE_HEAD; echo both >a");
        worktree.save().unwrap();
        assert_eq!(world.saved_since("main"), "M a, A other");
        assert!(
            world.clone.is_ancestor(&clashing, WORK).unwrap()
                && world.clone.is_ancestor(&clean, WORK).unwrap()
        );
    });
}

#[test]
fn new_caches_are_left_out_but_not_tracked_ones_nor_sources_with_such_a_name() {
    story(|world| {
        world.commit("mkdir .cache; echo x >.cache/kept; touch Cargo.toml");
        let worktree = world.build(&[]);
        sh(
            worktree.path(),
            "for d in web/.turbo/cache src/__pycache__ target/debug src/target env/lib .cache; do
               mkdir -p $d; echo x >$d/new
             done
             touch env/pyvenv.cfg .DS_Store; git add -A; git commit -qm all",
        );
        let (_, left_out) = worktree.save_and_list_caches().unwrap();
        assert_eq!(left_out, [".DS_Store", "env", "src/__pycache__", "target", "web/.turbo"]);
        assert_eq!(world.saved_since("main"), "A .cache/new, A src/target/new");
    });
}

#[test]
fn a_roll_back_undoes_all_but_the_kept_and_the_ignored() {
    story(|world| {
        let worktree = world.build(&[]);
        sh(worktree.path(), "echo agent >a; echo agent >new");
        worktree.save().unwrap();
        sh(
            worktree.path(),
            "echo hook >a; echo hook >new; rm src/b; echo x >litter; echo x >run.log",
        );
        assert_eq!(worktree.roll_back(&|path| ["new", "lock"].contains(&path)).unwrap(), ["new"]);
        assert_eq!(
            sh(worktree.path(), "cat a new src/b run.log; test ! -e litter"),
            "agent\nhook\nb\nx"
        );
    });
}

#[test]
fn a_rename_that_changes_only_case_is_saved_as_a_rename() {
    story(|world| {
        for ignores_case in ["false", "true"] {
            world.clone.run(&["config", "core.ignorecase", ignores_case]).unwrap();
            let worktree = world.build(&[]);
            sh(worktree.path(), "git mv a A; mv lock LOCK; mv src Src");
            worktree.save().unwrap();
            assert_eq!(world.saved_since("main"), "A A, A LOCK, A Src/b, D a, D lock, D src/b");
            worktree.release().unwrap();
        }
    });
}
