#include "spmd/worker_block.h"

#include "array/array_calls.h"
#include "interp/scope.h"
#include "interp/trail.h"
#include "spmd/composite.h"
#include "worker/calls.h"
#include "worker/worker_builtins.h"

namespace parhive {

namespace {

bool is_resident(const ffi::Binding &input) { return *input.name.data() == '#'; }

} // namespace

void WorkerBlocks::run(const ffi::BlockOrder &order, Decoder setup, ffi::Worker &worker,
                       Encoder &report) {
  worker.enter_team();
  for (const ffi::Binding &input : order.inputs)
    if (is_resident(input)) {
      // An assignment changes it in place, and no other entry with it.
      entries[input.key].make_unique();
      setup.residents.push_back(entries[input.key]);
    }
  octave_value_list outputs(static_cast<octave_idx_type>(order.outputs.size()));
  const bool sends_ordinary = order.source.empty() && run_operation(setup, outputs);
  if (!order.source.empty())
    outputs = run_code(order, setup);
  // The others may keep it waiting, and what it has printed must not wait too.
  flush_output();
  worker.leave_team();
  for (octave_idx_type k = 0; k < outputs.length(); k++)
    worker.note_output(outline_of(entries[order.outputs[k].key] = outputs(k)));
  write_outputs(outputs, sends_ordinary, report);
}

octave_value_list WorkerBlocks::run_code(const ffi::BlockOrder &order, Decoder &setup) {
  adopt_timer(setup.value());
  std::vector<octave_value> call_facts;
  for (std::size_t left = std::size(call_fact_names); left > 0; left--)
    call_facts.push_back(setup.value());
  std::vector<std::pair<std::string, octave_value>> plain;
  for (std::size_t left = setup.count(); left > 0; left--) {
    const std::string name = setup.text();
    plain.emplace_back(name, rebuilding(name, [&] { return setup.borrowed_value(); }));
  }
  const Scope scope = Scope::from_value(setup.borrowed_value());
  const octave_value guest = guest_of(scope, as_text(order.source));

  const Visit visit(scope, guest);
  for (std::size_t k = 0; k < call_facts.size(); k++)
    evaluator().set_auto_fcn_var(call_fact_names[k], call_facts[k]);
  for (const auto &[name, value] : std::exchange(plain, {}))
    evaluator().assign(name, value);
  for (const ffi::Binding &input : order.inputs)
    if (!is_resident(input))
      evaluator().assign(std::string(input.name), entries[input.key]);
  const TrailFrame shown;
  guest.user_function_value()->body()->accept(evaluator());
  octave_value_list outputs(static_cast<octave_idx_type>(order.outputs.size()));
  for (octave_idx_type k = 0; k < outputs.length(); k++)
    outputs(k) = evaluator().varval(std::string(order.outputs[k].name));
  return outputs;
}

} // namespace parhive
