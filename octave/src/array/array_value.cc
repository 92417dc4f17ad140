#include "array/array_value.h"

#include "ffi/kept.h"
#include "interp/builtins.h"
#include "spmd/composite.h"

namespace parhive {
namespace {

// Its folder holds the methods of both classes.
constexpr const char *array_root_class = "parhive_array";

// Octave's own function that has asked for the elements, through any others of its library.
std::string asking_function() {
  std::string name = "this operation";
  for (const auto &frame : evaluator().backtrace_frames()) {
    const octave_function *function = frame->function();
    if (!function->is_system_fcn_file())
      break;
    name = function->is_subfunction() || function->is_private_function() ? name : function->name();
  }
  const octave_function *innermost = evaluator().current_function();
  const bool is_compiled =
      innermost && !innermost->is_user_code() && innermost->name() != "__parhive__";
  return name == "this operation" && is_compiled ? innermost->name() : name;
}

octave_value_list with_subscripts(octave_value_list arguments,
                                  const octave_value_list &subscripts) {
  for (octave_idx_type k = 0; k < subscripts.length(); k++)
    arguments.append(subscripts(k).is_magic_colon() ? octave_value(":") : subscripts(k));
  return arguments;
}

class ArrayType : public octave_base_value {
  DECLARE_OV_TYPEID_FUNCTIONS_AND_DATA
};
DEFINE_OV_TYPEID_FUNCTIONS_AND_DATA(ArrayType, "distributed array", "distributed");

#define PARHIVE_ASK(question)                                                                      \
  bool question() const override { return model.question(); }
#define PARHIVE_CONVERT(Type, conversion)                                                          \
  Type conversion() const override { return ordinary().conversion(); }
#define PARHIVE_FORCE(Type, conversion)                                                            \
  Type conversion(bool forces) const override { return ordinary().conversion(forces); }

class SpreadArray : public ArrayValue {
public:
  octave_base_value *clone() const override { return new SpreadArray(*this); }
  int type_id() const override { return ArrayType::static_type_id(); }
  std::string type_name() const override { return ArrayType::static_type_name(); }
  // For `x(k) = this`, where there is no `x` yet.
  octave_base_value *empty_clone() const override { return ordinary().get_rep().empty_clone(); }
  std::string class_name() const override {
    return is_composite(part) ? "distributed" : "codistributed";
  }
  dim_vector dims() const override { return size; }
  bool is_defined() const override { return true; }
  bool is_constant() const override { return true; }
  // For methods, and for concatenation.
  bool isobject() const override { return true; }
  bool print_as_scalar() const override {
    return whole.is_defined() && whole.get_rep().print_as_scalar();
  }

  PARHIVE_ASK(isnumeric)
  PARHIVE_ASK(islogical)
  PARHIVE_ASK(isreal)
  PARHIVE_ASK(iscomplex)
  PARHIVE_ASK(isfloat)
  PARHIVE_ASK(isinteger)
  PARHIVE_ASK(issparse)

  // Whatever wants the elements gets them only if there is at most one.
  octave_value ordinary() const {
    if (whole.is_undefined())
      error_with_id("parhive:distributed:unsupported",
                    "%s is not available for distributed arrays. If the array fits in one process, "
                    "use gather first.",
                    asking_function().c_str());
    return whole;
  }

  PARHIVE_FORCE(double, double_value)
  PARHIVE_FORCE(float, float_value)
  PARHIVE_FORCE(Complex, complex_value)
  PARHIVE_FORCE(bool, bool_value)
  PARHIVE_FORCE(Matrix, matrix_value)
  PARHIVE_FORCE(NDArray, array_value)
  PARHIVE_FORCE(FloatNDArray, float_array_value)
  PARHIVE_FORCE(ComplexMatrix, complex_matrix_value)
  PARHIVE_FORCE(ComplexNDArray, complex_array_value)
  PARHIVE_FORCE(boolNDArray, bool_array_value)
  PARHIVE_FORCE(SparseMatrix, sparse_matrix_value)
  PARHIVE_FORCE(SparseComplexMatrix, sparse_complex_matrix_value)
  PARHIVE_FORCE(octave::idx_vector, index_vector)
  PARHIVE_CONVERT(Cell, cell_value)
  PARHIVE_CONVERT(octave_map, map_value)
  octave_value map(unary_mapper_t mapper) const override { return ordinary().map(mapper); }
  octave_value resize(const dim_vector &dims, bool fills) const override {
    return ordinary().resize(dims, fills);
  }

  type_conv_info numeric_conversion_function() const override {
    return {[](const octave_base_value &it) {
      return static_cast<const SpreadArray &>(it).ordinary().get_rep().clone();
    }};
  }

  bool is_true() const override {
    return (whole.is_defined() ? whole : as_array(call_array("all", ovl(self(), "all"))(0))->whole)
        .is_true();
  }

  bool save_ascii(std::ostream &) override { refuse_saving(); }
  bool save_binary(std::ostream &, bool) override { refuse_saving(); }
  bool save_hdf5(octave_hdf5_id, const char *, bool) override { refuse_saving(); }

  bool print_name_tag(std::ostream &out, const std::string &name) const override {
    return whole.is_defined() ? whole.print_name_tag(out, name)
                              : ArrayValue::print_name_tag(out, name);
  }

  void print(std::ostream &out, bool as_code) override {
    if (!is_interpreter_thread()) {
      out << not_shown_here;
      return;
    }
    const ffi::ArrayDisplay shown = entering([&] { return ffi::describe_array(keep(self())); });
    if (!shown.line.empty())
      out << "  " << std::string(shown.line) << (shown.values != 0 ? ":\n\n" : "\n");
    if (shown.values != 0)
      take_kept(shown.values).print(out, as_code);
  }

  octave_value do_index_op(const octave_value_list &subscripts, bool) override {
    return call_array("indexing", with_subscripts(ovl(self()), subscripts))(0);
  }

  using octave_base_value::subsref;
  octave_value subsref(const std::string &type,
                       const std::list<octave_value_list> &links) override {
    const octave_value_list results = subsref(type, links, 1);
    return results.empty() ? octave_value() : results(0);
  }

  octave_value_list subsref(const std::string &type, const std::list<octave_value_list> &links,
                            int outputs) override {
    check_link(type[0]);
    octave_value picked = do_index_op(links.front(), false);
    if (type[0] == '{') {
      const Cell items = call_array("gather", ovl(picked))(0).cell_value();
      picked = items.numel() == 1 ? items(0) : octave_value(octave_value_list(items));
    }
    return type.size() > 1 ? picked.next_subsref(outputs, type, links) : ovl(picked);
  }

  octave_value subsasgn(const std::string &type, const std::list<octave_value_list> &links,
                        const octave_value &given) override {
    check_link(type[0]);
    octave_value value = given;
    if (type.size() > 1) {
      value = subsref(type.substr(0, 1), {links.front()});
      value.assign(octave_value::op_asn_eq, type.substr(1), {++links.begin(), links.end()}, given);
    }
    if (type[0] == '{')
      value = Cell(value.storable_value());
    if (value.isnull())
      return call_array("deletion", with_subscripts(ovl(self()), links.front()))(0);
    // The workers change their parts in place, so a copy of this variable must not lead to the
    // same.
    const bool is_shared = is_composite(part) && part.get_count() > 1;
    const octave_value own = is_shared ? call_array("codistributed", ovl(self()))(0) : self();
    return call_array("assignment", with_subscripts(ovl(own, value), links.front()))(0);
  }

private:
  octave_value self() const { return {const_cast<SpreadArray *>(this), true}; }

  [[noreturn]] static void refuse_saving() {
    error_with_id("parhive:distributed:unsupported",
                  "save is not available for distributed arrays. Use gather, or save each worker's "
                  "getLocalPart.");
  }

  void check_link(char link) const {
    if (link == '.' || (link == '{' && !model.iscell()))
      error_with_id("parhive:badIndex",
                    "a distributed array of class %s cannot be indexed with '%c'.",
                    model.class_name().c_str(), link);
  }
};

octave_value value_of(const octave_base_value &operand) {
  return {const_cast<octave_base_value *>(&operand), true};
}

template <int operation>
octave_value apply_binary(const octave_base_value &left, const octave_base_value &right) {
  const std::string name =
      octave_value::binary_op_fcn_name(static_cast<octave_value::binary_op>(operation));
  return call_array(name, ovl(value_of(left), value_of(right)))(0);
}

template <octave_value::unary_op operation>
octave_value apply_unary(const octave_base_value &operand) {
  return call_array(octave_value::unary_op_fcn_name(operation), ovl(value_of(operand)))(0);
}

template <int... operations>
void install_operators(octave::type_info &types, int own,
                       std::integer_sequence<int, operations...>) {
  const octave_idx_type count = types.installed_type_names().numel();
  for (int other = 0; other < count; other++) {
    (types.install_binary_op(static_cast<octave_value::binary_op>(operations), own, other,
                             apply_binary<operations>),
     ...);
    if (other != own)
      (types.install_binary_op(static_cast<octave_value::binary_op>(operations), other, own,
                               apply_binary<operations>),
       ...);
  }
  types.install_unary_op(octave_value::op_not, own, apply_unary<octave_value::op_not>);
  types.install_unary_op(octave_value::op_uplus, own, apply_unary<octave_value::op_uplus>);
  types.install_unary_op(octave_value::op_uminus, own, apply_unary<octave_value::op_uminus>);
  types.install_unary_op(octave_value::op_transpose, own, apply_unary<octave_value::op_transpose>);
  types.install_unary_op(octave_value::op_hermitian, own, apply_unary<octave_value::op_hermitian>);
}

// A program that has no such array never pays for the type.
ArrayValue *blank_array() {
  if (ArrayType::static_type_id() < 0) {
    ArrayType::register_type();
    install_operators(interpreter().get_type_info(), ArrayType::static_type_id(),
                      std::make_integer_sequence<int, octave_value::op_el_or + 1>());
    for (const char *name : {"distributed", "codistributed"})
      symbols().add_to_parent_map(name, {array_root_class});
  }
  return new SpreadArray;
}

// It has no elements, and is complex if the part is.
octave_value model_of(const octave_value &part) {
  const octave_value none = octave_value(part).index_op(ovl(Matrix()));
  return part.iscomplex() ? call_builtin("complex", ovl(none), 1)(0) : none;
}

} // namespace

rust::Vec<std::size_t> sizes_of(const dim_vector &dims) {
  rust::Vec<std::size_t> sizes;
  for (int k = 0; k < dims.ndims(); k++)
    sizes.push_back(dims(k));
  return sizes;
}

const ArrayValue *as_array(const octave_value &value) {
  const int id = ArrayType::static_type_id();
  return id >= 0 && value.type_id() == id ? static_cast<const ArrayValue *>(&value.get_rep())
                                          : nullptr;
}

bool is_distributed(const octave_value &value) {
  return as_array(value) && is_composite(as_array(value)->part);
}

void write_array(const ArrayValue &array, Encoder &out) {
  out.value(array.model);
  out.value(array.whole);
  out.value(array.size.as_array());
  out.number(static_cast<std::int64_t>(array.axis));
  out.number(static_cast<std::int64_t>(array.partition.size()));
  for (const std::size_t length : array.partition)
    out.number(static_cast<std::int64_t>(length));
}

octave_value read_array(Decoder &in, const octave_value &composite) {
  ArrayValue *array = blank_array();
  octave_value value(array);
  array->part = composite;
  array->model = in.value();
  array->whole = in.value();
  const NDArray dims = in.value().array_value();
  check_size({dims.data(), dims.data() + dims.numel()});
  array->size = dim_vector::alloc(static_cast<int>(dims.numel()));
  for (int k = 0; k < dims.numel(); k++)
    array->size(k) = static_cast<octave_idx_type>(dims(k));
  array->axis = in.number();
  std::generate_n(std::back_inserter(array->partition), in.count(), [&] { return in.number(); });
  return value;
}

std::uint64_t ffi::wrap_array(const ArrayParts &parts) noexcept {
  return deferring(std::uint64_t{0}, [&] {
    ArrayValue *array = blank_array();
    const octave_value value(array);
    array->part = kept(parts.part);
    array->model = model_of(array->part);
    array->whole = parts.whole != 0 ? kept(parts.whole) : octave_value();
    array->size = dim_vector::alloc(static_cast<int>(parts.dims.size()));
    for (int k = 0; k < array->size.ndims(); k++)
      array->size(k) = static_cast<octave_idx_type>(parts.dims[k]);
    array->size.chop_trailing_singletons();
    array->axis = parts.axis;
    array->partition.assign(parts.partition.begin(), parts.partition.end());
    return keep(value);
  });
}

ffi::ArrayParts ffi::unwrap_array(std::uint64_t array) noexcept {
  const ArrayValue &it = *as_array(kept(array));
  ArrayParts parts{
      keep(it.part), sizes_of(it.size), it.axis, {}, it.whole.is_defined() ? keep(it.whole) : 0};
  std::copy(it.partition.begin(), it.partition.end(), std::back_inserter(parts.partition));
  return parts;
}

std::uint64_t ffi::swap_part(std::uint64_t array, std::uint64_t part) noexcept {
  octave_value &own = const_cast<ArrayValue *>(as_array(kept(array)))->part;
  const std::uint64_t former = keep(own);
  own = kept(part);
  return former;
}

} // namespace parhive
