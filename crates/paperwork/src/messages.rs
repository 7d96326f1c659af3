//! The messages of the commits that Relay pushes, worded as the repository's convention wants them.

use std::sync::LazyLock;

use regex::Regex;
use relay_config::MessageStyle;
use relay_project::Project;
use relay_protocol::{BriefId, one_line};

use crate::{BRIEF_TRAILER, inert};

/// Marks a paperwork commit as Relay's, if its subject does not start with the usual `relay: `.
pub const PAPERWORK_TRAILER: &str = "Relay-Paperwork";
/// The longest line that commitlint's usual settings accept.
const CONVENTIONAL_WIDTH: usize = 100;
/// The most of a title or summary that a subject shows.
const LONGEST_TEXT: usize = 100;
const SKIP_CI: &str = " [skip ci]";
/// The types of Conventional Commits, each with the first words of a title that imply it. Any other
/// title is a `feat`.
const TYPES: [(&str, &[&str]); 5] = [
    ("fix", &["fix", "correct", "repair", "resolve", "prevent", "stop"]),
    ("docs", &["document", "docs", "describe", "explain"]),
    ("refactor", &["refactor", "rename", "simplify", "extract", "split"]),
    ("test", &["test", "tests"]),
    ("chore", &["bump", "upgrade", "tidy", "clean"]),
];

/// The start of a title that its author has already given a type, such as `fix(ui)!: `.
static TYPED: LazyLock<Regex> = LazyLock::new(|| {
    let types = "build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test";
    Regex::new(&format!(r"(?i)^({types})(\([^()]+\))?(!)?: +")).expect("the pattern is valid")
});

/// Writes the commit messages of one project.
#[derive(Clone, Debug, Default)]
pub struct Messages {
    settings: relay_config::Messages,
    /// `Name <address>`, where messages are signed off.
    signed_off_by: Option<String>,
}

impl Messages {
    pub fn of(project: &Project) -> Self {
        let settings = project.config.rules.messages.clone();
        let author =
            |part: &str| project.git().variable(&format!("GIT_AUTHOR_{part}")).unwrap_or_default();
        let signed_off_by =
            settings.sign_off.then(|| format!("{} <{}>", author("NAME"), author("EMAIL")));
        Self { settings, signed_off_by }
    }

    /// The message of the commit on a brief's branch.
    pub fn published(&self, brief: &BriefId, title: &str) -> String {
        self.change(brief, title, &[(BRIEF_TRAILER, format!("#{brief}"))])
    }

    /// The message of a commit that holds a brief's change.
    pub fn change(&self, brief: &BriefId, title: &str, trailers: &[(&str, String)]) -> String {
        self.assemble(&self.change_subject(brief, title), "", trailers)
    }

    /// The subject of a change, which is also the title of its pull request.
    pub fn change_subject(&self, brief: &BriefId, title: &str) -> String {
        let title = inert(title, LONGEST_TEXT);
        let (kind, description) = self.split_title(&title);
        let usual =
            if self.is_conventional() { format!("{kind}: {{title}}") } else { "{title}".into() };
        let pattern = self.settings.change.clone().unwrap_or(usual + " (brief {brief})");
        self.fill(&pattern.replace("{brief}", &brief.to_string()), "{title}", &description)
    }

    /// The message of the commit that takes a brief's change out again.
    pub fn revert(
        &self,
        brief: &BriefId,
        title: &str,
        body: &str,
        trailers: &[(&str, String)],
    ) -> String {
        let (_, description) = self.split_title(&inert(title, LONGEST_TEXT));
        let kind = if self.is_conventional() { "revert" } else { "Revert" };
        let pattern =
            self.settings.revert.clone().unwrap_or(format!("{kind}: {{title}} (brief {{brief}})"));
        let subject =
            self.fill(&pattern.replace("{brief}", &brief.to_string()), "{title}", &description);
        self.assemble(&subject, body, trailers)
    }

    /// The message of a paperwork commit. The first note is its summary.
    pub fn paperwork(&self, notes: &[String]) -> String {
        let summary = notes.first().map_or("update the paperwork", String::as_str);
        let width = if self.is_conventional() { CONVENTIONAL_WIDTH - "- ".len() } else { 200 };
        let lines: Vec<String> =
            notes.iter().skip(1).map(|note| format!("- {}", one_line(note, width))).collect();
        let subject = self.own_subject(summary, SKIP_CI);
        let mark = (!subject.starts_with("relay: ")).then(|| (PAPERWORK_TRAILER, "yes".to_owned()));
        self.assemble(&subject, &lines.join("\n"), mark.as_slice())
    }

    /// The message of a commit that only brings work together, such as a merge of the base. CI runs
    /// on it.
    pub fn housekeeping(&self, summary: &str, trailers: &[(&str, String)]) -> String {
        let has_convention = self.is_conventional() || self.settings.paperwork.is_some();
        let subject = if has_convention { self.own_subject(summary, "") } else { summary.into() };
        self.assemble(&subject, "", trailers)
    }

    fn own_subject(&self, summary: &str, ending: &str) -> String {
        let usual = if self.is_conventional() { "chore: {summary}" } else { "relay: {summary}" };
        let pattern = self.settings.paperwork.as_deref().unwrap_or(usual);
        let summary = one_line(summary, LONGEST_TEXT);
        let summary = if self.is_conventional() { as_description(&summary) } else { summary };
        self.fill(&format!("{pattern}{ending}"), "{summary}", &summary)
    }

    fn is_conventional(&self) -> bool {
        self.settings.style == MessageStyle::Conventional
    }

    /// A title's type and its description. With no convention, the description is the whole title.
    fn split_title(&self, title: &str) -> (String, String) {
        if !self.is_conventional() {
            return (String::new(), title.into());
        }
        if let Some(typed) = TYPED.find(title) {
            let kind = typed.as_str().trim_end_matches([':', ' ']).to_lowercase();
            return (kind, as_description(&title[typed.end()..]));
        }
        let description = as_description(title);
        let first_word = description.split(' ').next().unwrap_or_default();
        let implied = TYPES.iter().find(|(_, words)| words.contains(&first_word));
        (implied.map_or("feat", |(kind, _)| kind).into(), description)
    }

    /// Puts `text` into a subject's pattern, shortened if the convention limits the line.
    fn fill(&self, pattern: &str, placeholder: &str, text: &str) -> String {
        let around = pattern.replace(placeholder, "").chars().count();
        let room = if self.is_conventional() {
            CONVENTIONAL_WIDTH.saturating_sub(around)
        } else {
            LONGEST_TEXT
        };
        pattern.replace(placeholder, &one_line(text, room)).trim().into()
    }

    fn assemble(&self, subject: &str, body: &str, trailers: &[(&str, String)]) -> String {
        let sign_off = self.signed_off_by.iter().map(|person| format!("Signed-off-by: {person}"));
        let trailers = trailers.iter().map(|(name, value)| self.trailer(name, value));
        let trailers = trailers.chain(sign_off).collect::<Vec<_>>().join("\n");
        let paragraphs =
            [subject, body, &trailers].into_iter().filter(|paragraph| !paragraph.is_empty());
        paragraphs.collect::<Vec<_>>().join("\n\n") + "\n"
    }

    /// Formats a trailer. A long flag is wrapped onto indented lines, as git allows. Other trailers
    /// stay on one line, since Relay searches for them by line.
    fn trailer(&self, name: &str, value: &str) -> String {
        let line = format!("{name}: {value}");
        if !self.is_conventional() || name != crate::FLAG_TRAILER {
            return line;
        }
        textwrap::fill(&line, textwrap::Options::new(CONVENTIONAL_WIDTH).subsequent_indent(" "))
    }
}

/// The text as Conventional Commits words it: with no capital at the start, and no full stop at the
/// end.
fn as_description(text: &str) -> String {
    let text = text.trim_end_matches('.');
    let (first_word, rest) = text.split_at(text.find(' ').unwrap_or(text.len()));
    format!("{}{rest}", first_word.to_lowercase())
}

#[cfg(test)]
mod tests {
    use relay_config::{Config, Variables};

    use super::*;

    fn messages(settings: &str) -> Messages {
        let config =
            Config::parse(&format!("messages: {settings}"), &Variables::default()).unwrap();
        let signed_off_by = config.rules.messages.sign_off.then(|| "Ada <ada@example.com>".into());
        Messages { settings: config.rules.messages, signed_off_by }
    }

    fn brief() -> BriefId {
        BriefId::parse("7").unwrap()
    }

    #[test]
    fn with_no_settings_the_messages_are_plain() {
        let plain = Messages::default();
        assert_eq!(
            plain.published(&brief(), "Add [skip ci]"),
            "Add (skip ci) (brief 7)\n\nRelay-Brief: #7\n"
        );
        assert_eq!(
            plain.revert(&brief(), "Add it", "Why.", &[]),
            "Revert: Add it (brief 7)\n\nWhy.\n"
        );
        assert_eq!(
            plain.paperwork(&["one".into(), "two".into()]),
            "relay: one [skip ci]\n\n- two\n"
        );
        assert_eq!(plain.housekeeping("Merge main", &[]), "Merge main\n");
    }

    #[test]
    fn a_conventional_subject_keeps_the_titles_type_or_infers_one() {
        let conventional = messages("{style: conventional}");
        for (title, subject) in [
            ("Add a footer.", "feat: add a footer (brief 7)"),
            ("Fix the README", "fix: fix the README (brief 7)"),
            ("Perf(ui)!: Draw less", "perf(ui)!: draw less (brief 7)"),
            ("Note: {brief} stays text", "feat: note: {brief} stays text (brief 7)"),
        ] {
            assert_eq!(conventional.change_subject(&brief(), title), subject);
        }
        assert_eq!(conventional.revert(&brief(), "fix: It", "", &[]), "revert: it (brief 7)\n");
        assert_eq!(conventional.housekeeping("Merge main", &[]), "chore: merge main\n");
    }

    #[test]
    fn no_conventional_line_is_too_long_and_a_folded_flag_reads_back_whole() {
        let conventional = messages("{style: conventional, sign_off: true}");
        let long = "many words ".repeat(30).trim().to_owned();
        let change = conventional.change(&brief(), &long, &[(crate::FLAG_TRAILER, long.clone())]);
        for message in [&change, &conventional.paperwork(&[long.clone(), long.clone()])] {
            assert!(message.lines().all(|line| line.chars().count() <= 100), "{message}");
            assert!(message.ends_with("\nSigned-off-by: Ada <ada@example.com>\n"), "{message}");
        }
        let commit =
            relay_git::Commit { id: String::new(), parents: Vec::new(), time: 0, message: change };
        assert_eq!(commit.unfolded_trailers(crate::FLAG_TRAILER), [long]);
    }

    #[test]
    fn the_owners_patterns_replace_the_usual_ones() {
        let own = messages(
            r#"{change: "APP-{brief} {title}", revert: "APP-{brief} Undo", paperwork: "APP-0 {summary}"}"#,
        );
        assert_eq!(own.change_subject(&brief(), "Add it"), "APP-7 Add it");
        assert_eq!(own.revert(&brief(), "Add it", "", &[]), "APP-7 Undo\n");
        assert_eq!(
            own.paperwork(&["queue it".into()]),
            "APP-0 queue it [skip ci]\n\nRelay-Paperwork: yes\n"
        );
        assert_eq!(own.housekeeping("Merge main", &[]), "APP-0 Merge main\n");
    }
}
