//! Roles and builds are killed at random moments, while the queue is kept full.
//!
//! `RELAY_CRASH_KILLS` and `RELAY_CRASH_SEED` set the length and the seed. The seed fixes whom each
//! kill hits and after what pause; what that process is doing then is up to the machine.

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use relay_process::Lock;
use relay_testkit::{Night, Production, Running, header, wait_until};

const ROLES: [&str; 5] = ["watch", "reviewer", "canary", "watchdog", "backup"];

/// Notes a predecessor that is still alive, and each line that it has safely written.
const AGENT: &str = r#"last=$(cat "$NIGHT/pid-$RELAY_BRIEF" 2>/dev/null)
if [ -n "$last" ] && ps -o stat= -o args= -p "$last" | grep -q '^[^Z].*agent.sh'; then echo "$RELAY_BRIEF" >> "$NIGHT/overlaps"; fi
echo $$ > "$NIGHT/pid-$RELAY_BRIEF"
for step in 1 2 3; do
  echo "$$.$step" >> "$RELAY_BRIEF.txt" || exit 1
  echo "$$.$step" >> "$NIGHT/wrote-$RELAY_BRIEF"; sleep 0.1
done
! grep -q 'Break production' "$NIGHT/prompt-$RELAY_BRIEF" || touch "bad-$RELAY_BRIEF""#;

/// Each bad brief breaks production with a file of its own. Two that made the same edit would not
/// both break it: the second may be built on the first, before that is reverted.
const NO_BAD_FILE: &str =
    r#"{command: '! git --git-dir="$NIGHT/remote.git" ls-tree main | grep bad-'}"#;

struct Storm {
    night: Night,
    _production: Production,
    roles: Vec<Running>,
    random: fastrand::Rng,
    briefs: usize,
    /// Every brief whose number is a multiple of this breaks production.
    bad_every: usize,
    kills: [usize; 3],
    /// Run by the shell that starts each role.
    limit: &'static str,
}

fn number(name: &str, usual: u64) -> u64 {
    env::var(name).map_or(usual, |text| text.parse().expect(name))
}

impl Storm {
    /// No brief breaks production, and no fault of the machine's is taken for one that does.
    fn new(prepare: impl FnOnce(&Night)) -> Self {
        Self::with_canary("failures: 1000", usize::MAX, prepare)
    }

    fn with_canary(failures: &str, bad_every: usize, prepare: impl FnOnce(&Night)) -> Self {
        let night = Night::new("");
        let production = Production::start(&night.path("remote.git"), "main");
        night.settings(&format!(
            "deliver: merge\nparallel: 2\nreview: {{ahead: 3}}\nbackup: {{every: 3s}}\nwatchdog: {{min_free: 1MB, every: 2s}}\n\
             canary: {{probes: [{{url: '{}/', contains: [Welcome]}}, {NO_BAD_FILE}], revision: {{url: '{}'}}, interval: 50ms, watch_for: 100ms, {failures}}}",
            production.url(),
            production.revision_url()
        ));
        night.write("index.html", "Welcome\n");
        night.commit();
        night.agent(AGENT);
        prepare(&night);
        let random = fastrand::Rng::with_seed(number("RELAY_CRASH_SEED", 1));
        let mut storm = Self {
            night,
            _production: production,
            roles: Vec::new(),
            random,
            briefs: 0,
            bad_every,
            kills: [0; 3],
            limit: "",
        };
        storm.roles = ROLES.map(|role| storm.start(role)).into();
        storm
    }

    fn start(&self, role: &str) -> Running {
        self.night.spawn(
            self.night
                .command("sh")
                .args(["-c", &format!("{}\nexec relay {role} --follow", self.limit)]),
        )
    }

    fn rage(&mut self, kills: u64) {
        for _ in 0..kills {
            let landed = if self.night.path("remote.git").exists() {
                self.night.landings("main").len()
            } else {
                0
            };
            while self.briefs < landed + 3 {
                self.briefs += 1;
                let what = if self.is_bad(self.briefs) { "Break production" } else { "Work" };
                let text = format!("Brief: #{0}\n\n{what} {0}.", self.briefs);
                self.night.brief(&self.briefs.to_string(), text);
            }
            // The owner lifts the halt that follows each revert.
            if self.is_bad_anywhere() && self.night.slot("Halt").contains("reverted") {
                self.night.relay("resume").expect(0, "");
            }
            thread::sleep(Duration::from_millis(self.random.u64(0..700)));
            match (self.random.u8(0..10), self.builds()) {
                (0, _) => self.kill_all(),
                (1, builds) if !builds.is_empty() => {
                    relay_process::kill(builds[self.random.usize(..builds.len())]);
                    self.kills[1] += 1;
                }
                (roll, _) => {
                    let at = [0, 0, 0, 0, 1, 1, 1, 2, 2, 3 + usize::from(self.random.bool())]
                        [usize::from(roll)];
                    self.roles.remove(at).end("KILL");
                    self.roles.insert(at, self.start(ROLES[at]));
                    self.kills[0] += 1;
                }
            }
        }
    }

    fn is_bad(&self, brief: usize) -> bool {
        brief.is_multiple_of(self.bad_every)
    }

    fn is_bad_anywhere(&self) -> bool {
        self.briefs >= self.bad_every
    }

    fn kill_all(&mut self) {
        self.roles.iter().for_each(|role| role.signal("KILL"));
        self.builds().into_iter().for_each(relay_process::kill);
        self.roles.drain(..).for_each(|role| drop(role.wait()));
        self.roles = ROLES.map(|role| self.start(role)).into();
        self.kills[2] += 1;
    }

    fn builds(&self) -> Vec<u32> {
        self.night
            .sh("ls \"$NIGHT\"/home/*/builds/*/lock 2>/dev/null || true")
            .lines()
            .filter_map(Lock::holder)
            .collect()
    }

    /// Lets one run finish the queue, and checks the night. `whole` also wants every line that an
    /// agent wrote.
    fn calm(mut self, whole: bool) {
        self.roles.drain(..).for_each(|role| drop(role.end("KILL")));
        let night = &self.night;
        let mut run = night.relay("run");
        while run.code == 3 && night.slot("Halt").contains("reverted") {
            night.relay("resume").expect(0, "");
            run = night.relay("run");
        }
        if self.is_bad_anywhere() {
            run.expect(1, "BLOCKED — reverted");
        } else {
            run.expect(0, "Nothing is left to do");
        }
        let log = night.git("log --format=%B main");
        let reverted: Vec<&str> =
            log.lines().filter_map(|line| line.strip_prefix("Relay-Revert: ")).collect();
        assert_eq!(reverted.len(), self.briefs / self.bad_every, "each bad merge is reverted once");
        let mut landed: Vec<usize> =
            night.landings("main").iter().map(|id| id[1..].parse().unwrap()).collect();
        landed.sort_unstable();
        assert_eq!(landed, (1..=self.briefs).collect::<Vec<_>>(), "each brief lands exactly once");
        assert_eq!(night.read("overlaps"), "", "two agents worked on one brief");
        for id in 1..=self.briefs {
            let (filed, work) =
                (night.filed(&id.to_string()), night.show("main", &format!("{id}.txt")));
            if self.is_bad(id) {
                assert!(header(&filed, "Status").starts_with("BLOCKED — reverted"), "{filed}");
                assert!(reverted.contains(&header(&filed, "Merged").as_str()), "{filed}");
                assert_eq!(work, "", "#{id} is still on main");
                continue;
            }
            assert_eq!(
                [header(&filed, "Status"), header(&filed, "Attempts")],
                ["DONE", "0"],
                "{filed}"
            );
            let wrote = night.read(&format!("wrote-{id}"));
            assert!(
                !whole || wrote.lines().all(|line| work.lines().any(|kept| kept == line)),
                "#{id} wrote {wrote}, and landed {work}"
            );
        }
        wait_until("every process to end", || night.processes().is_empty());
        assert_eq!(night.sh("git pull -q --ff-only; git status --porcelain"), "");
        night.relay("backup verify").expect(0, "");
        let ([roles, builds, all], briefs, runs) = (self.kills, self.briefs, night.runs().len());
        println!(
            "killed a role {roles} times, a build {builds}, everything {all}: {briefs} briefs, {runs} agent runs, {} reverts",
            reverted.len()
        );
    }
}

#[test]
fn each_brief_lands_once_whatever_is_killed() {
    let started = Instant::now();
    let mut storm = Storm::with_canary("failures: 2", 3, |_| {});
    storm.rage(number("RELAY_CRASH_KILLS", 40));
    storm.calm(true);
    println!("in {:.0?}", started.elapsed());
}

#[test]
fn and_with_the_home_deleted() {
    let mut storm = Storm::new(|_| {});
    for round in 0..3 {
        storm.rage(6);
        // In one step, as it would look to a process that was not running meanwhile.
        let _ = fs::rename(storm.night.path("home"), storm.night.path(&format!("lost-{round}")));
        let _ = fs::remove_dir_all(storm.night.path(&format!("lost-{round}")));
    }
    storm.rage(4);
    storm.calm(false);
}

#[test]
fn and_with_the_remote_gone_for_a_while() {
    let mut storm = Storm::new(|_| {});
    let (here, away) = (storm.night.path("remote.git"), storm.night.path("away.git"));
    for _ in 0..2 {
        storm.rage(7);
        fs::rename(&here, &away).unwrap();
        storm.rage(4);
        // A git whose repository is moved during a push cannot remove its locks.
        storm.night.sh("find ../away.git -name '*.lock' -delete");
        fs::rename(&away, &here).unwrap();
    }
    storm.calm(true);
}

#[test]
fn and_with_stale_git_locks() {
    let mut storm = Storm::new(|_| {});
    for _ in 0..3 {
        storm.rage(6);
        storm.night.sh(
            r#"cd "$NIGHT"; for repository in home/*/clone home/*/worktrees/*/work/.git home/*/review/*/work/.git home-backups/*/store.git; do
                 for file in index HEAD config packed-refs $(cd "$repository" 2>/dev/null && find refs -type f ! -name '*.lock' 2>/dev/null); do
                   [ -e "$repository/$file.lock" ] || touch -t 202001010000 "$repository/$file.lock" 2>/dev/null || true
                 done
               done"#,
        );
    }
    storm.calm(true);
}

/// A small disk in memory under the home, where this user may mount one.
struct Disk(Option<std::path::PathBuf>);

impl Drop for Disk {
    fn drop(&mut self) {
        self.0
            .iter()
            .for_each(|dir| drop(std::process::Command::new("umount").arg("-l").arg(dir).status()));
    }
}

#[test]
fn and_with_a_full_disk() {
    let mut disk = Disk(None);
    let mut storm = Storm::new(|night| {
        let mounted =
            night.sh("mkdir ../home; mount -t tmpfs -o size=32m none ../home 2>/dev/null && echo yes || true");
        disk.0 = (mounted == "yes").then(|| night.path("home"));
    });
    for _ in 0..2 {
        storm.rage(7);
        if disk.0.is_some() {
            storm.night.sh("cat /dev/zero > ../home/filler 2>/dev/null || true");
        } else {
            // With no disk to fill, no write of a role's gets a byte through.
            storm.limit = "trap '' XFSZ; ulimit -f 0";
            storm.kill_all();
        }
        storm.rage(4);
        storm.night.sh("rm -f ../home/filler");
        storm.limit = "";
        storm.kill_all();
    }
    // The watchdog lifts its own halt.
    wait_until("the halt to lift", || storm.night.slot("Halt").is_empty());
    storm.calm(true);
}
