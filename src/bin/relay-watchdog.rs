//! The same as `relay watchdog`.

fn main() -> std::process::ExitCode {
    relay_shim::become_role("watchdog")
}
