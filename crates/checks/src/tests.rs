use super::*;

const EXAMPLE: &str = r##"- name: the bar opens the list
  page: /news
  viewports: [phone]          # phone 390x844
  steps:
    - tap: "#changes-bar"
    - visible: "#changes"
    - text: {in: "#changes", has: Upcoming}
"##;

fn with_step(step: &str) -> Result<Vec<Check>, Problem> {
    parse(&format!("- name: a\n  steps:\n    - {step}\n    - visible: p\n"))
}

#[track_caller]
fn refused(result: Result<Vec<Check>, Problem>, line: usize, cause: &str) {
    let problem = result.unwrap_err();
    assert!(problem.line == line && problem.cause.contains(cause), "{problem}");
}

#[test]
fn reads_a_block_however_it_was_saved() {
    let steps = vec![
        Step::Tap("#changes-bar".into()),
        Step::Visible("#changes".into()),
        Step::Text { within: "#changes".into(), has: "Upcoming".into() },
    ];
    let name = "the bar opens the list".into();
    let page = "/news".into();
    let expected =
        Ok(vec![Check { name, page, viewports: vec![Viewport::Phone], steps, regression: false }]);
    assert_eq!(parse(EXAMPLE), expected);
    assert_eq!(parse(&format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n"))), expected);
}

#[test]
fn fills_in_defaults_and_follows_aliases() {
    let checks =
        parse("- {name: a, steps: &s [tap: b]}\n- {name: b, steps: *s, Regression: yes}").unwrap();
    assert_eq!((checks[0].page.as_str(), &checks[0].viewports[..]), ("/", &Viewport::ALL[..]));
    assert_eq!((checks[0].regression, checks[1].regression), (false, true));
    assert_eq!(checks[0].steps, checks[1].steps);
}

#[test]
fn reads_the_natural_forms_of_each_step() {
    for (written, read) in [
        ("click: a.more", "tap a.more"),
        ("text: 1.50", "text in body has \"1.50\""),
        ("type: {in: input, text: 007}", "type \"007\" into input"),
        ("type: {into: input, text: ''}", "type \"\" into input"),
        ("press: {key: esc}", "press esc"),
        ("scroll: footer", "scroll to footer"),
        ("scroll: 400px", "scroll by 400 px"),
        ("scroll: {by: -50}", "scroll by -50 px"),
        ("scroll: {to: bottom}", "scroll to the bottom"),
        ("hidden: nav # closed at first", "hidden nav"),
        ("count: {in: li, equals: 3}", "count of li is 3"),
        ("count: {of: li, at-least: 1}", "count of li is at least 1"),
        ("count: {of: li, at_least: 1, at_most: 4}", "count of li is 1 to 4"),
        ("url: about.html", "url is /about.html"),
        ("url: '#top'", "url has \"#top\""),
        ("url: {has: q=1}", "url has \"q=1\""),
    ] {
        assert_eq!(with_step(written).unwrap()[0].steps[0].to_string(), read);
    }
    let chord = Step::Press(Key { name: "Ctrl+K".into(), codes: vec!['\u{e009}', 'k'] });
    assert_eq!(with_step("press: Ctrl+K").unwrap()[0].steps[0], chord);
}

#[test]
fn names_what_is_wrong_with_a_step() {
    for (written, cause) in [
        ("visble: a", "nearest is `visible`"),
        ("text: {in: a, hass: b}", "nearest is `has`"),
        ("press: Entr", "nearest is `Enter`"),
        ("tap: #menu", "in quotes"),
        ("tap: nav #menu", "starts a comment"),
        ("tap: [data-open]", "in quotes"),
        ("text: {in: a, has: ''}", "`has` is empty"),
        ("type: hello", "into: SELECTOR"),
        ("count: {of: li}", "is: 3"),
        ("count: {of: li, is: many}", "whole number"),
        ("count: {of: li, at_least: 2, at_most: 1}", "no count can pass"),
        ("{tap: a, visible: b}", "one key"),
    ] {
        refused(with_step(written), 3, cause);
    }
}

#[test]
fn names_what_is_wrong_with_a_block() {
    for empty in ["", "# later\n", "[]"] {
        refused(parse(empty), 1, "no checks");
    }
    refused(parse(&EXAMPLE.repeat(2)), 8, "a second check is named");
    refused(parse(&EXAMPLE.replace("page", "pgae")), 2, "nearest is `page`");
    refused(parse(&EXAMPLE.replace("[phone]", "[fone]")), 3, "nearest is `phone`");
    refused(parse(&EXAMPLE.replace("[phone]", "[]")), 3, "`viewports` is empty");
    refused(parse(&format!("{EXAMPLE}  page: /\n")), 8, "given twice");
    refused(parse(&format!("{EXAMPLE}---\n{EXAMPLE}")), 9, "second YAML document");
    refused(parse("- name: a\n"), 1, "no `steps`");
    refused(parse("- steps: [tap: a]\n"), 1, "no `name`");
    refused(parse("- name: a\n  steps: \"open\n"), 2, "not YAML");
    refused(parse(&format!("{}{}", "[".repeat(20), "]".repeat(20))), 1, "nested too deeply");
    let doubling =
        (1..40).map(|n| format!("&a{n} [*a{0}, *a{0}]", n - 1)).collect::<Vec<_>>().join(", ");
    refused(parse(&format!("[&a0 x, {doubling}]")), 1, "more than 1 MB");
}

#[test]
fn a_page_stays_on_the_served_site() {
    for page in [
        "https://example.com/",
        "//example.com",
        "/\\example.com",
        "/\t/example.com",
        "javascript:x",
    ] {
        assert!(page_path(page).unwrap_err().contains("not a path on the served site"), "{page}");
    }
    assert_eq!(page_path("docs/a.html?at=12:30").unwrap(), "/docs/a.html?at=12:30");
    assert_eq!(page_path(".//example.com").unwrap(), "/example.com");
    refused(parse(&EXAMPLE.replace("/news", "http://example.com")), 2, "not a path");
}

#[test]
fn unicode_spaces_are_spaces_except_in_quotes() {
    assert_eq!(parse(&EXAMPLE.replace(' ', "\u{a0}")), parse(EXAMPLE));
    let written = "a:\u{a0}['é\u{a0}€',\u{202f}\"1\u{a0}2\"]\u{3000}#\u{a0}it's";
    assert_eq!(plain_yaml_spaces(written), "a: ['é\u{a0}€', \"1\u{a0}2\"] # it's");
}
