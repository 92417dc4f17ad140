// Calling Rust, and what Rust calls back.
#pragma once

#include "bridge/src/ffi.rs.h"
#include "interp/compat.h"

#include <string_view>

namespace parhive {

inline rust::Slice<const std::uint8_t> as_bytes(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t *>(text.data()), text.size()};
}

template <class Bytes> std::string as_text(const Bytes &bytes) {
  return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

template <class T> rust::Slice<const T> as_slice(const rust::Vec<T> &items) {
  return {items.data(), items.size()};
}

inline rust::Vec<std::uint8_t> as_vec(std::string_view bytes) {
  return ffi::copy_bytes(as_bytes(bytes));
}

void defer_current_exception() noexcept;

// For a callback from Rust, which no exception may cross.
template <class Result, class Work> Result deferring(Result otherwise, Work work) noexcept {
  try {
    return work();
  } catch (...) {
    defer_current_exception();
    return otherwise;
  }
}

// Throws what a callback had to keep to itself, such as Ctrl-C.
void throw_deferred();
[[noreturn]] void throw_as_octave_error(const rust::Error &failure);

// The GUI prints and frees values on a thread of its own, while the interpreter goes on.
bool is_interpreter_thread();
constexpr const char *not_shown_here = "  To see this, type its name in the Command Window.\n";

// Every way in from Octave goes through here, so that Octave sees only its own exceptions.
template <class Work> auto entering(Work work) {
  try {
    try {
      auto result = work();
      throw_deferred();
      return result;
    } catch (const rust::Error &) {
      // The true cause may be an error of Rust's too.
      throw_deferred();
      throw;
    }
  } catch (const rust::Error &failure) {
    throw_as_octave_error(failure);
  }
}

} // namespace parhive
