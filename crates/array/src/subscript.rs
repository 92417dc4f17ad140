//! Indices along one dimension, counted from 0. A range stays three numbers, however long it is.

use std::ops::Range;
use std::rc::Rc;

use parhive_core::{Error, Result};

use crate::local::{Form, Local, engine, octave};

#[derive(Clone, Debug)]
pub enum Indices {
    Steps { first: usize, step: isize, count: usize },
    List(Rc<[usize]>),
}

impl From<Range<usize>> for Indices {
    fn from(range: Range<usize>) -> Self {
        Self::Steps { first: range.start, step: 1, count: range.len() }
    }
}

impl FromIterator<usize> for Indices {
    fn from_iter<T: IntoIterator<Item = usize>>(indices: T) -> Self {
        Self::List(indices.into_iter().collect())
    }
}

/// Every index of each dimension.
pub fn whole(dims: &[usize]) -> Vec<Indices> {
    dims.iter().map(|&length| (0..length).into()).collect()
}

/// A block that has these indices along `axis`, and all of every other dimension.
pub fn slab(dims: &[usize], axis: usize, indices: impl Into<Indices>) -> Vec<Indices> {
    let mut all = whole(&crate::layout::padded(dims, axis + 1));
    all[axis] = indices.into();
    all
}

pub fn lengths(block: &[Indices]) -> Vec<usize> {
    block.iter().map(Indices::len).collect()
}

/// Converts a block to subscripts of an array of these `dims`. A whole dimension becomes a colon,
/// which is faster in Octave than a range.
pub fn to_subscripts(block: &[Indices], dims: &[usize]) -> Vec<Local> {
    let subscript = |(axis, indices): (usize, &Indices)| match indices
        .is_all_of(crate::layout::extent(dims, axis))
    {
        true => ":".into(),
        false => indices.to_local(),
    };
    block.iter().enumerate().map(subscript).collect()
}

pub fn take(value: &Local, block: &[Indices]) -> Result<Local> {
    match value.facts() {
        // With two subscripts, Octave would expand the whole range in memory.
        it if it.form == Form::Range && block[1..].len() == 1 && block[0].is_all_of(1) => {
            octave!("full", value.at(&[block[1].to_local()])?)?.reshaped(&lengths(block))
        }
        it => value.at(&to_subscripts(block, &it.dims)),
    }
}

fn index(number: f64) -> Result<usize> {
    if number >= 1.0 && number.fract() == 0.0 {
        return Ok(crate::layout::as_length(number as u64)? - 1);
    }
    let id = if number.fract() == 0.0 { "Octave:index-out-of-bounds" } else { "Octave:bad-index" };
    Err(Error {
        id: id.into(),
        message: format!(
            "index ({number}): subscripts must be positive whole numbers, or logicals"
        ),
    })
}

impl Indices {
    /// Reads an ordinary subscript. A colon stands for `length` indices.
    pub fn of(subscript: &Local, length: usize) -> Result<Self> {
        let facts = subscript.facts();
        match facts.count() {
            _ if subscript.is(":") => Ok((0..length).into()),
            _ if facts.class == "logical" => Self::of(&octave!("find", subscript)?, length),
            count @ 2.. if facts.form == Form::Range => {
                let at = |k: usize| index(subscript.at(&[k.into()])?.number()?);
                let (first, second, _) = (at(1)?, at(2)?, at(count)?);
                Ok(Self::Steps { first, step: second as isize - first as isize, count })
            }
            1 => index(subscript.number()?).map(|first| (first..first.saturating_add(1)).into()),
            _ => subscript.numbers()?.into_iter().map(index).collect(),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Steps { count, .. } => *count,
            Self::List(all) => all.len(),
        }
    }

    pub fn get(&self, position: usize) -> usize {
        match self {
            Self::Steps { first, step, .. } => first.wrapping_add_signed(step * position as isize),
            Self::List(all) => all[position],
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).map(|position| self.get(position))
    }

    /// The least length that holds them all.
    pub fn reach(&self) -> usize {
        match self {
            Self::Steps { count: 0, .. } => 0,
            Self::Steps { first, count, .. } => self.get(count - 1).max(*first).saturating_add(1),
            Self::List(all) => all.iter().max().map_or(0, |last| last.saturating_add(1)),
        }
    }

    pub fn is_all_of(&self, length: usize) -> bool {
        matches!(*self, Self::Steps { first: 0, step: 1, count } if count == length)
    }

    /// Selects the indices at these `positions` in the list.
    pub fn pick(&self, positions: &Self) -> Self {
        match (self, positions) {
            (_, none) if none.len() == 0 => (0..0).into(),
            (Self::Steps { step, .. }, &Self::Steps { first, step: stride, count }) => {
                Self::Steps { first: self.get(first), step: step * stride, count }
            }
            _ => positions.iter().map(|position| self.get(position)).collect(),
        }
    }

    /// For the indices that lie in `range`, returns their positions in this list, and their offsets
    /// in the range.
    pub fn within(&self, range: Range<usize>) -> (Self, Self) {
        let positions: Self = match *self {
            Self::Steps { first, step, count } if step != 0 => {
                let (near, far) = match step > 0 {
                    true => (range.start.saturating_sub(first), range.end.saturating_sub(first)),
                    false => (
                        (first + 1).saturating_sub(range.end),
                        (first + 1).saturating_sub(range.start),
                    ),
                };
                let [from, to] =
                    [near, far].map(|distance| distance.div_ceil(step.unsigned_abs()).min(count));
                (from..to).into()
            }
            _ => (0..self.len()).filter(|&position| range.contains(&self.get(position))).collect(),
        };
        let indices = match self.pick(&positions) {
            Self::Steps { first, step, count } => {
                Self::Steps { first: first.saturating_sub(range.start), step, count }
            }
            Self::List(all) => all.iter().map(|index| index - range.start).collect(),
        };
        (positions, indices)
    }

    pub fn to_local(&self) -> Local {
        match *self {
            Self::Steps { first, step, count } if step != 0 => {
                engine().range(first as f64 + 1.0, step as f64, count)
            }
            _ => engine().column(&self.iter().map(|index| index as f64 + 1.0).collect::<Vec<_>>()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_meets_a_stretch_as_its_list_does() {
        for (first, step, count) in
            [(0, 1, 9), (2, 3, 4), (11, -2, 6), (7, -1, 3), (4, 0, 2), (3, 1, 0)]
        {
            let steps = Indices::Steps { first, step, count };
            for range in (0..13).flat_map(|start| (start..13).map(move |end| start..end)) {
                let listed = |indices: Indices| {
                    let (positions, inside) = indices.within(range.clone());
                    positions.iter().zip(inside.iter()).collect::<Vec<_>>()
                };
                assert_eq!(
                    listed(steps.clone()),
                    listed(steps.iter().collect()),
                    "{steps:?} in {range:?}"
                );
            }
        }
    }
}
