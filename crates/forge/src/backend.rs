//! All that differs between kinds of forge.
//!
//! To add a forge, name it in [`Kind`] and in `relay_config::ForgeKind`, implement [`Backend`] in a
//! module of its own, and list it here. `tests/forges/contract.rs` says what it must do.

use anyhow::Result;
use relay_config::ForgeKind;
use relay_http::{Api, Method, Url};
use serde_json::Value;

use crate::gitea::Gitea;
use crate::github::Github;
use crate::{
    Check, Forge, Issue, IssueEvent, Kind, MergeMethod, Merging, Pull, ReviewComment, Rules,
};

/// The parameters of a request for a list.
pub(crate) type Query = Vec<(&'static str, String)>;

/// One kind of forge. A method with no comment here is described at the method of the same name on
/// [`Forge`].
pub(crate) trait Backend {
    fn name(&self) -> &'static str;

    /// Whether the name of a host shows that it runs this forge.
    fn recognizes(&self, host: &str) -> bool;

    /// The usual address of the API, for a site whose address ends in a slash.
    fn default_api(&self, host: &str, site: &Url) -> String;

    /// Where to look for the token of the API on this host.
    fn token_places(&self, api_host: &str) -> TokenPlaces;

    fn token_advice(&self) -> &'static str;

    /// Adds the headers and the pace that the API asks for.
    fn configure(&self, api: Api) -> Api {
        api
    }

    /// The parameter that asks for the largest pages.
    fn page_size(&self) -> (&'static str, &'static str);

    /// The query for the open pull requests from `branch`. The result may include others.
    fn open_pulls_query(&self, owner: &str, branch: &str) -> Query;

    /// The query for the closed pull requests from `branch` into `base`. The latest must be on the
    /// first page.
    fn closed_pulls_query(&self, owner: &str, branch: &str, base: &str) -> Query;

    /// The branch that a pull request comes from, even if that has been deleted.
    fn head_branch(&self, pull: &Value) -> String;

    fn is_draft(&self, pull: &Value) -> bool;

    /// Whether a user may write, when the token may not read permissions. True if in doubt.
    fn is_likely_writer(&self, forge: &Forge, login: &str) -> Result<bool>;

    fn checks(&self, forge: &Forge, commit: &str) -> Result<Vec<Check>>;

    /// The job whose log belongs to a check of `commit`.
    fn job_of(&self, forge: &Forge, commit: &str, check: &Check) -> Result<Option<u64>>;

    fn has_actions_off(&self, forge: &Forge) -> Result<bool>;

    fn rules(&self, forge: &Forge, branch: &str) -> Result<Rules>;

    fn requires_signatures(&self, forge: &Forge, branch: &str) -> Result<bool>;

    fn has_signing_key(&self, forge: &Forge) -> Result<bool>;

    fn merge_method(&self, forge: &Forge, branch: &str) -> Result<MergeMethod>;

    /// The verb and the body of a request that merges `merge.head` and no other commit.
    fn merge_request(&self, merge: &MergeRequest) -> (Method, Value);

    fn merge_command(&self, forge: &Forge, pull: &Pull, method: MergeMethod) -> String;

    /// What stands between the repository and the number in the address of a pull request's page.
    fn pulls_folder(&self) -> &'static str;

    fn review_comments(&self, forge: &Forge, pull: u64) -> Result<Vec<ReviewComment>>;

    fn issue_events(&self, forge: &Forge, issue: &Issue) -> Result<Vec<IssueEvent>>;

    fn attach_picture(
        &self,
        _: &Forge,
        _pull: u64,
        _name: &str,
        _: &[u8],
    ) -> Result<Option<String>> {
        Ok(None)
    }

    /// `None` if this forge has no merge queues.
    fn merge_queue(&self) -> Option<&dyn MergeQueue> {
        None
    }

    fn has_boards(&self) -> bool {
        false
    }

    fn has_deployments(&self) -> bool {
        false
    }
}

/// A forge's queue of pull requests, which it tests and merges by itself.
pub(crate) trait MergeQueue {
    fn contains(&self, forge: &Forge, pull: &Pull) -> Result<bool>;

    /// Adds the pull request, if its head is `head`.
    fn add(&self, forge: &Forge, pull: &Pull, head: &str) -> Result<Merging>;

    /// Asks for the pull request to be taken out. Only `contains` tells whether it was.
    fn remove(&self, forge: &Forge, pull: &Pull) -> Result<()>;
}

pub(crate) struct TokenPlaces {
    /// The first that is set counts.
    pub variables: [&'static str; 2],
    /// The host whose login `gh` is asked for, if no variable is set.
    pub gh_host: Option<String>,
}

pub(crate) struct MergeRequest<'a> {
    pub method: &'a str,
    pub head: &'a str,
    pub title: &'a str,
    pub body: &'a str,
}

impl Kind {
    pub(crate) fn backend(self) -> &'static dyn Backend {
        match self {
            Self::Github => &Github,
            Self::Gitea => &Gitea,
        }
    }

    /// The kind that the settings name, if they name one.
    pub(crate) fn from_setting(setting: ForgeKind) -> Option<Self> {
        match setting {
            ForgeKind::Github => Some(Self::Github),
            ForgeKind::Gitea => Some(Self::Gitea),
            ForgeKind::Auto | ForgeKind::None => None,
        }
    }

    /// The kind that a host's name implies, if any.
    pub(crate) fn from_host(host: &str) -> Option<Self> {
        [Self::Github, Self::Gitea].into_iter().find(|kind| kind.backend().recognizes(host))
    }
}
