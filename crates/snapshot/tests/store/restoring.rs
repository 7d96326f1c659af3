use relay_git::Git;

use super::*;

#[test]
fn a_busy_checkout_comes_back_whole() {
    story(|world| {
        sh(
            &world.owner,
            r"git tag light; git tag -a one -m one HEAD~2; git tag -a two -m two one 2>/dev/null; git tag -d one
              git tag blob $(echo loose | git hash-object -w --stdin); git notes add -m note
              git update-ref refs/remotes/x/main HEAD~; git symbolic-ref refs/remotes/x/HEAD refs/remotes/x/main
              for n in 1 2; do echo stash$n >b; git stash push -qm stash$n; done
              git checkout -qb side HEAD~; echo side >a; git commit -qam side; git checkout -q main
              git merge side >/dev/null || true
              echo staged >b; git add b; echo unstaged >b; echo x >later; git add -N later
              echo x >kept.log; git add -f kept.log; echo x >junk.log; echo private >>.git/info/exclude; echo x >private
              echo '* text' >.gitattributes; printf 'a\r\n' >crlf; echo x >run; chmod +x run; ln -s /nowhere link
              git init -q empty; echo x >empty/f
              git init -q full; echo x >full/f; git -C full add f; git -C full commit -qm nested; echo x >'-é *'",
        );
        let restored = world.round_trip(&world.owner);
        assert_eq!(std::fs::read(restored.join("crlf")).unwrap(), b"a\r\n");
        sh(
            &restored,
            "test -x run; test -L link; cat empty/f full/f kept.log ./-*; test ! -e junk.log; test ! -e private",
        );
        assert_eq!(
            sh(&restored, "git add -u; git commit -qm merged; git log -1 --format=%s HEAD^2"),
            "side"
        );
        assert_eq!(sh(&restored, "git stash drop -q; git show stash:b"), "stash1");
        let id = world.take().id;
        assert_eq!(
            sh(
                &world.path("backups/store.git"),
                &format!("git show snapshots/{id}:checkout/files/b")
            ),
            "unstaged"
        );
    });
}

#[test]
fn unusual_checkouts_come_back_too() {
    story(|world| {
        sh(
            world.dir.path(),
            "git init -q unborn; git clone -q --depth 1 --no-local ./owner shallow; git -C shallow branch --unset-upstream",
        );
        world.round_trip(&world.path("unborn"));
        sh(&world.path("unborn"), "echo x >x; git add x");
        world.round_trip(&world.path("unborn"));
        world.round_trip(&world.path("shallow"));
        sh(&world.path("shallow"), "git fetch -q --unshallow");
        assert_eq!(sh(&world.round_trip(&world.path("shallow")), "git rev-list --count HEAD"), "3");
        sh(
            &world.owner,
            "git worktree add -q --detach ../linked; cd ../linked; git commit -q --allow-empty -m loose",
        );
        sh(&world.path("linked"), "git rebase -q --exec false HEAD~2 || true");
        let restored = world.round_trip(&world.path("linked"));
        assert_eq!(sh(&restored, "git rebase --abort; git log -1 --format=%s"), "loose");
    });
}

#[test]
fn builds_and_saved_work_outlive_their_sources() {
    story(|world| {
        sh(
            world.dir.path(),
            "git clone -q --bare ./owner clone.git; git clone -q --shared ./clone.git one; mkdir two; echo x >two/new
             cd one; git commit -q --allow-empty -m saved; git push -q origin HEAD:refs/relay/work/1
             git commit -q --allow-empty -m later; echo x >new",
        );
        let builds = ["one", "two", "gone"].map(|name| (name.to_owned(), world.path(name)));
        let taken = world
            .store
            .take(&world.owner, &builds, Some(&Git::bare(&world.path("clone.git"))))
            .unwrap();
        assert!(
            matches!(&taken.gaps[..], [gap] if gap.starts_with("builds/two")),
            "{:?}",
            taken.gaps
        );
        sh(world.dir.path(), "rm -rf owner clone.git one two");
        world.store.verify(None).unwrap();
        world.store.restore(Some("1"), &world.path("out")).unwrap();
        let look = "ls | xargs; cat build-*/new; git -C build-one log -1 --format=%s
            git -C saved-work.git log -1 --format=%s refs/relay/work/1";
        assert_eq!(
            sh(&world.path("out"), look),
            "build-one build-two checkout saved-work.git\nx\nx\nlater\nsaved"
        );
    });
}

#[test]
fn a_restore_overwrites_nothing_and_needs_a_real_snapshot() {
    story(|world| {
        let refusal =
            |snapshot, to: &Path| world.store.restore(snapshot, to).unwrap_err().to_string();
        assert!(refusal(None, &world.path("out")).contains("has no snapshot"));
        let id = world.take().id;
        assert!(refusal(None, &world.owner).contains("overwrites nothing"));
        assert!(refusal(Some("--all"), &world.path("out")).contains("there is no snapshot"));
        assert_eq!(world.store.restore(Some(&id), &world.path("out")).unwrap().0.id, id);
    });
}

#[test]
fn verify_finds_a_file_whose_stored_bytes_are_wrong() {
    story(|world| {
        let id = sh(&world.owner, "echo precious >new; git hash-object new");
        world.take();
        assert_eq!(world.store.verify(None).unwrap().1, 4);
        let other = sh(&world.owner, "git rev-parse HEAD:a");
        let file = |id: &str| format!("objects/{}/{}", &id[..2], &id[2..]);
        sh(&world.path("backups/store.git"), &format!("cp -f {} {}", file(&other), file(&id)));
        let error = format!("{:#}", world.store.verify(None).unwrap_err());
        assert!(error.contains("the files of checkout came back different"), "{error}");
    });
}

#[test]
fn what_cannot_be_read_is_said_and_the_rest_is_saved() {
    story(|world| {
        sh(&world.owner, "mkdir shut; echo x >shut/f; echo x >secret; chmod 0 shut secret");
        assert_eq!(
            world.take().gaps,
            ["checkout: no permission to read shut/", "checkout: no permission to read secret"]
        );
        let checked = world.store.last_checked();
        sh(
            &world.owner,
            "chmod 700 shut secret; git commit -q --allow-empty -m lost; rm -rf .git/objects/??",
        );
        let error = world.store.take(&world.owner, &[], None).unwrap_err().to_string();
        assert!(error.contains("the checkout's files but not its history"), "{error}");
        assert_eq!(world.store.last_checked(), checked);
        world.store.restore(None, &world.path("out")).unwrap();
        assert_eq!(sh(&world.path("out/checkout"), "cat secret"), "x");
    });
}
