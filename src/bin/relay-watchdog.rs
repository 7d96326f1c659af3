//! The same as `relay watchdog`.

fn main() -> std::process::ExitCode {
    night_relay::main(Some("watchdog"))
}
