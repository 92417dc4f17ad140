#include "api/object_array.h"

#include "api/name_value.h"
#include "api/public_call.h"
#include "api/public_functions.h"
#include "ffi/kept_values.h"
#include "interp/builtins.h"
#include "spmd/composite.h"

#include <octave/ov-re-mat.h>

#include <set>

namespace parhive {
namespace {

// The parent class, whose @folder holds the methods of all classes. Its name has no dot, since
// Octave loses the methods of a dotted parent class at the next prompt.
constexpr const char *root_class = "parhive_object";

// One object. An `ObjectArray` stores these in a `Cell`, which does all the indexing.
class Element : public octave_base_value {
public:
  explicit Element(const ffi::Handle &object) : object(object.share()) {}
  ~Element() override {
    object.reset();
    release_dropped_values();
  }
  bool is_defined() const override { return true; }
  dim_vector dims() const override { return {1, 1}; }
  std::optional<rust::Box<ffi::Handle>> object;
};

const ffi::Handle &object_in(const octave_value &item) {
  const auto *element = dynamic_cast<const Element *>(&item.get_rep());
  if (!element)
    error_with_id("parhive:emptyElement", "this array has a gap. Assign each of its elements.");
  return **element->object;
}

class ObjectType : public octave_base_value {
  DECLARE_OV_TYPEID_FUNCTIONS_AND_DATA
};
DEFINE_OV_TYPEID_FUNCTIONS_AND_DATA(ObjectType, "parhive object", "parhive object");

class ObjectArray : public ObjectType {
public:
  explicit ObjectArray(std::string name = root_class, const Cell &items = {})
      : name(std::move(name)), items(items) {}

  std::string name;
  Cell items;
  // Rust's copy of `items`. It is made on first use, and dropped when they change.
  mutable std::optional<rust::Box<ffi::Array>> rust_array;

  ~ObjectArray() override { rust_array.reset(); }

  octave_base_value *clone() const override { return new ObjectArray(name, items); }
  octave_base_value *empty_clone() const override { return new ObjectArray(name); }
  std::string class_name() const override { return name; }
  dim_vector dims() const override { return items.dims(); }
  bool is_defined() const override { return true; }
  bool is_constant() const override { return true; }
  // Lets `for x = objects` iterate.
  bool is_matrix_type() const override { return true; }
  // Makes Octave dispatch to methods, including those for concatenation.
  bool isobject() const override { return true; }
  bool print_as_scalar() const override { return false; }

  bool is_instance_of(const std::string &other) const override {
    const auto parents = with_octave_errors([&] { return ffi::class_parents(name); });
    return other == name || other == "handle" ||
           std::find(parents.begin(), parents.end(), rust::String::lossy(other)) != parents.end();
  }

  octave_value reshape(const dim_vector &shape) const override {
    return new ObjectArray(name, items.reshape(shape));
  }

  octave_value do_index_op(const octave_value_list &subscripts, bool) override {
    if (name == composite_class)
      return index_composite(items, "(", {subscripts}, 1)(0);
    return new ObjectArray(name, items.index(subscripts));
  }

  NDArray identities() const {
    NDArray numbers(dims());
    for (octave_idx_type k = 0; k < items.numel(); k++)
      numbers(k) = static_cast<double>(object_in(items(k)).identity());
    return numbers;
  }

  // `isequal` compares objects by this struct.
  octave_map map_value() const override {
    octave_scalar_map map;
    map.assign("identity", identities());
    return map;
  }

  // `save` stores a snapshot as a struct, so that the file loads without this package.
  std::string type_name() const override { return numel() == 1 ? "scalar struct" : "struct"; }
  bool save_ascii(std::ostream &out) override { return as_struct().save_ascii(out); }
  bool save_binary(std::ostream &out, bool as_floats) override {
    return as_struct().save_binary(out, as_floats);
  }
  bool save_hdf5(octave_hdf5_id place, const char *variable, bool as_floats) override {
    return as_struct().save_hdf5(place, variable, as_floats);
  }

  void print(std::ostream &out, bool) override {
    if (is_interpreter_thread())
      out << with_octave_errors([&] { return call_public("describe", ovl(self())); })(0)
                 .string_value();
    else
      out << not_shown_here;
  }

  using octave_base_value::subsref;
  octave_value subsref(const std::string &type,
                       const std::list<octave_value_list> &index_chain) override {
    const octave_value_list results = subsref(type, index_chain, 1);
    return results.empty() ? octave_value() : results(0);
  }

  octave_value_list subsref(const std::string &type,
                            const std::list<octave_value_list> &index_chain, int outputs) override {
    if (name == composite_class)
      return index_composite(items, type, index_chain, outputs);
    if (type[0] == '{')
      error_with_id("parhive:badIndex", "index a %s array with (), not {}.", name.c_str());
    std::size_t used = 1;
    octave_value_list results;
    const std::string member = type[0] == '.' ? index_chain.front()(0).string_value() : "";
    if (type[0] == '(' && is_keyed_by(index_chain.front())) {
      results = run_entry_point(
          [&] { return call_public("entry", ovl(self(), index_chain.front()(0))); });
    } else if (type[0] == '(') {
      results = do_index_op(index_chain.front(), false);
    } else if (is_method(member)) {
      octave_value_list arguments = ovl(self());
      if (type.size() > 1 && type[1] == '(') {
        const octave_value_list &given = *std::next(index_chain.begin(), static_cast<int>(used++));
        const bool takes_options = ffi::takes_options(name + "." + member);
        arguments.append(takes_options ? with_option_names(given, given.name_tags()) : given);
      }
      const int wanted = type.size() > used ? 1 : outputs;
      // `c.batch` is ours even if the user has a `batch` too.
      results = is_public_function(member) ? call_builtin(member, arguments, wanted)
                                           : interpreter().feval(member, arguments, wanted);
    } else {
      if (type.size() > 1 && type[1] == '(')
        results = item(member, *std::next(index_chain.begin()));
      if (results.empty())
        results = property(member);
      else
        used++;
    }
    if (type.size() == used)
      return results;
    if (results.empty() || results(0).is_cs_list())
      error_with_id("parhive:badIndex", "'%s' is not one value here. Index the array first.",
                    member.c_str());
    return results(0).next_subsref(outputs, type, index_chain, used);
  }

  octave_value subsasgn(const std::string &type, const std::list<octave_value_list> &index_chain,
                        const octave_value &given) override;

  octave_value undef_subsasgn(const std::string &type,
                              const std::list<octave_value_list> &index_chain,
                              const octave_value &given) override {
    return subsasgn(type, index_chain, given);
  }

  // Octave asks this before `store(key).field = value`.
  octave_idx_type xnumel(const octave_value_list &subscripts) override {
    return is_keyed_by(subscripts) ? 1 : octave_base_value::xnumel(subscripts);
  }

private:
  octave_value self() { return {this, true}; }

  bool is_keyed_by(const octave_value_list &subscripts) const {
    return (name == "parallel.ValueStore" || name == "parallel.FileStore") &&
           subscripts.length() == 1 && subscripts(0).is_string();
  }

  octave_value as_struct() {
    const Cell each = with_octave_errors([&] { return snapshots(self()); });
    std::vector<octave_scalar_map> structs;
    for (octave_idx_type k = 0; k < each.numel(); k++)
      structs.push_back(each(k).scalar_map_value());
    return octave_map::cat(1, each.numel(), structs.data()).reshape(dims());
  }

  // Any function that is not hidden by a property can be called with a dot, as in `c.parpool`.
  bool is_method(const std::string &member) {
    const auto is_property =
        with_octave_errors([&] { return call_public("isprop", ovl(self(), member)); });
    return !is_property(0).bool_value() &&
           symbols().find_function(member, ovl(self())).is_defined();
  }

  // Fetches one element of a property without the rest. Returns nothing if that is not possible.
  octave_value_list item(const std::string &member, const octave_value_list &subscripts) {
    if (subscripts.length() != 1 || !subscripts(0).is_real_scalar())
      return {};
    return with_octave_errors(
        [&] { return call_public("item", ovl(self(), member, subscripts(0))); });
  }

  octave_value property(const std::string &member) {
    const octave_value all =
        with_octave_errors([&] { return call_public("property", ovl(self(), member)); })(0);
    return items.numel() == 1 ? all : octave_value(octave_value_list(all.cell_value()));
  }
};

const ObjectArray &objects_in(const octave_value &value) {
  if (!is_parhive_object(value))
    error_with_id("parhive:mixedArray",
                  "a %s cannot join an array of parhive's objects. Use a "
                  "cell array.",
                  value.class_name().c_str());
  return static_cast<const ObjectArray &>(value.get_rep());
}

octave_value ObjectArray::subsasgn(const std::string &type,
                                   const std::list<octave_value_list> &index_chain,
                                   const octave_value &given) {
  if (name == composite_class)
    return assign_to_composite(items, type, index_chain, given);
  const bool is_keyed = type[0] == '(' && is_keyed_by(index_chain.front());
  if (type == "(" && !is_keyed) {
    // Octave has already unshared this array, so it is changed in place and a loop that fills it
    // takes linear time.
    rust_array.reset();
    if (given.isnull()) {
      items.delete_elements(index_chain.front());
      return self();
    }
    refuse_composite(given);
    const ObjectArray &assigned = objects_in(given);
    const ffi::Value gap = with_octave_errors([&] { return ffi::placeholder(assigned.name); });
    items.assign(index_chain.front(), assigned.items,
                 gap.objects.empty() ? octave_value(Matrix()) : new Element(gap.objects.at(0)));
    name = assigned.name;
    return self();
  }
  octave_value value = given;
  if (type.size() > 1) {
    value = subsref(type.substr(0, 1), {index_chain.front()});
    value.assign(octave_value::op_asn_eq, type.substr(1),
                 {++index_chain.begin(), index_chain.end()}, given);
    // The nested assignment has changed a handle object in place, so there is nothing to store.
    if (is_parhive_object(value))
      return self();
  }
  with_octave_errors([&] {
    return call_public(is_keyed ? "setEntry" : "set", ovl(self(), index_chain.front()(0), value));
  });
  return self();
}

template <octave_value::binary_op comparison>
octave_value compare(const octave_base_value &left, const octave_base_value &right) {
  return octave::binary_op(comparison, static_cast<const ObjectArray &>(left).identities(),
                           static_cast<const ObjectArray &>(right).identities());
}

// Converts [] to an object array, for `all = []; all(1) = object`.
octave_base_value *from_empty(const octave_base_value &matrix) {
  if (!matrix.isempty())
    error_with_id("parhive:mixedArray", "an array of numbers cannot hold parhive's objects. Begin "
                                        "with [], or use a cell array.");
  return new ObjectArray(root_class, Cell(matrix.dims()));
}

octave_value transpose(const octave_base_value &array) {
  const auto &objects = static_cast<const ObjectArray &>(array);
  return new ObjectArray(objects.name, objects.items.transpose());
}

} // namespace

void register_object_type() {
  ObjectType::register_type();
  octave::type_info &types = interpreter().get_type_info();
  const int id = ObjectType::static_type_id();
  types.install_binary_op(octave_value::op_eq, id, id, compare<octave_value::op_eq>);
  types.install_binary_op(octave_value::op_ne, id, id, compare<octave_value::op_ne>);
  types.install_pref_assign_conv(octave_matrix::static_type_id(), id, id);
  types.install_widening_op(octave_matrix::static_type_id(), id, from_empty);
  types.install_unary_op(octave_value::op_transpose, id, transpose);
  types.install_unary_op(octave_value::op_hermitian, id, transpose);
}

octave_value make_objects(const std::string &class_name, const Cell &items) {
  static auto &registered_classes = *new std::set<std::string>;
  if (registered_classes.insert(class_name).second)
    symbols().add_to_parent_map(class_name, {root_class});
  return new ObjectArray(class_name, items);
}

const Cell &items_of(const octave_value &objects) { return objects_in(objects).items; }

bool is_parhive_object(const octave_value &value) {
  return value.type_id() == ObjectType::static_type_id();
}

void push_objects(ffi::Value &into, const octave_value &objects) {
  const ObjectArray &all = objects_in(objects);
  if (!all.rust_array) {
    ffi::Value each{};
    for (octave_idx_type k = 0; k < all.items.numel(); k++)
      ffi::push_object(each, object_in(all.items(k)));
    all.rust_array = ffi::new_array(each);
  }
  ffi::push_array(into, **all.rust_array);
}

octave_value objects_of(const ffi::Value &value, const dim_vector &shape) {
  Cell items(shape);
  std::transform(value.objects.begin(), value.objects.end(), items.fortran_vec(),
                 [](const ffi::Handle &object) { return octave_value(new Element(object)); });
  return make_objects(as_text(value.text), items);
}

octave_value concatenate_objects(int dimension, const octave_value_list &arrays) {
  std::string name;
  octave_value_list cells = ovl(dimension);
  for (octave_idx_type k = 0; k < arrays.length(); k++) {
    const octave_value &array = arrays(k);
    refuse_composite(array);
    if (!array.isempty() || (name.empty() && is_parhive_object(array))) {
      name = array.class_name();
      cells.append(octave_value(objects_in(array).items));
    }
  }
  return new ObjectArray(name, call_builtin("cat", cells, 1)(0).cell_value());
}

Cell snapshots(const octave_value &objects) {
  return Cell(call_public("snapshot", ovl(objects))(0).cell_value().reshape(objects.dims()));
}

octave_value from_snapshots(const std::string &class_name, const Cell &snapshots) {
  const rust::String name = rust::String::lossy(class_name);
  Cell items(snapshots.dims());
  for (octave_idx_type k = 0; k < items.numel(); k++)
    items(k) = new Element(ffi::from_snapshot(name, to_rust(snapshots(k))).objects.at(0));
  return make_objects(class_name, items);
}

} // namespace parhive
