use relay_config::Config;
use relay_git::{Edit, Git, Oid};
use relay_protocol::{Slot, Verification, section};

use crate::ci::ForgeFindings;
use crate::judge::{Branch, Facts, Trial, judge};
use crate::{Answer, Candidate, GateDecision, gather, texts};

const HEAD: &str = "1a2b3c4d5e6f1a2b3c4d5e6f1a2b3c4d5e6f1a2b";

/// The facts about a change that passes, for a test to spoil.
struct Story {
    slot: Slot,
    asked: Option<&'static str>,
    branch: Option<Branch>,
    forge: ForgeFindings,
}

fn clean(tree: &str, markers: &[&str], holds: &[&str]) -> Trial {
    let candidate = Candidate {
        change: HEAD.into(),
        target: "tip".into(),
        before: "old".into(),
        tree: tree.into(),
    };
    let lines = |lines: &[&str]| lines.iter().map(ToString::to_string).collect();
    Trial::Clean { candidate, markers: lines(markers), holds: lines(holds) }
}

impl Story {
    fn branch(&mut self) -> &mut Branch {
        self.branch.as_mut().unwrap()
    }
}

fn answer(spoil: impl FnOnce(&mut Story)) -> Answer {
    let header =
        format!("Brief: #62\nBranch: relay/62\nPR: #64\nCommit: {HEAD}\nVerification: PASS\n");
    let slot = Slot::parse(format!("{header}\n## Report\n\n```\n3 tests passed\n```\n").as_bytes());
    let branch = Branch { head: HEAD.into(), paperwork: Vec::new(), trial: clean("new", &[], &[]) };
    let mut story =
        Story { slot, asked: None, branch: Some(branch), forge: ForgeFindings::default() };
    spoil(&mut story);
    judge(&Facts {
        slot: &story.slot,
        asked: story.asked,
        target: "main",
        needs_evidence: true,
        branch: story.branch,
        forge: story.forge,
    })
}

#[test]
fn a_sound_change_passes_by_any_of_its_names() {
    for asked in [None, Some("relay/62"), Some("refs/heads/relay/62"), Some("#64"), Some("64")] {
        let answer = answer(|story| story.asked = asked);
        assert_eq!(
            answer.to_string(),
            "PASS — relay/62 at 1a2b3c4d is verified, has evidence and merges cleanly"
        );
        assert_eq!(answer.exit_code(), 0);
    }
    assert_eq!(
        answer(|story| story.slot.commit = Some("1A2B3C4".into())).verdict,
        GateDecision::Pass
    );
}

#[test]
fn each_refusal_gives_its_reason() {
    type Spoil = fn(&mut Story);
    let cases: [(Spoil, &str); 14] = [
        (|story| story.slot.verification = None, "no line `Verification: PASS`"),
        (|story| story.slot.verification = Some(Verification::Pending), "PENDING"),
        (|story| story.asked = Some("#6"), "is for relay/62, #64, not for #6"),
        (|story| story.asked = Some("relay/6"), "not for relay/6"),
        (|story| story.slot.branch = None, "names no branch"),
        (|story| story.branch = None, "relay/62 is gone"),
        (|story| story.branch().head = "f".repeat(40), "a new commit needs a new verdict"),
        (|story| story.slot.sections.set(section::REPORT, "All is well."), "pastes no evidence"),
        (
            |story| {
                story.slot.sections.remove(section::REPORT);
                story.slot.sections.set(section::REVIEW, "```\nan earlier review's output\n```");
            },
            "pastes no evidence",
        ),
        (|story| story.branch().paperwork.push(".halt".into()), "changes paperwork (.halt)"),
        (|story| story.branch().trial = Trial::Unrelated, "no history in common"),
        (
            |story| story.branch().trial = Trial::Conflict(vec!["a.js".into()]),
            "conflicts with main in a.js",
        ),
        (|story| story.branch().trial = clean("old", &[], &[]), "changes no product file"),
        (
            |story| story.branch().trial = clean("new", &["a.js"], &["a hold"]),
            "conflict markers are left: a.js",
        ),
    ];
    for (spoil, reason) in cases {
        for approved in [false, true] {
            let answer = answer(|story| {
                story.slot.approved = approved;
                spoil(story);
            });
            assert!(
                matches!(&answer.verdict, GateDecision::Refuse(why) if why.contains(reason)),
                "{reason}: {answer}"
            );
            assert_eq!((answer.exit_code(), answer.candidate), (1, None));
        }
    }
}

#[test]
fn only_an_approval_of_a_named_commit_lifts_a_hold() {
    let held = |approved, named: bool| {
        answer(|story| {
            story.branch().trial = clean("new", &[], &["relay.yaml is protected"]);
            story.slot.approved = approved;
            story.slot.commit.take_if(|_| !named);
        })
    };
    assert_eq!(held(false, true).to_string(), "HOLD — relay.yaml is protected");
    assert_eq!(held(true, false).exit_code(), 1);
    assert_eq!(held(true, true).verdict, GateDecision::Pass);
    assert_eq!(held(true, true).warnings, ["approved in spite of: relay.yaml is protected"]);
}

#[test]
fn no_approval_lifts_a_persons_objection() {
    let answer = answer(|story| {
        story.branch().trial = clean("new", &[], &["relay.yaml is protected"]);
        story.forge.objections = vec!["it is a draft".into()];
        story.slot.approved = true;
    });
    assert_eq!(answer.verdict, GateDecision::Hold(vec!["it is a draft".into()]));
}

#[test]
fn a_verdict_with_no_commit_passes_with_a_warning() {
    let answer = answer(|story| story.slot.commit = None);
    assert_eq!(answer.verdict, GateDecision::Pass);
    assert!(answer.to_string().contains("\nwarning: the verdict names no commit"), "{answer}");
}

fn repository() -> (tempfile::TempDir, Git) {
    let dir = tempfile::tempdir().unwrap();
    let git = Git::bare(dir.path())
        .with_env("GIT_CONFIG_GLOBAL", "/dev/null")
        .with_env("GIT_CONFIG_NOSYSTEM", "1");
    git.run(&["init", "--quiet", "--bare"]).unwrap();
    (dir, git.as_relay())
}

/// An empty text removes the file.
fn commit(git: &Git, parent: Option<&str>, files: &[(&str, &str)]) -> Oid {
    let blob = |text: &str| {
        (!text.is_empty()).then(|| ("100644".into(), git.write_blob(text.as_bytes()).unwrap()))
    };
    let edits: Vec<Edit> =
        files.iter().map(|(path, text)| (path.to_string(), blob(text))).collect();
    git.commit(&git.edit_tree(parent, &edits).unwrap(), parent.as_slice(), "work").unwrap()
}

fn holds(git: &Git, config: &Config, target: &str, head: &str) -> Vec<String> {
    match gather::branch(git, config, target, target, head).unwrap().trial {
        Trial::Clean { holds, .. } => holds,
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_targets_own_paperwork_and_edits_do_not_count_against_a_branch() {
    let (_dir, git) = repository();
    let config = Config::default();
    let start =
        commit(&git, None, &[("a", "1\n"), ("relay.yaml", "test: x\n"), ("queue/1.md", "one\n")]);
    let target = commit(&git, Some(&start), &[("relay.yaml", "test: y\n"), ("queue/1.md", "")]);
    let good = commit(&git, Some(&start), &[("a", "2\n")]);
    assert!(gather::branch(&git, &config, &target, &target, &good).unwrap().paperwork.is_empty());
    assert!(holds(&git, &config, &target, &good).is_empty());
    let bad = commit(&git, Some(&good), &[("queue/1.md", ""), ("docs/1.md", "one\n")]);
    assert_eq!(
        gather::branch(&git, &config, &target, &target, &bad).unwrap().paperwork,
        ["queue/1.md"]
    );
    let from_base = commit(&git, Some(&target), &[("a", "2\n")]);
    assert!(
        gather::branch(&git, &config, &target, &start, &from_base).unwrap().paperwork.is_empty()
    );
}

#[test]
fn scope_is_judged_where_the_merge_puts_the_edit() {
    let (_dir, git) = repository();
    let mut config = Config::default();
    config.scope.protected = vec!["billing/**".into()];
    let start = commit(&git, None, &[("pay.js", "1\n2\n3\n")]);
    let moved = commit(&git, Some(&start), &[("pay.js", ""), ("billing/pay.js", "1\n2\n3\n")]);
    let change = commit(&git, Some(&start), &[("pay.js", "1\n2\n4\n")]);
    assert!(holds(&git, &config, &start, &change).is_empty());
    assert!(holds(&git, &config, &moved, &change)[0].starts_with("billing/pay.js matches"));
}

#[test]
fn text_too_large_to_read_is_held_and_a_large_binary_is_not() {
    let (_dir, git) = repository();
    let start = commit(&git, None, &[("a", "1\n")]);
    let text = "x".repeat(texts::MAX_FILE + 1);
    let film = "\0".repeat(texts::MAX_FILE + 1);
    let change = commit(&git, Some(&start), &[("big.test.js", &text), ("film.mp4", &film)]);
    assert_eq!(
        holds(&git, &Config::default(), &start, &change),
        ["big.test.js is too much text for the gate to read"]
    );
    assert_eq!(texts::file(&git, &start, "../a").unwrap(), None);
    assert_eq!(texts::file(&git, &start, "a").unwrap().as_deref(), Some("1\n"));
}
