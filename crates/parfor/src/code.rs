//! The description of a loop that is sent to the workers.

#[derive(Clone, PartialEq, prost::Message)]
pub struct LoopCode {
    /// The source of a function whose body is one iteration.
    #[prost(bytes = "vec", tag = "1")]
    pub source: Vec<u8>,
    #[prost(string, tag = "2")]
    pub variable: String,
    /// Temporaries that some path reads before setting. They are cleared before each iteration,
    /// and such a read sends the loop back to the client.
    #[prost(string, repeated, tag = "3")]
    pub guarded: Vec<String>,
    #[prost(message, repeated, tag = "4")]
    pub slices: Vec<Slice>,
    #[prost(message, repeated, tag = "5")]
    pub reductions: Vec<Reduction>,
    /// The global variables that the body uses as such, and not as slices or reductions.
    #[prost(string, repeated, tag = "6")]
    pub globals: Vec<String>,
    /// If not empty, why the loop may still have to restart on the client. A worker then abandons
    /// the loop before any side effect.
    #[prost(string, tag = "7")]
    pub restart_reason: String,
}

/// An array of which each iteration touches its own part.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Slice {
    #[prost(string, tag = "1")]
    pub name: String,
    /// Workers need the old content of their part.
    #[prost(bool, tag = "2")]
    pub read: bool,
    #[prost(bool, tag = "3")]
    pub written: bool,
    /// Whole elements are read, so a struct's set of fields can affect the result.
    #[prost(bool, tag = "4")]
    pub reads_elements: bool,
    /// For each subscript, whether its meaning depends on the array's size.
    #[prost(bool, repeated, tag = "5")]
    pub spans: Vec<bool>,
    /// Which subscript is the loop variable plus `offset`.
    #[prost(uint32, tag = "6")]
    pub position: u32,
    #[prost(sint64, tag = "7")]
    pub offset: i64,
    /// An assignment is inside a `try`, so whether it fails can affect the result.
    #[prost(bool, tag = "8")]
    pub in_try: bool,
    /// The fields that are read inside a `try`, where a missing one does not end the loop.
    #[prost(string, repeated, tag = "9")]
    pub probed_fields: Vec<String>,
    /// If not empty, the subscript is this array's element at the loop variable.
    #[prost(string, tag = "10")]
    pub lookup: String,
    /// The fields that every iteration assigns.
    #[prost(string, repeated, tag = "11")]
    pub set_fields: Vec<String>,
}

/// A variable that accumulates. In the source, its k-th update reads `name(k, operands...)`.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Reduction {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "2")]
    pub updates: Vec<Update>,
}

/// One statement of a reduction.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Update {
    #[prost(uint32, tag = "1")]
    pub line: u32,
    /// The statement is inside a `try`.
    #[prost(bool, tag = "2")]
    pub in_try: bool,
    /// One step for each operand of a chain such as `s + a - b`; otherwise one for all operands.
    #[prost(message, repeated, tag = "3")]
    pub steps: Vec<Step>,
    /// For brackets and calls, an anonymous function of the accumulator and the operands.
    #[prost(string, tag = "4")]
    pub function: String,
}

#[derive(Clone, Copy, PartialEq, Eq, prost::Message)]
pub struct Step {
    #[prost(enumeration = "Operator", tag = "1")]
    pub operator: i32,
    /// The operand stands to the left of the accumulator.
    #[prost(bool, tag = "2")]
    pub prepends: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Operator {
    /// Any other function. Nothing is known of it, so only the client applies it.
    Call = 0,
    Plus = 1,
    Minus = 2,
    Times = 3,
    Mtimes = 4,
    And = 5,
    Or = 6,
    Horzcat = 7,
    Vertcat = 8,
    Min = 9,
    Max = 10,
}
