//! The runner ends the processes that a role's earlier passes left behind.

use std::process::{Child, Command};
use std::sync::mpsc::{self, Sender};

use anyhow::Result;
use night_relay_role::{NextWake, Options, PassContext, Role, Runner, Signals};
use relay_project::Project;

/// A role whose first pass leaves a process running, and whose second reports if it still runs.
struct Untidy {
    scope: Option<&'static str>,
    child: Option<Child>,
    survived: Sender<bool>,
}

impl Role for Untidy {
    fn name(&self) -> &'static str {
        "untidy"
    }

    fn on_timer(&self) -> bool {
        true
    }

    fn process_scope(&self) -> Option<&'static str> {
        self.scope
    }

    fn pass(&mut self, context: &PassContext) -> Result<NextWake> {
        let Some(child) = &mut self.child else {
            let mark = context.project.marker("untidy").variable();
            self.child = Some(Command::new("sleep").arg("60").envs([mark]).spawn()?);
            return Ok(NextWake::Again);
        };
        self.survived.send(relay_process::is_alive(child.id()))?;
        child.kill()?;
        child.wait()?;
        Ok(NextWake::Idle)
    }
}

fn survives_a_pass(project: &Project, scope: Option<&'static str>) -> bool {
    let (survived, answer) = mpsc::channel();
    let role = Box::new(Untidy { scope, child: None, survived });
    Runner::new(role, project, Options::default(), &Signals::default()).unwrap().once().unwrap();
    answer.recv().unwrap()
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "macOS hides the environment of /bin/sleep")]
fn only_a_leftover_in_the_roles_scope_is_ended_before_the_next_pass() {
    relay_testkit::as_ordinary_user(&["git"], || {
        let dir = tempfile::tempdir().unwrap();
        let made = Command::new("git").args(["init", "-q", "-b", "main"]).arg(dir.path()).status();
        assert!(made.unwrap().success());
        std::fs::write(dir.path().join("relay.yaml"), "base: main\n").unwrap();
        let project = Project::open(dir.path()).unwrap();

        assert!(!survives_a_pass(&project, Some("untidy")));
        assert!(survives_a_pass(&project, Some("another")));
        assert!(survives_a_pass(&project, None));
    });
}
