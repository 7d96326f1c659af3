//! Imports point down the layers that `docs/architecture.md` lists, and no role imports another.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;

/// The layers, from the top down.
const LAYERS: [(&str, &str); 4] = [
    ("roles", "backup canary pr-gate reviewer routine watch watchdog"),
    ("what roles share", "build decisions digest inbox intake paperwork project role status"),
    (
        "doors to the outside",
        "agent alerts browser clone forge git guard home host http nomad probe process sandbox shim snapshot \
         survey worktree",
    ),
    ("text and decisions", "checks config credentials overnight proof protocol syntax tickets"),
];
/// The one role that may import another.
const REVIEWER_ASKS_GATE: (&str, &str) = ("reviewer", "pr-gate");

fn layer_of(name: &str) -> Option<usize> {
    LAYERS.iter().position(|(_, crates)| crates.split(' ').any(|listed| listed == name))
}

/// Why the crate `from` may not import the crate `to`, if it may not.
fn objection(from: &str, to: &str) -> Option<String> {
    let (Some(upper), Some(lower)) = (layer_of(from), layer_of(to)) else {
        return Some(format!("{from} or {to} is in no layer"));
    };
    if lower < upper {
        Some(format!("{from} imports {to} from a layer above it: {}", LAYERS[lower].0))
    } else if lower == 0 && (from, to) != REVIEWER_ASKS_GATE {
        Some(format!("the role {from} imports the role {to}"))
    } else {
        None
    }
}

/// Each of Relay's library crates, with those of them that it imports outside its tests.
fn imports() -> BTreeMap<String, Vec<String>> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    let output = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let short_name =
        |package: &Value| Some(package["name"].as_str()?.strip_prefix("night-relay-")?.to_owned());
    let mut imports = BTreeMap::new();
    for package in metadata["packages"].as_array().unwrap() {
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        let used = dependencies.filter(|it| it["kind"] != "dev").filter_map(short_name).collect();
        imports.extend(short_name(package).map(|name| (name, used)));
    }
    imports.remove("testkit");
    imports
}

#[test]
fn no_import_points_up_and_no_role_imports_another() {
    let imports = imports();
    assert!(imports["reviewer"].contains(&"pr-gate".into()), "{imports:?}");
    let page = include_str!("../../docs/architecture.md");
    for (from, imported) in &imports {
        assert!(layer_of(from).is_some(), "{from} is in no layer; add it here");
        assert!(page.contains(&format!("`{from}`")), "docs/architecture.md does not list {from}");
        for to in imported {
            assert_eq!(objection(from, to), None);
        }
    }
}

#[test]
fn a_wrong_import_is_named() {
    assert!(objection("protocol", "git").unwrap().contains("from a layer above it"));
    assert!(objection("status", "watch").unwrap().contains("from a layer above it"));
    assert!(objection("watchdog", "watch").unwrap().contains("imports the role watch"));
    assert_eq!(objection("watch", "git"), None);
}
