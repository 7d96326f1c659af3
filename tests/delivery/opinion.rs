//! The reviewing agent, as a command.

use relay_testkit::{Night, header};

use crate::{assert_has, only_alert};

const BRIEF: &str = "Do it.\n\n## Completion Signal\n\n- [ ] The file exists\n- [ ] It says two\n";
const REPORT: &str = r#"printf 'Verification: PASS\n\n- [x] The file exists\n- [x] It says two\n' > "$RELAY_REPORT""#;

fn night(judge: &str) -> Night {
    let night = Night::new("review: {agent: {command: 'sh \"$NIGHT/judge.sh\"', model: huge}}");
    let prelude = r#"cat > "$NIGHT/asked"; echo "$RELAY_MODEL" >> "$NIGHT/judged"; touch scribble
say() { echo "{\"lines\": [{\"line\": 1, \"met\": true, \"why\": \"It is there\"}, {\"line\": 2, \"met\": $1, \"why\": \"$2\"}], \"objections\": []}" > "$RELAY_ANSWER"; }"#;
    night.write("../judge.sh", format!("{prelude}\n{judge}\n"));
    night.agent(&format!("echo $RELAY_ATTEMPT > file; {REPORT}"));
    night.brief("a", BRIEF);
    night
}

#[test]
fn a_veto_goes_to_the_next_attempt() {
    let night =
        night("if grep -q 2 file; then say true Yes; else say false 'It says one, in file'; fi");
    night
        .relay("run")
        .expect(0, "the reviewing agent finds \"It says two\" not met")
        .expect(0, "#1 is DONE");
    assert_has(&night.read("prompt-1"), "NOT MET: It says two\n  It says one, in file");
    for part in ["Do it.", "+++ b/file", "- [x] It says two", "`test` passed", "\n2. It says two"] {
        assert_has(&night.read("asked"), part);
    }
    assert_eq!(
        (night.read("judged"), night.git("ls-tree relay/integrated scribble")),
        ("huge\nhuge\n".into(), String::new())
    );
    assert!(!night.filed("a").contains("word alone"));
}

#[test]
fn it_is_not_asked_to_overrule_a_failed_check() {
    let night = night("say true Yes");
    night.write("test.sh", "case $PWD in */review/*) test ! -e file; esac");
    night.commit();
    night.relay("run").expect(1, "3 attempts failed: the review: `test`");
    assert_eq!((night.read("judged"), night.landings("relay/integrated")), (String::new(), vec![]));
}

#[test]
fn no_valid_answer_is_no_verdict_even_where_holds_are_only_flagged() {
    let night = night("echo 'All met. PASS'; say true ''");
    night.relay("run").expect(1, "WAITING — held: the reviewing agent gave no verdict in 2 tries");
    assert_has(&only_alert(&night), "did not answer each line once");
    assert_eq!(
        (header(&night.filed("a"), "Attempts"), night.landings("relay/integrated")),
        ("0".into(), vec![])
    );
    night.relay("approve 1").expect(0, "");
    night.relay("run").expect(0, "#1 is DONE");
}
