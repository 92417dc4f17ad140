// Reduction variables. A worker collects the operands, and combines those that `fold` in the parfor
// crate allows. The client applies them in iteration order, so the initial value is used only once.
#pragma once

#include "codec/codec.h"

namespace parhive {

void register_reduction_type();
ffi::Class class_of(const octave_value &value);

// Operands of one step of one update, or a combination of several.
struct Term {
  std::size_t update, step;
  bool is_combined;
  octave_value_list operands;
};

class Collector {
public:
  Collector(const ffi::Reduction &reduction, ffi::Class accumulator)
      : reduction(reduction), accumulator(accumulator) {}

  // Returns the value to assign to the reduction variable. It must not outlive this collector.
  octave_value variable();
  void collect(const octave_value_list &update_and_operands);
  void write_results(Encoder &out);

private:
  const ffi::Reduction &reduction;
  ffi::Class accumulator;
  std::vector<Term> terms;
  // Whether the last term can absorb more operands. If so, `first` describes its first operand, and
  // `pieces` holds those that are not concatenated yet.
  bool is_open = false;
  ffi::Operand first{};
  std::vector<octave_value> pieces;

  void add(std::size_t update, std::size_t step, const octave_value_list &operands);
  void combine(ffi::Step step, const octave_value &operand);
  void close_term();
};

class Accumulator {
public:
  explicit Accumulator(const ffi::Reduction &reduction)
      : reduction(reduction), functions(reduction.updates.size()) {}

  // Returns the variable's next value. Throws a `Refusal` if only a serial run can compute it.
  octave_value next_value(const std::vector<Term> &terms);
  static std::vector<Term> read_terms(Decoder &in);

private:
  const ffi::Reduction &reduction;
  std::vector<octave_value> functions;

  octave_value apply(const octave_value &value, const Term &term);
};

} // namespace parhive
