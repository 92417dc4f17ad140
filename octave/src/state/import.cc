#include "state/import.h"

#include "worker/worker.h"

namespace parhive {
namespace {

// Leaked on purpose: a static destructor would run after the interpreter is gone. The function is
// part of the key, since a file's functions may be loaded twice: from the path, and as a loop's
// copy.
auto &imported = *new std::map<std::pair<std::string, const void *>, ImportedVariable>;
auto &listed_bytes = *new std::string;
auto &listed_values = *new std::unordered_map<std::string, ImportedValue>;

ImportedValue read_value(Decoder &in) {
  ImportedValue imported_value;
  imported_value.version = in.number();
  imported_value.set_up_part = in.value();
  imported_value.is_private = in.number() != 0;
  imported_value.is_past_set_up = in.number() != 0;
  imported_value.value = in.borrowed_value();
  imported_value.objects = in.handles.objects;
  imported_value.loaded = in.unnumbered.objects;
  return imported_value;
}

std::int64_t listed_version(const std::string &key) {
  const auto found = listed_values.find(key);
  return found == listed_values.end() ? no_version : found->second.version;
}

std::int64_t clears_of(const StateLocation &location) {
  const auto scope = location.scope.lock();
  if (!scope || !scope->user_code() || scope->user_code()->islocked())
    return 0;
  std::int64_t count = listed_version(state_key(StateKind::Clear, ""));
  for (const std::string &name : names_to_clear(location.key))
    count += name.empty() ? 0 : listed_version(state_key(StateKind::Clear, name));
  return count;
}

// Resets all of a cache's variables if the client has a new value for one. That value would not
// match this worker's additions to the others.
void reset_outdated_cache(const ImportedVariable &variable) {
  std::vector<ImportedVariable *> group;
  for (const StateLocation &location : variable.cached_with)
    if (const auto found = imported.find({location.key, location.scope.lock().get()});
        found != imported.end() && !found->second.use)
      group.push_back(&found->second);
  const auto is_outdated = [](const ImportedVariable *member) {
    return listed_version(member->location.key) != member->client_value.version;
  };
  if (std::any_of(group.begin(), group.end(), is_outdated))
    std::for_each(group.begin(), group.end(), std::mem_fn(&ImportedVariable::reset));
}

[[noreturn]] void cannot_import(const std::string &key, const std::string &why) {
  const std::string reason = "it uses " + describe_state(key) + ", but " + why;
  abandon_loop(reason);
  error_with_id("parhive:cannotSend", "%s", reason.c_str());
}

} // namespace

ImportedState::ImportedState(Decoder &in, ffi::Worker &link)
    : mode(static_cast<StateMode>(in.number())), view(in.number()), link(link) {
  if (std::string bytes = in.text(); bytes != listed_bytes) {
    listed_bytes.clear();
    listed_values.clear();
    Decoder list(ffi::view_of(as_bytes(bytes)));
    for (std::string key = list.text(); !key.empty(); key = list.text())
      listed_values[key] = read_value(list);
    listed_bytes = std::move(bytes);
    for (auto entry = imported.begin(); entry != imported.end();)
      entry = entry->first.second && entry->second.location.scope.expired() ? imported.erase(entry)
                                                                            : std::next(entry);
  }
  current = this;
}

ImportedState::~ImportedState() {
  current = nullptr;
  roll_back();
  for (ImportedVariable *variable : used)
    variable->use.reset();
}

ImportedVariable &ImportedState::use(const StateLocation &location,
                                     const std::function<void()> &declare) {
  ImportedVariable &variable =
      imported.try_emplace({location.key, location.scope.lock().get()}, location).first->second;
  if (variable.use) {
    declare();
    return variable;
  }
  update(variable);
  const bool was_unset = location.get().is_undefined();
  declare();
  if (was_unset && !is_unset(location.get()) && kind_of(location.key) == StateKind::Persistent) {
    variable.is_set_up = true;
    variable.reapply();
  }
  // The declaration's initializer may have used the variable already.
  if (!variable.use)
    used.push_back(&variable);
  variable.begin_use(!variable.is_worker_private &&
                     (mode == StateMode::Loop ||
                      (mode == StateMode::Future && variable.client_value.version > 0)));
  return variable;
}

void ImportedState::update(ImportedVariable &variable) {
  const std::string &key = variable.location.key;
  if (const std::int64_t now = clears_of(variable.location);
      std::exchange(variable.clears, now) != now && !variable.is_worker_private)
    variable.reset();
  reset_outdated_cache(variable);
  const std::int64_t wanted =
      kind_of(key) == StateKind::Base ? unlisted_version : listed_version(key);
  if (wanted == variable.client_value.version)
    return;
  std::optional<ImportedValue> value;
  if (wanted == no_version)
    value.emplace();
  else if (wanted == own_version || (wanted > 0 && listed_values.at(key).value.is_defined()))
    value = listed_values.at(key);
  else
    value = request_value(key, variable.client_value.version, wanted);
  if (value)
    variable.take_client_value(*value);
}

std::optional<ImportedValue> ImportedState::request_value(const std::string &key,
                                                          std::int64_t known, std::int64_t listed) {
  Encoder question;
  question.number(view);
  question.number(known);
  question.text(key);
  Decoder in(with_octave_errors([&] { return link.request_state(listed, question.payload()); }));
  switch (static_cast<StateAnswer>(in.number())) {
  case StateAnswer::Unchanged:
    return {};
  case StateAnswer::Refused:
    cannot_import(key, in.text());
  default:
    try {
      return read_value(in);
    } catch (const octave::execution_exception &failure) {
      interpreter().recover_from_exception();
      cannot_import(key, "that cannot be rebuilt in another process (" + failure.message() +
                             "). Put the files of its classes and functions on the path.");
    }
  }
}

std::vector<std::string> ImportedState::base_names() {
  const std::optional<ImportedValue> all =
      request_value(state_key(StateKind::Base, ""), unlisted_version);
  const std::list<std::string> names = string_vector(all.value().value.cellstr_value()).std_list();
  return {names.begin(), names.end()};
}

std::vector<std::string> ImportedState::listed_names(StateKind kind) {
  std::vector<std::string> names;
  for (const auto &[key, value] : listed_values)
    if (kind_of(key) == kind)
      names.push_back(key.substr(1));
  return names;
}

void ImportedState::note_environment_read() {
  if (set_before_environment_read)
    return;
  std::list<std::string> names;
  for (const ImportedVariable *variable : used)
    if (kind_of(variable->location.key) == StateKind::Environment && !variable->use->set.empty())
      names.push_back(variable->location.key.substr(1));
  set_before_environment_read = Cell(names);
}

StateReport ImportedState::reads() const {
  StateReport report;
  for (const ImportedVariable *variable : used)
    if (variable->use->is_tracked)
      variable->add_reads(report);
  if (set_before_environment_read && mode == StateMode::Loop)
    report.push_back({StateEvent::Kind::Read, state_key(StateKind::Environment, ""), "",
                      *set_before_environment_read});
  return report;
}

void ImportedState::add_changes(StateReport &report) {
  // Loops by index, since a `saveobj` may use more state and so extend `used`.
  for (std::size_t k = 0; k < used.size(); k++) {
    ImportedVariable &variable = *used[k];
    if (!variable.use->is_tracked)
      continue;
    // This looks like an unrecognised set-up, which another process must not skip.
    if ((has_changed_path || has_process_name) &&
        kind_of(variable.location.key) == StateKind::Persistent && variable.is_rewritten())
      throw Refusal{dependence_on(describe_state(variable.location.key))};
    // A set-up that changed the path returns no values. With them, the client would skip the set-up
    // and lack the path.
    variable.add_changes(report, !has_changed_path);
  }
}

void ImportedState::roll_back() {
  set_before_environment_read.reset();
  has_changed_path = has_process_name = false;
  // Loops by index, since an object's `delete` may use more state and so extend `used`.
  for (std::size_t k = 0; k < used.size(); k++)
    used[k]->roll_back();
}

} // namespace parhive
