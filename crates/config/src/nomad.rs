//! Where builds run.

use std::time::Duration;

use crate::error::Result;
use crate::field::Field;

/// What carries out an attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Runner {
    #[default]
    Local,
    Nomad,
}

/// The jobs of `runner: nomad`. What is unset is left to Nomad's own variables and defaults.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nomad {
    pub address: Option<String>,
    pub namespace: Option<String>,
    pub datacenters: Vec<String>,
    pub node_pool: Option<String>,
    /// In MHz.
    pub cpu: u32,
    /// In bytes.
    pub memory: u64,
    pub user: Option<String>,
    /// `relay-watch`, as the workers have it.
    pub program: String,
    pub save_every: Duration,
}

impl Default for Nomad {
    fn default() -> Self {
        Self {
            address: None,
            namespace: None,
            datacenters: Vec::new(),
            node_pool: None,
            cpu: 1000,
            memory: 4_000_000_000,
            user: None,
            program: "relay-watch".into(),
            save_every: Duration::from_mins(1),
        }
    }
}

pub(crate) fn runner(field: &Field) -> Result<Runner> {
    field.choice(&[("local", Runner::Local), ("nomad", Runner::Nomad)])
}

#[rustfmt::skip]
const KEYS: &[&str] = &[
    "address", "namespace", "datacenters", "node_pool", "cpu", "memory", "user", "program", "save_every", "cache",
    "driver",
];

/// How Nomad runs a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Driver {
    /// As an ordinary process of the worker.
    #[default]
    RawExec,
    /// In a chroot and namespaces of its own.
    Exec,
}

impl Driver {
    /// Nomad's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::RawExec => "raw_exec",
            Self::Exec => "exec",
        }
    }
}

pub(crate) fn driver(field: &Field) -> Result<Driver> {
    let choices = [Driver::RawExec, Driver::Exec].map(|driver| (driver.name(), driver));
    field.section(KEYS)?.or("driver", |field| field.choice(&choices), Driver::default())
}

/// `nomad.cache`: whether workers keep anything from one job to the next.
pub(crate) fn cache(field: &Field) -> Result<bool> {
    field.section(KEYS)?.or("cache", Field::flag, true)
}

pub(crate) fn read(field: &Field) -> Result<Nomad> {
    let section = field.section(KEYS)?;
    let defaults = Nomad::default();
    let memory = |field: &Field| match field.size()? {
        bytes @ 100_000_000.. => Ok(bytes),
        _ => Err(field.bad("a size of at least 100MB, with its unit", "write one such as 4GB")),
    };
    Ok(Nomad {
        address: section.get("address", Field::url)?,
        namespace: section.get("namespace", Field::argument)?,
        datacenters: section.list("datacenters", Field::argument)?,
        node_pool: section.get("node_pool", Field::argument)?,
        cpu: section.or("cpu", Field::count, defaults.cpu)?,
        memory: section.or("memory", memory, defaults.memory)?,
        user: section.get("user", Field::argument)?,
        program: section.or("program", Field::argument, defaults.program)?,
        save_every: section.or("save_every", Field::duration, defaults.save_every)?,
    })
}
