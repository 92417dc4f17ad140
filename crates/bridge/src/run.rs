//! Loops and commands on a pool.

use std::sync::Arc;

use cxx::CxxString;
use parhive_core::{Error, ErrorId, Result};
use parhive_octave_api::{LoopTerms, missing_code};
use parhive_parfor::schedule::Chunk;
use parhive_pool::{Lease, LoopLabel, Step, Wanted, callbacks};

use crate::api::{import, with_session};
use crate::ffi::{self, StepKind};
use crate::host::Encoding;
use crate::payload::View;
use crate::plan::Plan;
use crate::{Outcome, guarded};

pub struct Terms(LoopTerms);

pub fn loop_terms(given: &[ffi::Value]) -> Outcome<Box<Terms>> {
    Ok(Box::new(Terms(LoopTerms::new(given.first().map(import).transpose()?.as_ref())?)))
}

impl Terms {
    pub fn is_serial(&self) -> bool {
        self.0.most_workers == 0
    }

    pub fn is_debugged(&self) -> Outcome<bool> {
        with_session(|session| session.runs_on_client())
    }

    pub fn seed(&self) -> f64 {
        self.0.seed.map_or(-1.0, f64::from)
    }

    pub fn has_pool(&self) -> Outcome<bool> {
        Ok(self.0.has_own_place() || with_session(|session| session.pool_or_fail())?.is_some())
    }

    pub fn goes_afar(&self) -> Outcome<bool> {
        Ok(self.0.goes_afar()?)
    }

    pub fn pool(&self, iterations: u64) -> Outcome<Box<Pool>> {
        let (pool, is_own) = guarded(|| Ok(self.0.pool(iterations)?))?;
        Ok(Box::new(Pool { pool, is_own }))
    }
}

pub struct Pool {
    pool: Option<Arc<parhive_pool::Pool>>,
    /// It was opened for one loop.
    is_own: bool,
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.pool.iter().filter(|_| self.is_own).for_each(|pool| pool.close());
    }
}

fn open(pool: Option<Arc<parhive_pool::Pool>>) -> Result<Arc<parhive_pool::Pool>> {
    pool.ok_or_else(|| {
        Error::new(ErrorId::PoolNotOpen, "no pool is open. Open one with parpool first.")
    })
}

impl Pool {
    pub fn refusal(&self) -> &'static str {
        match &self.pool {
            None => parhive_config::settings::NO_POOL_OPENS,
            Some(pool) if pool.has_loop() => {
                "the pool is busy with the loop that called it. Make this one a 'for' loop."
            }
            Some(_) => "",
        }
    }

    pub fn start_loop(
        &self,
        Terms(terms): &Terms,
        plan: &Plan,
        label: &ffi::LoopLabel,
        setup: &mut Encoding,
    ) -> Outcome<Box<Run>> {
        let &ffi::LoopLabel { first_value, step, count, .. } = label;
        let label = LoopLabel {
            name: label.name.clone(),
            first_value,
            step,
            values: label.values[..].into(),
            count,
        };
        let ((setup, mentions), pool) = (setup.take(), open(self.pool.clone())?);
        let shows_progress = with_session(|session| session.shows_progress())?;
        guarded(|| {
            let partition = terms.partition(count, pool.size().min(terms.most_workers))?;
            let lease = Lease::new(pool, Wanted::AtMost(terms.most_workers), mentions)?;
            let run = parhive_pool::Run::new(
                lease,
                label,
                plan.code.clone(),
                setup,
                partition,
                shows_progress,
            )?;
            Ok(Box::new(Run(run)))
        })
    }
}

pub fn evaluate_on_all(command: &mut Encoding) -> Outcome<Box<View>> {
    let ((command, mentions), pool) =
        (command.take(), with_session(|it| open(it.pool_or_fail()?))?);
    guarded(move || {
        let mut lease = Lease::new(pool, Wanted::AtMost(usize::MAX), mentions)?;
        let raised = lease.evaluate_on_all(&command)?;
        lease.finish().and_then(|()| callbacks::run())?;
        Ok(View::new(raised.unwrap_or_default()))
    })
}

pub fn explain_missing_code(message: &CxxString) -> Vec<u8> {
    message
        .to_str()
        .map_or_else(|_| message.as_bytes().into(), |it| missing_code::explain(it).into())
}

pub struct Run(parhive_pool::Run);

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
            Step::Commit(chunk, results) => {
                ffi::RunStep { payload: View::new(results), ..about(StepKind::Commit, chunk) }
            }
            Step::Raised(chunk, error) => {
                ffi::RunStep { payload: View::new(error), ..about(StepKind::Raised, chunk) }
            }
            Step::Serial(text) => ffi::RunStep { text, ..plain(StepKind::Serial) },
            Step::Finished => plain(StepKind::Finished),
        })
    }

    pub fn supply(&mut self, payload: &mut Encoding) -> Outcome<()> {
        let (payload, mentions) = payload.take();
        guarded(|| Ok(self.0.supply(&payload, mentions)?))
    }

    pub fn redo(&mut self, first: u64, count: u64) {
        self.0.redo(Chunk { id: 0, first, count });
    }

    pub fn rewind(&mut self, first: u64, count: u64, reason: &CxxString) -> bool {
        self.0.rewind(Chunk { id: 0, first, count }, reason.to_string_lossy().into())
    }

    pub fn last_side_effect(&self) -> i64 {
        self.0.last_side_effect().map_or(-1, |iteration| iteration as i64)
    }

    pub fn note_variable(&mut self, name: &str, is_sliced: bool, bytes: u64) {
        self.0.note_variable(name, is_sliced, bytes);
    }

    pub fn finish(&mut self) -> Outcome<()> {
        guarded(|| Ok(self.0.finish()?))
    }
}
