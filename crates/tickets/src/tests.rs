use super::*;

fn feature(name: &str, files: &[(&str, &str)]) -> Feature {
    let tickets = files.iter().map(|(stem, text)| Ticket::read(stem, text).unwrap()).collect();
    Feature { name: name.into(), tickets, ..Feature::default() }
}

/// The blockers of a ticket with this text, among others that are all done.
fn blocked_by(text: &str) -> String {
    let titles = [
        ("00-zero", "Zero"),
        ("01-parse", "01 — Parse, validate and store"),
        ("02-grid", "02: Grid of 2, 3 and 4 columns (1x8)"),
        ("03-e2e", "#03 — T3 e2e suite"),
        ("04-été", "T04 — Été"),
        ("05-2fa", "05. Add 2FA"),
        ("09b-late", "Late"),
        ("11-a", "A"),
        ("11a-b", "B"),
    ];
    let texts = titles.map(|(stem, title)| (stem, format!("# {title}\n\nStatus: done\n")));
    let mut files: Vec<(&str, &str)> =
        texts.iter().map(|(stem, text)| (*stem, text.as_str())).collect();
    files.push(("20-subject", text));
    let all = [feature("shop", &files), feature("other-one", &[("05-x", ""), ("16-y", "")])];
    let blockers = plan(&all[0], &all, READY).pop().unwrap().blockers;
    blockers.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_spelling_of_a_blocker_is_read() {
    let mut wrong = Vec::new();
    for line in include_str!("blockers.tsv").lines() {
        let (written, wanted) = line.split_once('\t').unwrap();
        let written = written.replace("\\n", "\n");
        for text in [
            format!("**Blocked by:** {written}\n\n**Status:** done\n"),
            format!("## Blocked by\n\n- {written}\n\n## Stories\n\n- 1, 2\n"),
        ] {
            for text in [text.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
                let read = blocked_by(&text);
                wrong.extend(
                    (read != wanted.trim_matches('=')).then(|| format!("{text:?} gave {read}")),
                );
            }
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn the_list_is_found_under_each_label_and_ends_where_it_should() {
    for text in [
        "Blocked by: 01, 02\nType: task 03\n",
        "**Blocked by**: 01,\n02\n- [ ] 03 boxes\n",
        "- **Blocked by**: 01, 02\n- **Blocks**: 03\n- **Priority**: 04\n",
        "Depends on: 01\n\nBlocking: 03\n\n**Blocked by:** 02\n\n03 is related.\n",
        "---\nstatus: open\nblocked_by: [01, \"02\"]\npriority: 3\n---\n# T\n",
        "---\nblocked_by:\n  - 01\n  - 02\n---\n",
        "**Blocked by:**\n\n- 01\n- 02\n\n- [ ] 03\n",
        "## Blocked by\n01\n02\n### Stories\n03\n",
        "## Blocked by\n\n1. [ ] 01 — Parse\n   - since it makes 3 tables\n2. 02\n\n**Status:** done\n\n03\n",
        "```\nBlocked by: 03\n```\n<!--\nBlocked by: 04\n-->\nBlocked by: 01, 02\n\n## Comments\n\nBlocked by: 05\n",
    ] {
        assert_eq!(blocked_by(text), "01 02", "{text}");
    }
    assert_eq!(blocked_by("## Blocked by\n\nNone.\n\nIt only needs what is on main.\n"), "");
    assert_eq!(
        blocked_by("## Blocked by\n\n- 01\n- The owner buys a domain\n"),
        "01 \"The owner buys a domain\""
    );
}

#[test]
fn every_spelling_of_a_status_is_read_and_only_its_word_is_replaced() {
    for text in [
        "Status: @\n# Title after",
        "\u{feff}**Status:** @\r\n",
        "# T\n\n**Status**: `@` (2026-01-01)",
        "- **Status**: @ — was ready-for-agent before\n",
        "---\nstatus: \"@\"\n---\n",
        "**Status: @**",
        "# T\r\rStatus: @\rWords\r",
        "Status： @（注）\n\nStatus: open\n",
        "```\nStatus: open\n```\n\n## Status\n\n@\n",
    ] {
        for word in [READY, "Ready-For-Agent", "ready for agent"] {
            let ticket = Ticket::read("01-a", &text.replace('@', word)).unwrap();
            assert_eq!(
                (ticket.status.as_str(), ticket.marked_done()),
                (READY, Some(text.replace('@', "done"))),
                "{text}"
            );
        }
    }
    let status = |text: &str| Ticket::read("01-a", text).unwrap().status;
    let texts = [
        "Status: to do",
        "Status: not ready-for-agent",
        "Status: done-ish",
        "## Comments\nStatus: done",
        "Status: 未 done",
    ];
    assert_eq!(texts.map(status), ["to-do", "not", "done-ish", "", "未-done"]);
}

#[test]
fn only_tickets_that_can_be_reached_run_and_the_rest_say_why() {
    let ready = |blockers: &str| format!("Status: {READY}\nBlocked by: {blockers}\n");
    let tickets = [
        ("01-a", "Status: resolved".into(), "Done"),
        ("02-a", ready("01"), "after: [], depth: 0"),
        ("03-a", ready("02, other 1"), "after: [BriefId(\"02\")], depth: 1"),
        ("04-a", "Status: wontfix".into(), "NotReady"),
        ("05-a", ready("02, 04"), "04 is wontfix"),
        ("06-a", ready("05"), "05 is waiting too"),
        ("07-a", ready("99"), "there is no ticket 99"),
        ("08-a", ready("09"), "circular blockers: 08 → 09 → 08"),
        ("09-a", ready("08"), "circular blockers: 09 → 08 → 09"),
        ("10-a", ready("09"), "behind tickets that block each other"),
        ("11-a", ready("legal sign-off"), "legal sign-off\\\" is no ticket"),
        ("12-a", ready("other 2"), "other/2 is ready-for-agent"),
        ("13-a", ready("None"), "13-b.md has the same number"),
        ("13-b", ready("None"), "13-a.md has the same number"),
    ];
    let files: Vec<(&str, &str)> =
        tickets.iter().map(|(stem, text, _)| (*stem, text.as_str())).collect();
    let all = [
        feature("shop", &files),
        feature("other", &[("1-a", "Status: closed"), ("2-b", &ready(""))]),
    ];
    for (step, (stem, _, wanted)) in plan(&all[0], &all, READY).iter().zip(&tickets) {
        assert!(format!("{:?}", step.verdict).contains(wanted), "{stem}: {:?}", step.verdict);
    }
}

#[test]
fn files_that_cannot_be_read_are_named() {
    let checkout = tempfile::tempdir().unwrap();
    let issues = checkout.path().join(".scratch/shop/issues");
    std::fs::create_dir_all(&issues).unwrap();
    let big = vec![b'a'; 400_001];
    let files: [(&str, &[u8]); 7] = [
        ("10-b.md", b""),
        ("9-a.MD", b""),
        ("3-c.md", b"\xff\xfe"),
        ("4-d.md", &big),
        ("idea.md", b""),
        ("README.md", b""),
        ("1-a.md~", b""),
    ];
    files.iter().for_each(|(name, bytes)| std::fs::write(issues.join(name), bytes).unwrap());
    let feature = features(checkout.path()).remove(0);
    assert_eq!(
        feature.tickets.iter().map(|ticket| feature.file(&ticket.stem)).collect::<Vec<_>>(),
        [issues.join("9-a.MD"), issues.join("10-b.md")]
    );
    let unread = format!("{:?}", feature.unread);
    assert!(
        feature.unread.len() == 3
            && ["not UTF-8", "over 400 kB", "start with a number"]
                .iter()
                .all(|why| unread.contains(why)),
        "{unread}"
    );
}

#[test]
fn unicode_spaces_are_spaces_and_stay_as_written() {
    for space in ["\u{a0}", "\u{202f}", "\u{2009}", "\u{3000}", "\u{200b}"] {
        for line in include_str!("blockers.tsv").lines() {
            let (written, wanted) = line.split_once('\t').unwrap();
            let text = format!("## Blocked by\n\n- {}\n", written.replace("\\n", "\n"))
                .replace(' ', space);
            assert_eq!(blocked_by(&text), wanted.trim_matches('='), "{text:?}");
        }
        let text = "# 02 — Été\n\n**Blocked by:** 01\n\nStatus: ready for agent (a note)\n"
            .replace(' ', space);
        let ticket = Ticket::read("02-b", &text).unwrap();
        assert_eq!(
            (blocked_by(&text).as_str(), ticket.title.as_str(), ticket.status.as_str()),
            ("01", "Été", READY)
        );
        assert_eq!(
            ticket.marked_done(),
            Some(text.replace(&"ready for agent".replace(' ', space), "done"))
        );
    }
}
