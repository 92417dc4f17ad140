//! `createJob`, `createTask` and `recreate`.

use std::sync::Arc;

use parhive_core::model::{
    Blob, JobKind, JobSpec, LEAD_TASK, TaskOptions, TaskSpec, TaskStatus, Work, WorkKind,
};
use parhive_core::{ErrorId, Result, fail};
use parhive_interp::interpreter::{Pick, Source, octave};
use parhive_interp::object::Object;
use parhive_interp::value::{Value, choose, pairs, wrong_arguments};
use parhive_jobs::With;
use parhive_protocol::cluster::{EditJob, Request};
use parhive_transport::Payload;

use crate::job::{Job, LOCAL_JOB, default_spec, set_in_spec};
use crate::job_cluster::{Home, parcluster};
use crate::task::{LOCAL_TASK, MOST_OUTPUTS, Task, set_in_options};

pub type Options<'a> = Vec<(String, &'a Value)>;

/// Removes the options that have one of `names`, and returns the value of the last.
pub fn take_option<'a>(options: &mut Options<'a>, names: &[&str]) -> Option<&'a Value> {
    options
        .extract_if(.., |(name, _)| choose(ErrorId::UnknownOption, name, names).is_ok())
        .last()
        .map(|it| it.1)
}

/// The cluster that comes first, or that an option names, or else the default one.
pub fn chosen_home(first: Option<Home>, options: &mut Options) -> Result<Home> {
    match (first, take_option(options, &["Profile", "Configuration"])) {
        (Some(home), None) => Ok(home),
        (None, Some(profile)) => Home::require(&parcluster(profile)?),
        (None, None) => Home::require(&crate::job_cluster::cluster_named(None)?),
        (Some(home), Some(profile))
            if Home::require(&parcluster(profile)?)?.place == home.place =>
        {
            Ok(home)
        }
        (Some(_), Some(profile)) => {
            fail!(
                ErrorId::Usage,
                "the profile {profile} is not the cluster that is given. Leave one out."
            )
        }
    }
}

/// Checks all options before it stores anything.
pub fn new_job(home: &Home, mut spec: JobSpec, options: Options) -> Result<Arc<Job>> {
    let mut data = Vec::new();
    for (name, value) in options {
        match LOCAL_JOB.property(&name)? {
            property @ ("JobData" | "UserData") => data.push((property, value)),
            property => set_in_spec(&mut spec, property, value)?,
        }
    }
    let job = home.job(home.cluster.create_job(spec)?);
    let filled = data.into_iter().try_for_each(|(property, value)| job.set(property, value));
    home.cluster.or_delete(job.id, filled).map(|()| job)
}

/// `createJob([cluster], options...)`
pub fn create_job(arguments: &[Value]) -> Result<Value> {
    create(arguments, |_| Ok(JobKind::Independent))
}

/// The same, with the option `Type`.
pub fn create_communicating_job(arguments: &[Value]) -> Result<Value> {
    create(arguments, |options| {
        let given =
            take_option(options, &["Type"]).map_or(Ok("pool".into()), |it| it.as_text("Type"))?;
        Ok(if choose(ErrorId::UnknownType, &given, &["pool", "spmd"])? == "pool" {
            JobKind::BatchPool
        } else {
            JobKind::Spmd
        })
    })
}

fn create(arguments: &[Value], kind: fn(&mut Options) -> Result<JobKind>) -> Result<Value> {
    let first = arguments
        .first()
        .filter(|it| matches!(it, Value::Objects(..)))
        .map(Home::require)
        .transpose()?;
    let mut options = pairs(&arguments[usize::from(first.is_some())..])?;
    let home = chosen_home(first, &mut options)?;
    let spec = JobSpec { kind: kind(&mut options)?.into(), ..default_spec(&home)? };
    new_job(&home, spec, options).map(Value::from)
}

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

pub fn output_count(count: &Value) -> Result<u32> {
    count.as_whole("The number of outputs", 0, MOST_OUTPUTS).map(|count| count as u32)
}

/// `createTask(job, function, outputs, [arguments], options...)`; each of the three can be several.
pub fn create_task(all: &[Value]) -> Result<Value> {
    let [job, functions, outputs, rest @ ..] = all else { return wrong_arguments("createTask") };
    let Some(job) = job.object::<Job>() else { return job.wrong("The first argument", "one job") };
    let whole = Pick { argument: 3, item: None };
    let (inputs, rest): (Vec<_>, _) = match rest {
        [Value::Cell(each), rest @ ..]
            if !each.is_empty() && each.iter().all(|it| matches!(it, Value::Cell(_))) =>
        {
            ((0..each.len()).map(|k| Some(Pick { item: Some(k), ..whole })).collect(), rest)
        }
        [Value::Cell(_), rest @ ..] => (vec![Some(whole)], rest),
        [other, rest @ ..] if rest.len() % 2 == 0 => {
            return other.wrong("A task's arguments", "in a cell array, as in {1, 2}");
        }
        _ => (vec![None], rest),
    };
    let outputs = match outputs {
        Value::Numbers(each) => {
            each.iter().map(|&it| output_count(&it.into())).collect::<Result<_>>()?
        }
        one => vec![output_count(one)?],
    };
    let (mut options, mut pattern) = (pairs(rest)?, TaskOptions::labelled(""));
    let user_data = take_option(&mut options, &["UserData"]);
    let status = job.status()?;
    if status.progress.kind() == JobKind::Spmd {
        pattern.max_retries = 0;
    }
    for (name, value) in options {
        set_in_options(&mut pattern, LOCAL_TASK.property(&name)?, value)?;
    }
    let callees = callees(&job, functions, 1)?;
    let sizes = [callees.len(), outputs.len(), inputs.len()];
    let count = sizes.into_iter().max().unwrap_or(0);
    if sizes.iter().any(|&size| size != 1 && size != count) {
        let [functions, outputs, inputs] = sizes;
        fail!(
            ErrorId::Usage,
            "createTask got {functions} functions, {outputs} numbers of outputs and {inputs} lists \
             of arguments. Give one of each, or one for each task."
        );
    }
    if status.progress.kind() != JobKind::Independent && status.counts.total() as usize + count > 1
    {
        fail!(
            ErrorId::JobOneTask,
            "a communicating job has one task, which takes all its workers. Make another job, or use createJob."
        );
    }
    let task = |k: usize| {
        let options = TaskOptions { outputs: outputs[k % outputs.len()], ..pattern.clone() };
        let arguments = inputs[k % inputs.len()].map_or(Source::Cell(&[]), Source::Value);
        callees[k % callees.len()].task(&job, arguments, &options)
    };
    let ids = job.home.cluster.add_tasks(job.id, (0..count).map(task))?;
    if let Some(value) = user_data {
        ids.iter().try_for_each(|&id| Task { job: job.clone(), id }.set("UserData", value))?;
    }
    Ok(job.home.tasks(job.id, ids))
}

type Filter = Box<dyn Fn(&TaskStatus) -> bool>;

fn filter(job: &Job, option: &str, value: &Value) -> Result<Filter> {
    const STATES: [&str; 4] = ["pending", "running", "finished", "failed"];
    let ids: std::collections::BTreeSet<_> =
        match (choose(ErrorId::UnknownOption, option, &["Tasks", "TaskID", "TaskState"])?, value) {
            ("TaskState", _) => {
                let state =
                    |it: &Value| choose(ErrorId::UnknownState, &it.as_text("TaskState")?, &STATES);
                let wanted = value.items().iter().map(state).collect::<Result<Vec<_>>>()?;
                return Ok(Box::new(move |TaskStatus { progress, .. }| {
                    wanted.contains(&progress.state().name())
                        || progress.error.is_some() && wanted.contains(&"failed")
                }));
            }
            ("TaskID", Value::Numbers(ids)) => {
                let id = |&it: &f64| {
                    job.home.cluster.task(job.id, it as u32, With::Nothing).map(|it| it.id)
                };
                ids.iter().map(id).collect::<Result<_>>()?
            }
            ("Tasks", _)
                if let Some(tasks) = value.objects::<Task>()
                    && tasks.iter().all(|task| task.job.identity() == job.identity()) =>
            {
                tasks.iter().map(|task| task.id).collect()
            }
            (option, _) => return value.wrong(option, "some of this job's tasks"),
        };
    Ok(Box::new(move |task| ids.contains(&task.id)))
}

/// `recreate(job, ['Tasks', 'TaskID' or 'TaskState', which])`
pub fn recreate(arguments: &[Value]) -> Result<Value> {
    let Some((old, rest)) =
        arguments.split_first().and_then(|(it, rest)| Some((it.object::<Job>()?, rest)))
    else {
        return wrong_arguments("recreate");
    };
    let mut filters =
        pairs(rest)?.iter().map(|(name, it)| filter(&old, name, it)).collect::<Result<Vec<_>>>()?;
    let (cluster, mut spec) = (&old.home.cluster, old.status()?.spec);
    if spec.kind() != JobKind::Independent {
        // Submission adds the others.
        filters.push(Box::new(|task| task.id == LEAD_TASK));
    }
    let data = spec.data.take();
    let job = cluster.create_job(spec.clone())?;
    let mut copied = std::collections::BTreeSet::new();
    let mut copy = |blob: &Blob| -> Result<()> {
        if !blob.is_inline() && copied.insert(blob.digest.clone()) {
            cluster.store(
                job,
                &cluster.load(old.id, blob.clone())?.into_view().map_err(Payload::no_room)?,
            )?;
        }
        Ok(())
    };
    let fill = || {
        if let Some(blob) = &data {
            copy(blob)?;
            cluster.tell(Request::EditJob(EditJob { job, spec: JobSpec { data, ..spec } }))?;
        }
        let chosen = cluster.tasks(old.id, With::Work);
        let chosen = chosen
            .filter(|it| it.as_ref().map_or(true, |it| filters.iter().all(|keeps| keeps(it))));
        let tasks = chosen.map(|task| {
            let TaskStatus { id, options, work, .. } = task?;
            let work = work.unwrap_or_default();
            copy(&work.function).and_then(|()| copy(&work.arguments))?;
            // A command's number is its input.
            Ok(TaskSpec { id: (work.kind() == WorkKind::Command).then_some(id), options, work })
        });
        cluster.add_tasks(job, tasks)
    };
    cluster.or_delete(job, fill()).map(|_| old.home.job(job).into())
}
