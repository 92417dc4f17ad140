//! Reading by subscripts.

mod assigning;
mod own_part;

pub use assigning::{assign, delete};
pub use own_part::{assign_own, read_own};
use parhive_core::{Error, Result};

use crate::array::{Array, Operand};
use crate::layout::{Layout, extent, first_long_axis, is_vector, spell, with_extent};
use crate::local::{Local, octave};
use crate::misuse;
use crate::moving::Requests;
use crate::subscript::{Places, lengths};
use crate::team::Team;

fn out_of_bounds(reach: usize, length: usize, dims: &[usize]) -> Error {
    let message = format!(
        "index ({reach}): out of bound; value {reach} out of bound {length} (dimensions are {})",
        spell(dims)
    );
    Error { id: "Octave:index-out-of-bounds".into(), message }
}

fn check_reach(reach: usize, length: usize, dims: &[usize]) -> Result<()> {
    if reach > length { Err(out_of_bounds(reach, length, dims)) } else { Ok(()) }
}

/// As `count` subscripts see them: the last takes in all later dimensions.
fn folded(dims: &[usize], count: usize) -> Vec<usize> {
    let last = dims.iter().skip(count - 1).product();
    (0..count - 1).map(|axis| extent(dims, axis)).chain([last]).collect()
}

fn is_mask(subscript: &Operand) -> bool {
    subscript.at_hand().facts().class == "logical"
}

/// Of `count` elements that one subscript picks.
fn picked_dims(source: &[usize], subscript: &Operand, count: usize) -> Vec<usize> {
    let own = match subscript.dims() {
        _ if subscript.at_hand().is(":") => return vec![count, 1],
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

/// What one subscript picks of an array's elements, which are in a column.
enum Selection {
    /// All workers know them.
    Places(Places),
    /// The mask of this worker's part.
    Mask(Local),
    /// This worker's stretch of the list, and the list's layout.
    List(Places, Layout),
}

impl Team {
    /// With the least number of elements that the array must have.
    fn select(&self, subscript: &Operand, column: &Layout) -> Result<(Selection, usize)> {
        let count = column.count();
        if is_mask(subscript) && subscript.count() == count {
            let mask = match subscript {
                Operand::Ordinary(mask) => self.split(&mask.as_column()?, column.clone())?,
                Operand::Spread(mask) => {
                    self.redistribute(self.flatten(mask.clone())?, column.clone())?
                }
            };
            return Ok((Selection::Mask(mask.part), count));
        }
        match subscript {
            Operand::Spread(list) if list.whole.is_none() => {
                let list = if is_mask(subscript) {
                    self.find(list.clone(), 1)?.remove(0)
                } else {
                    list.clone()
                };
                let list = self.flatten(list)?;
                let places = Places::of(&octave!("double", list.part)?, 0)?;
                let reach = self.tell(&[places.reach()])?.concat().into_iter().max().unwrap_or(0);
                Ok((Selection::List(places, list.layout), reach))
            }
            _ => Places::of(subscript.whole().unwrap_or(subscript.at_hand()), count)
                .map(|it| (Selection::Places(it.clone()), it.reach())),
        }
    }

    /// A distributed subscript of one dimension goes to all workers.
    fn places(&self, subscript: &Local, length: usize) -> Result<Places> {
        match self.operand(subscript)? {
            Operand::Ordinary(it) => Places::of(&it, length),
            Operand::Spread(it) => Places::of(&self.gather(&it, None)?, length),
        }
    }

    pub fn block(&self, array: &Array, block: &[Places]) -> Result<Array> {
        let (dims, old) = (lengths(block), &array.layout);
        let stays = old.dims[old.axis] > 1
            && block.get(old.axis).is_some_and(|it| it.is_all_of(old.dims[old.axis]));
        let layout = if stays { old.resized(&dims) } else { self.usual(&dims) };
        let part = self.fetch(array, |rank| {
            let mut own = block.to_vec();
            own[layout.axis] = own[layout.axis].pick(&layout.stretch(rank).into());
            own
        })?;
        self.finish(part, layout)
    }

    fn elements(&self, array: Array, subscript: &Operand) -> Result<Array> {
        let (dims, column) = (array.dims(), self.flatten(array)?);
        let (selection, reach) = self.select(subscript, &column.layout)?;
        check_reach(reach, column.layout.count(), &dims)?;
        let picked = match selection {
            Selection::Places(places) => self.block(&column, &[places, (0..1).into()])?,
            Selection::Mask(mask) => {
                self.join(column.part.at(&[mask])?.as_column()?, 0, Some(&[0, 1]))?
            }
            Selection::List(places, layout) => self.finish(
                Requests::exchange(self, &column.layout, &places)?.read(self, &column.part)?,
                layout,
            )?,
        };
        let dims = picked_dims(&dims, subscript, picked.layout.count());
        self.reshape(picked, self.usual(&dims))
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
            .map(|(it, &length)| self.places(it, length))
            .collect::<Result<Vec<_>>>()?;
        block
            .iter()
            .zip(&dims)
            .try_for_each(|(it, &length)| check_reach(it.reach(), length, &array.dims()))?;
        let array = if dims.len() < array.dims().len() {
            self.reshape(array, self.usual(&dims))?
        } else {
            array
        };
        self.block(&array, &block)
    }
}

/// `(array, subscripts...)`
pub fn read(team: &Team, function: &str, arguments: &[Local], _: usize) -> Result<Vec<Local>> {
    let [array, subscripts @ ..] = arguments else { return misuse(function) };
    team.index(team.array(array)?, subscripts)?.into_outputs()
}
