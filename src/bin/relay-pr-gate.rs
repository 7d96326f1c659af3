//! The same as `relay pr-gate`.

fn main() -> std::process::ExitCode {
    relay_shim::become_role("pr-gate")
}
