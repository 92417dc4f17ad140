#include "state/snapshot.h"

#include "interp/bound_method.h"

#include <cstring>
#include <unordered_set>

namespace parhive {
namespace {

constexpr octave_idx_type sampled_elements = 8;
constexpr int sampled_depth = 4;
constexpr std::size_t bytes_of_element = 64;

std::size_t sampled_bytes(const octave_value &value, int depth);

std::size_t sampled_bytes(const Cell &items, int depth) {
  const octave_idx_type count = items.numel(), sampled = std::min(count, sampled_elements);
  std::size_t bytes = 0;
  for (octave_idx_type k = 0; k < sampled; k++)
    bytes += bytes_of_element + sampled_bytes(items(k * count / sampled), depth + 1);
  return sampled == 0 ? 0 : bytes / sampled * count;
}

std::size_t sampled_bytes(const octave_value &value, int depth) {
  if (value.builtin_type() <= btyp_char)
    return value.byte_size();
  if (depth > sampled_depth)
    return 0;
  if (value.iscell())
    return sampled_bytes(value.cell_value(), depth);
  std::size_t bytes = 0;
  if (value.isstruct() || is_old_object(value)) {
    const octave_map map = value.map_value();
    for (auto field = map.begin(); field != map.end(); ++field)
      bytes += sampled_bytes(map.contents(field), depth);
  } else if (value.is_classdef_object() && !octave::to_cdef(value).is_array() &&
             !octave::to_cdef(value).is_meta_object()) {
    for (const auto &[name, property] : stored_properties(octave::to_cdef(value)))
      bytes += sampled_bytes(property, depth + 1);
  }
  return bytes;
}

// Appends the value's direct children to `to`.
void add_contents(const octave_value &value, std::vector<octave_value> &to) {
  const auto add_all = [&](const Cell &items) {
    std::copy_if(items.data(), items.data() + items.numel(), std::back_inserter(to),
                 [](const octave_value &item) { return item.builtin_type() > btyp_char; });
  };
  if (value.iscell()) {
    add_all(value.cell_value());
  } else if (value.isstruct() || is_old_object(value)) {
    const octave_map map = value.map_value();
    for (auto field = map.begin(); field != map.end(); ++field)
      add_all(map.contents(field));
  } else if (const octave_value object = bound_object(value); object.is_defined()) {
    to.push_back(object);
  } else if (value.is_function_handle() && value.fcn_handle_value()->is_anonymous()) {
    to.push_back(value.fcn_handle_value()->workspace().cell_value()(0));
  } else if (value.is_classdef_object() && octave::to_cdef(value).is_array()) {
    const Array<octave::cdef_object> elements = octave::to_cdef(value).array_value();
    for (octave_idx_type k = 0; k < elements.numel(); k++)
      if (elements(k).ok())
        to.push_back(octave::to_ov(elements(k)));
  } else if (value.is_classdef_object()) {
    for (const auto &[name, property] : stored_properties(octave::to_cdef(value)))
      to.push_back(property);
  }
}

} // namespace

std::vector<octave::cdef_object> handle_objects_in(const octave_value &whole) {
  std::vector<octave::cdef_object> found;
  if (whole.builtin_type() <= btyp_char)
    return found;
  // Holds each visited value, so that its address is not reused.
  std::vector<octave_value> values{whole};
  std::unordered_set<const void *> seen;
  for (std::size_t next = 0; next < values.size(); next++) {
    const octave_value value = values[next];
    if (!value.is_classdef_object()) {
      if (seen.insert(&value.get_rep()).second)
        add_contents(value, values);
      continue;
    }
    const octave::cdef_object object = octave::to_cdef(value);
    if (object.is_meta_object() || !seen.insert(object.get_rep()).second)
      continue;
    if (!object.is_array() && object.is_handle_object())
      found.push_back(object);
    add_contents(value, values);
  }
  return found;
}

bool is_equal(const octave_value &one, const octave_value &other) {
  if (is_identical(one, other))
    return true;
  if (one.is_undefined() || other.is_undefined() || one.builtin_type() != other.builtin_type())
    return false;
  if (one.builtin_type() != btyp_unknown && one.dims() != other.dims())
    return false;
  if (is_dense(one) && one.type_id() == other.type_id() && one.byte_size() > min_shared_bytes &&
      one.mex_get_data())
    return std::memcmp(one.mex_get_data(), other.mex_get_data(), one.byte_size()) == 0;
  try {
    Encoder first(Encoder::Into::Memory), second(Encoder::Into::Memory);
    first.is_verbatim = second.is_verbatim = true;
    first.value(one);
    second.value(other);
    const auto is_same = [](const auto &a, const auto &b) { return a.is(b); };
    const auto &ones = first.handles.objects, &others = second.handles.objects;
    return first.memory() == second.memory() &&
           std::equal(ones.begin(), ones.end(), others.begin(), others.end(), is_same);
  } catch (const Refusal &) {
    return false;
  }
}

std::size_t estimated_bytes(const octave_value &value) { return sampled_bytes(value, 0); }

Snapshot::Snapshot(const octave_value &value) : value(value), objects(handle_objects_in(value)) {
  std::transform(objects.begin(), objects.end(), std::back_inserter(properties), stored_properties);
}

bool Snapshot::objects_are_unchanged() const {
  for (std::size_t k = 0; k < objects.size(); k++)
    for (const auto &[name, held] : properties[k])
      if (!held.is_copy_of(objects[k].get(name)))
        return false;
  return true;
}

void Snapshot::swap_properties() {
  for (std::size_t k = 0; k < objects.size(); k++)
    for (auto &[name, held] : properties[k])
      objects[k].put(name, std::exchange(held, objects[k].get(name)));
}

} // namespace parhive
