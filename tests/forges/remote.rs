//! A night whose remote is plain git, Gitea or GitHub, and what a person or CI does there.
//!
//! Relay reaches the API through a proxy, where a story can spoil requests and replies, and where
//! CI is played: a commit's checks are pending when Relay first asks for them, and have ended when
//! it next does.

use std::collections::HashMap;
use std::process::Command;
use std::sync::{Arc, Mutex};

use relay_http::Method;
use relay_testkit::{Night, Production, Reply, Request, Server, wait_until};
use serde_json::{Value, json};

use crate::servers::{Gitea, STAND_IN_TOKEN, StandIn, call, client};

pub type Forward<'a> = &'a dyn Fn() -> Reply;
type Meddler = Arc<dyn Fn(&Request, Forward) -> Reply + Send + Sync>;
/// The name and the conclusion of each check of a commit with these files.
type Ci = Arc<dyn Fn(&[&str]) -> Vec<(String, &'static str)> + Send + Sync>;

pub const FAILURE: &str = "expected 3 rows, found 2";

pub struct Remote {
    /// Before the night, whose end ends it.
    pub github: Option<StandIn>,
    pub night: Night,
    pub api: Option<Arc<Api>>,
    pub proxy: Option<Server>,
    pub gitea: Option<Gitea>,
}

pub struct Api {
    site: String,
    is_github: bool,
    token: String,
    repository: std::path::PathBuf,
    meddler: Mutex<Meddler>,
    ci: Mutex<Ci>,
    asked: Mutex<HashMap<String, u32>>,
}

impl Remote {
    pub fn plain() -> Option<Self> {
        Some(Self { github: None, night: Night::new(""), api: None, proxy: None, gitea: None })
    }

    pub fn gitea() -> Option<Self> {
        Gitea::start().map(Self::on_gitea)
    }

    pub fn on_gitea(gitea: Gitea) -> Self {
        let night = Night::without_remote("");
        std::os::unix::fs::symlink(gitea.repository(), night.path("remote.git")).unwrap();
        let site = gitea.url.clone();
        let token = gitea.token.clone();
        Self { github: None, night, api: None, proxy: None, gitea: Some(gitea) }
            .connect(site, token)
    }

    pub fn github() -> Option<Self> {
        let night = Night::without_remote("");
        night.sh("git init -q --bare ../remote.git");
        let github = StandIn::start(&night, "github")?;
        let site = github.url.clone();
        Some(
            Self { github: Some(github), night, api: None, proxy: None, gitea: None }
                .connect(site, STAND_IN_TOKEN.into()),
        )
    }

    fn connect(mut self, site: String, token: String) -> Self {
        let is_github = self.github.is_some();
        self.night.sh("git config --global safe.directory '*'");
        self.night.sh(&format!(
            "git remote add origin {}/owner/site.git",
            site.replace("://", &format!("://owner:{token}@"))
        ));
        self.night.sh("git push -qu origin main");
        self.env(&format!(
            "{}={token}",
            if is_github { "GH_ENTERPRISE_TOKEN" } else { "GITEA_TOKEN" }
        ));
        let ci: Ci = Arc::new(|files| {
            vec![("tests".into(), if files.contains(&"red") { "failure" } else { "success" })]
        });
        let meddler: Meddler = Arc::new(|_, forward| forward());
        let repository = self.night.path("remote.git");
        let asked = Mutex::default();
        let api = Arc::new(Api {
            site,
            is_github,
            token,
            repository,
            meddler: Mutex::new(meddler),
            ci: Mutex::new(ci),
            asked,
        });
        wait_until("the forge to see the push", || {
            api.call(Method::GET, "branches/main", &Value::Null).0 == 200
        });
        let shared = Arc::clone(&api);
        self.proxy = Some(Server::start(move |request| {
            let meddler = shared.meddler.lock().unwrap().clone();
            meddler(request, &|| shared.forward(request))
        }));
        self.api = Some(api);
        self
    }

    /// Adds a line to Relay's env file.
    pub fn env(&self, line: &str) {
        self.night.env_file(&format!(
            "{}{line}
",
            self.night.read(".config/relay/env")
        ));
    }

    /// Writes `relay.yaml` and commits it.
    pub fn settings(&self, settings: &str) {
        let forge = self.api.as_ref().zip(self.proxy.as_ref()).map(|(api, proxy)| {
            let (kind, path) =
                if api.is_github { ("github", "api/v3") } else { ("gitea", "api/v1") };
            format!("forge: {{kind: {kind}, api: '{}/{path}'}}\n", proxy.url())
        });
        let ci = if settings.contains("ci: ") { "" } else { "ci: {appear: 8s}\n" };
        self.night.settings(&format!("{}{ci}{settings}", forge.unwrap_or_default()));
        self.night.commit();
    }

    /// The same with `deliver: merge`, for a production that is healthy while its front page says
    /// `Welcome`.
    pub fn deployed(&self, settings: &str) -> Production {
        let production = Production::start(&self.night.path("remote.git"), "main");
        let url = production.url();
        let revision = production.revision_url();
        self.night.write("index.html", "Welcome\n");
        self.settings(&format!(
            "deliver: merge\n{settings}\ncanary: {{probes: [{{url: '{url}/', contains: [Welcome]}}], revision: '{revision}', \
             interval: 50ms, failures: 2, watch_for: 100ms}}"
        ));
        production
    }

    pub fn is_plain(&self) -> bool {
        self.api.is_none()
    }

    pub fn forge(&self) -> &Arc<Api> {
        self.api.as_ref().unwrap()
    }

    pub fn meddle(&self, meddler: impl Fn(&Request, Forward) -> Reply + Send + Sync + 'static) {
        *self.forge().meddler.lock().unwrap() = Arc::new(meddler);
    }

    pub fn ci(&self, ci: impl Fn(&[&str]) -> Vec<(String, &'static str)> + Send + Sync + 'static) {
        *self.forge().ci.lock().unwrap() = Arc::new(ci);
    }

    /// Keeps the first request for a merge from the forge, or with `after` its reply from Relay,
    /// until the night's file `go` exists. The file `merging` says that this has begun.
    pub fn hold_merge(&self, after: bool) {
        let merging = self.night.path("merging");
        let go = self.night.path("go");
        self.meddle(move |request, forward| {
            if !request.path().ends_with("/merge") || merging.exists() {
                return forward();
            }
            let reply = after.then(forward);
            if reply.as_ref().is_none_or(|reply| reply.status == 200) {
                std::fs::write(&merging, "").unwrap();
                wait_until("go", || go.exists());
            }
            reply.unwrap_or_else(forward)
        });
    }

    /// Refuses pushes to `main`, and merges without the check `tests`, without `approvals`, or if
    /// `strict` and behind.
    pub fn protect(&self, approvals: u32, strict: bool) {
        if self.is_plain() || self.github.is_some() {
            let refusal =
                "echo 'GH006: Protected branch update failed for refs/heads/main.'; exit 1";
            self.night.write(
                "../remote.git/hooks/update",
                format!("#!/bin/sh\n[ $1 != refs/heads/main ] || {{ {refusal}; }}\n"),
            );
        }
        if let Some(github) = &self.github {
            github
                .control(&json!({"protected": true, "required": ["tests"], "approvals": approvals, "strict": strict}));
        } else if let Some(api) = &self.api {
            let rule = json!({"rule_name": "main", "enable_status_check": true, "status_check_contexts": ["test*"],
                              "required_approvals": approvals, "block_on_outdated_branch": strict});
            assert_eq!(api.call(Method::POST, "branch_protections", &rule).0, 201);
        }
    }

    /// Changes the repository's settings: by `on_github` in the stand-in's words, or by `on_gitea`
    /// in its API's.
    pub fn configure(&self, on_github: &Value, on_gitea: &Value) {
        match &self.github {
            Some(github) => drop(github.control(on_github)),
            None => assert_eq!(self.forge().call(Method::PATCH, "", on_gitea).0, 200),
        }
    }

    /// Every pull request, oldest first.
    pub fn pulls(&self) -> Vec<Value> {
        let listed =
            self.api.as_ref().map(|api| api.call(Method::GET, "pulls?state=all", &Value::Null).1);
        let mut pulls = listed.and_then(|listed| listed.as_array().cloned()).unwrap_or_default();
        pulls.sort_by_key(|pull| pull["number"].as_u64());
        pulls
    }

    pub fn body(&self, number: usize) -> String {
        self.pulls()[number - 1]["body"].as_str().unwrap().into()
    }

    /// A person merges the open pull request from `branch`, as `squash` or `merge`.
    pub fn merge(&self, branch: &str, method: &str) {
        let Some(api) = &self.api else {
            let how = if method == "squash" { "--squash" } else { "--no-ff --no-edit" };
            return self.night.elsewhere("main", &format!("git merge -q {how} origin/{branch}"));
        };
        let pull = self
            .pulls()
            .into_iter()
            .find(|pull| pull["head"]["ref"] == branch && pull["state"] == "open")
            .unwrap();
        let (verb, body) = if api.is_github {
            (Method::PUT, json!({"merge_method": method}))
        } else {
            (Method::POST, json!({"Do": method}))
        };
        wait_until("a person's merge", || {
            api.call(verb.clone(), &format!("pulls/{}/merge", pull["number"]), &body).0 == 200
        });
    }

    /// The alerts that were raised.
    pub fn raised(&self) -> Vec<String> {
        self.night.alerts().into_iter().filter(|line| line.starts_with("alert ")).collect()
    }
}

impl Api {
    /// The `forge` setting that reaches the forge itself, rather than the proxy.
    pub fn direct_setting(&self) -> String {
        let (kind, version) = if self.is_github { ("github", "v3") } else { ("gitea", "v1") };
        format!("forge: {{kind: {kind}, api: '{}/api/{version}', repo: owner/site}}", self.site)
    }

    /// The name and the value of the variable that holds the token.
    pub fn token_variable(&self) -> (&str, &str) {
        (if self.is_github { "GH_ENTERPRISE_TOKEN" } else { "GITEA_TOKEN" }, &self.token)
    }

    /// A request of a person's, below the repository.
    pub fn call(&self, method: Method, path: &str, body: &Value) -> (u16, Value) {
        self.call_with(&self.token, method, path, body)
    }

    pub fn call_with(&self, token: &str, method: Method, path: &str, body: &Value) -> (u16, Value) {
        let url = format!(
            "{}/api/{}/repos/owner/site/{path}",
            self.site,
            if self.is_github { "v3" } else { "v1" }
        );
        call(method, url.trim_end_matches('/'), token, body)
    }

    fn forward(&self, request: &Request) -> Reply {
        if let Some(commit) = request
            .url
            .strip_suffix("&page=1")
            .and_then(|url| url.split_once("/commits/")?.1.split_once("/status?"))
        {
            self.play_ci(commit.0);
        }
        let mut onward = client()
            .request(request.method.parse().unwrap(), format!("{}{}", self.site, request.url));
        for (name, value) in request.headers.iter().filter(|(name, _)| name != "host") {
            onward = onward.header(name, value);
        }
        let response = onward.body(request.body.clone()).send().unwrap();
        let kept = response
            .headers()
            .iter()
            .filter(|(name, _)| !["transfer-encoding", "content-length"].contains(&name.as_str()));
        let headers =
            kept.map(|(name, value)| (name.to_string(), value.to_str().unwrap().into())).collect();
        Reply {
            status: response.status().as_u16(),
            headers,
            body: response.bytes().unwrap().into(),
        }
    }

    fn play_ci(&self, commit: &str) {
        let asked = *self
            .asked
            .lock()
            .unwrap()
            .entry(commit.into())
            .and_modify(|count| *count += 1)
            .or_insert(1);
        if asked > 2 {
            return;
        }
        let files = Command::new("git")
            .arg("--git-dir")
            .arg(&self.repository)
            .args(["ls-tree", "--name-only", commit])
            .output();
        let files = String::from_utf8(files.unwrap().stdout).unwrap();
        let ci = self.ci.lock().unwrap().clone();
        for (name, conclusion) in ci(&files.lines().collect::<Vec<_>>())
            .into_iter()
            .take(if asked == 1 { 1 } else { usize::MAX })
        {
            self.report(
                commit,
                &name,
                if asked == 1 && conclusion != "cancelled" { "pending" } else { conclusion },
            );
        }
    }

    /// A check run on GitHub, with a long log; a status on Gitea.
    pub fn report(&self, commit: &str, name: &str, conclusion: &str) {
        if self.is_github {
            let stamp = "2026-01-01T00:00:00.0000000Z";
            let log = format!(
                "{}{stamp} \x1b[31m{FAILURE}\x1b[0m\n{stamp} ##[error]exit code 1\n{}",
                "noise\n".repeat(5000),
                "tidying\n".repeat(200)
            );
            let conclusion = Some(conclusion).filter(|word| *word != "pending");
            let log = if conclusion == Some("failure") { log } else { String::new() };
            let check = json!({"checks": [{"head_sha": commit, "name": name, "conclusion": conclusion, "log": log}]});
            call(Method::POST, &format!("{}/control", self.site), "", &check);
        } else {
            let (state, said) = match conclusion {
                "cancelled" => ("failure", "Has been cancelled"),
                "failure" => ("failure", FAILURE),
                state => (state, ""),
            };
            let status = json!({"context": name, "state": state, "description": said});
            assert_eq!(self.call(Method::POST, &format!("statuses/{commit}"), &status).0, 201);
        }
    }
}
