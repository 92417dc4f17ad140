// On a worker, notes which properties of handle objects the user's code reads and sets.
#pragma once

#include "codec/codec.h"

#include <map>

namespace parhive {

struct PropertyUse {
  // It was read before it was set.
  bool is_read = false;
  // What it held before it was first set.
  std::optional<octave_value> original;
};

enum class ObjectOrigin {
  // A copy of the client's object of the same number.
  Client,
  // Made by this worker's own set-up.
  Worker,
  // Made by the `loadobj` of such a copy.
  Loaded,
};

struct TrackedObject {
  octave::cdef_object object;
  ObjectOrigin origin;
  std::size_t number;
  // Such as "'model'", for messages.
  std::string holder;
  std::map<std::string, PropertyUse> properties;

  std::string describe() const { return "a " + object.class_name() + " in " + holder; }
};

// Tracks its objects while it lives.
class ObjectTracker {
public:
  ObjectTracker() = default;
  ~ObjectTracker();
  ObjectTracker(const ObjectTracker &) = delete;
  ObjectTracker &operator=(const ObjectTracker &) = delete;

  // Those from number `first` on, unless they are tracked already.
  void add(const std::vector<octave::cdef_object> &objects, std::size_t first, ObjectOrigin origin,
           const std::string &holder);
  // Those that the decoder has made since it had `known`.
  void add(Decoder &in, std::size_t known, const std::string &holder);
  bool has_changes() const;
  // Describes an object of which a property has been read and then set; empty if there is none.
  std::string first_accumulated() const;
  // The first keeps the changes, and the second undoes them. Both forget the uses.
  void accept();
  void roll_back();

  // The objects that have been used since then.
  std::vector<TrackedObject *> used;

private:
  std::list<TrackedObject> tracked;
};

// A change to such a property stays on its worker.
bool is_transient(const octave::cdef_object &object, const std::string &property);
// Counts the properties that have been set on any tracked object.
std::uint64_t tracked_assignments();

// parhive's own reads and writes are not the user's.
class WithoutTracking {
public:
  WithoutTracking();

private:
  octave::unwind_protect_var<bool> restore;
};

} // namespace parhive
