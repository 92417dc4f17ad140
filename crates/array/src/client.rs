//! Dispatches each call: to the workers, to this worker's share of the work, or to Octave's own
//! function.

use parhive_core::{ErrorId, Result, fail, units};

use crate::array::check_class;
use crate::codistributor;
use crate::layout::{Codistributor, Layout, format_dims};
use crate::local::{Form, Local, concatenate, engine, first, octave};
use crate::subscript::{slab, take, to_subscripts};
use crate::table::{self, FamilyKind};
use crate::team::ArrayTeam;
use crate::{indexing, missing, unsupported, unsupported_arguments};

/// A larger array's values are not displayed.
const MAX_SHOWN_ELEMENTS: usize = 400;

fn has(arguments: &[Local], form: Form) -> bool {
    arguments.iter().any(|value| value.facts().form == form)
}

/// The value as an ordinary one. `None` for a distributed array of more than one element.
fn as_ordinary(value: &Local) -> Option<Local> {
    if value.facts().is_partitioned() { engine().unwrap(value).2 } else { Some(value.clone()) }
}

fn entry(composite: &Local, rank: usize) -> Result<Local> {
    first(engine().items(&composite.at(&[(rank + 1).into()])?)?)
}

/// Gathers an array on the client. It takes one part at a time, so it needs little more memory than
/// the result.
fn collect(array: &Local) -> Result<Local> {
    if let Some(whole) = as_ordinary(array) {
        return Ok(whole);
    }
    let (facts, layout) = (array.facts(), engine().unwrap(array).1);
    let parts = first(engine().on_workers("getLocalPart", std::slice::from_ref(array), 1)?)?;
    let mut ranks = (0..layout.workers()).filter(|&rank| !layout.range_of(rank).is_empty());
    let all = match facts.is_sparse {
        true => concatenate(
            layout.axis,
            ranks.map(|rank| entry(&parts, rank)).collect::<Result<Vec<_>>>()?,
        )?,
        false => {
            let mut all = Local::blank(&facts.dims, &facts.class, false)?;
            let index = |rank| {
                to_subscripts(&slab(&layout.dims, layout.axis, layout.range_of(rank)), &layout.dims)
            };
            ranks.try_for_each(|rank| all.set(&index(rank), &entry(&parts, rank)?)).map(|()| all)?
        }
    };
    all.complex_if(facts.is_complex)
}

/// `distributed (value[, dimension])`, of an ordinary array or of a Composite of its parts.
fn scatter(arguments: &[Local]) -> Result<Vec<Local>> {
    let ([value] | [value, _]) = arguments else { return unsupported_arguments("distributed") };
    let (facts, along) = (value.facts(), arguments.get(1).map(Local::axis).transpose()?);
    let requested = || octave!("codistributor1d", along.map_or(0, |axis| axis + 1));
    if facts.is_partitioned() {
        return if along.is_some() {
            dispatch("redistribute", arguments, 1)
        } else {
            Ok(vec![value.clone()])
        };
    } else if facts.class == "Composite" {
        let requested = if along.is_some() { requested()? } else { octave!("codistributor1d", 1)? };
        return engine().on_workers("codistributed.build", &[value.clone(), requested], 1);
    }
    check_class(&facts.class)?;
    let Some(mut parts) = engine().find_workers()? else {
        return dispatch("codistributed", &[value.clone(), requested()?], 1);
    };
    if facts.form == Form::Range {
        return engine().on_workers("codistributed", &[value.clone(), requested()?], 1);
    }
    let layout = Codistributor { axis: along, ..Codistributor::default() }
        .lay_out(&facts.dims, parts.count())?;
    for rank in 0..layout.workers() {
        let part = take(value, &slab(&layout.dims, layout.axis, layout.range_of(rank)))?
            .complex_if(facts.is_complex)?;
        parts.set(&[(rank + 1).into()], &engine().cell(&[part]))?;
    }
    let requested = octave!(
        "codistributor1d",
        layout.axis + 1,
        Local::row(layout.partition())?,
        Local::row(facts.dims)?
    )?;
    engine().on_workers("codistributed.build", &[parts, requested], 1)
}

fn local_part(array: &Local) -> Result<Local> {
    match array.facts().form {
        Form::Codistributed => Ok(engine().unwrap(array).0),
        Form::Distributed => fail!(
            ErrorId::DistributedOnClient,
            "the client has no part of a distributed array. Use getLocalPart inside spmd, or gather."
        ),
        _ => fail!(ErrorId::Usage, "getLocalPart takes a codistributed array."),
    }
}

/// This worker's share of an operation that all of its block's workers have begun.
pub(crate) fn run_own_share(
    function: &str,
    arguments: &[Local],
    outputs: usize,
) -> Result<Vec<Local>> {
    if missing::has_flag(function, arguments) {
        return missing::run_with_flag(function, arguments, outputs);
    }
    let Some(family) = table::find(function) else { return Err(unsupported(function)) };
    let team = ArrayTeam::begin(function)?;
    let Some(small) = arguments
        .iter()
        .map(as_ordinary)
        .collect::<Option<Vec<_>>>()
        .filter(|_| family.kind == FamilyKind::Computes)
    else {
        return (family.run)(&team, function, arguments, outputs);
    };
    let results = engine().stock(function, &small, outputs)?.into_iter().take(outputs);
    let distribute = |value: Local| {
        if table::returns_ordinary(function) { Ok(value) } else { team.array(&value)?.into_value() }
    };
    results.map(distribute).collect()
}

/// The entry point of every operation on distributed arrays.
pub fn dispatch(function: &str, arguments: &[Local], outputs: usize) -> Result<Vec<Local>> {
    let (wanted, has_distributed) = (outputs.max(1), has(arguments, Form::Distributed));
    let family = table::find(function).map(|family| family.kind);
    let builds =
        |name: &str| table::find(name).is_some_and(|family| family.kind == FamilyKind::Builds);
    let one = |value: Result<Local>| value.map(|output| vec![output]);
    match (function, arguments) {
        ("distributed", _) => scatter(arguments),
        ("gather", _) if has_distributed && wanted == arguments.len() => {
            arguments.iter().map(collect).collect()
        }
        ("gather", _) if wanted == arguments.len() && !has(arguments, Form::Codistributed) => {
            Ok(arguments.into())
        }
        ("gather", [_, ..]) if !has_distributed && wanted <= arguments.len() => {
            codistributor::gather(&ArrayTeam::begin(function)?, function, arguments, wanted)
        }
        ("gather", [_, ..]) if wanted < arguments.len() => {
            arguments.iter().take(wanted).map(collect).collect()
        }
        ("gather", _) => {
            fail!(ErrorId::Usage, "gather returns one output for each input. See 'help gather'.")
        }
        ("getLocalPart", [array]) => one(local_part(array)),
        ("getCodistributor", [array]) if array.facts().is_partitioned() => {
            one(codistributor::of_array(array))
        }
        ("classUnderlying", [array]) => Ok(vec![array.facts().class.as_str().into()]),
        ("iscell" | "ischar", [array]) => {
            one(octave!("logical", usize::from(array.facts().class == function[2..])))
        }
        ("globalIndices", _) => codistributor::global_indices(arguments, outputs),
        ("drange", _) => one(codistributor::drange(arguments)),
        ("getLocalPart" | "getCodistributor" | "classUnderlying", _) => {
            fail!(ErrorId::Usage, "{function} takes one distributed array. See 'help {function}'.")
        }
        ("indexing", [array, rest @ ..]) if !has_distributed && engine().is_in_drange() => {
            one(indexing::read_own(array, rest))
        }
        ("assignment", [array, given, rest @ ..])
            if !has_distributed && engine().is_in_drange() =>
        {
            indexing::assign_own(array, given, rest).map(|()| vec![array.clone()])
        }
        ("settle", [array]) => {
            let team = ArrayTeam::begin("the end of a drange loop")?;
            team.array(array)
                .and_then(|array| team.finish(array.part, array.layout))?
                .into_outputs()
        }
        _ if let Some(name) = function.strip_prefix("distributed.").filter(|name| builds(name)) => {
            match engine().find_workers()? {
                Some(_) => engine().on_workers(&format!("co{function}"), arguments, wanted),
                None => run_own_share(name, arguments, wanted),
            }
        }
        _ if let Some(name) =
            function.strip_prefix("codistributed.").filter(|name| builds(name)) =>
        {
            run_own_share(name, arguments, wanted)
        }
        // As in `for k = 1:n`, `zeros (n, 1)` or `fprintf`, where n is the sum of a distributed array.
        _ if let Some(small) = ordinary_arguments(function, family, arguments)? => {
            engine().stock(function, &small, outputs)
        }
        _ if family.is_none() => Err(unsupported(function)),
        _ if has_distributed => engine().on_workers(function, arguments, wanted),
        _ => run_own_share(function, arguments, wanted),
    }
}

/// Returns ordinary arguments if Octave's own function should take this call, which needs every
/// distributed argument to have at most one element.
fn ordinary_arguments(
    function: &str,
    family: Option<FamilyKind>,
    arguments: &[Local],
) -> Result<Option<Vec<Local>>> {
    let mut rest = arguments.to_vec();
    let is_asked = Codistributor::take_from(&mut rest)?.is_some()
        || rest.len() < arguments.len()
        || rest.iter().any(|value| value.is("like"));
    let is_ordinary = match family {
        None => !function.contains('.'),
        Some(FamilyKind::Builds) => {
            !is_asked
                && rest.iter().any(|value| value.facts().is_partitioned())
                && (function, rest.len()) != ("sparse", 1)
        }
        Some(FamilyKind::Computes) => engine().is_in_drange(),
        _ => function == "mtimes" && engine().is_in_drange(),
    };
    Ok(arguments.iter().map(as_ordinary).collect::<Option<_>>().filter(|_| is_ordinary))
}

/// Returns a heading for the array's display, and the values to show below it. A worker needs no
/// other worker for this.
pub fn describe(array: &Local) -> Result<(String, Option<Local>)> {
    let (facts, (part, layout, whole)): (_, (_, Layout, _)) =
        (array.facts(), engine().unwrap(array));
    let kind = [(facts.is_sparse, "sparse "), (facts.is_complex, "complex ")]
        .map(|(is, word)| if is { word } else { "" })
        .concat();
    let (size, workers) = (format_dims(&facts.dims), units::count(layout.workers(), "worker"));
    let line = format!(
        "{size} {kind}{}, cut along dimension {} among {workers}",
        facts.class,
        layout.axis + 1
    );
    Ok(match facts.form {
        _ if whole.is_some() => (String::new(), whole),
        Form::Distributed => (
            format!("distributed {line}"),
            (facts.count() <= MAX_SHOWN_ELEMENTS).then(|| collect(array)).transpose()?,
        ),
        _ => {
            let own = layout
                .range_of((parhive_spmd::Team::current().rank as usize).min(layout.workers() - 1));
            (
                format!("codistributed {line}; this one has {}:{}", own.start + 1, own.end),
                Some(part).filter(|part| part.count() <= MAX_SHOWN_ELEMENTS),
            )
        }
    })
}
