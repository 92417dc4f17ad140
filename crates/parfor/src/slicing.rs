//! Decides whether each iteration touches only its own part of an array.

use crate::code::Slice;
use crate::state::PRIVATE_STATE_ADVICE;
use crate::syntax::{Kind, Node};
use crate::uses::{Access, Names, Use};
use crate::workspace::{Shape, Workspace};

/// Below this, one whole copy is cheaper than cutting a slice for each chunk.
const MIN_SLICED_BYTES: u64 = 64 << 10;

pub struct Slicer<'a, W> {
    pub loop_variable: &'a str,
    pub written: &'a Names<'a>,
    pub workspace: &'a W,
}

impl<W: Workspace> Slicer<'_, W> {
    /// The slice of an array that is only read, or `None` to broadcast it.
    pub fn input(&self, name: &str, uses: &[&Use]) -> Option<Slice> {
        let slice = self.locate(uses[0]).filter(|slice| slice.lookup.is_empty())?;
        let agrees = |usage: &&Use| {
            !usage.in_anonymous
                && self.locate(usage).is_some_and(|other| {
                    (other.position, other.offset, other.spans.len(), &other.lookup)
                        == (slice.position, slice.offset, slice.spans.len(), &slice.lookup)
                })
        };
        let sliced = uses.iter().all(agrees)
            && self.workspace.variable(name)?.shape == Shape::Array
            && self.workspace.byte_size(name) >= MIN_SLICED_BYTES;
        sliced.then_some(Slice { read: true, ..slice })
    }

    /// The slice of an array that is assigned in part, or why it has none.
    pub fn output(&self, name: &str, uses: &[&Use]) -> Result<Slice, String> {
        let index = self.loop_variable;
        let write = uses.iter().find(|usage| usage.writes()).unwrap_or(&uses[0]);
        let line = write.line();
        let shape = self.workspace.variable(name).map_or(Shape::Array, |variable| variable.shape);
        let goes_deeper = uses.iter().any(|usage| usage.writes() && usage.links().len() > 1);
        if shape == Shape::HandleObject {
            return Err(format!(
                "line {line} assigns into '{name}', which is a handle object, and workers \
                 have only copies of it. Collect the results in a cell array, and store them after \
                 the loop. {PRIVATE_STATE_ADVICE}"
            ));
        }
        let Some(slice) = self.locate(write) else {
            return Err(format!(
                "line {line} assigns into '{name}', but not at a first-level subscript that is \
                 '{index}' plus or minus a constant. Index it as '{name}({index})', or assign the \
                 whole of '{name}' first if it is a temporary."
            ));
        };
        for usage in uses {
            let problem = if usage.in_anonymous {
                "is used inside an anonymous function"
            } else if !usage
                .links()
                .first()
                .is_some_and(|link| link.equals_ignoring_position(&write.links()[0]))
            {
                "is also used whole or with other subscripts"
            } else if deletes(usage) {
                "has elements deleted"
            } else if usage.links()[0].children.iter().any(reaches_past_end) {
                "grows past its 'end'"
            } else {
                continue;
            };
            return Err(format!(
                "'{name}' is assigned at line {line} and {problem} at line {}, so its iterations \
                 can depend on each other. Use the same subscripts each time, or work on a \
                 temporary and store that once.",
                usage.line()
            ));
        }
        // A deeper assignment may change a handle object within, which only a worker's copy shows.
        let read = uses.iter().any(|usage| needs_content(usage))
            || goes_deeper && self.workspace.holds_handle(name);
        if read && shape == Shape::Opaque {
            return Err(format!(
                "'{name}' has its own indexing methods and is both assigned and read, at line \
                 {line}, and workers cannot take a part of it. Keep the results in a cell array."
            ));
        }
        let reads_elements = uses.iter().any(|usage| !usage.writes() && usage.links().len() == 1);
        let in_try = uses.iter().any(|usage| usage.writes() && usage.in_try);
        Ok(Slice {
            read,
            written: true,
            reads_elements,
            probed_fields: probed_fields(uses),
            set_fields: set_fields(uses),
            in_try,
            ..slice
        })
    }

    /// The slice that one use implies, if exactly one of its subscripts involves the loop variable.
    fn locate(&self, usage: &Use) -> Option<Slice> {
        let link = usage.links().first()?;
        let subscripts = &link.children;
        let mut involved =
            subscripts.iter().enumerate().filter(|(_, node)| node.mentions(self.loop_variable));
        let (position, subscript) = involved.next()?;
        let fits = matches!(link.kind, Kind::Parens | Kind::Braces)
            && involved.next().is_none()
            && !subscripts.iter().any(|node| node.may_be_list() && !is_field(node));
        let spans = subscripts.iter().map(|node| node.is_colon() || node.mentions("end"));
        let lookup = self.lookup(subscript);
        fits.then_some(Slice {
            name: usage.name.into(),
            spans: spans.collect(),
            position: position as u32,
            offset: if lookup.is_some() { 0 } else { self.offset(subscript)? },
            lookup: lookup.unwrap_or_default().into(),
            ..Slice::default()
        })
    }

    /// For a subscript such as `todo(i)`, returns the array's name, `todo`.
    fn lookup<'n>(&self, subscript: &'n Node) -> Option<&'n str> {
        let (name, [index]) = subscript.ungrouped().call()? else { return None };
        let [name] = name[..] else { return None };
        let fits = index.name() == Some(self.loop_variable)
            && !self.written.contains(name)
            && self.workspace.variable(name)?.shape == Shape::Array;
        fits.then_some(name)
    }

    /// Returns the offset in a subscript of the form `i`, `i + k`, `k + i` or `i - k`.
    fn offset(&self, subscript: &Node) -> Option<i64> {
        let is_index = |node: &Node| node.name() == Some(self.loop_variable);
        let node = subscript.ungrouped();
        match (node.kind, node.word(), &node.children[..]) {
            _ if is_index(node) => Some(0),
            (Kind::Binary, "+", [left, right]) if is_index(left) => self.constant(right),
            (Kind::Binary, "+", [left, right]) if is_index(right) => self.constant(left),
            (Kind::Binary, "-", [left, right]) if is_index(left) => Some(-self.constant(right)?),
            _ => None,
        }
    }

    fn constant(&self, node: &Node) -> Option<i64> {
        let node = node.ungrouped();
        let value: f64 = match node.kind {
            Kind::Literal => node.word().parse().ok()?,
            Kind::Prefix if node.word() == "-" => -self.constant(&node.children[0])? as f64,
            Kind::Name if !self.written.contains(node.word()) => {
                self.workspace.variable(node.word())?.scalar?
            }
            _ => return None,
        };
        (value.fract() == 0.0 && value.abs() < 2f64.powi(52)).then_some(value as i64)
    }
}

/// `s.field` could be a list, but is one value in practice. The worker checks the number of
/// subscripts.
fn is_field(node: &Node) -> bool {
    node.ungrouped().children.last().is_some_and(|link| link.kind == Kind::Field)
}

/// The fields that the body reads inside a `try` and sets outside one.
fn probed_fields(uses: &[&Use]) -> Vec<String> {
    let fields = |writes: bool| -> Names {
        let usages = uses.iter().filter(|usage| usage.writes() == writes && usage.in_try != writes);
        let links = usages.filter_map(|usage| usage.links().get(1));
        links.filter(|link| link.kind == Kind::Field).map(Node::word).collect()
    };
    fields(false).intersection(&fields(true)).map(|&field| field.into()).collect()
}

fn set_fields(uses: &[&Use]) -> Vec<String> {
    let certain = uses.iter().filter(|usage| usage.writes() && !usage.in_branch && !usage.in_try);
    let links = certain.filter_map(|usage| usage.links().get(1));
    links.filter(|link| link.kind == Kind::Field).map(|link| link.word().into()).collect()
}

fn reaches_past_end(subscript: &Node) -> bool {
    subscript.descendants().any(|node| {
        node.kind == Kind::Binary && matches!(node.word(), "+" | "*" | ".*") && node.mentions("end")
    })
}

/// Whether this is a deletion, `x(i) = []`. Only a literal deletes, and `x{i} = []` stores it.
fn deletes(usage: &Use) -> bool {
    let is_null = |value: &Node| match value.kind {
        Kind::Matrix => value.children.is_empty(),
        _ => value.string().is_some() && value.text.is_empty(),
    };
    matches!(usage.links(), [link] if link.kind == Kind::Parens)
        && usage.statement.descendants().any(|node| match (node.kind, &node.children[..]) {
            (Kind::Assign, [target, value]) => {
                std::ptr::eq(target, usage.node) && is_null(value.ungrouped())
            }
            _ => false,
        })
}

/// Whether a worker needs the array itself for this use, or can just note the assignment.
fn needs_content(usage: &Use) -> bool {
    let links = usage.links();
    let plain_parens = matches!(links, [link] if link.kind == Kind::Parens);
    // Octave counts the elements behind a colon in braces, or before a field.
    let counts = !plain_parens && links.iter().flat_map(|link| &link.children).any(Node::is_colon);
    let silent_statement = usage.statement.kind == Kind::Statement && usage.statement.text == b";";
    // It also counts the targets of a multiple assignment, such as `[y{i}.a] = ...`.
    let spreads = || links.len() > 1 && usage.statement.children[0].kind == Kind::MultiAssign;
    usage.access != Access::SetPart
        || usage.in_try
        || !silent_statement
        || counts
        || spreads()
        || links.iter().any(|link| link.mentions("end"))
}
