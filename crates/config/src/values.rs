//! The kinds of single values: numbers, durations, sizes, addresses, branch names, globs and paths.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use crate::error::Result;
use crate::field::Field;

/// The longest duration that is accepted. It is short enough to add to any clock without overflow.
const LONGEST: Duration = Duration::from_secs(100 * 366 * 24 * 60 * 60);

impl Field<'_> {
    pub fn count(&self) -> Result<u32> {
        let count = self.text()?.trim().parse().ok().filter(|count| *count > 0);
        count.ok_or_else(|| self.bad("a whole number of at least 1", "write one such as 3"))
    }

    pub fn flag(&self) -> Result<bool> {
        self.choice(&[
            ("true", true),
            ("false", false),
            ("yes", true),
            ("no", false),
            ("on", true),
            ("off", false),
        ])
    }

    /// A count, or `None` for this word.
    pub fn count_or(&self, word: &str) -> Result<Option<u32>> {
        self.choice(&[(word, None)]).or_else(|_| self.count().map(Some))
    }

    pub fn dollars(&self) -> Result<f64> {
        let dollars = self.text()?.trim().trim_start_matches('$').parse::<f64>().ok();
        let dollars = dollars.filter(|dollars| dollars.is_finite() && *dollars > 0.0);
        dollars.ok_or_else(|| {
            self.bad("an amount above 0", "write dollars, such as 10 or 2.50; remove it for no cap")
        })
    }

    /// `80%` as 0.8.
    pub fn share(&self) -> Result<f64> {
        let percent = self
            .text()?
            .trim()
            .strip_suffix('%')
            .and_then(|number| number.trim().parse::<f64>().ok());
        let share = percent
            .filter(|percent| *percent > 0.0 && *percent <= 100.0)
            .map(|percent| percent / 100.0);
        share.ok_or_else(|| self.bad("a percentage up to 100%", "write one such as 80%"))
    }

    /// A duration that may be zero.
    pub fn delay(&self) -> Result<Duration> {
        let text = self.text()?;
        // humantime reads `5M` as five months, which nobody who writes it here means.
        let delay = humantime::parse_duration(text.to_lowercase().trim())
            .ok()
            .filter(|delay| *delay <= LONGEST);
        delay.ok_or_else(|| {
            self.bad("a duration", "write a number and its unit, such as 500ms, 30s, 5m, 1h or 30d")
        })
    }

    pub fn duration(&self) -> Result<Duration> {
        let duration = Some(self.delay()?).filter(|duration| !duration.is_zero());
        duration.ok_or_else(|| {
            self.bad("longer than zero", "write a duration such as 30s, or remove it")
        })
    }

    /// Bytes, from `512`, `10KB` or `1.5 GiB`.
    pub fn size(&self) -> Result<u64> {
        let text = self.text()?.trim().to_lowercase();
        let (number, unit) = text
            .split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        let unit = match unit.trim() {
            "" | "b" => Some(1.0),
            "k" | "kb" => Some(1e3),
            "m" | "mb" => Some(1e6),
            "g" | "gb" => Some(1e9),
            "t" | "tb" => Some(1e12),
            "kib" => Some(1024.0),
            "mib" => Some(1024_f64.powi(2)),
            "gib" => Some(1024_f64.powi(3)),
            _ => None,
        };
        let size = number
            .parse::<f64>()
            .ok()
            .zip(unit)
            .map(|(number, unit)| (number * unit).round() as u64);
        size.ok_or_else(|| self.bad("a size", "write one such as 500B, 10KB or 1GB"))
    }

    /// An http or https address. The error leaves it out, since many are secrets.
    pub fn url(&self) -> Result<String> {
        let text = self.text()?.trim().to_owned();
        let why = match url::Url::parse(&text) {
            Ok(_) if text.contains(char::is_whitespace) => "it holds a space".to_owned(),
            Ok(url) if matches!(url.scheme(), "http" | "https") => return Ok(text),
            Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
                "it must start with https:// or http://".to_owned()
            }
            Err(error) => error.to_string(),
        };
        Err(self.error(
            format!("is not a web address: {why}"),
            "write one such as https://example.com/",
        ))
    }

    /// Text that becomes one argument of a program, and so must not pass for an option.
    pub fn argument(&self) -> Result<String> {
        let text = self.text()?.trim().to_owned();
        if text.starts_with('-') || text.contains(char::is_control) {
            return Err(
                self.error("starts with a dash or holds a control character", "remove that")
            );
        }
        Ok(text)
    }

    pub fn branch(&self) -> Result<String> {
        self.ref_name("a branch name", "")
    }

    pub fn branch_prefix(&self) -> Result<String> {
        self.ref_name("the start of a branch name", "1")
    }

    pub fn remote(&self) -> Result<String> {
        let name = self.ref_name("the name of a remote", "").map_err(|_| {
            self.error(
                "is not the name of a remote",
                "use a name that `git remote` lists, such as origin, or none",
            )
        })?;
        Ok(if name.eq_ignore_ascii_case("none") { "none".into() } else { name })
    }

    fn ref_name(&self, what: &str, rest: &str) -> Result<String> {
        let name = self.text()?;
        let hint = "it may not start with a dash, or hold a space, \"..\" or any of ~ ^ : ? * [ \\";
        if is_branch_name(&format!("{name}{rest}")) { Ok(name) } else { Err(self.bad(what, hint)) }
    }

    pub fn glob(&self) -> Result<String> {
        let text = self.text()?;
        // Git's paths never start with these, so a pattern that did would protect nothing.
        let glob = text.trim_start_matches("./").trim_start_matches('/');
        if glob.is_empty() || glob.starts_with('!') {
            return Err(self.bad(
                "a glob",
                "name the paths themselves, such as \"src/**\"; \"**\" is everything",
            ));
        }
        globset::Glob::new(glob).map_err(|error| self.bad("a glob", error.kind().to_string()))?;
        Ok(glob.to_owned())
    }

    /// A path below the top of the checkout, outside `.git`.
    pub fn inner_path(&self) -> Result<String> {
        let text = self.text()?;
        let path = text.trim_start_matches("./").trim_end_matches('/');
        let plain =
            |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        if path.is_empty() || path.starts_with("~/") || !Path::new(path).components().all(plain) {
            return Err(self.bad(
                "a path inside the checkout",
                "write it from the top of the checkout, such as .env",
            ));
        }
        Ok(path.to_owned())
    }

    /// A path on this machine, in which a leading `~` is the home folder.
    pub fn path(&self) -> Result<PathBuf> {
        let path = PathBuf::from(self.text()?);
        let Ok(rest) = path.strip_prefix("~") else { return Ok(path) };
        let home = self.home().ok_or_else(|| {
            self.error("starts with ~, but HOME is not set", "write the full path")
        })?;
        Ok(home.join(rest))
    }
}

/// The rules of `git check-ref-format --branch`.
fn is_branch_name(name: &str) -> bool {
    let bad_part = |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with(".lock");
    !(name.starts_with('-')
        || name.ends_with('.')
        || matches!(name, "@" | "HEAD")
        || name.contains("..")
        || name.contains("@{")
        || name.contains(|c: char| c.is_control() || c.is_whitespace() || "~^:?*[\\".contains(c))
        || name.split('/').any(bad_part))
}
