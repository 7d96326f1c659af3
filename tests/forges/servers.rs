//! Starts Gitea and the stand-ins on loopback.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use relay_http::{Client, Method, Options, Redirects};
use relay_testkit::{Night, Running, User, require, wait_for, wait_until};
use serde_json::{Value, json};

pub const STAND_IN_TOKEN: &str = "stand-in-token";

pub fn client() -> &'static Client {
    static CLIENT: OnceLock<Client> = OnceLock::new();
    CLIENT.get_or_init(|| {
        Options::for_url("http://127.0.0.1", Duration::from_secs(100))
            .redirects(Redirects::Never)
            .client()
            .unwrap()
    })
}

/// The status and the body.
pub fn call(method: Method, url: &str, token: &str, body: &Value) -> (u16, Value) {
    let request = client()
        .request(method, url)
        .bearer_auth(token)
        .header("x-github-api-version", "2022-11-28");
    let response = if body.is_null() { request } else { request.json(body) }.send().unwrap();
    (response.status().as_u16(), response.json().unwrap_or_default())
}

/// A program of `stand-ins/`. It ends with its night. Dropping it asserts that all traffic kept to
/// the description.
pub struct StandIn {
    pub url: String,
    _process: Running,
}

impl StandIn {
    pub fn start(night: &Night, name: &str) -> Option<Self> {
        let script = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(format!("tests/forges/stand-ins/{name}.mjs"));
        let mut command = night.command(require("stand-in")?.to_str().unwrap());
        let process = night.spawn(command.arg(script).arg(night.path("remote.git")));
        let url = wait_for("a stand-in", || Some(process.text().split_once('\n')?.0.to_owned()));
        assert!(url.starts_with("http"), "{}", process.text());
        Some(Self { url, _process: process })
    }

    pub fn control(&self, change: &Value) -> Value {
        call(Method::POST, &format!("{}/control", self.url), "", change).1
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        let faults = call(Method::GET, &format!("{}/faults", self.url), "", &Value::Null).1;
        if std::thread::panicking() {
            return eprintln!("--- faults of the stand-in\n{faults:#}");
        }
        assert_eq!(faults, json!([]));
    }
}

/// A Gitea of its own, with the empty repository owner/site.
pub struct Gitea {
    pub url: String,
    pub token: String,
    program: PathBuf,
    process: Child,
    user: User,
}

impl Gitea {
    pub fn start() -> Option<Self> {
        Self::start_as(User::new(), "")
    }

    /// One with a key of its own, with which it signs the merges that it makes.
    pub fn start_signing() -> Option<Self> {
        let user = User::new();
        let key = user.home().join("signing-key");
        let mut keygen = user.command(require("ssh-keygen")?);
        assert!(
            keygen
                .args(["-q", "-t", "ed25519", "-N", "", "-f"])
                .arg(&key)
                .status()
                .unwrap()
                .success()
        );
        let settings = format!(
            "[repository.signing]\nSIGNING_FORMAT = ssh\nSIGNING_KEY = {}.pub\nSIGNING_NAME = Gitea\n\
             SIGNING_EMAIL = gitea@example.com\nMERGES = always\n",
            key.display()
        );
        Self::start_as(user, &settings)
    }

    fn start_as(user: User, more_settings: &str) -> Option<Self> {
        let program = user.install(&require("gitea")?);
        let home = user.home();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let url = format!("http://127.0.0.1:{port}");
        let settings = home.join("app.ini");
        let text = format!(
            "WORK_PATH = {}\n[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}/\nDISABLE_SSH = true\n\
             OFFLINE_MODE = true\nLFS_START_SERVER = true\n[database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 20000\n\
             [security]\nINSTALL_LOCK = true\n[cron.update_checker]\nENABLED = false\n\
             [picture]\nDISABLE_GRAVATAR = true\nENABLE_FEDERATED_AVATAR = false\n[repository]\nROOT = repositories\n[oauth2]\nJWT_SIGNING_ALGORITHM = HS256\n",
            home.display()
        );
        fs::write(&settings, text + more_settings).unwrap();
        user.hand_over(&settings);
        let gitea = |words: &str| {
            let mut command = user.command(&program);
            // Each push starts the program again for each hook, and collecting garbage is much of
            // that time.
            command.env("GOGC", "1000").arg("-c").arg(&settings).args(words.split(' '));
            command
        };
        let run = |words: &str| {
            let output = gitea(words).output().unwrap();
            assert!(output.status.success(), "{output:?}");
            String::from_utf8(output.stdout).unwrap()
        };
        run("migrate");
        let account = "--username owner --password not-a-secret --email owner@example.com --must-change-password=false";
        let made =
            run(&format!("admin user create {account} --access-token --access-token-scopes all"));
        let token = made.split_whitespace().last().unwrap().to_owned();
        let process = gitea("web").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let gitea = Self { url, token, program, process, user };
        let health = format!("{}/api/healthz", gitea.url);
        wait_until("Gitea", || {
            client().get(&health).send().is_ok_and(|reply| reply.status() == 200)
        });
        let made = call(
            Method::POST,
            &format!("{}/api/v1/user/repos", gitea.url),
            &gitea.token,
            &json!({"name": "site"}),
        );
        assert_eq!(made.0, 201, "{}", made.1);
        // This hook only guards refs/pull, which no story pushes to, and costs a third of each
        // push.
        fs::remove_file(gitea.repository().join("hooks/update")).unwrap();
        Some(gitea)
    }

    /// Makes another account, and gives its token.
    pub fn add_user(&self, name: &str) -> String {
        let mut command = self.user.command(&self.program);
        command.arg("-c").arg(self.user.home().join("app.ini"));
        command.args([
            "admin",
            "user",
            "create",
            "--username",
            name,
            "--email",
            &format!("{name}@example.com"),
        ]);
        command.args("--password not-a-secret --must-change-password=false".split(' '));
        let output =
            command.args("--access-token --access-token-scopes all".split(' ')).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().split_whitespace().last().unwrap().to_owned()
    }

    pub fn repository(&self) -> PathBuf {
        self.user.home().join("repositories/owner/site.git")
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        // These fail only if Gitea has ended already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
