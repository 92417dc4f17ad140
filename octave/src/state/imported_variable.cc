#include "state/import.h"

#include "state/table_patch.h"

namespace parhive {
namespace {

using EventKind = StateEvent::Kind;

// A larger set-up value stays on the worker. The client runs its own set-up if it needs the value.
constexpr std::size_t max_returned_init_bytes = std::size_t{16} << 20;

Cell cell_of(const std::set<std::string> &names) {
  return std::list<std::string>(names.begin(), names.end());
}

} // namespace

void ImportedVariable::take_client_value(ImportedValue value) {
  const bool had_client_value = std::exchange(client_value, std::move(value)).version > 0;
  is_worker_private = client_value.version == own_version;
  if (is_worker_private)
    return;
  if (client_value.version == no_version) {
    // Environment variables are synchronized separately, with the worker's environment.
    if (had_client_value && kind_of(location.key) != StateKind::Environment)
      reset();
    return;
  }
  if (client_value.set_up_part.is_defined() && is_set_up && !is_unset(location.get()))
    return reapply();
  is_set_up = is_process_bound = false;
  const bool awaits_set_up = client_value.set_up_part.is_defined() && client_value.is_private;
  location.put(awaits_set_up ? octave_value() : client_value.value);
  own_objects.clear();
  cached_with.clear();
}

void ImportedVariable::reapply() {
  const octave_value now = location.get();
  if (is_unset(client_value.value) || client_value.set_up_part.islogical() ||
      (client_value.set_up_part.is_undefined() && !client_value.is_past_set_up))
    return;
  if (is_scalar_struct(now) && is_scalar_struct(client_value.value))
    location.put(overlaid(now, client_value.value,
                          client_value.set_up_part.iscell() ? client_value.set_up_part.cell_value()
                                                            : Cell()));
  else if (client_value.set_up_part.is_undefined())
    location.put(client_value.value);
}

void ImportedVariable::reset() {
  location.put({});
  client_value = {};
  cached_with.clear();
  own_objects.clear();
  is_set_up = is_process_bound = false;
}

void ImportedVariable::begin_use(bool is_tracked) {
  use.emplace().is_tracked = is_tracked;
  if (!is_tracked)
    return;
  use->start = location.get();
  track_objects();
}

void ImportedVariable::track_objects() {
  if (own_objects.empty() && is_handle_object(use->start)) {
    const WithoutTracking untracked;
    own_objects = handle_objects_in(use->start);
  }
  if (client_value.objects.empty() && own_objects.empty())
    return;
  const std::string holder = describe_state(location.key);
  use->objects.add(client_value.objects, 0, ObjectOrigin::Client, holder);
  use->objects.add(client_value.loaded, 0, ObjectOrigin::Loaded, holder);
  use->objects.add(own_objects, 0, ObjectOrigin::Worker, holder);
}

void ImportedVariable::note(ffi::StateAccess access, const std::string &field) {
  if (access == ffi::StateAccess::Set) {
    use->set.insert(field);
  } else if (access == ffi::StateAccess::Accumulate) {
    use->accumulations++;
  } else if (access == ffi::StateAccess::Probe) {
    use->is_probed |= use->set.empty();
  } else if (use->set.count("") == 0 && use->set.count(field) == 0) {
    use->is_read_unguarded |= access == ffi::StateAccess::Read;
    if (use->read.insert(field).second && field.empty())
      use->set_before_whole_read = use->set;
  }
}

void ImportedVariable::keep_changes(bool may_have_new_objects) {
  const octave_value now = location.get();
  use->set.clear();
  use->accumulations = 0;
  use->objects.keep_changes();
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
  const octave_value now = location.get();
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
  // A variable that a set-up has left empty does not count as unset.
  const bool stays_unset = is_unset(use->start) && !is_set_up;
  for (const std::string &field : use->read)
    report.push_back(
        {stays_unset && use->is_read_unguarded ? EventKind::ReadOfUnset : EventKind::Read,
         location.key, field, field.empty() ? cell_of(use->set_before_whole_read) : Cell()});
  // If the variable is still unset, no lazy init followed the `isempty` test, so the result was
  // used for something else.
  if (use->is_probed)
    report.push_back(
        {stays_unset ? EventKind::ReadOfUnset : EventKind::Probe, location.key, "", Cell()});
  add_object_reads(use->objects, location.key, report);
}

void ImportedVariable::add_changes(StateReport &report, bool returns_set_up) {
  add_lazy_init(report, returns_set_up);
  if (use->table)
    if (const octave_value patch = patch_between(*use->table, entries_of(use->start));
        patch.is_defined())
      report.push_back({EventKind::Entries, location.key, "", patch, -1,
                        is_unset(*use->table) && !is_handle_object(use->start),
                        describe_state(location.key)});
  const auto first = static_cast<std::ptrdiff_t>(report.size());
  add_ordinary_changes(report);
  for (auto event = report.begin() + first; event != report.end(); ++event) {
    // The client lacks this worker's additions to the cache, so it could not apply this change.
    if (!cached_with.empty() && event->kind == EventKind::Change)
      throw Refusal{dependence_on(event->what)};
    event->is_total = use->accumulations > 0 && event->value.is_real_scalar();
  }
}

void ImportedVariable::add_ordinary_changes(StateReport &report) const {
  const octave_value now = location.get();
  const bool is_set = use->set.count("") > 0;
  const bool sets_own_object = client_value.objects.empty() && is_handle_object(now) &&
                               !use->set.empty() && use->objects.has_changes();
  if (!sets_own_object)
    add_object_changes(use->objects, location.key, report);
  const std::string what = describe_state(location.key);
  if (!is_set && is_scalar_struct(now) && (is_scalar_struct(use->start) || is_unset(use->start)) &&
      !sets_own_object)
    return add_field_changes(now, report);
  if (sets_own_object || !is_equal(use->start, now))
    report.push_back({EventKind::Change, location.key, "", now, -1, is_set_up, what});
  else if (is_set)
    report.push_back({EventKind::Rewrite, location.key, "", now, -1, is_set_up, what});
}

void ImportedVariable::add_field_changes(const octave_value &now, StateReport &report) const {
  if (is_identical(use->start, now) && use->set.empty())
    return;
  const std::string what = describe_state(location.key);
  const octave_scalar_map after = now.scalar_map_value(),
                          before = is_unset(use->start) ? octave_scalar_map()
                                                        : use->start.scalar_map_value();
  if (is_set_up)
    report.push_back({EventKind::Origin, location.key, "",
                      is_process_bound ? octave_value() : use->start, -1, 0, what});
  for (const std::string &field : before.fieldnames().std_list())
    if (!after.isfield(field))
      report.push_back({EventKind::Change, location.key, field, {}, -1, is_set_up, what});
  for (const std::string &field : after.fieldnames().std_list()) {
    const bool is_same = is_equal(before.getfield(field), after.getfield(field));
    if (!is_same || use->set.count(field) > 0)
      report.push_back({is_same ? EventKind::Rewrite : EventKind::Change, location.key, field,
                        after.getfield(field), -1, is_set_up, what});
  }
}

// A set-up of a persistent variable is not reported: the client runs its own when it calls the
// function.
void ImportedVariable::add_lazy_init(StateReport &report, bool returns_set_up) {
  const ffi::LazyInit lazy_init = std::exchange(use->lazy_init, ffi::LazyInit::None);
  const StateKind kind = kind_of(location.key);
  const bool is_first_value = lazy_init == ffi::LazyInit::FirstValue;
  if (lazy_init == ffi::LazyInit::None || is_process_bound ||
      (!is_first_value && (kind == StateKind::Persistent || !returns_set_up)))
    return;
  Encoder bytes(Encoder::Into::Memory);
  try {
    if (is_first_value || estimated_bytes(use->start) <= max_returned_init_bytes)
      bytes.value(use->start);
  } catch (const Refusal &) {
    // A value that cannot be encoded stays in its process.
    return;
  }
  const bool is_returned =
      returns_set_up && bytes.position() > 1 && bytes.position() <= max_returned_init_bytes;
  // The variable follows the client from here on, which may keep another worker's value or none.
  // The guard initializes it again if needed.
  if (use->was_missing && is_returned)
    client_value = {unknown_version};
  report.push_back({is_first_value ? EventKind::FirstValue : EventKind::SetUp, location.key, "",
                    is_returned ? use->start : octave_value(), -1,
                    static_cast<std::int64_t>(ffi::digest(as_bytes(bytes.memory()))),
                    describe_state(location.key)});
}

void ImportedVariable::roll_back() {
  if (!use->is_tracked)
    return;
  use->objects.roll_back();
  if (!is_identical(location.get(), use->start))
    location.put(use->start);
  use->read = use->set = {};
  use->is_probed = use->is_read_unguarded = false;
  use->accumulations = 0;
  use->table.reset();
}

void add_object_reads(const ObjectTracker &tracker, const std::string &key, StateReport &report) {
  for (const TrackedObject *each : tracker.used)
    for (const auto &[name, use] : each->properties)
      if (use.is_read && each->origin != ObjectOrigin::Loaded)
        report.push_back({EventKind::Read, key, name, Cell(),
                          static_cast<std::int64_t>(each->number), 0, "",
                          each->origin == ObjectOrigin::Worker});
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
        report.push_back({is_same ? EventKind::Rewrite : EventKind::Change, key, name,
                          is_own ? octave_value() : now, static_cast<std::int64_t>(each->number), 0,
                          each->describe(), is_own});
    }
}

} // namespace parhive
