//! Reading the surveyed folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The surveyed folder. Its methods take paths relative to it.
pub struct Folder<'a>(pub &'a Path);

impl Folder<'_> {
    pub fn has(&self, file: &str) -> bool {
        self.0.join(file).is_file()
    }

    pub fn has_any(&self, files: &[&str]) -> bool {
        files.iter().any(|file| self.has(file))
    }

    pub fn is_executable(&self, file: &str) -> bool {
        fs::metadata(self.0.join(file)).is_ok_and(|file| file.permissions().mode() & 0o100 != 0)
    }

    /// Empty if the file cannot be read.
    pub fn text(&self, file: &str) -> String {
        let bytes = fs::read(self.0.join(file)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
    }

    /// Empty if the file is missing. One that is not valid is null, with a note.
    pub fn toml(&self, file: &str, notes: &mut Vec<String>) -> serde_json::Value {
        toml::from_str(&self.text(file)).unwrap_or_else(|error: toml::de::Error| {
            let cause = error.message();
            notes.push(format!("{file} is not valid TOML ({cause}). Fix it, then check `setup`."));
            serde_json::Value::Null
        })
    }

    /// The names in `dir`, in order.
    pub fn names(&self, dir: &str) -> Vec<String> {
        let entries = fs::read_dir(self.0.join(dir)).into_iter().flatten().flatten();
        let mut names: Vec<_> =
            entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        names
    }
}
