//! The client's side of spmd blocks.

use std::collections::BTreeMap;

use parhive_core::{Error, ErrorId, Result};
use parhive_interp::host::Host;
use parhive_octave_api::{BlockPlacement, composite_of, entries, place_block};
use parhive_parfor::{block, header};
use parhive_pool::composite::{CompositeEntry, CompositeInput};
use parhive_pool::{BlockOutcome, PoolKind, run_block};
use parhive_spmd::Team;

use crate::error::{Outcome, guarded};
use crate::host::Octave;
use crate::payload::{Encoding, View};
use crate::syntax::Tree;
use crate::value::{export, import};

#[cxx::bridge(namespace = "parhive::ffi")]
mod ffi {
    extern "C++" {
        include!("bridge/src/payload.rs.h");
        include!("bridge/src/syntax.rs.h");
        include!("bridge/src/value.rs.h");
        type Encoding = crate::payload::Encoding;
        type View = crate::payload::View;
        type Tree = crate::syntax::Tree;
        type Value = crate::value::ffi::Value;
    }

    #[derive(Default)]
    struct BlockFacts {
        has_header: bool,
        source: Vec<u8>,
        inputs: Vec<String>,
        outputs: Vec<String>,
    }

    struct BlockPlacement {
        /// The block runs in this process.
        is_local: bool,
        is_remote: bool,
        /// If not empty, why it runs in this process although the user expects workers.
        serial_reason: String,
    }

    struct BlockResult {
        /// A Composite for each output, unless a worker has failed.
        outputs: Vec<Value>,
        /// For each output, whether all workers have a value of one size and class.
        is_uniform: Vec<bool>,
        /// Counts from 1. It is 0 if none has failed.
        failed_worker: usize,
        /// That worker's error, or else the first worker's description of the outputs.
        report: Box<View>,
    }

    extern "Rust" {
        type Block;
        fn spmd_header_name() -> &'static str;
        fn plan_block(spmd: &Tree, name: String) -> Result<Box<Block>>;
        fn plan_operation(function: &str, outputs: usize) -> Box<Block>;
        fn is_first_worker() -> bool;
        fn facts(self: &Block) -> &BlockFacts;
        fn take_composite(self: &mut Block, name: &str, composite: &Value) -> Result<()>;
        fn place(self: &mut Block, arguments: &[Value]) -> Result<BlockPlacement>;
        fn run(self: &Block, setup: &mut Encoding) -> Result<BlockResult>;
        /// For a block that runs in this process. `quit_team` must follow, however the block ends.
        fn enter_local_team() -> Result<()>;
        fn leave_local_team() -> Result<()>;
        fn quit_team();
    }
}

pub struct Block {
    name: String,
    facts: ffi::BlockFacts,
    /// For each input, whether the block reads it before it could have set it.
    needed: BTreeMap<String, bool>,
    composites: Vec<CompositeInput>,
    placing: BlockPlacement,
}

pub fn spmd_header_name() -> &'static str {
    header::SPMD_HEADER
}

pub fn plan_block(spmd: &Tree, name: String) -> Outcome<Box<Block>> {
    let planned = guarded(|| Ok(block::plan(spmd.root()?, &Octave)))?;
    let block::Plan { has_header, source, inputs: needed, outputs } = planned
        .map_err(|why| Error::new(ErrorId::SpmdIllegal, format!("{name} cannot run: {why}")))?;
    let facts =
        ffi::BlockFacts { has_header, source, inputs: needed.keys().cloned().collect(), outputs };
    Ok(Box::new(Block {
        name,
        facts,
        needed,
        composites: Vec::new(),
        placing: BlockPlacement::InProcess,
    }))
}

/// A block that is one operation on distributed arrays.
pub fn plan_operation(function: &str, outputs: usize) -> Box<Block> {
    let facts = ffi::BlockFacts { outputs: vec![String::new(); outputs], ..Default::default() };
    let name = format!("{function} of a distributed array");
    Box::new(Block {
        name,
        facts,
        needed: BTreeMap::new(),
        composites: Vec::new(),
        placing: BlockPlacement::InProcess,
    })
}

fn is_uniform(entries: &[CompositeEntry]) -> bool {
    entries.array_windows().all(|[one, other]| one.outline() == other.outline())
}

impl Block {
    pub fn facts(&self) -> &ffi::BlockFacts {
        &self.facts
    }

    pub fn take_composite(&mut self, name: &str, composite: &ffi::Value) -> Outcome<()> {
        let (entries, is_needed) =
            (entries(&import(composite)?)?, self.needed.get(name) != Some(&false));
        self.composites.push(CompositeInput { name: name.into(), entries, is_needed });
        Ok(())
    }

    pub fn place(&mut self, arguments: &[ffi::Value]) -> Outcome<ffi::BlockPlacement> {
        let arguments = arguments.iter().map(import).collect::<Result<Vec<_>>>()?;
        self.placing = guarded(|| Ok(place_block(&arguments, &self.composites)?))?;
        let (is_local, is_remote, reason) = match &self.placing {
            BlockPlacement::OnWorkers(block_workers) => {
                (false, block_workers.pool.kind == PoolKind::Cluster, "")
            }
            BlockPlacement::InProcess => (true, false, ""),
            BlockPlacement::NoPool(why) => (true, false, *why),
        };
        Ok(ffi::BlockPlacement { is_local, is_remote, serial_reason: reason.into() })
    }

    pub fn run(&self, setup: &mut Encoding) -> Outcome<ffi::BlockResult> {
        let none = ffi::BlockResult {
            outputs: Vec::new(),
            is_uniform: Vec::new(),
            failed_worker: 0,
            report: Box::default(),
        };
        let BlockPlacement::OnWorkers(block_workers) = &self.placing else { return Ok(none) };
        let code = (&self.facts.source[..], &self.facts.outputs[..]);
        Ok(
            match guarded(|| {
                Ok(run_block(block_workers, &self.name, code, &self.composites, setup.take())?)
            })? {
                BlockOutcome::Finished(all, summary) => ffi::BlockResult {
                    is_uniform: all.iter().map(|entries| is_uniform(entries)).collect(),
                    outputs: all.into_iter().map(composite_of).map(export).collect(),
                    report: View::new(summary),
                    ..none
                },
                BlockOutcome::Raised(rank, error) => {
                    ffi::BlockResult { failed_worker: rank + 1, report: View::new(error), ..none }
                }
            },
        )
    }
}

pub fn enter_local_team() -> Outcome<()> {
    Ok(Team::enter(None)?)
}

pub fn leave_local_team() -> Outcome<()> {
    let warning = guarded(|| Ok(Team::current().leave(&|| Octave.interrupted())?))?;
    warning.into_iter().for_each(|warning| Octave.warn(warning));
    Ok(())
}

pub fn quit_team() {
    Team::discard_current();
}

pub fn is_first_worker() -> bool {
    Team::current().rank == 0
}
