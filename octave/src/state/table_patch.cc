// A patch has one of three forms: a struct with a patch for each field, a cell with an array's mask
// and new elements, or a cell with just the new value.
#include "state/table_patch.h"

#include "state/snapshot.h"

namespace parhive {
namespace {

bool is_map(const octave_value &value) {
  return value.is_classdef_object() && value.class_name() == "containers.Map";
}

bool is_plain_array(const octave_value &value) {
  return value.is_defined() &&
         (value.iscell() || (value.builtin_type() <= btyp_char && !value.issparse()));
}

octave_value grown(const octave_value &array, const dim_vector &to_hold) {
  const int count = std::max(array.ndims(), static_cast<int>(to_hold.ndims()));
  dim_vector size = array.dims().redim(count);
  for (int k = 0; k < count; k++)
    size(k) =
        array.isempty() ? to_hold.redim(count)(k) : std::max(size(k), to_hold.redim(count)(k));
  return size == array.dims() ? array : array.resize(size, true);
}

boolNDArray differences(const octave_value &before, const octave_value &now) {
  if (!now.iscell()) {
    // NaN differs even from itself, so elements that are NaN on both sides count as unchanged.
    const auto is_number = [](const octave_value &array) {
      return octave::binary_op(octave_value::op_eq, array, array);
    };
    const octave_value either =
        octave::binary_op(octave_value::op_el_or, is_number(before), is_number(now));
    return octave::binary_op(octave_value::op_el_and, either,
                             octave::binary_op(octave_value::op_ne, before, now))
        .bool_array_value();
  }
  const Cell old = before.cell_value(), all = now.cell_value();
  boolNDArray differs(all.dims());
  for (octave_idx_type k = 0; k < all.numel(); k++)
    differs(k) = !is_identical(old(k), all(k)) && !(is_unset(old(k)) && is_unset(all(k)));
  return differs;
}

} // namespace

octave_value entries_of(const octave_value &table) {
  return is_map(table) ? octave::to_cdef(table).get("map") : table;
}

octave_value patch_between(const octave_value &before, const octave_value &now) {
  if (is_identical(before, now))
    return {};
  if (is_scalar_struct(now) && (is_scalar_struct(before) || is_unset(before))) {
    const octave_scalar_map all = now.scalar_map_value(), old = is_unset(before)
                                                                    ? octave_scalar_map()
                                                                    : before.scalar_map_value();
    octave_scalar_map patch;
    for (const std::string &field : all.fieldnames().std_list())
      if (const octave_value inner = patch_between(old.getfield(field), all.getfield(field));
          inner.is_defined())
        patch.setfield(field, inner);
    return patch;
  }
  if (!is_plain_array(before) || !is_plain_array(now) ||
      (before.iscell() != now.iscell() && !before.isempty()))
    return Cell(now);
  octave_value all = now;
  const octave_value old =
      grown(before.isempty() ? all.index_op(ovl(Matrix())) : before, now.dims());
  if (old.dims() != now.dims())
    return Cell(now);
  const octave_value places = differences(old, now);
  return Cell(ovl(places, all.index_op(ovl(places))));
}

octave_value patched(const octave_value &table, const octave_value &patch) {
  if (is_map(table)) {
    octave::to_cdef(table).put("map", patched(entries_of(table), patch));
    return table;
  }
  if (patch.isstruct()) {
    octave_scalar_map all =
        is_scalar_struct(table) ? table.scalar_map_value() : octave_scalar_map();
    const octave_scalar_map fields = patch.scalar_map_value();
    for (const std::string &field : fields.fieldnames().std_list())
      all.setfield(field, patched(all.getfield(field), fields.getfield(field)));
    return all;
  }
  const Cell parts = patch.cell_value();
  if (parts.numel() == 1)
    return parts(0);
  octave_value elements = parts(1);
  octave_value array =
      grown(is_unset(table) ? elements.index_op(ovl(Matrix())) : table, parts(0).dims());
  return array.assign(octave_value::op_asn_eq, "(", {ovl(grown(parts(0), array.dims()))}, elements);
}

} // namespace parhive
