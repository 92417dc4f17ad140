//! `fft`, `ifft` and their two-dimensional forms. A vector is transformed as a matrix, so that no
//! worker holds all of it.

use std::f64::consts::PI;

use parhive_core::Result;

use crate::array::{Array, Operand};
use crate::layout::{Layout, extent, first_long_axis, is_vector, with_extent};
use crate::local::{Local, engine, octave};
use crate::moving::PIECE_ELEMENTS;
use crate::team::ArrayTeam;
use crate::unsupported_arguments;

/// Multiplies each element by exp(i * angle), where `angle` gets the element's index in the part.
fn shift_phase(mut part: Local, angle: impl Fn(usize) -> f64) -> Result<Local> {
    let (count, i) = (part.count(), octave!("complex", 0, 1)?);
    for start in (0..count).step_by(PIECE_ELEMENTS) {
        let span = start..count.min(start + PIECE_ELEMENTS);
        let factors = octave!(
            "exp",
            octave!("times", engine().column(&span.clone().map(&angle).collect::<Vec<_>>()), &i)?
        )?;
        let span = [span.into()];
        let turned = octave!("times", part.at(&span)?.as_column()?, factors)?;
        part.set(&span, &turned)?;
    }
    Ok(part)
}

impl ArrayTeam {
    fn transform_lines(&self, function: &str, array: Array, axis: usize) -> Result<Array> {
        let lines = self.uncut_along(array, axis)?;
        let is_trivial = lines.part.count() == 0 || extent(&lines.layout.dims, axis) == 1;
        let transform = |part| {
            if is_trivial {
                octave!("times", part, 1)
            } else {
                octave!(function, part, Local::empty()?, axis + 1)
            }
        };
        self.finish(transform(lines.part)?, lines.layout)
    }

    /// The four-step method, for a length that is a multiple of `rows`.
    fn transform_as_matrix(&self, function: &str, column: Array, rows: usize) -> Result<Array> {
        let (length, sign) = (column.layout.count(), if function == "fft" { -2.0 } else { 2.0 });
        let matrix = self.reshape(column, Layout::even(&[rows, length / rows], 0, self.size))?;
        let Array { part, layout, .. } = self.transform_lines(function, matrix, 1)?;
        let own = layout.range_of(self.rank);
        let angle = |index: usize| {
            sign * PI * ((own.start + index % own.len()) * (index / own.len())) as f64
                / length as f64
        };
        let transformed =
            self.transform_lines(function, self.finish(shift_phase(part, angle)?, layout)?, 0)?;
        let turned = self.transpose("transpose", &transformed)?;
        drop(transformed);
        self.flatten(turned)
    }

    /// Bluestein's method, which makes any length a convolution of a power of two.
    fn transform_by_convolution(&self, function: &str, column: Array) -> Result<Array> {
        let (length, sign) = (column.layout.count(), if function == "fft" { -1.0 } else { 1.0 });
        let padded = (2 * length - 1).max(self.size.next_power_of_two().pow(2)).next_power_of_two();
        let chirp = |k: usize| {
            sign * PI * ((k as u128).pow(2) % (2 * length as u128)) as f64 / length as f64
        };
        let turned = |array: Array, angle: &dyn Fn(usize) -> f64| {
            let start = self.range_of(&array).start;
            self.finish(shift_phase(array.part, |index| angle(start + index))?, array.layout)
        };
        let signal =
            self.transform_vector("fft", self.resize(turned(column, &chirp)?, &[padded, 1])?)?;
        let layout = self.default_layout(&[padded, 1]);
        let is_used: Vec<_> =
            layout.range_of(self.rank).map(|k| f64::from(k.min(padded - k) < length)).collect();
        let kernel = turned(self.finish(engine().column(&is_used), layout)?, &|k| {
            -chirp(k.min(padded - k))
        })?;
        let product = self.combine(
            "times",
            &[signal, self.transform_vector("fft", kernel)?].map(Operand::Partitioned),
        )?;
        let result =
            turned(self.resize(self.transform_vector("ifft", product)?, &[length, 1])?, &chirp)?;
        if function == "fft" {
            Ok(result)
        } else {
            self.map(&result, |part| octave!("rdivide", part, length))
        }
    }

    fn transform_vector(&self, function: &str, column: Array) -> Result<Array> {
        let length = column.layout.count();
        match (self.size..=length.isqrt()).rfind(|rows| length.is_multiple_of(*rows)) {
            Some(rows) => self.transform_as_matrix(function, column, rows),
            None => self.transform_by_convolution(function, column),
        }
    }

    fn transform(
        &self,
        function: &str,
        array: Array,
        length: Option<&Local>,
        axis: usize,
    ) -> Result<Array> {
        let is_single = array.part.facts().class == "single";
        let mut array = self.map(&array, |part| {
            octave!("full", if is_single { part } else { octave!("double", part)? })
        })?;
        if let Some(&length) = length.map(Local::sizes).transpose()?.unwrap_or_default().first() {
            array = self.resize(array.clone(), &with_extent(&array.dims(), axis, length))?;
        }
        let (layout, dims) = (array.layout.clone(), array.dims());
        match self.size > 1 && is_vector(&dims) && extent(&dims, axis) > 1 {
            true => self.reshape(self.transform_vector(function, self.flatten(array)?)?, layout),
            false => self.redistribute(self.transform_lines(function, array, axis)?, layout),
        }
    }
}

pub fn fft(team: &ArrayTeam, function: &str, arguments: &[Local], _: usize) -> Result<Vec<Local>> {
    let ([array, rest @ ..], ..=3) = (arguments, arguments.len()) else {
        return unsupported_arguments(function);
    };
    let (array, length) = (team.array(array)?, rest.first());
    match function.strip_suffix('2') {
        Some(_) if rest.len() == 1 => unsupported_arguments(function),
        Some(function) => {
            team.transform(function, team.transform(function, array, length, 0)?, rest.get(1), 1)
        }
        None => {
            let axis = rest.get(1).map_or(Ok(first_long_axis(&array.dims())), Local::axis)?;
            team.transform(function, array, length, axis)
        }
    }?
    .into_outputs()
}
