//! The client's side of spmd blocks.

use std::collections::BTreeMap;

use parhive_core::{Error, ErrorId, Result};
use parhive_interp::host::Host;
use parhive_octave_api::{Placing, composite_of, entries, place_block};
use parhive_parfor::{block, header};
use parhive_pool::composite::{Entry, Input};
use parhive_pool::{BlockOutcome, PoolKind, run_block};
use parhive_spmd::Team;

use crate::api::{export, import};
use crate::host::{Encoding, Octave};
use crate::payload::View;
use crate::plan::Tree;
use crate::{Outcome, ffi, guarded};

pub struct Block {
    name: String,
    facts: ffi::BlockFacts,
    needed: BTreeMap<String, bool>,
    composites: Vec<Input>,
    placing: Placing,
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
    Ok(Box::new(Block { name, facts, needed, composites: Vec::new(), placing: Placing::Here }))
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
        placing: Placing::Here,
    })
}

fn is_uniform(entries: &[Entry]) -> bool {
    entries.array_windows().all(|[one, other]| one.outline() == other.outline())
}

impl Block {
    pub fn facts(&self) -> &ffi::BlockFacts {
        &self.facts
    }

    pub fn take_composite(&mut self, name: &str, composite: &ffi::Value) -> Outcome<()> {
        let (entries, is_needed) =
            (entries(&import(composite)?)?, self.needed.get(name) != Some(&false));
        self.composites.push(Input { name: name.into(), entries, is_needed });
        Ok(())
    }

    pub fn place(&mut self, arguments: &[ffi::Value]) -> Outcome<ffi::BlockPlace> {
        let arguments = arguments.iter().map(import).collect::<Result<Vec<_>>>()?;
        self.placing = guarded(|| Ok(place_block(&arguments, &self.composites)?))?;
        let (is_here, is_afar, lack) = match &self.placing {
            Placing::On(crew) => (false, crew.pool.kind == PoolKind::Cluster, ""),
            Placing::Here => (true, false, ""),
            Placing::ForLackOfPool(why) => (true, false, *why),
        };
        Ok(ffi::BlockPlace { is_here, is_afar, lack: lack.into() })
    }

    pub fn run(&self, setup: &mut Encoding) -> Outcome<ffi::BlockEnd> {
        let none = ffi::BlockEnd {
            outputs: Vec::new(),
            is_uniform: Vec::new(),
            failed_worker: 0,
            report: Box::default(),
        };
        let Placing::On(crew) = &self.placing else { return Ok(none) };
        let code = (&self.facts.source[..], &self.facts.outputs[..]);
        Ok(
            match guarded(|| {
                Ok(run_block(crew, &self.name, code, &self.composites, setup.take())?)
            })? {
                BlockOutcome::Finished(all, summary) => ffi::BlockEnd {
                    is_uniform: all.iter().map(|entries| is_uniform(entries)).collect(),
                    outputs: all.into_iter().map(composite_of).map(export).collect(),
                    report: View::new(summary),
                    ..none
                },
                BlockOutcome::Raised(rank, error) => {
                    ffi::BlockEnd { failed_worker: rank + 1, report: View::new(error), ..none }
                }
            },
        )
    }
}

pub fn enter_alone() -> Outcome<()> {
    Ok(Team::enter(None)?)
}

pub fn leave_alone() -> Outcome<()> {
    let warning = guarded(|| Ok(Team::current().leave(&|| Octave.interrupted())?))?;
    warning.into_iter().for_each(|it| Octave.warn(it));
    Ok(())
}

pub fn quit_team() {
    Team::quit();
}

pub fn is_first_worker() -> bool {
    Team::current().rank == 0
}
