//! Functions that work on each element by itself, with Octave's broadcasting.

use parhive_core::Result;

use crate::array::{Array, Operand, nonconformant};
use crate::layout::{Layout, extent, padded};
use crate::local::{Local, call, engine, octave};
use crate::subscript::{slab, whole};
use crate::team::ArrayTeam;
use crate::{unsupported, unsupported_arguments};

fn broadcast_dims(function: &str, operands: &[Operand]) -> Result<Vec<usize>> {
    operands.iter().try_fold(vec![1, 1], |so_far, operand| {
        let dims = operand.dims();
        let length = |axis| match (extent(&so_far, axis), extent(&dims, axis)) {
            (1, other) | (other, 1) => Ok(other),
            (one, other) if one == other => Ok(one),
            _ => Err(nonconformant(function, &so_far, &dims)),
        };
        (0..dims.len().max(so_far.len())).map(length).collect()
    })
}

/// Whether the whole result would be sparse. A part cannot tell, since Octave has other rules for a
/// part of one element.
fn gives_sparse(
    function: &str,
    operands: &[Operand],
    others: impl Fn(Vec<Local>) -> Vec<Local>,
) -> Result<bool> {
    let model = |operand: &Operand| {
        let (facts, side) =
            (operand.local_value().facts(), if operand.count() == 1 { 1 } else { 2 });
        Local::blank(&[side, side], &facts.class, facts.is_sparse)
    };
    Ok(call(function, &others(operands.iter().map(model).collect::<Result<_>>()?))?
        .facts()
        .is_sparse)
}

impl ArrayTeam {
    /// Gives the operands one layout, and returns this worker's part of each. The largest array
    /// keeps its layout if it can, so arrays with the same layout never move.
    fn align(&self, function: &str, operands: &[Operand]) -> Result<(Layout, Vec<Local>)> {
        let dims = broadcast_dims(function, operands)?;
        let spans = |layout: &&Layout| {
            layout.dims[layout.axis] == extent(&dims, layout.axis)
                && (layout.count() > 1 || dims == [1, 1])
        };
        let layouts = operands
            .iter()
            .filter_map(Operand::as_partitioned)
            .map(|array| &array.layout)
            .filter(spans);
        let layout = layouts
            .rev()
            .max_by_key(|layout| layout.count())
            .map_or_else(|| self.default_layout(&dims), |layout| layout.resized(&dims));
        let part = |operand: &Operand| {
            let own = padded(&operand.dims(), layout.dims.len());
            match operand.whole() {
                Some(scalar) if operand.count() == 1 => Ok(scalar.clone()),
                _ if own[layout.axis] != layout.dims[layout.axis] => {
                    self.block_of(operand, |_| whole(&own))
                }
                _ => self.block_of(operand, |rank| slab(&own, layout.axis, layout.range_of(rank))),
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
            && operands.iter().any(|operand| operand.local_value().facts().is_sparse);
        let storage =
            has_sparse.then(|| gives_sparse(function, operands, &arguments)).transpose()?;
        // Some of Octave's functions refuse an empty array, or broadcast it.
        let results = match layout.count() > 0 && layout.range_of(self.rank).is_empty() {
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
        self.apply(function, operands, |parts| parts, 1)?
            .pop()
            .map_or_else(|| unsupported_arguments(function), Ok)
    }

    fn operands(&self, values: &[Local]) -> Result<Vec<Operand>> {
        values.iter().map(|value| self.operand(value)).collect()
    }
}

pub fn values(arrays: Vec<Array>) -> Result<Vec<Local>> {
    arrays.into_iter().map(Array::into_value).collect()
}

/// Every argument is an operand.
pub fn each(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    outputs: usize,
) -> Result<Vec<Local>> {
    values(team.apply(function, &team.operands(arguments)?, |parts| parts, outputs)?)
}

/// Only the first argument is an operand, and the rest are options.
pub fn with_options(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    outputs: usize,
) -> Result<Vec<Local>> {
    let Some((operand, options)) = arguments
        .split_first()
        .filter(|(_, rest)| !rest.iter().any(|value| value.facts().is_partitioned()))
    else {
        return unsupported_arguments(function);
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
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    outputs: usize,
) -> Result<Vec<Local>> {
    let [callee, rest @ ..] = arguments else { return unsupported_arguments(function) };
    let is_option = |value: &Local| value.is("UniformOutput") || value.is("ErrorHandler");
    let takes_one = callee.is("isclass") || callee.is("size");
    let count = if takes_one { 1 } else { rest.iter().position(is_option).unwrap_or(rest.len()) };
    let (operands, options) = rest.split_at(count.min(rest.len()));
    if options.iter().any(|value| value.is("ErrorHandler")) {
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

/// `isequal` and `isequaln`, whose result is an ordinary value.
pub fn is_equal(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let operands = team.operands(arguments)?;
    let is_alike = operands.array_windows().all(|[one, other]| one.dims() == other.dims());
    let answer = if is_alike {
        call(function, &team.align(function, &operands)?.1)?
    } else {
        octave!("false")?
    };
    Ok(vec![team.all_reduce("and", answer)?])
}
