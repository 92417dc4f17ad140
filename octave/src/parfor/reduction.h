// A worker collects a reduction's operands, and combines those that `fold` in the parfor crate
// allows. The client applies them in iteration order, so the first value enters once.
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

  // The value for the variable. It must not be used once this collector has gone.
  octave_value variable();
  void collect(const octave_value_list &update_and_operands);
  void write_results(Encoder &out);

private:
  const ffi::Reduction &reduction;
  ffi::Class accumulator;
  std::vector<Term> terms;
  // While the last term can take more: its first operand, and those not yet concatenated.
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

  // The variable's next value. Throws a `Refusal` if only a serial run can find it.
  octave_value next_value(const std::vector<Term> &terms);
  static std::vector<Term> read_terms(Decoder &in);

private:
  const ffi::Reduction &reduction;
  std::vector<octave_value> functions;

  octave_value apply(const octave_value &value, const Term &term);
};

} // namespace parhive
