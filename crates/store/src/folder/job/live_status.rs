//! A run's live status: why tasks wait, and what its workers are doing. It matters only while the
//! run lives, so it is not synced to the disk.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use parhive_core::model::WaitCause;
use parhive_sys::disk;

use super::JobFolder;

const REASON: &str = "reason";
// RENAME: REPORT
const FINDINGS: &str = "findings";
const DRAFT: &str = "reason.new";
pub(super) const FILES: [&str; 3] = [REASON, FINDINGS, DRAFT];
/// A report stays valid this long, since a network file system may hide a request for a minute.
// RENAME: MAX_REPORT_AGE
const FINDINGS_LAST: Duration = Duration::from_secs(90);

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|it| it.modified()).ok()
}

impl JobFolder {
    // RENAME: publish
    fn tell(&self, file: &str, content: &[u8]) -> io::Result<()> {
        let draft = self.run_folder(self.own_run).join(DRAFT);
        fs::write(&draft, content)?;
        fs::rename(&draft, draft.with_file_name(file))
    }

    // RENAME: publish_wait_reason
    pub fn tell_reason(&self, cause: &str, obstacle: &str) -> io::Result<()> {
        self.tell(REASON, format!("{cause}\n{obstacle}").as_bytes())
    }

    /// The name of the wait's cause, and its explanation.
    // RENAME: wait_reason
    pub(super) fn reason(&self) -> (String, String) {
        let folder = self.run_folder(self.dispatch().is_some().into());
        let told = fs::read_to_string(folder.join(REASON)).unwrap_or_default();
        let (cause, words) = told
            .split_once('\n')
            .unwrap_or((WaitCause::Starting.as_ref(), "its runner is starting."));
        (cause.into(), words.into())
    }

    // RENAME: publish_report
    pub fn tell_findings(&self, findings: &[u8]) -> io::Result<()> {
        self.tell(FINDINGS, findings)
    }

    /// A client asks for a report by touching a folder, which leaves no file in a job that is being
    /// deleted.
    // RENAME: report_requested_at
    pub fn findings_asked(&self) -> Option<SystemTime> {
        modified(&self.path.join("changes"))
    }

    /// Each run's latest report. This also requests the next, so runs write reports only while
    /// someone reads them.
    // RENAME: reports
    pub fn findings(&self) -> Vec<Vec<u8>> {
        File::open(self.path.join("changes")).map(disk::touch).ok();
        let oldest = self.findings_asked().and_then(|time| time.checked_sub(FINDINGS_LAST));
        let runs = self.runs.begun().map(|(run, _)| run).filter(|&run| self.runs.is_under_way(run));
        let runs = runs.chain(self.dispatch().is_none().then_some(0));
        let files = runs.map(|run| self.run_folder(run).join(FINDINGS));
        files
            .filter(|file| modified(file) >= oldest)
            .filter_map(|file| fs::read(file).ok())
            .collect()
    }
}
