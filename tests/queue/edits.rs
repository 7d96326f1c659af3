use relay_testkit::{Night, wait_until};

use crate::{assert_has, is_alive};

const COPY_COLOUR: &str = r#"grep -o 'Colour: [a-z]*' "$NIGHT/prompt-$RELAY_BRIEF" > colour.txt"#;

#[test]
fn each_edit_before_a_build_counts_even_one_that_undoes_another() {
    let night = Night::new("");
    let brief = |colour| format!("Status: WAITING — for paint\n\n## The work\nColour: {colour}\n");
    for colour in ["red", "blue", "red"] {
        night.brief("wall", brief(colour));
        wait_until("the drop to be taken", || {
            night.relay("watch").expect(0, "");
            night.sh("git status --porcelain").is_empty()
        });
        assert_has(&night.filed("wall"), &format!("Colour: {colour}"));
    }
    assert_eq!(night.git("ls-tree --name-only main queue/"), "queue/wall.md");

    // The checkout has Relay's copy by now, and an edit of that is an edit too.
    night.sh(
        "sed -e 's/^Status: .*/Status: OPEN/' -e 's/: red/: green/' queue/wall.md > ../new; mv ../new queue/wall.md",
    );
    night.agent(COPY_COLOUR);
    night.relay("run").expect(0, "#1 is DONE");
    assert_eq!(night.show("relay/integrated", "colour.txt"), "Colour: green");
    assert_eq!(night.sh("git pull -q --ff-only; git status --porcelain"), "");
}

#[test]
fn an_edit_during_a_build_or_a_review_sends_the_brief_round_again_and_spends_no_attempt() {
    let night = Night::new("");
    night.write(
        "test.sh",
        "case $PWD in */review/*) touch \"$NIGHT/reviewing\"; until [ -e \"$NIGHT/go\" ]; do sleep 0.05; done; esac\n",
    );
    night.commit();
    night.agent(&format!(
        "{COPY_COLOUR}\nif grep -q red colour.txt; then touch begun; echo $$ > \"$NIGHT/p\"; mv \"$NIGHT/p\" \"$NIGHT/pid\"; wait_for never; fi"
    ));
    night.brief("wall", "## The work\nColour: red\n");
    let run = night.start("run");
    night.wait_for_file("pid");
    night.brief("wall", "## The work\nColour: blue\n");
    night.wait_for_file("reviewing");
    assert!(!is_alive(&night, "pid"));
    assert_has(&night.read("prompt-1"), "The brief was edited");

    night.elsewhere("main", "sed 's/: blue/: green/' queue/wall.md > new; mv new queue/wall.md");
    night.release("go");
    run.wait().expect(0, "#1 is DONE");
    assert_eq!(night.runs(), ["1 1 small"; 3]);
    assert_eq!(night.show("relay/integrated", "colour.txt"), "Colour: green");
    assert_eq!(night.git("ls-tree --name-only relay/integrated begun"), "begun");
}
