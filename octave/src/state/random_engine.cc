#include "state/random_engine.h"

#include <cmath>
#include <limits>

namespace parhive {

RandomEngine take_engine(octave_value &state) {
  if (!state.is_double_type() || !state.isreal() || state.numel() <= 1)
    return {};
  const NDArray numbers = state.array_value();
  ffi::EngineWords engine{};
  if (!ffi::read_engine({numbers.data(), static_cast<std::size_t>(numbers.numel())}, engine))
    return {};
  const auto words = static_cast<octave_idx_type>(engine.words.size());
  state = NDArray(numbers.linear_slice(0, numbers.numel() - words));
  return engine;
}

octave_value with_engine(const octave_value &state, const ffi::EngineWords &engine) {
  const NDArray own = state.array_value();
  ColumnVector all(own.numel() + static_cast<octave_idx_type>(engine.words.size()));
  std::copy(engine.words.begin(), engine.words.end(),
            std::copy_n(own.data(), own.numel(), all.fortran_vec()));
  return all;
}

octave_value draw_like(const octave_value &octaves, ffi::EngineWords &engine, bool is_normal) {
  NDArray numbers(octaves.dims());
  double *const first = numbers.fortran_vec(), *const end = first + numbers.numel();
  ffi::fill_uniform(engine, {first, static_cast<std::size_t>(numbers.numel())});
  // Rounding to single must not give 1.
  constexpr double below_one = 1 - std::numeric_limits<float>::epsilon() / 2;
  if (is_normal)
    std::transform(first, end, first,
                   [](double uniform) { return -M_SQRT2 * octave::math::erfcinv(2 * uniform); });
  else if (octaves.is_single_type())
    std::transform(first, end, first, [=](double uniform) { return std::min(uniform, below_one); });
  return octaves.is_single_type() ? octave_value(FloatNDArray(numbers)) : octave_value(numbers);
}

} // namespace parhive
