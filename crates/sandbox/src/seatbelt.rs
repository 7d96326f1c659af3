//! The profile of Seatbelt, for macOS. It has no namespaces, so ports are the machine's own.

use crate::view::{Access, Rule};

pub(crate) const PROGRAM: &str = "/usr/bin/sandbox-exec";

const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-shm ipc-posix-sem pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow file-read-metadata)
(allow file-read* (literal "/") (subpath "/dev"))
(allow file-write* file-ioctl (literal "/dev/null") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.trustd.agent"))
(allow network-bind network-inbound (local ip "localhost:*"))
"#;

/// `ports` are those of this machine that the command may connect to. The later rule wins.
pub(crate) fn profile(rules: &[Rule], ports: &[u16]) -> String {
    let mut profile = BASE.to_owned();
    for port in ports {
        profile += &format!("(allow network-outbound (remote ip \"localhost:{port}\"))\n");
    }
    for Rule { path, access } in rules {
        let real = path.canonicalize().unwrap_or_else(|_| path.clone());
        // A JSON string is a Scheme one too.
        let filter = format!("(subpath {})", serde_json::Value::from(real.to_string_lossy()));
        profile += &match access {
            Access::Hidden => format!("(deny file-read-data file-write* {filter})\n"),
            Access::Read => {
                format!("(allow file-read* file-read-data {filter})\n(deny file-write* {filter})\n")
            }
            Access::Write => format!("(allow file-read* file-read-data file-write* {filter})\n"),
        };
    }
    profile
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_text_and_a_deeper_rule_comes_later() {
        let rule = |path: &str, access| Rule { path: path.into(), access };
        let rules = [rule("/a\"b", Access::Write), rule("/a\"b/config", Access::Read)];
        let profile = profile(&rules, &[3128]);
        let last: Vec<&str> = profile.lines().rev().take(4).collect();
        assert_eq!(last[0], r#"(deny file-write* (subpath "/a\"b/config"))"#);
        assert!(last[2].ends_with(r#"file-write* (subpath "/a\"b"))"#), "{profile}");
        assert!(last[3].contains("localhost:3128"), "{profile}");
    }
}
