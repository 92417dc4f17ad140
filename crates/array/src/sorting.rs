//! `sort`. All comparisons are Octave's own, so its order holds for NaN, complex numbers and text.

use parhive_core::Result;

use crate::array::Array;
use crate::elementwise::values;
use crate::layout::{first_long_axis, is_vector};
use crate::local::{Local, concatenate, engine, first, octave};
use crate::moving::change_in_place;
use crate::subscript::Indices;
use crate::team::ArrayTeam;
use crate::unsupported_arguments;

/// The samples that each worker takes for each worker. More make the shares more even.
const SAMPLES: usize = 4;

struct SortOrder {
    mode: Local,
    is_complex: bool,
}

impl SortOrder {
    /// The values, and if there are two `outputs`, where each came from.
    fn sort(&self, values: Local, axis: usize, outputs: usize) -> Result<Vec<Local>> {
        let mut sorted = engine().stock(
            "sort",
            &[values.complex_if(self.is_complex)?, (axis + 1).into(), self.mode.clone()],
            outputs,
        )?;
        sorted.truncate(outputs);
        Ok(sorted)
    }

    fn ranking(&self, column: Local) -> Result<Vec<usize>> {
        self.sort(column, 0, 2)?.remove(1).sizes()
    }

    /// How many of the `sorted` come before `value`. Equal ones do if they are from an earlier worker.
    fn count_before(&self, sorted: &Local, value: &Local, is_earlier: bool) -> Result<usize> {
        let (mut least, mut most) = (0, sorted.count());
        while least < most {
            let middle = least.midpoint(most);
            let pair = [sorted.at(&[(middle + 1).into()])?, value.clone()];
            let pair = if is_earlier {
                concatenate(0, pair)
            } else {
                concatenate(0, pair.into_iter().rev())
            };
            if (self.ranking(pair?)?[0] == 1) == is_earlier {
                least = middle + 1
            } else {
                most = middle
            }
        }
        Ok(least)
    }
}

impl ArrayTeam {
    /// Where this worker's sorted elements are cut, so that each worker gets about as many in all.
    fn cuts(&self, order: &SortOrder, sorted: &Local, total: usize) -> Result<Vec<usize>> {
        let spacing = (total / (SAMPLES * self.size * self.size)).max(1);
        let own: Vec<_> = (0..sorted.count()).step_by(spacing).collect();
        let samples = self.all_reduce(
            "vertcat",
            sorted.at(&[own.iter().copied().collect::<Indices>().to_local()])?.as_column()?,
        )?;
        let sampled = self.all_gather(&own)?.into_iter().enumerate();
        let origins: Vec<_> = sampled
            .flat_map(|(rank, all)| all.into_iter().map(move |position| (rank, position)))
            .collect();
        let ranking = order.ranking(samples.clone())?;
        let cut = |worker: usize| {
            let sample = ranking[worker * ranking.len() / self.size];
            match origins[sample - 1] {
                (rank, position) if rank == self.rank => Ok(position),
                (rank, _) => {
                    order.count_before(sorted, &samples.at(&[sample.into()])?, self.rank < rank)
                }
            }
        };
        [Ok(0)].into_iter().chain((1..self.size).map(cut)).chain([Ok(sorted.count())]).collect()
    }

    /// Each worker sorts its part, and then merges one range of values from all.
    fn sort_vector(&self, order: &SortOrder, vector: Array, outputs: usize) -> Result<Vec<Array>> {
        let (layout, column) = (vector.layout.clone(), self.flatten(vector)?);
        let mut sorted = order.sort(column.part.clone(), 0, outputs)?;
        if let Some(origins) = sorted.get_mut(1) {
            *origins = octave!("plus", &*origins, self.range_of(&column).start)?;
        }
        let cuts = self.all_gather(&self.cuts(order, &sorted[0], layout.count())?)?;
        let share = |part: Local| {
            let source = Array { part, ..column.clone() };
            let from = |owner: usize| {
                let start = column.layout.range_of(owner).start;
                self.fetch(&source, |rank| {
                    vec![(start + cuts[owner][rank]..start + cuts[owner][rank + 1]).into()]
                })
            };
            let pieces = (0..self.size).map(from).collect::<Result<Vec<_>>>()?;
            drop(source);
            concatenate(0, pieces)
        };
        let mut shares = sorted.into_iter().map(share).collect::<Result<Vec<_>>>()?;
        let mut merged = order.sort(shares.remove(0), 0, outputs)?;
        if let Some(origins) = shares.pop() {
            merged[1] = origins.at(&merged[1..])?;
        }
        merged
            .into_iter()
            .map(|part| self.reshape(self.join(part, 0, Some(&[0, 1]))?, layout.clone()))
            .collect()
    }
}

pub fn sort(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    outputs: usize,
) -> Result<Vec<Local>> {
    let ([array, rest @ ..], ..=3) = (arguments, arguments.len()) else {
        return unsupported_arguments(function);
    };
    let (array, (modes, axes)): (_, (Vec<_>, Vec<_>)) =
        (team.array(array)?, rest.iter().partition(|value| value.text().is_some()));
    let axis = axes.first().map_or(Ok(first_long_axis(&array.dims())), |along| along.axis())?;
    let order = SortOrder {
        mode: modes.first().map_or("ascend".into(), |mode| (*mode).clone()),
        is_complex: array.is_complex,
    };
    if array.layout.axis == axis && is_vector(&array.dims()) && array.layout.dims[axis] > 1 {
        return values(team.sort_vector(&order, array, outputs)?);
    }
    let Array { mut part, layout, .. } = team.uncut_along(array, axis)?;
    if outputs > 1 {
        let sorted = order.sort(part, axis, outputs)?.into_iter();
        return values(
            sorted.map(|part| team.finish(part, layout.clone())).collect::<Result<_>>()?,
        );
    }
    change_in_place(&mut part, layout.axis, |lines| first(order.sort(lines, axis, 1)?))?;
    team.finish(part, layout)?.into_outputs()
}
