use std::process::Stdio;
use std::{env, fs};

use relay_snapshot::Store;

use super::*;

/// Set for a copy of the test that works until it is killed; the value is the world's folder.
const WORKER: &str = "RELAY_TEST_POOL_WORKER";

/// Does builds and backups, and lists in `written` each piece of work that is now claimed.
fn work(dir: &Path) -> anyhow::Result<()> {
    let clone = Git::bare(&dir.join("clone.git"));
    let pool = Pool::new(&dir.join("pool"), &clone);
    let store = Store::new(&dir.join("backups"));
    let owner = dir.join("owner");
    let limit = Limit { timeout: Duration::from_secs(60), cancel: &|| false };
    for round in 0.. {
        let mut worktree = pool.take()?;
        let name = format!("{}-{round}", std::process::id());
        let commit = if round % 2 == 0 { "main" } else { "main~" };
        worktree.check_out(
            commit,
            "work",
            &Extras { checkout: &owner, copy: &[], remote_url: "", limit },
        )?;
        anyhow::ensure!(
            worktree.git().run(&["status", "--porcelain"])?.is_empty(),
            "a dirty check-out"
        );
        worktree.claim(&Claim { reference: format!("refs/relay/work/{name}"), ..claim() })?;
        fs::write(worktree.path().join("work"), &name)?;
        fs::write(dir.join("written").join(&name), "")?;
        if fastrand::u8(..4) == 0 {
            let builds: Vec<_> =
                pool.list().into_iter().map(|listed| (listed.name, listed.path)).collect();
            store.take(&owner, &builds, Some(&clone))?;
            if fastrand::bool() {
                store.prune(Duration::ZERO, std::time::SystemTime::now().into())?;
            }
        }
        worktree.save()?;
        worktree.release()?;
    }
    Ok(())
}

#[test]
fn processes_killed_at_random_lose_no_claimed_work() {
    if let Some(dir) = env::var_os(WORKER) {
        return work(Path::new(&dir)).unwrap();
    }
    story(|world| {
        world.commit("mkdir many; seq 100 | split -l 1 - many/");
        let dir = world.dir.path();
        let test = std::thread::current().name().unwrap().to_owned();
        fs::create_dir(dir.join("written")).unwrap();
        let start = || {
            let mut command = Command::new(env::current_exe().unwrap());
            command
                .args(["--exact", "--nocapture", &test])
                .env(WORKER, dir)
                .stdout(Stdio::null())
                .spawn()
                .unwrap()
        };
        let written =
            || fs::read_dir(dir.join("written")).unwrap().map(|entry| entry.unwrap().file_name());
        let mut random = fastrand::Rng::with_seed(1);
        let mut workers = Vec::from([(); 4].map(|()| start()));
        let mut kills = 0;
        while !workers.is_empty() {
            std::thread::sleep(Duration::from_millis(random.u64(..150)));
            let mut victim = workers.swap_remove(random.usize(..workers.len()));
            victim.kill().unwrap();
            if victim.wait().unwrap().code().is_some() {
                workers.iter_mut().for_each(|worker| drop(worker.kill()));
                panic!("a worker failed");
            }
            kills += 1;
            if kills < 40 || written().count() < 20 {
                workers.push(start());
            }
        }
        // A child that a worker was just starting shares its lock until it has become git.
        relay_testkit::wait_until("the locks to go", || {
            world.pool.list().iter().all(|listed| !listed.in_use)
        });
        world.pool.rescue().unwrap();
        for name in written() {
            let name = name.to_str().unwrap();
            assert_eq!(
                world.clone.run(&["show", &format!("refs/relay/work/{name}:work")]).unwrap(),
                name
            );
        }
        let store = Store::new(&dir.join("backups"));
        store.take(&world.owner, &[], Some(&world.clone)).unwrap();
        store.verify(None).unwrap();
    });
}
