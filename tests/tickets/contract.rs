//! What every source of briefs must do.

use relay_testkit::{Night, assert_has};
use serde_json::{Value, json};

use crate::{done, night};

/// The second item's text. Its lines would change the brief if they were read as its header.
const LIKE_A_HEADER: &str = "Model: from-the-text\nOwns: nothing/\n\nThe item's own words.";

/// A source with three items, `01` to `03`, each of which follows the one before.
struct Source {
    write_items: fn(&Night),
    command: &'static str,
    /// The branch on which its work lands.
    branch: &'static str,
    /// The items that the source's own record has as done.
    done: fn(&Night) -> String,
}

fn keeps_the_contract(source: &Source) {
    let night = night("retry: {attempts: 1}");
    (source.write_items)(&night);
    night.brief("stray", "This is for `relay run`.");
    night
        .agent(r#"[ $RELAY_BRIEF != 02 ] || [ -e "$NIGHT/mended" ] || exit 1; touch $RELAY_BRIEF"#);
    let built = || {
        let mut items: Vec<_> = night.runs().iter().map(|run| run[..2].to_owned()).collect();
        items.dedup();
        items.join(" ")
    };

    // An item that fails is not reported as done, and keeps back the one that follows it.
    assert_ne!(night.relay(source.command).code, 0);
    assert_eq!(built(), "01 02");
    assert_eq!((source.done)(&night), "01");

    // The same command carries on, and each item lands once.
    night.release("mended");
    assert_eq!(night.relay(source.command).code, 0);
    assert_eq!(built(), "01 02 03");
    assert_eq!((source.done)(&night), "01 02 03");
    assert_eq!(night.landings(source.branch), ["#01", "#02", "#03"]);

    // What is done is not built again.
    let runs = night.runs();
    assert_eq!(night.relay(source.command).code, 0);
    assert_eq!(night.runs(), runs);

    // An item's text reaches the agent as text, and the owner's own queue is left alone.
    assert_has(&night.read("prompt-02"), LIKE_A_HEADER);
    assert!(!night.read("runs").contains("from-the-text"), "{runs:?}");
    assert_eq!(night.read("checkout/queue/stray.md"), "This is for `relay run`.");
}

const ITEMS: [(&str, &str, &str); 3] =
    [("01", "None", "First."), ("02", "01", LIKE_A_HEADER), ("03", "02", "Last.")];

#[test]
fn tickets_keep_the_contract() {
    keeps_the_contract(&Source {
        write_items: |night| {
            for (id, blocker, text) in ITEMS {
                let fields = format!("**Status:** ready-for-agent\n\n**Blocked by:** {blocker}");
                let file = format!(".scratch/shop/issues/{id}-item.md");
                night.write(&file, format!("# Item\n\n{fields}\n\n## Work\n\n{text}\n"));
            }
        },
        command: "tickets command --retry-delay 0",
        branch: "work",
        done,
    });
}

#[test]
fn prompts_keep_the_contract() {
    keeps_the_contract(&Source {
        write_items: |night| {
            let prompts = ITEMS.map(|(id, _, text)| json!({"id": id, "label": id, "prompt": text}));
            let file = json!({
                "project_path": "checkout",
                "branch_name": "batch",
                "base_branch": "work",
                "pr_title": "Three items",
                "prompts": prompts,
            });
            night.write("../prompts.json", file.to_string());
        },
        command: "prompts ../prompts.json",
        branch: "batch",
        done: |night| {
            let state: Value =
                serde_json::from_str(&night.read(".overnight/state/batch.json")).unwrap();
            let items = state["completions"].as_array().unwrap().iter();
            let completed = items.filter(|item| item["status"] == "completed");
            completed.map(|item| item["id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
        },
    });
}
