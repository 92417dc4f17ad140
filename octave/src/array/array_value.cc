#include "array/array_value.h"

#include "ffi/kept_values.h"
#include "interp/builtins.h"
#include "spmd/composite.h"

namespace parhive {
namespace {

// The parent class, whose @folder holds the methods of `distributed` and `codistributed`.
constexpr const char *array_root_class = "parhive_array";

// For error messages: the function of Octave's library that the user called, and that has asked for
// the elements directly or through other library functions.
std::string calling_library_function() {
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

#define PARHIVE_FORWARD_QUERY(question)                                                            \
  bool question() const override { return prototype.question(); }
#define PARHIVE_CONVERT(Type, conversion)                                                          \
  Type conversion() const override { return as_ordinary().conversion(); }
#define PARHIVE_CONVERT_WITH_FLAG(Type, conversion)                                                \
  Type conversion(bool forces) const override { return as_ordinary().conversion(forces); }

class DistributedArray : public ArrayValue {
public:
  octave_base_value *clone() const override { return new DistributedArray(*this); }
  int type_id() const override { return ArrayType::static_type_id(); }
  std::string type_name() const override { return ArrayType::static_type_name(); }
  // Used by `x(k) = this` when `x` does not exist yet.
  octave_base_value *empty_clone() const override { return as_ordinary().get_rep().empty_clone(); }
  std::string class_name() const override {
    return is_composite(part) ? "distributed" : "codistributed";
  }
  dim_vector dims() const override { return size; }
  bool is_defined() const override { return true; }
  bool is_constant() const override { return true; }
  // Makes Octave dispatch to methods, including those for concatenation.
  bool isobject() const override { return true; }
  bool print_as_scalar() const override {
    return whole.is_defined() && whole.get_rep().print_as_scalar();
  }

  PARHIVE_FORWARD_QUERY(isnumeric)
  PARHIVE_FORWARD_QUERY(islogical)
  PARHIVE_FORWARD_QUERY(isreal)
  PARHIVE_FORWARD_QUERY(iscomplex)
  PARHIVE_FORWARD_QUERY(isfloat)
  PARHIVE_FORWARD_QUERY(isinteger)
  PARHIVE_FORWARD_QUERY(issparse)

  // Converts to an ordinary value. That is an error unless the array has at most one element.
  octave_value as_ordinary() const {
    if (whole.is_undefined())
      error_with_id("parhive:distributed:unsupported",
                    "%s is not available for distributed arrays. If the array fits in one process, "
                    "use gather first.",
                    calling_library_function().c_str());
    return whole;
  }

  PARHIVE_CONVERT_WITH_FLAG(double, double_value)
  PARHIVE_CONVERT_WITH_FLAG(float, float_value)
  PARHIVE_CONVERT_WITH_FLAG(Complex, complex_value)
  PARHIVE_CONVERT_WITH_FLAG(bool, bool_value)
  PARHIVE_CONVERT_WITH_FLAG(Matrix, matrix_value)
  PARHIVE_CONVERT_WITH_FLAG(NDArray, array_value)
  PARHIVE_CONVERT_WITH_FLAG(FloatNDArray, float_array_value)
  PARHIVE_CONVERT_WITH_FLAG(ComplexMatrix, complex_matrix_value)
  PARHIVE_CONVERT_WITH_FLAG(ComplexNDArray, complex_array_value)
  PARHIVE_CONVERT_WITH_FLAG(boolNDArray, bool_array_value)
  PARHIVE_CONVERT_WITH_FLAG(SparseMatrix, sparse_matrix_value)
  PARHIVE_CONVERT_WITH_FLAG(SparseComplexMatrix, sparse_complex_matrix_value)
  PARHIVE_CONVERT_WITH_FLAG(octave::idx_vector, index_vector)
  PARHIVE_CONVERT(Cell, cell_value)
  PARHIVE_CONVERT(octave_map, map_value)
  octave_value map(unary_mapper_t mapper) const override { return as_ordinary().map(mapper); }
  octave_value resize(const dim_vector &dims, bool fills) const override {
    return as_ordinary().resize(dims, fills);
  }

  type_conv_info numeric_conversion_function() const override {
    return {[](const octave_base_value &array) {
      return static_cast<const DistributedArray &>(array).as_ordinary().get_rep().clone();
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
    const ffi::ArrayDisplay shown =
        with_octave_errors([&] { return ffi::describe_array(keep(self())); });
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
                       const std::list<octave_value_list> &index_chain) override {
    const octave_value_list results = subsref(type, index_chain, 1);
    return results.empty() ? octave_value() : results(0);
  }

  octave_value_list subsref(const std::string &type,
                            const std::list<octave_value_list> &index_chain, int outputs) override {
    check_index_type(type[0]);
    octave_value picked = do_index_op(index_chain.front(), false);
    if (type[0] == '{') {
      const Cell items = call_array("gather", ovl(picked))(0).cell_value();
      picked = items.numel() == 1 ? items(0) : octave_value(octave_value_list(items));
    }
    return type.size() > 1 ? picked.next_subsref(outputs, type, index_chain) : ovl(picked);
  }

  octave_value subsasgn(const std::string &type, const std::list<octave_value_list> &index_chain,
                        const octave_value &given) override {
    check_index_type(type[0]);
    octave_value value = given;
    if (type.size() > 1) {
      value = subsref(type.substr(0, 1), {index_chain.front()});
      value.assign(octave_value::op_asn_eq, type.substr(1),
                   {++index_chain.begin(), index_chain.end()}, given);
    }
    if (type[0] == '{')
      value = Cell(value.storable_value());
    if (value.isnull())
      return call_array("deletion", with_subscripts(ovl(self()), index_chain.front()))(0);
    // Workers change their parts in place. If another variable shares the parts, they are copied
    // first.
    const bool is_shared = is_composite(part) && part.get_count() > 1;
    const octave_value own = is_shared ? call_array("codistributed", ovl(self()))(0) : self();
    return call_array("assignment", with_subscripts(ovl(own, value), index_chain.front()))(0);
  }

private:
  octave_value self() const { return {const_cast<DistributedArray *>(this), true}; }

  [[noreturn]] static void refuse_saving() {
    error_with_id("parhive:distributed:unsupported",
                  "save is not available for distributed arrays. Use gather, or save each worker's "
                  "getLocalPart.");
  }

  void check_index_type(char index_type) const {
    if (index_type == '.' || (index_type == '{' && !prototype.iscell()))
      error_with_id("parhive:badIndex",
                    "a distributed array of class %s cannot be indexed with '%c'.",
                    prototype.class_name().c_str(), index_type);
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

// Registers the type on first use, so a program without distributed arrays pays nothing for it.
ArrayValue *blank_array() {
  if (ArrayType::static_type_id() < 0) {
    ArrayType::register_type();
    install_operators(interpreter().get_type_info(), ArrayType::static_type_id(),
                      std::make_integer_sequence<int, octave_value::op_el_or + 1>());
    for (const char *name : {"distributed", "codistributed"})
      symbols().add_to_parent_map(name, {array_root_class});
  }
  return new DistributedArray;
}

// Returns an empty array of the part's type, which is complex if the part is.
octave_value prototype_of(const octave_value &part) {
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
  out.value(array.prototype);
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
  array->prototype = in.value();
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
  return defer_exceptions(std::uint64_t{0}, [&] {
    ArrayValue *array = blank_array();
    const octave_value value(array);
    array->part = kept(parts.part);
    array->prototype = prototype_of(array->part);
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
  const ArrayValue &wrapped = *as_array(kept(array));
  ArrayParts parts{keep(wrapped.part),
                   sizes_of(wrapped.size),
                   wrapped.axis,
                   {},
                   wrapped.whole.is_defined() ? keep(wrapped.whole) : 0};
  std::copy(wrapped.partition.begin(), wrapped.partition.end(),
            std::back_inserter(parts.partition));
  return parts;
}

std::uint64_t ffi::swap_part(std::uint64_t array, std::uint64_t part) noexcept {
  octave_value &own = const_cast<ArrayValue *>(as_array(kept(array)))->part;
  const std::uint64_t former = keep(own);
  own = kept(part);
  return former;
}

} // namespace parhive
