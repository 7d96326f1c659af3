//! A plan with no model: a brief for each sentence, checked by the repository's own scripts.

use anyhow::{Result, ensure};
use relay_project::Project;

use super::tasks::{MOST, Task};

/// Words whose full stop ends no sentence.
const SHORTENED: [&str; 6] = ["e.g.", "i.e.", "etc.", "vs.", "cf.", "approx."];

/// A line for each command that must pass.
pub(super) fn checks(project: &Project) -> Vec<String> {
    let survey = relay_survey::survey(&project.checkout);
    project
        .config
        .test
        .iter()
        .chain(&survey.test)
        .take(1)
        .chain(&survey.checks)
        .map(|command| format!("`{command}` passes"))
        .collect()
}

pub(super) fn tasks(request: &str, checks: &[String]) -> Result<Vec<Task>> {
    let sentences = sentences(request);
    ensure!(
        sentences.len() <= MOST,
        "that is {} sentences, and a plan has at most {MOST} briefs\nhint: plan it in parts",
        sentences.len()
    );
    let task = |(at, sentence): (usize, &String)| Task {
        title: crate::add::title(sentence.trim_end_matches('.')),
        why: format!(
            "This is step {} of {} towards:\n\n{}",
            at + 1,
            sentences.len(),
            sentences.join(" ")
        ),
        work: sentence.clone(),
        signal: [&["The work above is done".to_owned()], checks].concat(),
        blocked_by: Vec::from_iter((at > 0).then_some(at)),
        ..Task::default()
    };
    Ok(sentences.iter().enumerate().map(task).collect())
}

/// A bullet or a blank line ends one too.
fn sentences(text: &str) -> Vec<String> {
    let mut sentences: Vec<Vec<&str>> = vec![Vec::new()];
    for line in text.lines() {
        let mut words = line.split_whitespace().peekable();
        let is_bullet = |word: &&str| {
            ["-", "*", "•"].contains(word)
                || word.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u8>().is_ok())
        };
        if words.next_if(is_bullet).is_some() || words.peek().is_none() {
            sentences.push(Vec::new());
        }
        for word in words {
            sentences.last_mut().into_iter().for_each(|sentence| sentence.push(word));
            let end = word.trim_end_matches(['"', '”', ')']);
            if end.ends_with(['.', '!', '?', '。'])
                && !SHORTENED.contains(&end.trim_start_matches('(').to_lowercase().as_str())
            {
                sentences.push(Vec::new());
            }
        }
    }
    sentences.into_iter().filter(|words| !words.is_empty()).map(|words| words.join(" ")).collect()
}
