//! Functions that only rearrange elements.

use parhive_core::{Error, ErrorId, Result, fail};

use crate::array::{Array, Operand, nonconformant};
use crate::elementwise::values;
use crate::layout::{
    Layout, as_length, check_size, default_axis, extent, first_long_axis, format_dims, is_vector,
    padded, total_of, trimmed, with_extent,
};
use crate::local::{Facts, Local, concatenate, engine, octave};
use crate::moving::{PIECE_ELEMENTS, eighths};
use crate::subscript::{self, Indices, slab};
use crate::team::ArrayTeam;
use crate::unsupported_arguments;

fn require_matrix(function: &str, array: &Array) -> Result<[usize; 2]> {
    array.dims().try_into().map_err(|_| {
        Error::new(
            ErrorId::InvalidValue,
            format!("{function} is not defined for an array of more than two dimensions."),
        )
    })
}

impl ArrayTeam {
    /// No element moves: the array is then cut along its other dimension.
    pub fn transpose(&self, function: &str, array: &Array) -> Result<Array> {
        let ([rows, columns], old) = (require_matrix(function, array)?, &array.layout);
        let layout = Layout::new(
            &[columns, rows],
            if old.axis < 2 { 1 - old.axis } else { old.axis },
            &old.partition(),
        );
        let turned = if array.part.count() == 0 {
            array.blank(&[0, 0])?
        } else {
            octave!(function, &array.part)?
        };
        self.finish(turned, layout)
    }

    /// Checks that the array is a matrix, and has it cut along its rows or columns.
    pub fn matrix(&self, function: &str, array: Array) -> Result<Array> {
        let axis = default_axis(&require_matrix(function, &array)?);
        if array.layout.axis < 2 { Ok(array) } else { self.cut_along(array, axis) }
    }

    /// Returns linear indices for one output, or else rows, columns and values.
    pub fn find(&self, array: Array, outputs: usize) -> Result<Vec<Array>> {
        let (dims, axis) = (array.dims(), default_axis(&array.dims()));
        let array = self.cut_along(array, axis)?;
        let before = self.range_of(&array).start * array.layout.stride();
        let offsets = match (outputs, axis) {
            (1, _) | (_, 0) => [before, 0, 0],
            _ => [0, before / dims[0].max(1), 0],
        };
        let found =
            engine().stock("find", &[array.part], outputs)?.into_iter().take(outputs).zip(offsets);
        let shifted = |(output, (it, offset)): (usize, (Local, usize))| {
            let column = if offset > 0 { octave!("plus", it, offset)? } else { it }.as_column()?;
            let all = self.join(column, 0, Some(&[0, 1]))?;
            let count = all.layout.count();
            let follows_source = is_vector(&dims) && (dims.len() == 2 || output == 2);
            let shape =
                if follows_source { with_extent(&dims, axis, count) } else { vec![count, 1] };
            self.reshape(all, self.default_layout(&shape))
        };
        found.enumerate().map(shifted).collect()
    }

    /// This worker's part of the operands, joined along `axis` into an array of the `expected`
    /// class.
    fn side_by_side(
        &self,
        operands: &[Operand],
        axis: usize,
        layout: &Layout,
        expected: &Facts,
    ) -> Result<Local> {
        let dims = padded(&layout.part_dims(self.rank), axis + 1);
        let in_steps = layout.count() > PIECE_ELEMENTS && !expected.is_sparse;
        let mut part = Local::blank(
            if in_steps { &dims } else { &[0, 0] },
            &expected.class,
            expected.is_sparse,
        )?;
        let (mut start, mut filled, mut pieces) = (0, 0, Vec::new());
        for operand in operands {
            let (own, offset) =
                (padded(&operand.dims(), dims.len()), if layout.axis == axis { start } else { 0 });
            let span = Indices::from(offset..offset + own[layout.axis]);
            let wanted = |rank| slab(&own, layout.axis, span.within(layout.range_of(rank)).0);
            start += own[axis];
            if !in_steps {
                pieces.push(self.block_of(operand, wanted)?);
                continue;
            }
            for step in 0..eighths(0).count() {
                let piece = self.block_of(operand, |rank| {
                    let mut block = wanted(rank);
                    block[axis] = block[axis]
                        .pick(&eighths(block[axis].len()).nth(step).unwrap_or((0..0).into()));
                    block
                })?;
                let length = extent(&piece.dims(), axis);
                if piece.count() > 0 {
                    let piece = if piece.facts().class == expected.class {
                        piece
                    } else {
                        octave!(&expected.class, piece)?
                    };
                    part.set(
                        &subscript::to_subscripts(
                            &slab(&dims, axis, filled..filled + length),
                            &dims,
                        ),
                        &piece,
                    )?;
                }
                filled += length;
            }
        }
        if in_steps { Ok(part) } else { concatenate(axis, [part].into_iter().chain(pieces)) }
    }

    fn diagonal_of(&self, matrix: Array, shift: f64) -> Result<Array> {
        let (matrix, [rows, columns]) =
            (self.cut_along(matrix.clone(), 1)?, require_matrix("diag", &matrix)?);
        let range = self.range_of(&matrix);
        let is_on_it = |column: &usize| (0.0..rows as f64).contains(&(*column as f64 - shift));
        let index =
            |column: usize| (column - range.start) * rows + (column as f64 - shift) as usize;
        let own = matrix.part.at(&[range
            .clone()
            .filter(is_on_it)
            .map(index)
            .collect::<Indices>()
            .to_local()])?;
        let all = self.join(own.as_column()?, 0, Some(&[columns, 1]))?;
        let layout = self.default_layout(&all.dims());
        self.redistribute(all, layout)
    }

    fn diagonal_matrix(&self, vector: Array, shift: f64) -> Result<Array> {
        let (above, below) = (as_length(shift as u64)?, as_length(-shift as u64)?);
        let vector = self.flatten(vector)?;
        let (length, size) = (vector.layout.count(), vector.layout.count() + above + below);
        check_size(&[size, size])?;
        let layout = Layout::even(&[size, size], 1, self.size);
        let within = |rank| Indices::from(above..above + length).within(layout.range_of(rank));
        let (elements, (positions, columns)) =
            (self.fetch(&vector, |rank| vec![within(rank).0])?, within(self.rank));
        let rows = Indices::from(below..size).pick(&positions);
        let part = match vector.is_sparse() {
            true => octave!(
                "sparse",
                rows.to_local(),
                columns.to_local(),
                octave!("full", elements)?,
                size,
                layout.range_of(self.rank).len()
            )?,
            false => {
                let mut part = vector.blank(&layout.part_dims(self.rank))?;
                let indices: Indices = rows
                    .iter()
                    .zip(columns.iter())
                    .map(|(row, column)| column * size + row)
                    .collect();
                part.set(&[indices.to_local()], &elements).map(|()| part)?
            }
        };
        self.finish(part, layout)
    }
}

pub fn transpose(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let [array] = arguments else { return unsupported_arguments(function) };
    team.transpose(function, &team.array(array)?)?.into_outputs()
}

/// `permute` and `ipermute`. No element moves.
pub fn permute(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let [array, order] = arguments else { return unsupported_arguments(function) };
    let mut array = team.array(array)?;
    if array.layout.axis >= order.count() {
        array = team.cut_along(array.clone(), default_axis(&array.dims()))?;
    }
    // Octave checks the order here.
    octave!(function, Local::blank(&vec![0; array.dims().len()], "double", false)?, order)?;
    let mut sources: Vec<_> = order.sizes()?.into_iter().map(|it| it - 1).collect();
    if function == "ipermute" {
        sources = (0..sources.len())
            .filter_map(|axis| sources.iter().position(|&source| source == axis))
            .collect();
    }
    let dims: Vec<_> = sources.iter().map(|&axis| extent(&array.layout.dims, axis)).collect();
    let axis = sources.iter().position(|&source| source == array.layout.axis).unwrap_or_default();
    team.finish(
        octave!(function, &array.part, order)?,
        Layout::new(&dims, axis, &array.layout.partition()),
    )?
    .into_outputs()
}

/// `reshape`, `squeeze` and `vec`
pub fn reshape(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let [array, sizes @ ..] = arguments else { return unsupported_arguments(function) };
    let (array, dims) = (team.array(array)?, array.dims());
    let count = array.layout.count();
    let mut wanted = match (function, sizes) {
        ("squeeze", []) if dims.len() == 2 => dims.clone(),
        ("squeeze", []) => {
            padded(&dims.iter().copied().filter(|&length| length != 1).collect::<Vec<_>>(), 2)
        }
        ("vec", []) => vec![count, 1],
        ("reshape", [all]) if all.count() > 1 => all.sizes()?,
        ("reshape", [_, _, ..]) if sizes.iter().all(|size| size.count() <= 1) => {
            let given = sizes.iter().map(Local::sizes).collect::<Result<Vec<_>>>()?;
            let rest = count
                / given
                    .concat()
                    .iter()
                    .try_fold(1, |all: usize, it| all.checked_mul(*it))
                    .unwrap_or(0)
                    .max(1);
            given.iter().map(|size| size.first().copied().unwrap_or(rest)).collect()
        }
        _ => return unsupported_arguments(function),
    };
    if wanted.iter().try_fold(1, |all: usize, it| all.checked_mul(*it)) != Some(count) {
        fail!(
            ErrorId::InvalidValue,
            "reshape: can't reshape {} array to {} array",
            format_dims(&dims),
            format_dims(&wanted)
        );
    } else if array.is_sparse() {
        wanted = vec![wanted[0], wanted[1..].iter().product()];
    }
    team.reshape(array, team.default_layout(&wanted))?.into_outputs()
}

/// `cat`, `horzcat` and `vertcat`
pub fn join(team: &ArrayTeam, function: &str, arguments: &[Local], _: usize) -> Result<Vec<Local>> {
    let (axis, pieces) = match (function, arguments) {
        ("cat", [along, rest @ ..]) => (along.axis()?, rest),
        _ => (usize::from(function == "horzcat"), arguments),
    };
    let has_cells = pieces.iter().any(|value| value.facts().class == "cell");
    let operand = |operand: &Local| match (
        team.operand(operand)?,
        has_cells && operand.facts().class != "cell" && operand.count() > 0,
    ) {
        (operand, true) => operand.whole().map_or_else(
            || unsupported_arguments(function),
            |operand| Ok(Operand::Ordinary(engine().cell(std::slice::from_ref(operand)))),
        ),
        (operand, false) => Ok(operand),
    };
    let mut operands = pieces.iter().map(operand).collect::<Result<Vec<_>>>()?;
    let across = |operand: &Operand| trimmed(&with_extent(&operand.dims(), axis, 1));
    let Some(model) = operands.iter().rev().max_by_key(|operand| operand.count()).cloned() else {
        return unsupported_arguments(function);
    };
    let is_skipped = |operand: &Operand| {
        operand.dims() == [0, 0]
            || function != "cat"
                && matches!(operand.dims()[..], [0, 1] | [1, 0])
                && across(operand) != across(&model)
    };
    let skipped: Vec<_> = operands
        .extract_if(.., |operand| is_skipped(operand))
        .map(|operand| operand.local_value().facts())
        .collect();
    if let Some(other) = operands.iter().find(|operand| across(operand) != across(&model)) {
        return Err(nonconformant(function, &model.dims(), &other.dims()));
    }
    let dims = with_extent(
        &model.dims(),
        axis,
        total_of(operands.iter().map(|operand| extent(&operand.dims(), axis))),
    );
    check_size(&dims)?;
    let kept = model
        .as_partitioned()
        .map(|array| &array.layout)
        .filter(|layout| layout.axis != axis && layout.dims[layout.axis] > 1);
    let layout = kept.map_or_else(|| team.default_layout(&dims), |layout| layout.resized(&dims));
    let sample = |info: &Facts| Local::blank(&[0, 0], &info.class, info.is_sparse);
    let kinds =
        skipped.into_iter().chain(operands.iter().map(|operand| operand.local_value().facts()));
    let expected =
        concatenate(axis, kinds.map(|facts| sample(&facts)).collect::<Result<Vec<_>>>()?)?.facts();
    team.finish(team.side_by_side(&operands, axis, &layout, &expected)?, layout)?.into_outputs()
}

/// `diag` and `trace`
pub fn diag(team: &ArrayTeam, function: &str, arguments: &[Local], _: usize) -> Result<Vec<Local>> {
    let ([array] | [array, _]) = arguments else { return unsupported_arguments(function) };
    let (array, shift) = (team.array(array)?, arguments.get(1).map_or(Ok(0.0), Local::number)?);
    let [rows, columns] = require_matrix(function, &array)?;
    match function {
        _ if shift.fract() != 0.0 => unsupported_arguments(function),
        "trace" if rows != columns => {
            fail!(ErrorId::InvalidValue, "trace: only valid on square matrix")
        }
        "trace" => team.reduce("sum", team.diagonal_of(array, 0.0)?, 0)?.into_outputs(),
        _ if is_vector(&array.dims()) => team.diagonal_matrix(array, shift)?.into_outputs(),
        _ => team.diagonal_of(array, shift)?.into_outputs(),
    }
}

/// `tril` and `triu`
pub fn triangle(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let ([array] | [array, _]) = arguments else { return unsupported_arguments(function) };
    let (array, shift) = (
        team.matrix(function, team.array(array)?)?,
        arguments.get(1).map_or(Ok(0.0), Local::number)?,
    );
    let start = team.range_of(&array).start as f64;
    let own = if array.layout.axis == 0 { shift + start } else { shift - start };
    let [rows, columns] = [0, 1].map(|axis| array.layout.part_dims(team.rank)[axis] as f64);
    team.map(&array, |part| octave!(function, part, own.clamp(-rows, columns)))?.into_outputs()
}

/// `find` and `nonzeros`
pub fn find(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    outputs: usize,
) -> Result<Vec<Local>> {
    let (array, most, is_last) = match arguments {
        [array] if function == "nonzeros" => {
            return team.flatten(team.find(team.array(array)?, 3)?.remove(2))?.into_outputs();
        }
        [array] => return values(team.find(team.array(array)?, outputs)?),
        [array, most] => (array, most, false),
        [array, most, end] if end.is("first") || end.is("last") => (array, most, end.is("last")),
        _ => return unsupported_arguments(function),
    };
    let [most @ (1..)] = most.sizes()?[..] else { return unsupported_arguments(function) };
    let some = |all: Array| {
        let (dims, count) = (all.dims(), all.layout.count());
        let span = if is_last { count.saturating_sub(most)..count } else { 0..most.min(count) };
        team.block(&all, &slab(&dims, first_long_axis(&dims), span))
    };
    values(team.find(team.array(array)?, outputs)?.into_iter().map(some).collect::<Result<_>>()?)
}

/// `flip`, `fliplr`, `flipud` and `diff`, which read the array again in another order.
pub fn shifted(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let [array, rest @ ..] = arguments else { return unsupported_arguments(function) };
    let (array, dims) = (team.array(array)?, array.dims());
    let axis = match (function, rest) {
        ("flipud", []) => 0,
        ("fliplr", []) => 1,
        ("flip" | "diff", []) | ("diff", [_]) => first_long_axis(&dims),
        ("flip", [along]) | ("diff", [_, along]) => along.axis()?,
        _ => return unsupported_arguments(function),
    };
    let length = extent(&dims, axis);
    let along = |array: &Array, indices: Indices| team.block(array, &slab(&dims, axis, indices));
    if function != "diff" {
        let first = length.saturating_sub(1);
        return along(&array, Indices::Steps { first, step: -1, count: length })?.into_outputs();
    }
    let order = match rest.first().map(Local::sizes).transpose()?.as_deref() {
        None | Some([] | [1]) => 1,
        Some(&[order]) if (1..length).contains(&order) => order,
        _ => return unsupported_arguments(function),
    };
    let difference = |array: Array, done: usize| {
        let last = length.saturating_sub(done + 1);
        let ends = [
            along(&array, (length.min(1)..length - done).into())?,
            along(&array, (0..last).into())?,
        ];
        team.combine("minus", &ends.map(Operand::Partitioned))
    };
    (0..order).try_fold(array, difference)?.into_outputs()
}

pub fn repmat(
    team: &ArrayTeam,
    function: &str,
    arguments: &[Local],
    _: usize,
) -> Result<Vec<Local>> {
    let [array, times @ ..] = arguments else { return unsupported_arguments(function) };
    let (array, times) = (team.array(array)?, crate::local::read_sizes(times)?);
    let dims = padded(&array.dims(), times.len());
    let repeated = |(axis, &length): (usize, &usize)| match (length, extent(&times, axis)) {
        (_, 1) => Indices::from(0..length),
        (1, count) => Indices::Steps { first: 0, step: 0, count },
        (_, count) => (0..count).flat_map(|_| 0..length).collect(),
    };
    team.block(&array, &dims.iter().enumerate().map(repeated).collect::<Vec<_>>())?.into_outputs()
}
