//! The task object. It holds only its job and id, and reads each property on demand.

use std::sync::Arc;

use parhive_core::Result;
use parhive_core::model::{State, TaskId, TaskOptions, TaskStatus, WorkKind, WorkerLocation};
use parhive_interp::interpreter::error_location;
use parhive_interp::object::{
    Class, Object, Record, downcast, identity_of, indented, list_properties, property_values,
};
use parhive_interp::role::current_attempt;
use parhive_interp::value::Value;
use parhive_jobs::TaskParts;
use parhive_protocol::cluster::{EditTask, Request, Target};
use parhive_report::tables;

use super::callbacks;
use super::job::{Job, unless_deleted};
use crate::clusters::job_cluster::JobCluster;
use crate::common::arguments::{MAX_OUTPUTS, time_limit};
use crate::common::properties::{error_value, time_property};
use crate::common::user_data;
use crate::common::worker_record::{Worker, current_worker};

/// The display of an array has at most this many rows.
const MAX_ROWS: usize = 200;

pub const FOLDER_TASK: Class = Class {
    name: "parallel.task.CJSTask",
    parents: &["parallel.Task"],
    properties: &[
        "ID",
        "Name",
        "State",
        "Parent",
        "Function",
        "InputArguments",
        "NumOutputArguments",
        "OutputArguments",
        "Error",
        "ErrorIdentifier",
        "ErrorMessage",
        "Diary",
        "CaptureDiary",
        "Worker",
        "Timeout",
        "MaximumRetries",
        "NumFailures",
        "CreateDateTime",
        "StartDateTime",
        "FinishDateTime",
        "RunningDuration",
        "RunningFcn",
        "FinishedFcn",
        "UserData",
    ],
    aliases: &[
        ("NumberOfOutputArguments", "NumOutputArguments"),
        ("CommandWindowOutput", "Diary"),
        ("CaptureCommandWindowOutput", "CaptureDiary"),
        ("MaximumNumberOfRetries", "MaximumRetries"),
        ("CreateTime", "CreateTime"),
        ("StartTime", "StartTime"),
        ("FinishTime", "FinishTime"),
    ],
    describe: Some(describe),
    revive: Some(revive),
    ..Class::DEFAULT
};
pub const MANAGED_TASK: Class = Class { name: "parallel.task.MJSTask", ..FOLDER_TASK };

pub struct Task {
    pub job: Arc<Job>,
    pub id: TaskId,
}

/// The properties that follow from a task's status alone, so that `findTask` needs no more
/// requests.
pub fn status_property(task: &TaskStatus, property: &str) -> Option<Value> {
    let TaskStatus { options, progress, .. } = task;
    let error = progress.error.as_ref().map(|failure| &failure.error);
    Some(match property {
        "ID" => task.id.into(),
        "Name" => task.name().into(),
        "State" => progress.state().name().into(),
        "NumOutputArguments" => options.outputs.into(),
        "Error" => progress.error.as_ref().map_or(Value::EMPTY, error_value),
        "ErrorIdentifier" => error.map_or("", |error| &error.id).into(),
        "ErrorMessage" => error.map_or("", |error| &error.message).into(),
        "CaptureDiary" => options.keeps_output.into(),
        "Worker" => {
            match progress.location.clone().filter(|_| progress.state() != State::Pending) {
                Some(WorkerLocation { worker: name, host, node, .. }) => {
                    let process_id = Some(progress.process_id).filter(|&process| process != 0);
                    Arc::new(Worker { name, host, node, process_id, threads: None }).into()
                }
                None => Value::EMPTY,
            }
        }
        "Timeout" => options.timeout_seconds.unwrap_or(f64::INFINITY).into(),
        "MaximumRetries" => options.max_retries.into(),
        "NumFailures" => progress.failures.into(),
        _ => {
            return time_property(property, [task.created, 0, progress.started, progress.finished]);
        }
    })
}

/// Sets a writable property other than `UserData` and the callbacks. Fails for a read-only one.
pub fn set_in_options(options: &mut TaskOptions, property: &str, value: &Value) -> Result<()> {
    match property {
        "Name" => options.name = value.as_text(property)?,
        "CaptureDiary" => options.keeps_output = value.as_flag(property)?,
        "MaximumRetries" => options.max_retries = value.as_integer(property, 0, i32::MAX)? as u32,
        "NumOutputArguments" => {
            options.outputs = value.as_integer(property, 0, MAX_OUTPUTS)? as u32
        }
        "Timeout" => options.timeout_seconds = time_limit(value)?,
        _ => return FOLDER_TASK.read_only(property),
    }
    Ok(())
}

fn describe(objects: &[Arc<dyn Object>]) -> Result<String> {
    let tasks = downcast::<Task>(objects);
    let [task] = &tasks[..] else {
        let existing = tasks
            .iter()
            .take(MAX_ROWS)
            .filter_map(|task| unless_deleted(task.status(TaskParts::Nothing)).transpose());
        let table = indented(&tables::tasks(&existing.collect::<Result<Vec<_>>>()?));
        let which = if tasks.len() > MAX_ROWS { "; the first" } else { "" };
        return Ok(format!("  {} tasks{which}:\n\n{table}", tasks.len()));
    };
    let status = task.status(TaskParts::Nothing)?;
    let shown =
        ["ID", "Name", "State", "NumOutputArguments", "StartTime", "FinishTime", "ErrorIdentifier"];
    let mut rows: Vec<_> = shown
        .into_iter()
        .filter_map(|name| Some((name.into(), status_property(&status, name)?)))
        .collect();
    rows.insert(3, ("Function".into(), Value::Function(tables::one_line(&status.options.label))));
    rows.extend(status.progress.location.map(|location| ("Worker".into(), location.worker.into())));
    rows.retain(|(_, value): &(String, Value)| !value.is_empty());
    let error =
        status.progress.error.map(|it| format!("\n  Error{}: {}\n", error_location(&it), it.error));
    Ok(list_properties(task.class(), rows) + &error.unwrap_or_default())
}

fn revive(record: &Record) -> Result<Arc<dyn Object>> {
    let (id, parent) =
        (record.get("ID")?.number().unwrap_or_default() as TaskId, record.get("Parent")?);
    let Some(job) = parent.object() else { return parent.invalid("A task's Parent", "a job") };
    Ok(Arc::new(Task { job, id }))
}

impl Task {
    /// The task that this process runs, if it is a worker of a job.
    pub fn current() -> Result<Option<Self>> {
        let Some((setup, attempt)) = current_attempt() else { return Ok(None) };
        Ok(Some(Self { job: JobCluster::of_worker(&setup)?.job(attempt.job), id: attempt.task }))
    }

    pub fn status(&self, with: TaskParts) -> Result<TaskStatus> {
        self.job.cluster.backend.task(self.job.id, self.id, with)
    }

    pub fn target(&self) -> Target {
        Target { job: self.job.id, task: Some(self.id) }
    }

    /// The `Function` or the `InputArguments` property.
    fn work(&self, wants_function: bool) -> Result<Value> {
        let work = self.status(TaskParts::Work)?.work.unwrap_or_default();
        if matches!(work.kind(), WorkKind::Command | WorkKind::PoolWorker) {
            let (program, arguments) = work.command.split_at(work.command.len().min(1));
            return Ok(if wants_function {
                Value::Text(program.concat())
            } else {
                Value::texts(arguments)
            });
        }
        let blob = if wants_function { work.function } else { work.arguments };
        Value::encoded(self.job.cluster.backend.load(self.job.id, blob)?)
    }
}

impl Object for Task {
    fn class(&self) -> &'static Class {
        self.job.cluster.task_class()
    }

    fn get(&self, property: &str) -> Result<Value> {
        let (backend, job) = (&self.job.cluster.backend, self.job.id);
        Ok(match property {
            "ID" => self.id.into(),
            "Parent" => self.job.clone().into(),
            "UserData" => user_data::get((self.job.identity(), Some(self.id))),
            "RunningFcn" | "FinishedFcn" => callbacks::get(&self.job, Some(self.id), property),
            "Function" | "InputArguments" => self.work(property == "Function")?,
            "OutputArguments" => match self.status(TaskParts::Results)?.result {
                Some(result) => Value::encoded(backend.load(job, result)?)?,
                None => Value::Cell(Vec::new()),
            },
            "Diary" => {
                Value::Text(backend.diaries(self.target())?.into_values().flatten().collect())
            }
            "State" => {
                let status = unless_deleted(self.status(TaskParts::Nothing))?;
                status.map_or("deleted", |it| it.progress.state().name()).into()
            }
            "Worker" if Self::current()?.is_some_and(|it| it.identity() == self.identity()) => {
                current_worker()
            }
            _ => {
                status_property(&self.status(TaskParts::Nothing)?, property).unwrap_or(Value::EMPTY)
            }
        })
    }

    fn set(&self, property: &str, value: &Value) -> Result<()> {
        if property == "UserData" {
            user_data::set((self.job.identity(), Some(self.id)), value);
            return Ok(());
        } else if callbacks::PROPERTIES.contains(&property) {
            callbacks::set(&self.job, Some(self.id), property, value);
            return Ok(());
        }
        let mut options = self.status(TaskParts::Nothing)?.options;
        set_in_options(&mut options, property, value)?;
        self.job.cluster.backend.send(Request::EditTask(EditTask {
            job: self.job.id,
            task: self.id,
            options,
        }))
    }

    fn is_valid(&self) -> Result<bool> {
        Ok(unless_deleted(self.status(TaskParts::Nothing))?.is_some())
    }

    fn identity(&self) -> u64 {
        identity_of((self.job.identity(), self.id))
    }

    fn snapshot(&self) -> Result<Vec<(String, Value)>> {
        property_values(self, &["ID", "Parent"])
    }

    fn delete(&self) -> Result<()> {
        user_data::forget((self.job.identity(), Some(self.id)));
        unless_deleted(self.job.cluster.backend.send(Request::Delete(self.target()))).map(drop)
    }
}
