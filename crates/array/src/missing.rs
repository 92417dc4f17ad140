//! The flags 'omitnan' and 'includenan', which most versions of Octave lack. Each call is made of
//! other operations on distributed arrays.

use parhive_core::Result;

use crate::client::run_own_share;
use crate::local::{Local, first, octave};
use crate::team::ArrayTeam;
use crate::unsupported_arguments;

const FUNCTIONS: [&str; 10] =
    ["sum", "sumsq", "cumsum", "prod", "cumprod", "mean", "var", "std", "min", "max"];

fn omits(argument: &Local) -> bool {
    argument.is("omitnan") || argument.is("omitmissing")
}

fn is_flag(argument: &Local) -> bool {
    omits(argument) || argument.is("includenan") || argument.is("includemissing")
}

pub fn has_flag(function: &str, arguments: &[Local]) -> bool {
    FUNCTIONS.contains(&function) && arguments.iter().skip(1).any(is_flag)
}

fn run(function: &str, array: &Local, rest: &[Local]) -> Result<Local> {
    first(run_own_share(function, &[std::slice::from_ref(array), rest].concat(), 1)?)
}

/// Keeps a sparse array sparse.
fn replace_nan(array: &Local, with: f64) -> Result<Local> {
    let team = ArrayTeam::begin("isnan")?;
    let replace = |mut part: Local| {
        let places = octave!("find", octave!("isnan", &part)?)?;
        if places.count() > 0 {
            part.set(&[places], &with.into())?;
        }
        Ok(part)
    };
    team.map(&team.array(array)?, replace)?.into_value()
}

/// How many elements are not NaN.
fn count(array: &Local, along: &[Local]) -> Result<Local> {
    let missing = run("full", &run("isnan", array, &[])?, &[])?;
    run("sum", &run("not", &missing, &[])?, along)
}

fn mean(array: &Local, along: &[Local]) -> Result<Local> {
    run("rdivide", &run("sum", &replace_nan(array, 0.0)?, along)?, &[count(array, along)?])
}

fn variance(function: &str, array: &Local, rest: &[Local]) -> Result<Local> {
    let (weight, along) = rest.split_at(rest.len().min(1));
    let lost = match weight.first().map(Local::numbers).transpose()?.as_deref() {
        None | Some([] | [0.0]) => 1usize,
        Some([1.0]) => 0,
        _ => return unsupported_arguments(function),
    };
    let array = run("full", array, &[])?;
    let deviations = run("minus", &array, &[mean(&array, along)?])?;
    let zero = octave!("zeros", 1usize, &*array.facts().class)?;
    let deviations = run("merge", &run("isnan", &array, &[])?, &[zero, deviations])?;
    // One element has the variance 0, and none has 0 / 0.
    let count = count(&array, along)?;
    let at_least = run("min", &count, &[1usize.into()])?;
    let divisor = run("max", &run("minus", &count, &[lost.into()])?, &[at_least])?;
    let variance = run("rdivide", &run("sumsq", &deviations, along)?, &[divisor])?;
    if function == "std" { run("sqrt", &variance, &[]) } else { Ok(variance) }
}

/// Octave's `min` and `max` of a sparse row give NaN if the row begins with one.
fn sparse_extreme(
    function: &str,
    array: &Local,
    rest: &[Local],
    outputs: usize,
) -> Result<Vec<Local>> {
    if array.facts().is_complex {
        return unsupported_arguments(function);
    }
    let never_chosen = if function == "min" { f64::INFINITY } else { f64::NEG_INFINITY };
    let arguments = [&[replace_nan(array, never_chosen)?], rest].concat();
    let mut results = run_own_share(function, &arguments, outputs)?;
    let count = count(array, rest.get(1..).unwrap_or_default())?;
    // 0 / 0 restores the NaN of a line that has nothing else.
    let factor = run("rdivide", &count, std::slice::from_ref(&count))?;
    if let Some(extremes) = results.first_mut() {
        *extremes = run("times", extremes, &[factor])?;
    }
    Ok(results)
}

pub fn run_with_flag(function: &str, arguments: &[Local], outputs: usize) -> Result<Vec<Local>> {
    let plain: Vec<_> = arguments.iter().filter(|it| !is_flag(it)).cloned().collect();
    let [array, rest @ ..] = &plain[..] else { return unsupported_arguments(function) };
    let is_float = ["double", "single"].contains(&&*array.facts().class);
    let result = match (function, arguments.iter().any(omits)) {
        ("min" | "max", false) => return unsupported_arguments(function),
        ("min" | "max", true)
            if is_float && array.facts().is_sparse && array.count() > 0 && rest.len() != 1 =>
        {
            return sparse_extreme(function, array, rest, outputs);
        }
        // Octave's `min` and `max` omit NaN, and its other functions include it.
        ("min" | "max", true) | (_, false) => return run_own_share(function, &plain, outputs),
        _ if !is_float || array.count() == 0 => return run_own_share(function, &plain, outputs),
        _ if outputs > 1 => return unsupported_arguments(function),
        ("mean", _) => mean(array, rest)?,
        ("var" | "std", _) => variance(function, array, rest)?,
        _ => run(function, &replace_nan(array, function.ends_with("prod").into())?, rest)?,
    };
    Ok(vec![result])
}
