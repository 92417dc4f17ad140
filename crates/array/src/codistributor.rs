//! A user's wish for a layout, and the functions about layouts.

use parhive_core::{ErrorId, Result, fail, units};

use crate::layout::{
    Layout, check_size, even_partition, extent, spell, total_of, trimmed, usual_axis,
};
use crate::local::{Local, engine, octave};
use crate::misuse;
use crate::team::Team;

/// What is not given has its default.
#[derive(Clone, Default, PartialEq)]
pub struct Codistributor {
    pub axis: Option<usize>,
    pub partition: Option<Vec<usize>>,
    pub dims: Option<Vec<usize>>,
}

fn own_rank() -> (usize, usize) {
    let team = parhive_spmd::Team::current();
    (team.rank as usize, team.size as usize)
}

impl Codistributor {
    pub fn lay_out(&self, dims: &[usize], workers: usize) -> Result<Layout> {
        let axis = self.axis.unwrap_or(usual_axis(dims));
        let (length, even) = (extent(dims, axis), even_partition(extent(dims, axis), workers));
        let partition = self.partition.as_ref().unwrap_or(&even);
        if self.dims.as_ref().is_some_and(|it| trimmed(it) != trimmed(dims)) {
            let own = spell(self.dims.as_deref().unwrap_or_default());
            fail!(
                ErrorId::DistributedPartition,
                "the codistributor is for an array of {own}, and this one is {}. Leave its size out.",
                spell(dims)
            );
        } else if partition.len() != workers || total_of(partition.iter().copied()) != length {
            fail!(
                ErrorId::DistributedPartition,
                "the partition {partition:?} must have an element for each of {}, and add up to {length}, the size of dimension {}.",
                units::count(workers, "worker"),
                axis + 1
            );
        }
        check_size(dims)?;
        Ok(Layout::new(dims, axis, partition))
    }

    /// `None` stands for the default, and so do the old words for it.
    pub fn among(arguments: &mut Vec<Local>) -> Result<Option<Self>> {
        let mut found = None;
        for argument in std::mem::take(arguments) {
            match engine().codistributor(&argument)? {
                Some(given) => found = Some(given),
                None if ["noCommunication", "convert", "distributed", "codistributed"]
                    .iter()
                    .any(|it| argument.is(it)) => {}
                None => arguments.push(argument),
            }
        }
        Ok(found)
    }
}

pub fn of_array(array: &Local) -> Result<Local> {
    let layout = engine().unwrap(array).1;
    octave!(
        "codistributor1d",
        layout.axis + 1,
        Local::row(layout.partition())?,
        Local::row(array.dims())?
    )
}

/// `(array or codistributor, dimension[, worker])`
pub fn global_indices(arguments: &[Local], outputs: usize) -> Result<Vec<Local>> {
    let ([given, along] | [given, along, _]) = arguments else { return misuse("globalIndices") };
    let (axis, (rank, workers)) = (along.axis()?, own_rank());
    let layout = match engine().codistributor(given)? {
        Some(it @ Codistributor { dims: Some(_), .. }) => it.lay_out(
            it.dims.as_deref().unwrap_or_default(),
            it.partition.as_ref().map_or(workers, Vec::len),
        )?,
        None if given.facts().is_spread() => engine().unwrap(given).1,
        _ => fail!(
            ErrorId::Usage,
            "globalIndices takes a codistributed array, or a codistributor that has its size."
        ),
    };
    let rank = match arguments.get(2).map(Local::sizes).transpose()?.as_deref() {
        None if given.facts().form != crate::Form::Distributed && rank < layout.workers() => rank,
        Some(&[number]) if (1..=layout.workers()).contains(&number) => number - 1,
        _ => fail!(
            ErrorId::InvalidValue,
            "name one of the array's {}, or ask inside spmd.",
            units::count(layout.workers(), "worker")
        ),
    };
    let span =
        if axis == layout.axis { layout.stretch(rank) } else { 0..extent(&layout.dims, axis) };
    Ok(if outputs > 1 { vec![(span.start + 1).into(), span.end.into()] } else { vec![span.into()] })
}

/// This worker's share of a loop's values.
pub fn drange(arguments: &[Local]) -> Result<Local> {
    let values = if let [values] = arguments {
        values.clone()
    } else {
        crate::local::call("colon", arguments)?
    };
    let (rank, workers) = own_rank();
    if values.dims() != [1, values.count()] && values.count() > 0 {
        fail!(ErrorId::InvalidValue, "drange takes a row, as in drange (1:n).");
    }
    values.at(&[Layout::even(&[1, values.count()], 1, workers).stretch(rank).into()])
}

pub fn redistribute(
    team: &Team,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let ([array] | [array, _]) = arguments else { return misuse(function) };
    let wish = match arguments.get(1).map(|it| Ok((it, engine().codistributor(it)?))).transpose()? {
        Some((_, Some(given))) => given,
        Some((along, None)) => {
            Codistributor { axis: Some(along.axis()?), ..Codistributor::default() }
        }
        None => Codistributor::default(),
    };
    let layout = wish.lay_out(&array.dims(), team.size)?;
    team.redistribute(team.array(array)?, layout)?.into_outputs()
}

/// `gather (array, worker)`, or each of several on all workers.
pub fn gather(team: &Team, _: &str, arguments: &[Local], outputs: usize) -> Result<Vec<Local>> {
    let onto = match arguments {
        [_, worker] if outputs == 1 && !worker.facts().is_spread() => match worker.sizes()?[..] {
            [number] if (1..=team.size).contains(&number) => Some(number - 1),
            _ => fail!(
                ErrorId::InvalidValue,
                "gather (D, k) takes the number of one of this block's {}.",
                units::count(team.size, "worker")
            ),
        },
        _ => None,
    };
    let whole =
        |it: &Local| team.operand(it)?.spread().map_or(Ok(it.clone()), |it| team.gather(it, onto));
    arguments.iter().take(outputs).map(whole).collect()
}
