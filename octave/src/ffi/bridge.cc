#include "ffi/bridge.h"

#include <exception>
#include <thread>
#include <utility>

namespace parhive {
namespace {

std::exception_ptr deferred;
const std::thread::id loading_thread = std::this_thread::get_id();

} // namespace

void defer_current_exception() noexcept {
  if (!deferred)
    deferred = std::current_exception();
}

void throw_deferred() {
  if (deferred)
    std::rethrow_exception(std::exchange(deferred, nullptr));
}

bool is_interpreter_thread() { return std::this_thread::get_id() == loading_thread; }

void throw_as_octave_error(const rust::Error &failure) {
  const std::string text = failure.what();
  const std::size_t end_of_id = text.find('\n');
  error_with_id(text.substr(0, end_of_id).c_str(), "%s", text.substr(end_of_id + 1).c_str());
}

bool ffi::interrupted() noexcept {
  return defer_exceptions(true, [] {
    octave_quit();
    return static_cast<bool>(deferred);
  });
}

} // namespace parhive
