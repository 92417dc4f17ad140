//! Makes one running service the owner of a folder, and tells others who that is.

use std::fs::{File, TryLockError};
use std::os::unix::fs::FileExt;
use std::path::Path;

use parhive_core::{ErrorId, Result, fail};
use prost::Message;

use crate::{Process, files};

const NAME: &str = "lock";

/// Held until it is dropped, or its process ends in any way.
pub struct ServiceLock {
    _file: File,
}

/// Each kind displays as its subcommand of `parhive`.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ServiceKind {
    Manager,
    Node,
    Admin,
}

impl ServiceKind {
    fn already_running(self) -> ErrorId {
        match self {
            Self::Manager => ErrorId::ManagerAlreadyRunning,
            Self::Node => ErrorId::NodeAlreadyRunning,
            Self::Admin => ErrorId::AdminAlreadyRunning,
        }
    }
}

impl ServiceLock {
    pub fn take(folder: &Path, service: ServiceKind) -> Result<Self> {
        let failed = |cause| files::failure(folder, cause);
        files::create_private_folder(folder).map_err(failed)?;
        let path = folder.join(NAME);
        let file = File::options().write(true).create(true).truncate(false).open(path);
        let file = file.map_err(failed)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => fail!(
                service.already_running(),
                "another {service} is using {} ({}). Stop it first with 'parhive {service} stop', \
                 or give this one another --name.",
                folder.display(),
                Self::last_holder(folder).map_or("just starting".into(), |it| it.to_string())
            ),
            locked => locked.map_err(|cause| failed(cause.into()))?,
        }
        // Written in place, which works on a full disk.
        file.write_all_at(&Process::current().encode_length_delimited_to_vec(), 0)
            .map_err(failed)?;
        Ok(Self { _file: file })
    }

    pub fn last_holder(folder: &Path) -> Option<Process> {
        Process::decode_length_delimited(&std::fs::read(folder.join(NAME)).ok()?[..]).ok()
    }

    /// The service that runs in `folder`, if it does so on this machine.
    pub fn holder(folder: &Path) -> Option<Process> {
        Self::last_holder(folder).filter(|process| process.is_alive() == Some(true))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_service_at_a_time_owns_a_folder() {
        let folder = tempfile::TempDir::new().unwrap();
        let take = || ServiceLock::take(folder.path(), ServiceKind::Node);
        assert_eq!(ServiceLock::holder(folder.path()), None);
        let lock = take().unwrap();
        assert_eq!(ServiceLock::holder(folder.path()), Some(Process::current()));
        let refusal = take().err().unwrap();
        assert!(refusal.is(ErrorId::NodeAlreadyRunning));
        assert!(refusal.message.contains(&Process::current().to_string()));
        drop(lock);
        assert!(take().is_ok());
    }
}
