// Queries on values, for the encoder and for the classification of a loop's variables.
#include "codec/codec.h"
#include "interp/bound_method.h"

namespace parhive {
namespace {

bool holds_handle_object(const octave_value &value, int depth);

bool any_holds_handle_object(const Cell &items, int depth) {
  return std::any_of(items.data(), items.data() + items.numel(),
                     [&](const octave_value &item) { return holds_handle_object(item, depth); });
}

bool holds_handle_object(const octave_value &value, int depth) {
  if (depth > max_value_depth || is_handle_object(value))
    return true;
  if (const octave_value object = bound_object(value); object.is_defined())
    return holds_handle_object(object, depth + 1);
  if (value.iscell())
    return any_holds_handle_object(value.cell_value(), depth + 1);
  if (value.is_classdef_object()) {
    const octave::cdef_object object = octave::to_cdef(value);
    if (object.is_array())
      return object.get_class().is_handle_class();
    const auto properties = stored_properties(object);
    return std::any_of(properties.begin(), properties.end(), [&](const auto &property) {
      return holds_handle_object(property.second, depth + 1);
    });
  }
  if (!value.isstruct() && !is_old_object(value))
    return false;
  const octave_map map = value.map_value();
  for (auto field = map.begin(); field != map.end(); ++field)
    if (any_holds_handle_object(map.contents(field), depth + 1))
      return true;
  return false;
}

Properties properties_of(const octave::cdef_object &of, bool with_transient) {
  Properties stored;
  for (const auto &entry : of.get_class().get_property_map(octave::cdef_class::property_all)) {
    const octave::cdef_property &property = entry.second;
    if (const octave_value value = of.get(property.get_name());
        value.is_defined() && !property.is_constant() &&
        (with_transient || !property.get("Transient").is_true()))
      stored.emplace_back(property.get_name(), value);
  }
  return stored;
}

} // namespace

bool is_dense(const octave_value &value) {
  return value.builtin_type() <= btyp_char && !value.issparse() && !value.is_range() &&
         !value.is_diag_matrix() && !value.is_perm_matrix();
}

bool is_handle_object(const octave_value &value) {
  return value.is_classdef_object() && octave::to_cdef(value).get_class().is_handle_class();
}

bool holds_handle_object(const octave_value &value) { return holds_handle_object(value, 0); }

std::size_t rough_size(const octave_value &value) {
  // Any element of a container may be large.
  return value.iscell() || value.isstruct() ? SIZE_MAX : value.byte_size();
}

std::int64_t HandleTable::find_or_add(const octave::cdef_object &object) {
  const auto [entry, is_new] = numbers.emplace(object.get_rep(), objects.size());
  if (is_new)
    objects.push_back(object);
  return is_new ? -1 : entry->second;
}

void HandleTable::set(std::size_t number, const octave::cdef_object &object) {
  if (const auto old = numbers.find(std::as_const(objects[number]).get_rep());
      old != numbers.end() && old->second == static_cast<std::int64_t>(number))
    numbers.erase(old);
  objects[number] = object;
  numbers.emplace(object.get_rep(), number);
}

Properties stored_properties(const octave::cdef_object &of) { return properties_of(of, true); }

Properties saved_properties(const octave::cdef_object &of) { return properties_of(of, false); }

} // namespace parhive
