//! The template and the worker.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use cxx::CxxString;
use parhive_core::model::WorkKind;
use parhive_interp::host::Host;
use parhive_interp::role::{Duty, become_worker, is_pool_worker};
use parhive_protocol::spmd::Company;
use parhive_protocol::worker::{Binding, BlockOrder, Done, FromWorker, ToWorker};
use parhive_spmd::Team;
use parhive_store::EditWatch;
use parhive_transport::Payload;

use crate::ffi::{self, OrderKind};
use crate::host::Octave;
use crate::payload::{View, Writer};
use crate::{Outcome, guarded, place};

pub struct Worker {
    orders: parhive_worker::Worker,
    edits: EditWatch,
    /// Of the next block or task.
    company: Option<Company>,
    is_in_team: bool,
    /// What only a block has to report.
    parting: Done,
}

pub fn serve_as_template() -> Outcome<Box<Worker>> {
    let Some(orders) = guarded(|| Ok(parhive_worker::serve_as_template()?))? else {
        // The template has no state worth Octave's slow shutdown.
        parhive_sys::process::exit_at_once(0);
    };
    become_worker(Duty::Pool(orders.identity.slot + 1), orders.identity.threads);
    let (edits, company, is_in_team, parting) = Default::default();
    Ok(Box::new(Worker { orders, edits, company, is_in_team, parting }))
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
        let (mut code, mut is_script, mut outputs, mut block, mut key) = Default::default();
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
            Some(ToWorker::Release(given)) => {
                parhive_pool::constant::release(given);
                key = given;
                OrderKind::Release
            }
            Some(ToWorker::Join(company)) => {
                self.company = Some(company);
                return self.next_order();
            }
            Some(ToWorker::Block(BlockOrder { source, inputs, outputs })) => {
                let mirror = |all: Vec<Binding>| {
                    all.into_iter()
                        .map(|Binding { name, key }| ffi::Binding { name, key })
                        .collect()
                };
                block =
                    ffi::BlockOrder { source, inputs: mirror(inputs), outputs: mirror(outputs) };
                OrderKind::Block
            }
            Some(ToWorker::Fetch(given)) => {
                key = given;
                OrderKind::Fetch
            }
            Some(ToWorker::Store(given)) => {
                key = given;
                OrderKind::Store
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
            block,
            key,
            code,
            is_script,
            outputs,
            payload: View::of(payload.unwrap_or_default()),
        })
    }

    pub fn claim(&mut self) -> i64 {
        self.orders.claim().map_or(-1, |iteration| iteration as i64)
    }

    pub fn set_values(&mut self, values: &[f64]) -> Outcome<()> {
        self.orders.values.clear();
        self.orders.values.try_reserve_exact(values.len()).map_err(std::io::Error::from)?;
        self.orders.values.extend(values);
        Ok(())
    }

    pub fn announce_side_effect(&mut self) -> Outcome<()> {
        Ok(self.orders.announce_side_effect()?)
    }

    pub fn request_state(&mut self, version: i64, question: &mut Writer) -> Outcome<Box<View>> {
        let answer =
            self.orders.request_state(version, &question.take()?, || Octave.interrupted())?;
        Ok(View::of(answer.ok_or_else(parhive_core::Error::interrupted)?))
    }

    pub fn enter_team(&mut self) -> Outcome<()> {
        let Some(company) = self.company.take() else { return Ok(()) };
        if let Some(socket) = self.orders.mailbox.take() {
            parhive_spmd::open_mailbox(socket)?;
        }
        Team::enter(Some(company))?;
        self.is_in_team = true;
        // No task of a job may begin unless all do.
        match is_pool_worker() {
            true => Ok(()),
            false => guarded(|| {
                Ok(parhive_spmd::collectives::assemble(&Team::current(), &|| Octave.interrupted())?)
            }),
        }
    }

    pub fn leave_team(&mut self) -> Outcome<()> {
        if self.is_in_team {
            self.parting.warning =
                guarded(|| Ok(Team::current().leave(&|| Octave.interrupted())?))?;
            self.parting
                .warning
                .take_if(|_| !is_pool_worker())
                .into_iter()
                .for_each(|it| Octave.warn(it));
        }
        Ok(())
    }

    pub fn note_output(&mut self, outline: &CxxString) {
        self.parting.outlines.push(outline.to_string_lossy().into());
    }

    fn report(&mut self, outcome: FromWorker, payload: &Payload) -> Outcome<()> {
        if std::mem::take(&mut self.is_in_team) {
            Team::quit();
        }
        self.parting = Done::default();
        Ok(self.orders.report(outcome, payload)?)
    }

    pub fn report_done(&mut self, results: &mut Writer) -> Outcome<()> {
        let Done { outlines, warning, .. } = std::mem::take(&mut self.parting);
        let done = Done { outlines, warning, ..self.orders.done() };
        self.report(FromWorker::Done(done), &results.take()?)
    }

    pub fn report_raised(&mut self, error: &mut Writer) -> Outcome<()> {
        self.report(FromWorker::Raised(()), &error.take()?)
    }

    pub fn report_serial(&mut self, reason: &CxxString) -> Outcome<()> {
        let report = FromWorker::Serial(reason.to_string_lossy().into());
        self.report(report, &Payload::default())
    }

    pub fn report_stopped(&mut self) -> Outcome<()> {
        self.report(FromWorker::Stopped(()), &Payload::default())
    }

    pub fn report_failed(&mut self, raised: &ffi::Raised) -> Outcome<()> {
        let report = FromWorker::Failed(place::task_error(raised));
        self.report(report, &Payload::default())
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
