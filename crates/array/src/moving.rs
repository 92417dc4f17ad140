//! How elements get from the workers that have them to those that need them.

use parhive_core::Result;

use crate::array::{Array, Operand};
use crate::layout::{Layout, count_of, default_axis, padded, trimmed};
use crate::local::{Local, concatenate, engine};
use crate::subscript::{Indices, lengths, slab, take, to_subscripts, whole};
use crate::team::ArrayTeam;

/// The most elements in one message. Each message waits for the one before, so little memory is in
/// flight.
pub const PIECE_ELEMENTS: usize = 1 << 19;

/// What one worker sends another: indices in its part, and positions in the other's block.
struct Transfer {
    indices: Vec<Indices>,
    positions: Vec<Indices>,
}

impl Transfer {
    fn of(layout: &Layout, from: usize, block: &[Indices]) -> Self {
        let (mut indices, mut positions) = (block.to_vec(), whole(&lengths(block)));
        (positions[layout.axis], indices[layout.axis]) =
            block[layout.axis].within(layout.range_of(from));
        Self { indices, positions }
    }

    /// Splits the transfer into pieces of about `most` elements, along the last dimension that has
    /// several indices.
    fn pieces(&self, most: usize) -> Vec<Self> {
        let sizes = lengths(&self.indices);
        let (count, axis) = (count_of(&sizes), default_axis(&sizes));
        let width = (most / (count / sizes[axis].max(1)).max(1)).max(1);
        let piece = |start: usize| {
            let span = (start..sizes[axis].min(start.saturating_add(width))).into();
            let (mut indices, mut positions) = (self.indices.clone(), self.positions.clone());
            (indices[axis], positions[axis]) =
                (indices[axis].pick(&span), positions[axis].pick(&span));
            Self { indices, positions }
        };
        (0..if count == 0 { 0 } else { sizes[axis] }).step_by(width).map(piece).collect()
    }
}

/// A block that is put together from pieces.
enum Assembly {
    Dense(Option<Local>),
    /// The pieces are joined at the end, since each assignment would take time in proportion to the
    /// whole sparse matrix. Each has its positions along the axis.
    Sparse(Vec<(Indices, Local)>),
}

impl Assembly {
    fn add(
        &mut self,
        source: &Array,
        dims: &[usize],
        positions: &[Indices],
        piece: Local,
    ) -> Result<()> {
        match self {
            Self::Sparse(pieces) => pieces.push((positions[source.layout.axis].clone(), piece)),
            Self::Dense(block)
                if positions.iter().zip(dims).all(|(it, &length)| it.is_all_of(length)) =>
            {
                *block = Some(piece)
            }
            Self::Dense(block) => {
                let begun = block.take().map_or_else(|| source.blank(dims), Ok)?;
                block.insert(begun).set(&to_subscripts(positions, dims), &piece)?;
            }
        }
        Ok(())
    }

    fn complete(self, source: &Array, dims: &[usize]) -> Result<Local> {
        match self {
            Self::Dense(Some(block)) => Ok(block),
            Self::Sparse(mut pieces) if pieces.len() == 1 => Ok(pieces.remove(0).1),
            Self::Sparse(mut pieces) if !pieces.is_empty() => {
                pieces.sort_by_key(|piece| piece.0.get(0));
                let (positions, pieces): (Vec<_>, Vec<_>) = pieces.into_iter().unzip();
                let joined = concatenate(source.layout.axis, pieces)?;
                if positions.iter().all(|indices| matches!(indices, Indices::Steps { .. })) {
                    return Ok(joined);
                }
                let mut order = vec![0; dims[source.layout.axis]];
                positions
                    .iter()
                    .flat_map(Indices::iter)
                    .enumerate()
                    .for_each(|(position, target)| order[target] = position);
                take(
                    &joined,
                    &slab(dims, source.layout.axis, order.into_iter().collect::<Indices>()),
                )
            }
            _ => source.blank(dims),
        }
    }
}

impl ArrayTeam {
    /// Each worker gets the block that `wanted` names for its rank. What it has already does not move.
    pub fn fetch(&self, source: &Array, wanted: impl Fn(usize) -> Vec<Indices>) -> Result<Local> {
        let layout = &source.layout;
        let block = |rank| {
            let given = wanted(rank);
            let missing = layout.dims.len().saturating_sub(given.len());
            [given, whole(&vec![1; missing])].concat()
        };
        let own = block(self.rank);
        let (dims, is_sparse) = (lengths(&own), source.is_sparse());
        let mut assembly =
            if is_sparse { Assembly::Sparse(Vec::new()) } else { Assembly::Dense(None) };
        let most = if is_sparse { usize::MAX } else { PIECE_ELEMENTS };
        for (to, from) in self.ring() {
            let incoming = Transfer::of(layout, from, &own);
            if from == self.rank {
                let is_all = lengths(&incoming.positions) == dims;
                for it in incoming.pieces(if is_all { usize::MAX } else { most }) {
                    assembly.add(source, &dims, &it.positions, take(&source.part, &it.indices)?)?;
                }
                continue;
            }
            let (outgoing, incoming) =
                (Transfer::of(layout, self.rank, &block(to)).pieces(most), incoming.pieces(most));
            for turn in 0..outgoing.len().max(incoming.len()) {
                if let Some(it) = outgoing.get(turn) {
                    self.send([to], &take(&source.part, &it.indices)?)?;
                }
                if let Some(it) = incoming.get(turn) {
                    assembly.add(source, &dims, &it.positions, self.receive(from)?)?;
                }
            }
        }
        assembly.complete(source, &dims)
    }

    /// As [`Self::fetch`], of any operand. The block is complex if the operand is.
    pub fn block_of(
        &self,
        source: &Operand,
        wanted: impl Fn(usize) -> Vec<Indices>,
    ) -> Result<Local> {
        match source {
            Operand::Partitioned(array) if array.whole.is_none() => {
                self.fetch(array, wanted)?.complex_if(array.is_complex)
            }
            _ => {
                let value = source.whole().unwrap_or(source.local_value());
                take(value, &wanted(self.rank))?.complex_if(value.facts().is_complex)
            }
        }
    }

    /// This worker's part of `source`, if that had this `layout`.
    pub fn part_under(&self, source: &Operand, layout: &Layout) -> Result<Local> {
        self.block_of(source, |rank| slab(&layout.dims, layout.axis, layout.range_of(rank)))
    }

    pub fn redistribute(&self, array: Array, layout: Layout) -> Result<Array> {
        if array.layout == layout {
            return Ok(array);
        }
        let part =
            self.fetch(&array, |rank| slab(&layout.dims, layout.axis, layout.range_of(rank)))?;
        Ok(Array { part, layout, ..array })
    }

    /// Makes `axis` the dimension that is cut. If it is already, the partition stays.
    pub fn cut_along(&self, array: Array, axis: usize) -> Result<Array> {
        let layout = Layout::even(&array.dims(), axis, self.size);
        if array.layout.axis == axis { Ok(array) } else { self.redistribute(array, layout) }
    }

    /// Redistributes, if needed, so that each line along `axis` lies on one worker.
    pub fn uncut_along(&self, array: Array, axis: usize) -> Result<Array> {
        let dims = padded(&array.dims(), 2);
        let longest = (0..dims.len())
            .filter(|&other| other != axis)
            .max_by_key(|&other| dims[other])
            .unwrap_or(0);
        if array.layout.axis == axis { self.cut_along(array, longest) } else { Ok(array) }
    }

    /// Redistributes, if needed, so that the parts follow each other in Octave's order of elements.
    pub fn in_order(&self, array: Array) -> Result<Array> {
        let axis = default_axis(&array.dims());
        if array.layout.is_in_order() { Ok(array) } else { self.cut_along(array, axis) }
    }

    pub fn flatten(&self, array: Array) -> Result<Array> {
        let Array { part, layout, is_complex, .. } = self.in_order(array)?;
        Ok(Array { part: part.as_column()?, layout: layout.flat(), is_complex, whole: None })
    }

    /// The same elements in the same order, in an array of this `layout`.
    pub fn reshape(&self, array: Array, layout: Layout) -> Result<Array> {
        if trimmed(&layout.dims) == array.dims() {
            return self.redistribute(array, layout);
        }
        let ordered =
            if layout.is_in_order() { layout.clone() } else { self.default_layout(&layout.dims) };
        let flat = self.redistribute(self.flatten(array)?, ordered.flat())?;
        let part =
            flat.part.reshaped(&ordered.part_dims(self.rank))?.complex_if(flat.is_complex)?;
        self.redistribute(self.finish(part, ordered)?, layout)
    }

    /// Collects the whole array on every worker, or only on the worker `onto`.
    pub fn gather(&self, array: &Array, onto: Option<usize>) -> Result<Local> {
        let (dims, gets) = (&array.layout.dims, |rank| onto.is_none_or(|target| target == rank));
        let all =
            self.fetch(array, |rank| if gets(rank) { whole(dims) } else { slab(dims, 0, 0..0) })?;
        if gets(self.rank) { all.complex_if(array.is_complex) } else { Local::empty() }
    }
}

/// A plan to read or write scattered elements of a column. Each worker has its own list of indices,
/// which is grouped by the workers that own them.
pub struct Requests {
    /// By owner: positions in this worker's list.
    positions: Vec<Local>,
    /// By requesting worker: indices in this worker's part.
    indices: Vec<Local>,
    count: usize,
}

impl Requests {
    pub fn exchange(team: &ArrayTeam, column: &Layout, list: &Indices) -> Result<Self> {
        let mut sorted = vec![(Vec::new(), Vec::new()); team.size];
        for (position, index) in list.iter().enumerate() {
            let owner = column.owner(index);
            sorted[owner].0.push(position as f64 + 1.0);
            sorted[owner].1.push((index - column.range_of(owner).start) as f64 + 1.0);
        }
        let indices =
            team.all_to_all(|to| Ok(engine().column(&std::mem::take(&mut sorted[to].1))))?;
        Ok(Self {
            positions: sorted.into_iter().map(|group| engine().column(&group.0)).collect(),
            indices,
            count: list.len(),
        })
    }

    /// The listed elements, as a column.
    pub fn read(&self, team: &ArrayTeam, part: &Local) -> Result<Local> {
        let facts = part.facts();
        let mut all = Local::blank(&[self.count, 1], &facts.class, facts.is_sparse)?;
        let answers = team.all_to_all(|to| part.at(&[self.indices[to].clone()]))?;
        answers
            .into_iter()
            .zip(&self.positions)
            .try_for_each(|(it, at)| all.set(std::slice::from_ref(at), &it))?;
        Ok(all)
    }

    /// Writes the listed elements. Of several values for one index, the last counts, as in Octave.
    /// If `is_one`, one value is written to all.
    pub fn write(
        &self,
        team: &ArrayTeam,
        part: &mut Local,
        values: &Local,
        is_one: bool,
    ) -> Result<()> {
        let given = team.all_to_all(|to| {
            if is_one { Ok(values.clone()) } else { values.at(&[self.positions[to].clone()]) }
        })?;
        given
            .into_iter()
            .zip(&self.indices)
            .try_for_each(|(it, at)| part.set(std::slice::from_ref(at), &it))
    }
}

/// Divides `0..length` into eight ranges, so that each takes a small share of the memory.
pub fn eighths(length: usize) -> impl Iterator<Item = Indices> {
    (0..8).map(move |eighth| (length * eighth / 8..length * (eighth + 1) / 8).into())
}

/// Applies `change` to a few slices along `axis` at a time, so that it takes no second copy of `part`.
pub fn change_in_place(
    part: &mut Local,
    axis: usize,
    change: impl Fn(Local) -> Result<Local>,
) -> Result<()> {
    let dims = padded(&part.dims(), axis + 1);
    if part.count() < PIECE_ELEMENTS || part.facts().is_sparse {
        return change(part.clone()).map(|changed| *part = changed);
    }
    eighths(dims[axis]).filter(|span| span.len() > 0).try_for_each(|indices| {
        let block = slab(&dims, axis, indices);
        let changed = change(take(part, &block)?)?;
        part.set(&to_subscripts(&block, &dims), &changed)
    })
}
