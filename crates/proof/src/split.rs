//! Splits a change into its tests and the rest.

use std::collections::BTreeSet;

use relay_syntax::{Grammar, TestFile};

use crate::comments::is_same_code;
use crate::files::{FileRole, TestFiles};
use crate::inline::RustFile;

/// One file that a change adds, edits, renames or deletes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChangedFile {
    pub old_path: Option<String>,
    pub new_path: Option<String>,
    /// Its text before and after, where Relay has a grammar for it. A missing side is empty.
    pub texts: Option<(String, String)>,
}

/// One step in making a tree with the tests of another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileEdit {
    /// Take this file as the other tree has it, or delete it if that has none.
    Take(String),
    Write {
        path: String,
        text: String,
    },
}

/// A file of the target whose tests, or whose data for tests, the change edits or deletes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EditedTests {
    pub path: String,
    /// The tests in it that are not as they were, where Relay can tell.
    pub names: Vec<String>,
}

/// A change in two parts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Split {
    /// What gives the target the change's tests.
    pub new_tests_on_target: Vec<FileEdit>,
    /// What gives the candidate the target's tests.
    pub old_tests_on_change: Vec<FileEdit>,
    /// It changes more than tests, docs and comments.
    pub changes_code: bool,
    pub edited_tests: Vec<EditedTests>,
}

impl Split {
    pub fn changes_tests(&self) -> bool {
        !self.new_tests_on_target.is_empty() || !self.old_tests_on_change.is_empty()
    }
}

pub fn split(files: &[ChangedFile], tests: &TestFiles) -> Split {
    let mut split = Split::default();
    let is_code = |path: &Option<String>| {
        path.as_deref().is_none_or(|path| tests.role(path) == FileRole::Code)
    };
    let (code, others): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| is_code(&file.old_path) && is_code(&file.new_path));
    for file in others {
        split.add_whole_file(file, tests);
    }
    let modules = Modules::of(&code);
    for file in code {
        split.add_code(file, &modules);
    }
    split
}

impl Split {
    /// A file that is a test or a doc under at least one of its names.
    fn add_whole_file(&mut self, file: &ChangedFile, tests: &TestFiles) {
        let paths: BTreeSet<&String> = file.old_path.iter().chain(&file.new_path).collect();
        for path in paths {
            match tests.role(path) {
                FileRole::Doc => {}
                FileRole::Code => self.changes_code = true,
                FileRole::Test => {
                    self.new_tests_on_target.push(FileEdit::Take(path.clone()));
                    self.old_tests_on_change.push(FileEdit::Take(path.clone()));
                    if file.old_path.as_ref() == Some(path) {
                        self.edited_tests.push(EditedTests::of(path, file));
                    }
                }
            }
        }
    }

    fn add_code(&mut self, file: &ChangedFile, modules: &Modules) {
        let is_in_place = file.old_path == file.new_path;
        let Some((grammar, (before, after))) = file.grammar().zip(file.texts.as_ref()) else {
            self.changes_code = true;
            return;
        };
        if grammar != Grammar::Rust {
            // With the same text, it is the file's mode that has changed.
            let is_comments_only = before != after && is_same_code(grammar, before, after);
            self.changes_code |= !(is_in_place && is_comments_only);
            return;
        }
        let (old, new) = (RustFile::read(before), RustFile::read(after));
        self.changes_code |= !(is_in_place && is_same_code(grammar, &old.code(), &new.code()));
        let edit = |path: Option<&String>, was: &str, text: String| {
            Some(FileEdit::Write { path: path?.clone(), text: (text != was).then_some(text)? })
        };
        let (old_path, new_path) = (file.old_path.as_ref(), file.new_path.as_ref());
        let on_target = old.with_tests_of(&new, &modules.added);
        self.new_tests_on_target.extend(edit(old_path.or(new_path), before, on_target));
        let on_change = new.with_tests_of(&old, &modules.deleted);
        self.old_tests_on_change.extend(edit(new_path.or(old_path), after, on_change));
        if let Some(path) = old_path.filter(|_| old.has_tests() && old.tests() != new.tests()) {
            self.edited_tests.push(EditedTests::of(path, file));
        }
    }
}

impl ChangedFile {
    fn grammar(&self) -> Option<Grammar> {
        Grammar::of(self.new_path.as_ref().or(self.old_path.as_ref())?)
    }
}

impl EditedTests {
    fn of(path: &str, file: &ChangedFile) -> Self {
        let mut names = Vec::new();
        if let Some((grammar, (before, after))) = file.grammar().zip(file.texts.as_ref()) {
            let kept = TestFile::read(grammar, after).tests;
            let kept: BTreeSet<&str> = kept.into_iter().map(|test| &after[test.span]).collect();
            let old = TestFile::read(grammar, before).tests.into_iter();
            let edited = old.filter(|test| !kept.contains(&before[test.span.clone()]));
            names.extend(edited.map(|test| test.name));
        }
        Self { path: path.to_owned(), names }
    }
}

/// The names on the paths of Rust files that hold tests and that only one side has.
struct Modules<'a> {
    added: BTreeSet<&'a str>,
    deleted: BTreeSet<&'a str>,
}

impl<'a> Modules<'a> {
    fn of(files: &[&'a ChangedFile]) -> Self {
        let (mut added, mut deleted) = (BTreeSet::new(), BTreeSet::new());
        for file in files {
            let (names, path, text) = match (&file.old_path, &file.new_path, &file.texts) {
                (None, Some(path), Some((_, after))) => (&mut added, path, after),
                (Some(path), None, Some((before, _))) => (&mut deleted, path, before),
                _ => continue,
            };
            if let Some(path) = path.strip_suffix(".rs")
                && RustFile::read(text).has_tests()
            {
                names.extend(path.split('/'));
            }
        }
        Self { added, deleted }
    }
}

#[cfg(test)]
mod tests;
