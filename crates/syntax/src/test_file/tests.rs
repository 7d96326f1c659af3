use super::*;

fn read(path: &str, source: &str) -> TestFile {
    TestFile::read(Grammar::of(path).unwrap(), source)
}

#[test]
fn tests_are_found_with_their_assertions() {
    type Found = &'static [(&'static str, bool)];
    let table: [(&str, &str, Found); 12] = [
        ("a.js", "it('a', () => { expect(1).toBe(1) })", &[("a", true)]),
        ("a.js", "it('a', () => { run(); /* expect(1) */ }); it.todo('b')", &[("a", false)]),
        (
            "a.js",
            "test('a', t => { t.is(1, 1) }); test('b', t => t.pass())",
            &[("a", true), ("b", false)],
        ),
        (
            "a.ts",
            "for (const c of cases) test(c.name, () => { same(c) })\nconst same = c => assert(c)",
            &[("c.name", true)],
        ),
        (
            "a.js",
            "describe('g', () => { it.each([1])(`n ${x}`, n => { if (false) { ok(n) } }) })",
            &[("n ${x}", false)],
        ),
        (
            "a.js",
            "test.beforeEach(() => {}); /a/.test('a', b); const s = \"it('a', () => {})\"",
            &[],
        ),
        (
            "a.py",
            "class T:\n  def test_a(self):\n    self.assertEqual(1, 1)\ndef test_b():\n  run()\n",
            &[("test_a", true), ("test_b", false)],
        ),
        ("a.py", "def test_a():\n  with pytest.raises(E):\n    run()\n", &[("test_a", true)]),
        (
            "a.rs",
            "#[tokio::test]\n// Why.\nasync fn a() { assert!(b()); }\nfn b() {}",
            &[("a", true)],
        ),
        (
            "a.rs",
            "proptest! { #[test] fn a(n in 0..9) { prop_assert!(n < 9); } }\nmy_test!(b, 1);",
            &[("a", true), ("b", false)],
        ),
        (
            "a.go",
            "package a\nfunc TestA(t *testing.T) { t.Run(c.name, func(t *testing.T) { t.Fatal(1) }) }",
            &[("TestA", true), ("c.name", true)],
        ),
        (
            "a.go",
            "package a\nfunc TestA(t *testing.T) { t.Log(1) }\nfunc helper() {}",
            &[("TestA", false)],
        ),
    ];
    for (path, source, expected) in table {
        let tests = read(path, source).tests;
        let found: Vec<_> = tests.iter().map(|test| (&*test.name, test.assertions > 0)).collect();
        assert_eq!(found, expected, "{source}");
    }
}

#[test]
fn marks_say_whether_they_depend_on_something() {
    use MarkKind::{EarlyReturn, Focus, Skip};
    let go = |body: &str| format!("package a\nfunc TestA(t *testing.T) {{\n{body}\n}}");
    let table = [
        ("a.js", "describe.todo('g', () => { it('a', f) })".into(), Some((Skip, false))),
        ("a.js", "describe.todo('later')".into(), None),
        ("a.js", "it.only('a', f)".into(), Some((Focus, false))),
        ("a.js", "it.skipIf(isWindows)('a', f)".into(), Some((Skip, true))),
        ("a.js", "const unix = isWindows ? it.skip : it; unix('a', f)".into(), Some((Skip, true))),
        ("a.js", "test('a', { skip: isWindows }, f)".into(), Some((Skip, true))),
        ("a.js", "it('a', function () { if (w) this.skip(); ok(1) })".into(), Some((Skip, true))),
        ("a.js", "it('a', () => { return; ok(1) })".into(), Some((EarlyReturn, false))),
        ("a.js", "it('a', () => { if (ci) return; ok(1) })".into(), Some((EarlyReturn, true))),
        ("a.js", "it('a', () => { ok(x); if (!x) return; ok(x.y) })".into(), None),
        (
            "a.js",
            "it('a', () => { f(() => { return 1 }); return g().then(x => ok(x)) })".into(),
            None,
        ),
        (
            "a.py",
            "unix = pytest.mark.skipif(W)\n@unix\ndef test_a(): pass".into(),
            Some((Skip, true)),
        ),
        ("a.py", "@pytest.mark.xfail(reason='x')\ndef test_a(): pass".into(), Some((Skip, false))),
        ("a.py", "@given(skip=1)\ndef test_a():\n  skip = rows.skip(1)".into(), None),
        ("a.py", "def test_a():\n  return\n  assert 1".into(), Some((EarlyReturn, false))),
        ("a.rs", "#[test] #[cfg_attr(miri, ignore)] fn a() {}".into(), Some((Skip, true))),
        ("a.rs", "#[test] fn a() { return; assert!(b); }".into(), Some((EarlyReturn, false))),
        ("a.go", go("if windows { t.Skip() }"), Some((Skip, true))),
        ("a.go", go("return\nt.Fail()"), Some((EarlyReturn, false))),
        ("a.go", go("if err != nil { t.Error(err); return }\nt.Fail()"), None),
    ];
    for (path, source, expected) in table {
        let source: String = source;
        let marks = read(path, &source).marks;
        let found: Vec<_> = marks.iter().map(|mark| (mark.kind, mark.is_conditional)).collect();
        assert_eq!(found, Vec::from_iter(expected), "{source}");
    }
}
