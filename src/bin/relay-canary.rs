//! The same as `relay canary`.

fn main() -> std::process::ExitCode {
    night_relay::main(Some("canary"))
}
