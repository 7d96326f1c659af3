use super::*;

/// Gives the project a submodule `lib`, which has one of its own, both by relative address.
fn add_submodules(world: &World) {
    sh(
        world.dir.path(),
        "for r in inner lib; do git init -q $r; echo $r >$r/f; git -C $r add f; git -C $r commit -qm $r; done
         cd lib; git submodule -q add ../inner inner; git commit -qm inner",
    );
    world.commit("git submodule -q add ../lib lib");
}

#[test]
fn submodules_come_from_their_remotes_follow_a_merge_and_cannot_push() {
    story(|world| {
        add_submodules(&world);
        let mut worktree = world.build(&[]);
        let look = "cat lib/f lib/inner/f; git status --porcelain; git submodule -q foreach --recursive git remote";
        assert_eq!(sh(worktree.path(), look), "lib\ninner");
        sh(worktree.path(), "git submodule -q update --init --recursive; echo x >lib/built");
        worktree.after_setup().unwrap();
        assert_eq!(worktree.save().unwrap().edited_submodules, [""; 0]);
        assert_eq!(world.saved_since("main"), "");
        // This commit is only in the owner's copy.
        let bumped = world.commit("cd lib; echo newer >f; git commit -qam newer; cd ..");
        worktree.merge(&bumped).unwrap();
        assert_eq!(sh(worktree.path(), look), "newer\ninner");
        worktree.merge(&world.commit("git rm -qf lib")).unwrap();
        assert!(!worktree.path().join("lib").exists());
    });
}

#[test]
fn a_submodule_that_cannot_be_had_is_named_and_the_owners_copy_will_do() {
    story(|world| {
        add_submodules(&world);
        sh(world.dir.path(), "mv inner gone");
        let error = world.check_out(&mut world.pool.take().unwrap(), "main", &[]).unwrap_err();
        assert!(error.to_string().contains("of the submodule lib/inner"), "{error}");
        sh(
            world.dir.path(),
            "mv gone inner; git -C owner submodule -q update --init --recursive; rm -rf inner lib",
        );
        assert_eq!(sh(world.build(&[]).path(), "cat lib/inner/f"), "inner");
    });
}

#[test]
fn edits_inside_a_submodule_are_kept_and_reported() {
    story(|world| {
        add_submodules(&world);
        let worktree = world.build(&[]);
        sh(
            worktree.path(),
            "echo edited >lib/inner/f; cd lib; echo x >g; git add g; git commit -qm inside",
        );
        assert_eq!(worktree.save().unwrap().edited_submodules, ["lib/inner", "lib"]);
        assert_eq!(world.saved_since("main"), "M lib");
        assert!(world.saved_subjects().contains("inside\n"));
        let kept = world.clone.run(&["rev-list", "--grep=submodule lib/inner", WORK]).unwrap();
        assert_eq!(world.clone.file(&kept, "f").unwrap().unwrap(), b"edited\n");
        worktree.release().unwrap();
        assert_eq!(sh(world.build(&[]).path(), "git status --porcelain; cat lib/inner/f"), "inner");
    });
}
