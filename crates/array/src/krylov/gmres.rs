//! Restarted GMRES, preconditioned from the left.

use num_complex::Complex64;
use parhive_core::Result;

use super::{Flag, LinearSystem, Solution, complex_column, complex_numbers};
use crate::local::{Local, octave};

/// The small least-squares problem, which rotations keep triangular.
struct Projection {
    columns: Vec<Vec<Complex64>>,
    rotations: Vec<(Complex64, Complex64)>,
    right_side: Vec<Complex64>,
}

fn rotate(pair: &mut [Complex64], (cosine, sine): (Complex64, Complex64)) {
    (pair[0], pair[1]) =
        (cosine.conj() * pair[0] + sine.conj() * pair[1], cosine * pair[1] - sine * pair[0]);
}

impl Projection {
    /// Returns the norm of the residual; `None` if the column adds nothing.
    fn add(&mut self, mut column: Vec<Complex64>) -> Option<f64> {
        let step = self.rotations.len();
        self.rotations.iter().enumerate().for_each(|(row, it)| rotate(&mut column[row..], *it));
        let length = Some(column[step].norm().hypot(column[step + 1].norm()))
            .filter(|norm| norm.is_normal())?;
        let rotation = (column[step] / length, column[step + 1] / length);
        self.right_side.push(Complex64::ZERO);
        [&mut column, &mut self.right_side]
            .into_iter()
            .for_each(|vector| rotate(&mut vector[step..], rotation));
        self.rotations.push(rotation);
        self.columns.push(column);
        Some(self.right_side[step + 1].norm())
    }

    fn solve(mut self) -> Vec<Complex64> {
        self.right_side.pop();
        for (step, column) in self.columns.iter().enumerate().rev() {
            let weight = self.right_side[step] / column[step];
            self.right_side[step] = weight;
            self.right_side
                .iter_mut()
                .zip(column)
                .take(step)
                .for_each(|(it, factor)| *it -= weight * factor);
        }
        self.right_side
    }
}

impl LinearSystem<'_> {
    /// Subtracts from `vector` its projection on the `basis`, twice to limit rounding errors.
    /// Returns the coefficients.
    fn orthogonalize(&self, basis: &Local, vector: &mut Local) -> Result<Vec<Complex64>> {
        let mut total = Local::from(0.0);
        for _ in 0..2 {
            let shares = octave!(
                "ctranspose",
                self.team.all_reduce(
                    "plus",
                    octave!("mtimes", octave!("ctranspose", &*vector)?, basis)?
                )?
            )?;
            *vector = octave!("minus", &*vector, octave!("mtimes", basis, &shares)?)?;
            total = octave!("plus", total, shares)?;
        }
        complex_numbers(&total)
    }

    /// Runs one cycle between restarts, and returns the correction. Each step appends to
    /// `residuals`.
    fn cycle(
        &self,
        mut vector: Local,
        max_steps: usize,
        goal: f64,
        residuals: &mut Vec<f64>,
    ) -> Result<Local> {
        let mut length = self.norm(&vector)?;
        let mut projection = Projection {
            columns: Vec::new(),
            rotations: Vec::new(),
            right_side: vec![length.into()],
        };
        let mut basis = Local::blank(&[vector.dims()[0], 0], "double", false)?;
        let first = |basis: &Local, count: usize| basis.at(&[":".into(), (0..count).into()]);
        for step in 0..max_steps {
            if step == basis.dims()[1] {
                basis =
                    octave!("resize", &basis, basis.dims()[0], (2 * step).max(8).min(max_steps))?;
            }
            let unit = octave!("rdivide", vector, length)?;
            basis.set(&[":".into(), (step + 1).into()], &unit)?;
            vector = self.precondition(self.times(&unit)?)?;
            let mut column = self.orthogonalize(&first(&basis, step + 1)?, &mut vector)?;
            length = self.norm(&vector)?;
            column.push(length.into());
            let Some(residual) = projection.add(column) else { break };
            residuals.push(residual);
            if residual <= goal {
                break;
            }
        }
        let weights = projection.solve();
        octave!("mtimes", first(&basis, weights.len())?, complex_column(&weights)?)
    }

    pub(super) fn gmres(&self, restart: Option<usize>, most: Option<usize>) -> Result<Solution> {
        let size = self.layout.count();
        let (restart, max_steps) = match (restart.filter(|&steps| steps > 0 && steps < size), most)
        {
            (Some(restart), Some(cycles)) => (restart, restart.saturating_mul(cycles)),
            (Some(restart), None) => (restart, size.min(10 * restart)),
            (None, most) => (size, most.unwrap_or(size.min(10))),
        };
        let scale = self.norm(&self.precondition(self.right_side.clone())?)?;
        let (mut part, mut residuals, mut steps) = (self.start.clone(), Vec::new(), vec![0, 0]);
        let mut earlier = f64::INFINITY;
        loop {
            let residual = self.precondition(self.residual(&part)?)?;
            let norm = self.norm(&residual)?;
            residuals.extend(residuals.is_empty().then_some(norm));
            let taken = residuals.len() - 1;
            let flag = match () {
                () if norm <= self.tolerance * scale => Flag::Converged,
                () if taken >= max_steps => Flag::OutOfSteps,
                () if norm.is_nan() || norm >= earlier => Flag::Stagnated,
                () => {
                    let correction = self.cycle(
                        residual,
                        restart.min(max_steps - taken),
                        self.tolerance * scale,
                        &mut residuals,
                    )?;
                    (part, steps, earlier) = (
                        octave!("plus", part, correction)?,
                        vec![steps[0] + 1, residuals.len() - 1 - taken],
                        norm,
                    );
                    continue;
                }
            };
            return Ok(Solution { part, flag, relative_residual: norm / scale, steps, residuals });
        }
    }
}
