//! Finds one task's text in the `output` of a job folder.

use std::collections::BTreeMap;
use std::path::Path;

use parhive_core::Result;
use parhive_core::model::{Output, TaskId};
use prost::Message;

use super::log::{self, LogReader};

#[derive(Default)]
pub(super) struct OutputIndex {
    /// Where each task's records lie, as far as `end`.
    starts: BTreeMap<TaskId, Vec<u64>>,
    end: u64,
}

impl OutputIndex {
    /// What came after `cursor`, up to about `limit` bytes, and the cursor for the rest.
    pub fn read(
        &mut self,
        path: &Path,
        task: Option<TaskId>,
        mut cursor: u64,
        limit: usize,
    ) -> Result<(Vec<Output>, u64)> {
        if let Some(mut file) = LogReader::open(path, self.end)? {
            while let (start, Some(piece)) = (file.position, file.next::<Output>()?) {
                self.starts.entry(piece.attempt.task).or_default().push(start);
                self.end = file.position;
            }
        }
        let (mut pieces, mut size, mut file) = (Vec::new(), 0, None::<LogReader>);
        while size < limit && cursor < self.end {
            if let Some(task) = task {
                let starts = self.starts.get(&task).map_or(&[][..], Vec::as_slice);
                let Some(&next) = starts.get(starts.partition_point(|&start| start < cursor))
                else {
                    break;
                };
                cursor = next;
            }
            if file.as_ref().is_none_or(|file| file.position != cursor) {
                file = LogReader::open(path, cursor)?;
            }
            let Some(file) = &mut file else { break };
            let piece: Output = file.next()?.ok_or_else(|| log::damaged(path))?;
            (cursor, size) = (file.position, size + piece.encoded_len());
            pieces.push(piece);
        }
        Ok((pieces, cursor))
    }
}
