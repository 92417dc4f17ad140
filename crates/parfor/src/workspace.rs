//! What the classifier asks of the client's workspace.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Numbers, text, cells, structs, or arrays of objects that leave indexing to Octave.
    Array,
    /// One object with handle semantics, such as a `containers.Map`.
    HandleObject,
    /// Any other object, or a function handle. Indexing it runs code.
    Opaque,
}

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub shape: Shape,
    pub global: bool,
    /// The value, if it is a real scalar.
    pub scalar: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    /// One of Octave's own.
    BuiltIn,
    Script,
    /// The user's function, or none.
    Other,
}

pub trait Workspace {
    fn variable(&self, name: &str) -> Option<Variable>;
    fn function(&self, name: &str) -> Function;
    fn byte_size(&self, variable: &str) -> u64;
    /// Whether a handle object lies anywhere within the variable.
    fn holds_handle(&self, variable: &str) -> bool;
    /// Whether the client has opened a file with this identifier.
    fn is_open_file(&self, identifier: f64) -> bool;
}
