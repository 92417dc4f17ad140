#include "worker/profiling.h"

#include "api/public_call.h"
#include "interp/builtins.h"

namespace parhive {
namespace {

bool is_profiling() { return evaluator().get_profiler().enabled(); }

void add_calls(const octave_map &calls, const Cell &names, std::uint32_t parent,
               rust::Vec<ffi::ProfileNode> &nodes) {
  for (octave_idx_type k = 0; k < calls.numel(); k++) {
    const octave_scalar_map call = calls.checkelem(k);
    const octave_value name = names.checkelem(call.getfield("Index").idx_type_value() - 1);
    nodes.push_back({parent, rust::String::lossy(name.string_value()),
                     call.getfield("SelfTime").double_value(),
                     static_cast<std::uint64_t>(call.getfield("NumCalls").double_value())});
    add_calls(call.getfield("Children").map_value(), names,
              static_cast<std::uint32_t>(nodes.size()), nodes);
  }
}

// `tables` are the two outputs of `__profiler_data__`.
rust::Vec<ffi::ProfileNode> nodes_of(const octave_value_list &tables) {
  rust::Vec<ffi::ProfileNode> nodes;
  add_calls(tables(1).map_value(), tables(0).map_value().getfield("FunctionName"), 0, nodes);
  return nodes;
}

octave_value_list data_with_workers(const octave_value &stock, const octave_value_list &arguments,
                                    int outputs) {
  if (!ffi::has_worker_profiles())
    return call_unframed(stock, arguments, outputs);
  const rust::Vec<ffi::ProfileNode> own = nodes_of(call_unframed(stock, arguments, 2));
  return from_rust(ffi::merged_profile(as_slice(own))).cell_value();
}

octave_value_list reset_with_workers(const octave_value &stock, const octave_value_list &arguments,
                                     int outputs) {
  octave_value_list results = call_unframed(stock, arguments, outputs);
  ffi::clear_worker_profiles();
  return results;
}

void set_profiling(bool is_on) { query_builtin("__profiler_enable__", ovl(is_on)); }

} // namespace

void merge_worker_profiles() {
  wrap_builtin<data_with_workers>("__profiler_data__");
  wrap_builtin<reset_with_workers>("__profiler_reset__");
}

bool wants_profile() { return is_profiling() || ffi::profiles_workers(); }

void run_profiled(const std::function<void()> &work) {
  // The program may be running this worker's profiler itself.
  if (!is_profile_wanted || is_profiling())
    return work();
  query_builtin("__profiler_reset__");
  set_profiling(true);
  {
    const octave::unwind_action stop(set_profiling, false);
    work();
  }
  const rust::Vec<ffi::ProfileNode> nodes = nodes_of(query_builtin("__profiler_data__", {}, 2));
  ffi::send_profile(as_slice(nodes));
}

} // namespace parhive
