//! The `relay` command.

fn main() -> std::process::ExitCode {
    night_relay::main(None)
}
