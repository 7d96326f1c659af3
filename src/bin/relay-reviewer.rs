//! The same as `relay reviewer`.

fn main() -> std::process::ExitCode {
    night_relay::main(Some("reviewer"))
}
