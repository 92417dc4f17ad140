//! Which worker has which part of an array: one dimension is cut into consecutive stretches.

use std::ops::Range;

use parhive_core::Result;
use parhive_transport::word_size;

#[derive(Clone, PartialEq, Debug)]
pub struct Layout {
    /// Past the second, it ends in a 1 only to reach the `axis`.
    pub dims: Vec<usize>,
    /// Counted from 0.
    pub axis: usize,
    /// Where each worker's stretch begins, and where the last ends.
    bounds: Vec<usize>,
}

/// The first workers get one more.
pub fn even_partition(length: usize, workers: usize) -> Vec<usize> {
    (0..workers).map(|rank| length / workers + usize::from(rank < length % workers)).collect()
}

/// It stops at the largest number, which no array has.
pub fn count_of(dims: &[usize]) -> usize {
    dims.iter().fold(1, |count, &it| count.saturating_mul(it))
}

/// As [`count_of`], for lengths that lie end to end.
pub fn total_of(lengths: impl IntoIterator<Item = usize>) -> usize {
    lengths.into_iter().fold(0, usize::saturating_add)
}

/// Each worker counts the whole array's elements, however small its own part is.
pub fn check_size(dims: &[usize]) -> Result<()> {
    word_size::check_size(&dims.iter().map(|&it| it as u64).collect::<Vec<_>>())
}

/// Of a number that may come from a process with a larger word.
pub fn as_length(number: u64) -> Result<usize> {
    word_size::check_size(&[number]).map(|()| number as usize)
}

/// As Octave's `size` has them.
pub fn trimmed(dims: &[usize]) -> Vec<usize> {
    padded(&dims[..dims.iter().rposition(|&it| it != 1).map_or(0, |last| last + 1)], 2)
}

/// To at least `count` dimensions.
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

/// The last that is not 1, or the second.
pub fn usual_axis(dims: &[usize]) -> usize {
    dims.iter().rposition(|&it| it != 1).unwrap_or(1)
}

/// Where functions such as `sum` work by default.
pub fn first_long_axis(dims: &[usize]) -> usize {
    dims.iter().position(|&it| it != 1).unwrap_or(0)
}

/// Whether just one dimension is not 1.
pub fn is_vector(dims: &[usize]) -> bool {
    dims.iter().filter(|&&it| it != 1).count() == 1
}

pub fn spell(dims: &[usize]) -> String {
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

    pub fn usual(dims: &[usize], workers: usize) -> Self {
        Self::even(dims, usual_axis(dims), workers)
    }

    /// The same stretches, of an array that differs in its other dimensions.
    pub fn resized(&self, dims: &[usize]) -> Self {
        Self::new(dims, self.axis, &self.partition())
    }

    pub fn workers(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn partition(&self) -> Vec<usize> {
        self.bounds.windows(2).map(|ends| ends[1] - ends[0]).collect()
    }

    pub fn stretch(&self, rank: usize) -> Range<usize> {
        self.bounds[rank]..self.bounds[rank + 1]
    }

    /// Of a place along the axis.
    pub fn owner(&self, place: usize) -> usize {
        self.bounds.partition_point(|&bound| bound <= place) - 1
    }

    pub fn part_dims(&self, rank: usize) -> Vec<usize> {
        with_extent(&self.dims, self.axis, self.stretch(rank).len())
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
        self.dims[self.axis + 1..].iter().all(|&it| it == 1)
    }

    /// Of the same parts as columns. It must be in order.
    pub fn flat(&self) -> Self {
        let partition: Vec<_> = self.partition().into_iter().map(|it| it * self.stride()).collect();
        Self::new(&[0, 1], 0, &partition)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_layout_cuts_the_last_long_dimension_and_the_first_workers_get_more() {
        let layout = Layout::usual(&[4, 10, 1, 1], 4);
        assert_eq!(
            (&layout.dims[..], layout.axis, &layout.partition()[..]),
            (&[4, 10][..], 1, &[3, 3, 2, 2][..])
        );
        assert_eq!(Layout::usual(&[2, 1], 3).partition(), [1, 1, 0]);
    }

    #[test]
    fn a_worker_with_no_part_owns_no_place() {
        let layout = Layout::new(&[0, 1], 0, &[0, 2, 0, 0, 1, 0]);
        assert_eq!([0, 1, 2].map(|place| layout.owner(place)), [1, 1, 4]);
    }
}
