use super::*;

#[test]
fn eight_takers_at_once_each_get_a_worktree_and_trim_spares_work() {
    story(|world| {
        let take = |number: usize| {
            let mut worktree = world.build(&[]);
            worktree
                .claim(&Claim { reference: format!("refs/relay/work/{number}"), ..claim() })
                .unwrap();
            sh(worktree.path(), &format!("echo {number} >mine; git add .; git commit -qm mine"));
            worktree.save().unwrap();
            worktree
        };
        let mut held: Vec<_> = std::thread::scope(|scope| {
            let takers: Vec<_> = (0..8).map(|number| scope.spawn(move || take(number))).collect();
            takers.into_iter().map(|taker| taker.join().unwrap()).collect()
        });
        for number in 0..8 {
            let saved =
                world.clone.run(&["show", &format!("refs/relay/work/{number}:mine")]).unwrap();
            assert_eq!(saved, number.to_string());
        }
        assert_eq!(world.pool.list().iter().filter(|listed| listed.in_use).count(), 8);
        assert_eq!(world.pool.rescue().unwrap(), 0);
        let _in_use = held.pop();
        drop(held.pop());
        held.into_iter().for_each(|worktree| worktree.release().unwrap());
        assert_eq!(world.pool.trim(1).unwrap(), 5);
        assert_eq!(world.pool.list().iter().filter(|listed| listed.claim.is_some()).count(), 2);
        assert_eq!(world.pool.rescue().unwrap(), 1);
        assert_eq!(world.pool.trim(0).unwrap(), 2);
    });
}

#[test]
fn work_that_cannot_be_saved_is_left_alone_until_it_can() {
    story(|world| {
        let path = world.build(&[]).path().to_owned();
        sh(
            &path,
            "git checkout -q --detach; echo x >x; git add x; git commit -qm detached; echo y >y",
        );
        sh(world.clone.dir(), "chmod -R a-w .");
        let other = world.pool.take().unwrap();
        assert_ne!(other.path(), path);
        assert!(world.pool.rescue().unwrap_err().to_string().contains("so it is left there"));
        assert_eq!(world.pool.trim(0).unwrap(), 0);
        sh(world.clone.dir(), "chmod -R u+w .");
        assert_eq!(world.pool.take().unwrap().path(), path);
        assert_eq!(world.saved_since("main"), "A x, A y");
        assert!(world.saved_subjects().contains("detached"));
    });
}

#[test]
fn what_is_written_after_a_release_is_not_work() {
    story(|world| {
        let worktree = world.build(&[]);
        let saved = worktree.save().unwrap();
        sh(worktree.path(), "echo x >coverage");
        worktree.release().unwrap();
        world.pool.take().unwrap();
        assert_eq!(world.clone.commit_id(WORK).unwrap(), Some(saved.commit));
    });
}

#[test]
fn bad_names_are_refused() {
    story(|world| {
        let mut worktree = world.build(&[]);
        let refused = worktree.claim(&Claim { reference: "--all".into(), ..claim() }).unwrap_err();
        assert!(refused.to_string().contains("not the full name of a ref"));
        for path in ["../clone.git", "/a", ".git/config", "."] {
            assert!(
                world
                    .check_out(&mut worktree, "main", &[path])
                    .unwrap_err()
                    .to_string()
                    .contains("cannot copy")
            );
        }
        assert!(
            world
                .check_out(&mut worktree, "-x", &[])
                .unwrap_err()
                .to_string()
                .contains("has no commit")
        );
    });
}
