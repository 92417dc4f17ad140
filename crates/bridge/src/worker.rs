//! The template and the worker.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use cxx::CxxString;
use parhive_client::api::{Duty, become_worker};
use parhive_core::model::WorkKind;
use parhive_store::EditWatch;
use parhive_wire::Payload;
use parhive_wire::message::worker::{FromWorker, ToWorker};

use crate::ffi::{self, OrderKind};
use crate::payload::{View, Writer};
use crate::{Outcome, guarded, place};

pub struct Worker {
    orders: parhive_worker::Worker,
    edits: EditWatch,
}

pub fn serve_as_template() -> Outcome<Box<Worker>> {
    let Some(orders) = guarded(|| Ok(parhive_worker::serve_as_template()?))? else {
        // The template has no state worth Octave's slow shutdown.
        parhive_worker::exit_at_once();
    };
    become_worker(Duty::Pool(orders.identity.slot + 1), orders.identity.threads);
    Ok(Box::new(Worker { orders, edits: EditWatch::default() }))
}

pub fn enter_frame(name: &CxxString, file: &CxxString) {
    parhive_worker::trail().inspect(|trail| trail.enter(name.as_bytes(), file.as_bytes()));
}

pub fn leave_frame() {
    parhive_worker::trail().inspect(|trail| trail.leave());
}

pub fn reach_line(line: i32) -> i32 {
    parhive_worker::trail().map_or(0, |trail| trail.reach(line))
}

impl Worker {
    pub fn threads(&self) -> u32 {
        self.orders.identity.threads
    }

    pub fn next_order(&mut self) -> Outcome<ffi::Order> {
        let (order, payload) = self.orders.next_order()?.unzip();
        let (mut code, mut is_script, mut outputs) = Default::default();
        let kind = match order {
            Some(ToWorker::Environment(surroundings)) => {
                place::follow(*surroundings);
                OrderKind::Environment
            }
            Some(ToWorker::Enlist(enlistment)) => {
                place::enlist(*enlistment, self.threads());
                return self.next_order();
            }
            Some(ToWorker::Call(count)) => {
                outputs = count;
                OrderKind::Call
            }
            Some(ToWorker::Release(constant)) => {
                parhive_client::constant::release(constant);
                OrderKind::Release
            }
            Some(ToWorker::Loop(given)) => {
                code = ffi::LoopCode::from(given);
                OrderKind::Loop
            }
            Some(ToWorker::Chunk(_)) => OrderKind::Chunk,
            Some(ToWorker::Evaluate(())) => OrderKind::Evaluate,
            Some(ToWorker::End(())) => OrderKind::End,
            Some(ToWorker::Job(setup)) => {
                place::begin_job(*setup, self.threads());
                OrderKind::Job
            }
            Some(ToWorker::Function(())) => OrderKind::Function,
            Some(ToWorker::Task(task)) => {
                place::begin_task(task.attempt);
                (is_script, outputs) = (task.kind() == WorkKind::Script, task.outputs);
                OrderKind::Task
            }
            // An answer whose question was interrupted.
            Some(_) => return self.next_order(),
            None => OrderKind::Exit,
        };
        Ok(ffi::Order {
            kind,
            code,
            is_script,
            outputs,
            payload: View::of(payload.unwrap_or_default())?,
        })
    }

    pub fn claim(&mut self) -> i64 {
        self.orders.claim().map_or(-1, |iteration| iteration as i64)
    }

    pub fn fetch_global(&mut self, name: &str) -> Outcome<Box<View>> {
        View::of(self.orders.fetch_global(name)?)
    }

    pub fn report_done(&mut self, results: &mut Writer) -> Outcome<()> {
        let done = self.orders.done();
        Ok(self.orders.report(done, &results.take()?)?)
    }

    pub fn report_raised(&mut self, error: &mut Writer) -> Outcome<()> {
        Ok(self.orders.report(FromWorker::Raised(()), &error.take()?)?)
    }

    pub fn report_serial(&mut self, reason: &CxxString) -> Outcome<()> {
        let report = FromWorker::Serial(reason.to_string_lossy().into());
        Ok(self.orders.report(report, &Payload::default())?)
    }

    pub fn report_stopped(&mut self) -> Outcome<()> {
        Ok(self.orders.report(FromWorker::Stopped(()), &Payload::default())?)
    }

    pub fn report_failed(&mut self, raised: &ffi::Raised) -> Outcome<()> {
        let report = FromWorker::Failed(place::task_error(raised));
        Ok(self.orders.report(report, &Payload::default())?)
    }

    pub fn say_last_words(&self) {
        // The client may have gone.
        self.orders.flush_diary().ok();
    }

    pub fn watch_file(&mut self, path: &CxxString) {
        self.edits.watch(OsStr::from_bytes(path.as_bytes()).as_ref());
    }

    pub fn take_edited(&mut self) -> bool {
        self.edits.take_edited()
    }
}
