//! Reads JUnit XML, as the many runners write it.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use serde::{Deserialize, Serialize};

/// What became of each test in one run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestReport {
    pub cases: Vec<TestCase>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCase {
    /// With its class or its suites before it. Two tests may have the same.
    pub name: String,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Passed,
    Failed,
    Skipped,
}

impl TestReport {
    /// The error says what is wrong with the text.
    pub fn parse(xml: &str) -> Result<Self, String> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let mut cases: Vec<TestCase> = Vec::new();
        // The name of each open element, with the name of the suite if it is one.
        let mut open: Vec<(String, Option<String>)> = Vec::new();
        let mut has_suite = false;
        loop {
            match reader.read_event().map_err(|error| format!("it is not valid XML: {error}"))? {
                Event::Start(element) => {
                    let tag = element.local_name().as_ref().to_owned();
                    let is_in_case = open.last().is_some_and(|(tag, _)| tag == "testcase");
                    match (tag.as_str(), cases.last_mut().filter(|_| is_in_case)) {
                        ("testcase", _) => {
                            let suites = open.iter().filter_map(|(_, suite)| suite.as_deref());
                            cases.push(TestCase::new(&element, suites.collect()));
                        }
                        ("failure" | "error", Some(case)) if case.outcome == Outcome::Passed => {
                            case.outcome = Outcome::Failed;
                        }
                        ("skipped", Some(case)) => case.outcome = Outcome::Skipped,
                        _ => has_suite |= tag.starts_with("testsuite"),
                    }
                    let suite = attribute(&element, "name").filter(|_| tag == "testsuite");
                    open.push((tag, suite));
                }
                Event::End(_) => drop(open.pop()),
                Event::Eof if !open.is_empty() => return Err("it is cut short".into()),
                Event::Eof if !has_suite => return Err("it has no `testsuite`".into()),
                Event::Eof => return Ok(Self { cases }),
                _ => {}
            }
        }
    }

    /// The names of the tests that ended in this way.
    pub fn names(&self, outcome: Outcome) -> impl Iterator<Item = &str> {
        self.cases.iter().filter(move |case| case.outcome == outcome).map(|case| &*case.name)
    }

    /// How many tests passed or failed.
    pub fn ran(&self) -> usize {
        self.cases.len() - self.names(Outcome::Skipped).count()
    }
}

impl TestCase {
    fn new(element: &BytesStart, suites: Vec<&str>) -> Self {
        let own = attribute(element, "name").unwrap_or_default();
        // `node:test` gives every test the class `test`, and its groups as suites.
        let class = attribute(element, "classname").filter(|class| class != "test");
        let prefix = class.unwrap_or_else(|| suites.join(" "));
        let name = if own.starts_with(&prefix) { own } else { format!("{prefix} {own}") };
        Self { name, outcome: Outcome::Passed }
    }
}

/// The value of an attribute on one line, unless it is missing or blank.
fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let attribute = element.try_get_attribute(name).ok()??;
    let value = quick_xml::escape::unescape(&attribute.value).unwrap_or(attribute.value.clone());
    let words: Vec<&str> = value.split_whitespace().collect();
    (!words.is_empty()).then(|| words.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runners_report_gives_names_and_outcomes() {
        let xml = "\u{feff}<?xml version='1.0'?>\r\n<testsuites><testsuite name='cart'>\
            <testcase classname='tests.test_a' name='test_b[1&lt;2]'/>\
            <testcase classname=' adds one' name=' adds one'><failure>no</failure></testcase>\
            <testcase classname='test' name='totals'><skipped/><failure/></testcase>\
            <testcase classname='' name='cart loads'><error/></testcase>\
            <testcase classname='a' name='flaky'><flakyFailure/><system-out><![CDATA[<error/>]]></system-out></testcase>\
            </testsuite><error/></testsuites>";
        let report = TestReport::parse(xml).unwrap();
        let names = |outcome| report.names(outcome).collect::<Vec<_>>();
        assert_eq!(names(Outcome::Passed), ["tests.test_a test_b[1<2]", "a flaky"]);
        assert_eq!(names(Outcome::Failed), ["adds one", "cart loads"]);
        assert_eq!(names(Outcome::Skipped), ["cart totals"]);
        assert_eq!(report.ran(), 4);
    }

    #[test]
    fn what_is_no_whole_report_is_refused_with_the_cause() {
        let error = |xml| TestReport::parse(xml).unwrap_err();
        assert_eq!(error("<testsuite><testcase name='a'/>"), "it is cut short");
        assert_eq!(error("<coverage/>"), "it has no `testsuite`");
        assert_eq!(error(""), "it has no `testsuite`");
        assert!(error("<testsuite></a>").starts_with("it is not valid XML"));
        assert_eq!(TestReport::parse("<testsuites/>"), Ok(TestReport::default()));
    }
}
