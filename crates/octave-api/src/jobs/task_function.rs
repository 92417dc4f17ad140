//! Stores a task's function and arguments with its job.

use parhive_core::Result;
use parhive_core::model::{Blob, TaskOptions, TaskSpec, Work};
use parhive_interp::interpreter::{Pick, Source, octave};
use parhive_interp::value::Value;

use super::job::Job;

/// A task's function, stored once for all the tasks that call it.
#[derive(Clone)]
pub struct Callee {
    label: String,
    blob: Blob,
    mentions: Vec<Vec<u8>>,
}

impl Callee {
    pub fn check(function: &Value) -> Result<String> {
        match function {
            Value::Function(text) => Ok(text.clone()),
            _ if let Some(name) = function.text().filter(|name| !name.trim().is_empty()) => {
                Ok(name)
            }
            _ => function.wrong("A task's function", "a function handle or a function's name"),
        }
    }

    pub fn store(job: &Job, function: &Value, source: Source) -> Result<Self> {
        let (label, encoded) = (Self::check(function)?, octave()?.host.encode(source)?);
        Ok(Self {
            label,
            blob: job.home.cluster.store(job.id, &encoded.bytes)?,
            mentions: encoded.mentions,
        })
    }

    /// `options` is a pattern, which lacks only what comes of the function and its arguments.
    pub fn task(&self, job: &Job, arguments: Source, options: &TaskOptions) -> Result<TaskSpec> {
        let mut encoded = octave()?.host.encode(arguments)?;
        let arguments = job.home.cluster.store(job.id, &encoded.bytes)?;
        encoded.mentions.extend(self.mentions.iter().cloned());
        let (label, mentions) = (TaskOptions::labelled(&self.label).label, encoded.mentions);
        let work = Work { function: self.blob.clone(), arguments, ..Work::default() };
        Ok(TaskSpec { id: None, options: TaskOptions { label, mentions, ..options.clone() }, work })
    }
}

/// One function for all tasks, or a cell array with one for each.
pub fn callees(job: &Job, functions: &Value, argument: usize) -> Result<Vec<Callee>> {
    let Value::Cell(each) = functions else {
        return Ok(vec![Callee::store(
            job,
            functions,
            Source::Value(Pick { argument, item: None }),
        )?]);
    };
    each.iter()
        .enumerate()
        .map(|(k, it)| Callee::store(job, it, Source::Value(Pick { argument, item: Some(k) })))
        .collect()
}
