//! Prints a tree as source text that parses to the same tree, with each statement on its own line
//! number, so that an error on a worker names the user's line. Octave's printer does neither.

use crate::syntax::{Kind, Node};

pub fn print(node: &Node) -> Vec<u8> {
    let mut printer = Printer { out: Vec::new(), line: 1, line_start: 0 };
    printer.node(node);
    printer.out
}

struct Printer {
    out: Vec<u8>,
    line: u32,
    line_start: usize,
}

impl Printer {
    fn put(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.out.extend_from_slice(text.as_ref());
        self
    }

    /// Pads the output up to the line and column of `node` in the original source.
    fn at(&mut self, node: &Node) -> &mut Self {
        while self.line < node.line {
            self.out.push(b'\n');
            self.line += 1;
            self.line_start = self.out.len();
        }
        let start = node.descendants().take(8).filter(|n| n.line == node.line && n.column > 0);
        let column = start.map(|n| n.column as usize).min().unwrap_or(1);
        let length = self.out.len().max(self.line_start + column - 1);
        self.out.resize(length, b' ');
        self
    }

    fn list(&mut self, items: &[Node], separator: &str) -> &mut Self {
        for (k, item) in items.iter().enumerate() {
            self.put(if k == 0 { "" } else { separator }).node(item);
        }
        self
    }

    fn node(&mut self, node: &Node) -> &mut Self {
        let children = &node.children[..];
        match (node.kind, children) {
            (Kind::Name | Kind::Literal, _) => self.put(&node.text),
            (Kind::RawString, _) => self.raw_string(&node.text),
            (Kind::EscapedString, _) => self.escaped_string(&node.text),
            (Kind::Group | Kind::Parens, _) => self.put("(").list(children, ", ").put(")"),
            (Kind::Braces, _) => self.put("{").list(children, ", ").put("}"),
            (Kind::Binary | Kind::Assign, [left, right]) => {
                self.node(left).put(" ").put(&node.text).put(" ").node(right)
            }
            // The space keeps two signs from reading as `--` or `++`.
            (Kind::Prefix, [operand]) if operand.kind == Kind::Prefix => {
                self.put(&node.text).put(" ").node(operand)
            }
            (Kind::Prefix, [operand]) => self.put(&node.text).node(operand),
            (Kind::Postfix, [operand]) => self.node(operand).put(&node.text),
            (Kind::Range, _) => self.list(children, ":"),
            (Kind::Index, _) => self.list(children, ""),
            (Kind::Field, _) => self.put(".").put(&node.text),
            (Kind::DynamicField, [name]) => self.put(".(").node(name).put(")"),
            (Kind::Matrix, rows) => self.put("[").list(rows, "; ").put("]"),
            (Kind::Cell, rows) => self.put("{").list(rows, "; ").put("}"),
            (Kind::Row, _) => self.list(children, ", "),
            (Kind::Handle, _) => self.put("@").put(&node.text),
            (Kind::Anonymous, [parameters, body]) => {
                self.put("@(").node(parameters).put(") ").node(body)
            }
            (Kind::MultiAssign, [targets, value]) => {
                self.put("[").node(targets).put("] = ").node(value)
            }
            (Kind::Block, _) => self.list(children, ""),
            (Kind::Function, [outputs, parameters, body, nested @ ..]) => {
                self.function(node, outputs, parameters, body, nested)
            }
            _ => self.at(node).statement(node),
        }
    }

    fn statement(&mut self, node: &Node) -> &mut Self {
        match (node.kind, &node.children[..]) {
            (Kind::Statement, [expression]) => self.node(expression).put(&node.text),
            (Kind::If, clauses) => self.clauses(clauses, "if ", " elseif ", " else,"),
            (Kind::Switch, [subject, cases @ ..]) => {
                self.put("switch ").node(subject).put(",");
                self.clauses(cases, " case ", " case ", " otherwise,")
            }
            (Kind::While, [condition, body]) => {
                self.put("while ").node(condition).put(",").node(body).put(" end;")
            }
            (Kind::DoUntil, [body, condition]) => {
                self.put("do,").node(body).put(" until ").node(condition).put(";")
            }
            (Kind::For, [target, range, body, limit @ ..]) => {
                let (open, close) = match (target.kind, limit) {
                    (Kind::Row, _) => (" [", "] = "),
                    (_, []) => (" ", " = "),
                    _ => (" (", " = "),
                };
                self.put(&node.text).put(open).node(target).put(close).node(range);
                if let [limit] = limit {
                    self.put(", ").node(limit).put(")");
                }
                self.put(",").node(body).put(" end;")
            }
            (Kind::Try, [body, handler]) => {
                self.put("try,").node(body).put(" catch ").put(&node.text).put(";");
                self.node(handler).put(" end;")
            }
            (Kind::Unwind, [body, cleanup]) => {
                self.put("unwind_protect,").node(body).put(" unwind_protect_cleanup,");
                self.node(cleanup).put(" end;")
            }
            (Kind::Spmd, [body]) => self.put("spmd,").node(body).put(" end;"),
            (Kind::Jump | Kind::Declare, items) => {
                self.put(&node.text).put(" ").list(items, " ").put(";")
            }
            (kind, children) => unreachable!("{kind:?} with {} children", children.len()),
        }
    }

    fn clauses(&mut self, clauses: &[Node], first: &str, next: &str, last: &str) -> &mut Self {
        for (k, clause) in clauses.iter().enumerate() {
            match &clause.children[..] {
                [condition, body] => {
                    let keyword = if k == 0 { first } else { next };
                    self.at(clause).put(keyword).node(condition).put(",").node(body)
                }
                body => self.put(last).list(body, ""),
            };
        }
        self.put(" end;")
    }

    fn function(
        &mut self,
        function: &Node,
        outputs: &Node,
        parameters: &Node,
        body: &Node,
        nested: &[Node],
    ) -> &mut Self {
        self.put("function ");
        if !outputs.children.is_empty() {
            self.put("[").node(outputs).put("] = ");
        }
        self.put(&function.text).put("(").node(parameters).put("),");
        // A nested function can stand between two of its parent's statements.
        let mut parts: Vec<&Node> = body.children.iter().collect();
        for inner in nested {
            let position = parts.iter().position(|part| part.line > inner.line);
            parts.insert(position.unwrap_or(parts.len()), inner);
        }
        for part in parts {
            self.node(part);
        }
        self.put(" endfunction;")
    }

    fn raw_string(&mut self, text: &[u8]) -> &mut Self {
        let pieces: Vec<&[u8]> = text.split(|&byte| byte == b'\'').collect();
        self.put("'").put(pieces.join(&b"''"[..])).put("'")
    }

    fn escaped_string(&mut self, text: &[u8]) -> &mut Self {
        self.put("\"");
        for &byte in text {
            match byte {
                b'"' | b'\\' => self.put([b'\\', byte]),
                ..b' ' => self.put(format!("\\{byte:03o}")),
                _ => self.put([byte]),
            };
        }
        self.put("\"")
    }
}
