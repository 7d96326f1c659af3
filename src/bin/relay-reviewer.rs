//! The same as `relay reviewer`.

fn main() -> std::process::ExitCode {
    relay_shim::become_role("reviewer")
}
