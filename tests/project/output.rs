//! Snapshots of what people read. After a change that is meant, `INSTA_UPDATE=always` renews them.

use insta::assert_snapshot;
use relay_testkit::Night;

/// What differs from one run to the next, and what stands for it.
const VARYING: [(&str, &str); 10] = [
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?(\.\d+)?(Z| UTC| \+0000)?", "[time]"),
    (r"\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? \d+ [A-Z][a-z]+( \d{4})?", "[day]"),
    (r"\b\d\d:\d\d(:\d\d)?\b", "[time]"),
    (r"\b(\d+m)?\d+(\.\d+)? ?m?s\b", "[duration]"),
    (r"\b[0-9a-f]{8,64}\b", "[id]"),
    (r"(?m)^Runner: .*$", "Runner: [machine]"),
    (r"(pid|process) \d+", "process [pid]"),
    // What a role did last depends on which of them ended first.
    (r"(?m)^(  \S+ +not running).*$", "$1"),
    (r"(?m)^Last backup .*$", "Last backup  [when]"),
    // Columns are as wide as the durations in them.
    (r"(\S) {2,}", "$1  "),
];

fn steady(night: &Night, text: &str) -> String {
    let text = text.replace(night.checkout().parent().unwrap().to_str().unwrap(), "[night]");
    VARYING.iter().fold(text, |text, (pattern, stand_in)| {
        regex::Regex::new(pattern).unwrap().replace_all(&text, *stand_in).into_owned()
    })
}

/// A command as a terminal would show it, with its exit code.
fn transcript(night: &Night, words: &str) -> String {
    let ran = night.relay(words);
    format!("$ relay {words}\n{}[exit {}]\n", ran.text, ran.code)
}

#[test]
fn help() {
    let night = Night::without_remote("");
    let top = transcript(&night, "--help");
    let listed = top.lines().take_while(|line| *line != "Options:");
    let commands = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let pages: Vec<String> = commands
        .filter(|name| !name.is_empty())
        .map(|name| transcript(&night, &format!("{name} --help")))
        .collect();
    assert_snapshot!("help", top);
    assert_snapshot!("help_of_each_command", pages.join("\n"));
}

#[test]
fn the_morning_after() {
    let night = Night::new("deliver: merge\nretry: {attempts: 1}");
    night.agent(
        r#"case $RELAY_BRIEF in
           1) echo Footer > footer.html ;;
           2) printf 'Verification: FAIL\nQuestion: Blue or green?\n' > "$RELAY_REPORT" ;;
           3) touch broken ;;
           5) echo '# more' >> relay.yaml ;;
           esac"#,
    );
    night.brief("1", "Brief: #1 — Add a footer\n\nOn every page.");
    night.brief("2", "Brief: #2 — Change the colour\nBlocked-by: #1\n\nOf the links.");
    night.brief("3", "Brief: #3 — Speed up the search\nBlocked-by: #1\n\nIt is slow.");
    night.brief("4", "Brief: #4 — Highlight results\nBlocked-by: #3\n\nIn the search.");
    night.brief("5", "Brief: #5 — Tune the settings\nBlocked-by: #1\n\nOf Relay.");
    night.relay("run").expect(1, "#5 Tune the settings is WAITING");
    assert_snapshot!("status", steady(&night, &transcript(&night, "status")));
    assert_snapshot!("digest", steady(&night, &transcript(&night, "digest")));
    assert_snapshot!("cowork_status", steady(&night, &night.show("main", "COWORK-STATUS.md")));
    assert_snapshot!("next_steps", steady(&night, &night.show("main", "NEXT-STEPS.md")));
}

#[test]
fn common_errors() {
    let night = Night::new("");
    let mut errors: Vec<String> = ["rnu", "retry 7", "retry", "logs 7", "-C .. status"]
        .map(|it| transcript(&night, it))
        .into();
    night.brief("typo", "Status: dnoe\n\nWork.");
    errors.push(transcript(&night, "run --dry-run"));
    for settings in ["paralel: 2", "poll: 5", "remote: upstream", "deliver: ${UNSET}"] {
        night.write("relay.yaml", settings);
        errors.push(transcript(&night, "status"));
    }
    night.sh("rm relay.yaml");
    errors.push(transcript(&night, "run"));
    // Git words this one differently where the temporary folder is a disk of its own.
    let git_says = regex::Regex::new(r"\(fatal: not a git repository.*\)").unwrap();
    assert_snapshot!(
        "errors",
        steady(&night, &git_says.replace(&errors.join("\n"), "([git's words])"))
    );
}
