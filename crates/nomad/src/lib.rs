//! Runs a batch job on a Nomad cluster, and moves its files.
//!
//! Everything goes through the `nomad` program, so that the owner's token and certificates work as
//! they do by hand. This machine only ever calls the cluster: no worker has to reach it.
//!
//! It knows nothing of briefs or builds, and never decides to retry a job. Start at [`Cluster`].

mod compat;
mod job;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use relay_config::{Driver, Nomad, Variables};
use relay_process::{Marker, Spec, shell_quote};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::NamedTempFile;

pub use crate::compat::*;
use crate::job::TASK;
pub use crate::job::{Allocation, AllocationState};

/// The time limits of an API request and of a file transfer, which may be a whole repository.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const TRANSFER_TIMEOUT: Duration = Duration::from_mins(30);

/// A client for a Nomad cluster.
pub struct Cluster<'a> {
    settings: &'a Nomad,
    driver: Driver,
    env: Vec<(String, String)>,
    marker: Marker,
    /// The folder for the temporary files that hold responses.
    scratch: PathBuf,
    /// This is called many times a second. Returning true ends the current call with an error.
    cancel: &'a dyn Fn() -> bool,
}

impl<'a> Cluster<'a> {
    pub fn new(
        settings: &'a Nomad,
        variables: &Variables,
        marker: Marker,
        scratch: &Path,
        cancel: &'a dyn Fn() -> bool,
    ) -> Self {
        let chosen = [("NOMAD_ADDR", &settings.address), ("NOMAD_NAMESPACE", &settings.namespace)];
        let chosen = chosen.into_iter().filter_map(|(name, value)| Some((name, value.as_deref()?)));
        let env = variables.all().filter(|(name, _)| name.starts_with("NOMAD_")).chain(chosen);
        let env = env.map(|(name, value)| (name.into(), value.into())).collect();
        Self { settings, driver: Driver::default(), env, marker, scratch: scratch.into(), cancel }
    }

    /// The same, for jobs that this driver runs.
    #[must_use]
    pub fn with_driver(self, driver: Driver) -> Self {
        Self { driver, ..self }
    }

    /// The jobs whose names start with `prefix`.
    pub fn jobs(&self, prefix: &str) -> Result<Vec<String>> {
        let jobs: Vec<Value> = self.api("GET", &format!("/v1/jobs?prefix={prefix}"), None)?;
        Ok(jobs.iter().filter_map(|job| job["ID"].as_str()).map(Into::into).collect())
    }

    /// Submits a job that runs `script` once, with `/bin/sh` in the task's folder. Submitting it
    /// again changes nothing.
    pub fn submit(&self, job: &str, script: &str) -> Result<()> {
        self.api::<Value>(
            "POST",
            "/v1/jobs",
            Some(job::specification(self.settings, self.driver, job, script)),
        )
        .map(drop)
    }

    /// Where the job was first placed, once it is. Any replacement that Nomad makes is ignored.
    pub fn allocation(&self, job: &str) -> Result<Option<Allocation>> {
        let all: Vec<Value> = self.api("GET", &format!("/v1/job/{job}/allocations"), None)?;
        Ok(all
            .iter()
            .min_by_key(|allocation| allocation["CreateIndex"].as_u64())
            .map(Allocation::of))
    }

    /// Stops the job by sending its task SIGTERM. Its files stay.
    pub fn stop(&self, job: &str) -> Result<()> {
        self.api::<Value>("DELETE", &format!("/v1/job/{job}"), None).map(drop)
    }

    /// Stops the job and forgets it.
    pub fn purge(&self, job: &str) -> Result<()> {
        self.api::<Value>("DELETE", &format!("/v1/job/{job}?purge=true"), None).map(drop)
    }

    /// Removes the files of an allocation that has ended. Where that fails, Nomad does it later.
    pub fn collect(&self, allocation: &str) {
        let _ = self.api::<Value>("PUT", &format!("/v1/client/allocation/{allocation}/gc"), None);
    }

    /// Runs `script` in the task's folder, with a tar archive of the `names` in `folder` as its
    /// input.
    pub fn send(
        &self,
        allocation: &str,
        folder: &Path,
        names: &[&str],
        script: &str,
    ) -> Result<()> {
        let archive = self.call(
            &[&["tar", "-C", &folder.to_string_lossy(), "-cf", "-"], names].concat(),
            None,
            TRANSFER_TIMEOUT,
        )?;
        let words = [
            "nomad", "alloc", "exec", "-i", "-t=false", "-e", "none", "-task", TASK, allocation,
            "/bin/sh", "-c", script,
        ];
        self.call(&words, Some(archive.path()), TRANSFER_TIMEOUT).map(drop)
    }

    /// A JSON file in the task's folder.
    pub fn read<T: DeserializeOwned>(&self, allocation: &str, path: &str) -> Result<T> {
        self.api("GET", &format!("/v1/client/fs/cat/{allocation}?path={TASK}/{path}"), None)
    }

    /// The names of the files in a folder of the task's.
    pub fn files(&self, allocation: &str, folder: &str) -> Result<Vec<String>> {
        let path = format!("/v1/client/fs/ls/{allocation}?path={TASK}/{folder}");
        let entries: Vec<Value> = self.api("GET", &path, None)?;
        let files = entries.iter().filter(|entry| entry["IsDir"] == false);
        Ok(files.filter_map(|file| file["Name"].as_str()).map(Into::into).collect())
    }

    /// The bytes `from..to` of a file in the task's folder.
    pub fn read_part(
        &self,
        allocation: &str,
        path: &str,
        (from, to): (u64, u64),
    ) -> Result<Vec<u8>> {
        let url = format!(
            "/v1/client/fs/readat/{allocation}?path={TASK}/{path}&offset={from}&limit={}",
            to - from
        );
        let bytes =
            fs::read(self.call(&["nomad", "operator", "api", &url], None, REQUEST_TIMEOUT)?)?;
        ensure!(bytes.len() as u64 == to - from, "Nomad gave only part of {path}");
        Ok(bytes)
    }

    /// Downloads a file of any size from the task's folder.
    pub fn download(&self, allocation: &str, path: &str) -> Result<NamedTempFile> {
        self.call(
            &["nomad", "alloc", "fs", allocation, &format!("{TASK}/{path}")],
            None,
            TRANSFER_TIMEOUT,
        )
    }

    /// The end of what the task printed as errors.
    pub fn complaint(&self, allocation: &str) -> Result<String> {
        let words = ["nomad", "alloc", "logs", "-stderr", "-tail", "-c", "600", allocation, TASK];
        Ok(String::from_utf8_lossy(&fs::read(self.call(&words, None, REQUEST_TIMEOUT)?)?)
            .trim()
            .into())
    }

    fn api<T: DeserializeOwned>(&self, method: &str, path: &str, body: Option<Value>) -> Result<T> {
        let input = self.file()?;
        if let Some(body) = body {
            serde_json::to_writer(&input, &body)?;
        }
        let words = ["nomad", "operator", "api", "-X", method, path];
        let answer = fs::read(self.call(&words, Some(input.path()), REQUEST_TIMEOUT)?)?;
        // The program exits 0 whatever the status. A refusal is plain text.
        serde_json::from_slice(&answer)
            .ok()
            .with_context(|| format!("Nomad says: {}", summary(&String::from_utf8_lossy(&answer))))
    }

    /// Runs a program, and gives what it printed.
    fn call(
        &self,
        words: &[&str],
        input: Option<&Path>,
        timeout: Duration,
    ) -> Result<NamedTempFile> {
        let output = self.file()?;
        let quote = |path: &Path| shell_quote(&path.to_string_lossy());
        let command = words.iter().map(|word| shell_quote(word)).collect::<Vec<_>>().join(" ");
        let command = format!(
            "exec {command} <{} >{}",
            quote(input.unwrap_or("/dev/null".as_ref())),
            quote(output.path())
        );
        let mut spec = Spec::shell(&command, &self.scratch, &self.marker, timeout);
        spec.env = self.env.iter().map(|(name, value)| (name.into(), value.into())).collect();
        let ran = relay_process::run(&spec, self.cancel)?;
        ensure!(ran.ok(), "`{}` {}: {}", words[0], ran.end, summary(&ran.tail));
        Ok(output)
    }

    fn file(&self) -> Result<NamedTempFile> {
        let made =
            fs::create_dir_all(&self.scratch).and_then(|()| NamedTempFile::new_in(&self.scratch));
        made.with_context(|| {
            format!("cannot write in {}; check that the disk has room", self.scratch.display())
        })
    }
}

/// The start of what Nomad printed, for an error message.
fn summary(text: &str) -> String {
    relay_protocol::one_line(text, 400)
}
