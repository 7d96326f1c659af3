use super::*;

fn file(old: Option<&str>, new: Option<&str>, before: &str, after: &str) -> ChangedFile {
    let has_grammar = Grammar::of(new.or(old).unwrap()).is_some();
    ChangedFile {
        old_path: old.map(String::from),
        new_path: new.map(String::from),
        texts: has_grammar.then(|| (before.into(), after.into())),
    }
}

fn edit(path: &str, before: &str, after: &str) -> ChangedFile {
    file(Some(path), Some(path), before, after)
}

fn split_of(files: &[ChangedFile]) -> Split {
    split(files, &TestFiles::default())
}

/// The edits, with the text of each written file on one line.
fn shown(edits: &[FileEdit]) -> Vec<String> {
    let show = |edit: &FileEdit| match edit {
        FileEdit::Take(path) => path.clone(),
        FileEdit::Write { path, text } => {
            format!("{path}: {}", text.split_whitespace().collect::<Vec<_>>().join(" "))
        }
    };
    edits.iter().map(show).collect()
}

#[test]
fn tests_fixtures_and_snapshots_go_one_way_and_code_the_other() {
    let split = split_of(&[
        edit("cart.js", "a()", "b()"),
        edit("cart.test.js", "it('a', f); it('b', f)", "it('a', f); it('b', g); it('c', f)"),
        file(None, Some("fixtures/cart.json"), "", ""),
        file(Some("test/old.js"), Some("test/new.js"), "", ""),
        edit("README.md", "", ""),
    ]);
    let taken = ["cart.test.js", "fixtures/cart.json", "test/new.js", "test/old.js"];
    assert_eq!(shown(&split.new_tests_on_target), taken);
    assert_eq!(shown(&split.old_tests_on_change), taken);
    assert!(split.changes_code);
    assert_eq!(split.edited_tests[0].names, ["b"]);
    assert_eq!(split.edited_tests[1].path, "test/old.js");
}

#[test]
fn docs_and_comments_are_not_code() {
    let docs = split_of(&[edit("README.md", "", ""), edit("a.py", "a()", "a() # Why.")]);
    assert_eq!(docs, Split::default());
    for code in [
        edit("style.css", "", ""),
        edit("run.py", "a()", "a()"),
        file(Some("a.py"), Some("b.py"), "a()", "a()"),
        file(Some("a.py"), Some("tests/a.py"), "a()", "a()"),
    ] {
        assert!(split_of(std::slice::from_ref(&code)).changes_code, "{code:?}");
    }
}

#[test]
fn tests_inside_a_rust_file_change_sides() {
    let before =
        "fn a() { 1 }\n/// Old.\n#[cfg(test)] mod tests { #[test] fn old() {} }\nmod m { }";
    let after =
        "fn a() { 2 }\n#[cfg(test)] mod tests { #[test] fn new() {} }\nmod m { #[test] fn b() {} }";
    let split = split_of(&[edit("src/lib.rs", before, after)]);
    assert_eq!(
        shown(&split.new_tests_on_target),
        [
            "src/lib.rs: fn a() { 1 } mod m { #[test] fn b() {} } #[cfg(test)] mod tests { #[test] fn new() {} }"
        ]
    );
    assert_eq!(
        shown(&split.old_tests_on_change),
        [
            "src/lib.rs: fn a() { 2 } mod m { } /// Old. #[cfg(test)] mod tests { #[test] fn old() {} }"
        ]
    );
    assert!(split.changes_code);
    assert_eq!(split.edited_tests[0].names, ["old"]);
}

#[test]
fn a_rust_file_may_change_its_tests_alone_or_its_code_alone() {
    let tested = "fn a() {}\n#[test] fn t() {}";
    let tests_alone = split_of(&[edit("src/lib.rs", "fn a() {}", tested)]);
    assert!(tests_alone.changes_tests() && !tests_alone.changes_code);
    let moved = split_of(&[file(Some("src/a.rs"), Some("src/b.rs"), tested, tested)]);
    assert!(!moved.changes_tests() && moved.changes_code);
}

#[test]
fn a_new_rust_module_brings_its_tests_and_the_line_that_compiles_them() {
    let split = split_of(&[
        edit("src/lib.rs", "", "pub mod cart;\nmod untested;"),
        file(None, Some("src/cart.rs"), "", "pub fn add() {}\n#[test] fn adds() { add() }"),
        file(None, Some("src/untested.rs"), "", "fn b() {}"),
    ]);
    assert_eq!(
        shown(&split.new_tests_on_target),
        ["src/lib.rs: #[cfg(test)] mod cart;", "src/cart.rs: #[test] fn adds() { add() }"]
    );
    assert_eq!(shown(&split.old_tests_on_change), ["src/cart.rs: pub fn add() {}"]);
    assert_eq!(split.edited_tests, []);
}
