//! What every kind of forge must do, asked through `Forge` itself.

use relay_config::{Config, Variables};
use relay_forge::{CheckState, Forge, MergeMethod, Merging, Objection, Pull, PullState, Rules};
use relay_testkit::{wait_for, wait_until};
use serde_json::json;

use crate::remote::Remote;

stories!(gitea github: [a_pull_request_goes_from_proposal_to_merge]);

/// One story has all the steps, since a forge is slow to start.
fn a_pull_request_goes_from_proposal_to_merge(remote: &Remote) {
    let forge = connect(remote);
    remote.night.sh("git checkout -qb change && echo new > new.txt && git add new.txt && \
         git commit -qm 'Add a file' && git push -q origin change");
    let head = wait_for("the forge to see the branch", || forge.tip("change").unwrap());

    what_is_missing_is_none_and_no_error(&forge);
    let pull = proposing_twice_opens_one_pull_request(&forge, &head);
    only_the_newest_run_of_a_check_counts(remote, &forge, &head);
    a_closed_pull_request_is_found_by_its_head(&forge, &pull);
    a_draft_is_not_merged(remote, &forge, &pull);
    protection_is_read(remote, &forge);
    only_the_named_commit_is_merged(remote, &forge, &pull);
}

fn connect(remote: &Remote) -> Forge {
    let api = remote.forge();
    let config = Config::parse(&api.direct_setting(), &Variables::from([api.token_variable()]));
    Forge::of(&config.unwrap(), "").unwrap().unwrap()
}

fn what_is_missing_is_none_and_no_error(forge: &Forge) {
    assert_eq!(forge.tip("missing").unwrap(), None);
    assert_eq!(forge.rules("missing").unwrap(), Rules::default());
    assert_eq!(forge.pull(99).unwrap(), None);
    assert_eq!(forge.open_pull_from("change").unwrap(), None);
}

fn proposing_twice_opens_one_pull_request(forge: &Forge, head: &str) -> Pull {
    assert!(forge.may_write().unwrap());
    let propose = || forge.propose("change", "main", "Add a file", "Why.").unwrap().unwrap();
    let pull = propose();
    assert_eq!(pull.state, PullState::Open);
    assert_eq!([&pull.branch, &pull.base, &pull.head], ["change", "main", head]);
    assert_eq!(propose().number, pull.number);
    assert!(!forge.is_queued(&pull).unwrap());

    forge.edit(&pull, "body", "Why, in full.").unwrap();
    assert_eq!(forge.known_pull(pull.number).unwrap().body, "Why, in full.");
    pull
}

fn only_the_newest_run_of_a_check_counts(remote: &Remote, forge: &Forge, head: &str) {
    assert_eq!(forge.checks(head).unwrap(), []);
    for (reported, expected) in [
        ("pending", CheckState::Pending),
        ("failure", CheckState::Failed),
        ("cancelled", CheckState::Broken),
        ("success", CheckState::Passed),
    ] {
        remote.forge().report(head, "tests", reported);
        let checks = forge.checks(head).unwrap();
        let read: Vec<_> = checks.iter().map(|check| (check.name.as_str(), check.state)).collect();
        assert_eq!(read, [("tests", expected)]);
    }
}

fn a_closed_pull_request_is_found_by_its_head(forge: &Forge, pull: &Pull) {
    forge.edit(pull, "state", "closed").unwrap();
    assert!(forge.has_closed_pull_at("change", "main", &pull.head).unwrap());
    assert!(!forge.has_closed_pull_at("change", "main", &"0".repeat(40)).unwrap());
    forge.edit(pull, "state", "open").unwrap();
    assert!(!forge.has_closed_pull_at("change", "main", &pull.head).unwrap());
}

fn a_draft_is_not_merged(remote: &Remote, forge: &Forge, pull: &Pull) {
    let edit = |title: &str, draft: serde_json::Value| match &remote.github {
        Some(github) => {
            drop(github.control(&json!({"edit": {"number": pull.number, "draft": draft}})))
        }
        None => forge.edit(pull, "title", title).unwrap(),
    };
    edit("WIP: Add a file", json!(true));
    let objection = Objection::Draft { pull: pull.number };
    let refusal = Merging::Refused(objection.to_string());
    assert_eq!(forge.objections(pull.number).unwrap(), [objection]);
    assert_eq!(forge.merge(pull, &pull.head, "Add a file").unwrap(), refusal);
    edit("Add a file", json!(false));
    assert_eq!(forge.objections(pull.number).unwrap(), []);
}

fn protection_is_read(remote: &Remote, forge: &Forge) {
    assert_eq!(forge.rules("main").unwrap(), Rules::default());
    remote.protect(0, false);
    let rules = forge.rules("main").unwrap();
    assert!(rules.protected && !rules.approvals && !rules.queue, "{rules:?}");
    assert_eq!(rules.required.len(), 1, "{rules:?}");
    assert!(!forge.requires_signatures("main").unwrap());
    assert_eq!(forge.merge_method("main").unwrap(), MergeMethod::Squash);
}

fn only_the_named_commit_is_merged(remote: &Remote, forge: &Forge, pull: &Pull) {
    // Until the forge has tried the merge it refuses any, which would prove nothing here.
    wait_until("the forge to try the merge", || {
        let path = format!("pulls/{}", pull.number);
        remote.forge().call(relay_http::Method::GET, &path, &json!(null)).1["mergeable"] == true
    });
    let other = forge.tip("main").unwrap().unwrap();
    let answer = forge.merge(pull, &other, "Add a file").unwrap();
    assert!(matches!(answer, Merging::Later(_)), "{answer:?}");
    assert_eq!(forge.known_pull(pull.number).unwrap().state, PullState::Open);

    let merge = || forge.merge(pull, &pull.head, "Add a file\n\nWhy.").unwrap();
    let answer = wait_for("a merge", || Some(merge()).filter(|a| !matches!(a, Merging::Later(_))));
    let Merging::Merged(commit) = answer else { panic!("{answer:?}") };
    let merged = forge.known_pull(pull.number).unwrap();
    assert_eq!(merged.state, PullState::Merged(commit.clone()));
    assert_eq!(merged.branch, "change");
    assert_eq!(merge(), Merging::Merged(commit), "asking again gives the same merge");
}
