//! Says when a worker may combine a reduction's operands before the client applies them.
//!
//! That regroups `(x op a) op b` as `x op (a op b)`, so it is allowed only where the operator is
//! associative for the classes at hand. Anything else reaches the client operand by operand.

use crate::code::{Operator, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Real double or single.
    Real,
    Complex,
    Logical,
    /// Integers saturate and round after each step, so they are never regrouped by arithmetic.
    Integer,
    Char,
    Cell,
    /// Structs, handles and objects.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub class: Class,
    /// Octave's number for the element type, which also tells `int8` from `int16`.
    pub element_type: i32,
    pub sparse: bool,
    pub rows: i64,
    pub columns: i64,
    pub is_matrix: bool,
}

impl Operand {
    fn is_scalar(&self) -> bool {
        self.is_matrix && self.rows == 1 && self.columns == 1
    }
}

fn is_float(class: Class) -> bool {
    matches!(class, Class::Real | Class::Complex | Class::Logical)
}

/// Whether an accumulator of class `accumulator` can take a combination of `operand`s.
pub fn accepts(step: Step, accumulator: Class, operand: Class) -> bool {
    let real = |class| matches!(class, Class::Real | Class::Logical);
    match step.operator() {
        Operator::Call => false,
        Operator::Minus if step.prepends => false,
        Operator::Plus | Operator::Minus | Operator::Times | Operator::Mtimes => {
            is_float(accumulator) && is_float(operand)
        }
        Operator::And | Operator::Or => is_float(accumulator) && is_float(operand),
        // Complex numbers compare by magnitude, and real ones by value.
        Operator::Min | Operator::Max => real(accumulator) && real(operand),
        // A cell wraps each other operand in a cell of its own.
        Operator::Horzcat | Operator::Vertcat => match (accumulator, operand) {
            (Class::Other, _) | (_, Class::Other) => false,
            (Class::Cell, operand) => operand == Class::Cell,
            _ => true,
        },
    }
}

/// Whether `next` can join a combination that began with `first`, without an error.
pub fn joins(step: Step, first: &Operand, next: &Operand) -> bool {
    let alike = first.is_matrix
        && next.is_matrix
        && first.element_type == next.element_type
        && first.sparse == next.sparse;
    let same_size = (first.rows, first.columns) == (next.rows, next.columns);
    let filled = first.rows * first.columns > 0 && next.rows * next.columns > 0;
    match step.operator() {
        Operator::Horzcat => alike && filled && first.rows == next.rows,
        Operator::Vertcat => alike && filled && first.columns == next.columns,
        Operator::Mtimes => alike && same_size && first.rows == first.columns,
        _ => alike && same_size || first.is_scalar() && next.is_scalar(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(operator: Operator, prepends: bool) -> Step {
        Step { operator: operator.into(), prepends }
    }

    fn matrix(rows: i64, columns: i64) -> Operand {
        let class = Class::Real;
        Operand { class, element_type: 0, sparse: false, rows, columns, is_matrix: true }
    }

    #[test]
    fn integers_and_reversed_differences_are_not_regrouped() {
        let plus = step(Operator::Plus, false);
        assert!(accepts(plus, Class::Real, Class::Complex));
        assert!(!accepts(plus, Class::Integer, Class::Real));
        assert!(!accepts(plus, Class::Real, Class::Integer));
        assert!(!accepts(step(Operator::Minus, true), Class::Real, Class::Real));
    }

    #[test]
    fn only_square_factors_of_one_size_are_multiplied_early() {
        let product = step(Operator::Mtimes, false);
        assert!(joins(product, &matrix(3, 3), &matrix(3, 3)));
        assert!(!joins(product, &matrix(3, 1), &matrix(3, 1)));
        assert!(!joins(product, &matrix(1, 1), &matrix(2, 2)));
    }
}
