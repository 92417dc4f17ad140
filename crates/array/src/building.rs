//! New arrays. Each worker makes only its own part.

use parhive_core::{ErrorId, Result, fail};

use crate::array::Array;
use crate::layout::{Codistributor, Layout, default_axis};
use crate::local::{Local, call, octave, read_sizes};
use crate::subscript::Indices;
use crate::team::ArrayTeam;
use crate::{sparse, unsupported_arguments};

impl ArrayTeam {
    pub fn identity(&self, layout: Layout, class: &str, is_sparse: bool) -> Result<Array> {
        let (dims, length) = (layout.part_dims(self.rank), layout.dims[0].min(layout.dims[1]));
        if layout.axis > 1 || layout.dims.len() > 2 {
            return unsupported_arguments("eye");
        }
        let (across, along) = Indices::from(0..length).within(layout.range_of(self.rank));
        let (rows, columns) = if layout.axis == 0 { (along, across) } else { (across, along) };
        let part = match is_sparse {
            true => octave!("sparse", rows.to_local(), columns.to_local(), 1, dims[0], dims[1])?,
            false => {
                let mut part = Local::blank(&dims, class, false)?;
                let indices: Indices = rows
                    .iter()
                    .zip(columns.iter())
                    .map(|(row, column)| column * dims[0] + row)
                    .collect();
                part.set(&[indices.to_local()], &octave!(class, 1)?).map(|()| part)?
            }
        };
        self.finish(part, layout)
    }
}

/// `zeros`, `rand` and the like: sizes, and then a class, or "like" and an array.
pub fn filled(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let mut arguments = arguments.to_vec();
    let requested = Codistributor::take_from(&mut arguments)?.unwrap_or_default();
    let (mut options, mut is_sparse) = (
        arguments.split_off(
            arguments.iter().position(|value| value.text().is_some()).unwrap_or(arguments.len()),
        ),
        function == "speye",
    );
    if let [like, model] = &options[..]
        && like.is("like")
    {
        let facts = model.facts();
        is_sparse = facts.is_sparse;
        options = [facts.class.as_str().into()]
            .into_iter()
            .filter(|_| !["true", "false"].contains(&function))
            .collect();
    }
    let leading: Vec<_> =
        arguments.drain(..usize::from(function == "randi").min(arguments.len())).collect();
    let layout = requested.lay_out(&read_sizes(&arguments)?, team.size)?;
    let (dims, class) = (
        layout.part_dims(team.rank),
        options.first().and_then(Local::text).unwrap_or("double".into()),
    );
    let part = match function {
        "eye" | "speye" => return team.identity(layout, &class, is_sparse)?.into_outputs(),
        "zeros" if is_sparse || class == "logical" => Local::blank(&dims, &class, is_sparse)?,
        "ones" if class == "logical" => octave!("true", Local::row(dims)?)?,
        _ => call(function, &[leading, vec![Local::row(dims)?], options].concat())?,
    };
    team.finish(if is_sparse { octave!("sparse", part)? } else { part }, layout)?.into_outputs()
}

/// Builds `colon` and the sparse matrices. Octave keeps a range as three numbers, so each worker
/// can make all of it.
pub fn computed(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let mut arguments = arguments.to_vec();
    let requested = Codistributor::take_from(&mut arguments)?;
    match function {
        "colon" => {
            let range = call("colon", &arguments)?;
            team.split(&range, requested.unwrap_or_default().lay_out(&range.dims(), team.size)?)
        }
        _ => sparse::build(team, function, &arguments, requested),
    }?
    .into_outputs()
}

/// `codistributed (value[, worker][, codistributor])`. With no worker named, all have the value.
pub fn from_value(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let [value, rest @ ..] = arguments else { return unsupported_arguments(function) };
    let mut rest = rest.to_vec();
    let requested = Codistributor::take_from(&mut rest)?;
    let array = match &rest[..] {
        [] if value.facts().is_partitioned() => team.array(value)?,
        [] => {
            return team
                .split(value, requested.unwrap_or_default().lay_out(&value.dims(), team.size)?)?
                .into_outputs();
        }
        [worker] => match worker.sizes()?[..] {
            [number] if (1..=team.size).contains(&number) => {
                let dims = team.all_gather(&value.dims())?.swap_remove(number - 1);
                let (axis, own) = (
                    default_axis(&dims),
                    if number - 1 == team.rank { value.clone() } else { Local::empty()? },
                );
                let partition: Vec<_> = (1..=team.size)
                    .map(|worker| if worker == number { dims[axis] } else { 0 })
                    .collect();
                team.finish(own, Layout::new(&dims, axis, &partition))?
            }
            _ => fail!(
                ErrorId::InvalidValue,
                "the worker that has the value must be one from 1 to {}.",
                team.size
            ),
        },
        _ => return unsupported_arguments(function),
    };
    let layout = if requested.is_none() && rest.is_empty() {
        array.layout.clone()
    } else {
        requested.unwrap_or_default().lay_out(&array.dims(), team.size)?
    };
    team.redistribute(array, layout)?.into_outputs()
}

/// `codistributed.build (part[, codistributor])`. Whatever the codistributor omits follows from the
/// parts.
pub fn from_parts(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let [part, rest @ ..] = arguments else { return unsupported_arguments(function) };
    let mut rest = rest.to_vec();
    let requested = Codistributor::take_from(&mut rest)?.unwrap_or_default();
    if !rest.is_empty() {
        return unsupported_arguments(function);
    } else if let Some(dims) = &requested.dims {
        return team.finish(part.clone(), requested.lay_out(dims, team.size)?)?.into_outputs();
    }
    let usual = || {
        Ok(team
            .all_gather(&part.dims())?
            .iter()
            .filter(|dims| !dims.contains(&0))
            .map(|dims| default_axis(dims))
            .max()
            .unwrap_or(1))
    };
    let array = team.join(part.clone(), requested.axis.map_or_else(usual, Ok)?, None)?;
    match requested.partition.is_some() {
        true => team.finish(
            array.part.clone(),
            Codistributor { axis: Some(array.layout.axis), ..requested }
                .lay_out(&array.dims(), team.size)?,
        )?,
        false => array,
    }
    .into_outputs()
}
