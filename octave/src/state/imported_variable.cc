#include "state/state_import.h"

#include "state/table_patch.h"

namespace parhive {
namespace {

using Event = StateEvent::Kind;

// A larger value of a set-up stays on the worker, and the client makes its own if it needs one.
constexpr std::size_t largest_returned_fill = std::size_t{16} << 20;

Cell cell_of(const std::set<std::string> &names) {
  return std::list<std::string>(names.begin(), names.end());
}

} // namespace

void ImportedVariable::adopt(ImportedValue value) {
  const bool had_clients = std::exchange(clients, std::move(value)).version > 0;
  is_workers_own = clients.version == own_version;
  if (is_workers_own)
    return;
  if (clients.version == no_version) {
    // The environment follows the client by itself.
    if (had_clients && kind_of(place.key) != StateKind::Environment)
      reset();
    return;
  }
  if (clients.own.is_defined() && is_set_up && !is_unset(place.get()))
    return reapply();
  is_set_up = is_process_bound = false;
  const bool awaits_set_up = clients.own.is_defined() && clients.is_private;
  place.put(awaits_set_up ? octave_value() : clients.value);
  own_objects.clear();
  cached_with.clear();
}

void ImportedVariable::reapply() {
  const octave_value now = place.get();
  if (is_unset(clients.value) || clients.own.islogical() ||
      (clients.own.is_undefined() && !clients.is_past_set_up))
    return;
  if (is_scalar_struct(now) && is_scalar_struct(clients.value))
    place.put(
        overlaid(now, clients.value, clients.own.iscell() ? clients.own.cell_value() : Cell()));
  else if (clients.own.is_undefined())
    place.put(clients.value);
}

void ImportedVariable::reset() {
  place.put({});
  clients = {};
  cached_with.clear();
  own_objects.clear();
  is_set_up = is_process_bound = false;
}

void ImportedVariable::begin_use(bool is_tracked) {
  use.emplace().is_tracked = is_tracked;
  if (!is_tracked)
    return;
  use->start = place.get();
  track_objects();
}

void ImportedVariable::track_objects() {
  if (own_objects.empty() && is_handle_object(use->start)) {
    const WithoutTracking untracked;
    own_objects = handle_objects_in(use->start);
  }
  if (clients.objects.empty() && own_objects.empty())
    return;
  const std::string holder = describe_state(place.key);
  use->objects.add(clients.objects, 0, ObjectOrigin::Client, holder);
  use->objects.add(clients.loaded, 0, ObjectOrigin::Loaded, holder);
  use->objects.add(own_objects, 0, ObjectOrigin::Worker, holder);
}

void ImportedVariable::note(ffi::Touch touch, const std::string &field) {
  if (touch == ffi::Touch::Set) {
    use->set.insert(field);
  } else if (touch == ffi::Touch::Accumulate) {
    use->accumulations++;
  } else if (touch == ffi::Touch::Probe) {
    use->is_probed |= use->set.empty();
  } else if (use->set.count("") == 0 && use->set.count(field) == 0) {
    use->is_read_unguarded |= touch == ffi::Touch::Read;
    if (use->read.insert(field).second && field.empty())
      use->set_before_whole_read = use->set;
  }
}

void ImportedVariable::accept(bool may_have_new_objects) {
  const octave_value now = place.get();
  use->set.clear();
  use->accumulations = 0;
  use->objects.accept();
  if (may_have_new_objects) {
    const WithoutTracking untracked;
    own_objects = handle_objects_in(now);
  }
  if (!use->is_tracked)
    return;
  const bool was_handle = is_handle_object(use->start);
  use->start = now;
  if (may_have_new_objects || (!was_handle && own_objects.empty() && is_handle_object(now)))
    track_objects();
}

bool ImportedVariable::is_rewritten() const {
  const octave_value now = place.get();
  const auto field_of = [](const octave_value &whole, const std::string &field) {
    return is_scalar_struct(whole) && !field.empty() ? whole.scalar_map_value().getfield(field)
                                                     : whole;
  };
  return std::any_of(use->read.begin(), use->read.end(), [&](const std::string &field) {
    return (!field.empty() || use->set_before_whole_read.empty()) &&
           !is_equal(field_of(use->start, field), field_of(now, field));
  });
}

void ImportedVariable::add_reads(StateReport &report) const {
  // A set-up may leave it empty.
  const bool stays_unset = is_unset(use->start) && !is_set_up;
  for (const std::string &field : use->read)
    report.push_back({stays_unset && use->is_read_unguarded ? Event::ReadOfUnset : Event::Read,
                      place.key, field,
                      field.empty() ? cell_of(use->set_before_whole_read) : Cell()});
  // No fill has followed if it is still unset, so the answer has mattered in another way.
  if (use->is_probed)
    report.push_back({stays_unset ? Event::ReadOfUnset : Event::Probe, place.key, "", Cell()});
  add_object_reads(use->objects, place.key, report);
}

void ImportedVariable::add_changes(StateReport &report, bool returns_set_up) {
  add_fill(report, returns_set_up);
  if (use->table)
    if (const octave_value patch = patch_between(*use->table, entries_of(use->start));
        patch.is_defined())
      report.push_back({Event::Entries, place.key, "", patch, -1,
                        is_unset(*use->table) && !is_handle_object(use->start),
                        describe_state(place.key)});
  const auto first = static_cast<std::ptrdiff_t>(report.size());
  add_ordinary_changes(report);
  for (auto event = report.begin() + first; event != report.end(); ++event) {
    // The client lacks what the cache has added here, so it could make no sense of this change.
    if (!cached_with.empty() && event->kind == Event::Change)
      throw Refusal{dependence_on(event->what)};
    event->is_total = use->accumulations > 0 && event->value.is_real_scalar();
  }
}

void ImportedVariable::add_ordinary_changes(StateReport &report) const {
  const octave_value now = place.get();
  const bool is_set = use->set.count("") > 0;
  const bool sets_own_object = clients.objects.empty() && is_handle_object(now) &&
                               !use->set.empty() && use->objects.has_changes();
  if (!sets_own_object)
    add_object_changes(use->objects, place.key, report);
  const std::string what = describe_state(place.key);
  if (!is_set && is_scalar_struct(now) && (is_scalar_struct(use->start) || is_unset(use->start)) &&
      !sets_own_object)
    return add_field_changes(now, report);
  if (sets_own_object || !is_equal(use->start, now))
    report.push_back({Event::Change, place.key, "", now, -1, is_set_up, what});
  else if (is_set)
    report.push_back({Event::Rewrite, place.key, "", now, -1, is_set_up, what});
}

void ImportedVariable::add_field_changes(const octave_value &now, StateReport &report) const {
  if (is_identical(use->start, now) && use->set.empty())
    return;
  const std::string what = describe_state(place.key);
  const octave_scalar_map after = now.scalar_map_value(),
                          before = is_unset(use->start) ? octave_scalar_map()
                                                        : use->start.scalar_map_value();
  if (is_set_up)
    report.push_back({Event::Origin, place.key, "", is_process_bound ? octave_value() : use->start,
                      -1, 0, what});
  for (const std::string &field : before.fieldnames().std_list())
    if (!after.isfield(field))
      report.push_back({Event::Change, place.key, field, {}, -1, is_set_up, what});
  for (const std::string &field : after.fieldnames().std_list()) {
    const bool is_same = is_equal(before.getfield(field), after.getfield(field));
    if (!is_same || use->set.count(field) > 0)
      report.push_back({is_same ? Event::Rewrite : Event::Change, place.key, field,
                        after.getfield(field), -1, is_set_up, what});
  }
}

// The client sets up its own persistent variables when it calls the function.
void ImportedVariable::add_fill(StateReport &report, bool returns_set_up) {
  const ffi::Fill fill = std::exchange(use->fill, ffi::Fill::None);
  const StateKind kind = kind_of(place.key);
  const bool is_first_value = fill == ffi::Fill::FirstValue;
  if (fill == ffi::Fill::None || is_process_bound ||
      (!is_first_value && (kind == StateKind::Persistent || !returns_set_up)))
    return;
  Encoder bytes(Encoder::Into::Memory);
  try {
    if (is_first_value || estimated_bytes(use->start) <= largest_returned_fill)
      bytes.value(use->start);
  } catch (const Refusal &) {
    // What cannot travel belongs to its process.
    return;
  }
  const bool is_returned =
      returns_set_up && bytes.position() > 1 && bytes.position() <= largest_returned_fill;
  // From now on it follows the client, which may keep another worker's value, or none. Its guard
  // fills it again if need be.
  if (use->was_missing && is_returned)
    clients = {unknown_version};
  report.push_back({is_first_value ? Event::FirstValue : Event::SetUp, place.key, "",
                    is_returned ? use->start : octave_value(), -1,
                    static_cast<std::int64_t>(ffi::digest(as_bytes(bytes.memory()))),
                    describe_state(place.key)});
}

void ImportedVariable::roll_back() {
  if (!use->is_tracked)
    return;
  use->objects.roll_back();
  if (!is_identical(place.get(), use->start))
    place.put(use->start);
  use->read = use->set = {};
  use->is_probed = use->is_read_unguarded = false;
  use->accumulations = 0;
  use->table.reset();
}

void add_object_reads(const ObjectTracker &tracker, const std::string &key, StateReport &report) {
  for (const TrackedObject *each : tracker.used)
    for (const auto &[name, use] : each->properties)
      if (use.is_read && each->origin != ObjectOrigin::Loaded)
        report.push_back({Event::Read, key, name, Cell(), static_cast<std::int64_t>(each->number),
                          0, "", each->origin == ObjectOrigin::Worker});
}

void add_object_changes(const ObjectTracker &tracker, const std::string &key, StateReport &report) {
  for (const TrackedObject *each : tracker.used)
    for (const auto &[name, use] : each->properties) {
      if (!use.original || is_transient(each->object, name))
        continue;
      const octave_value now = each->object.get(name);
      const bool is_same = is_equal(*use.original, now),
                 is_own = each->origin != ObjectOrigin::Client;
      if (is_own && !is_same && (use.is_read || each->origin == ObjectOrigin::Loaded))
        throw Refusal{"it changes " + each->describe() +
                      ", which each worker has made for itself. " +
                      "Have each iteration return its results instead. " +
                      std::string(ffi::private_state_advice())};
      if (!is_own || !is_same)
        report.push_back({is_same ? Event::Rewrite : Event::Change, key, name,
                          is_own ? octave_value() : now, static_cast<std::int64_t>(each->number), 0,
                          each->describe(), is_own});
    }
}

} // namespace parhive
