//! Stores a task's function and arguments with its job.

use parhive_core::Result;
use parhive_core::model::{Blob, TaskOptions, TaskSpec, Work};
use parhive_interp::interpreter::{ArgumentRef, ValueSource, octave};
use parhive_interp::value::Value;

use super::job::Job;

/// A task's function, stored once for all the tasks that call it.
#[derive(Clone)]
pub struct TaskFunction {
    label: String,
    blob: Blob,
    mentions: Vec<Vec<u8>>,
}

impl TaskFunction {
    /// Checks that the value can be called, and returns its label.
    pub fn check(function: &Value) -> Result<String> {
        match function {
            Value::Function(text) => Ok(text.clone()),
            _ if let Some(name) = function.text().filter(|name| !name.trim().is_empty()) => {
                Ok(name)
            }
            _ => function.invalid("A task's function", "a function handle or a function's name"),
        }
    }

    pub fn store(job: &Job, function: &Value, source: ValueSource) -> Result<Self> {
        let (label, encoded) = (Self::check(function)?, octave()?.host.encode(source)?);
        Ok(Self {
            label,
            blob: job.cluster.backend.store(job.id, &encoded.bytes)?,
            mentions: encoded.mentions,
        })
    }

    /// A task that calls this function. It gets a copy of `options`, with the label and the
    /// mentions of code filled in.
    pub fn task(
        &self,
        job: &Job,
        arguments: ValueSource,
        options: &TaskOptions,
    ) -> Result<TaskSpec> {
        let mut encoded = octave()?.host.encode(arguments)?;
        let arguments = job.cluster.backend.store(job.id, &encoded.bytes)?;
        encoded.mentions.extend(self.mentions.iter().cloned());
        let (label, mentions) = (TaskOptions::labelled(&self.label).label, encoded.mentions);
        let work = Work { function: self.blob.clone(), arguments, ..Work::default() };
        Ok(TaskSpec {
            id: None,
            options: TaskOptions { label, code_references: mentions, ..options.clone() },
            work,
        })
    }
}

/// Stores `functions`, which is the call's argument at index `argument`: one function for all
/// tasks, or a cell array with one for each.
pub fn store_functions(job: &Job, functions: &Value, argument: usize) -> Result<Vec<TaskFunction>> {
    let Value::Cell(each) = functions else {
        return Ok(vec![TaskFunction::store(
            job,
            functions,
            ValueSource::Argument(ArgumentRef { argument, item: None }),
        )?]);
    };
    each.iter()
        .enumerate()
        .map(|(k, function)| {
            TaskFunction::store(
                job,
                function,
                ValueSource::Argument(ArgumentRef { argument, item: Some(k) }),
            )
        })
        .collect()
}
