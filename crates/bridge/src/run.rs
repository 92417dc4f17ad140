//! Loops and commands on the current pool.

use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use parhive_client::pool::{self, Lease, LoopLabel, Step};
use parhive_core::{Error, Result};
use parhive_parfor::schedule::Chunk;

use crate::api::with_session;
use crate::ffi::{self, PoolState, StepKind};
use crate::payload::{View, Writer};
use crate::plan::Plan;
use crate::{Outcome, guarded};

pub struct Pool(Option<Arc<pool::Pool>>);

pub fn current_pool(may_start: bool) -> Outcome<Box<Pool>> {
    let pool = with_session(|s| if may_start { s.pool_or_start() } else { Ok(s.current_pool()) })?;
    Ok(Box::new(Pool(pool)))
}

impl Pool {
    pub fn state(&self) -> PoolState {
        match &self.0 {
            None => PoolState::Absent,
            Some(pool) if pool.is_busy() => PoolState::Busy,
            Some(_) => PoolState::Idle,
        }
    }

    pub fn follows_client_path(&self) -> bool {
        self.0.iter().all(|pool| pool.options().follows_client_path)
    }

    pub fn extra_path(&self) -> Vec<u8> {
        let folders = self.0.iter().flat_map(|pool| pool.options().extra_path());
        folders.flat_map(|folder| [folder.as_os_str().as_bytes(), b":"].concat()).collect()
    }

    fn open(&self) -> Result<Arc<pool::Pool>> {
        let absent = || Error::new("pool:notOpen", "no pool is open. Open one with parpool first.");
        self.0.clone().ok_or_else(absent)
    }

    pub fn evaluate_on_all(&self, environment: &[u8], command: &mut Writer) -> Outcome<Box<View>> {
        let command = command.take()?;
        let mut lease = with_session(|session| Lease::new(session, self.open()?, environment))?;
        guarded(move || {
            let raised = lease.evaluate_on_all(&command)?;
            lease.finish()?;
            Ok(Box::new(View(raised.unwrap_or_default().into())))
        })
    }

    pub fn start_loop(
        &self,
        environment: &[u8],
        plan: &Plan,
        label: &ffi::LoopLabel,
        setup: &mut Writer,
        worker_limit: usize,
    ) -> Outcome<Box<Run>> {
        let &ffi::LoopLabel { first_value, step, count, .. } = label;
        let label = LoopLabel { name: label.name.clone(), first_value, step, count };
        let setup = setup.take()?;
        with_session(|session| {
            let shows_progress = session.shows_progress()?;
            let lease = Lease::new(session, self.open()?, environment)?;
            let run = pool::Run::new(
                lease,
                label,
                plan.code.clone(),
                setup,
                worker_limit,
                shows_progress,
            );
            Ok(Box::new(Run(run)))
        })
    }
}

pub struct Run(pool::Run);

impl Run {
    pub fn step(&mut self) -> Outcome<ffi::RunStep> {
        let plain = |kind| ffi::RunStep {
            kind,
            first: 0,
            count: 0,
            text: String::new(),
            payload: Box::default(),
        };
        let about = |kind, Chunk { first, count, .. }| ffi::RunStep { first, count, ..plain(kind) };
        Ok(match guarded(|| Ok(self.0.step()?))? {
            Step::Cut(chunk) => about(StepKind::Cut, chunk),
            Step::Commit(chunk, results) => ffi::RunStep {
                payload: Box::new(View(results.into())),
                ..about(StepKind::Commit, chunk)
            },
            Step::Raised(chunk, error) => ffi::RunStep {
                payload: Box::new(View(error.into())),
                ..about(StepKind::Raised, chunk)
            },
            Step::Global(text) => ffi::RunStep { text, ..plain(StepKind::Global) },
            Step::Serial(text) => ffi::RunStep { text, ..plain(StepKind::Serial) },
            Step::Finished => plain(StepKind::Finished),
        })
    }

    pub fn supply(&mut self, payload: &mut Writer) -> Outcome<()> {
        guarded(|| Ok(self.0.supply(&payload.take()?)?))
    }

    pub fn finish(&mut self) -> Outcome<()> {
        guarded(|| Ok(self.0.finish()?))
    }
}
