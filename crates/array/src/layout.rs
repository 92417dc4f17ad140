//! Which worker has which part of an array: one dimension is cut into consecutive ranges.

use std::ops::Range;

use parhive_core::{ErrorId, Result, fail, units};
use parhive_transport::word_size;

#[derive(Clone, PartialEq, Debug)]
pub struct Layout {
    /// The array's size. After the second, trailing 1s appear only as far as `axis`.
    pub dims: Vec<usize>,
    /// The dimension that is cut, counted from 0.
    pub axis: usize,
    /// Where each worker's range begins, and where the last ends.
    bounds: Vec<usize>,
}

/// Divides `length` evenly. The first workers get one more if there is a remainder.
pub fn even_partition(length: usize, workers: usize) -> Vec<usize> {
    (0..workers).map(|rank| length / workers + usize::from(rank < length % workers)).collect()
}

/// The number of elements. It saturates at `usize::MAX`, which no array has.
pub fn count_of(dims: &[usize]) -> usize {
    dims.iter().fold(1, |count, &it| count.saturating_mul(it))
}

/// The sum of the lengths, which saturates as [`count_of`] does.
pub fn total_of(lengths: impl IntoIterator<Item = usize>) -> usize {
    lengths.into_iter().fold(0, usize::saturating_add)
}

/// Fails if this process cannot count the whole array's elements, as it must however small its own
/// part is.
pub fn check_size(dims: &[usize]) -> Result<()> {
    word_size::check_size(&dims.iter().map(|&it| it as u64).collect::<Vec<_>>())
}

/// Converts a length that may come from a process with a larger word size.
pub fn as_length(number: u64) -> Result<usize> {
    word_size::check_size(&[number]).map(|()| number as usize)
}

/// Drops trailing 1s, as Octave's `size` does.
pub fn trimmed(dims: &[usize]) -> Vec<usize> {
    padded(&dims[..dims.iter().rposition(|&length| length != 1).map_or(0, |last| last + 1)], 2)
}

/// Appends 1s, up to at least `count` dimensions.
pub fn padded(dims: &[usize], count: usize) -> Vec<usize> {
    (0..count.max(dims.len())).map(|axis| extent(dims, axis)).collect()
}

pub fn extent(dims: &[usize], axis: usize) -> usize {
    dims.get(axis).copied().unwrap_or(1)
}

pub fn with_extent(dims: &[usize], axis: usize, length: usize) -> Vec<usize> {
    let mut dims = padded(dims, axis + 1);
    dims[axis] = length;
    dims
}

/// The dimension that is cut by default: the last that is not 1, or else the second.
pub fn default_axis(dims: &[usize]) -> usize {
    dims.iter().rposition(|&length| length != 1).unwrap_or(1)
}

/// The dimension along which functions such as `sum` work by default.
pub fn first_long_axis(dims: &[usize]) -> usize {
    dims.iter().position(|&length| length != 1).unwrap_or(0)
}

/// Whether just one dimension is not 1.
pub fn is_vector(dims: &[usize]) -> bool {
    dims.iter().filter(|&&length| length != 1).count() == 1
}

pub fn format_dims(dims: &[usize]) -> String {
    trimmed(dims).iter().map(usize::to_string).collect::<Vec<_>>().join("x")
}

impl Layout {
    /// The `partition` overrules what `dims` has for the `axis`.
    pub fn new(dims: &[usize], axis: usize, partition: &[usize]) -> Self {
        let ends = partition.iter().scan(0, |end: &mut usize, &length| {
            *end = end.saturating_add(length);
            Some(*end)
        });
        let dims = trimmed(&with_extent(dims, axis, total_of(partition.iter().copied())));
        Self { dims: padded(&dims, axis + 1), axis, bounds: [0].into_iter().chain(ends).collect() }
    }

    pub fn even(dims: &[usize], axis: usize, workers: usize) -> Self {
        Self::new(dims, axis, &even_partition(extent(dims, axis), workers))
    }

    pub fn default_layout(dims: &[usize], workers: usize) -> Self {
        Self::even(dims, default_axis(dims), workers)
    }

    /// The same partition, for an array that differs in its other dimensions.
    pub fn resized(&self, dims: &[usize]) -> Self {
        Self::new(dims, self.axis, &self.partition())
    }

    pub fn workers(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn partition(&self) -> Vec<usize> {
        self.bounds.windows(2).map(|ends| ends[1] - ends[0]).collect()
    }

    pub fn range_of(&self, rank: usize) -> Range<usize> {
        self.bounds[rank]..self.bounds[rank + 1]
    }

    /// The rank of the worker that has this index along the axis.
    pub fn owner(&self, index: usize) -> usize {
        self.bounds.partition_point(|&bound| bound <= index) - 1
    }

    pub fn part_dims(&self, rank: usize) -> Vec<usize> {
        with_extent(&self.dims, self.axis, self.range_of(rank).len())
    }

    pub fn count(&self) -> usize {
        count_of(&self.dims)
    }

    /// How many elements lie between two neighbours along the axis.
    pub fn stride(&self) -> usize {
        count_of(&self.dims[..self.axis])
    }

    /// Whether the parts, one after the other, hold the elements in Octave's order.
    pub fn is_in_order(&self) -> bool {
        self.dims[self.axis + 1..].iter().all(|&length| length == 1)
    }

    /// The layout of the same parts, flattened to a column. This one must be [in
    /// order](Self::is_in_order).
    pub fn flat(&self) -> Self {
        let partition: Vec<_> =
            self.partition().into_iter().map(|length| length * self.stride()).collect();
        Self::new(&[0, 1], 0, &partition)
    }
}

/// The layout that a user asks for. A field that is `None` has its default.
#[derive(Clone, Default, PartialEq)]
pub struct Codistributor {
    pub axis: Option<usize>,
    pub partition: Option<Vec<usize>>,
    pub dims: Option<Vec<usize>>,
}

impl Codistributor {
    pub fn lay_out(&self, dims: &[usize], workers: usize) -> Result<Layout> {
        let axis = self.axis.unwrap_or(default_axis(dims));
        let (length, even) = (extent(dims, axis), even_partition(extent(dims, axis), workers));
        let partition = self.partition.as_ref().unwrap_or(&even);
        if self.dims.as_ref().is_some_and(|own| trimmed(own) != trimmed(dims)) {
            let own = format_dims(self.dims.as_deref().unwrap_or_default());
            fail!(
                ErrorId::DistributedPartition,
                "the codistributor is for an array of {own}, and this one is {}. Leave its size out.",
                format_dims(dims)
            );
        } else if partition.len() != workers || total_of(partition.iter().copied()) != length {
            fail!(
                ErrorId::DistributedPartition,
                "the partition {partition:?} must have an element for each of {}, and add up to {length}, the size of dimension {}.",
                units::count(workers, "worker"),
                axis + 1
            );
        }
        check_size(dims)?;
        Ok(Layout::new(dims, axis, partition))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_layout_cuts_the_last_long_dimension_and_the_first_workers_get_more() {
        let layout = Layout::default_layout(&[4, 10, 1, 1], 4);
        assert_eq!(
            (&layout.dims[..], layout.axis, &layout.partition()[..]),
            (&[4, 10][..], 1, &[3, 3, 2, 2][..])
        );
        assert_eq!(Layout::default_layout(&[2, 1], 3).partition(), [1, 1, 0]);
    }

    #[test]
    fn a_worker_with_no_part_owns_no_place() {
        let layout = Layout::new(&[0, 1], 0, &[0, 2, 0, 0, 1, 0]);
        assert_eq!([0, 1, 2].map(|index| layout.owner(index)), [1, 1, 4]);
    }
}
