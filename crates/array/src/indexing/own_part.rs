//! Indexing inside `for k = drange (...)`, where a worker reaches only its own part.

use parhive_core::{ErrorId, Result, fail};

use super::assigning::BorrowedPart;
use super::{check_reach, picked_dims};
use crate::array::Operand;
use crate::layout::{Layout, extent, padded};
use crate::local::{Local, engine};
use crate::subscript::{Indices, whole};

/// Converts subscripts of the whole array to subscripts of this worker's part.
fn translate(layout: &Layout, subscripts: &[Local]) -> Result<Vec<Local>> {
    let rank = parhive_spmd::Team::current().rank as usize;
    let (view, is_plain) = match subscripts.len() {
        1 => (layout.flat(), layout.is_in_order()),
        count => (layout.clone(), count >= crate::layout::trimmed(&layout.dims).len()),
    };
    let dims = padded(&view.dims, subscripts.len());
    let mut block = whole(&dims);
    for (axis, subscript) in subscripts.iter().enumerate() {
        block[axis] = Indices::of(subscript, dims[axis])?;
        check_reach(block[axis].reach(), extent(&dims, axis), &layout.dims)?;
    }
    let own = block[view.axis].within(view.range_of(rank)).1;
    if !is_plain || own.len() != block[view.axis].len() {
        let range = layout.range_of(rank);
        fail!(
            ErrorId::DistributedDrange,
            "in a drange loop, worker {} can reach only its own part, which is {}:{} along dimension {}. Index that \
             dimension by the loop variable, or gather the array before the loop.",
            rank + 1,
            range.start + 1,
            range.end,
            layout.axis + 1
        );
    }
    block[view.axis] = own;
    Ok(block.iter().take(subscripts.len()).map(Indices::to_local).collect())
}

/// The result is an ordinary array.
pub fn read_own(array: &Local, subscripts: &[Local]) -> Result<Local> {
    let (part, layout, _) = engine().unwrap(array);
    let picked = part.at(&translate(&layout, subscripts)?)?;
    match subscripts {
        [only] => picked.reshaped(&picked_dims(
            &array.dims(),
            &Operand::Ordinary(only.clone()),
            picked.count(),
        )),
        _ => Ok(picked),
    }
}

pub fn assign_own(array: &Local, given: &Local, subscripts: &[Local]) -> Result<()> {
    let subscripts = translate(&engine().unwrap(array).1, subscripts)?;
    BorrowedPart::of(array).part.set(&subscripts, given)
}
