//! Writing by subscripts, which may grow an array or delete from it.

use parhive_core::{Error, Result};

use super::{Selection, check_reach, folded, is_mask};
use crate::array::{Array, Operand, nonconformant};
use crate::layout::{Layout, extent, first_long_axis, is_vector, padded, trimmed, with_extent};
use crate::local::{Local, engine, octave};
use crate::moving::Requests;
use crate::subscript::{Indices, lengths, slab, to_subscripts, whole};
use crate::team::ArrayTeam;
use crate::{unsupported, unsupported_arguments};

/// Takes the part out of an array, so that it is unshared and can change in place. Dropping this
/// puts it back.
pub(super) struct BorrowedPart<'a> {
    array: &'a Local,
    pub part: Local,
}

impl<'a> BorrowedPart<'a> {
    pub fn of(array: &'a Local) -> Self {
        Self { array, part: engine().swap_part(array, 0.0.into()) }
    }
}

impl Drop for BorrowedPart<'_> {
    fn drop(&mut self) {
        engine().swap_part(self.array, self.part.clone());
    }
}

fn cannot_grow() -> Error {
    let message =
        "A(I) = X: X must have the same size as I, and a matrix cannot grow by one subscript";
    Error { id: "Octave:index-out-of-bounds".into(), message: message.into() }
}

fn without_ones(dims: &[usize]) -> Vec<usize> {
    dims.iter().copied().filter(|&length| length != 1).collect()
}

/// Converts the part to the class that Octave would give the whole array. A worker that is assigned
/// nothing must do this too. Call it after all checks, since the part may be the variable's own.
/// `is_complex` describes the whole given value, of which a worker's share may be real.
fn widen(part: &mut Local, given: &Local, is_complex: bool) -> Result<()> {
    let ([old, new], one) = ([&*part, given].map(Local::facts), [Local::from(1)]);
    if old.class == new.class && (old.is_sparse || !new.is_sparse) {
        return Ok(());
    }
    let mut model = Local::blank(&[2, 2], &old.class, old.is_sparse)?;
    let sample = Local::blank(&[1, 1], &new.class, new.is_sparse)?;
    model.set(&one, &if is_complex { octave!("complex", &sample, 1)? } else { sample })?;
    let expected = model.facts();
    if expected.class != old.class {
        *part = octave!(&expected.class, &*part)?;
    }
    if expected.is_sparse && !old.is_sparse {
        *part = octave!("sparse", &*part)?;
    }
    Ok(())
}

impl ArrayTeam {
    fn with_dims(&self, given: Operand, dims: &[usize]) -> Result<Operand> {
        Ok(match given {
            same if same.dims() == trimmed(dims) => same,
            Operand::Ordinary(it) => Operand::Ordinary(it.reshaped(dims)?),
            Operand::Partitioned(it) => {
                Operand::Partitioned(self.reshape(it, self.default_layout(dims))?)
            }
        })
    }

    /// Assigns `given` to `block`, which must lie within the array.
    fn store(
        &self,
        part: &mut Local,
        layout: &Layout,
        block: &[Indices],
        given: Operand,
    ) -> Result<()> {
        let block =
            [block, &whole(&vec![1; layout.dims.len().saturating_sub(block.len())])].concat();
        let (dims, within) =
            (lengths(&block), |rank| block[layout.axis].within(layout.range_of(rank)));
        let is_complex = given.is_complex();
        let values = match given.whole().filter(|_| given.count() == 1) {
            Some(scalar) => scalar.clone(),
            // Assigning no element may still change the array's class.
            None if dims.contains(&0) && given.count() == 0 => {
                return widen(part, given.local_value(), is_complex);
            }
            None if without_ones(&dims) != without_ones(&given.dims()) => {
                return Err(nonconformant("=", &dims, &given.dims()));
            }
            None => self.block_of(&self.with_dims(given, &dims)?, |rank| {
                slab(&dims, layout.axis, within(rank).0)
            })?,
        };
        widen(part, &values, is_complex)?;
        let mut own = block.clone();
        own[layout.axis] = within(self.rank).1;
        if lengths(&own).contains(&0) {
            Ok(())
        } else {
            part.set(&to_subscripts(&own, &part.dims()), &values)
        }
    }

    /// Resizes the array, and pads it with zeros.
    pub fn resize(&self, array: Array, dims: &[usize]) -> Result<Array> {
        let (old, dims) = (padded(&array.dims(), dims.len()), padded(dims, array.dims().len()));
        let axis = array.layout.axis;
        let layout = if extent(&old, axis) == extent(&dims, axis) && extent(&old, axis) > 1 {
            array.layout.resized(&dims)
        } else {
            self.default_layout(&dims)
        };
        let kept =
            whole(&old.iter().zip(&dims).map(|(old, new)| *old.min(new)).collect::<Vec<_>>());
        let mut part = array.blank(&layout.part_dims(self.rank))?;
        let array = if lengths(&kept) == old { array } else { self.block(&array, &kept)? };
        self.store(&mut part, &layout, &kept, Operand::Partitioned(array))?;
        self.finish(part, layout)
    }

    /// Runs `change` on the part of `prepared`, or in place on that of `target` if there is none.
    fn change(
        &self,
        target: &Local,
        prepared: Option<Array>,
        change: impl FnOnce(&mut Local, &Layout) -> Result<()>,
    ) -> Result<Array> {
        let Array { mut part, layout, .. } = match prepared {
            Some(array) => array,
            None => {
                let layout = self.array(target)?.layout;
                let mut borrowed = BorrowedPart::of(target);
                change(&mut borrowed.part, &layout)?;
                return self.finish(borrowed.part.clone(), layout);
            }
        };
        change(&mut part, &layout)?;
        self.finish(part, layout)
    }

    fn assign_block(&self, target: &Local, subscripts: &[Local], given: Operand) -> Result<Array> {
        let (dims, count) = (target.dims(), subscripts.len());
        let mut seen = folded(&dims, count);
        if dims == [0, 0] {
            // Here a colon takes its length from the value.
            let lengths = if given.dims().len() == count {
                given.dims()
            } else {
                without_ones(&given.dims())
            };
            let mut lengths = lengths.into_iter();
            let takes_one =
                |value: &Local| given.dims().len() == count || value.is(":") || value.count() != 1;
            seen = subscripts
                .iter()
                .map(|subscript| {
                    takes_one(subscript).then(|| lengths.next()).flatten().unwrap_or(1)
                })
                .collect();
        }
        let block = subscripts
            .iter()
            .zip(&seen)
            .map(|(it, &length)| self.indices(it, length))
            .collect::<Result<Vec<_>>>()?;
        let present = if dims == [0, 0] { vec![0; count] } else { seen };
        let needed: Vec<_> =
            block.iter().zip(&present).map(|(it, &length)| it.reach().max(length)).collect();
        let prepared = match (needed == present, count < dims.len()) {
            (true, false) => None,
            (true, true) => Some(self.reshape(self.array(target)?, self.default_layout(&present))?),
            (false, false) => Some(self.resize(self.array(target)?, &needed)?),
            (false, true) => return Err(cannot_grow()),
        };
        let changed =
            self.change(target, prepared, |part, layout| self.store(part, layout, &block, given))?;
        if count < dims.len() {
            self.reshape(changed, self.array(target)?.layout)
        } else {
            Ok(changed)
        }
    }

    fn store_elements(
        &self,
        part: &mut Local,
        column: &Layout,
        selection: Selection,
        given: Operand,
    ) -> Result<()> {
        let listed = match &selection {
            Selection::Indices(indices) => Layout::default_layout(&[indices.len(), 1], self.size),
            Selection::Mask(mask) => {
                Layout::new(&[0, 1], 0, &self.all_gather(&octave!("nnz", mask)?.sizes()?)?.concat())
            }
            Selection::List(_, layout) => layout.clone(),
        };
        let (count, scalar) =
            (listed.count(), given.whole().filter(|_| given.count() == 1).cloned());
        if scalar.is_none() && given.count() != count {
            return Err(nonconformant("=", &[count, 1], &given.dims()));
        }
        let is_complex = given.is_complex();
        let values = |wanted: &dyn Fn(usize) -> Indices| match scalar.clone() {
            Some(scalar) => Ok(scalar),
            None => self.block_of(&self.with_dims(given, &[count, 1])?, |rank| {
                slab(&[count, 1], 0, wanted(rank))
            }),
        };
        let (subscript, values) = match selection {
            Selection::Indices(indices) => {
                let within = |rank| indices.within(column.range_of(rank));
                (within(self.rank).1.to_local(), values(&|rank| within(rank).0)?)
            }
            Selection::Mask(mask) => (mask, values(&|rank| listed.range_of(rank).into())?),
            Selection::List(indices, _) => {
                let values = values(&|rank| listed.range_of(rank).into())?;
                widen(part, &values, is_complex)?;
                return Requests::exchange(self, column, &indices)?.write(
                    self,
                    part,
                    &values,
                    scalar.is_some(),
                );
            }
        };
        widen(part, &values, is_complex)?;
        if subscript.count() == 0 { Ok(()) } else { part.set(&[subscript], &values) }
    }

    fn assign_elements(
        &self,
        target: &Local,
        subscript: &Operand,
        given: Operand,
    ) -> Result<Array> {
        let (dims, original) = (target.dims(), self.array(target)?.layout);
        if let Some(scalar) = given
            .whole()
            .filter(|_| given.count() == 1 && is_mask(subscript) && subscript.dims() == dims)
        {
            let mask = self.part_under(subscript, &original)?;
            return self.change(target, None, |part, _| {
                widen(part, scalar, given.is_complex()).and_then(|()| part.set(&[mask], scalar))
            });
        }
        let mut prepared =
            (!original.is_in_order()).then(|| self.in_order(self.array(target)?)).transpose()?;
        let (mut selection, reach) = self.select(
            subscript,
            &prepared.as_ref().map_or(&original, |array| &array.layout).flat(),
        )?;
        let grows = reach > original.count();
        if grows {
            let longer = match dims[..] {
                [0 | 1, _] => [1, reach],
                [_, 1] => [reach, 1],
                _ => return Err(cannot_grow()),
            };
            let array = prepared.insert(self.in_order(self.resize(self.array(target)?, &longer)?)?);
            selection = self.select(subscript, &array.layout.flat())?.0;
        }
        let store = |part: &mut Local, layout: &Layout| {
            self.store_elements(part, &layout.flat(), selection, given)
        };
        let changed = self.change(target, prepared, store)?;
        if grows { Ok(changed) } else { self.redistribute(changed, original) }
    }
}

/// Assignment. The arguments are the array, the value and the subscripts. The array must be its
/// variable's own, since it may change in place.
pub fn assign(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let [target, given, subscripts @ ..] = arguments else {
        return unsupported_arguments(function);
    };
    let given = match (target.facts().class == "cell", given.facts().class == "cell") {
        (true, false) => Operand::Ordinary(
            engine().cell(&[team
                .operand(given)?
                .whole()
                .ok_or_else(|| unsupported("putting an array in a cell"))?
                .clone()]),
        ),
        (false, true) => return Err(unsupported("assigning cells to an array of numbers")),
        _ if given.facts().is_sparse && subscripts.len().max(target.dims().len()) > 2 => {
            Operand::Partitioned(team.map(&team.array(given)?, |part| octave!("full", part))?)
        }
        _ => team.operand(given)?,
    };
    match subscripts {
        [] => unsupported_arguments(function),
        [only] => team.assign_elements(target, &team.operand(only)?, given)?.into_outputs(),
        _ => team.assign_block(target, subscripts, given)?.into_outputs(),
    }
}

/// Deletion. The arguments are the array and its subscripts.
pub fn delete(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let [target, subscripts @ ..] = arguments else { return unsupported_arguments(function) };
    let (array, dims) = (team.array(target)?, target.dims());
    if let [only] = subscripts {
        let kept = team
            .finish(
                octave!("true", Local::row(array.layout.part_dims(team.rank))?)?,
                array.layout.clone(),
            )?
            .into_value()?;
        check_reach(
            team.select(&team.operand(only)?, &team.default_layout(&dims).flat())?.1,
            array.layout.count(),
            &dims,
        )?;
        let kept = team.assign_elements(
            &kept,
            &team.operand(only)?,
            Operand::Ordinary(octave!("false")?),
        )?;
        let rest = team.elements(array.clone(), &Operand::Partitioned(kept))?;
        let left = match rest.layout.count() {
            all if all == array.layout.count() => return array.into_outputs(),
            _ if only.is(":") => vec![0, 0],
            count if is_vector(&dims) => with_extent(&dims, first_long_axis(&dims), count),
            count => vec![1, count],
        };
        return team.reshape(rest, team.default_layout(&left))?.into_outputs();
    }
    let dims = padded(&dims, subscripts.len());
    let block = subscripts
        .iter()
        .zip(&dims)
        .map(|(it, &length)| team.indices(it, length))
        .collect::<Result<Vec<_>>>()?;
    let partial: Vec<_> =
        (0..block.len()).filter(|&axis| !block[axis].is_all_of(dims[axis])).collect();
    let axis = match partial[..] {
        _ if subscripts
            .iter()
            .zip(&block)
            .any(|(it, indices)| indices.len() == 0 && !it.is(":")) =>
        {
            return array.into_outputs();
        }
        [axis] if block.len() == dims.len() => axis,
        [] => subscripts.iter().position(|value| !value.is(":")).unwrap_or(0),
        _ => {
            return Err(Error {
                id: "Octave:index-out-of-bounds".into(),
                message: "a null assignment can only have one non-colon index".into(),
            });
        }
    };
    check_reach(block[axis].reach(), dims[axis], &dims)?;
    let mut stays = vec![true; dims[axis]];
    block[axis].iter().for_each(|index| stays[index] = false);
    team.block(
        &array,
        &slab(&dims, axis, (0..dims[axis]).filter(|&index| stays[index]).collect::<Indices>()),
    )?
    .into_outputs()
}
