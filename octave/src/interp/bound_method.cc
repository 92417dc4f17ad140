#include "interp/bound_method.h"

namespace parhive {
namespace {

// Octave has no accessor for the bound object, and no header defines the class that holds it. This
// struct mirrors that class's first members.
struct ClassSimpleHandle : octave::base_fcn_handle {
  octave_value object, method;
};

// Reaches the private `m_rep`: access checks do not apply to an explicit instantiation.
octave::base_fcn_handle *representation_of(const octave_fcn_handle &handle);
template <auto member> struct HandleAccess {
  friend octave::base_fcn_handle *representation_of(const octave_fcn_handle &handle) {
    return (handle.*member).get();
  }
};
template struct HandleAccess<&octave_fcn_handle::m_rep>;

} // namespace

octave_value bound_object(const octave_value &value) {
  octave_fcn_handle *handle = value.is_function_handle() ? value.fcn_handle_value() : nullptr;
  if (!handle || !handle->is_class_simple() || handle->fcn_val().is_undefined())
    return {};
  const auto *parts = static_cast<const ClassSimpleHandle *>(representation_of(*handle));
  if (!parts->method.is_copy_of(handle->fcn_val()))
    error_with_id("parhive:internal", "parhive does not know how this Octave keeps handles to "
                                      "methods. Use an anonymous function, and report this.");
  return parts->object;
}

octave_value bind_method(const octave_value &object, const std::string &name) {
  const std::string class_name = object.class_name();
  const octave::cdef_method method = octave::to_cdef(object).get_class().find_method(name);
  if (!method.ok())
    error_with_id("parhive:value:missingMethod",
                  "the class %s has no method '%s' here. Put the same version of it on the path.",
                  class_name.c_str(), name.c_str());
  octave_value function = method.get_function();
  // A method in a file of its own is an empty function until its first call.
  if (function.is_user_function() && !function.user_function_value()->body()) {
    const std::string owner =
        octave::to_cdef(method.get("DefiningClass")).get("Name").string_value();
    if (const octave_value loaded = symbols().find_method(name, owner); loaded.is_defined())
      function = loaded;
  }
  return new octave_fcn_handle(object, function, class_name, name);
}

} // namespace parhive
