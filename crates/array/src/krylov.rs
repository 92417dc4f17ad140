//! `pcg` and `gmres`, with Octave's arguments, defaults and outputs. All vectors have the same
//! layout, so a step sends only sums, and the elements that a sparse matrix's rows need.

mod gmres;
mod operator;

use num_complex::Complex64;
use operator::LinearOperator;
use parhive_core::{Error, ErrorId, Result};

use crate::array::nonconformant;
use crate::layout::Layout;
use crate::local::{Local, engine, octave};
use crate::team::ArrayTeam;
use crate::unsupported_arguments;

#[derive(Clone, Copy, PartialEq)]
enum Flag {
    Converged = 0,
    OutOfSteps = 1,
    Stagnated = 3,
    Indefinite = 4,
}

struct LinearSystem<'a> {
    team: &'a ArrayTeam,
    layout: Layout,
    matrix: LinearOperator,
    preconditioners: Vec<LinearOperator>,
    right_side: Local,
    start: Local,
    tolerance: f64,
}

struct Solution {
    part: Local,
    flag: Flag,
    relative_residual: f64,
    steps: Vec<usize>,
    residuals: Vec<f64>,
}

fn complex_numbers(values: &Local) -> Result<Vec<Complex64>> {
    let (real, imaginary) =
        (octave!("real", values)?.numbers()?, octave!("imag", values)?.numbers()?);
    Ok(real.into_iter().zip(imaginary).map(|(re, im)| Complex64 { re, im }).collect())
}

/// Converts the numbers to a column, which is real if it can be.
fn complex_column(numbers: &[Complex64]) -> Result<Local> {
    let (real, imaginary): (Vec<_>, Vec<_>) =
        numbers.iter().map(|number| (number.re, number.im)).unzip();
    if imaginary.iter().all(|&it| it == 0.0) {
        return Ok(engine().column(&real));
    }
    octave!("complex", engine().column(&real), engine().column(&imaginary))
}

fn add_multiple(vector: &Local, factor: Complex64, other: &Local) -> Result<Local> {
    octave!("plus", vector, octave!("times", complex_column(&[factor])?, other)?)
}

impl LinearSystem<'_> {
    fn dot(&self, left: &Local, right: &Local) -> Result<Complex64> {
        Ok(complex_numbers(&self.team.all_reduce("plus", octave!("dot", left, right, 1)?)?)?[0])
    }

    fn norm(&self, vector: &Local) -> Result<f64> {
        self.team.vector_norm(vector, 2.0)?.number()
    }

    fn times(&self, vector: &Local) -> Result<Local> {
        self.matrix.apply(self.team, &self.layout, vector)
    }

    fn precondition(&self, vector: Local) -> Result<Local> {
        self.preconditioners
            .iter()
            .try_fold(vector, |vector, it| it.apply(self.team, &self.layout, &vector))
    }

    fn residual(&self, solution: &Local) -> Result<Local> {
        octave!("minus", &self.right_side, self.times(solution)?)
    }

    /// Returns the iterate with the least residual.
    fn conjugate_gradients(&self, max_steps: usize) -> Result<Solution> {
        let (scale, mut solution, mut residual) =
            (self.norm(&self.right_side)?, self.start.clone(), self.residual(&self.start)?);
        let (mut residuals, mut best, mut flag) =
            (vec![self.norm(&residual)?], (solution.clone(), 0), Flag::OutOfSteps);
        let (mut direction, mut earlier) = (Local::from(0.0), Complex64::ONE);
        while residuals[best.1] > self.tolerance * scale && residuals.len() <= max_steps {
            let preconditioned = self.precondition(residual.clone())?;
            let product = self.dot(&preconditioned, &residual)?;
            direction = add_multiple(
                &preconditioned,
                product / std::mem::replace(&mut earlier, product),
                &direction,
            )?;
            let image = self.times(&direction)?;
            let curvature = self.dot(&direction, &image)?;
            if [product, curvature].iter().any(|number| {
                number.re.is_nan()
                    || number.re <= 0.0
                    || (number.im / number.re).abs() >= self.tolerance.max(1e-6)
            }) {
                flag = Flag::Indefinite;
                break;
            }
            solution = add_multiple(&solution, product / curvature, &direction)?;
            residual = add_multiple(&residual, -product / curvature, &image)?;
            residuals.push(self.norm(&residual)?);
            if residuals[residuals.len() - 1] <= residuals[best.1] {
                best = (solution.clone(), residuals.len() - 1);
            } else if (product / curvature).norm() * self.norm(&direction)?
                <= f64::EPSILON * self.norm(&solution)?
            {
                flag = Flag::Stagnated;
                break;
            }
        }
        let relative_residual = residuals[best.1] / scale;
        let flag = if relative_residual <= self.tolerance { Flag::Converged } else { flag };
        Ok(Solution { part: best.0, flag, relative_residual, steps: vec![best.1], residuals })
    }
}

/// `(A, b, [restart,] tol, maxit, M1, M2, x0)`
pub fn solve(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    outputs: usize,
) -> Result<Vec<Local>> {
    let [matrix, right_side, rest @ ..] = arguments else { return unsupported_arguments(function) };
    let skipped = usize::from(function == "gmres");
    let given = |index: usize| rest.get(index).filter(|argument| argument.count() > 0);
    let count = |index| given(index).map(|value| value.sizes().map(|value| value[0])).transpose();
    let size = right_side.count();
    if rest.len() > skipped + 5 || outputs > 5 {
        return unsupported_arguments(function);
    } else if right_side.dims() != [size, 1] {
        return Err(nonconformant(function, &matrix.dims(), &right_side.dims()));
    }
    let layout = Layout::even(&[size, 1], 0, team.size);
    let vector = |value: &Local| match value.dims() == [size, 1] {
        true => octave!("full", team.part_under(&team.operand(value)?, &layout)?),
        false => Err(nonconformant(function, &[size, 1], &value.dims())),
    };
    let zeros = Local::blank(&layout.part_dims(team.rank), "double", false)?;
    let preconditioners = [2, 3].into_iter().filter_map(|index| given(skipped + index));
    let system = LinearSystem {
        team,
        matrix: LinearOperator::product(team, &layout, matrix)?,
        preconditioners: preconditioners
            .map(|factor| LinearOperator::inverse(team, &layout, factor))
            .collect::<Result<_>>()?,
        right_side: vector(right_side)?,
        start: given(skipped + 4).map_or(Ok(zeros.clone()), vector)?,
        tolerance: given(skipped).map_or(Ok(1e-6), Local::number)?,
        layout: layout.clone(),
    };
    let Solution { part, flag, relative_residual, steps, residuals } = match function {
        _ if system.norm(&system.right_side)? == 0.0 => Solution {
            part: zeros,
            flag: Flag::Converged,
            relative_residual: 0.0,
            steps: vec![0; 1 + skipped],
            residuals: vec![0.0],
        },
        "pcg" => system.conjugate_gradients(count(1)?.unwrap_or(size.min(20)))?,
        _ => system.gmres(count(0)?, count(2)?)?,
    };
    if flag != Flag::Converged && outputs < 2 && team.rank == 0 {
        let message = format!(
            "{function} has not converged: its flag is {}, and its relative residual {relative_residual:.3e}. Allow more \
             iterations, or use a preconditioner.",
            flag as usize
        );
        engine().warn(Error::new(ErrorId::DistributedNoConvergence, message));
    }
    let solution = team.finish(part, layout)?.into_value()?;
    Ok(vec![
        solution,
        (flag as usize).into(),
        relative_residual.into(),
        Local::row(steps)?,
        engine().column(&residuals),
    ])
}
