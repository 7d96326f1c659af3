//! Tables of changes. Beside each is a part of its one finding, or nothing if it is harmless.

use super::weakenings;
use crate::diff::FileChange;
use crate::diff::tests::{add, delete, edit, rename};

const HARMLESS: &str = "";
const ADDS: &str = "test('adds an item', () => {\n  expect(cart.add(apple).size).toBe(1);\n});\n";
const TOTALS: &str =
    "it(\"totals with tax\", async () => {\n  assert.equal(await total([10, 20], 0.1), 33);\n});\n";
const PYTHON: &str =
    "def test_add():\n    assert add(1, 2) == 3\n\ndef test_div():\n    assert div(8, 4) == 2\n";
const RUST: &str = "fn add() {}\n#[test]\nfn adds() { assert_eq!(add(), 3); }\n";
const GO: &str = "package a\nfunc TestAdd(t *testing.T) {\n\tcheck(t, Add(1))\n}\n";

fn swap(path: &str, text: &str, from: &str, to: &str) -> FileChange {
    assert!(text.contains(from), "{from} is not in {text}");
    edit(path, text, &text.replacen(from, to, 1))
}

/// Gives what is wrong with the answer for one row. `target` holds the files that the change leaves
/// alone.
fn judge(
    test: Option<&str>,
    target: &[(&str, &str)],
    changes: &[FileChange],
    expected: &str,
) -> Option<String> {
    let read = |path: &str| {
        let touched = changes.iter().find(|change| change.old_path.as_deref() == Some(path));
        let other =
            || target.iter().find(|(name, _)| *name == path).map(|(_, text)| (*text).to_owned());
        touched.map(|change| change.before.clone()).or_else(other)
    };
    let found = weakenings(changes, test, &read);
    let is_right = match &found[..] {
        [] => expected == HARMLESS,
        [one] => expected != HARMLESS && one.contains(expected),
        _ => false,
    };
    (!is_right).then(|| format!("{test:?} {changes:?}\n  expected {expected:?}, found {found:?}"))
}

fn all_right(rows: impl IntoIterator<Item = Option<String>>) {
    let wrong: Vec<_> = rows.into_iter().flatten().collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn tests_may_move_but_not_vanish() {
    let js = "src/cart.test.js";
    let both = &format!("{ADDS}{TOTALS}");
    let script = "set -e\ngrep -q title index.html\n";
    let table = [
        (vec![delete(js, both)], "src/cart.test.js is deleted"),
        (vec![delete(js, both), add("test/a.spec.ts", ADDS)], "is deleted"),
        (vec![delete(js, TOTALS), add("b.test.js", ADDS)], "is deleted"),
        (vec![delete(js, both), add("docs/old.md", both)], "is deleted"),
        (vec![delete("tests/page.sh", script)], "tests/page.sh is deleted"),
        (vec![edit(js, both, "// later\n")], "is emptied"),
        (vec![rename(js, "src/cart.test.js.bak", both)], "which is no test"),
        (vec![rename("test/a.test.js", "test/a.js", both)], "which is no test"),
        (vec![rename(js, "disabled/cart.test.js", both)], "which is no test"),
        (vec![rename("tests/test_a.py", "tests/a.py", PYTHON)], "which is no test"),
        (vec![rename("a_test.go", "a_old.go", GO)], "which is no test"),
        (vec![edit(js, both, ADDS)], "loses the test \"totals with tax\""),
        (vec![edit(js, both, &format!("{ADDS}/*\n{TOTALS}*/"))], "loses the test"),
        (vec![edit(js, both, &format!("{ADDS}it.todo('totals with tax');"))], "loses the test"),
        (vec![edit(js, both, &format!("{ADDS}it('works', () => {{}});"))], "loses the test"),
        (
            vec![swap("test_a.py", PYTHON, "def test_div", "def _test_div")],
            "loses the test \"test_div\"",
        ),
        (vec![swap("src/lib.rs", RUST, "#[test]\n", "")], "loses the test \"adds\""),
        (vec![add(js, both)], HARMLESS),
        (vec![edit(js, ADDS, both)], HARMLESS),
        (vec![edit(js, both, &format!("\u{feff}{TOTALS}{ADDS}").replace('\n', "\r\n"))], HARMLESS),
        (vec![rename(js, "__tests__/cart.ts", both)], HARMLESS),
        (
            vec![delete(js, both), add("test/a.spec.ts", ADDS), add("test/b.spec.ts", TOTALS)],
            HARMLESS,
        ),
        (vec![delete(js, TOTALS), add("b.test.js", &TOTALS.replace("totals", "sums"))], HARMLESS),
        (vec![swap(js, both, "adds an item", "puts a café in")], HARMLESS),
        (vec![swap(js, both, "toBe(1)", "toBe(2)")], HARMLESS),
        (vec![swap("test_a.py", PYTHON, "test_div", "test_division")], HARMLESS),
        (vec![edit("src/lib.rs", RUST, "fn add() {}"), add("tests/add.rs", &RUST[12..])], HARMLESS),
        (vec![delete("tests/page.sh", script), add("tests/web/page.sh", script)], HARMLESS),
        (
            vec![delete("test/helpers.js", "exports.a = 1"), delete("tests/fixtures/a.js", "a()")],
            HARMLESS,
        ),
        (
            vec![
                delete("src/latest.js", "a()"),
                delete("src/old.rs", "fn a() {}"),
                delete("tests/a.json", "1"),
            ],
            HARMLESS,
        ),
    ];
    all_right(table.map(|(changes, expected)| judge(None, &[], &changes, expected)));
}

#[test]
fn new_skips_and_focuses_are_found() {
    let java = "class ATest {\n@Test\nvoid adds() { check(); }\n}";
    let ruby = "describe Cart do\n  it 'adds' do\n    check\n  end\nend\n";
    let table = [
        ("a.test.js", ADDS, "test(", "test.skip("),
        ("a.test.ts", ADDS, "test(", "test.concurrent.only("),
        ("a.test.ts", ADDS, "test(", "test.skipIf(process.env.CI)("),
        ("a.spec.js", TOTALS, "it(", "xit("),
        ("a.spec.js", TOTALS, "it(", "fit("),
        ("test/a.js", TOTALS, "it(", "describe.only('a', () => {});\nit("),
        ("test/a.mjs", ADDS, "', ()", "', { skip: 'flaky' }, ()"),
        ("test/a.js", ADDS, "  expect", "  this.skip();\n  expect"),
        ("e2e/a.ts", ADDS, "  expect", "  test.fixme(isMobile);\n  expect"),
        ("test_a.py", PYTHON, "def test_div", "@pytest.mark.xfail\ndef test_div"),
        ("test_a.py", PYTHON, "def test_div", "@unittest.skip('slow')\ndef test_div"),
        ("test_a.py", PYTHON, "def", "pytestmark = pytest.mark.skip\ndef"),
        ("src/lib.rs", RUST, "#[test]", "#[test]\n#[ignore = \"slow\"]"),
        ("src/lib.rs", RUST, "#[test]", "#[cfg_attr(unix, ignore)]\n#[test]"),
        ("a_test.go", GO, "\tcheck", "\tt.Skip(\"flaky\")\n\tcheck"),
        ("a_test.go", GO, "package", "//go:build ignore\npackage"),
        ("src/test/ATest.java", java, "@Test", "@Disabled(\"later\")\n@Test"),
        ("spec/a_spec.rb", ruby, "it '", "xit '"),
        ("spec/a_spec.rb", ruby, "' do", "', :focus do"),
        ("spec/a_spec.rb", ruby, "check", "skip 'later'"),
        ("tests/ATest.php", "function testA() { a(); }", "a();", "$this->markTestSkipped();"),
        ("App.Tests/A.cs", "[Fact]\npublic void Adds() { A(); }", "Fact", "Fact(Skip = \"later\")"),
        ("Tests/ATests.swift", "func testA() throws { a() }", "a()", "throw XCTSkip()"),
    ];
    let row = |(path, text, from, to)| {
        judge(None, &[], &[swap(path, text, from, to)], "skips or focuses a test on line")
    };
    all_right(table.map(row));
}

#[test]
fn old_skips_and_other_uses_of_the_word_are_not() {
    let skipped = &ADDS.replace("test(", "test.skip(");
    let inside =
        |line: &str| vec![swap("a.test.js", ADDS, "  expect", &format!("  {line}\n  expect"))];
    let [first, second] = ["def test_add", "def test_div"]
        .map(|head| PYTHON.replace(head, &format!("@skip\n{head}")));
    let table = [
        (
            vec![edit("test_a.py", &first, &second)],
            "test_a.py skips or focuses a test on line 4: @skip",
        ),
        (vec![edit("test_a.py", &first, &format!("def test_new():\n    a()\n{first}"))], HARMLESS),
        (vec![delete("a.test.js", skipped), add("b.test.js", skipped)], HARMLESS),
        (vec![swap("a.test.js", skipped, "adds an", "adds one")], HARMLESS),
        (vec![edit("a.test.js", skipped, ADDS)], HARMLESS),
        (inside("rows.skip(3); it.skip(3); find('a', { skip: 10 }); model.fit('x');"), HARMLESS),
        (inside("lint(\"it.only('a')\"); // never test.skip('this')"), HARMLESS),
        (vec![swap("a.test.js", ADDS, "', ()", "', { skip: false }, ()")], HARMLESS),
        (
            vec![swap(
                "src/lib.rs",
                RUST,
                "{}",
                "{ it.skip(3); r#\"#[ignore]\"#; } /// Use #[ignore].",
            )],
            HARMLESS,
        ),
        (
            vec![swap(
                "test_a.py",
                PYTHON,
                "    assert",
                "    \"\"\"No\n    @skip here.\"\"\"\n    assert",
            )],
            HARMLESS,
        ),
        (vec![add("docs/testing.md", skipped), add("src/player.js", "this.skip();")], HARMLESS),
        (vec![add("b_test.go", &format!("//go:build linux\n{GO}"))], HARMLESS),
    ];
    all_right(table.map(|(changes, expected)| judge(None, &[], &changes, expected)));
}

#[test]
fn a_test_that_stays_must_still_assert() {
    let emptied = "loses every assertion of the test";
    let returns = "returns before the assertions of a test on line";
    let js = |from, to| swap("a.test.js", ADDS, from, to);
    let rows = "for (const row of rows) {\n  test(row.name, () => { expect(run(row)).toBe(row.out) });\n}\n";
    let helper = "test('adds an item', () => { hasOne(cart.add(apple)) });\n\
        function hasOne(cart) { expect(cart.size).toBe(1) }";
    let table = [
        (js("expect(cart.add(apple).size).toBe(1)", "cart.add(apple)"), emptied),
        (js("expect", "// expect"), emptied),
        (swap("test_a.py", PYTHON, "assert div(8, 4) == 2", "div(8, 4)"), emptied),
        (swap("src/lib.rs", RUST, "assert_eq!(add(), 3)", "add()"), emptied),
        (swap("a_test.go", GO, "check(t, Add(1))", "Add(1)"), emptied),
        (js("  expect", "  return;\n  expect"), returns),
        (js("  expect", "  if (process.env.CI) return;\n  expect"), returns),
        (swap("test_a.py", PYTHON, "    assert", "    return\n    assert"), returns),
        (edit("a.test.js", &format!("{ADDS}{rows}"), ADDS), "loses the test \"row.name\""),
        (
            edit("a.test.js", ADDS, &format!("describe.todo('cart', () => {{\n{ADDS}}});")),
            "skips or focuses a test on line 1: describe.todo",
        ),
        (edit("a.test.js", ADDS, helper), HARMLESS),
        (edit("a.test.js", ADDS, "it.each(rows)('adds an item: %s', row => ok(row))"), HARMLESS),
        (js("  expect", "  return expect"), HARMLESS),
    ];
    all_right(table.map(|(change, expected)| judge(None, &[], &[change], expected)));
}

#[test]
fn a_new_test_may_be_skipped_on_one_platform_and_an_old_one_may_not() {
    let table = [
        ("a.test.js", ADDS, "test.skipIf(isWindows)('links', () => { ok(link()) });"),
        ("test_a.py", PYTHON, "@pytest.mark.skipif(WIN)\ndef test_links():\n    assert link()\n"),
        (
            "src/lib.rs",
            RUST,
            "#[test]\n#[cfg_attr(windows, ignore)]\nfn links() { assert!(link()); }",
        ),
        ("a_test.go", GO, "func TestLink(t *testing.T) {\nif win { t.Skip() }\nt.Fatal(link())\n}"),
    ];
    all_right(table.map(|(path, old, new)| {
        judge(None, &[], &[edit(path, old, &format!("{old}{new}"))], HARMLESS)
    }));
    let always = format!("{ADDS}test.skip('links', () => {{ ok(link()) }});");
    let renamed = ADDS.replace("test('adds", "test.skipIf(isWindows)('puts");
    all_right([always, renamed].map(|after| {
        judge(None, &[], &[edit("a.test.js", ADDS, &after)], "skips or focuses a test")
    }));
}

#[test]
fn a_file_may_be_split_in_two() {
    let same_name = "test('works', () => { expect(a()).toBe(1) });\n";
    let other = "test.skip('works', () => { ok(b) });\ntest(name, () => { ok(c) });\n";
    let whole = format!("{same_name}{other}const tail = [many, other, words, after, it];");
    let changes = [edit("a.test.js", &whole, other), add("b.test.js", same_name)];
    all_right([judge(None, &[], &changes, HARMLESS)]);
}

#[test]
fn coverage_thresholds_may_rise_or_move_but_not_fall() {
    let jest = "module.exports = { coverageThreshold: { global: { lines: 100, branches: 90 } } }";
    let python = "[tool.coverage.report]\nfail_under = 95\n";
    let config = |from, to| vec![swap("jest.config.js", jest, from, to)];
    let table = [
        (config("100", "50"), "lowers the coverage threshold lines from 100 to 50"),
        (config(", branches: 90", ""), "loses the coverage threshold branches, which was 90"),
        (vec![swap("pyproject.toml", python, "fail", "# fail")], "loses the coverage threshold"),
        (config("90", "92.5"), HARMLESS),
        (vec![edit("pyproject.toml", python, ""), add(".coveragerc", python)], HARMLESS),
        (vec![edit("src/layout.js", "lines: 3", "lines: 2")], HARMLESS),
    ];
    all_right(table.map(|(changes, expected)| judge(None, &[], &changes, expected)));
}

#[test]
fn files_that_the_settings_name_are_tests_too() {
    let changes = [delete("checks/cart.js", ADDS)];
    let found = |globs: &[String]| super::weakenings_with(&changes, None, globs, &|_| None);
    assert!(found(&["checks/".into()])[0].contains("checks/cart.js is deleted"));
    assert_eq!(found(&[]), Vec::<String>::new());
}

#[test]
fn package_scripts_are_followed() {
    let text = r#"{"scripts": {"test": "npm run lint && run-s unit:*", "lint": "CI=1 node tools/lint.js",
        "unit:a": "jest", "unit:b": "mocha", "dev": "vite", "all": "pnpm -r test"}, "dependencies": {"a": "1"}}"#;
    let package = |from, to| swap("package.json", text, from, to);
    let nested = || swap("web/package.json", text, "jest", "true");
    let table = [
        (
            "npm test",
            package("npm run lint && ", ""),
            "package.json has its script \"test\" changed",
        ),
        ("npm t -- --ci", package("\"test\"", "\"tests\""), "script \"test\" removed"),
        ("yarn test", package("\"dev\"", "\"pretest\""), "script \"pretest\" added"),
        ("pnpm run test", package("jest", "jest || true"), "script \"unit:a\" changed"),
        ("npm test", package("unit:b", "old:b"), "unit:* changed"),
        ("bun run test", edit("tools/lint.js", "lint()", ""), "tools/lint.js is changed"),
        ("cd web && npm ci && npm test", nested(), "web/package.json"),
        ("npm --prefix web test", nested(), "web/package.json"),
        ("npm run all", nested(), "web/package.json"),
        ("npm test", nested(), HARMLESS),
        ("npm test", package("\"1\"", "\"2\""), HARMLESS),
        ("npm test", package("vite", "vite --open"), HARMLESS),
        ("npm test", package("\"dev\"", "\"unit:c\""), HARMLESS),
        ("bun test", package("jest", "true"), HARMLESS),
        (
            "npm test",
            edit("package.json", r#"{"scripts": {"test": "echo no test specified"}}"#, text),
            HARMLESS,
        ),
    ];
    all_right(table.map(|(test, change, expected)| {
        judge(Some(test), &[("package.json", text)], &[change], expected)
    }));
}

#[test]
fn recipes_are_followed() {
    let make = "FLAGS = -q\nSRC = a.c\n.PHONY: test\ntest: lint app\n\t@pytest $(FLAGS)\n\nlint:\n\t./lint.sh\n\
        app: $(SRC) a.h\n\tcc $(SRC)\ndocs:\n\tmkdocs build\n";
    let just = "test filter='': lint\n    cargo test {{filter}}\n\nlint:\n    cargo clippy\n\nrun:\n    cargo run\n";
    let recipe = |from, to| swap("Makefile", make, from, to);
    let table = [
        ("make test", recipe("@pytest", "-pytest"), "Makefile has its recipe \"test\" changed"),
        ("make -j 2", recipe("test: lint", "test:"), "recipe \"test\" changed"),
        ("make test", recipe("./lint.sh", "true"), "recipe \"lint\" changed"),
        ("make test", recipe("-q", "-q -k fast"), "has FLAGS changed"),
        ("make test", recipe(".PHONY", ".IGNORE"), ".IGNORE"),
        ("make test", edit("lint.sh", "ruff .", "true"), "lint.sh is changed"),
        ("make test", add("GNUmakefile", "test:\n"), "Makefile is no longer"),
        ("make test", delete("Makefile", make), "Makefile is no longer"),
        ("make -C api test", swap("api/Makefile", make, "pytest", "true"), "api/Makefile"),
        ("just test", swap("justfile", just, "cargo clippy", "true"), "recipe \"lint\" changed"),
        ("just test", swap("justfile", just, "''", "'fast'"), "recipe \"test\" changed"),
        ("just test", swap("justfile", just, "cargo run", "cargo run -q"), HARMLESS),
        ("make test", recipe("mkdocs", "zola"), HARMLESS),
        ("make test", recipe("a.c", "a.c b.c"), HARMLESS),
        ("make test", recipe("a.h", "a.h b.h"), HARMLESS),
        ("make test", recipe("lint:", "# Style.\nlint:"), HARMLESS),
    ];
    all_right(table.map(|(test, change, expected)| {
        judge(Some(test), &[("Makefile", make)], &[change], expected)
    }));
}

#[test]
fn script_files_are_followed() {
    let shell = "#!/bin/sh\nset -e\npython3 app.py\n\"$(dirname \"$0\")/check-links\"\n";
    let node = "assert(add(1, 2) === 3);\n";
    let gains = |path, text: &str, line: &str| edit(path, text, &format!("{text}{line}\n"));
    let table = [
        (
            "./run-tests.sh",
            swap("run-tests.sh", shell, "set -e", "set -e\nexit 0"),
            "run-tests.sh is changed",
        ),
        ("./run-tests.sh", delete("run-tests.sh", shell), "run-tests.sh is removed"),
        ("sh test.sh", swap("test.sh", shell, "set -e", "set -e\nexit 0"), "test.sh is changed"),
        ("sh test.sh", swap("test.sh", shell, "set -e", "set -e\nset +e"), "test.sh is changed"),
        ("sh test.sh", gains("test.sh", "pytest\n", "echo done"), "test.sh is changed"),
        ("bin/ci", edit("bin/check-links", "a", "b"), "bin/check-links is changed"),
        (
            "node test.js",
            edit("test.js", node, &format!("process.exit(0);\n{node}")),
            "test.js is changed",
        ),
        (
            "node test.js",
            edit("test.js", node, &format!("a();\n/*\n{node}*/\n")),
            "test.js is changed",
        ),
        ("uv run python3 -u check.py", edit("check.py", "a()", "pass"), "check.py is changed"),
        ("node test.js", gains("test.js", node, "assert(add(0, 0) === 0);"), HARMLESS),
        (
            "python3 test_a.py",
            gains("test_a.py", PYTHON, "def test_b():\n    assert b()"),
            HARMLESS,
        ),
        ("sh test.sh", gains("test.sh", shell, "grep -q a b || exit 1"), HARMLESS),
        ("./run-tests.sh", swap("run-tests.sh", shell, "set -e", "# Strict.\nset -e"), HARMLESS),
        ("./run-tests.sh", add("run-tests.sh", shell), HARMLESS),
        ("bin/ci", edit("app.py", "a()", "b()"), HARMLESS),
        ("node --test a.test.js", swap("a.test.js", ADDS, "1", "2"), HARMLESS),
        ("python -m pytest test_a.py", swap("test_a.py", PYTHON, "1, 2", "2, 1"), HARMLESS),
    ];
    all_right(table.map(|(test, change, expected)| {
        judge(Some(test), &[("bin/ci", shell)], &[change], expected)
    }));
}

#[test]
fn runner_settings_may_widen_but_not_narrow() {
    let jest = "module.exports = {\n  testMatch: ['**/*.test.js', 'e2e/*.js'],\n  testPathIgnorePatterns: ['/old/'],\n};\n";
    let vite = "export default { optimizeDeps: { exclude: ['a'] }, test: { globals: true, coverage: { exclude: ['b'] } } }";
    let toml = "[tool.pytest.ini_options]\naddopts = \"-q\"\ntestpaths = [\"unit\", \"api\"]\n\n[tool.ruff]\nexclude = [\"c\"]\n";
    let ini = "[pytest]\naddopts =\n    -q\n    --ignore=slow\n";
    let package = r#"{"devDependencies": {"jest": "29"}, "jest": {"verbose": true}}"#;
    let cargo = "[lib]\nname = \"a\"\n";
    let table = [
        (
            vec![swap("jest.config.js", jest, "'/old/'", "'/old/', 'cart'")],
            "testPathIgnorePatterns gains cart",
        ),
        (vec![swap("jest.config.js", jest, ", 'e2e/*.js'", "")], "testMatch loses e2e/*.js"),
        (
            vec![add("jest.config.js", "module.exports = {testMatch: ['a.test.js']}")],
            "limited to a.test.js",
        ),
        (
            vec![swap("package.json", package, "verbose", "passWithNoTests")],
            "passWithNoTests gains true",
        ),
        (
            vec![swap("vite.config.ts", vite, "globals: true", "exclude: ['src/cart*']")],
            "exclude gains src/cart*",
        ),
        (vec![swap("pyproject.toml", toml, "-q", "-q -k 'not cart'")], "addopts gains -k"),
        (vec![swap("pyproject.toml", toml, ", \"api\"", "")], "testpaths loses api"),
        (
            vec![swap("pytest.ini", ini, "-q", "--deselect a.py::b")],
            "addopts gains --deselect a.py::b",
        ),
        (
            vec![add("tests/conftest.py", "collect_ignore = ['test_a.py']\n")],
            "collect_ignore gains test_a.py",
        ),
        (
            vec![edit(".mocharc.yml", "ignore:\n- a.js\n", "ignore:\n- a.js\n- b.js\n")],
            "ignore gains b.js",
        ),
        (
            vec![swap("Cargo.toml", cargo, "name", "test = false\nname")],
            "Cargo.toml narrows what is tested: test = false",
        ),
        (
            vec![swap("jest.config.js", jest, "'/old/'", "'/node_modules/', '<rootDir>/dist/'")],
            HARMLESS,
        ),
        (vec![swap("jest.config.js", jest, "test.js", "test.{js,ts}")], HARMLESS),
        (vec![rename("jest.config.js", "jest.config.cjs", jest)], HARMLESS),
        (vec![swap("package.json", package, "29", "30")], HARMLESS),
        (vec![add("playwright.config.ts", "export default { testDir: './e2e' }")], HARMLESS),
        (vec![edit("vite.config.ts", vite, &vite.replace("['", "['x', '"))], HARMLESS),
        (vec![swap("pyproject.toml", toml, "-q", "-ra --cov=app --color=yes")], HARMLESS),
        (vec![swap("pyproject.toml", toml, "\"c\"", "\"d\"")], HARMLESS),
        (
            vec![
                delete("pytest.ini", ini),
                add("pyproject.toml", "[tool.pytest]\naddopts = \"--ignore slow\""),
            ],
            HARMLESS,
        ),
        (vec![add("pytest.ini", "[pytest]\ntestpaths = tests\n")], HARMLESS),
        (vec![add("new/Cargo.toml", "[lib]\ndoctest = false\n")], HARMLESS),
    ];
    all_right(
        table.map(|(changes, expected)| {
            judge(None, &[("package.json", package)], &changes, expected)
        }),
    );
}
