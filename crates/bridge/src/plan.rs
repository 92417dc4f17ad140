//! Parse trees, and what the `parfor` crate makes of them.

use parhive_core::{Error, ErrorId};
use parhive_parfor::code::{LoopCode, Operator, Reduction, Slice, Step, Update};
use parhive_parfor::syntax::{Builder, Node};
use parhive_parfor::{fold, header, liveness, nesting, plan, print};

use crate::api::with_session;
use crate::host::Octave;
use crate::{Outcome, ffi, guarded};

pub struct Tree(Builder);

pub fn new_tree() -> Box<Tree> {
    Box::new(Tree(Builder::default()))
}

fn malformed() -> Error {
    Error::new(
        ErrorId::Internal,
        "parhive has built a malformed syntax tree. Please report this bug.",
    )
}

impl Tree {
    pub fn open(&mut self, kind: &str, text: &[u8], line: u32, column: u32) -> Outcome<bool> {
        let kind = kind.parse().map_err(|_| malformed())?;
        Ok(self.0.open(Node { line, column, ..Node::new(kind, text, Vec::new()) }))
    }

    pub fn close(&mut self) {
        self.0.close();
    }

    pub(crate) fn root(&self) -> Outcome<&Node> {
        Ok(self.0.root().ok_or_else(malformed)?)
    }

    pub fn source(&self) -> Outcome<Vec<u8>> {
        guarded(|| Ok(print::print(self.root()?)))
    }
}

pub fn sharing(file: &Tree, path: &[String], code: &Tree) -> Outcome<ffi::Sharing> {
    guarded(|| {
        Ok(match nesting::sharing(file.root()?, path, code.root()?) {
            Ok(nesting::Sharing { needs_frames, variables }) => {
                let mirror = |nesting::Shared { depth, name }| ffi::Shared { depth, name };
                let variables = variables.into_iter().map(mirror).collect();
                ffi::Sharing { refusal: String::new(), needs_frames, variables }
            }
            Err(refusal) => ffi::Sharing { refusal, ..Default::default() },
        })
    })
}

pub fn follow_temporaries(code: &Tree, temporaries: &[String]) -> Outcome<ffi::Afterwards> {
    guarded(|| {
        let liveness::Afterwards { reads, open } = liveness::follow(code.root()?, temporaries);
        let mirror = |liveness::LaterRead { name, how }| ffi::LaterRead { name, how };
        Ok(ffi::Afterwards { reads: reads.into_iter().map(mirror).collect(), open })
    })
}

pub fn plain_source(parfor: &Tree) -> Outcome<Vec<u8>> {
    guarded(|| Ok(plan::plain_source(parfor.root()?)))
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
        LoopCode { source, variable, guarded, slices, reductions, globals, doubt }: LoopCode,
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
            doubt,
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

pub struct Mender(header::Mender);

pub fn new_mender() -> Box<Mender> {
    Box::new(Mender(header::Mender::default()))
}

impl Mender {
    pub fn in_header(&self) -> bool {
        self.0.in_header()
    }

    pub fn mend(&mut self, buffer: &mut [u8], length: usize) -> usize {
        let mut mended = Vec::with_capacity(length);
        self.0.mend(&buffer[..length.min(buffer.len())], &mut mended);
        // With no room, the header stays as it was, and Octave reports it.
        let Some(place) = buffer.get_mut(..mended.len()) else { return length };
        place.copy_from_slice(&mended);
        mended.len()
    }
}
