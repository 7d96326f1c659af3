//! Which hosts the proxy connects to. No I/O.

use std::net::{IpAddr, Ipv4Addr};

use relay_config::HostRule;

/// How far the rules allow a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Permission {
    Refused,
    /// A wildcard covers it. Anybody may own such a name, and point it at the owner's network.
    IfPublic,
    Named,
}

pub(crate) fn permission(rules: &[HostRule], host: &str, port: u16) -> Permission {
    let covering: Vec<_> = rules.iter().filter(|rule| rule.covers(host, port)).collect();
    match &covering[..] {
        [] => Permission::Refused,
        rules if rules.iter().all(|rule| rule.is_wildcard()) => Permission::IfPublic,
        _ => Permission::Named,
    }
}

/// Whether the address is one of the internet's, and not of this machine or its network.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        // Only 2000::/3 is routed.
        IpAddr::V6(address) => address.segments()[0] >> 13 == 1,
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let [first, second, ..] = address.octets();
    // Carriers and VPNs such as Tailscale use 100.64.0.0/10.
    let is_shared = first == 100 && (64..128).contains(&second);
    let is_local = address.is_private() || address.is_loopback() || address.is_link_local();
    !(is_local || is_shared || first == 0 || first >= 224)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_allowed_by_its_name_and_its_port() {
        let rules = ["api.example.com", "*.example.org", "localhost:5432", "db.example.com:5432"]
            .map(|rule| rule.parse().unwrap());
        let table = [
            ("API.example.com.", 443, Permission::Named),
            ("api.example.com", 80, Permission::Named),
            ("api.example.com", 22, Permission::Refused),
            ("api.example.com.test", 443, Permission::Refused),
            ("a.b.example.org", 443, Permission::IfPublic),
            ("example.org", 443, Permission::Refused),
            ("badexample.org", 443, Permission::Refused),
            ("127.0.0.1", 5432, Permission::Named),
            ("[::1]", 5432, Permission::Named),
            ("localhost", 80, Permission::Refused),
            ("db.example.com", 443, Permission::Refused),
        ];
        for (host, port, expected) in table {
            assert_eq!(permission(&rules, host, port), expected, "{host}:{port}");
        }
    }

    #[test]
    fn addresses_of_the_machine_and_its_network_are_not_public() {
        let local = "127.0.0.9 10.1.2.3 192.168.0.1 169.254.0.7 100.100.0.1 0.0.0.0 ::1 fd00::1 \
            fe80::1 ::ffff:10.0.0.1";
        for address in local.split(' ') {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in ["192.0.2.1", "2001:db8::1"] {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }
}
