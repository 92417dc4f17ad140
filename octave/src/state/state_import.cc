#include "state/state_import.h"

#include "worker/worker.h"

namespace parhive {
namespace {

// These outlive the interpreter, so they are never destroyed. A file's functions may be here twice,
// from the path and as a loop's copy, so the function is part of the key.
auto &imported = *new std::map<std::pair<std::string, const void *>, ImportedVariable>;
auto &listed_bytes = *new std::string;
auto &listed_values = *new std::unordered_map<std::string, ImportedValue>;

ImportedValue read_value(Decoder &in) {
  ImportedValue it;
  it.version = in.number();
  it.own = in.value();
  it.is_private = in.number() != 0;
  it.is_past_set_up = in.number() != 0;
  it.value = in.borrowed_value();
  it.objects = in.handles.objects;
  it.loaded = in.unnumbered.objects;
  return it;
}

std::int64_t listed_version(const std::string &key) {
  const auto found = listed_values.find(key);
  return found == listed_values.end() ? no_version : found->second.version;
}

std::int64_t clears_of(const StatePlace &place) {
  const auto scope = place.scope.lock();
  if (!scope || !scope->user_code() || scope->user_code()->islocked())
    return 0;
  std::int64_t count = listed_version(state_key(StateKind::Clear, ""));
  for (const std::string &name : names_to_clear(place.key))
    count += name.empty() ? 0 : listed_version(state_key(StateKind::Clear, name));
  return count;
}

// A new value of one of a cache's variables does not fit what this worker has added to the others.
void leave_outdated_cache(const ImportedVariable &variable) {
  std::vector<ImportedVariable *> group;
  for (const StatePlace &place : variable.cached_with)
    if (const auto found = imported.find({place.key, place.scope.lock().get()});
        found != imported.end() && !found->second.use)
      group.push_back(&found->second);
  const auto is_outdated = [](const ImportedVariable *it) {
    return listed_version(it->place.key) != it->clients.version;
  };
  if (std::any_of(group.begin(), group.end(), is_outdated))
    std::for_each(group.begin(), group.end(), std::mem_fn(&ImportedVariable::reset));
}

[[noreturn]] void cannot_import(const std::string &key, const std::string &why) {
  const std::string reason = "it uses " + describe_state(key) + ", but " + why;
  abandon(reason);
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
      entry = entry->first.second && entry->second.place.scope.expired() ? imported.erase(entry)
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

ImportedVariable &ImportedState::use(const StatePlace &place,
                                     const std::function<void()> &declare) {
  ImportedVariable &variable =
      imported.try_emplace({place.key, place.scope.lock().get()}, place).first->second;
  if (variable.use) {
    declare();
    return variable;
  }
  update(variable);
  const bool was_unset = place.get().is_undefined();
  declare();
  if (was_unset && !is_unset(place.get()) && kind_of(place.key) == StateKind::Persistent) {
    variable.is_set_up = true;
    variable.reapply();
  }
  // An initial value may have used it.
  if (!variable.use)
    used.push_back(&variable);
  variable.begin_use(
      !variable.is_workers_own &&
      (mode == StateMode::Loop || (mode == StateMode::Future && variable.clients.version > 0)));
  return variable;
}

void ImportedState::update(ImportedVariable &variable) {
  const std::string &key = variable.place.key;
  if (const std::int64_t now = clears_of(variable.place);
      std::exchange(variable.clears, now) != now && !variable.is_workers_own)
    variable.reset();
  leave_outdated_cache(variable);
  const std::int64_t wanted =
      kind_of(key) == StateKind::Base ? unlisted_version : listed_version(key);
  if (wanted == variable.clients.version)
    return;
  std::optional<ImportedValue> value;
  if (wanted == no_version)
    value.emplace();
  else if (wanted == own_version || (wanted > 0 && listed_values.at(key).value.is_defined()))
    value = listed_values.at(key);
  else
    value = ask(key, variable.clients.version, wanted);
  if (value)
    variable.adopt(*value);
}

std::optional<ImportedValue> ImportedState::ask(const std::string &key, std::int64_t known,
                                                std::int64_t listed) {
  Encoder question;
  question.number(view);
  question.number(known);
  question.text(key);
  Decoder in(entering([&] { return link.request_state(listed, question.payload()); }));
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
  const std::optional<ImportedValue> all = ask(state_key(StateKind::Base, ""), unlisted_version);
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
    if (kind_of(variable->place.key) == StateKind::Environment && !variable->use->set.empty())
      names.push_back(variable->place.key.substr(1));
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
  // By number, since a `saveobj` may use more of the state.
  for (std::size_t k = 0; k < used.size(); k++) {
    ImportedVariable &variable = *used[k];
    if (!variable.use->is_tracked)
      continue;
    // This looks like a set-up that has not been recognised, which another process must not skip.
    if ((has_changed_path || has_own_name) &&
        kind_of(variable.place.key) == StateKind::Persistent && variable.is_rewritten())
      throw Refusal{dependence_on(describe_state(variable.place.key))};
    // With its values, the client would skip the set-up, and so lack its path.
    variable.add_changes(report, !has_changed_path);
  }
}

void ImportedState::roll_back() {
  set_before_environment_read.reset();
  has_changed_path = has_own_name = false;
  // By number, since an object's `delete` may use more of the state.
  for (std::size_t k = 0; k < used.size(); k++)
    used[k]->roll_back();
}

} // namespace parhive
