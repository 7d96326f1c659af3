//! Files that an agent's tools leave in the worktree.

use relay_testkit::Night;

use crate::assert_has;

/// `many FOLDER` writes one file more than lands with no hold.
const MANY: &str =
    r#"many() { mkdir -p $1; n=0; while [ $n -le 500 ]; do n=$((n + 1)); echo $n > $1/$n; done; }"#;

#[test]
fn a_cache_is_left_out_and_many_files_land_only_if_the_agent_committed_them_or_a_person_approves() {
    let night = Night::new("on_hold: wait");
    night.agent(&format!(
        "{MANY}
        case $RELAY_BRIEF-$RELAY_ATTEMPT in
          1-1) many icons; git add -A; git commit -qm Icons; many .turbo/cache; touch broken;;
          2-1) many dump; touch broken;;
          *) rm broken; many .turbo/cache;;
        esac"
    ));
    night.brief("a", "Draw icons.");
    night.brief("b", "Work.");
    night.relay("run").expect(1, "#1 is DONE");
    assert_eq!(night.status_of("a"), "DONE");
    assert_has(night.filed("a").split_once("Relay left out these caches").unwrap().1, ".turbo");
    assert_has(
        &night.status_of("b"),
        "held: it adds 501 files that the agent did not commit itself, most of them in dump/",
    );

    night.relay("approve 2").expect(0, "#2");
    night.relay("run").expect(0, "#2 is DONE");
    assert_eq!(night.git("ls-tree --name-only relay/integrated .turbo dump icons"), "dump\nicons");
}
