#include "spmd/composite.h"

#include "api/public_call.h"

#include <numeric>

namespace parhive {
namespace {

void refuse_field(const std::string &type) {
  if (type[0] == '.')
    error_with_id("parhive:badIndex",
                  "a Composite has no fields. Choose a worker first, as in C{1}.name.");
}

Cell values_of(const Cell &entries) {
  const octave_value all = with_octave_errors(
      [&] { return call_public("entries", ovl(make_objects(composite_class, entries))); })(0);
  return Cell(all.cell_value().reshape(entries.dims()));
}

} // namespace

void refuse_composite(const octave_value &value) {
  if (is_composite(value))
    error_with_id(
        "parhive:mixedArray",
        "a Composite cannot join an array. Take its values with C{:}, or use a cell array.");
}

std::string outline_of(const octave_value &value) {
  return value.is_defined() ? value.dims().str() + " " + value.class_name() : "";
}

octave_value_list index_composite(const Cell &entries, const std::string &type,
                                  const std::list<octave_value_list> &index_chain, int outputs) {
  refuse_field(type);
  const Cell values = values_of(entries.index(index_chain.front()));
  octave_value result = values;
  if (type[0] == '{')
    result = values.numel() == 1 ? values(0) : octave_value(octave_value_list(values));
  return type.size() > 1 ? result.next_subsref(outputs, type, index_chain) : ovl(result);
}

octave_value assign_to_composite(Cell entries, const std::string &type,
                                 const std::list<octave_value_list> &index_chain,
                                 const octave_value &given) {
  refuse_field(type);
  NDArray all(entries.dims());
  std::iota(all.fortran_vec(), all.fortran_vec() + all.numel(), 0);
  const NDArray places = octave_value(all).index_op(index_chain.front()).array_value();
  Cell values = given.is_cs_list() ? Cell(given.list_value()) : Cell(given.storable_value());
  if (type == "(" && given.iscell()) {
    values = given.numel() == 1 ? Cell(places.dims(), given.cell_value()(0)) : given.cell_value();
  } else if (type[0] == '(') {
    error_with_id("parhive:badIndex",
                  "assign to a Composite with C{k} = value, or with C(k) = {value}.");
  } else if (type.size() > 1 && places.numel() == 1) {
    values(0) = values_of(entries.index(index_chain.front()))(0);
    values(0).assign(octave_value::op_asn_eq, type.substr(1),
                     {++index_chain.begin(), index_chain.end()}, given);
  }
  if (values.numel() != places.numel())
    error_with_id(
        "parhive:badIndex",
        "this assignment to a Composite names %ld workers, and has %ld values. Give one for each.",
        static_cast<long>(places.numel()), static_cast<long>(values.numel()));
  for (octave_idx_type k = 0; k < places.numel(); k++) {
    octave_value &entry = entries(static_cast<octave_idx_type>(places(k)));
    const octave_value_list arguments =
        ovl(make_objects(composite_class, Cell(entry)), values(k), outline_of(values(k)));
    entry = items_of(with_octave_errors([&] { return call_public("withEntry", arguments); })(0))(0);
  }
  return make_objects(composite_class, entries);
}

} // namespace parhive
