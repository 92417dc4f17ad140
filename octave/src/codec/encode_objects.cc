// Encodes objects, calling their class's `saveobj` if it has one. Transient properties are left
// out.
#include "codec/codec.h"

namespace parhive {
namespace {

// Returns the result of `saveobj`. If that fails, the object cannot be sent.
template <class Call> octave_value saved(const std::string &class_name, Call saveobj) {
  std::string cause = "it returns nothing";
  try {
    if (const octave_value_list results = saveobj(); !results.empty() && results(0).is_defined())
      return results(0).storable_value();
  } catch (const octave::execution_exception &failure) {
    interpreter().recover_from_exception();
    cause = failure.message();
  }
  throw Refusal{"an object of class " + class_name + ", whose saveobj fails (" + cause +
                "). Mend that method, or make the object where it is used."};
}

} // namespace

void Encoder::object(const octave::cdef_object &object) {
  const std::string class_name = object.class_name();
  if (object.is_meta_object())
    refuse("an object of class " + class_name);
  add_dependency(class_name);
  if (object.is_array()) {
    const Array<octave::cdef_object> elements = object.array_value();
    tag(Tag::ObjectArray);
    text(class_name);
    dimensions(elements.dims());
    for (octave_idx_type k = 0; k < elements.numel(); k++)
      value(elements(k).ok() ? octave::to_ov(elements(k)) : octave_value());
    return;
  }
  if (const std::int64_t known = object.is_handle_object() ? handles.find_or_add(object) : -1;
      known >= 0) {
    tag(Tag::KnownHandleObject);
    return number(known);
  }
  octave::cdef_class its_class = object.get_class();
  const bool loads = !is_verbatim && its_class.find_method("loadobj").ok();
  octave_value contents = octave::to_ov(object);
  if (octave::cdef_method saveobj = its_class.find_method("saveobj"); !is_verbatim && saveobj.ok())
    contents = saved(class_name, [&] { return saveobj.execute(ovl(contents), 1, false); });
  const bool is_of_class = contents.is_classdef_object() && contents.class_name() == class_name &&
                           !octave::to_cdef(contents).is_array();
  tag(!loads ? Tag::Object : is_of_class ? Tag::ObjectToLoad : Tag::SavedObject);
  text(class_name);
  if (loads && !is_of_class)
    return value(contents);
  // If `saveobj` returned another kind of value and there is no `loadobj` to convert it, the
  // original is written.
  const octave::cdef_object source = is_of_class ? octave::to_cdef(contents) : object;
  const Properties properties = is_verbatim ? stored_properties(source) : saved_properties(source);
  number(static_cast<std::int64_t>(properties.size()));
  for (const auto &[name, property] : properties) {
    text(name);
    value(property);
  }
}

// A parent object is a field of its child, so only each class's own methods are called, as in
// `save`.
void Encoder::old_object(const octave_value &given) {
  const std::string class_name = given.class_name();
  const auto has = [&](const char *method) {
    return !is_verbatim && !interpreter().get_load_path().find_method(class_name, method).empty();
  };
  const bool saves = has("saveobj"), loads = has("loadobj");
  const std::list<std::string> parents = given.parent_class_name_list();
  const octave_map map = given.map_value();
  const bool is_plain = !(saves || loads) || map.isempty();
  tag(is_plain ? Tag::OldObject : map.numel() > 1 ? Tag::OldObjectArray : Tag::SavedOldObject);
  add_dependency(class_name);
  text(class_name);
  cell(Cell(parents));
  if (is_plain)
    return fields(map);
  if (map.numel() > 1) {
    dimensions(map.dims());
    for (octave_idx_type k = 0; k < map.numel(); k++)
      value(new octave_class(map.checkelem(k), class_name, parents));
    return;
  }
  octave_value contents = given;
  if (saves)
    contents = saved(class_name, [&] {
      return interpreter().feval(symbols().find_method("saveobj", class_name), ovl(given), 1);
    });
  const bool is_of_class = is_old_object(contents) && contents.class_name() == class_name;
  number(loads);
  number(is_of_class || !loads);
  if (loads && !is_of_class)
    value(contents);
  else
    fields(is_of_class ? contents.map_value() : map);
}

} // namespace parhive
