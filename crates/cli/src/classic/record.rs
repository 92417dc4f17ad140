//! The state that `mdce` keeps for this machine. Machines may share a home, so each has its own file.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::PathBuf;

use parhive_config::{folders, machine};
use parhive_core::{Context, ErrorId, Result, fail};
use parhive_report::records;
use parhive_store::files;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const FORMAT_VERSION: u64 = 1;

#[derive(Default, Deserialize, Serialize)]
pub struct MdceRecord {
    /// From `mdce start` to `mdce stop`, job managers that start here serve the network.
    #[serde(rename = "started")]
    pub is_started: bool,
    #[serde(rename = "hostname")]
    pub host_name: Option<String>,
    #[serde(rename = "baseport")]
    pub base_port: Option<u16>,
    /// The job managers that `mdce stop` stopped, and `mdce start` brings back.
    pub managers: BTreeSet<String>,
    /// Likewise the nodes, each as its profile's name and its own.
    pub nodes: BTreeSet<(String, String)>,
}

#[derive(Serialize)]
struct VersionedRecord<'a> {
    version: u64,
    #[serde(flatten)]
    record: &'a MdceRecord,
}

fn file(extension: &str) -> Result<PathBuf> {
    Ok(folders::state()?.join("mdce").join(format!("{}.{extension}", machine::host_name())))
}

/// Until the result is dropped, no other classic command starts or stops a service here.
pub fn lock_services() -> Result<File> {
    let path = file("lock")?;
    let take = || {
        path.parent().map(files::create_private_folder).transpose()?;
        let lock = File::options().append(true).create(true).open(&path)?;
        lock.lock().map(|()| lock)
    };
    take().map_err(|cause| files::failure(&path, cause))
}

impl MdceRecord {
    pub fn read() -> Result<Self> {
        let path = file("json")?;
        let stored = files::if_present(fs::read(&path)).map_err(|it| files::failure(&path, it))?;
        let Some(stored) = stored else { return Ok(Self::default()) };
        let (what, advice) =
            (format!("{} cannot be read", path.display()), "Delete it, and run: mdce start");
        let all: serde_json::Map<_, _> =
            serde_json::from_slice(&stored).context(ErrorId::ClassicRecord, &what, advice)?;
        // The version comes first: a newer record's other keys need not make sense here.
        if let Some(version) = all.get("version").filter(|&it| it != FORMAT_VERSION) {
            fail!(
                ErrorId::ClassicVersion,
                "{what}: this parhive reads version {FORMAT_VERSION} of this file, not {version}. \
                 Upgrade parhive."
            );
        }
        serde_json::from_value(Value::Object(all)).context(ErrorId::ClassicRecord, what, advice)
    }

    pub fn write(&self) -> Result<()> {
        let path = file("json")?;
        let text = records::to_pretty(&VersionedRecord { version: FORMAT_VERSION, record: self });
        files::replace(&path, text.as_bytes()).map_err(|cause| files::failure(&path, cause))
    }
}
