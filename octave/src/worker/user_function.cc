#include "worker/user_function.h"

#include "interp/builtins.h"

#include <cstdio>
#include <iostream>

namespace parhive {
namespace {

ffi::OctaveError to_octave_error(const std::exception_ptr &failure) {
  try {
    return parhive::to_octave_error(error_of(failure));
  } catch (const Refusal &refusal) {
    return {"parhive:cannotSend", rust::String::lossy("it cannot return " + refusal.reason), {}};
  } catch (const octave::interrupt_exception &) {
    return {"parhive:task:interrupted", "its Octave was sent an interrupt. Run it again.", {}};
  }
}

} // namespace

Cell call_function(octave_value function, const octave_value_list &arguments, int wanted) {
  if (function.is_string() && function.string_value().rfind('@', 0) == 0)
    function = call_builtin("str2func", ovl(function), 1)(0);
  const octave_value_list returned = interpreter().feval(function, arguments, wanted);
  octave_value_list given;
  for (octave_idx_type k = 0; k < returned.length(); k++)
    given.append(returned(k).is_cs_list() ? returned(k).list_value() : ovl(returned(k)));
  Cell outputs(1, wanted);
  for (int k = 0; k < wanted; k++) {
    if (k >= given.length() || given(k).is_undefined())
      error_with_id("parhive:task:missingOutput",
                    "it asks for %d outputs, but its function did not give output %d. Ask for "
                    "fewer, or set it.",
                    wanted, k + 1);
    outputs(k) = given(k).storable_value();
  }
  return outputs;
}

std::unique_ptr<Encoder> run_function(const octave_value &function,
                                      const octave_value_list &arguments, int wanted) {
  const Cell outputs = call_function(function, arguments, wanted);
  auto out = std::make_unique<Encoder>();
  out->value(outputs);
  return out;
}

octave::execution_exception error_of(const std::exception_ptr &failure) {
  try {
    with_octave_errors([&]() -> bool { std::rethrow_exception(failure); });
  } catch (const octave::index_exception &raised) {
    return {"error", raised.err_id(), raised.message(), raised.stack_info()};
  } catch (const octave::execution_exception &raised) {
    return raised;
  } catch (const std::bad_alloc &) {
    return {"error", "Octave:bad-alloc", "out of memory on a worker. Try fewer workers."};
  }
  return {};
}

ffi::OctaveError to_octave_error(const octave::execution_exception &raised) {
  ffi::OctaveError converted{
      rust::String::lossy(raised.identifier()), rust::String::lossy(raised.message()), {}};
  for (const octave::frame_info &frame : raised.stack_info())
    converted.stack.push_back({as_vec(frame.file_name()), rust::String::lossy(frame.fcn_name()),
                               frame.line(), frame.column()});
  return converted;
}

void report_outcome(ffi::Worker &link, const std::exception_ptr &failure,
                    std::unique_ptr<Encoder> results) {
  flush_output();
  // Flushing the last bytes can fail too, which must fail the call and not the worker.
  try {
    if (!failure)
      results->payload();
  } catch (const rust::Error &) {
    return report_outcome(link, std::current_exception(), nullptr);
  }
  if (failure) {
    link.report_failed(to_octave_error(failure));
    interpreter().recover_from_exception();
  } else {
    link.report_done(results->payload());
  }
  results.reset();
  release_unused_payloads();
}

void flush_output() {
  octave::flush_stdout();
  std::cout.flush();
  // Also flushes the files that the user's code has left open.
  std::fflush(nullptr);
}

} // namespace parhive
