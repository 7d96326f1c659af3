//! A scripted model on loopback that speaks enough of the Anthropic Messages API for the real
//! `claude` and `pi`, and of the OpenAI Responses API for `codex`.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::{Reply, Request, Server};

/// The model's answer to one request.
#[derive(Clone, Debug)]
pub struct Step {
    answer: Answer,
    headers: Vec<(String, String)>,
    tokens: (u64, u64),
}

#[derive(Clone, Debug)]
enum Answer {
    Text(String),
    Tool { name: String, input: Value },
    Error { status: u16, kind: String, message: String },
    Cut,
}

impl Step {
    fn new(answer: Answer) -> Self {
        Self { answer, headers: Vec::new(), tokens: (100, 20) }
    }

    /// Says this and ends the turn.
    pub fn text(text: &str) -> Self {
        Self::new(Answer::Text(text.to_owned()))
    }

    /// Has the CLI run a shell command.
    pub fn shell(command: &str) -> Self {
        Self::tool("Bash", json!({ "command": command, "description": "A step" }))
    }

    /// Calls any of the CLI's tools.
    pub fn tool(name: &str, input: Value) -> Self {
        Self::new(Answer::Tool { name: name.to_owned(), input })
    }

    /// Fails with this HTTP status and API error type.
    pub fn error(status: u16, kind: &str, message: &str) -> Self {
        Self::new(Answer::Error { status, kind: kind.to_owned(), message: message.to_owned() })
    }

    /// Begins a reply, and ends the stream there.
    pub fn cut() -> Self {
        Self::new(Answer::Cut)
    }

    /// A 401.
    pub fn unauthorized() -> Self {
        Self::error(401, "authentication_error", "invalid x-api-key")
    }

    /// A used-up five-hour window. The CLI takes it as one only under [`Model::subscription_env`].
    pub fn usage_limit(resets_at_epoch: i64) -> Self {
        Self::error(429, "rate_limit_error", "This request would exceed your account's rate limit.")
            .window(1.0, resets_at_epoch)
    }

    /// Also reports the share of the five-hour window that is used.
    #[must_use]
    pub fn window(mut self, share: f64, resets_at_epoch: i64) -> Self {
        let status = if share < 1.0 { "allowed" } else { "rejected" };
        let reset = resets_at_epoch.to_string();
        let share = share.to_string();
        let headers = [
            ("status", status),
            ("reset", &reset),
            ("representative-claim", "five_hour"),
            ("5h-status", status),
            ("5h-reset", &reset),
            ("5h-utilization", &share),
        ];
        self.headers
            .extend(headers.map(|(name, value)| {
                (format!("anthropic-ratelimit-unified-{name}"), value.into())
            }));
        self
    }

    /// Tells the CLI not to wait before it tries again.
    #[must_use]
    pub fn retry_at_once(mut self) -> Self {
        self.headers.push(("retry-after".into(), "0".into()));
        self
    }

    /// Reports these token counts instead of 100 and 20.
    #[must_use]
    pub fn tokens(mut self, input: u64, output: u64) -> Self {
        self.tokens = (input, output);
        self
    }

    fn reply(&self, request: &Value, serial: u64) -> Reply {
        let to_codex = request["input"].is_array();
        let to_pi = request["tools"].to_string().contains(r#""name":"bash""#);
        let mut reply = match &self.answer {
            Answer::Error { status, kind, message } => {
                let reset = self.headers.iter().find(|(name, _)| name.ends_with("-reset")).filter(|_| to_codex);
                let limit = |(_, at): &(String, String)| json!({"type": "usage_limit_reached", "plan_type": "plus", "resets_at": at.parse::<i64>().ok()});
                Reply::json(
                    *status,
                    &json!({"type": "error", "error": reset.map_or(json!({"type": kind, "message": message}), limit)}),
                )
            }
            Answer::Cut if to_codex => events([("response.created", json!({"response": {"id": "resp"}}))]),
            Answer::Cut => events([("message_start", json!({"message": self.message(request, serial)}))]),
            Answer::Text(text) if to_codex => self.response(
                json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}),
            ),
            Answer::Tool { input, .. } if to_codex => {
                let arguments = json!({"cmd": input["command"]}).to_string();
                self.response(json!({"type": "function_call", "call_id": format!("call_{serial}"), "name": "exec_command", "arguments": arguments}))
            }
            Answer::Text(text) => {
                let delta = json!({"type": "text_delta", "text": text});
                self.stream(request, serial, json!({"type": "text", "text": ""}), delta, "end_turn")
            }
            Answer::Tool { name, input } => {
                let name = if to_pi { name.to_lowercase() } else { name.clone() };
                let block = json!({"type": "tool_use", "id": format!("toolu_{serial}"), "name": name, "input": {}});
                let delta = json!({"type": "input_json_delta", "partial_json": input.to_string()});
                self.stream(request, serial, block, delta, "tool_use")
            }
        };
        reply.headers.extend(self.headers.clone());
        reply
    }

    fn response(&self, item: Value) -> Reply {
        let (input, output) = self.tokens;
        let usage =
            json!({"input_tokens": input, "output_tokens": output, "total_tokens": input + output});
        events([
            ("response.created", json!({"response": {"id": "resp"}})),
            ("response.output_item.done", json!({"output_index": 0, "item": item})),
            ("response.completed", json!({"response": {"id": "resp", "usage": usage}})),
        ])
    }

    fn message(&self, request: &Value, serial: u64) -> Value {
        json!({
            "id": format!("msg_{serial}"), "type": "message", "role": "assistant", "model": request["model"],
            "content": [], "stop_reason": null, "usage": {"input_tokens": self.tokens.0, "output_tokens": 1},
        })
    }

    /// One content block as server-sent events. Like the real API, it counts output tokens only at
    /// the end.
    fn stream(
        &self,
        request: &Value,
        serial: u64,
        block: Value,
        delta: Value,
        stop: &str,
    ) -> Reply {
        let message = self.message(request, serial);
        let output = self.tokens.1;
        events([
            ("message_start", json!({"message": message})),
            ("content_block_start", json!({"index": 0, "content_block": block})),
            ("content_block_delta", json!({"index": 0, "delta": delta})),
            ("content_block_stop", json!({"index": 0})),
            (
                "message_delta",
                json!({"delta": {"stop_reason": stop}, "usage": {"output_tokens": output}}),
            ),
            ("message_stop", json!({})),
        ])
    }
}

fn events<const N: usize>(events: [(&str, Value); N]) -> Reply {
    let body = events.map(|(name, mut data)| {
        data["type"] = name.into();
        format!("event: {name}\ndata: {data}\n\n")
    });
    Reply::new(200, body.concat()).header("content-type", "text/event-stream")
}

/// Answers each model request with the next step. The last step repeats, so an error outlasts any
/// retries.
pub struct Model {
    server: Server,
    steps: Arc<Mutex<VecDeque<Step>>>,
}

impl Model {
    pub fn start(steps: impl IntoIterator<Item = Step>) -> Self {
        let steps = Arc::new(Mutex::new(VecDeque::from_iter(steps)));
        let script = steps.clone();
        let served = AtomicU64::new(0);
        let server = Server::start(move |request| {
            if !asks_the_model(request) {
                return Step::error(404, "not_found_error", "no such route").reply(&Value::Null, 0);
            }
            let mut script = script.lock().unwrap();
            let step = if script.len() > 1 { script.pop_front() } else { script.front().cloned() };
            step.expect("a script with a step")
                .reply(&request.json(), served.fetch_add(1, Ordering::Relaxed))
        });
        Self { server, steps }
    }

    /// Replaces the steps that are left.
    pub fn set_steps(&self, steps: impl IntoIterator<Item = Step>) {
        *self.steps.lock().unwrap() = steps.into_iter().collect();
    }

    /// The body of each model request so far, oldest first.
    pub fn requests(&self) -> Vec<Value> {
        self.server
            .requests()
            .iter()
            .filter(|request| asks_the_model(request))
            .map(Request::json)
            .collect()
    }

    /// Every request so far, with its route and headers.
    pub fn raw_requests(&self) -> Vec<Request> {
        self.server.requests()
    }

    /// The environment that points `claude` at this server alone, with a dummy API key.
    pub fn env(&self) -> Vec<(OsString, OsString)> {
        self.env_with("ANTHROPIC_API_KEY")
    }

    /// The same with a dummy subscription token, under which `claude` reports usage windows and
    /// limits.
    pub fn subscription_env(&self) -> Vec<(OsString, OsString)> {
        self.env_with("CLAUDE_CODE_OAUTH_TOKEN")
    }

    /// The same for `codex` and `pi`, whose settings are written into `home`. Each retries a
    /// failure once, at once.
    pub fn env_for_codex_and_pi(&self, home: &Path) -> Vec<(OsString, OsString)> {
        let url = self.server.url();
        let codex = format!(
            "model_provider = 'x'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\nfeatures.plugins = false\n\
             features.apps = false\n[model_providers.x]\nname = 'x'\nbase_url = '{url}/v1'\nenv_key = 'OPENAI_DUMMY'\n\
             wire_api = 'responses'\nrequest_max_retries = 0\nstream_max_retries = 1\n"
        );
        let models = json!({"providers": {"anthropic": {"baseUrl": url}}}).to_string();
        let settings = json!({"retry": {"maxRetries": 1, "baseDelayMs": 10}}).to_string();
        for (file, text) in [
            (".codex/config.toml", codex),
            (".pi/agent/models.json", models),
            (".pi/agent/settings.json", settings),
        ] {
            let file = home.join(file);
            fs::create_dir_all(file.parent().unwrap())
                .and_then(|()| fs::write(file, text))
                .unwrap();
        }
        // Codex wants its home outside the temporary folder.
        fs::create_dir_all(home.join("tmp")).unwrap();
        let more = [
            ("OPENAI_DUMMY", "dummy"),
            ("PI_OFFLINE", "1"),
            ("PI_TELEMETRY", "0"),
            ("PI_SKIP_VERSION_CHECK", "1"),
        ];
        let more = more.into_iter().map(|(name, value)| (name.into(), value.into()));
        self.env()
            .into_iter()
            .chain(more)
            .chain([("TMPDIR".into(), home.join("tmp").into())])
            .collect()
    }

    /// The same for `opencode` and `copilot`.
    pub fn env_for_acp(&self) -> Vec<(OsString, OsString)> {
        let url = self.server.url();
        // The request for a session's title would take one of the script's steps.
        let opencode = json!({
            "model": "anthropic/claude-sonnet-4-5",
            "agent": {"title": {"disable": true}},
            "provider": {"anthropic": {"options": {"baseURL": format!("{url}/v1")}}},
        });
        let variables = [
            ("OPENCODE_CONFIG_CONTENT", &*opencode.to_string()),
            ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
            ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_PROVIDER_TYPE", "anthropic"),
            ("COPILOT_PROVIDER_BASE_URL", &url),
            ("COPILOT_PROVIDER_API_KEY", "dummy"),
            ("COPILOT_MODEL", "claude-sonnet-4-5"),
        ]
        .map(|(name, value)| (name.into(), value.into()));
        self.env().into_iter().chain(variables).collect()
    }

    fn env_with(&self, credential: &str) -> Vec<(OsString, OsString)> {
        let variables = [
            (credential, "dummy"),
            ("ANTHROPIC_BASE_URL", &self.server.url()),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("DISABLE_TELEMETRY", "1"),
        ];
        variables.map(|(name, value)| (name.into(), value.into())).into()
    }
}

fn asks_the_model(request: &Request) -> bool {
    request.method == "POST"
        && ["/messages", "/responses"].iter().any(|route| request.path().ends_with(route))
}
