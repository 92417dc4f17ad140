//! Octave's parse tree, in a form that is the same for every Octave version.

/// Nesting past this is refused, since the walks over a tree are recursive.
pub const MAX_DEPTH: usize = 1000;

/// The kind of a node. Each variant's comment gives the node's text, and then its children in
/// brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
pub enum Kind {
    /// An identifier, `end` or `~`.
    Name,
    /// Source text that stands for itself: a number, `:`, `?Class`.
    Literal,
    /// The bytes of a single-quoted string.
    RawString,
    /// The bytes of a double-quoted string, with its escapes resolved.
    EscapedString,
    /// `[inner]`
    Group,
    /// The operator; `[left, right]`
    Binary,
    /// The operator; `[operand]`
    Prefix,
    /// The operator; `[operand]`
    Postfix,
    /// `[base, limit]` or `[base, step, limit]`
    Range,
    /// `[base, Parens | Braces | Field | DynamicField ...]`
    Index,
    Parens,
    Braces,
    /// The field's name.
    Field,
    /// `[name]`
    DynamicField,
    /// `[Row ...]`
    Matrix,
    /// `[Row ...]`
    Cell,
    Row,
    /// The function's name.
    Handle,
    /// `[Row of parameters, body]`
    Anonymous,
    /// The operator; `[target, value]`
    Assign,
    /// `[Row of targets, value]`
    MultiAssign,
    /// `[statement ...]`
    Block,
    /// The terminator, `;` or `,`; `[expression]`
    Statement,
    /// `[Clause ...]`
    If,
    /// `[subject, Clause ...]`
    Switch,
    /// `[condition, Block]`, or `[Block]` for `else` and `otherwise`
    Clause,
    /// `[condition, Block]`
    While,
    /// `[Block, condition]`
    DoUntil,
    /// `for` or `parfor`; `[target or Row of targets, range, Block, worker limit?]`
    For,
    /// The error's variable, if any; `[Block, Block]`
    Try,
    /// `[Block, Block]`
    Unwind,
    /// `[Block]`
    Spmd,
    /// `break`, `continue` or `return`
    Jump,
    /// `global` or `persistent`; `[Name | Assign ...]`
    Declare,
    /// The name; `[Row of outputs, Row of parameters, Block, nested Function ...]`
    Function,
    /// Marks the place of the loop that is being analysed, within the code around it.
    ThisLoop,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub kind: Kind,
    pub text: Vec<u8>,
    /// Zero where unknown.
    pub line: u32,
    pub column: u32,
    pub children: Vec<Node>,
}

impl Node {
    pub fn new(kind: Kind, text: impl Into<Vec<u8>>, children: Vec<Node>) -> Self {
        Self { kind, text: text.into(), line: 0, column: 0, children }
    }

    /// The text of a name, an operator or a keyword, all of which are ASCII.
    pub fn word(&self) -> &str {
        std::str::from_utf8(&self.text).unwrap_or_default()
    }

    pub fn ungrouped(&self) -> &Node {
        match (self.kind, &self.children[..]) {
            (Kind::Group, [inner]) => inner.ungrouped(),
            _ => self,
        }
    }

    pub fn name(&self) -> Option<&str> {
        let node = self.ungrouped();
        (node.kind == Kind::Name).then(|| node.word())
    }

    pub fn string(&self) -> Option<&str> {
        matches!(self.kind, Kind::RawString | Kind::EscapedString).then(|| self.word())
    }

    pub fn is_colon(&self) -> bool {
        self.kind == Kind::Literal && self.text == b":"
    }

    /// For `name(arguments)` or `name.member(arguments)`, returns the parts of the name, and the
    /// arguments.
    pub fn call(&self) -> Option<(Vec<&str>, &[Node])> {
        let (Kind::Index, [base, fields @ .., last]) = (self.kind, &self.children[..]) else {
            return None;
        };
        let is_call =
            last.kind == Kind::Parens && fields.iter().all(|link| link.kind == Kind::Field);
        let parts = [base.name()?].into_iter().chain(fields.iter().map(Node::word));
        is_call.then(|| (parts.collect(), &last.children[..]))
    }

    /// Whether this can stand for several values or none, as `c{:}` and `s.field` can.
    pub fn may_be_list(&self) -> bool {
        let node = self.ungrouped();
        node.kind == Kind::Index && node.children.last().is_some_and(|n| n.kind != Kind::Parens)
    }

    /// This node and all below it, parents first.
    pub fn descendants(&self) -> impl Iterator<Item = &Node> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let node = stack.pop()?;
            stack.extend(node.children.iter().rev());
            Some(node)
        })
    }

    pub fn mentions(&self, name: &str) -> bool {
        match (self.kind, &self.children[..]) {
            (Kind::Name, _) => self.word() == name,
            (Kind::Anonymous, [parameters, _]) if parameters.mentions(name) => false,
            (_, children) => children.iter().any(|child| child.mentions(name)),
        }
    }

    /// Equality that ignores positions.
    pub fn equals_ignoring_position(&self, other: &Node) -> bool {
        self.kind == other.kind
            && self.text == other.text
            && self.children.len() == other.children.len()
            && self.children.iter().zip(&other.children).all(|(a, b)| a.equals_ignoring_position(b))
    }

    /// The names in a `Row` of parameters or outputs, with or without default values.
    pub fn declared_names(&self) -> impl Iterator<Item = &str> {
        self.children.iter().filter_map(|item| item.children.first().unwrap_or(item).name())
    }
}

/// Builds a tree from a walk that opens and closes each node.
#[derive(Default)]
pub struct Builder {
    open: Vec<Node>,
    root: Option<Node>,
}

impl Builder {
    /// False when the tree nests deeper than [`MAX_DEPTH`].
    #[must_use]
    pub fn open(&mut self, node: Node) -> bool {
        self.open.push(node);
        self.open.len() <= MAX_DEPTH
    }

    pub fn close(&mut self) {
        let Some(node) = self.open.pop() else { return };
        match self.open.last_mut() {
            Some(parent) => parent.children.push(node),
            None => self.root = Some(node),
        }
    }

    pub fn root(&self) -> Option<&Node> {
        self.root.as_ref()
    }
}
