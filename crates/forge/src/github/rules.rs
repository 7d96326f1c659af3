//! GitHub's rulesets and classic branch protection, and the ways to merge that they leave.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::methods::switched_on;
use crate::{Forge, MergeMethod, Rules, items, text};

/// The rules of a ruleset that can refuse an ordinary push. Those against force pushes and deletion
/// cannot.
const AGAINST_PUSHES: [&str; 7] = [
    "pull_request",
    "required_status_checks",
    "required_deployments",
    "merge_queue",
    "update",
    "workflows",
    "code_scanning",
];
const CLASSIC_RULE: &str = "query($owner: String!, $name: String!, $ref: String!) {
  repository(owner: $owner, name: $name) { ref(qualifiedName: $ref) {
    refUpdateRule { requiresSignatures requiresLinearHistory }
  } }
}";
/// Each way to merge, best first, with the repository's setting that allows it.
const MERGE_SWITCHES: [(MergeMethod, &str); 3] = [
    (MergeMethod::Squash, "allow_squash_merge"),
    (MergeMethod::Merge, "allow_merge_commit"),
    (MergeMethod::Rebase, "allow_rebase_merge"),
];

pub(super) fn read(forge: &Forge, branch: &str) -> Result<Rules> {
    let shown = forge.branch(branch)?;
    // `protected` is true under any ruleset too. Only classic protection sets `protection.enabled`.
    let protected = shown["protected"] == true && shown["protection"]["enabled"] != false;
    let mut rules = Rules { protected, ..Rules::default() };
    let classic = &shown["protection"]["required_status_checks"];
    if classic["enforcement_level"] != "off" {
        rules.required.extend(items(&classic["contexts"]).map(text));
    }
    for rule in ruleset(forge, branch)? {
        let kind = text(&rule["type"]);
        let details = &rule["parameters"];
        rules.protected |= AGAINST_PUSHES.contains(&kind.as_str());
        rules.queue |= kind == "merge_queue";
        rules.approvals |= details["required_approving_review_count"].as_u64() > Some(0);
        rules.no_squash |= forbids(&rule, MergeMethod::Squash);
        let checks = items(&details["required_status_checks"]);
        rules.required.extend(checks.map(|check| text(&check["context"])));
    }
    Ok(rules)
}

pub(super) fn requires_signatures(forge: &Forge, branch: &str) -> Result<bool> {
    let by_ruleset =
        ruleset(forge, branch)?.iter().any(|rule| rule["type"] == "required_signatures");
    Ok(by_ruleset || classic_rule(forge, branch)?["requiresSignatures"] == true)
}

pub(super) fn merge_method(forge: &Forge, branch: &str) -> Result<MergeMethod> {
    let ruleset = ruleset(forge, branch)?;
    if let Some(queue) = ruleset.iter().find(|rule| rule["type"] == "merge_queue") {
        return Ok(match queue["parameters"]["merge_method"].as_str() {
            Some("MERGE") => MergeMethod::Merge,
            Some("REBASE") => MergeMethod::Rebase,
            _ => MergeMethod::Squash,
        });
    }
    let mut allowed = allowed_methods(&forge.repository()?, &ruleset);
    // Classic protection costs a request, so it is read only where it could change the choice.
    if allowed == [MergeMethod::Merge, MergeMethod::Rebase]
        && classic_rule(forge, branch)?["requiresLinearHistory"] == true
    {
        allowed.remove(0);
    }
    Ok(MergeMethod::best_of(&allowed))
}

/// The methods that may be used, best first.
fn allowed_methods(repository: &Value, ruleset: &[Value]) -> Vec<MergeMethod> {
    let mut methods = switched_on(&MERGE_SWITCHES, repository);
    methods.retain(|method| !ruleset.iter().any(|rule| forbids(rule, *method)));
    methods
}

fn forbids(rule: &Value, method: MergeMethod) -> bool {
    if rule["type"] == "required_linear_history" {
        return method == MergeMethod::Merge;
    }
    let listed = rule["parameters"]["allowed_merge_methods"].as_array();
    listed.is_some_and(|names| !names.contains(&method.name().into()))
}

/// The rules that GitHub's rulesets put on a branch.
fn ruleset(forge: &Forge, branch: &str) -> Result<Vec<Value>> {
    let path: Vec<&str> = ["rules", "branches"].into_iter().chain(branch.split('/')).collect();
    let url = forge.list_url(&path, &[]);
    // A private repository on the free plan has no rulesets, and answers 403; an old server
    // answers 404.
    if matches!(forge.api()?.read(&url)?.status, 403 | 404) {
        return Ok(Vec::new());
    }
    forge.api()?.list(&url, "", &|_| false)
}

/// What only GraphQL shows of GitHub's classic protection to a user who is no administrator.
/// Null if there is none.
fn classic_rule(forge: &Forge, branch: &str) -> Result<Value> {
    if forge.branch(branch)?["protected"] != true {
        return Ok(Value::Null);
    }
    let location = &forge.0.location;
    let variables = json!({"owner": location.owner, "name": location.name, "ref": format!("refs/heads/{branch}")});
    match forge.graphql(CLASSIC_RULE, &variables)? {
        Ok(data) => Ok(data["repository"]["ref"]["refUpdateRule"].clone()),
        Err(why) => {
            bail!("GitHub does not show what protects {branch} ({why}); check the token's rights")
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::MergeMethod::{Merge, Rebase, Squash};

    #[test]
    fn a_method_must_be_allowed_by_the_repository_and_by_every_rule() {
        let no_squash = json!({"allow_squash_merge": false});
        let linear = json!({"type": "required_linear_history"});
        let only_rebase =
            json!({"type": "pull_request", "parameters": {"allowed_merge_methods": ["rebase"]}});
        assert_eq!(allowed_methods(&json!({}), &[]), [Squash, Merge, Rebase]);
        assert_eq!(allowed_methods(&no_squash, &[]), [Merge, Rebase]);
        assert_eq!(allowed_methods(&no_squash, &[linear]), [Rebase]);
        assert_eq!(allowed_methods(&json!({}), &[only_rebase]), [Rebase]);
    }
}
