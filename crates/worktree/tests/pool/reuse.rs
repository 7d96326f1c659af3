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
