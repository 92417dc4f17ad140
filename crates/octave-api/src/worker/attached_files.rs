//! `getAttachedFilesFolder`: where a worker has its copies of the attached files.

use std::path::Path;
use std::sync::Mutex;

use parhive_core::{ErrorId, Result, fail, lock};
use parhive_interp::value::Value;
use parhive_store::files::as_path;

#[derive(Clone)]
struct AttachedFiles {
    /// The attached files' paths on the client.
    originals: Vec<Vec<u8>>,
    /// The folder under which the copies have those same paths.
    copies: Vec<u8>,
    /// The folder in which tasks start.
    folder: Vec<u8>,
}

static ATTACHED: Mutex<Option<AttachedFiles>> = Mutex::new(None);

pub fn set_attached_files(originals: &[Vec<u8>], copies: &[u8], folder: &[u8]) {
    let mut current = lock(&ATTACHED);
    // A batch job's workers have the job's files, unless its pool has some of its own.
    if current.is_none() || !originals.is_empty() {
        *current = Some(AttachedFiles {
            originals: originals.into(),
            copies: copies.into(),
            folder: folder.into(),
        });
    }
}

/// The copy of an attached folder, or the folder that holds the copy of an attached file.
pub fn attached_folder(name: Option<&Value>) -> Result<Value> {
    let Some(AttachedFiles { originals, copies, folder }) = lock(&ATTACHED).clone() else {
        return Ok(Value::EMPTY);
    };
    let copy =
        |original: &Path| as_path(&copies).join(original.strip_prefix("/").unwrap_or(original));
    let mut attached = originals.iter().map(|item| as_path(item));
    let Some(name) = name else {
        let first = attached.next().and_then(Path::parent);
        return Ok(copy(first.unwrap_or(as_path(&folder))).as_path().into());
    };
    let wanted = name.as_path("The name")?;
    let Some(found) =
        attached.find(|item| item.ends_with(wanted.strip_prefix(".").unwrap_or(&wanted))).map(copy)
    else {
        fail!(ErrorId::JobNotAttached, "{name} is not among the AttachedFiles. Add it there.");
    };
    Ok(found.parent().filter(|_| !found.is_dir()).unwrap_or(&found).into())
}
