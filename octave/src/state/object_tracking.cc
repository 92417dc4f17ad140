#include "state/object_tracking.h"

#include <typeinfo>

namespace parhive {
namespace {

struct Tracking {
  ObjectTracker *tracker;
  TrackedObject *object;
};
// Leaked on purpose: a static destructor would run after the interpreter is gone.
auto &tracked_by_address = *new std::unordered_map<const void *, Tracking>;
bool is_tracking = true;
std::uint64_t assignment_count = 0;

// A tracked object is given this class's vtable. It cannot be constructed as this class, since a
// `loadobj` may have created it.
class TrackedHandle : public octave::handle_cdef_object {
public:
  octave_value get(const std::string &name) const override {
    if (PropertyUse *use = use_of(name))
      use->is_read |= !use->original;
    return handle_cdef_object::get(name);
  }

  void put(const std::string &name, const octave_value &value) override {
    if (PropertyUse *use = use_of(name)) {
      assignment_count++;
      if (!use->original)
        use->original = handle_cdef_object::get(name);
    }
    handle_cdef_object::put(name, value);
  }

private:
  PropertyUse *use_of(const std::string &name) const {
    if (!is_tracking)
      return nullptr;
    const auto [tracker, object] = tracked_by_address.at(this);
    if (object->properties.empty())
      tracker->used.push_back(object);
    return &object->properties[name];
  }
};
static_assert(sizeof(TrackedHandle) == sizeof(octave::handle_cdef_object));

template <class Class> void set_dynamic_type(const octave::cdef_object &object) {
  static const auto &prototype = *new Class;
  virtual_table_of(*const_cast<octave::cdef_object_rep *>(object.get_rep())) =
      virtual_table_of(const_cast<Class &>(prototype));
}

} // namespace

ObjectTracker::~ObjectTracker() {
  for (const TrackedObject &each : tracked) {
    set_dynamic_type<octave::handle_cdef_object>(each.object);
    tracked_by_address.erase(each.object.get_rep());
  }
}

void ObjectTracker::add(const std::vector<octave::cdef_object> &objects, std::size_t first,
                        ObjectOrigin origin, const std::string &holder) {
  for (std::size_t number = first; number < objects.size(); number++) {
    const octave::cdef_object_rep *rep = objects[number].get_rep();
    if (!rep || typeid(*rep) != typeid(octave::handle_cdef_object))
      continue;
    tracked_by_address[rep] = {
        this, &tracked.emplace_back(TrackedObject{objects[number], origin, number, holder, {}})};
    set_dynamic_type<TrackedHandle>(objects[number]);
  }
}

void ObjectTracker::add(Decoder &in, std::size_t known, const std::string &holder) {
  add(in.handles.objects, known, ObjectOrigin::Client, holder);
  add(std::exchange(in.unnumbered, {}).objects, 0, ObjectOrigin::Loaded, holder);
}

std::string ObjectTracker::first_accumulated() const {
  for (const TrackedObject *each : used)
    for (const auto &[name, use] : each->properties)
      if (use.is_read && use.original && !is_transient(each->object, name))
        return each->describe();
  return "";
}

bool ObjectTracker::has_changes() const {
  for (const TrackedObject *each : used)
    for (const auto &[name, use] : each->properties)
      if (use.original)
        return true;
  return false;
}

void ObjectTracker::keep_changes() {
  for (TrackedObject *each : std::exchange(used, {}))
    // Destroying a value may run the user's code, so the map is emptied first.
    const auto uses = std::exchange(each->properties, {});
}

void ObjectTracker::roll_back() {
  const WithoutTracking untracked;
  for (TrackedObject *each : used)
    for (const auto &[name, use] : each->properties)
      if (use.original && !is_transient(each->object, name))
        each->object.put(name, *use.original);
  keep_changes();
}

bool is_transient(const octave::cdef_object &object, const std::string &property) {
  const octave::cdef_property found = object.get_class().find_property(property);
  return found.ok() && found.get("Transient").is_true();
}

std::uint64_t tracked_assignments() { return assignment_count; }

WithoutTracking::WithoutTracking() : restore(is_tracking, false) {}

} // namespace parhive
