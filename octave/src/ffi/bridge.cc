#include "ffi/bridge.h"

#include "api/object.h"
#include "array/array_value.h"

#include <exception>
#include <iostream>
#include <thread>
#include <utility>

namespace parhive {
namespace {

std::exception_ptr deferred;
const std::thread::id loading_thread = std::this_thread::get_id();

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

octave_value_list call_builtin(const std::string &name, const octave_value_list &arguments,
                               int outputs) {
  octave_value function = symbols().find_built_in_function(name);
  return interpreter().feval(function, arguments, outputs);
}

octave_value_list query_builtin(const char *name, const octave_value_list &arguments, int outputs) {
  static auto &known = *new std::unordered_map<const char *, octave_value>;
  const auto [place, is_new] = known.try_emplace(name);
  if (is_new)
    place->second = symbols().find_built_in_function(name);
  return call_unframed(place->second, arguments, outputs);
}

octave_value_list call_unframed(const octave_value &builtin, const octave_value_list &arguments,
                                int outputs) {
  const auto &function = static_cast<const octave_builtin &>(builtin.get_rep());
  return function.function() ? function.function()(arguments, outputs)
                             : function.method()(interpreter(), arguments, outputs);
}

octave_value stock_function(const std::string &topic, const std::string &name) {
  const std::string folder = octave::config::fcn_file_dir() + "/" + topic;
  return new octave_fcn_handle(octave::load_fcn_from_file(folder + "/" + name + ".m", folder),
                               name);
}

octave_value replace_builtin(const std::string &name, octave_builtin::fcn with) {
  octave_value stock = symbols().find_built_in_function(name);
  const octave_function &function = *stock.function_value();
  symbols().install_built_in_function(
      name, new octave_builtin(with, name, function.src_file_name(), function.doc_string()));
  return stock;
}

WithoutWarnings::WithoutWarnings() {
  octave_scalar_map all_off;
  all_off.assign("identifier", "all");
  all_off.assign("state", "off");
  errors.set_warning_options(all_off);
}

WithoutWarnings::~WithoutWarnings() {
  errors.set_warning_options(options);
  errors.set_last_warning_message(last_message);
  errors.set_last_warning_id(last_id);
}

bool ffi::interrupted() noexcept {
  return deferring(true, [] {
    octave_quit();
    return static_cast<bool>(deferred);
  });
}

void ffi::print(bool is_stderr, rust::Slice<const std::uint8_t> text) noexcept {
  deferring(false, [&] {
    std::ostream &stream = is_stderr ? std::cerr : octave_stdout;
    stream.write(reinterpret_cast<const char *>(text.data()),
                 static_cast<std::streamsize>(text.size()));
    stream.flush();
    octave::flush_stdout();
    return true;
  });
}

void ffi::warn(rust::Str id, rust::Str message) noexcept {
  deferring(false, [&] {
    warning_with_id(std::string(id).c_str(), "%s", std::string(message).c_str());
    return true;
  });
}

ffi::VariableFacts ffi::variable_facts(rust::Str name) noexcept {
  return deferring(VariableFacts{Shape::Undefined, false, false, 0}, [&] {
    const octave_value value = variable(name);
    const bool is_scalar = value.is_real_scalar();
    return VariableFacts{shape_of(value), evaluator().is_global(std::string(name)), is_scalar,
                         is_scalar ? value.double_value() : 0};
  });
}

ffi::FunctionKind ffi::function_kind(rust::Str name) noexcept {
  return deferring(FunctionKind::Other, [&] {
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
  return deferring(std::size_t{0}, [&] { return rough_size(variable(name)); });
}

bool ffi::variable_holds_handle(rust::Str name) noexcept {
  return deferring(false, [&] { return holds_handle_object(variable(name)); });
}

bool ffi::is_open_file(double identifier) noexcept {
  return deferring(false, [&] {
    const NDArray open = interpreter().get_stream_list().open_file_numbers().array_value();
    return std::count(open.data(), open.data() + open.numel(), identifier) > 0;
  });
}

} // namespace parhive
