//! Which briefs may be built while `test` fails on the target, and what their agents are told. No
//! I/O.

use std::sync::LazyLock;

use regex::Regex;
use relay_protocol::{Brief, fence, section};

/// "Fix the failing tests", "Make `npm test` pass", and the like.
static ASKS_FOR_GREEN_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    let tests = r"(?:tests?|specs?|suite|ci|build)";
    let fix = format!(r"(?:fix|repair|mend|unbreak|green)\W+(?:\w+\W+){{0,3}}{tests}");
    let make_pass = format!(
        r"(?:make|get|turn)\W+(?:\w+\W+){{0,4}}{tests}\W+(?:\w+\W+){{0,3}}(?:pass|passing|green)"
    );
    let are_red = format!(
        r"{tests}\W+(?:(?:are|is)\W+(?:red|failing|broken)|fails?)\W+(?:\w+\W+){{0,3}}(?:fix|repair)"
    );
    Regex::new(&format!(r"(?i)\b(?:{fix}|{make_pass}|{are_red})\b")).expect("the pattern is valid")
});
static FIXES_TESTS_LINE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?im)^\W*fixes\W*:\W*tests?\W*$").expect("the pattern is valid"));
static HEADER_OR_HEADING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:#|[\w-]+:|\s*$)").expect("the pattern is valid"));

/// Whether an agent may start on the brief although the target is red: it has had an attempt
/// already, it is for another branch, or its job is to make the tests pass.
pub fn may_start_on_red_target(brief: &Brief) -> bool {
    brief.record.get(section::FEEDBACK).is_some()
        || brief.target_pr.is_some()
        || is_meant_to_fix_tests(brief)
}

/// What an agent is told of a target whose tests fail like this.
pub fn red_target_note(target: &str, failure: &str) -> String {
    format!(
        "`test` fails on {target} too, without this change, so the cause may not be in your work. Nothing lands until \
         it passes. If the brief is about this failure, or its fix is small and plain, fix it; never skip or weaken a \
         test. Otherwise leave it, and say so after `Blocked:` in your report.\n\n{}",
        fence(failure)
    )
}

/// Only the title and the first line of prose count, since almost any brief says further down that
/// the tests must pass.
fn is_meant_to_fix_tests(brief: &Brief) -> bool {
    let text = brief.text();
    let first_line =
        text.lines().find(|line| !HEADER_OR_HEADING.is_match(line)).unwrap_or_default();
    let asks = |words: &str| {
        // In "fix the footer and its tests", the tests are not the job.
        ASKS_FOR_GREEN_TESTS.find_iter(words).any(|found| !found.as_str().contains(" and "))
    };
    FIXES_TESTS_LINE.is_match(&text) || asks(&brief.title) || asks(first_line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn may_start(file: &str, text: &str) -> bool {
        may_start_on_red_target(&Brief::parse(file, text.as_bytes()).unwrap())
    }

    #[test]
    fn a_brief_that_asks_for_green_tests_may_start() {
        assert!(may_start("queue/fix-tests.md", "See the log."));
        for text in [
            "Brief: #1 — Fix the failing tests\n",
            "Make `npm test` pass again.",
            "Status: OPEN\n\n## The work\n\nThe tests are red on main. Fix them.",
            "Fixes: tests\n\nPin the clock.",
        ] {
            assert!(may_start("queue/a.md", text), "{text}");
        }
    }

    #[test]
    fn one_that_only_mentions_tests_may_not() {
        for text in [
            "Fix the footer and its tests.",
            "Add tests for the cart.",
            "Add a footer.\n\nMake the tests pass.\n\n## Completion Signal\n- [ ] `npm test` passes",
        ] {
            assert!(!may_start("queue/a.md", text), "{text}");
        }
    }
}
