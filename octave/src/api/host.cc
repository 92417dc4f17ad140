// Implements `workspace.h`, and the part of `host.h` that prints for Rust.
#include "array/array_value.h"

#include <iostream>

namespace parhive {
namespace {

octave_value variable(rust::Str name) { return evaluator().varval(std::string(name)); }

bool is_plain_object_array(const octave_value &value) {
  const auto overloads = [&](const char *method) {
    return symbols().find_method(method, value.class_name()).is_defined();
  };
  return (value.is_classdef_object() || is_old_object(value)) && !overloads("subsref") &&
         !overloads("subsasgn") && !overloads("size") && !overloads("end");
}

ffi::Shape shape_of(const octave_value &value) {
  if (value.is_undefined())
    return ffi::Shape::Undefined;
  if (is_handle_object(value) && !octave::to_cdef(value).is_array())
    return ffi::Shape::HandleObject;
  if (as_array(value))
    return ffi::Shape::Opaque;
  const bool is_array = value.isnumeric() || value.islogical() || value.is_string() ||
                        value.iscell() || value.isstruct();
  return is_array || is_plain_object_array(value) ? ffi::Shape::Array : ffi::Shape::Opaque;
}

} // namespace

void ffi::print(bool is_stderr, rust::Slice<const std::uint8_t> text) noexcept {
  defer_exceptions(false, [&] {
    std::ostream &stream = is_stderr ? std::cerr : octave_stdout;
    stream.write(reinterpret_cast<const char *>(text.data()),
                 static_cast<std::streamsize>(text.size()));
    stream.flush();
    octave::flush_stdout();
    return true;
  });
}

void ffi::warn(rust::Str id, rust::Str message) noexcept {
  defer_exceptions(false, [&] {
    warning_with_id(std::string(id).c_str(), "%s", std::string(message).c_str());
    return true;
  });
}

ffi::VariableFacts ffi::variable_facts(rust::Str name) noexcept {
  return defer_exceptions(VariableFacts{Shape::Undefined, false, false, 0}, [&] {
    const octave_value value = variable(name);
    const bool is_scalar = value.is_real_scalar();
    return VariableFacts{shape_of(value), evaluator().is_global(std::string(name)), is_scalar,
                         is_scalar ? value.double_value() : 0};
  });
}

ffi::FunctionKind ffi::function_kind(rust::Str name) noexcept {
  return defer_exceptions(FunctionKind::Other, [&] {
    octave_value found;
    try {
      found = symbols().find_function(std::string(name));
    } catch (const octave::execution_exception &) {
      // A file that does not parse is only an error if the loop reaches it.
      interpreter().recover_from_exception();
    }
    if (found.is_user_script())
      return FunctionKind::Script;
    const octave_function *function = found.is_function() ? found.function_value() : nullptr;
    const bool is_octaves =
        found.is_builtin_function() || (function && function->is_system_fcn_file());
    return is_octaves ? FunctionKind::BuiltIn : FunctionKind::Other;
  });
}

std::uint64_t ffi::variable_bytes(rust::Str name) noexcept {
  return defer_exceptions(std::size_t{0}, [&] { return rough_size(variable(name)); });
}

bool ffi::variable_holds_handle(rust::Str name) noexcept {
  return defer_exceptions(false, [&] { return holds_handle_object(variable(name)); });
}

bool ffi::is_open_file(double identifier) noexcept {
  return defer_exceptions(false, [&] {
    const NDArray open = interpreter().get_stream_list().open_file_numbers().array_value();
    return std::count(open.data(), open.data() + open.numel(), identifier) > 0;
  });
}

} // namespace parhive
