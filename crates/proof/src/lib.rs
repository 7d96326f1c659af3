//! Decides whether a change's tests prove that it does what was asked.
//!
//! A change is [`split`] into its tests and the rest. From that come two more trees to run `test`
//! on, and [`judge`] says what the runs show. It never does I/O. Start reading at [`judge`].

mod comments;
mod files;
mod inline;
mod judge;
mod junit;
mod run;
mod split;

pub use files::{FileRole, TestFiles};
pub use judge::{Judgement, Question, Subject, judge};
pub use junit::{Outcome, TestCase, TestReport};
pub use run::{RunEnd, TestRun, name_some};
pub use split::{ChangedFile, EditedTests, FileEdit, Split, split};
