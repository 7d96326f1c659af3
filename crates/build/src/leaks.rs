//! Finds the credentials that an attempt adds, before anything of it is pushed.

use std::{env, fs};

use anyhow::Result;
use globset::Glob;
use relay_git::Change;
use relay_project::Project;

/// A shorter value may well occur by chance.
const SHORTEST: usize = 12;
const MODEL_KEYS: [&str; 4] =
    ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY"];
const SECRET_WORDS: [&str; 4] = ["SECRET", "TOKEN", "PASSWORD", "PRIVATE"];

/// A line for each credential that the tree `after` has and `before` has not. No line holds the credential.
pub(crate) fn added(project: &Project, before: &str, after: &str) -> Result<Vec<String>> {
    let (git, known, mut leaks) = (project.git(), known_values(project), Vec::new());
    let allowed = project.config.scope.test_keys.iter().map(|glob| Ok(Glob::new(glob)?.compile_matcher()));
    let allowed = allowed.collect::<Result<Vec<_>>>()?;
    for Change { new, .. } in git.changes(before, after)? {
        let Some(new) = new.filter(|new| new.is_file() && !allowed.iter().any(|glob| glob.is_match(&new.path))) else {
            continue;
        };
        let bytes = git.blobs(&[&new.id])?.remove(0);
        let text = String::from_utf8_lossy(&bytes);
        for found in relay_credentials::find(&text, &known) {
            // One that the target has anywhere was only moved or kept. Each line of a key is a pattern of its own.
            let pattern = found.text.lines().max_by_key(|line| line.len()).unwrap_or_default().trim();
            let search = git.attempt(&["grep", "--quiet", "--fixed-strings", "-f", "-", before], pattern.as_bytes())?;
            if !search.ok() {
                leaks.push(format!("{}:{} holds {}", new.path, found.line, found.kind));
            }
        }
    }
    Ok(leaks)
}

/// The secrets of the settings and the environment, and those in the files that are copied into worktrees.
fn known_values(project: &Project) -> Vec<String> {
    let mut known: Vec<String> = MODEL_KEYS.into_iter().filter_map(|name| env::var(name).ok()).collect();
    known.extend_from_slice(project.secrets());
    for text in project.config.copy.iter().filter_map(|path| fs::read_to_string(project.checkout.join(path)).ok()) {
        let pairs = text.lines().filter_map(|line| line.split_once('='));
        let secret =
            pairs.filter(|(name, _)| SECRET_WORDS.iter().any(|word| name.contains(word)) && !name.contains("PUBLIC"));
        known.extend(secret.map(|(_, value)| value.trim().trim_matches(['"', '\'']).to_owned()));
    }
    known.retain(|value| value.len() >= SHORTEST);
    known
}
