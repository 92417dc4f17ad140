#include "parfor/reduction.h"

#include "interp/scope.h"
#include "parfor/assignments.h"

namespace parhive {
namespace {

using ffi::Operator;

// `variable(k, operands...)` hands the operands of update k to the collector.
class CollectorValue : public octave_base_value {
public:
  explicit CollectorValue(Collector *collector = nullptr) : collector(collector) {}
  bool is_defined() const override { return true; }
  dim_vector dims() const override { return {1, 1}; }

  using octave_base_value::subsref;
  octave_value_list subsref(const std::string &, const IndexChain &index_chain, int) override {
    collector->collect(index_chain.front());
    return {};
  }

private:
  Collector *collector;
  DECLARE_OV_TYPEID_FUNCTIONS_AND_DATA
};
DEFINE_OV_TYPEID_FUNCTIONS_AND_DATA(CollectorValue, "parfor reduction", "parfor reduction");

ffi::Operand describe(const octave_value &value) {
  const ffi::Class kind = class_of(value);
  const dim_vector size = kind == ffi::Class::Other ? dim_vector(1, 1) : value.dims();
  return {kind, value.builtin_type(), value.issparse(), size(0), size(1), size.ndims() == 2};
}

bool concatenates(ffi::Step step) {
  return step.operation == Operator::Horzcat || step.operation == Operator::Vertcat;
}

octave_value binary(ffi::Step step, const octave_value &value, const octave_value &operand) {
  const auto symbol = [&] {
    switch (step.operation) {
    case Operator::Plus:
      return octave_value::op_add;
    case Operator::Minus:
      return octave_value::op_sub;
    case Operator::Times:
      return octave_value::op_el_mul;
    case Operator::Mtimes:
      return octave_value::op_mul;
    case Operator::And:
      return octave_value::op_el_and;
    default:
      return octave_value::op_el_or;
    }
  }();
  return step.prepends ? octave::binary_op(symbol, operand, value)
                       : octave::binary_op(symbol, value, operand);
}

// Whether a product of such values can neither overflow nor underflow. A chunk's partial product
// could do so where the serial product never does, such as after a zero.
bool is_safe_to_multiply(const octave_value &factor) {
  const double bound = factor.is_single_type() ? 1e17 : 1e150;
  const auto all_within = [bound](const double *sizes, octave_idx_type count) {
    return std::all_of(sizes, sizes + count, [bound](double size) {
      return size == 0 || (size < bound && size > 1 / bound);
    });
  };
  if (factor.issparse()) {
    const SparseMatrix sizes = factor.abs().sparse_matrix_value();
    return all_within(sizes.data(), sizes.nnz());
  }
  const NDArray sizes = (factor.is_diag_matrix() ? factor.diag() : factor).abs().array_value();
  return all_within(sizes.data(), sizes.numel());
}

// Returns one statement's operands as a single value, or undefined if merging them could change the
// result.
octave_value merged_operand(ffi::Step step, ffi::Class accumulator,
                            const octave_value_list &operands) {
  if (operands.empty() || (operands.length() > 1 && !concatenates(step)))
    return {};
  const ffi::Operand first = describe(operands(0));
  for (int k = 1; k < operands.length(); k++)
    if (!ffi::may_join({Operator::Horzcat, false}, first, describe(operands(k))))
      return {};
  if (!ffi::may_fold(step, accumulator, first.kind))
    return {};
  return operands.length() == 1 ? operands(0) : octave::Fhorzcat(operands, 1)(0);
}

} // namespace

void register_reduction_type() { CollectorValue::register_type(); }

ffi::Class class_of(const octave_value &value) {
  if (value.builtin_type() > btyp_char)
    return value.iscell() ? ffi::Class::Cell : ffi::Class::Other;
  if (value.isfloat())
    return value.iscomplex() ? ffi::Class::Complex : ffi::Class::Real;
  if (value.islogical())
    return ffi::Class::Logical;
  return value.isinteger() ? ffi::Class::Integer : ffi::Class::Char;
}

octave_value Collector::variable() { return new CollectorValue(this); }

void Collector::collect(const octave_value_list &given) {
  const auto number = static_cast<std::size_t>(given(0).double_value());
  const ffi::Update &update = reduction.updates.at(number);
  const std::size_t count = given.length() - 1;
  if (!update.function.empty())
    return add(number, 0, given.slice(1, given.length() - 1));
  if (count != update.steps.size())
    error_with_id("parhive:parfor:operand", "an operand for '%s' is not exactly one value",
                  std::string(reduction.name).c_str());
  for (std::size_t step = 0; step < count; step++)
    add(number, step, ovl(given(static_cast<octave_idx_type>(step) + 1)));
}

void Collector::add(std::size_t update, std::size_t place, const octave_value_list &operands) {
  const ffi::Step step = reduction.updates[update].steps[place];
  const octave_value operand = merged_operand(step, accumulator, operands);
  if (operand.is_undefined()) {
    close_term();
    terms.push_back({update, place, false, operands});
    // Unless it is a concatenation, this step may change the accumulator's class.
    if (!concatenates(step))
      accumulator = ffi::Class::Other;
    return;
  }
  const ffi::Operand next = describe(operand);
  const bool multiplies = step.operation == Operator::Times || step.operation == Operator::Mtimes;
  if (is_open && ffi::may_join(step, first, next) &&
      (!multiplies ||
       (is_safe_to_multiply(terms.back().operands(0)) && is_safe_to_multiply(operand))))
    return combine(step, operand);
  close_term();
  terms.push_back({update, place, operands.length() > 1, ovl(operand)});
  is_open = true;
  first = next;
}

void Collector::combine(ffi::Step step, const octave_value &operand) {
  Term &term = terms.back();
  octave_value &partial = term.operands(0);
  term.is_combined = true;
  if (concatenates(step)) {
    pieces.push_back(operand);
  } else if (step.operation == Operator::Min || step.operation == Operator::Max) {
    const auto choose = step.operation == Operator::Min ? octave::Fmin : octave::Fmax;
    partial = choose(ovl(partial, operand), 1)(0);
  } else if (step.operation == Operator::Plus || step.operation == Operator::Minus) {
    // x - a + b is x - (a - b).
    const Operator opening = reduction.updates[term.update].steps[term.step].operation;
    partial = binary({opening == step.operation ? Operator::Plus : Operator::Minus, false}, partial,
                     operand);
  } else {
    partial = binary(step, partial, operand);
  }
}

void Collector::close_term() {
  is_open = false;
  if (pieces.empty())
    return;
  Term &term = terms.back();
  const ffi::Step step = reduction.updates[term.update].steps[term.step];
  pieces.insert(pieces.begin(), term.operands(0));
  if (step.prepends)
    std::reverse(pieces.begin(), pieces.end());
  const auto join = step.operation == Operator::Horzcat ? octave::Fhorzcat : octave::Fvertcat;
  term.operands = join(std::list<octave_value>(pieces.begin(), pieces.end()), 1);
  pieces.clear();
}

void Collector::write_results(Encoder &out) {
  close_term();
  out.number(static_cast<std::int64_t>(terms.size()));
  for (const Term &term : terms) {
    for (const std::size_t number : {term.update, term.step, std::size_t{term.is_combined},
                                     static_cast<std::size_t>(term.operands.length())})
      out.number(static_cast<std::int64_t>(number));
    for (int k = 0; k < term.operands.length(); k++)
      out.variable(std::string(reduction.name), term.operands(k));
  }
}

std::vector<Term> Accumulator::read_terms(Decoder &in) {
  std::vector<Term> terms(in.count());
  for (Term &term : terms) {
    term.update = in.number();
    term.step = in.number();
    term.is_combined = in.number() != 0;
    term.operands.resize(static_cast<octave_idx_type>(in.count()));
    for (int k = 0; k < term.operands.length(); k++)
      term.operands(k) = in.value();
  }
  return terms;
}

octave_value Accumulator::next_value(const std::vector<Term> &terms) {
  const std::string name(reduction.name);
  octave_value value = evaluator().varval(name);
  for (const Term &term : terms) {
    const ffi::Update &update = reduction.updates.at(term.update);
    const ffi::Step step = update.steps.at(term.step);
    if (term.is_combined && !ffi::may_fold(step, class_of(value), class_of(term.operands(0))))
      throw Refusal{"'" + name + "' has become " + value.class_name() + " on the way, so the " +
                    "order of its terms matters. Give it that class before the loop."};
    const ErrorLineOverride at(static_cast<int>(update.line));
    try {
      value = apply(value, term);
    } catch (const octave::execution_exception &failure) {
      if (!update.in_try)
        throw;
      interpreter().recover_from_exception();
      throw Refusal{"adding to '" + name + "' at line " + std::to_string(update.line) +
                    " fails, and its try block must see that in order: " + failure.message()};
    }
  }
  return value;
}

octave_value Accumulator::apply(const octave_value &value, const Term &term) {
  octave_quit();
  const ffi::Update &update = reduction.updates[term.update];
  if (update.function.empty())
    return binary(update.steps[term.step], value, term.operands(0));
  octave_value &function = functions[term.update];
  if (function.is_undefined())
    function = evaluate(std::string(update.line - 1, '\n') + std::string(update.function));
  const octave_value_list results =
      interpreter().feval(function, ovl(value).append(term.operands), 1);
  if (results.empty() || results(0).is_undefined())
    error_with_id("Octave:undefined-function", "value on the right hand side is undefined");
  return results(0);
}

} // namespace parhive
