//! Specialists, and the rules that lead a brief to one.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::Result;
use globset::Glob;
use relay_config::{Provider, Rule};
use relay_project::Project;
use relay_protocol::{Brief, slug};

macro_rules! shipped {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("specialists/", $name, ".md")))),*] };
}

const SHIPPED: [(&str, &str); 8] = shipped!(
    "code-reviewer",
    "data-engineer",
    "debugger",
    "devops-engineer",
    "frontend-engineer",
    "ml-analyst",
    "security-reviewer",
    "test-engineer"
);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Specialist {
    pub model: Option<String>,
    pub instructions: String,
}

/// The rules, and each specialist that they or some briefs name.
#[derive(Clone, Debug, Default)]
pub struct Roster {
    rules: Vec<Rule>,
    known: BTreeMap<String, Specialist>,
    /// Why a specialist's file cannot be read, by its name.
    unreadable: BTreeMap<String, String>,
}

/// Who builds a brief, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub name: String,
    pub specialist: Specialist,
    pub why: String,
}

impl Specialist {
    /// The project's own file of this name, or else the shipped one.
    pub fn read(project: &Project, name: &str) -> Result<Option<Self>> {
        let name = slug(name);
        let own = project.owners_file(&format!(".claude/agents/{name}.md"))?;
        let shipped = SHIPPED.iter().find(|(known, _)| *known == name).map(|(_, text)| *text);
        // These files name Claude's models.
        let is_claude = project.config.agent.provider == Provider::Claude;
        let found = own.as_deref().or(shipped).map(Self::parse);
        Ok(found.map(|found| Self { model: found.model.filter(|_| is_claude), ..found }))
    }

    /// Claude Code's own descriptions are often not valid YAML, so the front matter is read by the
    /// line.
    fn parse(text: &str) -> Self {
        let lines: Vec<&str> = text.trim_start().lines().map(str::trim_end).collect();
        let end =
            lines.iter().skip(1).position(|line| *line == "---").filter(|_| lines[0] == "---");
        let (matter, body) = lines.split_at(end.map_or(0, |end| end + 2));
        let model =
            matter.iter().find_map(|line| line.strip_prefix("model:")?.split_whitespace().next());
        let model = model.map(|model| model.trim_matches(['"', '\'']));
        let model =
            model.filter(|model| *model != "inherit" && model.starts_with(char::is_alphanumeric));
        Self { model: model.map(Into::into), instructions: body.join("\n").trim().into() }
    }
}

impl Roster {
    pub fn read<'a>(
        project: &Project,
        briefs: impl IntoIterator<Item = &'a Brief>,
    ) -> Result<Self> {
        let mut roster =
            Self { rules: project.config.routine.specialists.clone(), ..Self::default() };
        let mut names: BTreeSet<String> =
            roster.rules.iter().map(|rule| slug(&rule.name)).collect();
        names.extend(briefs.into_iter().filter_map(|brief| brief.specialist.as_deref().map(slug)));
        for name in names {
            match Specialist::read(project, &name) {
                Ok(specialist) => {
                    roster.known.extend(specialist.map(|specialist| (name, specialist)))
                }
                Err(error) => drop(roster.unreadable.insert(name, format!("{error:#}"))),
            }
        }
        Ok(roster)
    }

    /// Why the file of the brief's specialist cannot be read, if it cannot. Such a brief must not
    /// be built without it.
    pub fn fault(&self, brief: &Brief) -> Option<&str> {
        self.unreadable.first_key_value()?;
        self.unreadable.get(&self.choose(brief)?.name).map(String::as_str)
    }

    /// The brief's own choice; else the first rule with one of its labels, else of its paths, else
    /// of its words.
    pub fn choose(&self, brief: &Brief) -> Option<Route> {
        let named =
            brief.specialist.as_ref().map(|name| (slug(name), "the brief names it".to_owned()));
        let (name, mut why) = named.or_else(|| self.by_rule(brief))?;
        let rule = self.rules.iter().find(|rule| slug(&rule.name) == name);
        let mut specialist = self.known.get(&name).cloned().unwrap_or_default();
        specialist.model = rule.and_then(|rule| rule.model.clone()).or(specialist.model);
        if specialist.instructions.is_empty() {
            why += &format!("; .claude/agents/{name}.md gives it no instructions");
        }
        Some(Route { name, specialist, why })
    }

    fn by_rule(&self, brief: &Brief) -> Option<(String, String)> {
        self.rules.first()?;
        let text = brief.text();
        let labels: Vec<&str> = text
            .lines()
            .filter_map(|line| line.strip_prefix("Labels:"))
            .flat_map(|line| line.split(','))
            .collect();
        let tokens = text.split(|c: char| c.is_whitespace() || "`'\"(),:;".contains(c));
        let paths: Vec<&str> =
            tokens.map(|token| token.trim_end_matches('.').trim_start_matches("./")).collect();
        let spaced = |text: &str| {
            let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
            format!(" {} ", words.collect::<Vec<_>>().join(" ").to_lowercase())
        };
        let words = spaced(&text);
        let first = |kind: &str, of: fn(&Rule) -> &Vec<String>, fits: &dyn Fn(&str) -> bool| {
            let found = (1..)
                .zip(&self.rules)
                .find_map(|(at, rule)| Some((at, rule, of(rule).iter().find(|it| fits(it))?)));
            found.map(|(at, rule, it)| {
                (slug(&rule.name), format!("rule {at}, by the {kind} {it:?}"))
            })
        };
        let is_named = |glob: &str| {
            Glob::new(glob)
                .map(|glob| glob.compile_matcher())
                .is_ok_and(|glob| paths.iter().any(|path| glob.is_match(path)))
        };
        first("label", |rule| &rule.labels, &|label| {
            labels.iter().any(|own| own.trim().eq_ignore_ascii_case(label))
        })
        .or_else(|| first("path", |rule| &rule.paths, &is_named))
        .or_else(|| first("word", |rule| &rule.words, &|word| words.contains(&spaced(word))))
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name, self.why)
    }
}
