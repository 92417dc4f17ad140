//! Recognises the statements that accumulate into a variable.

use crate::code::{Operator, Step, Update};
use crate::syntax::{Kind, Node};
use crate::workspace::{Function, Workspace};

/// `variable = variable op operands`, in any of its spellings.
pub struct UpdateForm<'a> {
    pub variable: &'a str,
    pub operands: Vec<Node>,
    steps: Vec<Step>,
    /// The right side, with `varargin` for the operands; empty for operators.
    template: String,
    /// The parts of the function's name, if it is a call.
    pub callee: Vec<&'a str>,
}

const ACCUMULATOR: &str = "__accumulator__";
/// Functions that may take more than the accumulator and one operand.
const VARIADIC: [&str; 4] = ["cat", "horzcat", "vertcat", "strcat"];

pub fn recognise(expression: &Node) -> Option<UpdateForm<'_>> {
    let variable = expression.children.first()?.name()?;
    let mut form = UpdateForm {
        variable,
        operands: vec![],
        steps: vec![],
        template: String::new(),
        callee: vec![],
    };
    match (expression.kind, expression.word(), &expression.children[1..]) {
        (Kind::Prefix | Kind::Postfix, sign @ ("++" | "--"), _) => {
            form.push(operator(&sign[..1])?, false, &Node::new(Kind::Literal, "1", vec![]));
        }
        (Kind::Assign, "=", [value]) => {
            let value = value.ungrouped();
            match value.kind {
                Kind::Binary => form.chain(value)?,
                Kind::Matrix => form.brackets(&value.children)?,
                Kind::Cell => form.braces(&value.children)?,
                _ => form.call(value)?,
            }
        }
        (Kind::Assign, symbol, [value]) => {
            form.push(operator(symbol.strip_suffix('=')?)?, false, value);
        }
        _ => return None,
    }
    let stands_alone = |operand: &Node| {
        !operand.mentions(variable) && !operand.is_colon() && !has_bare_end(operand)
    };
    form.operands.iter().all(stands_alone).then_some(form)
}

fn has_bare_end(node: &Node) -> bool {
    node.name() == Some("end") || node.kind != Kind::Index && node.children.iter().any(has_bare_end)
}

fn operator(symbol: &str) -> Option<Operator> {
    Some(match symbol {
        "+" => Operator::Plus,
        "-" => Operator::Minus,
        ".*" => Operator::Times,
        "*" => Operator::Mtimes,
        "&" => Operator::And,
        "|" => Operator::Or,
        _ => return None,
    })
}

impl<'a> UpdateForm<'a> {
    fn push(&mut self, operator: Operator, prepends: bool, operand: &Node) {
        self.steps.push(Step { operator: operator.into(), prepends });
        self.operands.push(operand.clone());
    }

    fn is_variable(&self, node: &Node) -> bool {
        node.name() == Some(self.variable)
    }

    fn chain(&mut self, node: &Node) -> Option<()> {
        let node = node.ungrouped();
        if self.is_variable(node) {
            return Some(());
        }
        let (Kind::Binary, [left, right]) = (node.kind, &node.children[..]) else { return None };
        let operator = operator(node.word())?;
        let prepends = right.mentions(self.variable);
        let (inner, operand) = if prepends { (right, left) } else { (left, right) };
        self.chain(inner)?;
        self.push(operator, prepends, operand);
        Some(())
    }

    /// Takes the `items` beside the accumulator as operands. The accumulator must come first or
    /// last. Returns whether it comes last.
    fn beside(&mut self, operator: Operator, items: &[Node]) -> Option<bool> {
        let (prepends, operands) = match items {
            [first, rest @ ..] if self.is_variable(first) => (false, rest),
            [rest @ .., last] if self.is_variable(last) => (true, rest),
            _ => return None,
        };
        self.steps.push(Step { operator: operator.into(), prepends });
        self.operands = operands.to_vec();
        (!operands.is_empty()).then_some(prepends)
    }

    fn brackets(&mut self, rows: &[Node]) -> Option<()> {
        let alone = |row: &Node| matches!(&row.children[..], [only] if self.is_variable(only));
        let (prepends, separator, operands) = match rows {
            [row] => (self.beside(Operator::Horzcat, &row.children)?, ", ", "varargin{:}".into()),
            [first, second] if alone(first) != alone(second) => {
                let items = [&first.children[..], &second.children].concat();
                (self.beside(Operator::Vertcat, &items)?, "; ", "varargin{:}".into())
            }
            _ => {
                // Each further row travels in a cell, since it may hold any number of values.
                let item = |row: &Node| match alone(row) {
                    true => row.children[0].clone(),
                    false => Node::new(Kind::Cell, "", vec![row.clone()]),
                };
                let items: Vec<_> = rows.iter().map(item).collect();
                let each: Vec<_> =
                    (1..rows.len()).map(|k| format!("varargin{{{k}}}{{:}}")).collect();
                (self.beside(Operator::Call, &items)?, "; ", each.join("; "))
            }
        };
        self.template = match prepends {
            false => format!("[{ACCUMULATOR}{separator}{operands}]"),
            true => format!("[{operands}{separator}{ACCUMULATOR}]"),
        };
        Some(())
    }

    /// `{variable, items}`, which nests the cell array one deeper each time.
    fn braces(&mut self, rows: &[Node]) -> Option<()> {
        let (separator, items) = match rows {
            [row] => (", ", row.children.clone()),
            [first, second] if first.children.len() == 1 && second.children.len() == 1 => {
                ("; ", [&first.children[..], &second.children].concat())
            }
            _ => return None,
        };
        self.template = match self.beside(Operator::Call, &items)? {
            false => format!("{{{ACCUMULATOR}{separator}varargin{{:}}}}"),
            true => format!("{{varargin{{:}}{separator}{ACCUMULATOR}}}"),
        };
        Some(())
    }

    fn call(&mut self, node: &'a Node) -> Option<()> {
        let (parts, arguments) = node.call()?;
        let callee = parts.join(".");
        let place = arguments.iter().position(|argument| self.is_variable(argument))?;
        let fits = arguments.len() == 2 || arguments.len() > 2 && VARIADIC.contains(&&*callee);
        let (before, after) = (&arguments[..place], &arguments[place + 1..]);
        let both_sides = place > 0 && !after.is_empty();
        if !fits || parts[0] == self.variable || both_sides && before.iter().any(Node::may_be_list)
        {
            return None;
        }
        self.template = match (place, after) {
            (_, []) => format!("{callee}(varargin{{:}}, {ACCUMULATOR})"),
            _ => {
                format!("{callee}(varargin{{1:{place}}}, {ACCUMULATOR}, varargin{{{place}+1:end}})")
            }
        };
        self.steps.push(Step { operator: Operator::Call.into(), prepends: after.is_empty() });
        self.operands = [before, after].concat();
        self.callee = parts;
        Some(())
    }

    /// The operator, side and function of each step, which must agree in all statements of one
    /// reduction.
    fn families(&self) -> impl Iterator<Item = (Operator, bool, &[&'a str])> {
        let family = |step: &Step| match step.operator() {
            Operator::Plus | Operator::Minus => (Operator::Plus, false),
            ordered @ (Operator::Mtimes | Operator::Horzcat) => (ordered, step.prepends),
            // Several rows at once count as the same operator as one row.
            Operator::Vertcat | Operator::Call if self.callee.is_empty() => {
                (Operator::Vertcat, step.prepends)
            }
            other => (other, false),
        };
        self.steps.iter().map(family).map(|(operator, side)| (operator, side, &self.callee[..]))
    }

    pub fn update(&self, line: u32, in_try: bool, workspace: &impl Workspace) -> Update {
        let mut steps = self.steps.clone();
        if let [name @ ("min" | "max")] = self.callee[..]
            && workspace.variable(name).is_none()
            && workspace.function(name) == Function::BuiltIn
        {
            steps[0].set_operator(if name == "min" { Operator::Min } else { Operator::Max });
        }
        let function = match self.template.as_str() {
            "" => String::new(),
            template => format!("@({ACCUMULATOR}, varargin) {template}"),
        };
        Update { line, in_try, steps, function }
    }
}

/// Whether all `forms` use one operator, and keep to one side where order matters.
pub fn agree(forms: &[UpdateForm]) -> bool {
    let mut families = forms.iter().flat_map(UpdateForm::families);
    families.next().is_some_and(|first| families.all(|family| family == first))
}
