//! New sparse matrices.

use parhive_core::{ErrorId, Result, fail};

use crate::array::{Array, Operand, nonconformant};
use crate::layout::{Codistributor, Layout};
use crate::local::{Local, call, concatenate, engine, octave, read_sizes};
use crate::subscript::Indices;
use crate::team::ArrayTeam;
use crate::unsupported_arguments;

fn lay_out(team: &ArrayTeam, requested: Option<Codistributor>, dims: &[usize]) -> Result<Layout> {
    let layout = requested.unwrap_or_default().lay_out(dims, team.size)?;
    if layout.dims.len() > 2 {
        unsupported_arguments("a sparse array of more than two dimensions,")
    } else {
        Ok(layout)
    }
}

/// Each worker sends its range of the triplets to the workers that will hold them.
fn from_triplets(
    team: &ArrayTeam,
    triplets: [&Local; 3],
    rest: &[Local],
    requested: Option<Codistributor>,
) -> Result<Array> {
    let count =
        triplets.iter().map(|triplet| triplet.count()).find(|&length| length != 1).unwrap_or(1);
    let (listed, mut own) = (Layout::even(&[count, 1], 0, team.size), Vec::new());
    for given in triplets {
        let column = match team.operand(given)? {
            _ if ![1, count].contains(&given.count()) => {
                return Err(nonconformant("sparse", &[count, 1], &given.dims()));
            }
            it if given.count() == 1 => {
                octave!("repmat", it.whole().unwrap_or(given), listed.range_of(team.rank).len(), 1)?
            }
            Operand::Ordinary(it) => it.at(&[listed.range_of(team.rank).into()])?,
            Operand::Partitioned(it) => team.redistribute(team.flatten(it)?, listed.clone())?.part,
        };
        own.push(octave!("full", column)?.as_column()?);
    }
    let indices = [
        Indices::of(&octave!("double", &own[0])?, 0)?,
        Indices::of(&octave!("double", &own[1])?, 0)?,
    ];
    let reaches = team.all_gather(&indices.each_ref().map(Indices::reach))?;
    let least = [0, 1].map(|axis| reaches.iter().map(|reach| reach[axis]).max().unwrap_or(0));
    let (words, numbers): (Vec<_>, Vec<_>) =
        rest.iter().cloned().partition(|value| value.text().is_some());
    let dims = if numbers.len() >= 2 { read_sizes(&numbers[..2])? } else { least.into() };
    if dims[0] < least[0] || dims[1] < least[1] {
        fail!(
            ErrorId::InvalidValue,
            "sparse: a matrix of {}x{} has no element ({}, {}).",
            dims[0],
            dims[1],
            least[0],
            least[1]
        );
    }
    let layout = lay_out(team, requested, &dims)?;
    let got = team.all_to_all(|to| {
        let (positions, inside) = indices[layout.axis].within(layout.range_of(to));
        let mut theirs = own
            .iter()
            .map(|value| value.at(&[positions.to_local()])?.as_column())
            .collect::<Result<Vec<_>>>()?;
        theirs[layout.axis] = octave!("full", inside.to_local())?.as_column()?;
        Ok(engine().cell(&theirs))
    })?;
    let got = got.iter().map(|cell| engine().items(cell)).collect::<Result<Vec<_>>>()?;
    let joined = (0..3)
        .map(|which| concatenate(0, got.iter().map(|triplet| triplet[which].clone())))
        .collect::<Result<Vec<_>>>()?;
    let own_sizes = layout.part_dims(team.rank).into_iter().map(Local::from).collect();
    team.finish(call("sparse", &[joined, own_sizes, words].concat())?, layout)
}

/// `spdiags (columns, offsets, m, n)`. Row j of `columns` goes into the matrix's column j.
fn from_diagonals(
    team: &ArrayTeam,
    diagonals: &Local,
    offsets: &[f64],
    dims: &[usize],
    requested: Option<Codistributor>,
) -> Result<Array> {
    if dims[0] != dims[1] || diagonals.dims() != [dims[1], offsets.len()] {
        return Err(crate::unsupported(
            "spdiags, other than for a square matrix from a column for each diagonal,",
        ));
    }
    let layout = Layout::even(dims, 1, team.size);
    let (own, range) = (
        team.part_under(
            &team.operand(diagonals)?,
            &Layout::new(&diagonals.dims(), 0, &layout.partition()),
        )?,
        layout.range_of(team.rank),
    );
    let mut part = Local::blank(&layout.part_dims(team.rank), "double", true)?;
    for (which, &offset) in offsets.iter().enumerate() {
        let [above, below] = [offset, -offset].map(|shift| (shift.max(0.0) as usize).min(dims[0]));
        let (positions, columns) = Indices::from(above..dims[0] - below).within(range.clone());
        let (rows, values) = (
            Indices::from(below..dims[0]).pick(&positions),
            own.at(&[columns.to_local(), (which + 1).into()])?,
        );
        part = octave!(
            "plus",
            part,
            octave!(
                "sparse",
                rows.to_local(),
                columns.to_local(),
                octave!("full", values)?,
                dims[0],
                range.len()
            )?
        )?;
    }
    team.redistribute(team.finish(part, layout)?, lay_out(team, requested, dims)?)
}

pub fn build(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    requested: Option<Codistributor>,
) -> Result<Array> {
    match (function, arguments) {
        ("sparse", [dense]) => {
            let array = team
                .map(&team.matrix(function, team.array(dense)?)?, |part| octave!("sparse", part))?;
            if requested.is_some() {
                team.redistribute(array, lay_out(team, requested, &dense.dims())?)
            } else {
                Ok(array)
            }
        }
        ("sparse", [_, _]) | ("spalloc", [_, _] | [_, _, _]) => {
            let layout = lay_out(team, requested, &read_sizes(&arguments[..2])?)?;
            team.finish(Local::blank(&layout.part_dims(team.rank), "double", true)?, layout)
        }
        ("sparse", [rows, columns, values, rest @ ..]) => {
            from_triplets(team, [rows, columns, values], rest, requested)
        }
        ("sprand" | "sprandn", [_, _, density]) => {
            let layout = lay_out(team, requested, &read_sizes(&arguments[..2])?)?;
            let dims = layout.part_dims(team.rank);
            team.finish(
                if dims.contains(&0) {
                    Local::blank(&dims, "double", true)?
                } else {
                    octave!(function, dims[0], dims[1], density)?
                },
                layout,
            )
        }
        ("spdiags", [diagonals, offsets, _, _]) => from_diagonals(
            team,
            diagonals,
            &offsets.numbers()?,
            &read_sizes(&arguments[2..])?,
            requested,
        ),
        _ => unsupported_arguments(function),
    }
}
