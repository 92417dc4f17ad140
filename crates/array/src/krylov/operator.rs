//! What a solver multiplies its vectors by, prepared once.

use parhive_core::{ErrorId, Result, fail};

use crate::array::{Operand, nonconformant};
use crate::layout::Layout;
use crate::local::{Local, engine, first, octave};
use crate::moving::Requests;
use crate::subscript::Indices;
use crate::team::ArrayTeam;

pub enum LinearOperator {
    /// This worker's rows without their all-zero columns, and the requests that fetch the vector's
    /// matching elements.
    Sparse(Local, Requests),
    Dense(Operand),
    /// The user's function, which takes a codistributed vector.
    Function(Local),
    /// This worker's part of a diagonal to divide by.
    Divisor(Local),
}

fn is_function(given: &Local) -> bool {
    ["function_handle", "char", "inline"].contains(&&*given.facts().class)
}

fn square(team: &ArrayTeam, vectors: &Layout, given: &Local) -> Result<Operand> {
    if given.dims() == [vectors.dims[0]; 2] {
        team.operand(given)
    } else {
        Err(nonconformant("operator *", &given.dims(), &vectors.dims))
    }
}

impl LinearOperator {
    pub fn product(team: &ArrayTeam, vectors: &Layout, given: &Local) -> Result<Self> {
        if is_function(given) {
            return Ok(Self::Function(given.clone()));
        } else if !given.facts().is_sparse {
            return square(team, vectors, given).map(Self::Dense);
        }
        let rows =
            team.part_under(&square(team, vectors, given)?, &vectors.resized(&given.dims()))?;
        let used = Indices::of(&octave!("any", &rows, 1)?, 0)?;
        Ok(Self::Sparse(
            rows.at(&[":".into(), used.to_local()])?,
            Requests::exchange(team, vectors, &used)?,
        ))
    }

    pub fn inverse(team: &ArrayTeam, vectors: &Layout, given: &Local) -> Result<Self> {
        if is_function(given) {
            return Ok(Self::Function(given.clone()));
        }
        let columns = team.part_under(
            &square(team, vectors, given)?,
            &Layout::new(&given.dims(), 1, &vectors.partition()),
        )?;
        let diagonal = octave!(
            "full",
            octave!("diag", columns.at(&[vectors.range_of(team.rank).into(), ":".into()])?)?
        )?
        .as_column()?;
        let is_off = octave!("nnz", &columns)?.number()? > octave!("nnz", &diagonal)?.number()?;
        if team.all_sum(is_off.into())? > 0 {
            fail!(
                ErrorId::DistributedUnsupported,
                "a preconditioner of a distributed system must be a diagonal matrix, or a function. For another, gather the system."
            );
        }
        Ok(Self::Divisor(diagonal))
    }

    pub fn apply(&self, team: &ArrayTeam, vectors: &Layout, part: &Local) -> Result<Local> {
        let vector = || team.finish(part.clone(), vectors.clone());
        let image = match self {
            Self::Sparse(rows, reach) => {
                return octave!("full", octave!("mtimes", rows, reach.read(team, part)?)?);
            }
            Self::Divisor(diagonal) => return octave!("rdivide", part, diagonal),
            Self::Dense(matrix) => {
                Operand::Partitioned(team.multiply(matrix, &Operand::Partitioned(vector()?))?)
            }
            Self::Function(function) => {
                team.operand(&first(engine().call(function, &[vector()?.into_value()?], 1)?)?)?
            }
        };
        if image.dims() != vectors.dims {
            return Err(nonconformant("the solver's function", &vectors.dims, &image.dims()));
        }
        octave!("full", team.part_under(&image, vectors)?)
    }
}
