#include "codec/broadcasts.h"

#include "codec/codec.h"
#include "interp/hooks.h"

namespace parhive {
namespace {

// A smaller array is sent sooner than it is asked for.
constexpr std::size_t worth_keeping = std::size_t{1} << 20;

// It outlives the interpreter, so it is never destroyed.
auto &held = *new std::list<octave_value>;

std::size_t address_of(const octave_value &value) {
  return reinterpret_cast<std::size_t>(&value.get_rep());
}

// Frees the arrays that the program has cleared or changed, here and on the workers.
void release_broadcasts() {
  held.remove_if([](const octave_value &it) {
    const bool is_unwanted = it.get_count() == 1;
    if (is_unwanted)
      ffi::forget_broadcast(address_of(it));
    return is_unwanted;
  });
  hooks.after_statement = held.empty() ? nullptr : release_broadcasts;
}

} // namespace

std::uint64_t broadcast(const octave_value &value, ffi::Broadcasts &of_loop) {
  if (value.byte_size() < worth_keeping)
    return 0;
  if (const std::uint64_t known = of_loop.reuse(address_of(value)))
    return known;
  if (!ffi::make_room_for_broadcast(value.byte_size()))
    return 0;
  held.remove_if([](const octave_value &it) { return !ffi::is_broadcast_kept(address_of(it)); });
  Encoder recipe;
  recipe.value(Cell(value));
  held.push_back(value);
  hooks.after_statement = release_broadcasts;
  return of_loop.add(address_of(value), recipe.payload());
}

} // namespace parhive
