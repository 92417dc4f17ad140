//! Codistributor arguments, and the functions that query or change a layout.

use parhive_core::{ErrorId, Result, fail, units};

use crate::layout::{Codistributor, Layout, extent};
use crate::local::{Local, engine, octave};
use crate::team::ArrayTeam;
use crate::unsupported_arguments;

fn own_rank() -> (usize, usize) {
    let team = parhive_spmd::Team::current();
    (team.rank as usize, team.size as usize)
}

impl Codistributor {
    /// Removes any codistributor from `arguments`, and returns it. The words that stand for the
    /// default are removed too.
    pub fn take_from(arguments: &mut Vec<Local>) -> Result<Option<Self>> {
        let mut found = None;
        for argument in std::mem::take(arguments) {
            match engine().codistributor(&argument)? {
                Some(given) => found = Some(given),
                None if ["noCommunication", "convert", "distributed", "codistributed"]
                    .iter()
                    .any(|word| argument.is(word)) => {}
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

/// `globalIndices (array or codistributor, dimension[, worker])`
pub fn global_indices(arguments: &[Local], outputs: usize) -> Result<Vec<Local>> {
    let ([given, along] | [given, along, _]) = arguments else {
        return unsupported_arguments("globalIndices");
    };
    let (axis, (rank, workers)) = (along.axis()?, own_rank());
    let layout = match engine().codistributor(given)? {
        Some(it @ Codistributor { dims: Some(_), .. }) => it.lay_out(
            it.dims.as_deref().unwrap_or_default(),
            it.partition.as_ref().map_or(workers, Vec::len),
        )?,
        None if given.facts().is_partitioned() => engine().unwrap(given).1,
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
        if axis == layout.axis { layout.range_of(rank) } else { 0..extent(&layout.dims, axis) };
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
    values.at(&[Layout::even(&[1, values.count()], 1, workers).range_of(rank).into()])
}

pub fn redistribute(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let ([array] | [array, _]) = arguments else { return unsupported_arguments(function) };
    let requested = match arguments
        .get(1)
        .map(|argument| Ok((argument, engine().codistributor(argument)?)))
        .transpose()?
    {
        Some((_, Some(given))) => given,
        Some((along, None)) => {
            Codistributor { axis: Some(along.axis()?), ..Codistributor::default() }
        }
        None => Codistributor::default(),
    };
    let layout = requested.lay_out(&array.dims(), team.size)?;
    team.redistribute(team.array(array)?, layout)?.into_outputs()
}

/// `gather (array, worker)`, or each of several on all workers.
pub fn gather(
    team: &ArrayTeam,
    _: &str,
    arguments: &[Local],
    outputs: usize,
) -> Result<Vec<Local>> {
    let onto = match arguments {
        [_, worker] if outputs == 1 && !worker.facts().is_partitioned() => {
            match worker.sizes()?[..] {
                [number] if (1..=team.size).contains(&number) => Some(number - 1),
                _ => fail!(
                    ErrorId::InvalidValue,
                    "gather (D, k) takes the number of one of this block's {}.",
                    units::count(team.size, "worker")
                ),
            }
        }
        _ => None,
    };
    let whole = |value: &Local| {
        team.operand(value)?
            .as_partitioned()
            .map_or(Ok(value.clone()), |value| team.gather(value, onto))
    };
    arguments.iter().take(outputs).map(whole).collect()
}
