//! The rules and variables of a Makefile or justfile.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

/// All that one file defines.
#[derive(Default)]
pub struct Recipes {
    rules: Vec<Rule>,
    variables: Vec<(String, String)>,
    /// The files that it includes.
    pub includes: Vec<String>,
}

/// The lines that make some targets.
#[derive(Default)]
pub struct Rule {
    targets: Vec<String>,
    pub prerequisites: Vec<String>,
    pub commands: Vec<String>,
}

static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$[({]([\w.]+)[)}]|\{\{ *(\w+) *\}\}"));

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Makefile,
    Justfile,
}

impl Recipes {
    /// Adds the definitions in `text`.
    pub fn read(&mut self, text: &str, format: Format) {
        let is_just = format == Format::Justfile;
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"^(?:(?:export|override|set) +)?([\w.-]+)\s*[:?+!]*=\s*(.*)")
        });
        for line in
            text.trim_start_matches('\u{feff}').replace('\r', "").replace("\\\n", " ").lines()
        {
            let words = |text: &str| Vec::from_iter(text.split_whitespace().map(str::to_owned));
            let bare = line.split('#').next().unwrap_or_default().trim();
            if bare.is_empty() {
                continue;
            } else if line.starts_with('\t') || is_just && line.starts_with(' ') {
                self.rules
                    .last_mut()
                    .into_iter()
                    .for_each(|rule| rule.commands.push(line.trim().to_owned()));
            } else if let Some(found) = VARIABLE.captures(bare) {
                self.variables.push((found[1].to_owned(), found[2].to_owned()));
            } else if let Some(("include" | "-include" | "import", files)) = bare.split_once(' ') {
                self.includes.extend(words(&files.replace(['\'', '"'], "")));
            } else if let Some((head, rest)) = bare.split_once(':') {
                let (needs, command) =
                    rest.trim_start_matches(':').split_once(';').unwrap_or((rest, ""));
                let mut targets = words(head.trim_start_matches('@'));
                let mut commands =
                    Vec::from_iter(Some(command.trim().to_owned()).filter(|text| !text.is_empty()));
                if is_just && targets.len() > 1 {
                    // Parameters have defaults, which are as much a part of the recipe as its
                    // lines.
                    commands.push(format!("# {}", targets.split_off(1).join(" ")));
                }
                self.rules.push(Rule { targets, prerequisites: words(needs), commands });
            }
        }
    }

    /// The target that is made when none is named.
    pub fn first(&self) -> Option<String> {
        let first = || {
            self.rules
                .iter()
                .flat_map(|rule| &rule.targets)
                .find(|name| !name.starts_with('.'))
                .cloned()
        };
        Some(self.value(".DEFAULT_GOAL")).filter(|goal| !goal.is_empty()).or_else(first)
    }

    /// All the rules for `target`, as one.
    pub fn rule(&self, target: &str) -> Option<Rule> {
        let mut whole = None::<Rule>;
        for rule in self.rules.iter().filter(|rule| rule.targets.iter().any(|name| name == target))
        {
            let whole = whole.get_or_insert_default();
            whole.prerequisites.extend(rule.prerequisites.iter().cloned());
            whole.commands.extend(rule.commands.iter().cloned());
        }
        whole
    }

    /// All that is assigned to a variable.
    pub fn value(&self, name: &str) -> String {
        let values = self.variables.iter().filter(|(each, _)| each == name);
        values.map(|(_, value)| value.as_str()).collect::<Vec<_>>().join(" ")
    }

    /// The variables that `text` uses, and those that they use.
    pub fn used_by(&self, text: &str) -> Vec<String> {
        let mut names = Vec::<String>::new();
        let mut texts = vec![text.to_owned()];
        while let Some(text) = texts.pop() {
            for name in
                REFERENCE.captures_iter(&text).filter_map(|found| found.get(1).or(found.get(2)))
            {
                if !names.iter().any(|known| known == name.as_str()) {
                    names.push(name.as_str().to_owned());
                    texts.push(self.value(name.as_str()));
                }
            }
        }
        names
    }

    /// `command` as the shell gets it, but for variables inside variables.
    pub fn expand(&self, command: &str) -> String {
        let value = |found: &regex::Captures| match found
            .get(1)
            .or(found.get(2))
            .map_or("", |name| name.as_str())
        {
            "MAKE" => "make".to_owned(),
            name => self.value(name),
        };
        REFERENCE.replace_all(command.trim_start_matches(['@', '-', '+']), value).into_owned()
    }
}
