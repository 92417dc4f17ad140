//! ParentVariable state, such as globals and persistent variables, and random streams.

use parhive_interp::role::task_number;
use parhive_parfor::plan::SharedState;
use parhive_parfor::state::change_set::{self, Read};
use parhive_parfor::state::{self, LazyInit, PRIVATE_STATE_ADVICE, StateAccess, StateUse};
use parhive_parfor::streams::{combine, digest, seed_generator};
use parhive_pool::state_requests;
use parhive_shipping::words;

use crate::error::{Outcome, guarded};
use crate::session::with_session;
use crate::syntax::Tree;

#[cxx::bridge(namespace = "parhive::ffi")]
mod ffi {
    extern "C++" {
        include!("bridge/src/syntax.rs.h");
        type Tree = crate::syntax::Tree;
    }

    enum StateAccess {
        Read,
        Lookup,
        Probe,
        Set,
        Accumulate,
    }

    enum LazyInit {
        None,
        SetUp,
        FirstValue,
        Cache,
        Table,
    }

    struct StateUse {
        name: String,
        field: String,
        access: StateAccess,
    }

    struct StatementFacts {
        /// The number of nodes that were opened before the statement's.
        node: usize,
        uses: Vec<StateUse>,
        reads_all: bool,
        lazy_init: LazyInit,
        is_unproven: bool,
        is_direct: bool,
        tested: Vec<String>,
        group: Vec<String>,
        is_nested: bool,
    }

    struct FunctionFacts {
        statements: Vec<StatementFacts>,
        private_names: Vec<String>,
        only_set_up: Vec<String>,
    }

    extern "Rust" {
        fn analyse_state(function: &Tree, globals: &[String]) -> Result<FunctionFacts>;
        fn identifiers(code: &[u8]) -> Vec<String>;
        fn keeps_state_private() -> Result<bool>;
        fn private_state_advice() -> &'static str;
        /// Another thread sets this flag while a worker waits for an answer.
        fn state_request_flag() -> *const bool;
        /// Stores the answer for this version, so that a request need not wait for Octave's thread.
        fn offer_state(version: i64, answer: &[u8]);
        fn withdraw_state(version: i64);
        fn answer_state_requests() -> Result<()>;

        type ChangeSet;
        fn new_change_set() -> Box<ChangeSet>;
        fn note_change(self: &mut ChangeSet, key: &str, field: &str);
        /// If there is a conflict, `with` is set to the changed field.
        fn has_conflict(
            self: &ChangeSet,
            key: &str,
            field: &str,
            except: &[String],
            with: &mut String,
        ) -> bool;

        /// The ID of the task that this worker runs.
        fn task_number() -> u32;
        fn combine(key: u64, with: u64) -> u64;
        fn digest(bytes: &[u8]) -> u64;
        fn seed_generator(key: u64, index: f64, state: &mut [u32]);
    }
}

pub fn analyse_state(function: &Tree, globals: &[String]) -> Outcome<ffi::FunctionFacts> {
    let mirror_use = |StateUse { name, field, access }| ffi::StateUse {
        name: name.into(),
        field: field.into(),
        access: match access {
            StateAccess::Read => ffi::StateAccess::Read,
            StateAccess::Lookup => ffi::StateAccess::Lookup,
            StateAccess::Probe => ffi::StateAccess::Probe,
            StateAccess::Set => ffi::StateAccess::Set,
            StateAccess::Accumulate => ffi::StateAccess::Accumulate,
        },
    };
    let names = |all: Vec<&str>| all.into_iter().map(String::from).collect();
    guarded(|| {
        let facts = state::analyse(function.root()?, globals);
        let statements =
            facts.statements.into_iter().map(|(node, statement)| ffi::StatementFacts {
                node,
                uses: statement.uses.into_iter().map(mirror_use).collect(),
                reads_all: statement.reads_all,
                lazy_init: match statement.lazy_init {
                    LazyInit::None => ffi::LazyInit::None,
                    LazyInit::SetUp => ffi::LazyInit::SetUp,
                    LazyInit::FirstValue => ffi::LazyInit::FirstValue,
                    LazyInit::Cache => ffi::LazyInit::Cache,
                    LazyInit::Table => ffi::LazyInit::Table,
                },
                is_unproven: statement.is_unproven,
                is_direct: statement.is_direct,
                tested: names(statement.tested),
                group: names(statement.group),
                is_nested: statement.is_nested,
            });
        Ok(ffi::FunctionFacts {
            statements: statements.collect(),
            private_names: names(facts.private),
            only_set_up: names(facts.only_set_up),
        })
    })
}

#[derive(Default)]
pub struct ChangeSet(change_set::ChangeSet);

pub fn new_change_set() -> Box<ChangeSet> {
    Box::default()
}

impl ChangeSet {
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
    PRIVATE_STATE_ADVICE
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
