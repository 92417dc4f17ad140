//! Classifies a loop's variables, and writes the code that workers run.

use std::collections::BTreeMap;

use crate::code::{LoopCode, Reduction};
use crate::print::print;
use crate::reduction::{self, UpdateForm};
use crate::save;
use crate::slicing::Slicer;
use crate::state::PRIVATE_STATE_ADVICE;
use crate::syntax::{Kind, Node};
use crate::transparency::{self, Violation};
use crate::uses::{Access, Names, Use, assigned_names, uses};
use crate::workspace::{Function, Shape, Workspace};

pub use crate::transparency::client_file;

/// The name of the function in [`LoopCode::source`].
pub const BODY_NAME: &str = "__parfor_body__";

/// What becomes of an iteration's changes to globals, handle objects and the like.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SharedState {
    /// The program gets the result of `for`.
    #[default]
    Serial,
    /// Each worker changes its own copy.
    Private,
}

#[derive(Default)]
pub struct Plan {
    pub code: LoopCode,
    /// The variables that every worker gets whole.
    pub broadcast: Vec<String>,
    /// The loop variable and the temporaries.
    pub temporaries: Vec<String>,
    /// The temporaries that an iteration may leave unset.
    pub conditional: Vec<String>,
    /// Every variable that the loop assigns.
    pub written: Vec<String>,
}

/// Plans the `For` node `parfor`, or says why it must run serially and how to fix that.
pub fn plan(
    parfor: &Node,
    workspace: &impl Workspace,
    sharing: SharedState,
) -> Result<Plan, String> {
    let (target, body) = (&parfor.children[0], &parfor.children[2]);
    let Some(index) = target.name() else {
        return Err("its loop variable is not a plain name. Give it one.".into());
    };
    transparency::check_statements(body, false)?;

    let mut watched = assigned_names(body);
    watched.insert("ans");
    let (all_uses, maybe_unset) = uses(body, watched);
    let mut by_name: BTreeMap<&str, Vec<&Use>> = BTreeMap::new();
    for usage in &all_uses {
        by_name.entry(usage.name).or_default().push(usage);
    }
    let mut written: Names = all_uses.iter().filter(|u| u.writes()).map(|u| u.name).collect();
    written.insert(index);

    let mut planner = Planner {
        slicer: Slicer { loop_variable: index, written: &written, workspace },
        workspace,
        body,
        sharing,
        plan: Plan::default(),
        replacements: BTreeMap::new(),
        checks: BTreeMap::new(),
    };
    for (name, uses) in &by_name {
        planner.classify(name, uses)?;
    }
    check_saved_files(index, &all_uses, workspace)?;
    let source = print(&iteration(planner.rewritten(body)));
    let mut plan = planner.plan;
    plan.code.source = source;
    plan.code.variable = index.into();
    plan.temporaries.push(index.into());
    plan.conditional = maybe_unset.into_iter().map(String::from).collect();
    plan.written = written.into_iter().map(String::from).collect();
    Ok(plan)
}

fn check_saved_files(index: &str, uses: &[Use], workspace: &impl Workspace) -> Result<(), String> {
    let may_collide = |usage: &&Use| {
        save::recognise(usage.node)
            .is_some_and(|call| !save::differs_by_iteration(call.file, index, uses))
    };
    match uses.iter().filter(|usage| usage.name == "save").find(may_collide) {
        Some(usage) if workspace.function("save") == Function::BuiltIn => Err(format!(
            "line {} may save several iterations in the same file, which needs them in order. Put \
             '{index}' in the file's name.",
            usage.line()
        )),
        _ => Ok(()),
    }
}

struct Planner<'a, W> {
    slicer: Slicer<'a, W>,
    workspace: &'a W,
    body: &'a Node,
    sharing: SharedState,
    plan: Plan,
    /// New nodes for the workers' copy of the body, by the address of the old.
    replacements: BTreeMap<*const Node, Node>,
    /// Temporaries to read just before a statement, so that their guard sees them unset.
    checks: BTreeMap<*const Node, Names<'a>>,
}

impl<'a, W: Workspace> Planner<'a, W> {
    fn classify(&mut self, name: &'a str, uses: &[&Use<'a>]) -> Result<(), String> {
        let variable = self.workspace.variable(name);
        let write = uses.iter().find(|usage| usage.writes());
        let is_index = name == self.slicer.loop_variable;
        match (write, variable) {
            (Some(write), _) if is_index => Err(format!(
                "line {} assigns to the loop variable '{name}'. Use another name there.",
                write.line()
            )),
            (None, _) if is_index => Ok(()),
            (Some(_), Some(variable)) if variable.global => self.assigned_global(name, uses),
            _ if name == "ans" => self.temporary(name, uses),
            (Some(_), _) if uses.iter().all(|usage| usage.reduces) => self.reduction(name, uses),
            (Some(_), _) if uses.iter().any(|usage| usage.writes() && usage.links().is_empty()) => {
                self.temporary(name, uses)
            }
            (Some(_), Some(variable))
                if variable.shape == Shape::HandleObject
                    && (self.sharing == SharedState::Private || assigns_only_fields(uses)) =>
            {
                self.broadcast(name);
                Ok(())
            }
            (Some(_), _) => self.output(name, uses),
            (None, Some(_)) => {
                match self.slicer.input(name, uses) {
                    Some(slice) => self.plan.code.slices.push(slice),
                    None => self.broadcast(name),
                }
                Ok(())
            }
            (None, None) => uses.iter().try_for_each(|call| self.call(call)),
        }
    }

    fn output(&mut self, name: &str, uses: &[&Use]) -> Result<(), String> {
        self.plan.code.slices.push(self.slicer.output(name, uses)?);
        Ok(())
    }

    fn call(&mut self, call: &Use) -> Result<(), String> {
        match transparency::check_call(call, self.slicer.written, self.workspace) {
            Ok(asked) => asked.into_iter().for_each(|name| self.broadcast(name)),
            // Workers notice any use of such a file.
            Err(violation @ Violation::UsesClientFile(..)) if call.in_branch => {
                self.note_restart_reason(call, violation.in_loop())
            }
            Err(violation) => return Err(violation.in_loop()),
        }
        Ok(())
    }

    /// Records that the loop must restart on the client if it reaches `usage`. A branch whose
    /// condition is the same in all iterations is exempt: the first iteration takes it, or none
    /// does.
    fn note_restart_reason(&mut self, usage: &Use, reason: String) {
        let holds_place =
            |node: &&Node| node.descendants().any(|node| std::ptr::eq(node, usage.node));
        let choices =
            self.body.descendants().filter(|node| matches!(node.kind, Kind::If | Kind::Switch));
        let is_constant = |choice: &Node| {
            let clauses = choice.children.iter().flat_map(|node| match node.kind {
                Kind::Clause => &node.children[..],
                _ => std::slice::from_ref(node),
            });
            let mut names =
                clauses.filter(|node| node.kind != Kind::Block).flat_map(Node::descendants);
            !names.any(|node| node.kind == Kind::Name && self.slicer.written.contains(node.word()))
        };
        if !choices.filter(holds_place).any(is_constant) && self.plan.code.restart_reason.is_empty()
        {
            self.plan.code.restart_reason = reason;
        }
    }

    /// Classifies a global that the body assigns. As a slice or a reduction it is hidden from the
    /// functions that the loop calls, so the client refuses the loop if one of those uses it.
    fn assigned_global(&mut self, name: &'a str, uses: &[&Use<'a>]) -> Result<(), String> {
        let reason = format!(
            "it adds to or assigns into '{name}', which is global, so the functions that it calls \
             may depend on the order. Work on a local variable, and set '{name}' after the loop."
        );
        let is_set = uses.iter().any(|usage| usage.access == Access::Set && !usage.reduces);
        let outcome = match uses.iter().all(|usage| usage.reduces) {
            _ if self.sharing == SharedState::Private => None,
            true => Some(self.reduction(name, uses)),
            false if is_set || assigns_only_fields(uses) => None,
            false => Some(self.output(name, uses)),
        };
        match outcome {
            None => self.broadcast(name),
            Some(Ok(())) => self.plan.code.restart_reason = reason,
            Some(Err(_)) => return Err(format!("{reason} {PRIVATE_STATE_ADVICE}")),
        }
        Ok(())
    }

    fn broadcast(&mut self, name: &str) {
        let list = match self.workspace.variable(name) {
            Some(variable) if variable.global => &mut self.plan.code.globals,
            Some(_) => &mut self.plan.broadcast,
            None => return,
        };
        if !list.iter().any(|listed| listed == name) {
            list.push(name.into());
        }
    }

    fn temporary(&mut self, name: &'a str, uses: &[&Use<'a>]) -> Result<(), String> {
        let unset_reads =
            uses.iter().filter(|usage| usage.maybe_unset && usage.access != Access::Set);
        for usage in unset_reads.clone() {
            if !usage.maybe_set && name != "ans" {
                let reason = carried_over(name, usage, uses);
                if !usage.in_branch || uses.iter().any(|usage| usage.reduces) {
                    return Err(reason);
                }
                self.note_restart_reason(usage, reason);
            }
            // A worker's guard is a function with the variable's name. These uses never look a
            // missing variable up as a function, so a plain read is inserted before them.
            if usage.writes() || usage.in_anonymous || usage.node.string().is_some() {
                self.checks.entry(usage.statement).or_default().insert(name);
            }
        }
        if unset_reads.count() > 0 {
            self.plan.code.guarded.push(name.into());
        }
        self.plan.temporaries.extend((name != "ans").then(|| name.into()));
        Ok(())
    }

    fn reduction(&mut self, name: &str, uses: &[&Use<'a>]) -> Result<(), String> {
        let writes: Vec<_> = uses.iter().filter(|usage| usage.writes()).collect();
        let forms: Vec<UpdateForm> =
            writes.iter().filter_map(|w| reduction::recognise(&w.statement.children[0])).collect();
        let line = writes[0].line();
        if self.workspace.variable(name).is_none() {
            return Err(format!(
                "'{name}' accumulates at line {line}, but has no value before the loop. Give it one."
            ));
        }
        if !reduction::agree(&forms) {
            return Err(format!(
                "'{name}' accumulates with more than one operator, or on both sides, from line \
                 {line}. Use one operator, and keep '{name}' on one side of it."
            ));
        }
        if let Some(callee) =
            forms[0].callee.first().filter(|name| self.slicer.written.contains(*name))
        {
            return Err(format!(
                "'{name}' accumulates through '{callee}' at line {line}, which the loop changes. \
                 Set '{callee}' before the loop."
            ));
        }
        let mut updates = Vec::new();
        for (usage, form) in writes.into_iter().zip(forms) {
            updates.push(form.update(usage.line(), usage.in_try, self.workspace));
            let number = Node::new(Kind::Literal, (updates.len() - 1).to_string(), vec![]);
            let operands = Node::new(Kind::Parens, "", [vec![number], form.operands].concat());
            let call = Node::new(Kind::Index, "", vec![identifier(name), operands]);
            self.replacements.insert(&usage.statement.children[0], call);
        }
        self.plan.code.reductions.push(Reduction { name: name.into(), updates });
        Ok(())
    }

    fn rewritten(&self, node: &Node) -> Node {
        if let Some(replacement) = self.replacements.get(&std::ptr::from_ref(node)) {
            return replacement.clone();
        }
        let mut children = Vec::with_capacity(node.children.len());
        for child in &node.children {
            if node.kind == Kind::Block {
                children.extend(self.checks_before(child));
            }
            children.push(self.rewritten(child));
        }
        Node { children, text: node.text.clone(), ..*node }
    }

    fn checks_before(&self, statement: &Node) -> Vec<Node> {
        let clauses = statement.children.iter().filter(|child| child.kind == Kind::Clause);
        let parts = clauses.chain([statement]);
        let names = parts.filter_map(|part| self.checks.get(&std::ptr::from_ref(part))).flatten();
        let read = |name| Node::new(Kind::Statement, ";", vec![identifier(name)]);
        names.map(|name| Node { line: statement.line, ..read(name) }).collect()
    }
}

/// The source of a function that runs one iteration of `parfor` on plain variables.
pub fn plain_source(parfor: &Node) -> Vec<u8> {
    print(&iteration(parfor.children[2].clone()))
}

/// Wraps the body in a function. A `continue` needs a loop around it, which runs once.
fn iteration(mut body: Node) -> Node {
    if body.descendants().any(|node| node.kind == Kind::Jump && node.word() == "continue") {
        let once = Node::new(Kind::DoUntil, "", vec![body, Node::new(Kind::Literal, "1", vec![])]);
        body = Node::new(Kind::Block, "", vec![once]);
    }
    function_of(body)
}

fn assigns_only_fields(uses: &[&Use]) -> bool {
    let mut writes = uses.iter().filter(|usage| usage.writes());
    writes.all(|usage| {
        usage
            .links()
            .first()
            .is_some_and(|node| matches!(node.kind, Kind::Field | Kind::DynamicField))
    })
}

pub(crate) fn function_of(body: Node) -> Node {
    let none = Node::new(Kind::Row, "", vec![]);
    Node::new(Kind::Function, BODY_NAME, vec![none.clone(), none, body])
}

fn identifier(name: &str) -> Node {
    Node::new(Kind::Name, name, vec![])
}

fn carried_over(name: &str, read: &Use, uses: &[&Use]) -> String {
    match uses.iter().find(|usage| !usage.reduces).filter(|_| uses.iter().any(|u| u.reduces)) {
        Some(other) => format!(
            "'{name}' accumulates, but is also {} at line {}, so its iterations depend on each \
             other. Use it only as '{name} = {name} + ...'.",
            if other.writes() { "assigned" } else { "read" },
            other.line()
        ),
        None => format!(
            "'{name}' is read at line {} before the iteration sets it, so its iterations depend on \
             each other. Set it at the start of the body, or use it only as '{name} = {name} + ...'.",
            read.line()
        ),
    }
}
