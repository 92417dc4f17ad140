#include "api/public_call.h"

#include "api/object_array.h"
#include "codec/codec.h"
#include "ffi/kept_values.h"
#include "interp/builtins.h"

namespace parhive {
namespace {

constexpr int max_argument_depth = 2;
// Size limits for conversion to Rust. A larger array is a task's data, which Rust never reads.
constexpr octave_idx_type max_argument_length = 1 << 22, max_item_length = 256;

const octave_value_list *current_arguments = nullptr;

dim_vector shape_of(const ffi::Value &value, std::size_t size) {
  const auto count = static_cast<octave_idx_type>(size);
  if (value.is_column)
    return {count, 1};
  return {count > 0 ? 1 : 0, count};
}

Cell cell_of(const ffi::Value &value) {
  std::vector<octave_value> items;
  for (const ffi::Value &item : value.items)
    if (item.kind == ffi::ValueKind::Spread) {
      const Cell inner = from_rust(item.items.at(0)).cell_value();
      items.insert(items.end(), inner.data(), inner.data() + inner.numel());
    } else {
      items.push_back(from_rust(item));
    }
  Cell cell(shape_of(value, items.size()));
  std::move(items.begin(), items.end(), cell.fortran_vec());
  return cell;
}

Cell padded_rows(const ffi::Value &value, octave_idx_type columns = 0) {
  const Cell rows = cell_of(value);
  for (octave_idx_type row = 0; row < rows.numel(); row++)
    columns = std::max(columns, rows(row).numel());
  Cell table(rows.numel(), columns);
  for (octave_idx_type row = 0; row < rows.numel(); row++) {
    const Cell items = rows(row).cell_value();
    for (octave_idx_type column = 0; column < items.numel(); column++)
      table(row, column) = items(column);
  }
  return table;
}

octave_map structs_of(const ffi::Value &value) {
  const Cell table = padded_rows(value, static_cast<octave_idx_type>(value.fields.size()));
  octave_map structs(dim_vector(table.rows(), 1));
  octave_idx_type column = 0;
  for (const rust::String &field : value.fields)
    structs.setfield(std::string(field), table.column(column++));
  return structs;
}

octave_value stacked(const Cell &column) {
  if (column.numel() == 1)
    return column(0);
  try {
    return interpreter().feval("vertcat", octave_value_list(column), 1)(0);
  } catch (const octave::execution_exception &failure) {
    interpreter().recover_from_exception();
    error_with_id(
        "parhive:future:notUniform",
        "the outputs cannot be joined (%s). Use fetchOutputs (..., 'UniformOutput', false).",
        failure.message().c_str());
  }
}

Cell columns_of(const ffi::Value &value) {
  Cell columns(1, static_cast<octave_idx_type>(value.numbers.at(0)));
  const Cell table = padded_rows(value, columns.numel());
  for (octave_idx_type k = 0; k < columns.numel(); k++)
    columns(k) = value.kind == ffi::ValueKind::Columns ? octave_value(table.column(k))
                                                       : stacked(table.column(k));
  return columns;
}

} // namespace

octave_value from_rust(const ffi::Value &value) {
  switch (value.kind) {
  case ffi::ValueKind::Borrowed:
    return Decoder(value.encoded.at(0).share()).borrowed_value();
  case ffi::ValueKind::Kept:
    return kept(value.kept.at(0).number());
  case ffi::ValueKind::Item: {
    const Cell items = from_rust(value.items.at(0)).cell_value();
    return items.checkelem(static_cast<octave_idx_type>(value.numbers.at(0)));
  }
  case ffi::ValueKind::Columns:
  case ffi::ValueKind::StackedColumns:
    return columns_of(value);
  case ffi::ValueKind::Logical:
    return value.numbers.at(0) != 0;
  case ffi::ValueKind::Text:
    return as_text(value.text);
  case ffi::ValueKind::Cell:
    return cell_of(value);
  case ffi::ValueKind::Rows:
    return padded_rows(value);
  case ffi::ValueKind::Struct: {
    octave_scalar_map map;
    for (std::size_t k = 0; k < value.fields.size(); k++)
      map.assign(std::string(value.fields[k]), from_rust(value.items[k]));
    return map;
  }
  case ffi::ValueKind::Structs:
    return structs_of(value);
  case ffi::ValueKind::Objects:
    return objects_of(value, shape_of(value, value.objects.size()));
  case ffi::ValueKind::Encoded:
    return Decoder(value.encoded.at(0).share()).value();
  default:
    NDArray numbers(shape_of(value, value.numbers.size()));
    std::copy(value.numbers.begin(), value.numbers.end(), numbers.fortran_vec());
    return numbers;
  }
}

ffi::Value to_rust(const octave_value &given, Detail detail, int depth) {
  ffi::Value value{};
  std::string text;
  const bool is_outline = detail == Detail::Outline;
  const bool is_shallow = depth < max_argument_depth && !is_outline;
  const Detail of_items = detail == Detail::Items ? Detail::Outline : detail;
  const auto is_short = [&](octave_idx_type most) {
    return given.dims().numel() <= (is_outline ? std::min(most, max_item_length) : most);
  };
  if (is_parhive_object(given)) {
    value.kind = ffi::ValueKind::Objects;
    text = given.class_name();
    push_objects(value, given);
  } else if (given.is_string() && given.ndims() == 2 && given.rows() <= 1 &&
             is_short(max_argument_length)) {
    value.kind = ffi::ValueKind::Text;
    text = given.string_value();
  } else if ((given.isnumeric() || given.islogical()) && given.isreal() && !given.issparse() &&
             (!given.isobject() || given.numel() == 1) &&
             is_short(depth == 0 ? max_argument_length : max_item_length)) {
    const NDArray numbers = given.array_value();
    value.kind = given.is_bool_scalar() ? ffi::ValueKind::Logical : ffi::ValueKind::Numbers;
    std::copy_n(numbers.data(), numbers.numel(), std::back_inserter(value.numbers));
  } else if (given.is_function_handle() && (is_outline || is_shallow)) {
    const std::string name = query_builtin("func2str", ovl(given))(0).string_value();
    value.kind = ffi::ValueKind::Function;
    text = name.rfind('@', 0) == 0 ? name : "@" + name;
  } else if (given.iscell() && is_shallow) {
    const Cell items = given.cell_value();
    value.kind = ffi::ValueKind::Cell;
    for (octave_idx_type k = 0; k < items.numel(); k++)
      value.items.push_back(to_rust(items(k), of_items, depth + 1));
  } else if (given.isstruct() && given.numel() == 1 && is_shallow) {
    const octave_scalar_map map = given.scalar_map_value();
    value.kind = ffi::ValueKind::Struct;
    for (const std::string &field : map.fieldnames().std_list()) {
      value.fields.push_back(rust::String::lossy(field));
      value.items.push_back(to_rust(map.getfield(field), of_items, depth + 1));
    }
  } else {
    value.kind = ffi::ValueKind::Other;
    text = given.class_name() + " and size " + given.dims().str();
  }
  value.text = as_vec(text);
  return value;
}

octave_value picked_argument(const ffi::ArgumentRef &pick) {
  const octave_value &argument = (*current_arguments)(static_cast<octave_idx_type>(pick.argument));
  if (pick.item < 0)
    return argument;
  const Cell items = argument.cell_value();
  return items.checkelem(pick.item);
}

octave_value_list run_entry_point(const std::function<octave_value_list()> &work) {
  try {
    return with_octave_errors([&] {
      release_dropped_values();
      release_unused_payloads();
      octave_value_list results = work();
      // A future that has just finished may still hold a variable, and Octave would copy that on
      // write.
      release_dropped_values();
      return results;
    });
  } catch (const Refusal &refusal) {
    error_with_id("parhive:cannotSend", "%s", refusal.reason.c_str());
  }
}

octave_value_list call_public(const std::string &function, const octave_value_list &arguments,
                              int outputs) {
  const octave::unwind_protect_var<const octave_value_list *> outer(current_arguments, &arguments);
  const rust::String name = rust::String::lossy(function);
  const Detail detail = ffi::takes_data(name) ? Detail::Outline : Detail::Full;
  rust::Vec<ffi::Value> converted;
  for (octave_idx_type k = 0; k < arguments.length(); k++)
    converted.push_back(to_rust(arguments(k), detail));
  const ffi::Value result = ffi::call(name, as_slice(converted), static_cast<std::size_t>(outputs));
  if (result.kind == ffi::ValueKind::Spread)
    return from_rust(result.items.at(0)).cell_value();
  return result.kind == ffi::ValueKind::Nothing ? ovl() : ovl(from_rust(result));
}

} // namespace parhive
