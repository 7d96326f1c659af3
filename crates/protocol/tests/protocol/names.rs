use night_relay_protocol::*;

use crate::id;

#[test]
fn which_files_are_paperwork() {
    for path in [
        "NEXT-STEPS.md",
        "COWORK-STATUS.md",
        ".halt",
        ".stop",
        "queue/Größe.MD",
        "queue/done/a.md",
        "queue/#6.md",
    ] {
        assert!(is_paperwork(path), "{path}");
    }
    for name in [
        "ReadMe.md",
        ".#a.md",
        ".a.md.swp",
        "#a.md#",
        "a.md~",
        "~$a.md",
        "._a.md",
        "a.txt",
        "sub/a.md",
    ] {
        assert!(!is_paperwork(&format!("queue/{name}")), "{name}");
    }
    assert!(!is_paperwork("docs/NEXT-STEPS.md") && !is_paperwork("src/queue/a.md"));
}

#[test]
fn names_sort_as_people_expect() {
    let sorted = [
        "01-a.md",
        "1-a.md",
        "2-a.md",
        "10-a.md",
        "99999999999999999999999.md",
        "a.md",
        "a-2.md",
        "B.md",
    ];
    let mut names = sorted;
    names.reverse();
    names.sort_by(|a, b| natural_order(a, b));
    assert_eq!(names, sorted);
}

#[test]
fn text_is_made_safe() {
    assert_eq!(one_line(" a\r\nb\u{2028}c\0\u{202e}d ", 20), "a b c d");
    assert_eq!([one_line("ééé", 3), one_line("éééé", 3), one_line("a", 0)], ["ééé", "éé…", ""]);
    assert_eq!(fence("a\n````\n"), "`````\na\n````\n`````");
    assert_eq!(slug("--Fix the café's ../menu.lock"), "fix-the-cafes-menu-lock");
    assert_eq!(
        [slug("日本"), slug(&"word ".repeat(20))],
        ["", "word-word-word-word-word-word-word-word"]
    );
}

#[test]
fn identities() {
    assert_eq!((id("#062"), id("7-MERGE")), (BriefId::from_number(62), id("7-merge")));
    assert_eq!(
        (id("#062").key(), id("7-merge").number(), id("x").number()),
        ("62".into(), Some(7), None)
    );
    assert!(id("9") < id("10"));
    let long = "語".repeat(60);
    let ids = ["0", "a.b", "a_2eb", "a..lock", "é", "É1", &format!("{long}a"), &format!("{long}b")]
        .map(id);
    let keys: std::collections::BTreeSet<String> = ids.iter().map(BriefId::key).collect();
    assert_eq!(keys.len(), ids.len());
    assert!(
        keys.iter().all(
            |key| key.len() <= 80 && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        )
    );
    for text in ["", "#", "#N", "-x", "a b", "../a", "a/b"] {
        assert_eq!(BriefId::parse(text), None, "{text}");
    }
    assert_eq!(serde_json::to_string(&id("#62")).unwrap(), "\"62\"");
    assert!(serde_json::from_str::<BriefId>("\"../a\"").is_err());
}

#[test]
fn overlapping_claims() {
    for (a, b, overlap) in [
        ("src", "src/a.js", true),
        ("src/", "SRC/**/*.js", true),
        ("src/a*", "src/*b.js", true),
        ("src/**/a.js", "src/a.js", true),
        ("*.css", "styles/a.css", true),
        ("{a,b}/x", "b", true),
        ("app/[id]/x.js", "app/[id]", true),
        (".", "a", true),
        ("src", "src2", false),
        ("src/a.js", "src/b.js", false),
        ("src/**/*.js", "src/**/*.css", false),
        ("{a,b}/**", "c/**", false),
    ] {
        let a = [a.to_owned()];
        let b = [b.to_owned()];
        assert_eq!((owns_overlap(&a, &b), owns_overlap(&b, &a)), (overlap, overlap), "{a:?} {b:?}");
    }
    assert!(!owns_overlap(&[], &["**".into()]));
}

#[test]
fn blockers_that_can_never_be_done() {
    let open = [("1", "2"), ("2", "1"), ("3", "1"), ("4", "4"), ("5", "99"), ("6", "9")];
    let faults =
        blocker_faults(&open.map(|(brief, blocker)| (id(brief), vec![id(blocker)])), &[id("09")]);
    assert_eq!(
        faults.iter().map(|(id, fault)| format!("{id}: {fault}")).collect::<Vec<_>>(),
        [
            "1: circular blockers: #1 → #2 → #1",
            "2: circular blockers: #2 → #1 → #2",
            "4: circular blockers: #4 → #4",
            "5: unknown blocker #99: no brief has that number",
        ]
    );
}
