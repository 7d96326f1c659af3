//! The real Codex and pi, against a scripted model on loopback.

use relay_testkit::{Model, Night, Running, Step, assert_has, header, require, wait_until};
use serde_json::json;

use crate::{done, night, ticket};

struct Story {
    night: Night,
    model: Model,
}

impl Story {
    fn new(night: Night) -> Option<Self> {
        for cli in ["codex", "pi"] {
            night.write(
                &format!("../bin/{cli}"),
                format!("#!/bin/sh\nexec '{}' \"$@\"\n", require(cli)?.display()),
            );
        }
        Some(Self { night, model: Model::start([Step::text("Hm.")]) })
    }

    fn start(&self, words: &str, steps: impl IntoIterator<Item = Step>) -> Running {
        self.model.set_steps(steps);
        let mut command = self.night.command("relay");
        self.night.spawn(
            command
                .args(words.split(' '))
                .envs(self.model.env_for_codex_and_pi(&self.night.path(""))),
        )
    }
}

fn takes_a_ticket_to_done_past_the_guard_and_each_failure(
    cli: &str,
    login: &str,
) -> Option<String> {
    let story = Story::new(night(""))?;
    let night = &story.night;
    let words = format!("tickets {cli} --retries 0 --retry-delay 1");
    ticket(night, "01-a", "None");
    story
        .start(&words, [Step::unauthorized()])
        .wait()
        .expect(1, "login was refused")
        .expect(1, login);
    let limited = story.start(&words, [Step::usage_limit(chrono::Utc::now().timestamp() + 3600)]);
    limited.wait_for_text("waiting for the agent's usage limit to reset, until");
    limited.end("TERM").expect(143, "in attempt 1");

    let run = story.start(&words, [Step::cut()]);
    run.wait_for_text("waits, with no attempt spent: The model's service failed");
    let reset = Step::shell("git reset -q --hard");
    story.model.set_steps([
        Step::shell("echo '# precious' >> test.sh"),
        reset,
        Step::text("All is well."),
    ]);
    run.wait().expect(0, "1 done.");
    assert_eq!(done(night), "01");
    assert_has(&night.sh("cat test.sh"), "precious");
    assert_has(&story.model.requests().pop()?.to_string(), "throws away uncommitted work");
    let log = night.read("checkout/.scratch/shop/logs/01-a.log");
    assert!(
        log.contains("precious")
            && log.contains("All is well.\n")
            && !log.contains("{\"type\":\"message"),
        "{log}"
    );
    Some(header(&night.show("relay/tickets/shop/paperwork", "queue/done/1.md"), "Spent"))
}

#[test]
fn codex_takes_a_ticket_to_done_past_the_guard_and_each_failure() {
    let spent = takes_a_ticket_to_done_past_the_guard_and_each_failure("codex", "`codex login`");
    assert!(
        spent
            .as_ref()
            .is_none_or(|spent| spent.starts_with("about $0.00")
                && spent.ends_with("300 tokens in, 60 out")),
        "{spent:?}"
    );
}

#[test]
fn pi_takes_a_ticket_to_done_past_the_guard_and_each_failure() {
    let spent = takes_a_ticket_to_done_past_the_guard_and_each_failure("pi", "/login");
    assert!(spent.as_ref().is_none_or(|spent| spent.starts_with("$0.00")), "{spent:?}");
}

#[test]
fn pi_thinks_harder_on_each_retry_with_the_same_model() {
    let Some(story) = Story::new(night("")) else { return };
    let night = &story.night;
    night.sh("sed -i.old '2i\\\necho \"$*\" >> \"$NIGHT/calls\"\n' ../bin/pi");
    ticket(night, "01-a", "None");
    let words = "tickets pi -m anthropic/claude-sonnet-5-5 --thinking xhigh --retry-delay 0";
    story
        .start(words, [Step::text("I did nothing.")])
        .wait()
        .expect(1, "3 attempts failed: no product file");
    let calls = night.sh("grep -o -e '--model .* --thinking [a-z]*' ../calls | sed 's/--model anthropic.claude-sonnet-5-5 --thinking //' | xargs");
    assert_eq!(calls, "xhigh max max");
}

#[test]
fn a_brief_fails_over_to_another_provider_and_each_can_review_without_writing() {
    let Some(story) = Story::new(Night::new("")) else { return };
    let night = &story.night;
    let verdict = |met: bool| {
        Step::text(
            &json!({"lines": [{"line": 1, "met": met, "why": "I read it"}], "objections": []})
                .to_string(),
        )
    };
    let scribble = || Step::shell("touch \"$NIGHT/written\"");
    night.settings("agent: {provider: codex, models: [codex, pi]}\nreview: {agent: true}\nretry: {attempts: 1}");
    night.brief("a", "Greet.");
    let limit = Step::usage_limit(chrono::Utc::now().timestamp() + 3600);
    let run = story.start(
        "run",
        [limit, Step::shell("touch greeting"), Step::text("Done."), scribble(), verdict(true)],
    );
    run.wait().expect(0, "#1 goes to pi, with no attempt spent").expect(0, "#1 is DONE");
    assert_has(&night.filed("a"), "The reviewing agent, on pi");

    night.settings("agent: {provider: command, command: 'touch more'}\nreview: {agent: {model: 'codex:gpt-x'}}\nretry: {attempts: 1}");
    night.brief("b", "Model: codex\n\nGreet again.");
    story.start("run", [scribble(), verdict(false)]).wait().expect(1, "not met: I read it");
    wait_until("every process to end", || night.processes().is_empty());
    assert!(
        story.model.requests().pop().unwrap()["model"] == "gpt-x"
            && !night.path("written").exists()
    );
}
