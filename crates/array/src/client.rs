//! Where a call goes: to the workers, to this worker's share of the work, or to Octave's own function.

use parhive_core::{ErrorId, Result, fail, units};

use crate::array::check_class;
use crate::codistributor::{self, Codistributor};
use crate::layout::{Layout, spell};
use crate::local::{Form, Local, concatenate, engine, first, octave};
use crate::subscript::{slab, spell as subscripts, take};
use crate::table::{self, Kind};
use crate::team::Team;
use crate::{indexing, misuse, unsupported};

/// A larger array's values are not displayed.
const MOST_SHOWN: usize = 400;

fn has(arguments: &[Local], form: Form) -> bool {
    arguments.iter().any(|it| it.facts().form == form)
}

/// An array of at most one element as an ordinary one, and any other value as it is.
fn plain(value: &Local) -> Option<Local> {
    if value.facts().is_spread() { engine().unwrap(value).2 } else { Some(value.clone()) }
}

fn entry(composite: &Local, rank: usize) -> Result<Local> {
    first(engine().items(&composite.at(&[(rank + 1).into()])?)?)
}

/// One part at a time, so that the client needs little more than the result.
fn collect(array: &Local) -> Result<Local> {
    if let Some(whole) = plain(array) {
        return Ok(whole);
    }
    let (facts, layout) = (array.facts(), engine().unwrap(array).1);
    let parts = first(engine().on_workers("getLocalPart", std::slice::from_ref(array), 1)?)?;
    let mut ranks = (0..layout.workers()).filter(|&rank| !layout.stretch(rank).is_empty());
    let all = match facts.is_sparse {
        true => concatenate(
            layout.axis,
            ranks.map(|rank| entry(&parts, rank)).collect::<Result<Vec<_>>>()?,
        )?,
        false => {
            let mut all = Local::blank(&facts.dims, &facts.class, false)?;
            let place = |rank| {
                subscripts(&slab(&layout.dims, layout.axis, layout.stretch(rank)), &layout.dims)
            };
            ranks.try_for_each(|rank| all.set(&place(rank), &entry(&parts, rank)?)).map(|()| all)?
        }
    };
    all.complex_if(facts.is_complex)
}

/// `distributed (value[, dimension])`, of an ordinary array or of a Composite of its parts.
fn scatter(arguments: &[Local]) -> Result<Vec<Local>> {
    let ([value] | [value, _]) = arguments else { return misuse("distributed") };
    let (facts, along) = (value.facts(), arguments.get(1).map(Local::axis).transpose()?);
    let wish = || octave!("codistributor1d", along.map_or(0, |axis| axis + 1));
    if facts.is_spread() {
        return if along.is_some() {
            dispatch("redistribute", arguments, 1)
        } else {
            Ok(vec![value.clone()])
        };
    } else if facts.class == "Composite" {
        let wish = if along.is_some() { wish()? } else { octave!("codistributor1d", 1)? };
        return engine().on_workers("codistributed.build", &[value.clone(), wish], 1);
    }
    check_class(&facts.class)?;
    let Some(mut parts) = engine().crew()? else {
        return dispatch("codistributed", &[value.clone(), wish()?], 1);
    };
    if facts.form == Form::Range {
        return engine().on_workers("codistributed", &[value.clone(), wish()?], 1);
    }
    let layout = Codistributor { axis: along, ..Codistributor::default() }
        .lay_out(&facts.dims, parts.count())?;
    for rank in 0..layout.workers() {
        let part = take(value, &slab(&layout.dims, layout.axis, layout.stretch(rank)))?
            .complex_if(facts.is_complex)?;
        parts.set(&[(rank + 1).into()], &engine().cell(&[part]))?;
    }
    let wish = octave!(
        "codistributor1d",
        layout.axis + 1,
        Local::row(layout.partition())?,
        Local::row(facts.dims)?
    )?;
    engine().on_workers("codistributed.build", &[parts, wish], 1)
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
fn take_part(function: &str, arguments: &[Local], outputs: usize) -> Result<Vec<Local>> {
    let Some(family) = table::find(function) else { return Err(unsupported(function)) };
    let team = Team::begin(function)?;
    let Some(small) = arguments
        .iter()
        .map(plain)
        .collect::<Option<Vec<_>>>()
        .filter(|_| family.kind == Kind::Computes)
    else {
        return (family.run)(&team, function, arguments, outputs);
    };
    let results = engine().stock(function, &small, outputs)?.into_iter().take(outputs);
    let spread = |it: Local| {
        if table::answers_all(function) { Ok(it) } else { team.array(&it)?.into_value() }
    };
    results.map(spread).collect()
}

pub fn dispatch(function: &str, arguments: &[Local], outputs: usize) -> Result<Vec<Local>> {
    let (wanted, is_afar) = (outputs.max(1), has(arguments, Form::Distributed));
    let family = table::find(function).map(|it| it.kind);
    let builds = |name: &str| table::find(name).is_some_and(|it| it.kind == Kind::Builds);
    let one = |value: Result<Local>| value.map(|it| vec![it]);
    match (function, arguments) {
        ("distributed", _) => scatter(arguments),
        ("gather", _) if is_afar && wanted == arguments.len() => {
            arguments.iter().map(collect).collect()
        }
        ("gather", _) if wanted == arguments.len() && !has(arguments, Form::Codistributed) => {
            Ok(arguments.into())
        }
        ("gather", [_, ..]) if !is_afar && wanted <= arguments.len() => {
            codistributor::gather(&Team::begin(function)?, function, arguments, wanted)
        }
        ("gather", [_, ..]) if wanted < arguments.len() => {
            arguments.iter().take(wanted).map(collect).collect()
        }
        ("gather", _) => {
            fail!(ErrorId::Usage, "gather returns one output for each input. See 'help gather'.")
        }
        ("getLocalPart", [array]) => one(local_part(array)),
        ("getCodistributor", [array]) if array.facts().is_spread() => {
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
        ("indexing", [array, rest @ ..]) if !is_afar && engine().is_in_drange() => {
            one(indexing::read_own(array, rest))
        }
        ("assignment", [array, given, rest @ ..]) if !is_afar && engine().is_in_drange() => {
            indexing::assign_own(array, given, rest).map(|()| vec![array.clone()])
        }
        ("settle", [array]) => {
            let team = Team::begin("the end of a drange loop")?;
            team.array(array).and_then(|it| team.finish(it.part, it.layout))?.into_outputs()
        }
        _ if let Some(name) = function.strip_prefix("distributed.").filter(|it| builds(it)) => {
            match engine().crew()? {
                Some(_) => engine().on_workers(&format!("co{function}"), arguments, wanted),
                None => take_part(name, arguments, wanted),
            }
        }
        _ if let Some(name) = function.strip_prefix("codistributed.").filter(|it| builds(it)) => {
            take_part(name, arguments, wanted)
        }
        // As in `for k = 1:n`, `zeros (n, 1)` or `fprintf`, where n is the sum of a distributed array.
        _ if let Some(small) = stand_ins(function, family, arguments)? => {
            engine().stock(function, &small, outputs)
        }
        _ if family.is_none() => Err(unsupported(function)),
        _ if is_afar => engine().on_workers(function, arguments, wanted),
        _ => take_part(function, arguments, wanted),
    }
}

/// Ordinary arguments for Octave's own function, if the distributed ones are single numbers that it may have.
fn stand_ins(
    function: &str,
    family: Option<Kind>,
    arguments: &[Local],
) -> Result<Option<Vec<Local>>> {
    let mut rest = arguments.to_vec();
    let is_asked = Codistributor::among(&mut rest)?.is_some()
        || rest.len() < arguments.len()
        || rest.iter().any(|it| it.is("like"));
    let is_ordinary = match family {
        None => !function.contains('.'),
        Some(Kind::Builds) => {
            !is_asked
                && rest.iter().any(|it| it.facts().is_spread())
                && (function, rest.len()) != ("sparse", 1)
        }
        Some(Kind::Computes) => engine().is_in_drange(),
        _ => function == "mtimes" && engine().is_in_drange(),
    };
    Ok(arguments.iter().map(plain).collect::<Option<_>>().filter(|_| is_ordinary))
}

/// A line about the array, and the values to show below it. It needs no other worker.
pub fn describe(array: &Local) -> Result<(String, Option<Local>)> {
    let (facts, (part, layout, whole)): (_, (_, Layout, _)) =
        (array.facts(), engine().unwrap(array));
    let kind = [(facts.is_sparse, "sparse "), (facts.is_complex, "complex ")]
        .map(|(is, word)| if is { word } else { "" })
        .concat();
    let (size, workers) = (spell(&facts.dims), units::count(layout.workers(), "worker"));
    let line = format!(
        "{size} {kind}{}, cut along dimension {} among {workers}",
        facts.class,
        layout.axis + 1
    );
    Ok(match facts.form {
        _ if whole.is_some() => (String::new(), whole),
        Form::Distributed => (
            format!("distributed {line}"),
            (facts.count() <= MOST_SHOWN).then(|| collect(array)).transpose()?,
        ),
        _ => {
            let own = layout
                .stretch((parhive_spmd::Team::current().rank as usize).min(layout.workers() - 1));
            (
                format!("codistributed {line}; this one has {}:{}", own.start + 1, own.end),
                Some(part).filter(|it| it.count() <= MOST_SHOWN),
            )
        }
    })
}
