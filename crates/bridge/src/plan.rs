//! A loop's plan: how each variable is classified, and when a reduction may be regrouped.

use parhive_parfor::code::{LoopCode, Operator, Reduction, Slice, Step, Update};
use parhive_parfor::{fold, plan};

use crate::error::{Outcome, guarded};
use crate::host::Octave;
use crate::session::with_session;
use crate::syntax::Tree;

#[cxx::bridge(namespace = "parhive::ffi")]
pub mod ffi {
    extern "C++" {
        include!("bridge/src/syntax.rs.h");
        type Tree = crate::syntax::Tree;
    }

    #[derive(Clone)]
    struct Slice {
        name: String,
        read: bool,
        written: bool,
        reads_elements: bool,
        spans: Vec<bool>,
        position: u32,
        offset: i64,
        in_try: bool,
        probed_fields: Vec<String>,
        lookup: String,
        set_fields: Vec<String>,
    }

    enum Operator {
        Call,
        Plus,
        Minus,
        Times,
        Mtimes,
        And,
        Or,
        Horzcat,
        Vertcat,
        Min,
        Max,
    }

    #[derive(Clone, Copy)]
    struct Step {
        operation: Operator,
        prepends: bool,
    }

    #[derive(Clone)]
    struct Update {
        line: u32,
        in_try: bool,
        steps: Vec<Step>,
        function: String,
    }

    #[derive(Clone)]
    struct Reduction {
        name: String,
        updates: Vec<Update>,
    }

    #[derive(Clone, Default)]
    struct LoopCode {
        source: Vec<u8>,
        variable: String,
        guarded: Vec<String>,
        slices: Vec<Slice>,
        reductions: Vec<Reduction>,
        globals: Vec<String>,
        restart_reason: String,
    }

    #[derive(Default)]
    struct PlanFacts {
        /// If not empty, why the loop must run serially; the rest is then empty.
        refusal: String,
        code: LoopCode,
        broadcast: Vec<String>,
        temporaries: Vec<String>,
        conditional: Vec<String>,
        written: Vec<String>,
    }

    enum Class {
        Real,
        Complex,
        Logical,
        Integer,
        Char,
        Cell,
        Other,
    }

    #[derive(Clone, Copy)]
    struct Operand {
        kind: Class,
        element_type: i32,
        sparse: bool,
        rows: i64,
        columns: i64,
        is_matrix: bool,
    }

    extern "Rust" {
        type Plan;
        fn plan_loop(parfor: &Tree) -> Result<Box<Plan>>;
        fn facts(self: &Plan) -> &PlanFacts;
        fn body_name() -> &'static str;
        fn client_file_refusal(which: &str) -> String;
        fn may_fold(step: Step, accumulator: Class, operand: Class) -> bool;
        fn may_join(step: Step, first: &Operand, next: &Operand) -> bool;
    }
}

// SAFETY: the bridge above declares this type under this name, and C++ never holds one by value.
unsafe impl cxx::ExternType for Plan {
    type Id = cxx::type_id!("parhive::ffi::Plan");
    type Kind = cxx::kind::Opaque;
}

#[derive(Default)]
pub struct Plan {
    pub code: LoopCode,
    facts: ffi::PlanFacts,
}

impl Plan {
    pub fn facts(&self) -> &ffi::PlanFacts {
        &self.facts
    }
}

pub fn plan_loop(parfor: &Tree) -> Outcome<Box<Plan>> {
    let sharing = with_session(|session| session.shared_state())?;
    let planned = guarded(|| Ok(plan::plan(parfor.root()?, &Octave, sharing)))?;
    Ok(Box::new(match planned {
        Ok(plan::Plan { code, broadcast, temporaries, conditional, written }) => {
            let (refusal, mirror) = (String::new(), code.clone().into());
            let facts = ffi::PlanFacts {
                refusal,
                code: mirror,
                broadcast,
                temporaries,
                conditional,
                written,
            };
            Plan { code, facts }
        }
        Err(refusal) => {
            Plan { facts: ffi::PlanFacts { refusal, ..Default::default() }, ..Plan::default() }
        }
    }))
}

pub fn body_name() -> &'static str {
    plan::BODY_NAME
}

pub fn client_file_refusal(which: &str) -> String {
    plan::client_file(which)
}

impl From<LoopCode> for ffi::LoopCode {
    fn from(
        LoopCode { source, variable, guarded, slices, reductions, globals, restart_reason }: LoopCode,
    ) -> Self {
        let slice = |slice: Slice| ffi::Slice {
            name: slice.name,
            read: slice.read,
            written: slice.written,
            reads_elements: slice.reads_elements,
            spans: slice.spans,
            position: slice.position,
            offset: slice.offset,
            in_try: slice.in_try,
            probed_fields: slice.probed_fields,
            lookup: slice.lookup,
            set_fields: slice.set_fields,
        };
        let step = |step: Step| ffi::Step {
            operation: ffi::Operator { repr: step.operator() as u8 },
            prepends: step.prepends,
        };
        let update = |Update { line, in_try, steps, function }| ffi::Update {
            line,
            in_try,
            steps: steps.into_iter().map(step).collect(),
            function,
        };
        let reduction = |Reduction { name, updates }| ffi::Reduction {
            name,
            updates: updates.into_iter().map(update).collect(),
        };
        let slices = slices.into_iter().map(slice).collect();
        Self {
            source,
            variable,
            guarded,
            slices,
            reductions: reductions.into_iter().map(reduction).collect(),
            globals,
            restart_reason,
        }
    }
}

const _: () = assert!(ffi::Operator::Max.repr == Operator::Max as u8, "the two lists must agree");

impl From<ffi::Step> for Step {
    fn from(step: ffi::Step) -> Self {
        Self { operator: step.operation.repr.into(), prepends: step.prepends }
    }
}

impl From<ffi::Class> for fold::Class {
    fn from(class: ffi::Class) -> Self {
        match class {
            ffi::Class::Real => Self::Real,
            ffi::Class::Complex => Self::Complex,
            ffi::Class::Logical => Self::Logical,
            ffi::Class::Integer => Self::Integer,
            ffi::Class::Char => Self::Char,
            ffi::Class::Cell => Self::Cell,
            _ => Self::Other,
        }
    }
}

pub fn may_fold(step: ffi::Step, accumulator: ffi::Class, operand: ffi::Class) -> bool {
    fold::accepts(step.into(), accumulator.into(), operand.into())
}

pub fn may_join(step: ffi::Step, first: &ffi::Operand, next: &ffi::Operand) -> bool {
    let operand = |&ffi::Operand { kind, element_type, sparse, rows, columns, is_matrix }| {
        fold::Operand { class: kind.into(), element_type, sparse, rows, columns, is_matrix }
    };
    fold::joins(step.into(), &operand(first), &operand(next))
}
