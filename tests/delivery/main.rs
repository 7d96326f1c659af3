//! Stories about the gate, the reviewer and the canary, through the real binaries on real git and
//! real Chromium.

mod ahead;
mod browser;
mod canary;
mod gate;
mod health;
mod holds;
mod modes;
mod opinion;
mod proof;
mod review;

use relay_testkit::{Night, Production, assert_has, wait_until};

/// Runs watch alone until a passing build is in the slot, and returns its branch.
#[track_caller]
fn fill_slot(night: &Night) -> String {
    let watch = night.start("watch --follow");
    wait_until("a passing build in the slot", || {
        let slot = night.show("main", "COWORK-STATUS.md");
        slot.contains("\nVerification: PASS") && !slot.contains("\nReview: ")
    });
    watch.end("TERM");
    night.slot("Branch")
}

/// Asserts that exactly one alert was raised, and returns it.
#[track_caller]
fn only_alert(night: &Night) -> String {
    let raised: Vec<String> =
        night.alerts().into_iter().filter(|line| line.starts_with("alert ")).collect();
    assert_eq!(raised.len(), 1, "{raised:#?}");
    raised[0].clone()
}

/// A site that is deployed from `main`, and is healthy while its front page says `Welcome`.
struct Deployed {
    night: Night,
    production: Production,
}

impl Deployed {
    /// `canary` holds further keys of that section, which win over those here.
    fn new(canary: &str) -> Self {
        let night = Night::new("");
        let production = Production::start(&night.path("remote.git"), "main");
        let site = Self { night, production };
        site.night.write("index.html", "Welcome\n");
        site.settings(canary, "");
        site.night.commit();
        site
    }

    fn settings(&self, canary: &str, rest: &str) {
        let usual = [
            format!("probes: [{{url: '{}/', contains: [Welcome]}}]", self.production.url()),
            format!("revision: {{url: '{}'}}", self.production.revision_url()),
            "interval: 50ms".into(),
            "failures: 2".into(),
            "watch_for: 100ms".into(),
        ];
        let unset = |line: &&String| !canary.contains(line.split(' ').next().unwrap());
        let keys: Vec<&str> =
            usual.iter().filter(unset).map(String::as_str).chain(canary.lines()).collect();
        self.night.settings(&format!("deliver: merge\ncanary:\n  {}\n{rest}", keys.join("\n  ")));
    }

    /// Builds and lands a change, and leaves it for the canary. Returns the merge.
    #[track_caller]
    fn land(&self, script: &str) -> String {
        self.night.agent(script);
        self.night.brief("front", "Redo the front page.");
        fill_slot(&self.night);
        self.night.relay("reviewer").expect(0, "landed on main");
        self.night.slot("Merged")
    }

    /// The merges that the canary has reverted.
    fn reverts(&self) -> Vec<String> {
        let log = self.night.git("log --format=%B main");
        log.lines()
            .filter_map(|line| line.strip_prefix("Relay-Revert: "))
            .map(str::to_owned)
            .collect()
    }
}
