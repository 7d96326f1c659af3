//! `relay demo`, as someone who has just installed Relay runs it.

use relay_testkit::{Night, require};

#[test]
fn the_demo_plays_its_night_and_leaves_nothing_running() {
    let Some(_) = require("chromedriver") else { return };
    let night = Night::without_remote("");
    let demo = night.relay("demo ../demo");
    demo.expect(0, "scripted stand-in").expect(0, "The night went as told");
    assert_eq!(demo.text.matches("✓ #").count(), 6, "{}", demo.text);
    demo.expect(0, "Attempt 1 was sent back: UNPROVED — it has no test");
    let place = |name: &str| {
        demo.text.lines().find_map(|line| line.trim().strip_prefix(name)).unwrap().trim()
    };
    assert!(std::fs::read_to_string(place("The verdict")).unwrap().contains("Canary: REVERTED"));
    assert_ne!(night.sh(&format!("find '{}' -name '*.png'", place("Screenshots"))), "");
    demo.expect(0, "4 things need you. 3 shipped, 1 reverted. It cost $0.00.");
    demo.expect(0, "web` serves a page on which to answer #5 and judge #6");
    assert!(
        std::fs::read_to_string(place("The digest"))
            .unwrap()
            .matches("Without the change</figcaption>")
            .count()
            >= 3
    );
    assert_eq!(night.processes(), [0; 0]);
    night.relay("demo ../demo").expect(2, "is not empty");
}
