//! The same as `relay watch`.

fn main() -> std::process::ExitCode {
    relay_shim::become_role("watch")
}
