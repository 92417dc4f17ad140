//! New arrays. Each worker makes only its own part.

use parhive_core::{ErrorId, Result, fail};

use crate::array::Array;
use crate::codistributor::Codistributor;
use crate::layout::{Layout, check_size, padded, usual_axis};
use crate::local::{Local, call, octave};
use crate::subscript::Places;
use crate::team::Team;
use crate::{misuse, sparse};

/// As `zeros` takes them.
pub fn sizes(arguments: &[Local]) -> Result<Vec<usize>> {
    let all = arguments.iter().map(Local::sizes).collect::<Result<Vec<_>>>()?.concat();
    check_size(&all)?;
    if all
        .iter()
        .try_fold(1, |count: usize, it| count.checked_mul(*it))
        .is_none_or(|count| count > isize::MAX as usize)
    {
        fail!(
            ErrorId::InvalidValue,
            "an array of that size has more elements than Octave can count."
        );
    }
    Ok(if let [side] = all[..] { vec![side, side] } else { padded(&all, 2) })
}

impl Team {
    pub fn identity(&self, layout: Layout, class: &str, is_sparse: bool) -> Result<Array> {
        let (dims, length) = (layout.part_dims(self.rank), layout.dims[0].min(layout.dims[1]));
        if layout.axis > 1 || layout.dims.len() > 2 {
            return misuse("eye");
        }
        let (across, along) = Places::from(0..length).within(layout.stretch(self.rank));
        let (rows, columns) = if layout.axis == 0 { (along, across) } else { (across, along) };
        let part = match is_sparse {
            true => octave!("sparse", rows.to_local(), columns.to_local(), 1, dims[0], dims[1])?,
            false => {
                let mut part = Local::blank(&dims, class, false)?;
                let places: Places = rows
                    .iter()
                    .zip(columns.iter())
                    .map(|(row, column)| column * dims[0] + row)
                    .collect();
                part.set(&[places.to_local()], &octave!(class, 1)?).map(|()| part)?
            }
        };
        self.finish(part, layout)
    }
}

/// `zeros`, `rand` and the like: sizes, and then a class, or "like" and an array.
pub fn filled(team: &Team, function: &str, arguments: &[Local], _: usize) -> Result<Vec<Local>> {
    let mut arguments = arguments.to_vec();
    let wish = Codistributor::among(&mut arguments)?.unwrap_or_default();
    let (mut options, mut is_sparse) = (
        arguments.split_off(
            arguments.iter().position(|it| it.text().is_some()).unwrap_or(arguments.len()),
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
    let layout = wish.lay_out(&sizes(&arguments)?, team.size)?;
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

/// `colon`, whose range Octave keeps as three numbers, and the sparse matrices.
pub fn computed(team: &Team, function: &str, arguments: &[Local], _: usize) -> Result<Vec<Local>> {
    let mut arguments = arguments.to_vec();
    let wish = Codistributor::among(&mut arguments)?;
    match function {
        "colon" => {
            let range = call("colon", &arguments)?;
            team.split(&range, wish.unwrap_or_default().lay_out(&range.dims(), team.size)?)
        }
        _ => sparse::build(team, function, &arguments, wish),
    }?
    .into_outputs()
}

/// `codistributed (value[, worker][, codistributor])`. With no worker named, all have the value.
pub fn from_value(
    team: &Team,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let [value, rest @ ..] = arguments else { return misuse(function) };
    let mut rest = rest.to_vec();
    let wish = Codistributor::among(&mut rest)?;
    let array = match &rest[..] {
        [] if value.facts().is_spread() => team.array(value)?,
        [] => {
            return team
                .split(value, wish.unwrap_or_default().lay_out(&value.dims(), team.size)?)?
                .into_outputs();
        }
        [worker] => match worker.sizes()?[..] {
            [number] if (1..=team.size).contains(&number) => {
                let dims = team.tell(&value.dims())?.swap_remove(number - 1);
                let (axis, own) = (
                    usual_axis(&dims),
                    if number - 1 == team.rank { value.clone() } else { Local::empty()? },
                );
                let partition: Vec<_> =
                    (1..=team.size).map(|it| if it == number { dims[axis] } else { 0 }).collect();
                team.finish(own, Layout::new(&dims, axis, &partition))?
            }
            _ => fail!(
                ErrorId::InvalidValue,
                "the worker that has the value must be one from 1 to {}.",
                team.size
            ),
        },
        _ => return misuse(function),
    };
    let layout = if wish.is_none() && rest.is_empty() {
        array.layout.clone()
    } else {
        wish.unwrap_or_default().lay_out(&array.dims(), team.size)?
    };
    team.redistribute(array, layout)?.into_outputs()
}

/// `codistributed.build (part[, codistributor])`. What that leaves open, the parts settle.
pub fn from_parts(
    team: &Team,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let [part, rest @ ..] = arguments else { return misuse(function) };
    let mut rest = rest.to_vec();
    let wish = Codistributor::among(&mut rest)?.unwrap_or_default();
    if !rest.is_empty() {
        return misuse(function);
    } else if let Some(dims) = &wish.dims {
        return team.finish(part.clone(), wish.lay_out(dims, team.size)?)?.into_outputs();
    }
    let usual = || {
        Ok(team
            .tell(&part.dims())?
            .iter()
            .filter(|it| !it.contains(&0))
            .map(|it| usual_axis(it))
            .max()
            .unwrap_or(1))
    };
    let array = team.join(part.clone(), wish.axis.map_or_else(usual, Ok)?, None)?;
    match wish.partition.is_some() {
        true => team.finish(
            array.part.clone(),
            Codistributor { axis: Some(array.layout.axis), ..wish }
                .lay_out(&array.dims(), team.size)?,
        )?,
        false => array,
    }
    .into_outputs()
}
