//! Functions that work on each element by itself, with Octave's broadcasting.

use parhive_core::Result;

use crate::array::{Array, Operand, nonconformant};
use crate::layout::{Layout, extent, padded};
use crate::local::{Local, call, engine, octave};
use crate::subscript::{slab, whole};
use crate::team::Team;
use crate::{misuse, unsupported};

fn broadcast_dims(function: &str, operands: &[Operand]) -> Result<Vec<usize>> {
    operands.iter().try_fold(vec![1, 1], |sofar, operand| {
        let dims = operand.dims();
        let length = |axis| match (extent(&sofar, axis), extent(&dims, axis)) {
            (1, other) | (other, 1) => Ok(other),
            (one, other) if one == other => Ok(one),
            _ => Err(nonconformant(function, &sofar, &dims)),
        };
        (0..dims.len().max(sofar.len())).map(length).collect()
    })
}

/// Octave treats a part of one element as a scalar, for which it has other rules.
fn gives_sparse(
    function: &str,
    operands: &[Operand],
    others: impl Fn(Vec<Local>) -> Vec<Local>,
) -> Result<bool> {
    let model = |it: &Operand| {
        let (facts, side) = (it.at_hand().facts(), if it.count() == 1 { 1 } else { 2 });
        Local::blank(&[side, side], &facts.class, facts.is_sparse)
    };
    Ok(call(function, &others(operands.iter().map(model).collect::<Result<_>>()?))?
        .facts()
        .is_sparse)
}

impl Team {
    /// The largest array keeps its layout, if it can. So arrays that are laid out alike never move.
    fn align(&self, function: &str, operands: &[Operand]) -> Result<(Layout, Vec<Local>)> {
        let dims = broadcast_dims(function, operands)?;
        let spans = |it: &&Layout| {
            it.dims[it.axis] == extent(&dims, it.axis) && (it.count() > 1 || dims == [1, 1])
        };
        let layouts =
            operands.iter().filter_map(Operand::spread).map(|it| &it.layout).filter(spans);
        let layout = layouts
            .rev()
            .max_by_key(|it| it.count())
            .map_or_else(|| self.usual(&dims), |it| it.resized(&dims));
        let part = |operand: &Operand| {
            let own = padded(&operand.dims(), layout.dims.len());
            match operand.whole() {
                Some(scalar) if operand.count() == 1 => Ok(scalar.clone()),
                _ if own[layout.axis] != layout.dims[layout.axis] => {
                    self.block_of(operand, |_| whole(&own))
                }
                _ => self.block_of(operand, |rank| slab(&own, layout.axis, layout.stretch(rank))),
            }
        };
        let parts = operands.iter().map(part).collect::<Result<_>>()?;
        Ok((layout, parts))
    }

    /// `arguments` puts the operands' parts among the function's other arguments.
    fn apply(
        &self,
        function: &str,
        operands: &[Operand],
        arguments: impl Fn(Vec<Local>) -> Vec<Local>,
        outputs: usize,
    ) -> Result<Vec<Array>> {
        let (layout, parts) = self.align(function, operands)?;
        let has_sparse = operands.len() > 1
            && outputs == 1
            && operands.iter().any(|it| it.at_hand().facts().is_sparse);
        let storage =
            has_sparse.then(|| gives_sparse(function, operands, &arguments)).transpose()?;
        // Some of Octave's functions refuse an empty array, or broadcast it.
        let results = match layout.count() > 0 && layout.stretch(self.rank).is_empty() {
            true => vec![Local::empty()?; outputs],
            false => engine().stock(function, &arguments(parts), outputs)?,
        };
        let finish = |part: Local| {
            let part = match storage {
                Some(is_sparse) if is_sparse != part.facts().is_sparse => {
                    octave!(if is_sparse { "sparse" } else { "full" }, part)?
                }
                _ => part,
            };
            self.finish(part, layout.clone())
        };
        results.into_iter().take(outputs).map(finish).collect()
    }

    pub fn combine(&self, function: &str, operands: &[Operand]) -> Result<Array> {
        self.apply(function, operands, |parts| parts, 1)?.pop().map_or_else(|| misuse(function), Ok)
    }

    fn operands(&self, values: &[Local]) -> Result<Vec<Operand>> {
        values.iter().map(|it| self.operand(it)).collect()
    }
}

pub fn values(arrays: Vec<Array>) -> Result<Vec<Local>> {
    arrays.into_iter().map(Array::into_value).collect()
}

/// Every argument is an operand.
pub fn each(
    team: &Team,
    function: &str,
    arguments: &[Local],
    outputs: usize,
) -> Result<Vec<Local>> {
    values(team.apply(function, &team.operands(arguments)?, |parts| parts, outputs)?)
}

/// Only the first argument is.
pub fn with_options(
    team: &Team,
    function: &str,
    arguments: &[Local],
    outputs: usize,
) -> Result<Vec<Local>> {
    let Some((operand, options)) =
        arguments.split_first().filter(|(_, rest)| !rest.iter().any(|it| it.facts().is_spread()))
    else {
        return misuse(function);
    };
    values(team.apply(
        function,
        &[team.operand(operand)?],
        |parts| [&parts, options].concat(),
        outputs,
    )?)
}

/// A function comes first, then the operands, and then any options.
pub fn with_function(
    team: &Team,
    function: &str,
    arguments: &[Local],
    outputs: usize,
) -> Result<Vec<Local>> {
    let [callee, rest @ ..] = arguments else { return misuse(function) };
    let is_option = |it: &Local| it.is("UniformOutput") || it.is("ErrorHandler");
    let takes_one = callee.is("isclass") || callee.is("size");
    let count = if takes_one { 1 } else { rest.iter().position(is_option).unwrap_or(rest.len()) };
    let (operands, options) = rest.split_at(count.min(rest.len()));
    if options.iter().any(|it| it.is("ErrorHandler")) {
        return Err(unsupported(format_args!("{function} with an ErrorHandler")));
    }
    let operands = team.operands(operands)?;
    if let Some([one, other]) = operands
        .array_windows()
        .find(|[one, other]| function != "bsxfun" && one.dims() != other.dims())
    {
        return Err(nonconformant(function, &one.dims(), &other.dims()));
    }
    values(team.apply(
        function,
        &operands,
        |parts| [std::slice::from_ref(callee), &parts, options].concat(),
        outputs,
    )?)
}

/// Its answer is an ordinary one.
pub fn is_equal(team: &Team, function: &str, arguments: &[Local], _: usize) -> Result<Vec<Local>> {
    let operands = team.operands(arguments)?;
    let is_alike = operands.array_windows().all(|[one, other]| one.dims() == other.dims());
    let answer = if is_alike {
        call(function, &team.align(function, &operands)?.1)?
    } else {
        octave!("false")?
    };
    Ok(vec![team.fold("and", answer)?])
}
