//! People other than the owner.

use relay_config::{Config, Variables};
use relay_forge::Forge;
use relay_http::Method;
use serde_json::{Value, json};

use crate::remote::Remote;

/// Someone with an account on the forge.
pub struct Person<'a> {
    remote: &'a Remote,
    login: &'static str,
    /// Only Gitea tells people apart by their tokens.
    token: String,
}

impl<'a> Person<'a> {
    pub fn stranger(remote: &'a Remote, login: &'static str) -> Self {
        let token = remote.gitea.as_ref().map(|gitea| gitea.add_user(login)).unwrap_or_default();
        Self { remote, login, token }
    }

    pub fn writer(remote: &'a Remote, login: &'static str) -> Self {
        let person = Self::stranger(remote, login);
        if let Some(github) = &remote.github {
            github.control(&json!({ "writers": [login] }));
        } else {
            let path = format!("collaborators/{login}");
            assert_eq!(
                remote.forge().call(Method::PUT, &path, &json!({"permission": "write"})).0,
                204
            );
        }
        person
    }

    /// A request below the repository, which must succeed.
    #[track_caller]
    pub fn call(&self, method: Method, path: &str, body: &Value) -> Value {
        let (status, answer) = match &self.remote.github {
            Some(_) => self.remote.forge().call_with(
                &format!("token-of-{}", self.login),
                method,
                path,
                body,
            ),
            None => self.remote.forge().call_with(&self.token, method, path, body),
        };
        assert!((200..300).contains(&status), "{status} {answer}");
        answer
    }

    /// Gives the comment's id.
    pub fn comment(&self, thread: u64, body: &str) -> Value {
        self.call(Method::POST, &format!("issues/{thread}/comments"), &json!({ "body": body }))["id"].take()
    }

    /// A review of pull request 1.
    pub fn review(&self, verdict: &str) -> Value {
        self.review_saying(1, verdict, "Look.", &[])
    }

    /// Takes GitHub's word for the verdict, and gives the review's id on Gitea. Each remark is on
    /// the first line of a file.
    pub fn review_saying(
        &self,
        pull: u64,
        verdict: &str,
        body: &str,
        remarks: &[(&str, &str)],
    ) -> Value {
        let remark =
            |(path, body): &(&str, &str)| json!({"path": path, "body": body, "new_position": 1});
        let comments: Vec<Value> = remarks.iter().map(remark).collect();
        if let Some(github) = &self.remote.github {
            let review = json!({"pull": pull, "login": self.login, "verdict": verdict, "body": body, "comments": comments});
            return github.control(&json!({ "reviews": [review] }));
        }
        let event =
            verdict.replace("CHANGES_REQUESTED", "REQUEST_CHANGES").replace("COMMENTED", "COMMENT");
        let review = json!({"event": event, "body": body, "comments": comments});
        self.call(Method::POST, &format!("pulls/{pull}/reviews"), &review)["id"].clone()
    }

    pub fn dismiss(&self, review: &Value) {
        if self.remote.github.is_some() {
            self.review("DISMISSED");
        } else {
            let path = format!("pulls/1/reviews/{review}/dismissals");
            assert_eq!(
                self.remote.forge().call(Method::POST, &path, &json!({"message": "Done."})).0,
                200
            );
        }
    }

    /// The objections as Relay would read them with this person's token, which is no
    /// administrator's.
    pub fn objections_on_gitea(&self) -> Option<usize> {
        let url = &self.remote.gitea.as_ref()?.url;
        let settings = format!("forge: {{kind: gitea, api: '{url}/api/v1', repo: owner/site}}");
        let config =
            Config::parse(&settings, &Variables::from([("GITEA_TOKEN", self.token.as_str())]))
                .unwrap();
        Some(Forge::of(&config, "").unwrap().unwrap().objections(1).unwrap().len())
    }
}
