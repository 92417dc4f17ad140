#include "worker_block.h"

#include "calls.h"
#include "composite.h"
#include "trail.h"
#include "worker_builtins.h"
#include "worker_loop.h"

namespace parhive {

void WorkerBlocks::run(const ffi::BlockOrder &order, Decoder setup, ffi::Worker &worker) {
  worker.enter_team();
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
    evaluator().assign(std::string(input.name), entries[input.key]);
  const TrailFrame shown;
  guest.user_function_value()->body()->accept(evaluator());
  // The others may keep it waiting, and what it has printed must not wait too.
  flush_output();
  worker.leave_team();
  for (const ffi::Binding &output : order.outputs)
    worker.note_output(
        outline_of(entries[output.key] = evaluator().varval(std::string(output.name))));
}

} // namespace parhive
