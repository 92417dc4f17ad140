#include "parfor/iterations.h"

namespace parhive {
namespace {

constexpr double largest_exact_integer = 0x1p53;

bool is_exact_integer(double value) {
  return value == std::floor(value) && std::abs(value) < largest_exact_integer;
}

[[noreturn]] void refuse_range() {
  throw Refusal{"its range is not a row of distinct integers. Loop over 1:numel(values), and take "
                "values(k) in the body."};
}

} // namespace

bool are_distinct_integers(const NDArray &values) {
  std::vector<double> sorted(values.data(), values.data() + values.numel());
  if (!std::all_of(sorted.begin(), sorted.end(), is_exact_integer))
    return false;
  std::sort(sorted.begin(), sorted.end());
  return std::adjacent_find(sorted.begin(), sorted.end()) == sorted.end();
}

Iterations::Iterations(octave_value range) {
  if (!range.isnumeric() || !range.isreal() || range.issparse() || range.ndims() != 2 ||
      range.rows() != 1)
    refuse_range();
  count = range.numel();
  zero = octave::binary_op(octave_value::op_mul, range.index_op(ovl(1)), 0.0);
  first = range.index_op(ovl(1)).double_value();
  if (count > 1)
    step = range.index_op(ovl(2)).double_value() - first;
  bool is_even = step != 0 && is_exact_integer(first) && is_exact_integer(step) &&
                 is_exact_integer(value_of(count - 1));
  if (range.is_range() && !is_even)
    refuse_range();
  if (range.is_range())
    return;
  const NDArray all = range.array_value();
  for (octave_idx_type k = 0; is_even && k < all.numel(); k++)
    is_even = all(k) == value_of(k);
  if (is_even)
    return;
  if (!are_distinct_integers(all))
    refuse_range();
  step = 0;
  listed = all;
}

octave_value Iterations::variable_at(std::uint64_t iteration) const {
  const double value = value_of(iteration);
  return zero.is_double_type() ? value : octave::binary_op(octave_value::op_add, zero, value);
}

NDArray Iterations::values(std::uint64_t from, std::uint64_t how_many) const {
  NDArray all(dim_vector(1, static_cast<octave_idx_type>(how_many)));
  std::generate_n(all.fortran_vec(), how_many, [&] { return value_of(from++); });
  return all;
}

double Iterations::largest() const {
  return step == 0 ? *std::max_element(listed.data(), listed.data() + listed.numel())
                   : std::max(first, value_of(count - 1));
}

} // namespace parhive
