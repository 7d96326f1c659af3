//! The same as `relay watch`.

fn main() -> std::process::ExitCode {
    night_relay::main(Some("watch"))
}
