// The boundary with Rust: byte conversions, and the rules that keep exceptions from crossing it.
#pragma once

#include "bridge/include/bridges.h"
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

// Runs `work` for a call from Rust, which no exception may cross. On an exception, it stores that
// for `throw_deferred` and returns `otherwise`.
template <class Result, class Work> Result defer_exceptions(Result otherwise, Work work) noexcept {
  try {
    return work();
  } catch (...) {
    defer_current_exception();
    return otherwise;
  }
}

// Rethrows the exception that a call from Rust has stored, such as Ctrl-C, if there is one.
void throw_deferred();
[[noreturn]] void throw_as_octave_error(const rust::Error &failure);

// The GUI prints and frees values on its own thread, while the interpreter is running.
bool is_interpreter_thread();
constexpr const char *not_shown_here = "  To see this, type its name in the Command Window.\n";

// Runs `work`, which may call Rust, and turns Rust's errors into Octave's. Every entry from Octave
// goes through this, so that Octave sees only its own exceptions.
template <class Work> auto with_octave_errors(Work work) {
  try {
    try {
      auto result = work();
      throw_deferred();
      return result;
    } catch (const rust::Error &) {
      // A deferred exception is the root cause, so it wins. It may be a Rust error too, hence the
      // outer `try`.
      throw_deferred();
      throw;
    }
  } catch (const rust::Error &failure) {
    throw_as_octave_error(failure);
  }
}

} // namespace parhive
