//! The same as `relay backup`.

fn main() -> std::process::ExitCode {
    night_relay::main(Some("backup"))
}
