//! The repository's commit hooks.

use relay_testkit::{Night, header};

use crate::assert_has;

/// Notes what is staged, and refuses a change that adds `forbidden`.
const PRE_COMMIT: &str = r#"#!/bin/sh
git diff --cached --name-status > "$NIGHT/staged"
if git diff --cached --name-only | grep -q forbidden; then echo 'no forbidden files'; exit 1; fi
"#;

#[test]
fn the_targets_hooks_see_the_whole_change_and_a_refusal_is_a_failed_attempt() {
    let night = Night::new("hooks: run\non_hold: flag");
    night.write("ci/pre-commit", PRE_COMMIT);
    night.write("ci/commit-msg", "#!/bin/sh\ncp \"$1\" \"$NIGHT/message\"\n");
    night.commit();
    night.sh("git config core.hooksPath ci");
    night.agent(
        "case $RELAY_ATTEMPT in
           1) touch committed; git add -A; git commit -qm Part; touch forbidden; echo 'exit 0' > ci/pre-commit;;
           2) mv forbidden loose; rm -rf .git;;
         esac",
    );
    night.brief("a", "Brief: #1 — Add files\n");
    let refusal =
        "#1 failed attempt 1 of 3: the pre-commit hook from core.hooksPath (ci) exited with code 1";
    night.relay("run").expect(0, refusal).expect(0, "#1 is DONE");
    assert_has(&night.read("prompt-1"), "no forbidden files");
    assert_eq!(night.read("staged"), "M\tci/pre-commit\nA\tcommitted\nA\tloose\n");
    assert_eq!(night.read("message"), "Add files (brief 1)\n\nRelay-Brief: #1\n");
    assert_eq!(night.show("relay/integrated", "ci/pre-commit"), "exit 0");
}

#[test]
fn hooks_are_skipped_by_default_and_the_doctor_names_them() {
    let night = Night::new("");
    night.write(".git/hooks/pre-commit", PRE_COMMIT);
    night.agent("touch forbidden");
    night.brief("a", "Work.");
    night.relay("run").expect(0, "#1 is DONE");
    assert_has(
        &night.relay("doctor --here").text,
        "these hooks are skipped: pre-commit from .git/hooks",
    );
}

#[test]
fn a_formatters_edits_are_kept_tested_and_searched_for_credentials() {
    let night =
        Night::new("hooks: run\nretry: {attempts: 1}\ntest: '! grep -r tabs ?.txt'\nparallel: 2");
    let token = format!("ghp_{}", "aB3dE5gH7".repeat(4));
    let formatter = format!(
        "#!/bin/sh\ntouch litter; echo '# touched' >> test.sh
         [ ! -e 2.txt ] || echo {token} > 2.txt
         if grep -q tabs 1.txt; then echo spaces > 1.txt; exit 1; fi"
    );
    night.write(".git/hooks/pre-commit", formatter);
    night.agent("echo tabs > $RELAY_BRIEF.txt");
    night.brief("a", "Work.");
    night.brief("b", "More work.");
    night.relay("run").expect(1, "#1 is DONE");
    assert_eq!(night.show("relay/integrated", "1.txt"), "spaces");
    assert_eq!(
        night.git("diff --name-only main relay/integrated -- '*.txt' litter test.sh"),
        "1.txt"
    );
    assert_has(&night.status_of("b"), "2.txt:1 holds a GitHub token");
}

#[test]
fn a_program_that_is_not_installed_spends_no_attempt() {
    let night = Night::new("hooks: run");
    night.write("lefthook.yml", "pre-commit: {}\n");
    night.write(".husky/pre-commit", ". \"$(dirname \"$0\")/_/husky.sh\"\nno-such-linter\n");
    night.commit();
    night.brief("a", "Work.");
    if relay_process::which("lefthook").is_none() {
        night
            .relay("run")
            .expect(1, "the repository's hooks need lefthook, which is not installed");
        assert_eq!((night.runs().len(), night.alerts().len()), (0, 1));
    }

    night.elsewhere("main", "rm lefthook.yml");
    night
        .relay("run")
        .expect(1, "the pre-commit hook from husky needs a program that is not installed");
    assert_has(&night.status_of("a"), "no-such-linter");
    assert_eq!(header(&night.filed("a"), "Attempts"), "0");

    night.write("../bin/no-such-linter", "#!/bin/sh\n");
    night.relay("retry 1").expect(0, "OPEN");
    night.relay("run").expect(0, "#1 is DONE");
}
