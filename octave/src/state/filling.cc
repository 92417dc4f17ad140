#include "state/filling.h"

#include "state/random_streams.h"
#include "state/table_patch.h"
#include "worker/environment.h"

namespace parhive {
namespace {

bool is_as_before(const ImportedVariable &variable, const octave_value &before) {
  const octave_value now = variable.place.get();
  return kind_of(variable.place.key) == StateKind::Environment ? is_equal(before, now)
                                                               : is_identical(before, now);
}

bool has_only_gained(const octave_value &before, const octave_value &now) {
  if (is_unset(before) || !is_scalar_struct(before) || !is_scalar_struct(now))
    return is_unset(before);
  const octave_scalar_map old = before.scalar_map_value(), all = now.scalar_map_value();
  const std::list<std::string> fields = old.fieldnames().std_list();
  return std::all_of(fields.begin(), fields.end(), [&](const std::string &field) {
    return is_identical(old.getfield(field), all.getfield(field));
  });
}

bool is_unchanged_in_chunk(const ImportedVariable &variable) {
  const VariableUse &use = *variable.use;
  return !use.is_tracked ||
         (use.set.empty() && !use.objects.has_changes() && is_as_before(variable, use.start));
}

std::vector<ImportedVariable *> declared_among(const rust::Vec<rust::String> &names,
                                               const Call *call) {
  std::vector<ImportedVariable *> found;
  if (call)
    for (const auto &[name, variable] : call->variables)
      if (lists(names, name))
        found.push_back(variable);
  return found;
}

} // namespace

void Filling::run(const ffi::StatementFacts &facts, const Call *call,
                  const std::function<void()> &work) {
  const std::vector<ImportedVariable *> group = declared_among(facts.group, call),
                                        tested = declared_among(facts.tested, call);
  // A cache's variables stay on the worker together, or not at all.
  if (is_cache(facts.fill) && !is_running() &&
      !std::all_of(group.begin(), group.end(), [](auto *it) { return is_unchanged_in_chunk(*it); }))
    return work();
  // Whatever else may lead here, a flag that the set-up sets shows that it has not run.
  const auto is_missing_flag = [&](const ImportedVariable *it) {
    return kind_of(it->place.key) == StateKind::Persistent && is_missing(it->place.get());
  };
  Filling filling(facts.fill, facts.is_unproven &&
                                  !(facts.is_direct &&
                                    std::any_of(tested.begin(), tested.end(), is_missing_flag)));
  for (Before &before : filling.all)
    before.is_tested = std::count(tested.begin(), tested.end(), before.variable) > 0;
  if (is_cache(facts.fill) && call)
    filling.begin_cache(facts, *call);
  filling.run_to_end(work);
}

void Filling::run_as_workers_own(const std::function<void()> &work) {
  Filling filling(ffi::Fill::SetUp, false);
  filling.is_workers_own = true;
  filling.run_to_end(work);
}

bool Filling::is_setting_up() {
  for (const Filling *filling = innermost; filling; filling = filling->outer)
    if (filling->kind == ffi::Fill::SetUp && !filling->is_unproven)
      return true;
  return false;
}

bool Filling::is_in_first_call() {
  for (const Filling *filling = innermost; filling; filling = filling->outer)
    if (!is_cache(filling->kind) && !filling->is_unproven)
      return true;
  return false;
}

void Filling::add_to_all(ImportedVariable &variable) {
  for (Filling *filling = innermost; filling; filling = filling->outer)
    filling->add(variable);
}

void Filling::note_process_bound() {
  for (Filling *filling = innermost; filling; filling = filling->outer)
    filling->is_process_bound = true;
}

Filling::Filling(ffi::Fill kind, bool is_unproven)
    : kind(kind), is_unproven(is_unproven), outer(std::exchange(innermost, this)) {
  for (ImportedVariable *variable : ImportedState::current->used)
    add(*variable);
}

octave_idx_type Filling::open_files() const {
  return is_cache(kind) ? 0 : interpreter().get_stream_list().open_file_numbers().numel();
}

void Filling::add(ImportedVariable &variable) {
  if (!is_cache(kind) || variable.use->is_tracked)
    all.push_back({&variable, is_cache(kind) ? octave_value() : variable.place.get(),
                   is_unchanged_in_chunk(variable), false, false, variable.use->accumulations});
}

void Filling::begin_cache(const ffi::StatementFacts &facts, const Call &call) {
  const std::vector<ImportedVariable *> group = declared_among(facts.group, &call);
  const auto accumulates = [](const ffi::StateUse &use) {
    return use.touch == ffi::Touch::Accumulate;
  };
  if (facts.uses.empty() || std::any_of(facts.uses.begin(), facts.uses.end(), accumulates))
    return;
  for (Before &before : all) {
    ImportedVariable &variable = *before.variable;
    if (!before.is_unchanged || std::count(group.begin(), group.end(), &variable) == 0)
      continue;
    if (variable.cached_with.empty())
      for (const ImportedVariable *member : group)
        variable.cached_with.push_back(member->place);
    if (const WithoutTracking untracked; kind == ffi::Fill::Table && !variable.use->table)
      variable.use->table = entries_of(variable.use->start);
    // So Octave can write to a large cache in place.
    before.is_released = true;
    variable.use->start = octave_value();
  }
}

// Which iteration does a set-up depends on the pool, so that must not use its random numbers. The
// folder that it changes to lasts.
void Filling::run_to_end(const std::function<void()> &work) {
  try {
    if (kind == ffi::Fill::SetUp && !is_unproven) {
      const std::string folder = octave::sys::env::get_current_directory();
      with_own_streams(work, is_workers_own);
      if (octave::sys::env::get_current_directory() != folder)
        keep_set_up();
    } else {
      work();
    }
  } catch (...) {
    finish(true);
    throw;
  }
  finish(false);
}

void Filling::finish(bool has_failed) {
  is_process_bound |= open_files() > files;
  for (const Before &before : all) {
    ImportedVariable &variable = *before.variable;
    const bool counts = !has_failed && before.is_unchanged;
    if (before.is_released ||
        (counts && is_cache(kind) && before.accumulations == variable.use->accumulations))
      variable.accept(false);
    else if (counts && !is_cache(kind))
      finish_set_up(before);
  }
}

void Filling::finish_set_up(const Before &before) const {
  ImportedVariable &variable = *before.variable;
  VariableUse &use = *variable.use;
  const bool have_objects_changed =
      tracked_assignments() != assignments && use.objects.has_changes();
  if (is_as_before(variable, before.value) && !have_objects_changed) {
    if (!is_unproven)
      use.set.clear();
    return;
  }
  if (is_unproven && (before.accumulations != use.accumulations ||
                      !has_only_gained(before.value, variable.place.get())))
    return;
  if (is_workers_own) {
    use.is_tracked = false;
    variable.is_workers_own = true;
    return;
  }
  // A function that it has called may have accepted it already.
  if (use.is_tracked && is_as_before(variable, use.start) && !have_objects_changed)
    return;
  variable.is_set_up = true;
  variable.is_process_bound |= is_process_bound;
  // A guard that has found the client's own value wanting would change it on the client too.
  const ImportedValue &clients = variable.clients;
  const bool has_awaited_this = clients.is_private && clients.own.is_defined();
  const bool yields_to_client = !is_unset(clients.value) &&
                                (has_awaited_this || (clients.is_past_set_up && !before.is_tested));
  if (yields_to_client) {
    variable.reapply();
  } else {
    use.fill = std::max(use.fill, kind);
    use.was_missing |= is_unset(before.value) && (use.is_probed || !use.read.empty());
  }
  variable.accept(true);
}

} // namespace parhive
