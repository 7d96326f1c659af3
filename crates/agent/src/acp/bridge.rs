//! Starts the agent, and holds one session with it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::{env, thread};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    CancelNotification, InitializeRequest, NewSessionRequest, NewSessionResponse,
    PermissionOptionKind, PromptRequest, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SelectedPermissionOutcome, SessionConfigOptionCategory, SessionId,
    SessionNotification, SetSessionConfigOptionRequest, SetSessionModeRequest,
};
use agent_client_protocol::{
    AcpAgent, AcpAgentConfig, Agent, Client, Error, UntypedMessage, on_receive_notification,
    on_receive_request,
};
use anyhow::{Context, Result};
use relay_process::shell_quote;
use serde_json::json;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::failure::Failure;
use super::line::Line;
use super::turn::{Guard, Next, Rights, Turn};

/// How often an agent that gave up at a denial is asked to go on.
const EXPLANATIONS: usize = 5;
/// The shell's exit code for a command that cannot be started.
const CANNOT_START: u8 = 126;
/// The mode in which Gemini CLI, Qwen Code and others ask before they change anything.
const ASKING_MODE: &str = "default";
/// OpenCode asks for nothing unless it is told to, and nobody is there to answer its questions.
const OPENCODE_ASKS: &str = r#"{"*": "ask", "bash": "ask", "edit": "ask", "question": "deny"}"#;

/// The turn, which prints whatever a change to it brings.
#[derive(Clone)]
struct SharedTurn(Arc<Mutex<Turn>>);

impl SharedTurn {
    fn change<T>(&self, change: impl FnOnce(&mut Turn) -> T) -> T {
        let mut turn = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let result = change(&mut turn);
        turn.take_lines().iter().for_each(print);
        result
    }
}

fn print(line: &Line) {
    // If nobody reads any more, this process is about to be ended.
    let _ = writeln!(io::stdout(), "{}", json!(line));
}

/// Runs the agent that [`crate::Request::use_acp`] named, and gives the exit code.
pub fn bridge(guard: Guard) -> Result<u8> {
    let command = env::var(super::AGENT).context("only Relay itself starts this command")?;
    let model = env::var(super::MODEL).unwrap_or_default();
    let prompt = format!("Your task:\n\n{}", io::read_to_string(io::stdin())?);
    // Agents chatter on standard error, which is of use only when one does not start.
    let complaints = tempfile::NamedTempFile::new()?;
    let script = format!("exec 2>{}\n{command}", shell_quote(&complaints.path().to_string_lossy()));
    let mut agent = AcpAgentConfig::new("/bin/sh")
        .args(["-c", &script])
        .env("OPENCODE_PERMISSION", OPENCODE_ASKS);
    let mut rights = Rights::Guarded(guard);
    if env::var_os(super::READ_ONLY).is_some() {
        rights = Rights::ReadOnly;
        // The plugins of the change under review would run otherwise.
        agent = agent.env("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
    }
    let turn = SharedTurn(Arc::new(Mutex::new(Turn::new(rights, model.clone()))));
    let dir = env::current_dir()?;
    let (updated, asked) = (turn.clone(), turn.clone());
    let mut has_begun = false;
    let conversation = Client
        .v1()
        .on_receive_notification(
            async move |notification: SessionNotification, _| {
                updated.change(|turn| turn.update(notification.update));
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async move |request: RequestPermissionRequest, responder, _| {
                responder.respond(answer(&asked, request))
            },
            on_receive_request!(),
        )
        .connect_with(AcpAgent::new(agent), async |connection: ConnectionTo<Agent>| {
            let session = open_session(&connection, &command, dir, &model).await?;
            has_begun = true;
            cancel_on_signal(&connection, &session).map_err(Error::into_internal_error)?;
            work(&connection, &session, prompt, &turn).await
        });
    let Err(error) = futures::executor::block_on(conversation) else { return Ok(0) };
    let failure = Failure::of_error(&error);
    if !has_begun && failure.status.is_none() {
        eprintln!(
            "`{command}` opened no session of the Agent Client Protocol: {}",
            failure.message
        );
        io::copy(&mut complaints.reopen()?, &mut io::stderr())?;
        return Ok(CANNOT_START);
    }
    turn.change(|turn| turn.fail(failure));
    Ok(1)
}

async fn open_session(
    connection: &ConnectionTo<Agent>,
    command: &str,
    dir: PathBuf,
    model: &str,
) -> Result<SessionId, Error> {
    let greeting = InitializeRequest::new(ProtocolVersion::V1);
    let about = connection.send_request(greeting).block_task().await?.agent_info;
    print(&Line::Started { agent: about.map_or(command.into(), |about| about.name) });
    let session = connection.send_request(NewSessionRequest::new(dir)).block_task().await?;
    let mut modes = session.modes.iter().flat_map(|modes| &modes.available_modes);
    if modes.any(|mode| &*mode.id.0 == ASKING_MODE) {
        let request = SetSessionModeRequest::new(session.session_id.clone(), ASKING_MODE);
        connection.send_request(request).block_task().await?;
    }
    if !model.is_empty() {
        choose_model(connection, &session, model).await.map_err(|error| {
            let refusal = Failure::of_error(&error).message;
            Error::new(error.code, format!("it does not take the model {model}: {refusal}"))
        })?;
    }
    Ok(session.session_id)
}

async fn choose_model(
    connection: &ConnectionTo<Agent>,
    session: &NewSessionResponse,
    model: &str,
) -> Result<(), Error> {
    let id = session.session_id.clone();
    let mut options = session.config_options.iter().flatten();
    match options.find(|option| option.category == Some(SessionConfigOptionCategory::Model)) {
        Some(option) => {
            let request = SetSessionConfigOptionRequest::new(id, option.id.clone(), model);
            connection.send_request(request).block_task().await.map(drop)
        }
        // Gemini CLI has only this older way.
        None => {
            let choice = json!({"sessionId": id, "modelId": model});
            let request = UntypedMessage::new("session/set_model", choice)?;
            connection.send_request(request).block_task().await.map(drop)
        }
    }
}

async fn work(
    connection: &ConnectionTo<Agent>,
    session: &SessionId,
    mut prompt: String,
    turn: &SharedTurn,
) -> Result<(), Error> {
    for explanations_left in (0..=EXPLANATIONS).rev() {
        let request = PromptRequest::new(session.clone(), vec![prompt.into()]);
        let response = connection.send_request(request).block_task().await?;
        match turn.change(|turn| turn.end(response, explanations_left > 0)) {
            Next::Explain(explanation) => prompt = explanation,
            Next::Stop => break,
        }
    }
    Ok(())
}

/// Chooses only an answer for this once, so that the agent asks again and stores no rule.
fn answer(turn: &SharedTurn, request: RequestPermissionRequest) -> RequestPermissionResponse {
    let wanted = match turn.change(|turn| turn.permits(request.tool_call)) {
        true => PermissionOptionKind::AllowOnce,
        false => PermissionOptionKind::RejectOnce,
    };
    let option = request.options.into_iter().find(|option| option.kind == wanted);
    RequestPermissionResponse::new(option.map_or(RequestPermissionOutcome::Cancelled, |option| {
        RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id))
    }))
}

fn cancel_on_signal(connection: &ConnectionTo<Agent>, session: &SessionId) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let (connection, session) = (connection.clone(), session.clone());
    thread::spawn(move || {
        signals.forever().next();
        // An agent that is gone already needs no telling.
        let _ = connection.send_notification(CancelNotification::new(session));
    });
    Ok(())
}
