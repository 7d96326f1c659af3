//! Finds the credentials that an attempt adds, before anything of it is pushed.

use std::collections::{BTreeSet, HashSet};
use std::env;

use anyhow::Result;
use globset::Glob;
use relay_credentials::{SearchedText, Secret};
use relay_git::{Change, Git};
use relay_project::Project;

/// A shorter value of the settings or the environment may well occur by chance.
const SHORTEST: usize = 12;
const SYMLINK: &str = "120000";

/// A line for each credential that the tree `after` has and `before` has not. No line holds the
/// credential.
pub(crate) fn added(project: &Project, before: &str, after: &str) -> Result<Vec<String>> {
    let git = project.git();
    let search = Search::new(project, before);
    let allowed =
        project.config.scope.test_keys.iter().map(|glob| Ok(Glob::new(glob)?.compile_matcher()));
    let allowed = allowed.collect::<Result<Vec<_>>>()?;
    let mut leaks = BTreeSet::new();
    for Change { new, .. } in git.changes(before, after)? {
        let Some(new) = new.filter(|new| new.is_file() || new.mode == SYMLINK) else { continue };
        if !allowed.iter().any(|glob| glob.is_match(&new.path)) {
            leaks.extend(search.in_file(&new.path, &git.content(&new)?)?);
        }
    }
    Ok(leaks.iter().map(|leak| project.redact(leak)).collect())
}

struct Search<'a> {
    git: &'a Git,
    /// The target's tree.
    before: &'a str,
    /// The path and content of each file that is copied into worktrees.
    copies: Vec<(String, Vec<u8>)>,
    secrets: Vec<Secret>,
}

impl<'a> Search<'a> {
    fn new(project: &'a Project, before: &'a str) -> Self {
        let copies = relay_worktree::read_copies(&project.checkout, &project.config.copy);
        // The project also lists the encoded forms of these, which are no secrets of their own.
        let from_copies: HashSet<String> =
            relay_credentials::values_to_hide(&copies).into_iter().collect();
        let mut values: BTreeSet<String> = relay_sandbox::KEY_VARIABLES
            .into_iter()
            .filter_map(|name| env::var(name).ok())
            .collect();
        values.extend(
            project.secrets().iter().filter(|value| !from_copies.contains(*value)).cloned(),
        );
        values.retain(|value| value.len() >= SHORTEST);
        values.extend(
            copies.iter().flat_map(|(path, bytes)| relay_credentials::secrets_in_file(path, bytes)),
        );
        Self {
            git: project.git(),
            before,
            copies,
            secrets: values.iter().map(|value| Secret::new(value)).collect(),
        }
    }

    fn in_file(&self, path: &str, bytes: &[u8]) -> Result<Vec<String>> {
        let text = relay_credentials::as_text(bytes)
            .unwrap_or_else(|| String::from_utf8_lossy(bytes).into_owned());
        let mut leaks = Vec::new();
        for found in relay_credentials::find(&text, &[]) {
            if !self.target_holds(found.text)? {
                leaks.push(format!("{path}:{} holds {}", found.line, found.kind));
            }
        }
        let searched_text = SearchedText::new(&text);
        let searched_path = SearchedText::new(path);
        for secret in &self.secrets {
            let Some((line, form)) =
                secret.find_in(&searched_text).or_else(|| secret.find_in(&searched_path))
            else {
                continue;
            };
            if !self.target_holds(secret.value())? && !self.target_holds(form)? {
                leaks.push(format!("{path}:{line} holds the value of one of your secrets"));
            }
        }
        let is_copy_of_key = |(source, content): &&(String, Vec<u8>)| {
            relay_credentials::is_binary_key_file(source) && !bytes.is_empty() && content == bytes
        };
        if let Some((source, _)) = self.copies.iter().find(is_copy_of_key)
            && self.git.entries(self.before, &[source])?.is_empty()
        {
            leaks.push(format!("{path} is a copy of your {source}"));
        }
        Ok(leaks)
    }

    /// What the target has anywhere was only moved or kept, or is a default that everyone knows.
    fn target_holds(&self, text: &str) -> Result<bool> {
        // Git would take each line of a key for a pattern of its own.
        let pattern = text.lines().max_by_key(|line| line.len()).unwrap_or_default().trim();
        let args = ["grep", "--quiet", "--fixed-strings", "-f", "-", self.before];
        Ok(self.git.attempt(&args, pattern.as_bytes())?.ok())
    }
}
