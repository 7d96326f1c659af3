use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use chrono::Utc;
use relay_git::Limit;

use super::*;

const DAY: Duration = Duration::from_secs(86_400);
const NOISE: &str = "head -c 1000000 /dev/urandom >noise";

#[test]
fn an_unchanged_checkout_adds_nothing_and_stale_locks_stop_nothing() {
    story(|world| {
        assert_eq!(world.store.last_checked(), None);
        let first = world.take();
        let store = world.path("backups/store.git");
        let size = bytes(&store);
        let checked = world.store.last_checked();
        sh(&world.owner, "touch a; echo x >ignored.log; GIT_OPTIONAL_LOCKS=1 git status");
        assert_eq!(world.take(), Taken { new: false, ..first });
        assert_eq!(bytes(&store), size);
        assert!(world.store.last_checked() > checked);
        sh(
            &store,
            "touch packed-refs.lock HEAD.lock shallow.lock; rm ../cache/checkout; echo junk >../cache/checkout",
        );
        sh(&world.owner, "git branch new");
        assert!(world.take().new);
        assert_eq!(world.store.prune(DAY, Utc::now() + 2 * DAY).unwrap(), 1);
    });
}

#[test]
fn pruning_goes_by_age_keeps_the_newest_and_frees_the_space() {
    story(|world| {
        sh(
            &world.owner,
            &format!("git checkout -qb big; {NOISE}; git add .; git commit -qm big; {NOISE}"),
        );
        world.take();
        sh(&world.owner, "git checkout -qf main; git branch -qD big");
        let newest = world.take().id;
        assert_eq!(world.store.prune(DAY, Utc::now()).unwrap(), 0);
        assert!(bytes(&world.path("backups")) > 2_000_000);
        assert_eq!(world.store.prune(DAY, Utc::now() + 2 * DAY).unwrap(), 1);
        assert!(bytes(&world.path("backups")) < 50_000);
        assert_eq!(world.store.verify(None).unwrap().0.id, newest);
        assert!(!world.take().new);
    });
}

#[test]
fn many_loose_objects_are_packed() {
    story(|world| {
        sh(&world.owner, "mkdir many; seq 2100 | split -a 3 -l 1 - many/");
        world.take();
        world.store.compact().unwrap();
        assert!(sh(&world.path("backups/store.git"), "git count-objects").starts_with("0 objects"));
        assert!(!world.take().new);
    });
}

#[test]
fn the_mirror_gets_only_what_is_new_and_can_replace_the_store() {
    story(|world| {
        let mirror = world.path("mirror.git");
        let limit = Limit { timeout: DAY, cancel: &|| false };
        let push = || world.store.mirror(mirror.to_str().unwrap(), limit);
        sh(&world.owner, NOISE);
        world.take();
        assert!(push().unwrap_err().to_string().contains("check backup.mirror"));
        // Packs are then kept as they were sent, so the mirror's size tells how much that was.
        sh(
            world.dir.path(),
            "git init -q --bare mirror.git; git -C mirror.git config receive.unpackLimit 1",
        );
        push().unwrap();
        sh(&world.owner, "echo changed >a");
        world.take();
        push().unwrap();
        assert!(bytes(&mirror) < 1_200_000, "{}", bytes(&mirror));
        sh(
            world.dir.path(),
            "rm -rf backups; git clone -q --mirror ./mirror.git backups/store.git",
        );
        assert_eq!(world.store.list().unwrap().len(), 2);
        assert_eq!(world.store.verify(None).unwrap().1, 4);
    });
}

#[test]
fn takes_at_once_succeed_while_files_come_and_go() {
    story(|world| {
        let done = AtomicBool::new(false);
        let results: Vec<_> = std::thread::scope(|scope| {
            scope.spawn(|| {
                let churn = world.owner.join("churn");
                while !done.load(Ordering::Relaxed) {
                    std::fs::create_dir_all(churn.join("deep")).unwrap();
                    (0..40).for_each(|n| {
                        std::fs::write(churn.join(format!("deep/{n}")), vec![n; 50_000]).unwrap()
                    });
                    std::fs::remove_dir_all(&churn).unwrap();
                }
            });
            let take =
                || (0..4).try_for_each(|_| world.store.take(&world.owner, &[], None).map(drop));
            let results =
                [(); 4].map(|()| scope.spawn(take)).into_iter().map(|taker| taker.join()).collect();
            done.store(true, Ordering::Relaxed);
            results
        });
        results.into_iter().for_each(|result| result.unwrap().unwrap());
        assert!(world.store.verify(None).unwrap().1 >= 3);
    });
}

#[test]
fn a_checkout_that_looks_the_same_is_not_read_and_every_kind_of_change_shows() {
    story(|world| {
        sh(
            &world.owner,
            "mkdir -p empty logs deps/x; echo x >logs/a.log; echo x >deps/x/y; echo deps >>.gitignore",
        );
        let seen = world.path("backups/cache/seen/checkout");
        let index = world.path("backups/cache/checkout");
        for (change, shows) in [
            ("echo y >deps/x/y; echo y >deps/new", false),
            ("cp -p a ../then; echo 9 >a; touch -r ../then a", true),
            ("echo x >empty/new", true),
            ("echo x >logs/kept", true),
            ("chmod +x b", true),
            ("git add b", true),
            ("git branch objects/x", true),
            ("git add -f deps/x/y", true),
            ("echo z >deps/x/y", true),
            ("mkdir -p ~/.config/git; echo kept >~/.config/git/ignore", true),
        ] {
            let _ = std::fs::remove_file(&seen);
            relay_testkit::wait_until("the files to be old enough to go by", || {
                (world.take(), seen.exists()).1
            });
            std::fs::remove_file(&index).unwrap();
            sh(&world.owner, change);
            assert_eq!((world.take().new, index.exists()), (shows, shows), "{change}");
        }
    });
}
