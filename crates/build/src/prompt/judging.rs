//! The part of the prompt that says how the work will be judged.

use relay_config::{Config, ProofMode};
use relay_protocol::{Brief, fence};

const BROWSER: &str = "The review opens the pages in a real browser, at the sizes of a phone, a tablet \
    and a desktop, and runs the brief's checks. A console error, a failed load or content that \
    overflows the screen fails the review, unless the target has it too.";
const NEW_BEHAVIOUR: &str = "Your change needs proof: a test that fails without it and passes with \
    it. Relay runs your tests on the old code to see them fail. A check of the brief's that passes \
    only with your change is proof too. Docs alone, or tests alone, need none.";
const OLD_TESTS: &str = "Relay also runs the existing tests, as they are now, on your code. A change \
    to what they expect is shown to the owner, so make one only if the brief asks for it, and say so.";
const SANDBOX: &str = "You run in a sandbox. You can write only in this worktree, and reach only \
    the package registries and the hosts that the owner allows. If the work needs another, say which \
    with `Blocked:`.";
const TRY_IT: &str =
    "`relay check` gives you the answer that the review will. Run it before you finish.";

pub(super) fn paragraphs(config: &Config, brief: &Brief) -> Vec<String> {
    let commands = [
        ("Relay has prepared this worktree with", &config.setup),
        ("When you finish, Relay runs", &config.test),
        ("The review serves the site on `$PORT` with", &config.review.serve),
    ];
    let mut parts: Vec<String> = commands
        .into_iter()
        .filter_map(|(what, command)| Some(format!("{what} this:\n\n{}", fence(command.as_ref()?))))
        .collect();
    if config.review.has_site() {
        parts.push(BROWSER.into());
    }
    if config.sandbox.is_on() {
        parts.push(SANDBOX.into());
    }
    let seeks_proof = config.proof.mode() != ProofMode::Off;
    let kind = brief.kind();
    if seeks_proof && kind.keeps_behaviour() {
        parts.push(format!(
            "This brief is a {}. Its proof is that the existing tests, as they are now, stay green \
             on your code.",
            kind.name()
        ));
    } else if seeks_proof {
        parts.extend([NEW_BEHAVIOUR.into(), OLD_TESTS.into()]);
    }
    if seeks_proof || config.review.serve.is_some() {
        parts.push(TRY_IT.into());
    }
    parts
}
