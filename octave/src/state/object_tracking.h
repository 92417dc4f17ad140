// On a worker, records which properties of handle objects the user's code reads and sets.
#pragma once

#include "codec/codec.h"

#include <map>

namespace parhive {

struct PropertyUse {
  // Whether the property was read before it was set.
  bool is_read = false;
  // The property's value before it was first set.
  std::optional<octave_value> original;
};

enum class ObjectOrigin {
  // A copy of the client's object of the same number.
  Client,
  // Made by this worker's own set-up.
  Worker,
  // Made by `loadobj` while a client's object was decoded.
  Loaded,
};

struct TrackedObject {
  octave::cdef_object object;
  ObjectOrigin origin;
  std::size_t number;
  // The variable that holds the object, such as "'model'", for messages.
  std::string holder;
  std::map<std::string, PropertyUse> properties;

  std::string describe() const { return "a " + object.class_name() + " in " + holder; }
};

// Tracks its objects for its lifetime.
class ObjectTracker {
public:
  ObjectTracker() = default;
  ~ObjectTracker();
  ObjectTracker(const ObjectTracker &) = delete;
  ObjectTracker &operator=(const ObjectTracker &) = delete;

  // Adds the objects from index `first` on, unless they are tracked already.
  void add(const std::vector<octave::cdef_object> &objects, std::size_t first, ObjectOrigin origin,
           const std::string &holder);
  // Adds the objects that the decoder has created after its first `known`.
  void add(Decoder &in, std::size_t known, const std::string &holder);
  bool has_changes() const;
  // Describes an object with a property that was read and then set. Returns "" if there is none.
  std::string first_accumulated() const;
  // One keeps the changes and the other undoes them. Both clear the recorded uses.
  void keep_changes();
  void roll_back();

  // The objects that have been used since the last `keep_changes` or `roll_back`.
  std::vector<TrackedObject *> used;

private:
  std::list<TrackedObject> tracked;
};

// A change to a Transient property stays on its worker.
bool is_transient(const octave::cdef_object &object, const std::string &property);
// The total number of property assignments to tracked objects.
std::uint64_t tracked_assignments();

// Suspends tracking for its lifetime, so that parhive's own reads and writes do not count as the
// user's.
class WithoutTracking {
public:
  WithoutTracking();

private:
  octave::unwind_protect_var<bool> restore;
};

} // namespace parhive
