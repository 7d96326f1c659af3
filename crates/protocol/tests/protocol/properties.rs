//! Seeded tests: each case is made from its number, so a failure repeats.

use chrono::{DateTime, Utc};
use fastrand::Rng;
use night_relay_protocol::*;

use crate::{COMMIT, assert_survives, brief, id};

const CASES: u64 = 2000;

/// Pieces of everything that means something to a reader, parted by `¦`.
const PIECES: &str = "Status: DONE¦Status: OPEN¦Status: OPEN now¦Status: BLOCKED — why¦**Status:** DRAFT¦Brief: #9 — x¦Brief:¦\
    Model: opus¦Blocked-by: #3¦Blocked-by:¦#4¦Owns: a.js,¦Owns:¦- b.js¦c/d¦Attempts: 7¦Branch: b¦Source: x¦Source: a (no blob)¦\
    Note: x¦Meta:¦title: t¦Review: PASS¦Verification: PASS¦Halt: x — y¦halt¦Canary: HEALTHY¦Outcome: x¦# Title¦## Report¦## Now¦\
    ## Completion Signal¦- [x] box¦- [ ] box¦```¦~~~¦---¦===¦...¦<!--¦-->¦<!-- relay:record -->¦<!-- /relay:record -->¦\
    <!-- relay:copy 0123456789ab -->¦> ¦>¦plain words¦A sentence.¦é語¦—¦-¦:¦**¦\"¦`¦|¦/¦or ¦%¦(¦)¦#¦\0¦\u{1b}[¦\u{feff}¦\u{a0}";
const BREAKS: [&str; 14] = [
    "\n", "\n", "\n", "\n", "\n", "\n\n", "\n\n", "\n  ", "\r", "\r\n", "\u{2028}", "\u{85}", " ",
    "",
];

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn text(rng: &mut Rng) -> String {
    let pieces: Vec<&str> = PIECES.split('¦').collect();
    (0..rng.usize(..9)).flat_map(|_| [pick(rng, &pieces), pick(rng, &BREAKS)]).collect()
}

fn line(rng: &mut Rng) -> String {
    one_line(&text(rng), 300)
}

fn maybe<T>(rng: &mut Rng, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    rng.bool().then(|| make(rng))
}

fn time(rng: &mut Rng) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(rng.i64(0..4_000_000_000_000)).unwrap()
}

fn any_id(rng: &mut Rng) -> BriefId {
    id(pick(rng, &["62", "007", "7-merge", "größe", "1.2", "語", "a_"]))
}

fn commit(rng: &mut Rng) -> Option<String> {
    maybe(rng, |_| COMMIT.into())
}

fn sections(rng: &mut Rng) -> Sections {
    let mut sections = Sections::default();
    for _ in 0..rng.usize(..4) {
        let name = pick(
            rng,
            &[section::NOW, section::REPORT, section::QUEUE, section::FEEDBACK, "Halt: x", "Notes"],
        );
        sections.set(name, text(rng));
    }
    sections
}

fn ledger(rng: &mut Rng) -> Ledger {
    Ledger {
        source: maybe(rng, |rng| Source {
            path: text(rng) + "a.md",
            blobs: vec![COMMIT.into(); rng.usize(..3)],
        }),
        attempts: rng.u32(..3),
        conflicts: rng.u32(..3),
        branch: maybe(rng, |_| "relay/62-x".into()),
        pr: maybe(rng, |rng| rng.u64(..)),
        verified: maybe(rng, |rng| Verified {
            commit: COMMIT.into(),
            edition: "abc".into(),
            at: time(rng),
        }),
        approved: commit(rng),
        merged: commit(rng),
        reverted: commit(rng),
        ended: maybe(rng, time),
        retry_at: maybe(rng, time),
        build: maybe(rng, |_| "62-1".into()),
        spent: maybe(rng, |rng| Spent {
            usd: f64::from(rng.u32(..)) / 10_000.0,
            estimated: rng.bool(),
            input_tokens: rng.u64(..),
            output_tokens: rng.u64(..),
        }),
    }
}

#[test]
fn any_brief_survives_a_write_and_a_read() {
    let mut readable = 0;
    for seed in 0..CASES {
        let rng = &mut Rng::with_seed(seed);
        let file = text(rng);
        let Ok(mut read) = Brief::parse("a.md", file.as_bytes()) else { continue };
        readable += 1;
        assert_survives(&read, &file);
        let reason = line(rng);
        read.status =
            pick(rng, &[Status::Draft, Status::Waiting(reason.clone()), Status::Done(reason)]);
        (read.id, read.title) = (maybe(rng, any_id), one_line(&(line(rng) + "t"), 400));
        (read.ledger, read.record) = (ledger(rng), sections(rng));
        assert_survives(&read, &file);
    }
    assert!(readable > CASES / 2, "only {readable} files could be read");
}

#[test]
fn no_text_forges_a_line_of_a_brief() {
    for seed in 0..CASES {
        let rng = &mut Rng::with_seed(seed);
        let mut written = brief("Model: haiku\n\n## Completion Signal\n- [ ] real\n");
        (written.title, written.status) = (text(rng), Status::Blocked(text(rng)));
        (written.ledger.branch, written.record) = (Some(text(rng) + "\n"), sections(rng));
        let read = brief(&written.render());
        assert_eq!(
            (read.id, read.status.word(), read.ledger),
            (None, "BLOCKED", Ledger::default()),
            "seed {seed}"
        );
        assert_eq!(
            (read.model, read.signal, read.record),
            (written.model, written.signal, written.record)
        );

        let body = text(rng).replace('\0', "");
        let read = brief(&format!("Status: WAITING\nBrief: #1 — One\n\n## Why\n{body}"));
        assert_eq!(
            (read.id, read.status.word(), read.ledger),
            (Some(id("1")), "WAITING", Ledger::default())
        );
        assert_eq!((read.model, read.blocked_by, read.owns), (None, vec![], vec![]), "seed {seed}");
    }
}

fn any_slot(rng: &mut Rng, words: fn(&mut Rng) -> String) -> Slot {
    let (a, b, c) = (words(rng), words(rng), words(rng));
    Slot {
        brief: maybe(rng, any_id),
        title: words(rng),
        branch: maybe(rng, |_| "relay/62-x".into()),
        pr: maybe(rng, |rng| rng.u64(..)),
        commit: commit(rng),
        deliver: maybe(rng, |rng| pick(rng, &[Deliver::Integrate, Deliver::Merge, Deliver::Pr])),
        verification: maybe(rng, |rng| {
            pick(rng, &[Verification::Pending, Verification::Pass, Verification::Fail(a)])
        }),
        review: maybe(rng, |rng| {
            pick(rng, &[Review::Pass, Review::Fail(b.clone()), Review::Hold(b)])
        }),
        merged: commit(rng),
        canary: maybe(rng, |rng| {
            pick(
                rng,
                &[
                    Canary::Healthy,
                    Canary::Reverted(COMMIT.into()),
                    Canary::Unknown(c.clone()),
                    Canary::Skipped(c),
                ],
            )
        }),
        flagged: maybe(rng, words),
        approved: rng.bool(),
        mends: rng.bool(),
        edition: maybe(rng, words),
        outcome: maybe(rng, words),
        exhausted: rng.u32(..3),
        halts: (0..rng.usize(..3))
            .map(|_| Halt { role: "pr-gate".into(), cause: words(rng) })
            .collect(),
        runner: maybe(rng, words),
        written: maybe(rng, time),
        due: maybe(rng, time),
        sections: sections(rng),
    }
}

#[test]
fn any_slot_survives_a_write_and_a_read() {
    for seed in 0..CASES {
        let slot = any_slot(&mut Rng::with_seed(seed), line);
        assert_eq!(Slot::parse(slot.render().as_bytes()), slot, "seed {seed}");
    }
}

#[test]
fn no_text_forges_a_line_of_the_slot() {
    for seed in 0..CASES {
        let slot = any_slot(&mut Rng::with_seed(seed), text);
        let file = slot.render();
        let read = Slot::parse(file.as_bytes());
        assert_eq!((read.turn(), read.halts.len()), (slot.turn(), slot.halts.len()), "seed {seed}");
        assert_eq!(read.sections, slot.sections, "seed {seed}");
        let passes = file
            .split(['\n', '\r', '\u{85}', '\u{2028}'])
            .filter(|line| *line == "Review: PASS")
            .count();
        assert_eq!(passes, usize::from(slot.review == Some(Review::Pass)), "seed {seed}");
    }
}

#[test]
fn any_file_is_a_slot_whose_verdicts_and_halts_survive() {
    for seed in 0..CASES {
        let file = text(&mut Rng::with_seed(seed));
        let slot = Slot::parse(file.as_bytes());
        assert_eq!(Slot::parse(slot.render().as_bytes()), slot, "{file:?}");
    }
}

#[test]
fn pasted_output_says_nothing_in_a_report() {
    for seed in 0..CASES {
        let pasted = fence(&text(&mut Rng::with_seed(seed)));
        let report = Report::parse(&pasted);
        assert_eq!(
            (report.unticked(&["box".into()]).len(), report.verdict, report.question),
            (1, None, None),
            "{pasted}"
        );
    }
}
