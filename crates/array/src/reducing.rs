//! Sums, extremes and their kin, along one dimension or over all.

use parhive_core::Result;

use crate::array::{Array, Operand, nonconformant};
use crate::elementwise::{self, values};
use crate::layout::{extent, first_long_axis, is_vector, with_extent};
use crate::local::{Local, call, call_for, octave};
use crate::misuse;
use crate::moving::change_in_place;
use crate::subscript::{slab, take};
use crate::team::Team;

/// Where a function works, and the words among its arguments.
struct Terms {
    array: Array,
    axes: Vec<usize>,
    words: Vec<Local>,
}

impl Terms {
    /// `rest` may hold a dimension, several, or "all", and any of the `known` words.
    fn read(
        team: &Team,
        function: &str,
        array: &Local,
        rest: &[Local],
        known: &[&str],
    ) -> Result<Self> {
        let (array, mut axes, mut words) = (team.array(array)?, None, Vec::new());
        for it in rest {
            match it.text() {
                Some(_) if it.is("all") => axes = Some((0..array.dims().len()).collect()),
                Some(_) if known.iter().any(|word| it.is(word)) => words.push(it.clone()),
                None if axes.is_none() && it.count() > 0 => {
                    axes = Some(
                        it.sizes()?
                            .into_iter()
                            .map(|it| Local::from(it).axis())
                            .collect::<Result<_>>()?,
                    );
                }
                _ => return misuse(function),
            }
        }
        Ok(Self { axes: axes.unwrap_or(vec![first_long_axis(&array.dims())]), array, words })
    }

    fn length(&self) -> usize {
        self.axes.iter().map(|&axis| extent(&self.array.layout.dims, axis)).product()
    }
}

impl Team {
    /// Each worker reduces its stretch to one slice. Returns the slices, with each line across them on one worker.
    fn slices(&self, array: &Array, slice: Local) -> Result<Array> {
        let (axis, is_idle) = (array.layout.axis, self.stretch(array).is_empty());
        let dims = with_extent(&array.layout.dims, axis, 0);
        let slice = if is_idle { array.blank(&dims)? } else { slice };
        self.uncut_along(self.join(slice, axis, Some(&dims))?, axis)
    }

    /// `then` reduces what `first` has made of the stretches. Each gets a part, and the dimension.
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
                .and_then(|it| Ok((then(it.own()?, (axis + 1).into())?, it.layout)))?,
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
        self.reduce_all(function, Terms { array, axes: vec![axis], words: Vec::new() })
    }

    fn reduce_all(
        &self,
        function: &str,
        Terms { mut array, mut axes, words }: Terms,
    ) -> Result<Array> {
        // The dimension that is cut comes last, when the least is left to move.
        axes.sort_by_key(|&axis| axis == array.layout.axis);
        // The extremes of a complex array are compared as complex even if they are all real.
        let is_complex = array.is_complex;
        let step = |function: &str, part: Local, along| match function {
            "min" | "max" => {
                octave!(function, part.complex_if(is_complex)?, Local::empty()?, along)
            }
            _ => call(function, &[&[part, along][..], &words].concat()),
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

    /// With where along the axis each is, which for equal ones is the first.
    fn extremes(&self, function: &str, array: Array, axis: usize) -> Result<Vec<Array>> {
        let find = |it: &Array| {
            let part = it.own()?.complex_if(array.is_complex)?;
            call_for(function, &[part, Local::empty()?, (axis + 1).into()])
        };
        let ([mut best, mut places], mut layout) = (find(&array)?, array.layout.clone());
        if layout.axis == axis {
            let places_of_slices =
                self.slices(&array, octave!("plus", places, self.stretch(&array).start)?)?;
            let slices = self.slices(&array, best)?;
            [best, places] = find(&slices)?;
            let count = extent(&slices.layout.dims, axis);
            let is_best = octave!(
                "eq",
                places,
                Local::from(0..count).reshaped(&with_extent(&[1, 1], axis, count))?
            )?;
            (places, layout) = (
                octave!("sum", octave!("times", is_best, places_of_slices.part)?, axis + 1)?,
                slices.layout,
            );
        }
        let layout = layout.resized(&with_extent(&layout.dims, axis, 1));
        [best, places].into_iter().map(|part| self.finish(part, layout.clone())).collect()
    }

    fn mean(&self, terms: Terms) -> Result<Array> {
        let (length, class) = (terms.length(), terms.array.part.facts().class);
        let words = if class.contains("int") { vec!["double".into()] } else { Vec::new() };
        self.map(&self.reduce_all("sum", Terms { words, ..terms })?, |part| {
            octave!("rdivide", part, length)
        })
    }
}

pub fn total(team: &Team, function: &str, arguments: &[Local], _: usize) -> Result<Vec<Local>> {
    let [array, rest @ ..] = arguments else { return misuse(function) };
    team.reduce_all(
        function,
        Terms::read(team, function, array, rest, &["native", "double", "extra"])?,
    )?
    .into_outputs()
}

pub fn extreme(
    team: &Team,
    function: &str,
    arguments: &[Local],
    outputs: usize,
) -> Result<Vec<Local>> {
    let terms = match arguments {
        [_, _] => return elementwise::each(team, function, arguments, outputs),
        [array] => Terms::read(team, function, array, &[], &[])?,
        [array, nothing, along] if nothing.count() == 0 => {
            Terms::read(team, function, array, std::slice::from_ref(along), &[])?
        }
        _ => return misuse(function),
    };
    match (outputs, &terms.axes[..]) {
        (1, _) => team.reduce_all(function, terms)?.into_outputs(),
        (2, &[axis]) => values(team.extremes(function, terms.array, axis)?),
        _ => misuse(function),
    }
}

pub fn mean(team: &Team, function: &str, arguments: &[Local], _: usize) -> Result<Vec<Local>> {
    let [array, rest @ ..] = arguments else { return misuse(function) };
    team.mean(Terms::read(team, function, array, rest, &[])?)?.into_outputs()
}

/// `var` and `std`
pub fn spread(
    team: &Team,
    function: &str,
    arguments: &[Local],
    outputs: usize,
) -> Result<Vec<Local>> {
    let ([array, rest @ ..], 1) = (arguments, outputs) else { return misuse(function) };
    let lost =
        match rest.first().filter(|it| it.count() <= 1).map(Local::numbers).transpose()?.as_deref()
        {
            None if rest.is_empty() => 1,
            Some([] | [0.0]) => 1,
            Some([1.0]) => 0,
            _ => return misuse(function),
        };
    let terms = Terms::read(team, function, array, rest.get(1..).unwrap_or_default(), &[])?;
    let divisor = (terms.length() - lost).max(1);
    let is_float = ["double", "single"].contains(&&*terms.array.part.facts().class);
    let array = team.map(&terms.array, |part| {
        octave!("full", if is_float { part } else { octave!("double", part)? })
    })?;
    let mean =
        team.mean(Terms { array: array.clone(), axes: terms.axes.clone(), words: Vec::new() })?;
    let array = team.combine("minus", &[Operand::Spread(array), Operand::Spread(mean)])?;
    let squares = team.reduce_all("sumsq", Terms { array, ..terms })?;
    let root = |it| if function == "std" { octave!("sqrt", it) } else { Ok(it) };
    team.map(&squares, |part| root(octave!("rdivide", part, divisor)?))?.into_outputs()
}

/// `cumsum` and `cumprod`
pub fn running(team: &Team, function: &str, arguments: &[Local], _: usize) -> Result<Vec<Local>> {
    let [array, rest @ ..] = arguments else { return misuse(function) };
    let Terms { array, axes, words } =
        Terms::read(team, function, array, rest, &["native", "double"])?;
    let [axis] = axes[..] else { return misuse(function) };
    // Octave has no broadcasting for sparse matrices.
    let array = if array.is_sparse() && !is_vector(&array.dims()) {
        team.uncut_along(array, axis)?
    } else {
        array
    };
    let mut part = call(function, &[&[array.own()?, (axis + 1).into()][..], &words].concat())?;
    let (layout, length) = (&array.layout, team.stretch(&array).len());
    if layout.axis == axis && length > 0 {
        let operator = if function == "cumsum" { "plus" } else { "times" };
        let has_part = |rank: &usize| !layout.stretch(*rank).is_empty();
        let earlier = (0..team.rank).rfind(has_part).map(|from| team.get(from)).transpose()?;
        let carry = |it: Local| {
            earlier.as_ref().map_or(Ok(it.clone()), |earlier| octave!(operator, earlier, it))
        };
        team.give(
            (team.rank + 1..team.size).find(has_part),
            &carry(take(&part, &slab(&part.dims(), axis, length - 1..length))?)?,
        )?;
        earlier.iter().try_for_each(|_| change_in_place(&mut part, axis, carry))?;
    }
    team.finish(part, array.layout)?.into_outputs()
}

pub fn count_nonzeros(
    team: &Team,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let [array] = arguments else { return misuse(function) };
    Ok(vec![team.fold("plus", octave!(function, team.array(array)?.part)?)?])
}

pub fn dot(team: &Team, function: &str, arguments: &[Local], _: usize) -> Result<Vec<Local>> {
    let ([left, right] | [left, right, _]) = arguments else { return misuse(function) };
    let (mut left, mut right) = (team.array(left)?, team.array(right)?);
    if arguments.len() == 2
        && [&left, &right].iter().all(|it| is_vector(&it.dims()) && it.dims().len() == 2)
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
