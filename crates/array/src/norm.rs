//! `norm`, whose answer is an ordinary number.

use parhive_core::{ErrorId, Result, fail};

use crate::array::{Array, Operand};
use crate::layout::is_vector;
use crate::local::{Local, call_for, engine, octave};
use crate::team::ArrayTeam;
use crate::{unsupported, unsupported_arguments};

const MAX_STEPS: usize = 2000;

impl ArrayTeam {
    /// The norm of all the elements, taken as one vector.
    pub fn vector_norm(&self, part: &Local, power: f64) -> Result<Local> {
        let facts = part.facts();
        let own = if facts.count() == 0 {
            Local::blank(&[0, 1], &facts.class, false)?
        } else {
            octave!("norm", part.as_column()?, power)?
        };
        let each = self.all_reduce("vertcat", own)?;
        if power == 0.0 { octave!("sum", each) } else { octave!("norm", each, power) }
    }

    /// The largest singular value, by Lanczos's method on A'A. Its last two vectors are all that it keeps.
    fn spectral_norm(&self, matrix: Array) -> Result<Local> {
        let (scale, class) = (self.vector_norm(&matrix.part, 2.0)?, matrix.part.facts().class);
        if !scale.number()?.is_normal() {
            return Ok(scale);
        }
        let tolerance = if class == "single" { 1e-5 } else { 1e-11 };
        let (layout, adjoint) = (
            self.default_layout(&[matrix.dims()[1], 1]),
            Operand::Partitioned(self.transpose("ctranspose", &matrix)?),
        );
        let matrix = Operand::Partitioned(matrix);
        // The start vector is the same for any number of workers, and unlikely to be orthogonal to
        // the answer.
        let start: Vec<_> =
            layout.range_of(self.rank).map(|k| 1.5 + ((k * k) as f64).sin()).collect();
        let (mut next, mut before) = (engine().column(&start), Local::from(0.0));
        let (mut diagonal, mut beside, mut length) =
            (Vec::new(), Vec::new(), self.vector_norm(&next, 2.0)?.number()?);
        for step in 1..=MAX_STEPS {
            let vector = octave!("rdivide", next, length)?;
            let mut image = self.finish(vector.clone(), layout.clone())?;
            for factor in [&matrix, &adjoint] {
                image = self
                    .map(&self.multiply(factor, &Operand::Partitioned(image))?, |part| {
                        octave!("rdivide", part, &scale)
                    })?;
            }
            let image = self.redistribute(image, layout.clone())?.part;
            let quotient =
                octave!("real", self.all_reduce("plus", octave!("dot", &vector, &image)?)?)?
                    .number()?;
            next = octave!(
                "minus",
                octave!("minus", image, octave!("times", quotient, &vector)?)?,
                octave!("times", length, before)?
            )?;
            (before, length) = (vector, self.vector_norm(&next, 2.0)?.number()?);
            diagonal.push(quotient);
            if step % (1 + step / 8) == 0 || length <= tolerance * quotient {
                let (largest, weight) = largest_eigenvalue(&diagonal, &beside)?;
                if self.all_sum(usize::from(length * weight > tolerance * largest))? == 0 {
                    return octave!("times", scale, largest.sqrt());
                }
            }
            beside.push(length);
        }
        fail!(
            ErrorId::DistributedNoConvergence,
            "the 2-norm has not converged in {MAX_STEPS} steps. Use norm (A, 'fro'), or gather the matrix."
        )
    }
}

/// The largest eigenvalue of a symmetric tridiagonal matrix, and the magnitude of its eigenvector's
/// last element.
fn largest_eigenvalue(diagonal: &[f64], beside: &[f64]) -> Result<(f64, f64)> {
    let (size, upper) = (diagonal.len(), octave!("diag", engine().column(beside), 1)?);
    let mut matrix = octave!("full", octave!("diag", engine().column(diagonal))?)?;
    if size > 1 {
        matrix = octave!("plus", matrix, &upper, octave!("transpose", &upper)?)?;
    }
    let [vectors, values] = call_for("eig", &[matrix])?;
    let corner = |value: Local| value.at(&[size.into(), size.into()])?.number();
    Ok((corner(values)?, corner(vectors)?.abs()))
}

pub fn norm(team: &ArrayTeam, function: &str, arguments: &[Local], _: usize) -> Result<Vec<Local>> {
    let ([array] | [array, _]) = arguments else { return unsupported_arguments(function) };
    let (array, kind) = (team.array(array)?, arguments.get(1));
    let is_frobenius = kind.is_some_and(|value| value.is("fro"));
    let power = match kind {
        Some(it) if it.is("inf") => f64::INFINITY,
        Some(it) if it.is("-inf") => f64::NEG_INFINITY,
        Some(it) if it.text().is_none() => it.number()?,
        Some(_) if !is_frobenius => return unsupported_arguments(function),
        _ => 2.0,
    };
    // This raises Octave's own error for any other class, or for more dimensions.
    octave!("norm", array.blank(&vec![2; array.dims().len()])?, 1)?;
    let answer = match power {
        _ if is_frobenius || is_vector(&array.dims()) => team.vector_norm(&array.part, power)?,
        2.0 => team.spectral_norm(array)?,
        1.0 | f64::INFINITY => {
            let sums = team.reduce(
                "sum",
                team.map(&array, |part| octave!("abs", part))?,
                usize::from(power != 1.0),
            )?;
            team.vector_norm(&sums.part, f64::INFINITY)?
        }
        _ => return Err(unsupported(format_args!("the {power}-norm of a matrix"))),
    };
    Ok(vec![answer])
}
