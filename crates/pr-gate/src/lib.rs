//! pr-gate
