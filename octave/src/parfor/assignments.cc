#include "parfor/assignments.h"

#include <octave/ov-null-mat.h>
#include <octave/ov-re-mat.h>

namespace parhive {
namespace {

bool is_whole_subscript(const octave_value &subscript) {
  if (!subscript.is_real_scalar() || subscript.islogical() || subscript.is_string())
    return false;
  const double number = subscript.double_value();
  return number >= 1 && number < 0x1p53 && number == std::floor(number);
}

// Ranges and other lazy arrays are spelled out, so that their elements can be packed.
octave_value packable(const octave_value &value) {
  const bool is_lazy = value.builtin_type() == btyp_double && !value.is_scalar_type() &&
                       !value.issparse() && !value.is_diag_matrix() && !value.is_perm_matrix() &&
                       value.type_id() != octave_matrix::static_type_id();
  return is_lazy ? octave_value(value.array_value()) : value.storable_value();
}

// Shorter dense vectors are not worth a look.
constexpr octave_idx_type shortest_compressed = 1024;

bool is_mostly_zero(const octave_value &vector) {
  if (vector.type_id() != octave_matrix::static_type_id() || vector.numel() < shortest_compressed)
    return false;
  const auto *elements = static_cast<const double *>(vector.mex_get_data());
  const octave_idx_type count = vector.numel();
  octave_idx_type allowed = count / 32;
  // A sparse matrix cannot hold a negative zero.
  return std::all_of(elements, elements + count, [&](double element) {
    return element == 0 ? !std::signbit(element) : allowed-- > 0;
  });
}

octave_value transposed(const octave_value &matrix) {
  return octave::unary_op(octave_value::op_transpose, matrix);
}

bool is_row(Was was) { return was == Was::SparseRow || was == Was::DenseRow; }
bool was_dense(Was was) { return was == Was::DenseColumn || was == Was::DenseRow; }

std::pair<octave_value, Was> compressed(const octave_value &value) {
  const bool is_sparse = value.issparse();
  if ((!is_sparse && !is_mostly_zero(value)) || value.ndims() != 2 ||
      std::min(value.rows(), value.columns()) != 1 || value.numel() == 1)
    return {value, Was::Itself};
  const bool is_column = value.columns() == 1;
  if (is_sparse)
    return {is_column ? value : transposed(value), is_column ? Was::SparseColumn : Was::SparseRow};
  return {SparseMatrix(Matrix(value.array_value().as_column())),
          is_column ? Was::DenseColumn : Was::DenseRow};
}

octave_value expanded(const octave_value &column, Was was) {
  const octave_value turned = is_row(was) ? transposed(column) : column;
  return was_dense(was) ? octave_value(turned.matrix_value()) : turned;
}

// Only a literal [] or '' deletes, as in `c{i}(2) = []`.
octave_value as_literal(const octave_value &empty) {
  if (!empty.is_string())
    return octave_null_matrix::instance;
  return empty.is_dq_string() ? octave_null_str::instance : octave_null_sq_str::instance;
}

} // namespace

AtLine::AtLine(int other) {
  frame->line(other);
  frame->column(-1);
}

AtLine::~AtLine() {
  frame->line(line);
  frame->column(column);
}

bool AssignmentLog::Run::take(const octave_value_list &next, const octave_value &its_value,
                              Was its_form) {
  const octave_value_list &first = links.front();
  if (!can_grow || its_form != was || next.length() != first.length() ||
      its_value.type_id() != value.type_id() ||
      (!value.is_scalar_type() && its_value.dims() != value.dims()))
    return false;
  int differing = varying;
  for (int k = 0; k < first.length(); k++) {
    if (first(k).is_magic_colon() ? !next(k).is_magic_colon() : !is_whole_subscript(next(k)))
      return false;
    if (k != differing && !first(k).is_magic_colon() &&
        first(k).double_value() != next(k).double_value()) {
      if (differing >= 0)
        return false;
      differing = k;
    }
  }
  if (differing < 0)
    return false;
  varying = differing;
  subscripts.push_back(next(varying).double_value());
  values.push_back(its_value);
  return true;
}

void AssignmentLog::add(const std::string &type, const Links &links, const octave_value &given) {
  const bool is_plain = type == "(" && !given.isnull();
  const auto [value, was] = is_plain ? compressed(packable(given)) : std::pair(given, Was::Itself);
  if (is_plain && !runs.empty() && runs.back().take(links.front(), value, was))
    return;
  bool can_grow = was != Was::Itself || (is_plain && is_dense(value) && !value.isempty());
  for (int k = 0; can_grow && k < links.front().length(); k++)
    can_grow = links.front()(k).is_magic_colon() || is_whole_subscript(links.front()(k));
  runs.push_back({evaluator().current_line(), type, links, value, was, can_grow, -1, {}, {}});
}

void AssignmentLog::write(Encoder &out) const {
  out.number(static_cast<std::int64_t>(runs.size()));
  for (const Run &run : runs) {
    out.number(run.line);
    out.text(run.type);
    for (const octave_value_list &link : run.links) {
      out.number(link.length());
      for (int k = 0; k < link.length(); k++)
        out.value(link(k));
    }
    out.value(run.value.storable_value());
    out.number(run.value.isnull());
    out.number(static_cast<std::int64_t>(run.was));
    out.number(run.varying);
    if (run.varying >= 0) {
      RowVector subscripts(static_cast<octave_idx_type>(run.subscripts.size()));
      std::copy(run.subscripts.begin(), run.subscripts.end(), subscripts.fortran_vec());
      out.value(subscripts);
      out.columns(run.values);
    }
  }
}

Assignments::Assignments(Decoder &in) : runs(in.count()) {
  for (Run &run : runs) {
    run.line = static_cast<int>(in.number());
    run.type = in.text();
    run.links.resize(run.type.size());
    for (octave_value_list &link : run.links) {
      link.resize(static_cast<octave_idx_type>(in.count()));
      for (int k = 0; k < link.length(); k++)
        link(k) = in.value();
    }
    run.value = in.value();
    if (in.number() != 0)
      run.value = as_literal(run.value);
    run.was = static_cast<Was>(in.number());
    run.varying = static_cast<int>(in.number());
    if (run.varying >= 0) {
      run.subscripts = in.borrowed_value();
      run.columns = in.borrowed_value();
    }
  }
}

Output::Output(const ffi::Slice &slice, double largest)
    : slice(slice), name(slice.name), limit(largest + static_cast<double>(slice.offset)),
      may_pad(!slice.read) {}

void Output::trim() {
  octave_value &array = frame->varref(symbol);
  const int along = std::exchange(padded, -1);
  if (along < 0 || array.dims()(along) == used)
    return;
  octave_value_list kept(array.ndims(), octave_value::magic_colon_t);
  kept(along) = octave::idx_vector(0, used);
  array = array.index_op(kept).storable_value();
}

void Output::make_room(octave_idx_type reach, int subscripts) {
  octave_value &array = frame->varref(symbol);
  if (!may_pad || array.issparse() || array.builtin_type() == btyp_unknown ||
      array.is_function_handle() || array.numel() < 2 ||
      subscripts != static_cast<int>(slice.spans.size()))
    return;
  dim_vector size = array.dims();
  const bool is_vector = subscripts == 1 && size.ndims() == 2 && (size(0) == 1 || size(1) == 1);
  const int along = is_vector ? (size(0) == 1 ? 1 : 0) : static_cast<int>(slice.position);
  if ((!is_vector && subscripts != size.ndims()) || reach <= size(along))
    return;
  if (padded < 0)
    used = size(along);
  padded = along;
  size(along) = std::max(reach, std::min(2 * reach, static_cast<octave_idx_type>(limit)));
  array = array.resize(size);
}

void Output::assign(const std::string &type, const Links &links, const octave_value &value,
                    double reach) {
  // Deeper down, Octave treats an element that it has just added unlike an empty one.
  if (type.size() > 1 && type != "(.") {
    may_pad = false;
    trim();
  }
  unfinished = reach;
  make_room(static_cast<octave_idx_type>(reach), static_cast<int>(links.front().length()));
  frame->assign(octave_value::op_asn_eq, symbol, type, links, value);
  unfinished = 0;
  used = std::max(used, static_cast<octave_idx_type>(reach));
}

void Assignments::apply(Output &output) const {
  for (const Run &run : runs) {
    const AtLine at(run.line);
    try {
      run.apply(output);
    } catch (octave::index_exception &failure) {
      failure.set_var(output.name);
      error_with_id(failure.err_id(), "%s", failure.message().c_str());
    }
  }
}

// The first assignment settles the target's class and shape, so the rest can go in as one.
void Assignments::Run::apply(Output &output) const {
  octave_value_list link = links.front();
  const auto sliced = static_cast<int>(output.slice.position);
  const auto reach = [&] {
    return sliced < link.length() && is_whole_subscript(link(sliced)) ? link(sliced).double_value()
                                                                      : 0;
  };
  output.assign(type, links, expanded(value, was), reach());
  if (varying < 0)
    return;
  const NDArray each = subscripts.array_value();
  const octave_value block = as_one_block(output.value());
  if (block.is_defined()) {
    link(varying) = *std::max_element(each.data(), each.data() + each.numel());
    const double furthest = reach();
    link(varying) = subscripts;
    return output.assign(type, {link}, block, furthest);
  }
  octave_value all = columns;
  for (octave_idx_type k = 0; k < each.numel(); k++) {
    link(varying) = each(k);
    const octave_value column = all.index_op(ovl(octave_value::magic_colon_t, k + 1));
    output.assign(type, {link}, expanded(column.reshape(value.dims()), was), reach());
  }
}

// The packed values, shaped to fill all their subscripts at once; undefined if that could differ
// from assigning them one by one.
octave_value Assignments::Run::as_one_block(const octave_value &target) const {
  const octave_value_list &link = links.front();
  const int count = static_cast<int>(link.length());
  if (target.builtin_type() > btyp_char)
    return {};
  // Octave reshapes no sparse matrix to more dimensions.
  if (was != Was::Itself)
    return as_sparse_block(target);
  const dim_vector extent = target.dims().redim(count);
  dim_vector shape = dim_vector(1, 1).redim(std::max(count, 2));
  octave_idx_type before = 1, after = 1;
  for (int k = 0; k < count; k++)
    if (link(k).is_magic_colon())
      (k < varying ? before : after) *= shape(k) = extent(k);
  if (before * after != value.numel())
    return {};
  shape(varying) = subscripts.numel();
  if (after == 1)
    return columns.reshape(shape);
  Array<int> last_two_swapped(dim_vector(3, 1));
  std::copy_n(std::array{0, 2, 1}.begin(), 3, last_two_swapped.fortran_vec());
  return columns.reshape({before, after, shape(varying)}).permute(last_two_swapped).reshape(shape);
}

octave_value Assignments::Run::as_sparse_block(const octave_value &target) const {
  const octave_value_list &link = links.front();
  if (link.length() != 2 || !link(1 - varying).is_magic_colon() ||
      target.dims().redim(2)(1 - varying) != value.numel())
    return {};
  const octave_value block = varying == 0 ? transposed(columns) : columns;
  return was_dense(was) && !target.issparse() ? octave_value(block.matrix_value()) : block;
}

} // namespace parhive
