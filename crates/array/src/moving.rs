//! How elements get from the workers that have them to those that need them.

use parhive_core::Result;

use crate::array::{Array, Operand};
use crate::layout::{Layout, count_of, padded, trimmed, usual_axis};
use crate::local::{Local, concatenate, engine};
use crate::subscript::{Places, lengths, slab, spell, take, whole};
use crate::team::Team;

/// The elements of one message. Each waits for the one before, so little memory is under way.
pub const PIECE: usize = 1 << 19;

/// What one worker sends another: places in its part, and positions in the other's block.
struct Delivery {
    places: Vec<Places>,
    positions: Vec<Places>,
}

impl Delivery {
    fn of(layout: &Layout, from: usize, block: &[Places]) -> Self {
        let (mut places, mut positions) = (block.to_vec(), whole(&lengths(block)));
        (positions[layout.axis], places[layout.axis]) =
            block[layout.axis].within(layout.stretch(from));
        Self { places, positions }
    }

    /// Cut along the last dimension that has several places.
    fn pieces(&self, most: usize) -> Vec<Self> {
        let sizes = lengths(&self.places);
        let (count, axis) = (count_of(&sizes), usual_axis(&sizes));
        let width = (most / (count / sizes[axis].max(1)).max(1)).max(1);
        let piece = |start: usize| {
            let span = (start..sizes[axis].min(start.saturating_add(width))).into();
            let (mut places, mut positions) = (self.places.clone(), self.positions.clone());
            (places[axis], positions[axis]) =
                (places[axis].pick(&span), positions[axis].pick(&span));
            Self { places, positions }
        };
        (0..if count == 0 { 0 } else { sizes[axis] }).step_by(width).map(piece).collect()
    }
}

/// A block that is put together from pieces.
enum Assembly {
    Dense(Option<Local>),
    /// An assignment takes as long as a sparse matrix is large. Each piece has its positions along the axis.
    Sparse(Vec<(Places, Local)>),
}

impl Assembly {
    fn add(
        &mut self,
        source: &Array,
        dims: &[usize],
        positions: &[Places],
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
                block.insert(begun).set(&spell(positions, dims), &piece)?;
            }
        }
        Ok(())
    }

    fn complete(self, source: &Array, dims: &[usize]) -> Result<Local> {
        match self {
            Self::Dense(Some(block)) => Ok(block),
            Self::Sparse(mut pieces) if pieces.len() == 1 => Ok(pieces.remove(0).1),
            Self::Sparse(mut pieces) if !pieces.is_empty() => {
                pieces.sort_by_key(|it| it.0.get(0));
                let (positions, pieces): (Vec<_>, Vec<_>) = pieces.into_iter().unzip();
                let joined = concatenate(source.layout.axis, pieces)?;
                if positions.iter().all(|it| matches!(it, Places::Steps { .. })) {
                    return Ok(joined);
                }
                let mut order = vec![0; dims[source.layout.axis]];
                positions
                    .iter()
                    .flat_map(Places::iter)
                    .enumerate()
                    .for_each(|(now, due)| order[due] = now);
                take(
                    &joined,
                    &slab(dims, source.layout.axis, order.into_iter().collect::<Places>()),
                )
            }
            _ => source.blank(dims),
        }
    }
}

impl Team {
    /// Each worker gets the block that `wanted` names for its rank. What it has already does not move.
    pub fn fetch(&self, source: &Array, wanted: impl Fn(usize) -> Vec<Places>) -> Result<Local> {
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
        let most = if is_sparse { usize::MAX } else { PIECE };
        for (to, from) in self.ring() {
            let due = Delivery::of(layout, from, &own);
            if from == self.rank {
                let is_all = lengths(&due.positions) == dims;
                for it in due.pieces(if is_all { usize::MAX } else { most }) {
                    assembly.add(source, &dims, &it.positions, take(&source.part, &it.places)?)?;
                }
                continue;
            }
            let (owed, due) =
                (Delivery::of(layout, self.rank, &block(to)).pieces(most), due.pieces(most));
            for turn in 0..owed.len().max(due.len()) {
                if let Some(it) = owed.get(turn) {
                    self.give([to], &take(&source.part, &it.places)?)?;
                }
                if let Some(it) = due.get(turn) {
                    assembly.add(source, &dims, &it.positions, self.get(from)?)?;
                }
            }
        }
        assembly.complete(source, &dims)
    }

    /// As [`Self::fetch`], of any operand. The block is complex if the operand is.
    pub fn block_of(
        &self,
        source: &Operand,
        wanted: impl Fn(usize) -> Vec<Places>,
    ) -> Result<Local> {
        match source {
            Operand::Spread(array) if array.whole.is_none() => {
                self.fetch(array, wanted)?.complex_if(array.is_complex)
            }
            _ => {
                let value = source.whole().unwrap_or(source.at_hand());
                take(value, &wanted(self.rank))?.complex_if(value.facts().is_complex)
            }
        }
    }

    /// This worker's part of `source`, if that had this `layout`.
    pub fn part_under(&self, source: &Operand, layout: &Layout) -> Result<Local> {
        self.block_of(source, |rank| slab(&layout.dims, layout.axis, layout.stretch(rank)))
    }

    pub fn redistribute(&self, array: Array, layout: Layout) -> Result<Array> {
        if array.layout == layout {
            return Ok(array);
        }
        let part =
            self.fetch(&array, |rank| slab(&layout.dims, layout.axis, layout.stretch(rank)))?;
        Ok(Array { part, layout, ..array })
    }

    /// In any stretches.
    pub fn cut_along(&self, array: Array, axis: usize) -> Result<Array> {
        let layout = Layout::even(&array.dims(), axis, self.size);
        if array.layout.axis == axis { Ok(array) } else { self.redistribute(array, layout) }
    }

    /// So that each line along `axis` lies on one worker.
    pub fn uncut_along(&self, array: Array, axis: usize) -> Result<Array> {
        let dims = padded(&array.dims(), 2);
        let longest =
            (0..dims.len()).filter(|&it| it != axis).max_by_key(|&it| dims[it]).unwrap_or(0);
        if array.layout.axis == axis { self.cut_along(array, longest) } else { Ok(array) }
    }

    /// So that the parts follow each other in Octave's order of elements.
    pub fn in_order(&self, array: Array) -> Result<Array> {
        let axis = usual_axis(&array.dims());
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
        let ordered = if layout.is_in_order() { layout.clone() } else { self.usual(&layout.dims) };
        let flat = self.redistribute(self.flatten(array)?, ordered.flat())?;
        let part =
            flat.part.reshaped(&ordered.part_dims(self.rank))?.complex_if(flat.is_complex)?;
        self.redistribute(self.finish(part, ordered)?, layout)
    }

    /// On every worker, or only on one.
    pub fn gather(&self, array: &Array, onto: Option<usize>) -> Result<Local> {
        let (dims, gets) = (&array.layout.dims, |rank| onto.is_none_or(|it| it == rank));
        let all =
            self.fetch(array, |rank| if gets(rank) { whole(dims) } else { slab(dims, 0, 0..0) })?;
        if gets(self.rank) { all.complex_if(array.is_complex) } else { Local::empty() }
    }
}

/// Each worker's own list of places in a column, sorted by the workers that have them.
pub struct Requests {
    /// By owner: positions in this worker's list.
    positions: Vec<Local>,
    /// By asker: places in this worker's part.
    places: Vec<Local>,
    count: usize,
}

impl Requests {
    pub fn exchange(team: &Team, column: &Layout, list: &Places) -> Result<Self> {
        let mut sorted = vec![(Vec::new(), Vec::new()); team.size];
        for (position, place) in list.iter().enumerate() {
            let owner = column.owner(place);
            sorted[owner].0.push(position as f64 + 1.0);
            sorted[owner].1.push((place - column.stretch(owner).start) as f64 + 1.0);
        }
        let places = team.swap(|to| Ok(engine().column(&std::mem::take(&mut sorted[to].1))))?;
        Ok(Self {
            positions: sorted.into_iter().map(|it| engine().column(&it.0)).collect(),
            places,
            count: list.len(),
        })
    }

    /// The listed elements, as a column.
    pub fn read(&self, team: &Team, part: &Local) -> Result<Local> {
        let facts = part.facts();
        let mut all = Local::blank(&[self.count, 1], &facts.class, facts.is_sparse)?;
        let answers = team.swap(|to| part.at(&[self.places[to].clone()]))?;
        answers
            .into_iter()
            .zip(&self.positions)
            .try_for_each(|(it, at)| all.set(std::slice::from_ref(at), &it))?;
        Ok(all)
    }

    /// Of several values for one place, the last counts, as in Octave. One value stands for all.
    pub fn write(&self, team: &Team, part: &mut Local, values: &Local, is_one: bool) -> Result<()> {
        let given = team.swap(|to| {
            if is_one { Ok(values.clone()) } else { values.at(&[self.positions[to].clone()]) }
        })?;
        given
            .into_iter()
            .zip(&self.places)
            .try_for_each(|(it, at)| part.set(std::slice::from_ref(at), &it))
    }
}

/// So many stretches of `length` slices, that each is a small share of the memory.
pub fn eighths(length: usize) -> impl Iterator<Item = Places> {
    (0..8).map(move |eighth| (length * eighth / 8..length * (eighth + 1) / 8).into())
}

/// Applies `change` to a few slices along `axis` at a time, so that it takes no second copy of `part`.
pub fn change_in_place(
    part: &mut Local,
    axis: usize,
    change: impl Fn(Local) -> Result<Local>,
) -> Result<()> {
    let dims = padded(&part.dims(), axis + 1);
    if part.count() < PIECE || part.facts().is_sparse {
        return change(part.clone()).map(|changed| *part = changed);
    }
    eighths(dims[axis]).filter(|it| it.len() > 0).try_for_each(|places| {
        let block = slab(&dims, axis, places);
        let changed = change(take(part, &block)?)?;
        part.set(&spell(&block, &dims), &changed)
    })
}
