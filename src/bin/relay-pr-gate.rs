//! The same as `relay pr-gate`.

fn main() -> std::process::ExitCode {
    night_relay::main(Some("pr-gate"))
}
