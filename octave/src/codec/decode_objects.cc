// Decodes objects, calling their class's `loadobj` if it has one.
#include "codec/codec.h"
#include "interp/bound_method.h"
#include "interp/builtins.h"

namespace parhive {
namespace {

void mark_constructed(octave::cdef_object &object, const octave::cdef_class &as) {
  object.mark_as_constructed(as);
  for (const auto &parent : octave::lookup_classes(as.get("SuperClasses").cell_value()))
    mark_constructed(object, parent);
}

// Returns an object with its default property values, without running a constructor.
octave::cdef_object blank_object(octave::cdef_class its_class) {
  octave::cdef_object object = its_class.is_handle_class()
                                   ? octave::cdef_object(new octave::handle_cdef_object)
                                   : octave::cdef_object(new octave::value_cdef_object);
  object.set_class(its_class);
  its_class.initialize_object(object);
  mark_constructed(object, its_class);
  return object;
}

octave_value array_of(const octave::cdef_class &its_class,
                      const Array<octave::cdef_object> &elements) {
  octave::cdef_object array(new octave::cdef_object_array(elements));
  array.set_class(its_class);
  return octave::to_ov(array);
}

// Rebuilds an `inline` object from Octave 7, which lacks the function handle that later versions
// store.
octave_value inline_of_older_octave(const octave_map &fields) {
  const WithoutWarnings quietly;
  octave_value_list arguments = ovl(fields.contents("expr").checkelem(0));
  arguments.append(octave_value_list(fields.contents("args").checkelem(0).cell_value()));
  return interpreter().feval("inline", arguments, 1)(0);
}

[[noreturn]] void throw_missing_loadobj(const std::string &class_name) {
  error_with_id("parhive:value:missingMethod",
                "an object of class %s needs its loadobj, which is not on the path here. Add the "
                "class's folder.",
                class_name.c_str());
}

[[noreturn]] void throw_not_loaded(const std::string &class_name) {
  error_with_id("parhive:value:notLoaded",
                "loadobj of the class %s has returned no such object. Make it return one.",
                class_name.c_str());
}

octave_value with_replaced(const octave_value &value, const octave::cdef_object &old,
                           const octave::cdef_object &current);

void replace_in_properties(octave::cdef_object object, const octave::cdef_object &old,
                           const octave::cdef_object &current) {
  for (const auto &[name, property] : stored_properties(object))
    object.put(name, with_replaced(property, old, current));
}

// Replaces `old` with `current` throughout the value, without descending into other handle objects.
octave_value with_replaced(const octave_value &value, const octave::cdef_object &old,
                           const octave::cdef_object &current) {
  const auto inner = [&](const octave_value &item) { return with_replaced(item, old, current); };
  const auto each = [&](const Cell &items) {
    Cell replaced(items.dims());
    std::transform(items.data(), items.data() + items.numel(), replaced.fortran_vec(), inner);
    return replaced;
  };
  if (!holds_handle_object(value))
    return value;
  if (value.iscell())
    return each(value.cell_value());
  if (const octave_value object = bound_object(value); object.is_defined())
    return bind_method(inner(object), value.fcn_handle_value()->fcn_name());
  if (!value.is_classdef_object()) {
    octave_map map = value.map_value();
    for (const std::string &name : map.fieldnames().std_list())
      map.setfield(name, each(map.contents(name)));
    if (value.isstruct())
      return map;
    return new octave_class(map, value.class_name(), value.parent_class_name_list());
  }
  const octave::cdef_object object = octave::to_cdef(value);
  if (object.is_array()) {
    Array<octave::cdef_object> elements = object.array_value();
    std::replace_if(
        elements.fortran_vec(), elements.fortran_vec() + elements.numel(),
        [&](const octave::cdef_object &it) { return it.is(old); }, current);
    return array_of(object.get_class(), elements);
  }
  if (object.is_handle_object())
    return object.is(old) ? octave::to_ov(current) : value;
  const octave::cdef_object copy = object.copy();
  replace_in_properties(copy, old, current);
  return octave::to_ov(copy);
}

} // namespace

// No constructor or set method runs: the copy gets the original's stored values as they are.
octave_value Decoder::object(Tag tag) {
  const std::string class_name = text();
  octave::cdef_class its_class = octave::lookup_class(class_name);
  const std::size_t own_number = handles.objects.size();
  octave::cdef_object first;
  if (tag != Tag::SavedObject)
    first = blank_object(its_class);
  if (its_class.is_handle_class()) {
    // The encoder numbered this object before the objects inside it, so its number is reserved
    // first.
    handles.objects.emplace_back();
    if (first.ok())
      handles.set(own_number, first);
    if (tag != Tag::Object)
      loading[own_number] = {its_class, false};
  }
  const std::size_t began = position;
  for (std::size_t left = first.ok() ? count() : 0; left > 0; left--) {
    const std::string name = text();
    first.put(name, value());
  }
  if (tag == Tag::Object)
    return octave::to_ov(first);

  const octave_value contents = first.ok() ? octave::to_ov(first) : value();
  octave::cdef_method loadobj = its_class.find_method("loadobj");
  if (!loadobj.ok())
    throw_missing_loadobj(class_name);
  const octave_value_list results = loadobj.execute(ovl(contents), 1, false);
  if (results.empty() || !results(0).is_classdef_object() ||
      is_handle_object(results(0)) != its_class.is_handle_class())
    throw_not_loaded(class_name);
  if (its_class.is_handle_class()) {
    const octave::cdef_object loaded = octave::to_cdef(results(0));
    octave::cdef_object earlier = handles.objects[own_number];
    handles.set(own_number, loaded);
    if (loading.extract(own_number).mapped().is_in_cycle && !earlier.is(loaded)) {
      for (std::size_t k = own_number; k < handles.objects.size(); k++)
        replace_in_properties(handles.objects[k], earlier, loaded);
      for (auto &[start, repeated] : repeats)
        if (start >= began)
          repeated = with_replaced(repeated, earlier, loaded);
      // The placeholder must not run the class's `delete`, or be mistaken for the real object in a
      // closure.
      if (!first.ok())
        earlier.set_class(octave::lookup_class(std::string("handle")));
    }
  }
  note_unnumbered(results(0), true);
  return results(0);
}

// An object that refers to itself is needed before `loadobj` has returned it, so it gets a
// placeholder.
octave_value Decoder::known_object() {
  const auto known = static_cast<std::size_t>(number());
  if (known >= handles.objects.size())
    throw_damaged();
  if (const auto unfinished = loading.find(known); unfinished != loading.end()) {
    unfinished->second.is_in_cycle = true;
    if (!handles.objects[known].ok())
      handles.set(known, blank_object(unfinished->second.its_class));
  }
  return octave::to_ov(handles.objects[known]);
}

void Decoder::note_unnumbered(const octave_value &value, bool is_loaded) {
  if (!holds_handle_object(value))
    return;
  const auto each = [this](const Cell &items) {
    for (octave_idx_type k = 0; k < items.numel(); k++)
      note_unnumbered(items(k));
  };
  if (value.iscell())
    return each(value.cell_value());
  if (value.is_function_handle())
    return note_unnumbered(bound_object(value));
  if (!value.is_classdef_object()) {
    const octave_map map = value.map_value();
    for (auto field = map.begin(); field != map.end(); ++field)
      each(map.contents(field));
    return;
  }
  const octave::cdef_object object = octave::to_cdef(value);
  if (object.is_array()) {
    const Array<octave::cdef_object> elements = object.array_value();
    for (octave_idx_type k = 0; k < elements.numel(); k++)
      if (elements(k).ok())
        note_unnumbered(octave::to_ov(elements(k)));
    return;
  }
  if (object.is_handle_object() && !is_loaded &&
      (object.is_meta_object() || handles.has(object) || unnumbered.find_or_add(object) >= 0))
    return;
  for (const auto &property : saved_properties(object))
    note_unnumbered(property.second);
}

octave_value Decoder::object_array() {
  const octave::cdef_class its_class = octave::lookup_class(text());
  const Cell items = cell();
  Array<octave::cdef_object> elements(items.dims());
  for (octave_idx_type k = 0; k < items.numel(); k++)
    if (items(k).is_defined())
      elements(k) = octave::to_cdef(items(k));
  return array_of(its_class, elements);
}

octave_value Decoder::old_object(Tag tag) {
  const std::string class_name = text();
  const std::list<std::string> parents = string_vector(cell().cellstr_value()).std_list();
  symbols().add_to_parent_map(class_name, parents);
  const auto of_class = [&](const octave_map &map) -> octave_value {
    return new octave_class(map, class_name, parents);
  };
  if (tag == Tag::OldObject) {
    const octave_map map = fields();
    const bool is_older = class_name == "inline" && inline_holds_handle && !map.isfield("fh");
    return is_older ? inline_of_older_octave(map) : of_class(map);
  }
  if (tag == Tag::OldObjectArray) {
    const Cell items = cell();
    std::vector<octave_scalar_map> elements;
    for (octave_idx_type k = 0; k < items.numel(); k++) {
      if (!is_old_object(items(k)) || items(k).map_value().numel() != 1)
        throw_not_loaded(class_name);
      elements.push_back(items(k).map_value().checkelem(0));
    }
    return of_class(octave_map::cat(0, items.numel(), elements.data()).reshape(items.dims()));
  }
  const bool loads = number() != 0;
  octave_value contents = number() != 0 ? of_class(fields()) : value();
  if (!loads)
    return contents;
  const octave_value loadobj = symbols().find_method("loadobj", class_name);
  if (loadobj.is_undefined())
    throw_missing_loadobj(class_name);
  const octave_value_list results = interpreter().feval(loadobj, ovl(contents), 1);
  octave_value loaded = results.empty() ? octave_value() : results(0);
  // If `loadobj` returns a struct, its fields become the object's, as in Octave's `load`.
  if (loaded.isstruct() && std::all_of(parents.begin(), parents.end(), [&](const auto &parent) {
        return loaded.map_value().isfield(parent);
      }))
    loaded = of_class(loaded.map_value());
  if (!loaded.isobject())
    throw_not_loaded(class_name);
  note_unnumbered(loaded);
  return loaded;
}

} // namespace parhive
