use std::sync::Arc;

use relay_paperwork::{Archive, Filed, Queue};

use super::*;

fn blob(text: &str) -> String {
    let sum = text.bytes().fold(7u128, |sum, byte| sum.wrapping_mul(131).wrapping_add(byte.into()));
    format!("{sum:040x}")
}

fn papers(files: &[(&str, &str)]) -> Papers {
    let filed = |(path, text): &(&str, &str)| Filed {
        path: path.to_string(),
        blob: blob(text),
        brief: Brief::parse(path, text.as_bytes()).map(Arc::new),
    };
    let (done, queue): (Vec<_>, _) =
        files.iter().map(filed).partition(|filed| filed.path.starts_with("queue/done/"));
    let done =
        Archive::of(done.into_iter().map(|filed| (filed.path, (*filed.brief.unwrap()).clone())));
    Papers { queue: Queue::of(queue), done, ..Papers::default() }
}

fn take(papers: &Papers, drops: &[(&str, &str)]) -> Intake {
    let dropped = |(path, text): &(&str, &str)| Dropped {
        path: path.to_string(),
        blob: blob(text),
        bytes: text.as_bytes().into(),
        origin: Origin::Checkout,
    };
    merge::merge(papers, &drops.iter().map(dropped).collect::<Vec<_>>(), &BTreeMap::new())
}

/// The paperwork after an intake has been committed.
fn committed(intake: &Intake) -> Papers {
    let texts: Vec<_> =
        intake.items.iter().map(|item| (item.path.as_str(), item.brief.render())).collect();
    papers(&texts.iter().map(|(path, text)| (*path, text.as_str())).collect::<Vec<_>>())
}

fn queue(intake: &Intake) -> Vec<String> {
    intake.items.iter().map(|item| format!("{} {}", item.id, item.path)).collect()
}

fn problems(intake: &Intake) -> Vec<String> {
    intake
        .problems
        .iter()
        .map(|problem| problem.to_string().lines().next().unwrap().to_owned())
        .collect()
}

#[test]
fn briefs_get_the_next_numbers_and_next_steps_goes_first() {
    let filed = papers(&[
        ("queue/done/old.md", "Status: DONE\nBrief: #7 — Old\n"),
        ("queue/10-pushed.md", "Do a."),
    ]);
    let intake = take(
        &filed,
        &[("NEXT-STEPS.md", "Brief: #N — Urgent fix\n"), ("queue/9-local.md", "Do b.")],
    );
    assert_eq!(
        queue(&intake),
        ["9 queue/9-urgent-fix.md", "10 queue/9-local.md", "8 queue/10-pushed.md"]
    );
}

#[test]
fn the_same_blob_is_taken_once_and_the_same_path_is_an_edit() {
    let mut first = take(&Papers::default(), &[("queue/a.md", "One.")]);
    first.items[0].brief.ledger.attempts = 2;
    let again = take(&committed(&first), &[("queue/b.md", "One.")]);
    assert_eq!((again.items.len(), again.news.len(), again.taken.len()), (1, 1, 1));
    let edited = take(&committed(&first), &[("queue/a.md", "Attempts: 0\n\nTwo.")]);
    assert_eq!(queue(&edited), ["1 queue/a.md"]);
    assert!(edited.items[0].brief.text().contains("Two."));
    assert_eq!(edited.items[0].brief.ledger.attempts, 2);
    assert!(
        take(&committed(&edited), &[("queue/a.md", "One.")]).items[0].brief.text().contains("One.")
    );
}

#[test]
fn the_same_number_is_an_edit_unless_the_title_says_it_is_another_brief() {
    let filed =
        committed(&take(&Papers::default(), &[("queue/a.md", "Brief: #5 — Footer\n\nOne.")]));
    let edited = take(&filed, &[("queue/b.md", "Brief: #5 — Footer\n\nTwo.")]);
    assert_eq!(queue(&edited), ["5 queue/a.md"]);
    assert!(edited.items[0].brief.text().contains("Two."));
    let other = take(&filed, &[("queue/b.md", "Brief: #5 — Header\n\nTwo.")]);
    assert_eq!(problems(&other), ["queue/b.md:1: duplicate number: #5 is also queue/a.md"]);
    assert!(other.taken.is_empty() && other.items[0].brief.text().contains("One."));
    let twins = take(
        &Papers::default(),
        &[("queue/a.md", "Brief: #5\n\nOne."), ("queue/b.md", "Brief: #5\n\nTwo.")],
    );
    assert_eq!((twins.items.len(), twins.problems.len()), (0, 2));
}

#[test]
fn a_second_brief_in_next_steps_does_not_replace_the_first() {
    let filed = committed(&take(&Papers::default(), &[("NEXT-STEPS.md", "Fix the footer.")]));
    assert_eq!(take(&filed, &[("NEXT-STEPS.md", "Fix the header.")]).items.len(), 2);
}

#[test]
fn drops_that_would_wait_for_ever_stay_and_the_rest_are_taken() {
    let intake = take(
        &Papers::default(),
        &[
            ("queue/a.md", "Brief: #1\nBlocked-by: #2\n\nA."),
            ("queue/b.md", "Brief: #2\nBlocked-by: #1\n\nB."),
            ("queue/c.md", "Brief: #3\nBlocked-by: #99\n\nC."),
            ("queue/d.md", "Brief: #4\nBlocked-by: #5\n\nD."),
            ("queue/e.md", "Brief: #5\n\nE."),
            ("queue/f.md", "Status: DRAFT\n\nF."),
        ],
    );
    assert_eq!(queue(&intake), ["4 queue/d.md", "5 queue/e.md"]);
    assert_eq!(intake.drafts, ["queue/f.md"]);
    let expected = [
        "queue/a.md:2: circular blockers: #1 → #2 → #1",
        "queue/b.md:2: circular blockers: #2 → #1 → #2",
        "queue/c.md:2: unknown blocker #99: no brief has that number",
    ];
    assert_eq!(problems(&intake), expected);
}

#[test]
fn a_pushed_file_that_replaces_a_brief_whole_keeps_its_number_and_attempts() {
    let mut old =
        take(&Papers::default(), &[("queue/a.md", "Brief: #5\n\nOne.")]).items.remove(0).brief;
    old.ledger.attempts = 1;
    let intake =
        merge::merge(&papers(&[("queue/a.md", "Two.")]), &[], &[("queue/a.md".into(), old)].into());
    assert_eq!(
        (queue(&intake), intake.items[0].brief.ledger.attempts),
        (vec!["5 queue/a.md".into()], 1)
    );
}

#[test]
fn a_finished_chore_runs_again_under_a_new_name_but_its_own_file_is_taken_once() {
    let mut chore = take(&Papers::default(), &[("queue/monday.md", "Update the lockfile.")])
        .items
        .remove(0)
        .brief;
    chore.status = Status::Done(String::new());
    let filed = papers(&[("queue/done/monday.md", &chore.render())]);
    assert_eq!(
        queue(&take(&filed, &[("queue/friday.md", "Update the lockfile.")])),
        ["2 queue/friday.md"]
    );
    let left_over = take(&filed, &[("queue/monday.md", "Update the lockfile.")]);
    assert_eq!((left_over.items.len(), left_over.taken.len()), (0, 1));
}

#[test]
fn each_fault_in_blockers_has_one_file_that_is_no_repeat() {
    let circle = (1..=25).map(|id| (id, id % 25 + 1));
    let behind_the_circle = [(26, 1), (27, 26)];
    let behind_a_typo = [(30, 99), (31, 99), (32, 31)];
    let brief = |(id, blocker)| {
        (format!("queue/{id}.md"), format!("Brief: #{id}\nBlocked-by: #{blocker}\n\nWork."))
    };
    let files: Vec<(String, String)> =
        circle.chain(behind_the_circle).chain(behind_a_typo).map(brief).collect();
    let files: Vec<(&str, &str)> =
        files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect();
    for intake in [take(&Papers::default(), &files), take(&papers(&files), &[])] {
        let files = intake.problems.iter().map(|problem| &problem.file);
        let causes: Vec<_> = files.filter(|file| !intake.repeats.contains(*file)).collect();
        assert_eq!(causes, ["queue/1.md", "queue/30.md"]);
    }
}

#[test]
fn a_reopened_brief_that_cannot_be_read_is_reported() {
    let indexed = r#"{"path": "queue/done/1.md", "blob": "1234567", "id": null, "ended": null,
                      "source": null, "reopened": true, "doubtful": false}"#;
    let done = Archive::from_index(vec![serde_json::from_str(indexed).unwrap()]);
    let intake = take(&Papers { done, ..Papers::default() }, &[]);
    assert_eq!(
        problems(&intake),
        ["queue/done/1.md: it was opened again, but cannot be read: no repository holds it"]
    );
}

#[test]
fn a_long_circle_is_one_short_problem_and_none_of_its_drops_is_taken() {
    let brief = |id: usize| {
        (format!("queue/{id}.md"), format!("Brief: #{id}\nBlocked-by: #{}\n\nWork.", id % 500 + 1))
    };
    let files: Vec<(String, String)> = (1..=500).map(brief).collect();
    let files: Vec<(&str, &str)> =
        files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect();
    let [problem] = &problems(&take(&papers(&files), &[]))[..] else { panic!("not one problem") };
    assert!(problem.ends_with("#30 → 470 more → #1"), "{problem}");
    let dropped = take(&Papers::default(), &files);
    assert_eq!((dropped.items.len(), dropped.problems.len(), dropped.repeats.len()), (0, 500, 499));
}
