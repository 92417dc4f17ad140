//! The client's side of loops and commands on a pool.

use std::sync::Arc;

use cxx::CxxString;
use parhive_core::{Error, ErrorId, Result};
use parhive_octave_api::{ParforOptions, missing_code};
use parhive_parfor::schedule::Chunk;
use parhive_pool::{LoopLabel, LoopStep, SlotSet, Wanted, WorkerReservation, callbacks};

use crate::error::{Outcome, guarded};
use crate::payload::{Encoding, View};
use crate::plan::Plan;
use crate::session::with_session;
use crate::value::import;
use ffi::StepKind;

#[cxx::bridge(namespace = "parhive::ffi")]
mod ffi {
    extern "C++" {
        include!("bridge/src/payload.rs.h");
        include!("bridge/src/plan.rs.h");
        include!("bridge/src/value.rs.h");
        type Encoding = crate::payload::Encoding;
        type View = crate::payload::View;
        type Plan = crate::plan::Plan;
        type Value = crate::value::ffi::Value;
    }

    struct LoopLabel {
        name: String,
        first_value: f64,
        step: f64,
        values: Vec<f64>,
        count: u64,
    }

    enum StepKind {
        SendSlices,
        Commit,
        Raised,
        Serial,
        Finished,
    }

    struct RunStep {
        kind: StepKind,
        first: u64,
        count: u64,
        text: String,
        payload: Box<View>,
    }

    extern "Rust" {
        type LoopOptions;
        /// Reads the argument after the loop's range, if there is one.
        fn loop_options(given: &[Value]) -> Result<Box<LoopOptions>>;
        fn is_serial(self: &LoopOptions) -> bool;
        fn runs_on_client(self: &LoopOptions) -> Result<bool>;
        /// -1 for none.
        fn seed(self: &LoopOptions) -> f64;
        fn has_pool(self: &LoopOptions) -> Result<bool>;
        fn is_remote(self: &LoopOptions) -> Result<bool>;
        fn pool(self: &LoopOptions, iterations: u64) -> Result<Box<Pool>>;

        type Pool;
        /// Why the pool cannot take a loop now; empty if it can.
        fn refusal(self: &Pool) -> &'static str;
        fn start_loop(
            self: &Pool,
            options: &LoopOptions,
            plan: &Plan,
            label: &LoopLabel,
            setup: &mut Encoding,
        ) -> Result<Box<Run>>;
        /// Runs on the current pool's workers. The result is empty, or the first error raised.
        fn evaluate_on_all(command: &mut Encoding) -> Result<Box<View>>;
        /// A worker's error message, extended to name the file that its node lacks.
        fn explain_missing_code(message: &CxxString) -> Vec<u8>;

        type Run;
        fn step(self: &mut Run) -> Result<RunStep>;
        fn supply(self: &mut Run, payload: &mut Encoding) -> Result<()>;
        fn redo(self: &mut Run, first: u64, count: u64);
        /// False if a later iteration has had a side effect. `reason` explains the serial
        /// fallback if such a side effect is reported afterwards.
        fn rewind(self: &mut Run, first: u64, count: u64, reason: &CxxString) -> bool;
        /// -1 for none.
        fn last_side_effect(self: &Run) -> i64;
        fn note_variable(self: &mut Run, name: &str, is_sliced: bool, bytes: u64);
        fn finish(self: &mut Run) -> Result<()>;
    }
}

pub struct LoopOptions(ParforOptions);

pub fn loop_options(given: &[ffi::Value]) -> Outcome<Box<LoopOptions>> {
    Ok(Box::new(LoopOptions(ParforOptions::new(given.first().map(import).transpose()?.as_ref())?)))
}

impl LoopOptions {
    pub fn is_serial(&self) -> bool {
        self.0.max_workers == 0
    }

    pub fn runs_on_client(&self) -> Outcome<bool> {
        with_session(|session| session.runs_on_client())
    }

    pub fn seed(&self) -> f64 {
        self.0.seed.map_or(-1.0, f64::from)
    }

    pub fn has_pool(&self) -> Outcome<bool> {
        Ok(self.0.names_pool_or_cluster()
            || with_session(|session| session.pool_or_fail())?.is_some())
    }

    pub fn is_remote(&self) -> Outcome<bool> {
        Ok(self.0.is_remote()?)
    }

    pub fn pool(&self, iterations: u64) -> Outcome<Box<Pool>> {
        let (pool, is_own) = guarded(|| Ok(self.0.pool(iterations)?))?;
        Ok(Box::new(Pool { pool, is_own }))
    }
}

pub struct Pool {
    pool: Option<Arc<parhive_pool::Pool>>,
    /// The pool was opened for this loop alone, and closes with it.
    is_own: bool,
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.pool.iter().filter(|_| self.is_own).for_each(|pool| pool.close());
    }
}

fn require_pool(pool: Option<Arc<parhive_pool::Pool>>) -> Result<Arc<parhive_pool::Pool>> {
    pool.ok_or_else(|| {
        Error::new(ErrorId::PoolNotOpen, "no pool is open. Open one with parpool first.")
    })
}

impl Pool {
    pub fn refusal(&self) -> &'static str {
        match &self.pool {
            None => parhive_config::settings::NO_POOL_OPENS,
            Some(pool) if pool.has_reservation() => {
                "the pool is busy with the loop that called it. Make this one a 'for' loop."
            }
            Some(_) => "",
        }
    }

    pub fn start_loop(
        &self,
        LoopOptions(options): &LoopOptions,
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
        let ((setup, mentions), pool) = (setup.take(), require_pool(self.pool.clone())?);
        let shows_progress = with_session(|session| session.shows_progress())?;
        guarded(|| {
            let partition = options.partition(count, &pool)?;
            let reservation = WorkerReservation::new(
                pool,
                Wanted::AtMost(options.max_workers, options.slots.clone()),
                mentions,
            )?;
            let run = parhive_pool::LoopRun::new(
                reservation,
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
        (command.take(), with_session(|session| require_pool(session.pool_or_fail()?))?);
    guarded(move || {
        let mut reservation =
            WorkerReservation::new(pool, Wanted::AtMost(usize::MAX, SlotSet::default()), mentions)?;
        let raised = reservation.evaluate_on_all(&command)?;
        reservation.finish().and_then(|()| callbacks::run())?;
        Ok(View::new(raised.unwrap_or_default()))
    })
}

pub fn explain_missing_code(message: &CxxString) -> Vec<u8> {
    message
        .to_str()
        .map_or_else(|_| message.as_bytes().into(), |text| missing_code::explain(text).into())
}

pub struct Run(parhive_pool::LoopRun);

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
            LoopStep::SendSlices(chunk) => about(StepKind::SendSlices, chunk),
            LoopStep::Commit(chunk, results) => {
                ffi::RunStep { payload: View::new(results), ..about(StepKind::Commit, chunk) }
            }
            LoopStep::Raised(chunk, error) => {
                ffi::RunStep { payload: View::new(error), ..about(StepKind::Raised, chunk) }
            }
            LoopStep::Serial(text) => ffi::RunStep { text, ..plain(StepKind::Serial) },
            LoopStep::Finished => plain(StepKind::Finished),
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
