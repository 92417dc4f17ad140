//! One worker's view of an array: its own part, and what all workers know.

use std::ops::Range;

use parhive_core::{Error, ErrorId, Result, fail, units};

use crate::layout::{Layout, check_size, count_of, extent, spell, trimmed, with_extent};
use crate::local::{Form, Local, engine, octave};
use crate::subscript::{slab, take};
use crate::team::Team;

const CLASSES: [&str; 13] = [
    "double", "single", "logical", "char", "cell", "int8", "int16", "int32", "int64", "uint8",
    "uint16", "uint32", "uint64",
];

/// All parts have the same class, and are all sparse or all dense.
#[derive(Clone)]
pub struct Array {
    pub part: Local,
    pub layout: Layout,
    /// Whether any part is.
    pub is_complex: bool,
    /// Every worker has all of an array of at most one element.
    pub whole: Option<Local>,
}

/// An ordinary argument is the same on all workers.
#[derive(Clone)]
pub enum Operand {
    Ordinary(Local),
    Spread(Array),
}

pub fn check_class(class: &str) -> Result<usize> {
    CLASSES.iter().position(|it| *it == class).ok_or_else(|| {
        let message = format!(
            "a distributed array cannot hold values of class {class}. Put them in a cell array."
        );
        Error::new(ErrorId::DistributedClass, message)
    })
}

pub fn nonconformant(function: &str, left: &[usize], right: &[usize]) -> Error {
    let message = format!(
        "{function}: nonconformant arguments (op1 is {}, op2 is {})",
        spell(left),
        spell(right)
    );
    Error { id: "Octave:nonconformant-args".into(), message }
}

/// What one worker says of its part.
struct Report<'a> {
    class: usize,
    is_sparse: bool,
    is_complex: bool,
    dims: &'a [usize],
}

impl Report<'_> {
    fn is_empty(&self) -> bool {
        self.dims.contains(&0)
    }
}

impl Team {
    /// Makes an array of the workers' new parts. Octave gives an empty result whatever class and
    /// size it likes, so those follow the others. `lay_out` gets the size of each part.
    fn agree(
        &self,
        part: Local,
        lay_out: impl FnOnce(&[&[usize]]) -> Result<Layout>,
    ) -> Result<Array> {
        let it = part.facts();
        let class = check_class(if it.is_spread() { "codistributed" } else { &it.class })?;
        let told = self
            .tell(&[&[class, it.is_sparse.into(), it.is_complex.into()], &it.dims[..]].concat())?;
        let reports: Vec<_> = told
            .iter()
            .map(|it| Report {
                class: it[0],
                is_sparse: it[1] == 1,
                is_complex: it[2] == 1,
                dims: &it[3..],
            })
            .collect();
        let layout = lay_out(&reports.iter().map(|it| it.dims).collect::<Vec<_>>())?;
        check_size(&layout.dims)?;
        let (model, filled) =
            (reports.iter().find(|it| !it.is_empty()).unwrap_or(&reports[0]), || {
                reports.iter().filter(|it| !it.is_empty())
            });
        if let Some(other) = filled().find(|it| it.class != model.class) {
            let [one, other] = [model, other].map(|it| CLASSES[it.class]);
            fail!(
                ErrorId::DistributedClass,
                "the parts of one array are of class {one} and of class {other}. Give them one class."
            );
        }
        let fits = |(rank, it): &(usize, &Report)| match layout.part_dims(*rank) {
            due if due.contains(&0) => it.is_empty(),
            due => trimmed(&due) == it.dims,
        };
        if let Some((rank, misfit)) = reports.iter().enumerate().find(|it| !fits(it)) {
            fail!(
                ErrorId::DistributedPartSize,
                "worker {}'s part is {}, and must be {} for an array of {} that is cut along dimension {}.",
                rank + 1,
                spell(misfit.dims),
                spell(&layout.part_dims(rank)),
                spell(&layout.dims),
                layout.axis + 1
            );
        }
        let (is_sparse, is_complex) =
            (model.is_sparse || filled().any(|it| it.is_sparse), filled().any(|it| it.is_complex));
        let part = match it.count() {
            0 => Local::blank(&layout.part_dims(self.rank), CLASSES[model.class], is_sparse)?,
            _ if ["cell", "char"].contains(&CLASSES[class]) => part,
            _ => octave!(if is_sparse { "sparse" } else { "full" }, part)?
                .complex_if(it.is_complex)?,
        };
        let whole = match layout.count() {
            0 => Some(Local::blank(&layout.dims, CLASSES[model.class], is_sparse)?),
            1 => Some(self.broadcast(layout.owner(0), || Ok(part.clone()))?),
            _ => None,
        };
        Ok(Array { part, layout, is_complex, whole })
    }

    pub fn finish(&self, part: Local, layout: Layout) -> Result<Array> {
        self.agree(part, |_| Ok(layout))
    }

    /// Of parts that lie side by side along `axis`, each as long as it happens to be. `dims` has the other sizes.
    pub fn join(&self, part: Local, axis: usize, dims: Option<&[usize]>) -> Result<Array> {
        self.agree(part, |all| {
            let usual = all
                .iter()
                .find(|it| !it.contains(&0))
                .or(all.iter().find(|it| **it != [0, 0]))
                .unwrap_or(&all[0]);
            let across = with_extent(dims.unwrap_or(usual), axis, 1);
            let length = |it: &&[usize]| {
                let is_void =
                    it.contains(&0) && trimmed(&with_extent(it, axis, 1)) != trimmed(&across);
                if is_void { 0 } else { extent(it, axis) }
            };
            Ok(Layout::new(&across, axis, &all.iter().map(length).collect::<Vec<_>>()))
        })
    }

    /// Of a value that all workers have.
    pub fn split(&self, value: &Local, layout: Layout) -> Result<Array> {
        check_class(&value.facts().class)?;
        let part = take(value, &slab(&layout.dims, layout.axis, layout.stretch(self.rank)))?;
        self.finish(part.complex_if(value.facts().is_complex)?, layout)
    }

    pub fn usual(&self, dims: &[usize]) -> Layout {
        Layout::usual(dims, self.size)
    }

    pub fn operand(&self, value: &Local) -> Result<Operand> {
        let facts = value.facts();
        if facts.form != Form::Codistributed {
            check_size(&facts.dims)?;
            return Ok(Operand::Ordinary(value.clone()));
        }
        let (part, layout, whole) = engine().unwrap(value);
        if layout.workers() != self.size {
            fail!(
                ErrorId::DistributedOtherWorkers,
                "this array lies on {}, and the code that uses it runs on {}. Use it in the block that has made it.",
                units::count(layout.workers(), "worker"),
                self.size
            );
        }
        Ok(Operand::Spread(Array { part, layout, is_complex: facts.is_complex, whole }))
    }

    /// An ordinary value gets the usual layout.
    pub fn array(&self, value: &Local) -> Result<Array> {
        match self.operand(value)? {
            Operand::Spread(array) => Ok(array),
            Operand::Ordinary(value) => self.split(&value, self.usual(&value.dims())),
        }
    }

    pub fn stretch(&self, array: &Array) -> Range<usize> {
        array.layout.stretch(self.rank)
    }

    /// Of a function that keeps the size of each part.
    pub fn map(
        &self,
        array: &Array,
        function: impl FnOnce(Local) -> Result<Local>,
    ) -> Result<Array> {
        self.finish(function(array.own()?)?, array.layout.clone())
    }
}

impl Array {
    pub fn dims(&self) -> Vec<usize> {
        trimmed(&self.layout.dims)
    }

    pub fn is_sparse(&self) -> bool {
        self.part.facts().is_sparse
    }

    /// Its part, complex if any is.
    pub fn own(&self) -> Result<Local> {
        self.part.clone().complex_if(self.is_complex)
    }

    pub fn blank(&self, dims: &[usize]) -> Result<Local> {
        Local::blank(dims, &self.part.facts().class, self.is_sparse())
    }

    pub fn into_value(self) -> Result<Local> {
        engine().wrap(&self.own()?, &self.layout, self.whole.as_ref())
    }

    pub fn into_outputs(self) -> Result<Vec<Local>> {
        Ok(vec![self.into_value()?])
    }
}

impl Operand {
    pub fn dims(&self) -> Vec<usize> {
        match self {
            Self::Ordinary(value) => value.dims(),
            Self::Spread(array) => array.dims(),
        }
    }

    pub fn count(&self) -> usize {
        count_of(&self.dims())
    }

    pub fn is_complex(&self) -> bool {
        match self {
            Self::Ordinary(value) => value.facts().is_complex,
            Self::Spread(array) => array.is_complex,
        }
    }

    /// What this worker has of it.
    pub fn at_hand(&self) -> &Local {
        match self {
            Self::Ordinary(value) => value,
            Self::Spread(array) => &array.part,
        }
    }

    /// All of it, if every worker has that.
    pub fn whole(&self) -> Option<&Local> {
        match self {
            Self::Ordinary(value) => Some(value),
            Self::Spread(array) => array.whole.as_ref(),
        }
    }

    pub fn spread(&self) -> Option<&Array> {
        if let Self::Spread(array) = self { Some(array) } else { None }
    }
}
