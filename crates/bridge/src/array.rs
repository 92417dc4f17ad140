//! The running Octave, as the algorithms of distributed arrays see it.

use std::mem::ManuallyDrop;

use parhive_array::{Codistributor, Engine, Facts, Form, Layout, Local, Window};
use parhive_core::{Error, Result};
use parhive_interp::host::Host;
use parhive_interp::interpreter::{Interpreter, Source};
use parhive_interp::kept::Kept;
use parhive_interp::value::Value;
use parhive_transport::{Payload, PayloadView};

use crate::host::{Octave, checked};
use crate::payload::View;
use crate::{Outcome, ffi, guarded};

fn numbers_of(values: &[Local]) -> Vec<u64> {
    values.iter().map(|it| it.0).collect()
}

fn give_up(value: Local) -> u64 {
    ManuallyDrop::new(value).0
}

fn one(number: u64) -> Result<Local> {
    checked(number != 0).map(|()| Local(number))
}

fn several(fill: impl FnOnce(&mut Vec<u64>) -> bool) -> Result<Vec<Local>> {
    let mut numbers = Vec::new();
    let has_succeeded = fill(&mut numbers);
    let values = numbers.into_iter().map(Local).collect();
    checked(has_succeeded).map(|()| values)
}

/// For the functions that take the client's kind of value, which is dropped too late for a large one.
fn as_value<T>(value: &Local, work: impl FnOnce(&Value) -> T) -> T {
    let kept = std::sync::Arc::new(Kept(value.0));
    let result = work(&Value::Kept(kept.clone()));
    std::sync::Arc::into_inner(kept).map(ManuallyDrop::new);
    result
}

impl Engine for Octave {
    fn call(&self, function: &Local, arguments: &[Local], outputs: usize) -> Result<Vec<Local>> {
        several(|into| ffi::call_local(function.0, &numbers_of(arguments), outputs, into))
    }

    fn stock(&self, function: &str, arguments: &[Local], outputs: usize) -> Result<Vec<Local>> {
        several(|into| ffi::call_stock(function, &numbers_of(arguments), outputs, into))
    }

    fn on_workers(
        &self,
        function: &str,
        arguments: &[Local],
        outputs: usize,
    ) -> Result<Vec<Local>> {
        several(|into| ffi::call_on_workers(function, &numbers_of(arguments), outputs, into))
    }

    fn column(&self, numbers: &[f64]) -> Local {
        Local(ffi::local_column(numbers))
    }

    fn text(&self, text: &str) -> Local {
        Local(ffi::local_text(text))
    }

    fn range(&self, first: f64, step: f64, count: usize) -> Local {
        Local(ffi::local_range(first, step, count))
    }

    fn cell(&self, items: &[Local]) -> Local {
        Local(ffi::local_cell(&numbers_of(items)))
    }

    fn items(&self, cell: &Local) -> Result<Vec<Local>> {
        several(|into| ffi::local_items(cell.0, into))
    }

    fn numbers(&self, value: &Local) -> Result<Vec<f64>> {
        let mut numbers = Vec::new();
        checked(ffi::local_numbers(value.0, &mut numbers)).map(|()| numbers)
    }

    fn facts(&self, value: &Local) -> Facts {
        let ffi::LocalFacts { form, dims, class_name: class, is_sparse, is_complex } =
            ffi::local_facts(value.0);
        let form = match form {
            ffi::Form::Range => Form::Range,
            ffi::Form::Codistributed => Form::Codistributed,
            ffi::Form::Distributed => Form::Distributed,
            _ => Form::Plain,
        };
        Facts { form, dims, class, is_sparse, is_complex }
    }

    fn index(&self, value: &Local, subscripts: &[Local]) -> Result<Local> {
        one(ffi::index_local(value.0, &numbers_of(subscripts)))
    }

    fn assign(&self, value: &mut Local, subscripts: &[Local], given: &Local) -> Result<()> {
        checked(ffi::assign_local(value.0, &numbers_of(subscripts), given.0))
    }

    fn add_product(
        &self,
        sum: Window,
        factor: f64,
        left: Window,
        right: Window,
        sizes: [usize; 3],
    ) -> Result<()> {
        let corner = |Window(matrix, row, column)| ffi::Corner { matrix: matrix.0, row, column };
        checked(
            sizes.contains(&0)
                || ffi::add_product(&corner(sum), factor, &corner(left), &corner(right), &sizes),
        )
    }

    fn pack(&self, value: &Local) -> Result<Payload> {
        as_value(value, |it| Interpreter::pack(self, Source::Held(it), false)).map(|it| it.0)
    }

    fn unpack(&self, packed: PayloadView) -> Result<Local> {
        one(ffi::unpack_local(View::new(packed)))
    }

    fn share(&self, value: &Local) -> Local {
        Local(ffi::share_local(value.0))
    }

    fn release(&self, number: u64) {
        ffi::release_local(number);
    }

    fn wrap(&self, part: &Local, layout: &Layout, whole: Option<&Local>) -> Result<Local> {
        let (dims, axis, whole) = (layout.dims.clone(), layout.axis, whole.map_or(0, |it| it.0));
        one(ffi::wrap_array(&ffi::ArrayParts {
            part: part.0,
            dims,
            axis,
            partition: layout.partition(),
            whole,
        }))
    }

    fn unwrap(&self, array: &Local) -> (Local, Layout, Option<Local>) {
        let it = ffi::unwrap_array(array.0);
        (Local(it.part), Layout::new(&it.dims, it.axis, &it.partition), one(it.whole).ok())
    }

    fn swap_part(&self, array: &Local, part: Local) -> Local {
        Local(ffi::swap_part(array.0, part.0))
    }

    fn codistributor(&self, value: &Local) -> Result<Option<Codistributor>> {
        let read = || as_value(value, |it| self.inspect(it));
        let read = (self.facts(value).class == "codistributor1d").then(read).transpose()?;
        Ok(read.as_ref().and_then(parhive_octave_api::codistributor_in))
    }

    fn crew(&self) -> Result<Option<Local>> {
        several(ffi::find_crew).map(|mut it| it.pop())
    }

    fn is_in_drange(&self) -> bool {
        ffi::is_in_drange()
    }

    fn is_interrupted(&self) -> bool {
        self.interrupted()
    }

    fn warn(&self, warning: Error) {
        ffi::warn_of_array(&warning.id, &warning.message);
    }
}

pub fn call_array(function: &str, arguments: &[u64], outputs: usize) -> Outcome<Vec<u64>> {
    parhive_array::settle_in(&Octave);
    let arguments: Vec<_> = arguments.iter().copied().map(Local).collect();
    guarded(|| {
        Ok(parhive_array::dispatch(function, &arguments, outputs)?
            .into_iter()
            .map(give_up)
            .collect())
    })
}

pub fn describe_array(array: u64) -> Outcome<ffi::ArrayDisplay> {
    parhive_array::settle_in(&Octave);
    let (line, values) = guarded(|| Ok(parhive_array::describe(&Local(array))?))?;
    Ok(ffi::ArrayDisplay { line, values: values.map_or(0, give_up) })
}
