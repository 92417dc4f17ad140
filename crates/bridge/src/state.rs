//! State outside a loop's variables, and random streams.

pub use parhive_interp::role::task_number;
use parhive_parfor::plan::{PRIVATE_STATE, SharedState};
use parhive_parfor::state::ledger::{self, Read};
use parhive_parfor::state::{self, Fill, StateUse, Touch};
pub use parhive_parfor::streams::{combine, digest, fill_state};
use parhive_pool::state_requests;
use parhive_shipping::words;

use crate::api::with_session;
use crate::plan::Tree;
use crate::{Outcome, ffi, guarded};

pub fn analyse_state(function: &Tree, globals: &[String]) -> Outcome<ffi::FunctionFacts> {
    let mirror_use = |StateUse { name, field, touch }| ffi::StateUse {
        name: name.into(),
        field: field.into(),
        touch: match touch {
            Touch::Read => ffi::Touch::Read,
            Touch::Lookup => ffi::Touch::Lookup,
            Touch::Probe => ffi::Touch::Probe,
            Touch::Set => ffi::Touch::Set,
            Touch::Accumulate => ffi::Touch::Accumulate,
        },
    };
    let names = |all: Vec<&str>| all.into_iter().map(String::from).collect();
    guarded(|| {
        let facts = state::analyse(function.root()?, globals);
        let statements = facts.statements.into_iter().map(|(node, it)| ffi::StatementFacts {
            node,
            uses: it.uses.into_iter().map(mirror_use).collect(),
            reads_all: it.reads_all,
            fill: match it.fill {
                Fill::None => ffi::Fill::None,
                Fill::SetUp => ffi::Fill::SetUp,
                Fill::FirstValue => ffi::Fill::FirstValue,
                Fill::Cache => ffi::Fill::Cache,
                Fill::Table => ffi::Fill::Table,
            },
            is_unproven: it.is_unproven,
            is_direct: it.is_direct,
            tested: names(it.tested),
            group: names(it.group),
            is_nested: it.is_nested,
        });
        Ok(ffi::FunctionFacts {
            statements: statements.collect(),
            private_names: names(facts.private),
            only_set_up: names(facts.only_set_up),
        })
    })
}

#[derive(Default)]
pub struct Ledger(ledger::Ledger);

pub fn new_ledger() -> Box<Ledger> {
    Box::default()
}

impl Ledger {
    pub fn note_change(&mut self, key: &str, field: &str) {
        self.0.note_change(key, field);
    }

    pub fn has_conflict(
        &self,
        key: &str,
        field: &str,
        except: &[String],
        with: &mut String,
    ) -> bool {
        self.0.conflict(&Read { key, field, except }).map(|field| *with = field.into()).is_some()
    }
}

pub fn identifiers(code: &[u8]) -> Vec<String> {
    words(code).map(|word| String::from_utf8_lossy(word).into()).collect()
}

pub fn private_state_advice() -> &'static str {
    PRIVATE_STATE
}

pub fn keeps_state_private() -> Outcome<bool> {
    Ok(with_session(|session| session.shared_state())? == SharedState::Private)
}

pub fn state_request_flag() -> *const bool {
    state_requests::ARE_WAITING.as_ptr()
}

pub fn offer_state(version: i64, answer: &[u8]) {
    state_requests::offer(version, Some(answer.into()));
}

pub fn withdraw_state(version: i64) {
    state_requests::offer(version, None);
}

pub fn answer_state_requests() -> Outcome<()> {
    guarded(|| Ok(state_requests::answer()?))
}
