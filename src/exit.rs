//! Exit codes, and how a failure is told.

use std::io::{self, Write};
use std::process::ExitCode;

/// Something is blocked, held, refused or unreadable, or a command failed.
pub(crate) const TROUBLE: u8 = 1;
/// Bad usage or settings.
pub(crate) const USAGE: u8 = 2;
/// Halted, stopped or out of budget.
pub(crate) const HALTED: u8 = 3;

/// How a command ends: with a code, or with an error to print first.
pub(crate) type Exit = Result<u8, Failure>;

#[derive(Debug)]
pub(crate) struct Failure {
    code: u8,
    error: anyhow::Error,
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { code: TROUBLE, error: error.into() }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#}", self.error)
    }
}

/// Marks an error as the caller's to fix before the command can run at all.
pub(crate) trait Usage<T> {
    fn usage(self) -> Result<T, Failure>;
}

impl<T, E: Into<anyhow::Error>> Usage<T> for Result<T, E> {
    fn usage(self) -> Result<T, Failure> {
        self.map_err(|error| Failure { code: USAGE, error: error.into() })
    }
}

pub(crate) fn report(exit: Exit) -> ExitCode {
    ExitCode::from(exit.unwrap_or_else(|Failure { code, error }| {
        // With standard error closed, the exit code is all that can be said.
        let _ =
            writeln!(io::stderr(), "error: {}", relay_process::plain_text(&format!("{error:#}")));
        code
    }))
}
