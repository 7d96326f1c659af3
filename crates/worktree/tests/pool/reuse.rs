use super::*;

#[test]
fn only_caches_outlive_a_user() {
    story(|world| {
        sh(world.dir.path(), "mkdir outside; echo safe >outside/b");
        let mut worktree = world.build(&[]);
        sh(worktree.path(), "mkdir -p deps vendor/deps; echo x >deps/x; echo x >vendor/deps/x");
        worktree.after_setup().unwrap();
        sh(
            worktree.path(),
            "echo x >a; git stash -q; git branch other; git remote add origin /nowhere; git config my.key 1
             mkdir -p .git/hooks node_modules out/ro target .venv; touch .git/hooks/pre-commit vendor/stray x.log
             touch node_modules/x out/ro/x target/x; echo '*' >.venv/.gitignore; chmod a-w out/ro .gitignore
             rm -r src; ln -s ../../../outside src; git init -q nested",
        );
        let modified = |worktree: &Worktree| {
            worktree.path().join("lock").metadata().unwrap().modified().unwrap()
        };
        let before = modified(&worktree);
        worktree.release().unwrap();
        let worktree = world.build(&[]);
        assert_eq!(
            sh(
                worktree.path(),
                "find . -name .git -prune -o ! -type d -print | LC_ALL=C sort | xargs"
            ),
            "./.gitignore ./.venv/.gitignore ./a ./deps/x ./lock ./node_modules/x ./src/b ./vendor/deps/x"
        );
        assert_eq!(modified(&worktree), before);
        let state = "git for-each-ref --format='%(refname)'; git remote; git status --porcelain; git config my.key || :";
        assert_eq!(sh(worktree.path(), state), "refs/heads/relay/1");
        sh(worktree.path(), "test -w .gitignore; test ! -e .git/hooks/pre-commit; git init -q src");
        assert_eq!(sh(world.dir.path(), "cat outside/b"), "safe");
        drop(worktree);
        assert!(!world.build(&[]).path().join("src/.git").exists());
    });
}

#[test]
fn an_edit_in_the_instant_after_a_check_out_is_seen() {
    story(|world| {
        for round in 0..3 {
            let worktree = world.build(&[]);
            assert_eq!(
                sh(worktree.path(), &format!("cat a; echo {round} >a; git status --porcelain")),
                "a\n M a"
            );
            let tree = worktree.save().unwrap().tree;
            assert_eq!(
                world.clone.file(&tree, "a").unwrap().unwrap(),
                format!("{round}\n").as_bytes()
            );
            worktree.release().unwrap();
        }
    });
}

#[test]
fn a_worktree_is_touched_unless_it_is_as_its_last_holder_released_it() {
    story(|world| {
        assert!(!world.pool.take().unwrap().is_touched());
        drop(world.build(&[]));
        assert!(world.pool.take().unwrap().is_touched());
        world.build(&[]).release().unwrap();
        let worktree = world.pool.take().unwrap();
        assert!(!worktree.is_touched());
        relay_testkit::wait_until("an edit to show", || {
            sh(worktree.path(), "echo edit >src/b");
            worktree.is_touched()
        });
    });
}

#[test]
fn whatever_became_of_a_released_worktree_the_next_user_gets_exactly_its_commit() {
    story(|world| {
        let first = sh(&world.owner, "git rev-parse HEAD");
        let second =
            world.commit("rm -r src a; echo file >src; mkdir a; echo c >a/c; ln -s lock link");
        let everything = "find . -name .git -prune -o -printf '%p %y %m %l\\n' | LC_ALL=C sort
            find . -name .git -prune -o -type f -print | LC_ALL=C sort | xargs cksum";
        let listing_at = |commit: &str, afterwards: &str| {
            let mut worktree = world.pool.take().unwrap();
            worktree.is_touched();
            world.check_out(&mut worktree, commit, &[]).unwrap();
            let path = worktree.path().to_owned();
            let listing = sh(&path, everything);
            worktree.release().unwrap();
            sh(&path, afterwards);
            listing
        };
        let clean_first = listing_at(&first, ":");
        let clean_second = listing_at(&second, ":");
        assert!(clean_second.contains("./a/c f") && !clean_second.contains("./src/b"));
        for change in [
            ":",
            "touch -r lock ../time; echo 2 >lock; touch -r ../time lock",
            "echo stray >src/stray; mkdir -p empty/folder; echo mine >link",
            "rm lock",
            "chmod +x lock",
            "chmod a-w src",
            "mv src ../elsewhere; ln -s ../elsewhere src",
            "git init -q src",
        ] {
            assert_eq!(listing_at(&first, change), clean_first, "before {change}");
            assert_eq!(listing_at(&second, ":"), clean_second, "after {change}");
        }
    });
}

#[test]
fn a_cache_stays_in_an_unchanged_worktree_until_a_commit_needs_its_place() {
    story(|world| {
        let worktree = world.build(&[]);
        sh(worktree.path(), "mkdir node_modules; touch node_modules/x x.log");
        worktree.release().unwrap();
        let worktree = world.build(&[]);
        assert_eq!(sh(worktree.path(), "ls node_modules; ls *.log 2>/dev/null || :"), "x");
        worktree.release().unwrap();
        world.commit("echo tracked >node_modules");
        assert_eq!(sh(world.build(&[]).path(), "cat node_modules"), "tracked");
    });
}
