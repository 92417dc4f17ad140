//! New sparse matrices.

use parhive_core::{ErrorId, Result, fail};

use crate::array::{Array, Operand, nonconformant};
use crate::building::sizes;
use crate::codistributor::Codistributor;
use crate::layout::Layout;
use crate::local::{Local, call, concatenate, engine, octave};
use crate::misuse;
use crate::subscript::Places;
use crate::team::Team;

type Wish = Option<Codistributor>;

fn lay_out(team: &Team, wish: Wish, dims: &[usize]) -> Result<Layout> {
    let layout = wish.unwrap_or_default().lay_out(dims, team.size)?;
    if layout.dims.len() > 2 {
        misuse("a sparse array of more than two dimensions,")
    } else {
        Ok(layout)
    }
}

/// Each worker sends its stretch of the triplets to the workers that will hold them.
fn from_triplets(team: &Team, triplets: [&Local; 3], rest: &[Local], wish: Wish) -> Result<Array> {
    let count = triplets.iter().map(|it| it.count()).find(|&it| it != 1).unwrap_or(1);
    let (listed, mut own) = (Layout::even(&[count, 1], 0, team.size), Vec::new());
    for given in triplets {
        let column = match team.operand(given)? {
            _ if ![1, count].contains(&given.count()) => {
                return Err(nonconformant("sparse", &[count, 1], &given.dims()));
            }
            it if given.count() == 1 => {
                octave!("repmat", it.whole().unwrap_or(given), listed.stretch(team.rank).len(), 1)?
            }
            Operand::Ordinary(it) => it.at(&[listed.stretch(team.rank).into()])?,
            Operand::Spread(it) => team.redistribute(team.flatten(it)?, listed.clone())?.part,
        };
        own.push(octave!("full", column)?.as_column()?);
    }
    let places = [
        Places::of(&octave!("double", &own[0])?, 0)?,
        Places::of(&octave!("double", &own[1])?, 0)?,
    ];
    let reaches = team.tell(&places.each_ref().map(Places::reach))?;
    let least = [0, 1].map(|axis| reaches.iter().map(|it| it[axis]).max().unwrap_or(0));
    let (words, numbers): (Vec<_>, Vec<_>) =
        rest.iter().cloned().partition(|it| it.text().is_some());
    let dims = if numbers.len() >= 2 { sizes(&numbers[..2])? } else { least.into() };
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
    let layout = lay_out(team, wish, &dims)?;
    let got = team.swap(|to| {
        let (positions, inside) = places[layout.axis].within(layout.stretch(to));
        let mut theirs = own
            .iter()
            .map(|it| it.at(&[positions.to_local()])?.as_column())
            .collect::<Result<Vec<_>>>()?;
        theirs[layout.axis] = octave!("full", inside.to_local())?.as_column()?;
        Ok(engine().cell(&theirs))
    })?;
    let got = got.iter().map(|it| engine().items(it)).collect::<Result<Vec<_>>>()?;
    let joined = (0..3)
        .map(|which| concatenate(0, got.iter().map(|it| it[which].clone())))
        .collect::<Result<Vec<_>>>()?;
    let own_sizes = layout.part_dims(team.rank).into_iter().map(Local::from).collect();
    team.finish(call("sparse", &[joined, own_sizes, words].concat())?, layout)
}

/// `spdiags (columns, offsets, m, n)`. An element of a diagonal goes by its column.
fn from_diagonals(
    team: &Team,
    diagonals: &Local,
    offsets: &[f64],
    dims: &[usize],
    wish: Wish,
) -> Result<Array> {
    if dims[0] != dims[1] || diagonals.dims() != [dims[1], offsets.len()] {
        return Err(crate::unsupported(
            "spdiags, other than for a square matrix from a column for each diagonal,",
        ));
    }
    let layout = Layout::even(dims, 1, team.size);
    let (own, stretch) = (
        team.part_under(
            &team.operand(diagonals)?,
            &Layout::new(&diagonals.dims(), 0, &layout.partition()),
        )?,
        layout.stretch(team.rank),
    );
    let mut part = Local::blank(&layout.part_dims(team.rank), "double", true)?;
    for (which, &offset) in offsets.iter().enumerate() {
        let [above, below] = [offset, -offset].map(|it| (it.max(0.0) as usize).min(dims[0]));
        let (positions, columns) = Places::from(above..dims[0] - below).within(stretch.clone());
        let (rows, values) = (
            Places::from(below..dims[0]).pick(&positions),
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
                stretch.len()
            )?
        )?;
    }
    team.redistribute(team.finish(part, layout)?, lay_out(team, wish, dims)?)
}

pub fn build(team: &Team, function: &str, arguments: &[Local], wish: Wish) -> Result<Array> {
    match (function, arguments) {
        ("sparse", [dense]) => {
            let array = team
                .map(&team.matrix(function, team.array(dense)?)?, |part| octave!("sparse", part))?;
            if wish.is_some() {
                team.redistribute(array, lay_out(team, wish, &dense.dims())?)
            } else {
                Ok(array)
            }
        }
        ("sparse", [_, _]) | ("spalloc", [_, _] | [_, _, _]) => {
            let layout = lay_out(team, wish, &sizes(&arguments[..2])?)?;
            team.finish(Local::blank(&layout.part_dims(team.rank), "double", true)?, layout)
        }
        ("sparse", [rows, columns, values, rest @ ..]) => {
            from_triplets(team, [rows, columns, values], rest, wish)
        }
        ("sprand" | "sprandn", [_, _, density]) => {
            let layout = lay_out(team, wish, &sizes(&arguments[..2])?)?;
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
        ("spdiags", [diagonals, offsets, _, _]) => {
            from_diagonals(team, diagonals, &offsets.numbers()?, &sizes(&arguments[2..])?, wish)
        }
        _ => misuse(function),
    }
}
