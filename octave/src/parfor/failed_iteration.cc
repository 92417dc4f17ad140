#include "parfor/failed_iteration.h"

#include "parfor/parfor.h"
#include "state/seeds.h"

namespace parhive {
namespace {

// Leaked on purpose: a static destructor would run after the interpreter is gone.
auto &last_failure = *new std::optional<FailedIteration>;

} // namespace

void keep_failed_iteration(std::optional<FailedIteration> iteration) {
  last_failure = std::move(iteration);
}

octave_value rerun_failed_iteration() {
  if (!last_failure)
    error_with_id("parhive:parfor:noFailure",
                  "no iteration of the last parfor loop has failed on a worker. To run whole loops "
                  "here, use parhive.settings ('RunOnClient', true).");
  const FailedIteration failed = *last_failure;
  const octave_value wrapper = wrapper_of(failed.scope, failed.source);
  const ScopeFrames frames(failed.scope, wrapper);
  for (std::size_t k = 0; k < failed.call_info.size(); k++)
    evaluator().set_auto_fcn_var(call_info_variables[k], failed.call_info[k]);
  for (const auto &[name, value] : failed.variables)
    evaluator().assign(name, value);
  for (const std::string &name : failed.globals)
    declare_global(name);
  IterationStreams streams(failed.seed, failed.keys);
  streams.begin(failed.index);
  run_as_worker([&] { wrapper.user_function_value()->body()->accept(evaluator()); });
  octave_scalar_map variables;
  for (const std::string &name : evaluator().variable_names())
    if (octave::valid_identifier(name))
      variables.assign(name, evaluator().varval(name));
  return variables;
}

} // namespace parhive
