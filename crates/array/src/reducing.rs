//! Reductions such as `sum` and `max`, along one dimension or over all.

use parhive_core::Result;

use crate::array::{Array, Operand, nonconformant};
use crate::elementwise::{self, values};
use crate::layout::{extent, first_long_axis, is_vector, with_extent};
use crate::local::{Local, call, call_for, octave};
use crate::moving::change_in_place;
use crate::subscript::{slab, take};
use crate::team::ArrayTeam;
use crate::unsupported_arguments;

/// A reduction's array, its dimensions, and its text options such as "native".
struct ReduceArguments {
    array: Array,
    axes: Vec<usize>,
    options: Vec<Local>,
}

impl ReduceArguments {
    /// `rest` may hold a dimension, several, or "all", and any of the `known` words.
    fn read(
        team: &ArrayTeam,
        function: &str,
        array: &Local,
        rest: &[Local],
        known: &[&str],
    ) -> Result<Self> {
        let (array, mut axes, mut options) = (team.array(array)?, None, Vec::new());
        for it in rest {
            match it.text() {
                Some(_) if it.is("all") => axes = Some((0..array.dims().len()).collect()),
                Some(_) if known.iter().any(|word| it.is(word)) => options.push(it.clone()),
                None if axes.is_none() && it.count() > 0 => {
                    axes = Some(
                        it.sizes()?
                            .into_iter()
                            .map(|number| Local::from(number).axis())
                            .collect::<Result<_>>()?,
                    );
                }
                _ => return unsupported_arguments(function),
            }
        }
        Ok(Self { axes: axes.unwrap_or(vec![first_long_axis(&array.dims())]), array, options })
    }

    fn length(&self) -> usize {
        self.axes.iter().map(|&axis| extent(&self.array.layout.dims, axis)).product()
    }
}

impl ArrayTeam {
    /// Each worker reduces its range to one slice. Returns the slices, with each line across them on one worker.
    fn slices(&self, array: &Array, slice: Local) -> Result<Array> {
        let (axis, is_idle) = (array.layout.axis, self.range_of(array).is_empty());
        let dims = with_extent(&array.layout.dims, axis, 0);
        let slice = if is_idle { array.blank(&dims)? } else { slice };
        self.uncut_along(self.join(slice, axis, Some(&dims))?, axis)
    }

    /// Reduces in two stages: `first` on each part, and `then` across the workers' results. Each
    /// gets an array and the dimension.
    fn reduce_with(
        &self,
        array: Array,
        axis: usize,
        first: impl Fn(Local, Local) -> Result<Local>,
        then: impl Fn(Local, Local) -> Result<Local>,
    ) -> Result<Array> {
        let reduced = first(array.own()?, (axis + 1).into())?;
        let (part, layout) = match array.layout.axis == axis {
            true => self
                .slices(&array, reduced)
                .and_then(|array| Ok((then(array.own()?, (axis + 1).into())?, array.layout)))?,
            false => (reduced, array.layout),
        };
        let layout = layout.resized(&with_extent(&layout.dims, axis, 1));
        // Octave reduces a part of 0 by 0 to one element.
        self.finish(
            if layout.part_dims(self.rank).contains(&0) {
                take(&part, &slab(&part.dims(), 0, 0..0))?
            } else {
                part
            },
            layout,
        )
    }

    pub fn reduce(&self, function: &str, array: Array, axis: usize) -> Result<Array> {
        self.reduce_all(function, ReduceArguments { array, axes: vec![axis], options: Vec::new() })
    }

    fn reduce_all(
        &self,
        function: &str,
        ReduceArguments { mut array, mut axes, options }: ReduceArguments,
    ) -> Result<Array> {
        // The dimension that is cut comes last, when the least is left to move.
        axes.sort_by_key(|&axis| axis == array.layout.axis);
        // The extremes of a complex array are compared as complex even if they are all real.
        let is_complex = array.is_complex;
        let step = |function: &str, part: Local, along| match function {
            "min" | "max" => {
                octave!(function, part.complex_if(is_complex)?, Local::empty()?, along)
            }
            _ => call(function, &[&[part, along][..], &options].concat()),
        };
        let (mut first, then) = (function, if function == "sumsq" { "sum" } else { function });
        for axis in axes {
            array = self.reduce_with(
                array,
                axis,
                |part, along| step(first, part, along),
                |part, along| step(then, part, along),
            )?;
            first = then;
        }
        Ok(array)
    }

    /// `min` or `max` with two outputs: the values, and their indices along `axis`. Of equal
    /// values, the first counts.
    fn extremes(&self, function: &str, array: Array, axis: usize) -> Result<Vec<Array>> {
        let find = |source: &Array| {
            let part = source.own()?.complex_if(array.is_complex)?;
            call_for(function, &[part, Local::empty()?, (axis + 1).into()])
        };
        let ([mut best, mut indices], mut layout) = (find(&array)?, array.layout.clone());
        if layout.axis == axis {
            let indices_of_slices =
                self.slices(&array, octave!("plus", indices, self.range_of(&array).start)?)?;
            let slices = self.slices(&array, best)?;
            [best, indices] = find(&slices)?;
            let count = extent(&slices.layout.dims, axis);
            let is_best = octave!(
                "eq",
                indices,
                Local::from(0..count).reshaped(&with_extent(&[1, 1], axis, count))?
            )?;
            (indices, layout) = (
                octave!("sum", octave!("times", is_best, indices_of_slices.part)?, axis + 1)?,
                slices.layout,
            );
        }
        let layout = layout.resized(&with_extent(&layout.dims, axis, 1));
        [best, indices].into_iter().map(|part| self.finish(part, layout.clone())).collect()
    }

    fn mean(&self, given: ReduceArguments) -> Result<Array> {
        let (length, class) = (given.length(), given.array.part.facts().class);
        let options = if class.contains("int") { vec!["double".into()] } else { Vec::new() };
        self.map(&self.reduce_all("sum", ReduceArguments { options, ..given })?, |part| {
            octave!("rdivide", part, length)
        })
    }
}

pub fn total(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let [array, rest @ ..] = arguments else { return unsupported_arguments(function) };
    team.reduce_all(
        function,
        ReduceArguments::read(team, function, array, rest, &["native", "double", "extra"])?,
    )?
    .into_outputs()
}

pub fn extreme(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    outputs: usize,
) -> Result<Vec<Local>> {
    let given = match arguments {
        [_, _] => return elementwise::each(team, function, arguments, outputs),
        [array] => ReduceArguments::read(team, function, array, &[], &[])?,
        [array, nothing, along] if nothing.count() == 0 => {
            ReduceArguments::read(team, function, array, std::slice::from_ref(along), &[])?
        }
        _ => return unsupported_arguments(function),
    };
    match (outputs, &given.axes[..]) {
        (1, _) => team.reduce_all(function, given)?.into_outputs(),
        (2, &[axis]) => values(team.extremes(function, given.array, axis)?),
        _ => unsupported_arguments(function),
    }
}

pub fn mean(team: &ArrayTeam, function: &str, arguments: &[Local], _: usize) -> Result<Vec<Local>> {
    let [array, rest @ ..] = arguments else { return unsupported_arguments(function) };
    team.mean(ReduceArguments::read(team, function, array, rest, &[])?)?.into_outputs()
}

/// `var` and `std`
pub fn variance(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    outputs: usize,
) -> Result<Vec<Local>> {
    let ([array, rest @ ..], 1) = (arguments, outputs) else {
        return unsupported_arguments(function);
    };
    let lost = match rest
        .first()
        .filter(|weight| weight.count() <= 1)
        .map(Local::numbers)
        .transpose()?
        .as_deref()
    {
        None if rest.is_empty() => 1,
        Some([] | [0.0]) => 1,
        Some([1.0]) => 0,
        _ => return unsupported_arguments(function),
    };
    let given =
        ReduceArguments::read(team, function, array, rest.get(1..).unwrap_or_default(), &[])?;
    let divisor = (given.length() - lost).max(1);
    let is_float = ["double", "single"].contains(&&*given.array.part.facts().class);
    let array = team.map(&given.array, |part| {
        octave!("full", if is_float { part } else { octave!("double", part)? })
    })?;
    let mean = team.mean(ReduceArguments {
        array: array.clone(),
        axes: given.axes.clone(),
        options: Vec::new(),
    })?;
    let array =
        team.combine("minus", &[Operand::Partitioned(array), Operand::Partitioned(mean)])?;
    let squares = team.reduce_all("sumsq", ReduceArguments { array, ..given })?;
    let root = |variance| if function == "std" { octave!("sqrt", variance) } else { Ok(variance) };
    team.map(&squares, |part| root(octave!("rdivide", part, divisor)?))?.into_outputs()
}

/// `cumsum` and `cumprod`
pub fn cumulative(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let [array, rest @ ..] = arguments else { return unsupported_arguments(function) };
    let ReduceArguments { array, axes, options } =
        ReduceArguments::read(team, function, array, rest, &["native", "double"])?;
    let [axis] = axes[..] else { return unsupported_arguments(function) };
    // Octave has no broadcasting for sparse matrices.
    let array = if array.is_sparse() && !is_vector(&array.dims()) {
        team.uncut_along(array, axis)?
    } else {
        array
    };
    let mut part = call(function, &[&[array.own()?, (axis + 1).into()][..], &options].concat())?;
    let (layout, length) = (&array.layout, team.range_of(&array).len());
    if layout.axis == axis && length > 0 {
        let operator = if function == "cumsum" { "plus" } else { "times" };
        let has_part = |rank: &usize| !layout.range_of(*rank).is_empty();
        let earlier = (0..team.rank).rfind(has_part).map(|from| team.receive(from)).transpose()?;
        let carry = |value: Local| {
            earlier.as_ref().map_or(Ok(value.clone()), |earlier| octave!(operator, earlier, value))
        };
        team.send(
            (team.rank + 1..team.size).find(has_part),
            &carry(take(&part, &slab(&part.dims(), axis, length - 1..length))?)?,
        )?;
        earlier.iter().try_for_each(|_| change_in_place(&mut part, axis, carry))?;
    }
    team.finish(part, array.layout)?.into_outputs()
}

pub fn count_nonzeros(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let [array] = arguments else { return unsupported_arguments(function) };
    Ok(vec![team.all_reduce("plus", octave!(function, team.array(array)?.part)?)?])
}

pub fn dot(team: &ArrayTeam, function: &str, arguments: &[Local], _: usize) -> Result<Vec<Local>> {
    let ([left, right] | [left, right, _]) = arguments else {
        return unsupported_arguments(function);
    };
    let (mut left, mut right) = (team.array(left)?, team.array(right)?);
    if arguments.len() == 2
        && [&left, &right].iter().all(|array| is_vector(&array.dims()) && array.dims().len() == 2)
    {
        (left, right) = (team.flatten(left)?, team.flatten(right)?);
    }
    if left.dims() != right.dims() {
        return Err(nonconformant(function, &left.dims(), &right.dims()));
    }
    let axis = arguments.get(2).map_or(Ok(first_long_axis(&left.dims())), Local::axis)?;
    let other = team.redistribute(right, left.layout.clone())?.part;
    let multiply = |part, along| octave!("dot", part, &other, along);
    team.reduce_with(left, axis, multiply, |part, along| octave!("sum", part, along))?
        .into_outputs()
}
