//! The journal's jobs and tasks.

use parhive_core::model::{
    Attempt, Blob, JobId, JobLogEntry, JobProgress, JobSpec, Launch, MAX_TASK_ID, Output, TaskId,
    TaskOptions, TaskProgress, TaskSpec, TaskStatus, Time,
};
use parhive_core::queue::{Queue, no_such_job};
use parhive_core::{ErrorId, Result};
use parhive_protocol::cluster::TaskQuery;
use prost::Message;
use rusqlite::Row;
use rusqlite::types::ValueRef;

use super::{Journal, decode};

const TASK_BITS: u32 = 22;
const _: () = assert!(MAX_TASK_ID < 1 << TASK_BITS);
/// A job's log shows at most this many of its latest lines.
const MAX_LOG_ENTRIES: u32 = 10_000;

pub(super) fn key(job: JobId, task: TaskId) -> u64 {
    job << TASK_BITS | u64::from(task.min(MAX_TASK_ID + 1))
}

fn split(key: u64) -> (JobId, TaskId) {
    (key >> TASK_BITS, (key % (1 << TASK_BITS)) as TaskId)
}

/// Adds the job's id to an error about damage.
fn name_job_in_error<T>(job: JobId, outcome: Result<T>) -> Result<T> {
    outcome.map_err(|mut error| {
        if error.is(ErrorId::StoreDamaged) {
            error.message =
                format!("job {job} cannot be read: {error} Or have an admin delete the job.");
        }
        error
    })
}

impl Journal {
    /// The queue as it was at the last commit. A damaged job is in it as failed, with no tasks.
    pub fn restore(&self) -> Result<Queue> {
        let mut queue = Queue::default();
        for job in self.all("SELECT id FROM jobs", [], |row| row.get(0))? {
            match self.restore_job(&mut queue, job) {
                Err(error) if error.is(ErrorId::StoreDamaged) => queue.mark_damaged(job, error),
                restored => restored?,
            }
        }
        Ok(queue)
    }

    fn restore_job(&self, queue: &mut Queue, job: JobId) -> Result<()> {
        queue.add_job(JobProgress { id: job, ..self.part(job, "progress")? });
        let query = "SELECT key, max_retries, progress FROM tasks LEFT JOIN progress USING (key) \
                     WHERE key BETWEEN ? AND ?";
        let mut added = Ok(());
        let read = self.each(query, [key(job, 0), key(job, MAX_TASK_ID)], |row| {
            added = queue.add_task(job, split(row.get(0)?).1, row.get(1)?, &decode(row, 2)?);
            Ok(added.is_ok())
        });
        name_job_in_error(job, read).and(added)
    }

    /// An id is never given again.
    pub fn create_job(&self, spec: &JobSpec) -> Result<JobId> {
        self.write("INSERT INTO jobs (spec) VALUES (?)", [spec.encode_to_vec()])?;
        Ok(self.database.last_insert_rowid() as JobId)
    }

    /// For a journal that has had no job.
    pub fn number_jobs_from(&self, first: JobId) -> Result<()> {
        self.write("INSERT INTO sqlite_sequence VALUES ('jobs', ?)", [first.saturating_sub(1)])
            .map(drop)
    }

    fn set_part(&self, job: JobId, column: &str, part: &impl Message) -> Result<()> {
        let statement = format!("UPDATE jobs SET {column} = ? WHERE id = ?");
        self.write(&statement, (part.encode_to_vec(), job)).map(drop)
    }

    fn part<M: Message + Default>(&self, job: JobId, column: &str) -> Result<M> {
        let query = format!("SELECT {column} FROM jobs WHERE id = ?");
        name_job_in_error(job, self.one(&query, [job], |row| decode(row, 0)))?
            .ok_or_else(|| no_such_job(job))
    }

    pub fn save_job(&self, progress: &JobProgress) -> Result<()> {
        self.set_part(progress.id, "progress", progress)
    }

    pub fn save_spec(&self, job: JobId, spec: &JobSpec) -> Result<()> {
        self.set_part(job, "spec", spec)
    }

    pub fn save_launch(&self, job: JobId, launch: &Launch) -> Result<()> {
        self.set_part(job, "launch", launch)
    }

    pub fn spec(&self, job: JobId) -> Result<JobSpec> {
        self.part(job, "spec")
    }

    pub fn launch(&self, job: JobId) -> Result<Launch> {
        self.part(job, "launch")
    }

    pub fn last_task(&self, job: JobId) -> Result<Option<TaskId>> {
        Ok(self.one("SELECT last_task FROM jobs WHERE id = ?", [job], |row| row.get(0))?.flatten())
    }

    /// Every task must have its id.
    pub fn add_tasks(&self, job: JobId, tasks: &[TaskSpec], now: Time) -> Result<()> {
        for TaskSpec { id, options, work } in tasks {
            let (key, retries) = (key(job, id.unwrap_or_default()), options.max_retries);
            let row = (key, now, retries, options.encode_to_vec(), work.encode_to_vec());
            self.write("INSERT INTO tasks VALUES (?, ?, ?, ?, ?)", row)?;
        }
        let last = tasks.last().and_then(|task| task.id);
        let statement = "UPDATE jobs SET last_task = coalesce(?, last_task) WHERE id = ?";
        self.write(statement, (last, job)).map(drop)
    }

    pub fn save_options(&self, job: JobId, task: TaskId, options: &TaskOptions) -> Result<()> {
        let row = (options.max_retries, options.encode_to_vec(), key(job, task));
        self.write("UPDATE tasks SET max_retries = ?, options = ? WHERE key = ?", row).map(drop)
    }

    pub fn save_task(
        &self,
        job: JobId,
        task: TaskId,
        progress: &TaskProgress,
        result: Option<&Blob>,
    ) -> Result<()> {
        let row = (key(job, task), progress.encode_to_vec(), result.map(Blob::encode_to_vec));
        self.write("INSERT OR REPLACE INTO progress VALUES (?, ?, ?)", row).map(drop)
    }

    /// The task without its result; `None` if it does not exist.
    pub fn task(&self, job: JobId, id: TaskId, with_work: bool) -> Result<Option<TaskStatus>> {
        let mut found = None;
        let query = TaskQuery { job, first: id, last: id, with_work, with_results: false };
        self.read_tasks(query, |task| {
            found = Some(task);
            false
        })?;
        Ok(found)
    }

    /// Passes the selected tasks to `take` in order of id, until it returns false.
    pub fn read_tasks(
        &self,
        TaskQuery { job, first, last, with_work, with_results }: TaskQuery,
        mut take: impl FnMut(TaskStatus) -> bool,
    ) -> Result<()> {
        let query = "SELECT key, created, options, progress, iif(?3, work, NULL), \
                     iif(?4, result, NULL) FROM tasks LEFT JOIN progress USING (key) \
                     WHERE key BETWEEN ?1 AND ?2 ORDER BY key";
        let values = (key(job, first), key(job, last), with_work, with_results);
        let read = self.each(query, values, |row| {
            let task = TaskStatus {
                id: split(row.get(0)?).1,
                created: row.get(1)?,
                options: decode(row, 2)?,
                progress: decode(row, 3)?,
                work: optional(row, 4)?,
                result: optional(row, 5)?,
            };
            Ok(take(task))
        });
        name_job_in_error(job, read)
    }

    pub fn delete_task(&self, job: JobId, task: TaskId) -> Result<()> {
        self.write("DELETE FROM tasks WHERE key = ?", [key(job, task)])?;
        self.write("DELETE FROM progress WHERE key = ?", [key(job, task)])?;
        self.write("DELETE FROM output WHERE job = ? AND task = ?", (job, task)).map(drop)
    }

    /// Leaves the job's other rows to [`Self::clean_up_step`]. The caller removes its blobs once
    /// this is durable.
    pub fn delete_job(&self, job: JobId) -> Result<()> {
        self.write("DELETE FROM jobs WHERE id = ?", [job])?;
        self.write("INSERT INTO deleted VALUES (?)", [job]).map(drop)
    }

    /// Ignores a piece that is already stored, since nodes resend after they reconnect.
    pub fn add_output(&self, Output { attempt, offset, text }: &Output) -> Result<()> {
        let statement = "INSERT OR IGNORE INTO output VALUES (NULL, ?, ?, ?, ?, ?)";
        let row = (attempt.job, attempt.task, attempt.number, *offset as i64, text);
        self.write(statement, row).map(drop)
    }

    /// Passes the output after `cursor` to `take` until it returns false. Returns the next cursor.
    pub fn read_output(
        &self,
        job: JobId,
        task: Option<TaskId>,
        mut cursor: u64,
        mut take: impl FnMut(Output) -> bool,
    ) -> Result<u64> {
        let of_task = if task.is_some() { "task = ?3" } else { "?3 IS NULL" };
        let query = format!(
            "SELECT id, task, attempt, position, text FROM output \
             WHERE job = ?1 AND id > ?2 AND {of_task} ORDER BY id"
        );
        let read = self.each(&query, (job, cursor as i64, task), |row| {
            let attempt = Attempt { job, task: row.get(1)?, number: row.get(2)? };
            let piece = Output { attempt, offset: row.get::<_, i64>(3)? as u64, text: row.get(4)? };
            cursor = row.get(0)?;
            Ok(take(piece))
        });
        name_job_in_error(job, read).map(|()| cursor)
    }

    pub fn append_log(&self, job: JobId, time: Time, text: &str) -> Result<()> {
        self.write("INSERT INTO notes VALUES (NULL, ?, ?, ?)", (job, time, text)).map(drop)
    }

    pub fn log(&self, job: JobId) -> Result<Vec<JobLogEntry>> {
        let query = "SELECT time, text FROM notes WHERE job = ? ORDER BY id DESC LIMIT ?";
        let read = |row: &Row| Ok(JobLogEntry { time: row.get(0)?, text: row.get(1)? });
        Ok(self.all(query, (job, MAX_LOG_ENTRIES), read)?.into_iter().rev().collect())
    }
}

fn optional<M: Message + Default>(row: &Row, column: usize) -> rusqlite::Result<Option<M>> {
    (row.get_ref(column)? != ValueRef::Null).then(|| decode(row, column)).transpose()
}
