#include "state/client_state.h"

#include "api/object_array.h"
#include "interp/builtins.h"
#include "parfor/last_values.h"
#include "state/tracking_hooks.h"

#include <unistd.h>

namespace parhive {
namespace {

// A statement that runs more often than this is not start-up code, so only its own variables are
// checked for changes.
constexpr int max_full_scans = 3;

using StateValues = std::map<std::string, octave_value>;

// Leaked on purpose: a static destructor would run after the interpreter is gone.
auto &client_variables = *new std::unordered_map<std::string, ClientVariable>;
// The variables that Octave cannot list: persistent variables, and environment variables that a
// set-up has set.
auto &registered = *new std::map<std::string, ClientVariable *>;
auto &clears = *new std::map<std::string, std::int64_t>;
// Lets a scan skip the root object. Reading its appdata and UserData takes a tenth of a future's
// time.
bool may_have_root_data = true;

ClientVariable &register_variable(const std::string &key) {
  return *(registered[key] = &client_variable(key));
}

StateValues all_values() {
  StateValues values;
  each_client_variable([&](ClientVariable &variable, const octave_value &value) {
    values[variable.location.key] = value;
  });
  for (char **entry = environ; *entry; entry++)
    if (const char *equals = std::strchr(*entry, '='))
      values[state_key(StateKind::Environment, std::string(*entry, equals - *entry))] = equals + 1;
  return values;
}

// Calls `visit` with each key that `work` sets, and its values before and after.
template <class Visitor> void each_change(const std::function<void()> &work, Visitor visit) {
  StateValues before = all_values();
  work();
  for (const auto &[key, now] : all_values())
    if (kind_of(key) == StateKind::Environment ? !is_equal(before[key], now)
                                               : !is_identical(before[key], now))
      visit(key, before[key], now);
}

// Returns the part of `now` that the set-up has produced. For a struct of settings, that is only
// the fields that it set.
octave_value part_set_up(const ClientVariable &variable, const octave_value &before,
                         const octave_value &now) {
  const octave_value earlier = variable.set_up ? variable.set_up->value : octave_value();
  if (!is_scalar_struct(before) || !is_scalar_struct(now) || is_identical(before, earlier))
    return now;
  octave_scalar_map own =
      is_scalar_struct(earlier) ? earlier.scalar_map_value() : octave_scalar_map();
  const octave_scalar_map old = before.scalar_map_value(), all = now.scalar_map_value();
  for (const std::string &field : all.fieldnames().std_list())
    if (!is_identical(old.getfield(field), all.getfield(field)))
      own.setfield(field, all.getfield(field));
  return own;
}

// Leaves out the functions in packages, which Octave does not list.
std::vector<octave_value> loaded_functions() {
  std::vector<octave_value> all;
  for (const std::string &name : symbols().cmdline_function_names())
    all.push_back(symbols().find_cmdline_function(name));
  bool has_private = false;
  for (const std::string &name : symbols().user_function_names()) {
    const octave_value function =
        symbols().fcn_table_find(name, ovl(), evaluator().get_top_scope());
    if (const octave_user_function *own = as_function(function.internal_rep());
        own && !own->is_system_fcn_file()) {
      all.push_back(function);
      has_private |= access((own->dir_name() + "/private").c_str(), F_OK) == 0;
    }
  }
  // `dump` is slow, but nothing else lists the private functions that have been loaded.
  const octave_scalar_map table =
      has_private ? symbols().dump().scalar_map_value().getfield("function_info").scalar_map_value()
                  : octave_scalar_map();
  for (auto entry = table.begin(); entry != table.end(); ++entry)
    if (const octave_value folders =
            table.contents(entry).scalar_map_value().getfield("private_functions");
        folders.isstruct())
      for (const std::string &folder : folders.map_keys().std_list())
        all.push_back(symbols().find_private_function(folder, table.key(entry)));
  return all;
}

void register_earlier(const octave_value &candidate) {
  octave_user_function *function = as_function(candidate.internal_rep());
  if (!function || function->is_system_fcn_file())
    return;
  for (const auto &[name, inner] : function->subfunctions())
    register_earlier(inner);
  const octave::symbol_scope scope = function->scope();
  const auto is_set = [&](const auto &symbol) {
    return scope.persistent_varval(symbol.second.data_offset()).is_defined();
  };
  if (std::none_of(scope.symbols().begin(), scope.symbols().end(), is_set))
    return;
  const FunctionState &state = *FunctionState::of(*function);
  for (const std::string &name : state.persistents) {
    const StateLocation location = state.persistent(name);
    ClientVariable &variable = register_variable(location.key);
    if (!variable.location.scope.expired())
      continue;
    variable.location = location;
    variable.is_past_set_up = !is_unset(location.get());
    if ((variable.is_private = state.is_only_set_up(name) || !variable.is_past_set_up))
      variable.set_up.emplace(location.get());
  }
}

void note_clear(const std::string &name) {
  clears[name]++;
  for (auto &[key, variable] : client_variables) {
    const auto names = names_to_clear(key);
    if (name.empty() || std::count(names.begin(), names.end(), name) > 0)
      variable.pending = octave_value();
    // Every function will do its set-up again.
    if (kind_of(key) != StateKind::Persistent && name.empty())
      variable.is_set_up_elsewhere = variable.is_past_set_up = false;
  }
}

octave_value_list clear(const octave_value &stock, const octave_value_list &arguments,
                        int outputs) {
  static const std::set<std::string> of_all{"all", "-all",    "-a",       "functions", "-functions",
                                            "-f",  "classes", "-classes", "-c"};
  // Clearing variables is far more common than clearing functions, and must stay cheap.
  std::vector<std::string> functions;
  for (octave_idx_type k = 0; k < arguments.length(); k++)
    if (const std::string word = arguments(k).is_string() ? arguments(k).string_value() : "-";
        of_all.count(word) > 0 && arguments.length() == 1)
      functions.emplace_back();
    else if (octave::valid_identifier(word) && !evaluator().is_variable(word) &&
             (clears.count(word) > 0 || !interpreter().get_load_path().find_fcn_file(word).empty()))
      functions.push_back(word);
  if (!functions.empty())
    before_function_clear(functions);
  octave_value_list results = call_unframed(stock, arguments, outputs);
  std::for_each(functions.begin(), functions.end(), note_clear);
  for (auto &[key, variable] : client_variables)
    if ((variable.held || variable.set_up) && kind_of(key) != StateKind::Appdata &&
        variable.get().is_undefined())
      variable = {variable.location};
  release_last_values();
  return results;
}

octave_value_list set_property(const octave_value &stock, const octave_value_list &arguments,
                               int outputs) {
  may_have_root_data |=
      !arguments.empty() && arguments(0).isnumeric() && arguments(0).nnz() < arguments(0).numel();
  return call_unframed(stock, arguments, outputs);
}

void note_set_up(const ffi::StatementFacts &facts, const std::string &key,
                 const octave_value &before, const octave_value &now) {
  const FunctionState &state = *ActiveCall::innermost->state;
  ClientVariable &variable =
      kind_of(key) == StateKind::Environment ? register_variable(key) : client_variable(key);
  const std::string name = key.substr(1, key.find('\n') - 1);
  const bool is_own = kind_of(key) == StateKind::Persistent && key == state.persistent_key(name);
  const bool is_tested =
      (is_own || kind_of(key) == StateKind::Global) && contains_name(facts.tested, name);
  variable.is_past_set_up = true;
  if (variable.is_set_up_elsewhere && !is_tested && !is_unset(before) &&
      !(variable.set_up && variable.set_up->matches(before)))
    return variable.put(
        is_scalar_struct(before) && is_scalar_struct(now) ? overlaid(now, before, Cell()) : before);
  const bool is_by_request = facts.is_unproven && !is_missing(before) && !is_equal(before, now);
  // If `set_up` already matches, a nested call has done the set-up and recorded it.
  if (facts.lazy_init != ffi::LazyInit::SetUp || is_by_request ||
      (variable.set_up && variable.set_up->matches(now)))
    return;
  variable.set_up.emplace(part_set_up(variable, before, now));
  variable.is_private = is_own && state.is_private(name);
}

} // namespace

octave_value ClientVariable::get() const {
  const octave_value value = location.get();
  return value.is_defined() ? value : pending;
}

void ClientVariable::put(const octave_value &value) {
  if (kind_of(location.key) == StateKind::Persistent && location.get().is_undefined())
    register_variable(location.key).pending = value;
  else
    location.put(value);
  may_have_root_data = true;
}

ClientVariable &client_variable(const std::string &key) {
  const auto [entry, is_new] = client_variables.try_emplace(key);
  if (is_new)
    entry->second.location.key = key;
  return entry->second;
}

void each_client_variable(const StateVisitor &visit) {
  for (const std::string &name : evaluator().global_variable_names())
    if (const octave_value value = evaluator().global_varval(name); value.is_defined())
      visit(client_variable(state_key(StateKind::Global, name)), value);
  for (const auto &[key, variable] : registered)
    if (const octave_value value = variable->get(); value.is_defined())
      visit(*variable, value);
  if (!may_have_root_data)
    return;
  const octave_scalar_map appdata = root_appdata();
  for (auto field = appdata.begin(); field != appdata.end(); ++field)
    visit(client_variable(state_key(StateKind::Appdata, appdata.key(field))),
          appdata.contents(field));
  ClientVariable &user_data = client_variable(state_key(StateKind::UserData, ""));
  const octave_value value = user_data.get();
  if (value.is_defined())
    visit(user_data, value);
  may_have_root_data = appdata.nfields() > 0 || value.is_defined();
}

void each_base_variable(const StateVisitor &visit) {
  // Caches the symbols, since looking each up by name would take longer than the future itself.
  static auto &known = *new std::vector<std::pair<octave::symbol_record, ClientVariable *>>;
  auto frame = evaluator().get_current_stack_frame();
  while (frame->index() > 0)
    frame = frame->parent_link();
  if (const octave::symbol_scope scope = frame->get_scope(); known.size() != scope.num_symbols()) {
    known.clear();
    for (const auto &[name, symbol] : scope.symbols())
      known.emplace_back(symbol, &client_variable(state_key(StateKind::Base, name)));
  }
  for (const auto &[symbol, variable] : known)
    if (const octave_value value = frame->varval(symbol);
        value.is_defined() && is_held_for_futures(value))
      visit(*variable, value);
}

// Holding an array of futures would make Octave copy it for each new future. Holding an `onCleanup`
// would delay it.
bool is_held_for_futures(const octave_value &value) {
  return value.builtin_type() != btyp_unknown ||
         !(is_parhive_object(value) || value.class_name() == "onCleanup");
}

const std::map<std::string, std::int64_t> &function_clears() { return clears; }

void watch_client_state() {
  wrap_builtin<clear>("clear");
  wrap_builtin<set_property>("set");
}

void find_earlier_state() {
  for (const octave_value &function : loaded_functions())
    register_earlier(function);
  const auto is_past = [](const auto &entry) { return entry.second->is_past_set_up; };
  if (std::any_of(registered.begin(), registered.end(), is_past))
    each_client_variable([](ClientVariable &variable, const octave_value &value) {
      variable.is_past_set_up = !is_unset(value);
    });
}

void declare_on_client(octave::tree_decl_command &declaration, const std::function<void()> &run) {
  ActiveCall *call = ActiveCall::innermost;
  FunctionState *state = call && call->function && declaration.name() == "persistent"
                             ? FunctionState::of(*call->function)
                             : nullptr;
  if (state && state->has_lazy_inits)
    call->state = state;
  if (!state || (state->covers(declaration) && !state->declared.insert(&declaration).second))
    return run();
  std::vector<std::pair<StateLocation, octave_value>> fresh;
  for (const std::string &name : declaration.initializer_list()->variable_names())
    if (const StateLocation location = state->persistent(name); location.get().is_undefined()) {
      fresh.emplace_back(location, client_variable(location.key).pending);
    } else if (ClientVariable &earlier = register_variable(location.key); !earlier.set_up) {
      earlier.location = location;
    }
  run();
  for (const auto &[location, pending] : fresh) {
    ClientVariable &variable = register_variable(location.key);
    const bool is_set_up_elsewhere = variable.is_set_up_elsewhere;
    variable = {location};
    variable.set_up.emplace(location.get());
    variable.is_private = true;
    if (pending.is_defined()) {
      location.put(pending);
      variable.is_past_set_up = variable.is_set_up_elsewhere = is_set_up_elsewhere;
    }
  }
}

void set_up_on_client(const ffi::StatementFacts &facts, const std::function<void()> &run) {
  if (is_cache(facts.lazy_init))
    return run();
  const FunctionState &state = *ActiveCall::innermost->state;
  const auto note = [&](const std::string &key, const octave_value &before,
                        const octave_value &now) { note_set_up(facts, key, before, now); };
  if (!facts.is_unproven && state.set_ups[&facts]++ < max_full_scans)
    return each_change(run, note);
  std::vector<std::pair<StateLocation, octave_value>> own;
  for (const ffi::StateUse &use : facts.uses)
    if (const std::string name(use.name);
        use.access == ffi::StateAccess::Set &&
        std::count(state.persistents.begin(), state.persistents.end(), name) > 0)
      own.emplace_back(state.persistent(name), state.persistent(name).get());
  run();
  for (const auto &[location, before] : own)
    if (!is_identical(before, location.get()))
      note(location.key, before, location.get());
}

void run_setting_own_state(const std::function<void()> &command) {
  StateValues base;
  each_base_variable([&](ClientVariable &variable, const octave_value &value) {
    base[variable.location.key] = value;
  });
  each_change(command, [](const std::string &key, const octave_value &, const octave_value &now) {
    // A value that a function has only declared or set up does not count as set by the command.
    if (ClientVariable &variable = client_variable(key);
        !variable.set_up || !variable.set_up->matches(now))
      variable.set_on_all.emplace(now);
  });
  each_base_variable([&](ClientVariable &variable, const octave_value &value) {
    if (!is_identical(base[variable.location.key], value))
      variable.set_on_all.emplace(value);
  });
}

} // namespace parhive
