#include "spmd/worker_block.h"

#include "array/array_calls.h"
#include "interp/scope.h"
#include "interp/shared_stack.h"
#include "spmd/composite.h"
#include "worker/body_inputs.h"
#include "worker/user_function.h"

namespace parhive {

namespace {

bool is_resident(const ffi::Binding &input) { return *input.name.data() == '#'; }

} // namespace

void WorkerBlocks::run(const ffi::BlockCommand &command, Decoder setup, ffi::Worker &worker,
                       Encoder &report) {
  worker.enter_team();
  for (const ffi::Binding &input : command.inputs)
    if (is_resident(input)) {
      // Assignments change the part in place, so it must not be shared with another entry.
      entries[input.key].make_unique();
      setup.residents.push_back(entries[input.key]);
    }
  octave_value_list outputs(static_cast<octave_idx_type>(command.outputs.size()));
  const bool sends_ordinary = command.source.empty() && run_operation(setup, outputs);
  if (!command.source.empty())
    outputs = run_code(command, setup);
  // `leave_team` may wait for the other workers, so the output is flushed first.
  flush_output();
  worker.leave_team();
  for (octave_idx_type k = 0; k < outputs.length(); k++)
    worker.note_output(outline_of(entries[command.outputs[k].key] = outputs(k)));
  write_outputs(outputs, sends_ordinary, report);
}

octave_value_list WorkerBlocks::run_code(const ffi::BlockCommand &command, Decoder &setup) {
  const auto caller = read_message<CallerInfo>(setup);
  use_client_timer(caller.timer);
  auto inputs = read_message<BodyInputs>(setup);
  const Scope scope = Scope::from_value(std::exchange(inputs.scope, {}));
  const octave_value wrapper = wrapper_of(scope, as_text(command.source));

  const ScopeFrames frames(scope, wrapper);
  caller.set_in_current_frame();
  for (const auto &[name, value] : std::exchange(inputs.variables, {}))
    evaluator().assign(name, value);
  for (const ffi::Binding &input : command.inputs)
    if (!is_resident(input))
      evaluator().assign(std::string(input.name), entries[input.key]);
  const SharedStackFrame shared_frame;
  wrapper.user_function_value()->body()->accept(evaluator());
  octave_value_list outputs(static_cast<octave_idx_type>(command.outputs.size()));
  for (octave_idx_type k = 0; k < outputs.length(); k++)
    outputs(k) = evaluator().varval(std::string(command.outputs[k].name));
  return outputs;
}

} // namespace parhive
