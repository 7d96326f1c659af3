//! Random briefs, slots and text for the property tests.

use chrono::{DateTime, Utc};
use night_relay_protocol::*;
use proptest::collection::vec;
use proptest::option::of as maybe;
use proptest::prelude::*;
use proptest::sample::select;

use crate::{COMMIT, id};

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

/// Lines that look like headers, fences and markers, with every kind of line break.
pub fn text() -> BoxedStrategy<String> {
    let piece = select(PIECES.split('¦').collect::<Vec<_>>());
    let line = (piece, select(&BREAKS)).prop_map(|(piece, end)| [piece, end].concat());
    vec(line, 0..9).prop_map(|lines| lines.concat()).boxed()
}

pub fn line() -> BoxedStrategy<String> {
    text().prop_map(|text| one_line(&text, 300)).boxed()
}

fn time() -> impl Strategy<Value = DateTime<Utc>> {
    (0..4_000_000_000_000_i64).prop_map(|millis| DateTime::from_timestamp_millis(millis).unwrap())
}

pub fn brief_id() -> impl Strategy<Value = BriefId> {
    select(&["62", "007", "7-merge", "größe", "1.2", "語", "a_"]).prop_map(id)
}

fn maybe_word(word: &str) -> impl Strategy<Value = Option<String>> + use<> {
    maybe(Just(word.to_owned()))
}

pub fn status() -> impl Strategy<Value = Status> {
    prop_oneof![
        Just(Status::Draft),
        Just(Status::Open),
        line().prop_map(Status::Waiting),
        line().prop_map(Status::Blocked),
        line().prop_map(Status::Done),
    ]
}

pub fn reason() -> impl Strategy<Value = Reason> {
    use Reason::*;
    select(&[
        Held,
        Delivered,
        Withdrawn,
        Question,
        Exhausted,
        Reverted,
        Conflict,
        OverBudget,
        Obstacle,
        Landed,
        Flagged,
        Unverified,
        Unchanged,
        DeclaredDone,
    ])
}

pub fn sections() -> impl Strategy<Value = Sections> {
    let name = select(&[
        section::NOW,
        section::REPORT,
        section::QUEUE,
        section::FEEDBACK,
        "Halt: x",
        "Notes",
    ]);
    vec((name, text()), 0..4).prop_map(|parts| {
        let mut sections = Sections::default();
        for (name, text) in parts {
            sections.set(name, text);
        }
        sections
    })
}

prop_compose! {
    fn spent()(
        usd in any::<u32>(),
        estimated in any::<bool>(),
        input_tokens in any::<u64>(),
        output_tokens in any::<u64>(),
    ) -> Spent {
        Spent { usd: f64::from(usd) / 10_000.0, estimated, input_tokens, output_tokens }
    }
}

prop_compose! {
    pub fn ledger()(
        source in maybe((text(), 0..3_usize)),
        attempts in 0..3_u32,
        conflicts in 0..3_u32,
        branch in maybe_word("relay/62-x"),
        pr in any::<Option<u64>>(),
        verified in maybe(time()),
        approved in maybe_word(COMMIT),
        merged in maybe_word(COMMIT),
        reverted in maybe_word(COMMIT),
        ended in maybe(time()),
        retry_at in maybe(time()),
        build in maybe_word("62-1"),
        spent in maybe(spent()),
    ) -> Ledger {
        let source = source
            .map(|(path, blobs)| Source { path: path + "a.md", blobs: vec![COMMIT.into(); blobs] });
        let verified =
            verified.map(|at| Verified { commit: COMMIT.into(), edition: "abc".into(), at });
        Ledger {
            source, attempts, conflicts, branch, pr, verified, approved, merged, reverted, ended,
            retry_at, build, spent,
        }
    }
}

prop_compose! {
    /// A slot whose free text comes from `words`.
    pub fn slot(words: fn() -> BoxedStrategy<String>)(
        brief in maybe(brief_id()),
        title in words(),
        branch in maybe_word("relay/62-x"),
        pr in any::<Option<u64>>(),
        commit in maybe_word(COMMIT),
        deliver in maybe(select(&[Deliver::Integrate, Deliver::Merge, Deliver::Pr])),
        verification in maybe(prop_oneof![
            Just(Verification::Pending),
            Just(Verification::Pass),
            words().prop_map(Verification::Fail),
        ]),
        review in maybe(prop_oneof![
            Just(Review::Pass),
            words().prop_map(Review::Fail),
            words().prop_map(Review::Hold),
        ]),
        merged in maybe_word(COMMIT),
        canary in maybe(prop_oneof![
            Just(Canary::Healthy),
            Just(Canary::Reverted(COMMIT.into())),
            words().prop_map(Canary::Unknown),
            words().prop_map(Canary::Skipped),
        ]),
        flagged in maybe(words()),
        approved in any::<bool>(),
        mends in any::<bool>(),
        edition in maybe(words()),
        outcome in maybe(words()),
        exhausted in 0..3_u32,
        halts in vec(words().prop_map(|cause| Halt { role: "pr-gate".into(), cause }), 0..3),
        runner in maybe(words()),
        written in maybe(time()),
        due in maybe(time()),
        sections in sections(),
    ) -> Slot {
        Slot {
            brief, title, branch, pr, commit, deliver, verification, review, merged, canary,
            flagged, approved, mends, edition, outcome, exhausted, halts, runner, written, due,
            sections,
        }
    }
}
