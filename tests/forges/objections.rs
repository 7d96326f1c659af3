//! A person's no on a pull request: a review that asks for changes, a draft, or a label.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use relay_http::Method;
use relay_testkit::{Reply, assert_has, wait_until};
use serde_json::json;

use crate::person::Person;
use crate::remote::Remote;
use crate::servers::call;

stories!(gitea github: [a_persons_no_holds_until_they_lift_it]);

fn label_and_make_draft(remote: &Remote) {
    if let Some(github) = &remote.github {
        github.control(
            &json!({"edit": {"number": 1, "draft": true, "labels": ["bug", "Do-Not-Merge"]}}),
        );
        return;
    }
    let label = remote
        .forge()
        .call(Method::POST, "labels", &json!({"name": "Do-Not-Merge", "color": "#ff0000"}))
        .1;
    let edit = json!({"title": "WIP: a", "labels": [label["id"]]});
    assert_eq!(remote.forge().call(Method::PATCH, "pulls/1", &edit).0, 201);
}

fn unlabel_and_make_ready(remote: &Remote) {
    match &remote.github {
        Some(github) => {
            drop(github.control(&json!({"edit": {"number": 1, "draft": false, "labels": ["bug"]}})))
        }
        None => assert_eq!(
            remote.forge().call(Method::PATCH, "pulls/1", &json!({"title": "a", "labels": []})).0,
            201
        ),
    }
}

fn a_persons_no_holds_until_they_lift_it(remote: &Remote) {
    let night = &remote.night;
    let ada = Person::writer(remote, "ada");
    let bob = Person::writer(remote, "bob");
    let stranger = Person::stranger(remote, "eve");
    remote.settings(
        "deliver: merge\non_hold: flag\npaperwork: relay/paperwork\nscope: {protected: [1.txt]}",
    );
    remote.ci(|_| vec![("tests".into(), "pending")]);
    night.brief("a", "Do it.");
    let run = night.start("run");
    run.wait_for_text("CI is running");
    if let Some(github) = &remote.github {
        let comment = json!({"pull": 1, "login": "eve", "verdict": "COMMENTED"});
        github.control(&json!({ "reviews": vec![comment; 100] }));
    }
    stranger.review("CHANGES_REQUESTED");
    let request = ada.review("CHANGES_REQUESTED");
    ada.review("COMMENTED");
    bob.review("CHANGES_REQUESTED");
    bob.review("APPROVED");
    remote.ci(|_| Vec::new());
    remote.forge().report(&night.git("rev-parse relay/1-a"), "tests", "success");
    let no = "held: ada asks for changes on pull request #1 (nothing merges it until they approve it or the review is \
              dismissed)";
    run.wait().expect(1, &format!("{no}; 1.txt matches"));
    assert_eq!(bob.objections_on_gitea().unwrap_or(1), 1);

    label_and_make_draft(remote);
    night.relay("approve 1").expect(0, "");
    let ran = night.relay("run");
    ran.expect(1, no).expect(1, "#1 is a draft").expect(1, "has the label \"Do-Not-Merge\"");
    assert_eq!(night.show("main", "1.txt"), "");

    ada.dismiss(&request);
    unlabel_and_make_ready(remote);
    night.relay("approve 1").expect(0, "");
    night.relay("run").expect(0, "#1 is DONE");
    assert_eq!(
        night.read("prompt-1").matches("## The owner's note\n\nLook.").count(),
        night.runs().len() - 1
    );
}

#[test]
fn a_no_at_the_last_moment_or_in_the_merge_queue_still_wins() {
    let Some(remote) = Remote::github() else { return };
    let night = &remote.night;
    let github = remote.github.as_ref().unwrap();
    remote.settings("deliver: merge\npaperwork: relay/paperwork");
    // Relay reads the repository's merge methods only once the gate has had its last word.
    let control = format!("{}/control", github.url);
    remote.meddle(move |request, forward| {
        if request.path().ends_with("/owner/site") {
            call(Method::POST, &control, "", &json!({"edit": {"number": 1, "labels": ["hold"]}}));
        }
        forward()
    });
    night.brief("a", "Do it.");
    night.relay("run").expect(1, "held: pull request #1 has the label \"hold\"");
    assert!(!remote.body(1).contains("Relay merges"), "a person's merge must not pass for Relay's");

    remote.meddle(|_, forward| forward());
    let is_queued = || github.control(&json!({}))[0]["queued"].as_u64() > Some(0);
    github.control(&json!({"queue": "stay", "edit": {"number": 1, "labels": []}}));
    night.relay("approve 1").expect(0, "");
    let run = night.start("run");
    wait_until("the queue", is_queued);
    Person::writer(&remote, "ada").review("CHANGES_REQUESTED");
    run.wait().expect(1, "held: ada asks for changes");
    assert!(!is_queued());
    assert_eq!(night.show("main", "1.txt"), "");
}

#[test]
fn nothing_merges_while_the_reviews_cannot_be_read() {
    let Some(remote) = Remote::github() else { return };
    let night = &remote.night;
    remote.settings("deliver: merge");
    let is_hidden = Arc::new(AtomicBool::new(true));
    let hides = Arc::clone(&is_hidden);
    remote.meddle(move |request, forward| {
        if request.path().ends_with("/reviews") && hides.load(Ordering::Relaxed) {
            return Reply::json(404, &json!({"message": "Not Found"}));
        }
        forward()
    });
    night.brief("a", "Do it.");
    let run = night.start("run");
    run.wait_for_text("pulls/1/reviews (Not Found)");
    assert_eq!(night.show("main", "1.txt"), "");
    run.end("TERM");
    is_hidden.store(false, Ordering::Relaxed);
    assert_has(&night.relay("run").text, "#1 is DONE");
}
