//! Money and hours.

use chrono::{TimeDelta, Utc};
use relay_testkit::{Night, assert_has, header, wait_until};

/// `cost N` ends a run that cost that many dollars; `burn` streams tokens without end.
const SPENDING: &str = r#"cost() { echo '{"type":"result","is_error":false,"num_turns":1,"total_cost_usd":'$1'}'; }
burn() { n=0; while :; do n=$((n+1)); sleep 0.05
  echo '{"type":"assistant","message":{"id":"m'$n'","model":"claude-opus","usage":{"input_tokens":20000,"output_tokens":9000}}}'
done; }
"#;

#[test]
fn a_run_that_crosses_its_briefs_cap_is_ended_with_its_work_saved() {
    let night = Night::new("budget: {usd_per_brief: 2}");
    night.agent(&format!(
        "{SPENDING}case $RELAY_BRIEF in 1) [ ! -e half ] || {{ mv half whole; exit; }}; touch half; burn;; 2) touch cheap; cost 1.5;; esac"
    ));
    night.brief("a", "Spend.");
    night.brief("b", "Save.");
    night.relay("run").expect(1, "#1 is BLOCKED — over budget").expect(1, "#2 is DONE");
    assert_has(&header(&night.filed("a"), "Spent"), "about $2.");
    assert!(header(&night.filed("b"), "Spent").starts_with("$1.50"));
    assert_eq!(header(&night.filed("a"), "Attempts"), "0");

    night.relay("retry 1").expect(0, "OPEN");
    night.relay("run").expect(0, "#1 is DONE");
    assert_eq!(night.git("ls-tree --name-only relay/integrated whole"), "whole");
}

#[test]
fn the_days_total_survives_a_restart_and_halts_until_the_cap_is_raised() {
    let night = Night::new("budget: {usd_per_day: 3}");
    night.agent(&format!(
        "{SPENDING}touch $RELAY_BRIEF; case $RELAY_BRIEF in 1) cost 2;; *) cost 1;; esac"
    ));
    night.brief("a", "One.");
    night.relay("run").expect(0, "#1 is DONE");
    night.brief("b", "Two.");
    night.brief("c", "Three.");
    night.relay("run").expect(3, "daily budget: $3.00 of $3.00 is spent");
    assert_eq!(night.landings("relay/integrated"), ["#1", "#2"]);
    assert!(
        night.alerts().len() == 1
            && night.alerts()[0].starts_with("alert urgent halt:daily budget")
    );

    night.settings("budget: {usd_per_day: 10}");
    night.relay("run").expect(0, "#3 is DONE");
}

#[test]
fn nothing_starts_outside_the_working_window() {
    // Kolkata is five and a half hours ahead all year.
    let window = |from: i64, to: i64| {
        let clock = |hours| {
            (Utc::now() + TimeDelta::minutes(330) + TimeDelta::hours(hours)).format("%H:%M")
        };
        format!("budget: {{window: '{} to {}', zone: Asia/Kolkata}}", clock(from), clock(to))
    };
    let night = Night::new(&window(2, 3));
    night.brief("a", "Work.");
    let run = night.start("run");
    run.wait_for_text("waiting for the working window");
    wait_until("the drop to be queued", || night.status_of("a") == "OPEN");
    assert_eq!(night.runs(), [""; 0]);
    night.settings(&window(-1, 1));
    run.wait().expect(0, "#1 is DONE");
}

#[test]
fn the_days_total_survives_the_loss_of_the_home() {
    let night = Night::new("budget: {usd_per_day: 3}");
    night.agent(&format!(
        "{SPENDING}touch $RELAY_BRIEF; case $RELAY_BRIEF in 1) cost 2;; *) cost 1;; esac"
    ));
    night.brief("a", "One.");
    night.relay("run").expect(0, "#1 is DONE");
    night.sh("rm -rf ../home");
    night.brief("b", "Two.");
    night.brief("c", "Three.");
    night.relay("run").expect(3, "daily budget: $3.00 of $3.00 is spent");
    assert_eq!(night.runs().len(), 2);
}

#[test]
fn no_agent_runs_while_its_cost_cannot_be_counted() {
    let night = Night::new("budget: {usd_per_day: 100}");
    night.agent(&format!(
        r#"{SPENDING}touch $RELAY_BRIEF; [ ! -e "$NIGHT/fixed" ] || exit 0
        folder=$(echo "$NIGHT"/home/*/spending); rm -rf "$folder"; touch "$folder"; burn"#
    ));
    night.brief("a", "One.");
    night.brief("b", "Two.");
    for _ in 0..2 {
        night.relay("run").expect(1, "the day's spending cannot be counted");
    }
    assert_eq!(night.runs(), ["1 1 small"]);
    assert!(night.alerts().len() == 1 && night.alerts()[0].starts_with("alert urgent spending:"));
    assert_has(&night.show("main", "COWORK-STATUS.md"), "## Spent today");
    assert!(!night.relay("status").text.contains("$0.00"));

    night.sh("rm ../home/*/spending; touch ../fixed");
    night.relay("run").expect(0, "#2 is DONE");
    assert_eq!(header(&night.filed("a"), "Attempts"), "0");
}

#[test]
fn the_reviewing_agent_waits_too_while_its_cost_cannot_be_counted() {
    let night = Night::new(
        r#"budget: {usd_per_day: 3}
review: {agent: {command: 'sh "$NIGHT/agent.sh"'}}
test: 'cd "$NIGHT"/home/*/; [ -e ../../fixed ] || { rm -rf spending; touch spending; }'"#,
    );
    night.agent(
        r#"[ -n "$RELAY_ANSWER" ] || { touch built; exit; }
        echo '{"lines": [{"line": 1, "met": true, "why": "So."}], "objections": []}' > "$RELAY_ANSWER""#,
    );
    night.brief("a", "Work.");
    night.relay("run").expect(1, "#1 waits for the reviewing agent: no agent runs");
    assert_eq!((night.runs().len(), night.alerts().len()), (1, 1));

    night.sh("rm ../home/*/spending; touch ../fixed");
    night.relay("run").expect(0, "#1 is DONE");
}
