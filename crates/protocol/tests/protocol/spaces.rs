//! Unicode's other spaces, in place of each ordinary one and of all at once.

use night_relay_protocol::{Report, Slot};

use crate::{COMMIT, brief};

fn variants(text: &str) -> Vec<String> {
    let mut variants = Vec::new();
    for space in ["\u{a0}", "\u{202f}", "\u{3000}"] {
        variants.push(text.replace(' ', space));
        variants.extend(
            text.match_indices(' ').map(|(at, _)| [&text[..at], space, &text[at + 1..]].concat()),
        );
    }
    variants
}

#[test]
fn a_brief_means_the_same_and_keeps_its_words() {
    let text = "Status: OPEN\nBrief: #7 — Fix the footer\nModel: opus (it is hard)\nSpecialist: test engineer # a note\n\
        Blocked by: #1 (the parser),\n  #2 and #3\nOwns: src/{a, b}/** (both), docs/x.md\nTarget-PR: PR #23 (mine)\n\n\
        ## Completion Signal\n\n- [ ] It fits\n  at 390px\n\n \
        ``` checks\n - name: it opens\n   steps:\n     - visible: p a\n``` \n\nThe end.\n";
    let meaning = |text: &str| {
        let read = brief(text);
        let header = format!(
            "{:?}",
            (
                &read.id,
                &read.title,
                &read.model,
                &read.specialist,
                &read.blocked_by,
                &read.owns,
                read.target_pr
            )
        );
        (header, read.signal.clone(), read.checks.clone())
    };
    assert_eq!(meaning(text).2.len(), 1);
    for variant in variants(text) {
        assert_eq!(meaning(&variant), meaning(text), "{variant:?}");
    }
    assert!(brief("Show 10\u{a0}€.").render().contains("10\u{a0}€"));
}

#[test]
fn a_report_means_the_same() {
    let text = "Verification: PASS ✅ (all of it)\n\nQuestion: None - all went well\n\n- [x] It fits\n\n ```\n$ make\nok\n``` \n";
    assert!(Report::parse(text).verdict.is_some());
    for variant in variants(text) {
        assert_eq!(Report::parse(&variant), Report::parse(text), "{variant:?}");
    }
}

#[test]
fn a_slot_means_the_same() {
    let text = format!(
        "Brief: #7 — Fix it\nBranch: relay/7\nPR: PR #23 (mine)\nCommit: {COMMIT}\nVerification: PASS ✅ (all)\n\
         Review: HOLD — too large\nRunner: laptop (1a2b3c)\nHalt: canary — it is down\n"
    );
    let meaning = |text: &str| Slot::parse(text.as_bytes()).render();
    for variant in variants(&text) {
        assert_eq!(meaning(&variant), meaning(&text), "{variant:?}");
    }
}
