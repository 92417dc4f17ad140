//! Reading by subscripts.

mod assigning;
mod own_part;

pub use assigning::{assign, delete};
pub use own_part::{assign_own, read_own};
use parhive_core::{Error, Result};

use crate::array::{Array, Operand};
use crate::layout::{Layout, extent, first_long_axis, format_dims, is_vector, with_extent};
use crate::local::{Local, octave};
use crate::moving::Requests;
use crate::subscript::{Indices, lengths};
use crate::team::ArrayTeam;
use crate::unsupported_arguments;

fn out_of_bounds(reach: usize, length: usize, dims: &[usize]) -> Error {
    let message = format!(
        "index ({reach}): out of bound; value {reach} out of bound {length} (dimensions are {})",
        format_dims(dims)
    );
    Error { id: "Octave:index-out-of-bounds".into(), message }
}

fn check_reach(reach: usize, length: usize, dims: &[usize]) -> Result<()> {
    if reach > length { Err(out_of_bounds(reach, length, dims)) } else { Ok(()) }
}

/// The sizes as `count` subscripts see them: the last covers all later dimensions.
fn folded(dims: &[usize], count: usize) -> Vec<usize> {
    let last = dims.iter().skip(count - 1).product();
    (0..count - 1).map(|axis| extent(dims, axis)).chain([last]).collect()
}

fn is_mask(subscript: &Operand) -> bool {
    subscript.local_value().facts().class == "logical"
}

/// The size of the result when a single subscript selects `count` elements.
fn picked_dims(source: &[usize], subscript: &Operand, count: usize) -> Vec<usize> {
    let own = match subscript.dims() {
        _ if subscript.local_value().is(":") => return vec![count, 1],
        dims if !is_mask(subscript) => dims,
        dims if dims == [1, 1] || dims == [0, 0] => vec![count, count],
        dims if is_vector(&dims) => with_extent(&dims, first_long_axis(&dims), count),
        _ => vec![count, 1],
    };
    if is_vector(source) && is_vector(&own) {
        with_extent(source, first_long_axis(source), count)
    } else {
        own
    }
}

/// The elements that a single subscript selects from an array, which has been flattened to a
/// column.
enum Selection {
    /// Indices that all workers know.
    Indices(Indices),
    /// The mask of this worker's part.
    Mask(Local),
    /// This worker's range of the list, and the list's layout.
    List(Indices, Layout),
}

impl ArrayTeam {
    /// Returns the selection, and the least number of elements that the array must have.
    fn select(&self, subscript: &Operand, column: &Layout) -> Result<(Selection, usize)> {
        let count = column.count();
        if is_mask(subscript) && subscript.count() == count {
            let mask = match subscript {
                Operand::Ordinary(mask) => self.split(&mask.as_column()?, column.clone())?,
                Operand::Partitioned(mask) => {
                    self.redistribute(self.flatten(mask.clone())?, column.clone())?
                }
            };
            return Ok((Selection::Mask(mask.part), count));
        }
        match subscript {
            Operand::Partitioned(list) if list.whole.is_none() => {
                let list = if is_mask(subscript) {
                    self.find(list.clone(), 1)?.remove(0)
                } else {
                    list.clone()
                };
                let list = self.flatten(list)?;
                let indices = Indices::of(&octave!("double", list.part)?, 0)?;
                let reach =
                    self.all_gather(&[indices.reach()])?.concat().into_iter().max().unwrap_or(0);
                Ok((Selection::List(indices, list.layout), reach))
            }
            _ => Indices::of(subscript.whole().unwrap_or(subscript.local_value()), count)
                .map(|indices| (Selection::Indices(indices.clone()), indices.reach())),
        }
    }

    /// The indices of one dimension's subscript. A distributed subscript is gathered on all
    /// workers.
    fn indices(&self, subscript: &Local, length: usize) -> Result<Indices> {
        match self.operand(subscript)? {
            Operand::Ordinary(it) => Indices::of(&it, length),
            Operand::Partitioned(it) => Indices::of(&self.gather(&it, None)?, length),
        }
    }

    pub fn block(&self, array: &Array, block: &[Indices]) -> Result<Array> {
        let (dims, old) = (lengths(block), &array.layout);
        let stays = old.dims[old.axis] > 1
            && block.get(old.axis).is_some_and(|indices| indices.is_all_of(old.dims[old.axis]));
        let layout = if stays { old.resized(&dims) } else { self.default_layout(&dims) };
        let part = self.fetch(array, |rank| {
            let mut own = block.to_vec();
            own[layout.axis] = own[layout.axis].pick(&layout.range_of(rank).into());
            own
        })?;
        self.finish(part, layout)
    }

    fn elements(&self, array: Array, subscript: &Operand) -> Result<Array> {
        let (dims, column) = (array.dims(), self.flatten(array)?);
        let (selection, reach) = self.select(subscript, &column.layout)?;
        check_reach(reach, column.layout.count(), &dims)?;
        let picked = match selection {
            Selection::Indices(indices) => self.block(&column, &[indices, (0..1).into()])?,
            Selection::Mask(mask) => {
                self.join(column.part.at(&[mask])?.as_column()?, 0, Some(&[0, 1]))?
            }
            Selection::List(indices, layout) => self.finish(
                Requests::exchange(self, &column.layout, &indices)?.read(self, &column.part)?,
                layout,
            )?,
        };
        let dims = picked_dims(&dims, subscript, picked.layout.count());
        self.reshape(picked, self.default_layout(&dims))
    }

    pub fn index(&self, array: Array, subscripts: &[Local]) -> Result<Array> {
        let dims = match subscripts {
            [] => return Ok(array),
            [only] => return self.elements(array, &self.operand(only)?),
            _ => folded(&array.dims(), subscripts.len()),
        };
        let block = subscripts
            .iter()
            .zip(&dims)
            .map(|(it, &length)| self.indices(it, length))
            .collect::<Result<Vec<_>>>()?;
        block
            .iter()
            .zip(&dims)
            .try_for_each(|(it, &length)| check_reach(it.reach(), length, &array.dims()))?;
        let array = if dims.len() < array.dims().len() {
            self.reshape(array, self.default_layout(&dims))?
        } else {
            array
        };
        self.block(&array, &block)
    }
}

/// Indexing. The arguments are the array and its subscripts.
pub fn read(team: &ArrayTeam, function: &str, arguments: &[Local], _: usize) -> Result<Vec<Local>> {
    let [array, subscripts @ ..] = arguments else { return unsupported_arguments(function) };
    team.index(team.array(array)?, subscripts)?.into_outputs()
}
