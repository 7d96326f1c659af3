//! The judge on plain values, and whole passes on a real checkout.

mod judging;
mod passes;
