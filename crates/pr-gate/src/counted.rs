//! Which checks count, by `ci.ignore` and `ci.only`. No I/O.

use relay_config::{CountedChecks, RepositoryRules};
use relay_forge::{Check, CheckState};

use crate::ci::is_named;

pub(crate) struct Selection {
    pub counted: Vec<Check>,
    pub left_out: Vec<Check>,
}

/// A check that the repository requires always counts, since an administrator's token could merge
/// past it.
pub(crate) fn select(
    checks: Vec<Check>,
    settings: &RepositoryRules,
    required: &[String],
) -> Selection {
    let is_among = |check: &Check, names: &[String]| names.iter().any(|name| is_named(check, name));
    // A required job that waits for another one has no check until that one ends.
    let more_may_come =
        required.iter().any(|name| !checks.iter().any(|check| is_named(check, name)));
    let counts = |check: &Check| {
        if is_among(check, required) {
            return true;
        }
        if is_among(check, &settings.ignored_checks) {
            return false;
        }
        match settings.counted_checks {
            CountedChecks::All => true,
            CountedChecks::Required => more_may_come && check.state == CheckState::Pending,
        }
    };
    let (counted, left_out) = checks.into_iter().partition(counts);
    Selection { counted, left_out }
}

#[cfg(test)]
mod tests {
    use relay_config::{Config, Variables};

    use super::*;

    fn counted(ci: &str, required: &[&str]) -> Vec<String> {
        let checks = [
            ("tests", CheckState::Passed),
            ("codecov/patch", CheckState::Failed),
            ("lint [old]", CheckState::Broken),
            ("slow", CheckState::Pending),
        ];
        let checks =
            checks.map(|(name, state)| Check { name: name.into(), state, ..Check::default() });
        let config = Config::parse(&format!("ci: {ci}"), &Variables::default()).unwrap();
        let required: Vec<String> = required.iter().map(ToString::to_string).collect();
        select(checks.into(), &config.rules, &required)
            .counted
            .into_iter()
            .map(|check| check.name)
            .collect()
    }

    #[test]
    fn an_ignored_check_counts_only_if_it_is_required() {
        assert_eq!(counted("{}", &[]).len(), 4);
        assert_eq!(counted("{ignore: ['codecov*', 'lint [old]']}", &[]), ["tests", "slow"]);
        assert_eq!(counted("{ignore: ['*']}", &[]), [""; 0]);
        assert_eq!(counted("{ignore: ['*']}", &["codecov/patch"]), ["codecov/patch"]);
    }

    #[test]
    fn only_required_waits_for_other_checks_while_a_required_one_has_yet_to_appear() {
        assert_eq!(counted("{only: required}", &["test*"]), ["tests"]);
        assert_eq!(counted("{only: required}", &["tests", "deploy"]), ["tests", "slow"]);
        assert_eq!(counted("{only: required}", &[]), [""; 0]);
    }
}
