//! Where a forge's token comes from.

use std::fmt;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use relay_config::Config;
use relay_process::{Marker, Spec, Stream};

use crate::backend::TokenPlaces;
use crate::locate::Location;

pub(crate) struct Source {
    variable: &'static str,
    value: Option<String>,
    /// The host whose login `gh` is asked for.
    gh_host: Option<String>,
}

impl Source {
    pub fn new(config: &Config, location: &Location) -> Self {
        let host = location.api.host_str().unwrap_or_default();
        let TokenPlaces { variables, gh_host } = location.kind.backend().token_places(host);
        let value = variables
            .iter()
            .filter_map(|name| config.credential(name))
            .find(|value| !value.trim().is_empty());
        Self { variable: variables[0], value: value.map(Into::into), gh_host }
    }

    pub fn read(&self, forge: &str) -> Result<String> {
        let missing = || {
            format!(
                "there is no token for {forge}\nhint: {}; or, for plain git, set `forge: none`",
                self.how_to_set()
            )
        };
        self.value.clone().or_else(|| ask_gh(self.gh_host.as_deref()?)).with_context(missing)
    }

    pub fn how_to_set(&self) -> String {
        let login = if self.gh_host.is_some() { "run `gh auth login`, or " } else { "" };
        format!(
            "{login}put {}=… in {}",
            self.variable,
            relay_process::config_dir().join("env").display()
        )
    }
}

fn ask_gh(host: &str) -> Option<String> {
    let marker = Marker::new("gh", &std::process::id().to_string());
    let mut token = None;
    let spec = Spec::program(
        "gh",
        ["auth", "token", "--hostname", host],
        Path::new("/"),
        &marker,
        Duration::from_secs(20),
    );
    let finished = relay_process::run_lines(&spec, &|| false, &mut |stream, line| {
        if stream == Stream::Stdout && !line.trim().is_empty() {
            token = Some(line.trim().to_owned());
        }
        ControlFlow::Continue(())
    });
    token.filter(|_| finished.is_ok_and(|finished| finished.ok()))
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.variable)
    }
}
