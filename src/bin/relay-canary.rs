//! The same as `relay canary`.

fn main() -> std::process::ExitCode {
    relay_shim::become_role("canary")
}
