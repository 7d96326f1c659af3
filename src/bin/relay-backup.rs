//! The same as `relay backup`.

fn main() -> std::process::ExitCode {
    relay_shim::become_role("backup")
}
