#include "worker_loop.h"

#include "reduction.h"
#include "trail.h"
#include "window.h"
#include "worker.h"
#include "worker_builtins.h"

namespace parhive {
namespace {

// Octave looks for a function when a variable is not set, and finds this one first.
octave_value_list unset_temporary(const octave_value_list &, int) {
  const std::string name = evaluator().current_function()->name();
  abandon_now("'" + name + "' is read in an iteration that has not set it, so it would come from " +
              "an earlier one. Set it at the start of the body.");
}

} // namespace

WorkerLoop::WorkerLoop(ffi::LoopCode given, Decoder &&in) : client(in), code(std::move(given)) {
  if (const double seed = in.value().double_value(); seed >= 0)
    seeds.emplace(seed);
  adopt_timer(in.value());
  first_value = in.value();
  step = in.value().double_value();
  for (std::size_t left = std::size(call_fact_names); left > 0; left--)
    call_facts.push_back(in.value());
  for (std::size_t left = code.reductions.size(); left > 0; left--)
    accumulators.push_back(static_cast<ffi::Class>(in.number()));
  for (std::size_t left = in.count(); left > 0; left--) {
    const std::string name = in.text();
    const std::size_t known = in.handles.objects.size();
    broadcast.emplace_back(name, rebuilding(name, [&] { return in.borrowed_value(); }));
    watch.add(name, in, known);
  }
  const std::size_t known = in.handles.objects.size();
  scope = Scope::from_value(in.borrowed_value());
  watch.add("a variable of its nested functions", in, known);
  handles = in.handles;

  guest = guest_of(scope, as_text(code.source));
  for (const rust::String &guarded : code.guarded) {
    const std::string name(guarded);
    guest.user_function_value()->scope().install_subfunction(
        name, new octave_builtin(unset_temporary, name, "", ""));
  }
}

std::unique_ptr<Encoder> WorkerLoop::run_chunk(rust::Box<ffi::View> slices, ffi::Worker &worker) {
  std::optional<Decoder> in;
  if (!slices->bytes().empty())
    in.emplace(std::move(slices), handles);
  double index = 0;
  std::list<Window> windows;
  std::list<Collector> collectors;
  HandleWatch sliced_watch;
  const auto check_changes = [&] {
    watch.check();
    sliced_watch.check();
    client.check_globals();
  };
  octave::error_system &errors = interpreter().get_error_system();
  errors.set_last_warning_message("");
  {
    const Visit visit(scope, guest);
    for (std::size_t k = 0; k < call_facts.size(); k++)
      evaluator().set_auto_fcn_var(call_fact_names[k], call_facts[k]);
    for (const auto &[name, value] : broadcast)
      evaluator().assign(name, value);
    for (const ffi::Slice &slice : code.slices) {
      const std::string name(slice.name);
      Decoder *source = slice.read && in ? &*in : nullptr;
      const std::size_t known = source ? source->handles.objects.size() : 0;
      evaluator().assign(name, rebuilding(name, [&] {
                           return windows.emplace_back(slice, source, index, step < 0).variable();
                         }));
      if (source)
        sliced_watch.add(name, *source, known);
    }
    for (const ffi::Reduction &reduction : code.reductions) {
      const ffi::Class accumulator = accumulators[collectors.size()];
      evaluator().assign(std::string(reduction.name),
                         collectors.emplace_back(reduction, accumulator).variable());
    }
    try {
      iterate(worker, index);
    } catch (const octave::execution_exception &) {
      // The error may be only a symptom of a change that other workers could not see.
      check_changes();
      throw;
    }
  }
  check_changes();

  auto out = std::make_unique<Encoder>(Encoder::Into::Payload, in ? in->handles : handles);
  out->text(errors.last_warning_message());
  out->text(errors.last_warning_id());
  for (Collector &collector : collectors)
    collector.write_results(*out);
  auto window = windows.begin();
  for (const ffi::Slice &slice : code.slices)
    if (const Window &its = *window++; slice.written)
      its.write_results(*out);
  return out;
}

void WorkerLoop::iterate(ffi::Worker &worker, double &index) {
  octave::tree_evaluator &tree = evaluator();
  const std::shared_ptr<octave::stack_frame> frame = tree.get_current_stack_frame();
  const octave::symbol_record variable = frame->insert_symbol(std::string(code.variable));
  std::vector<octave::symbol_record> guarded;
  for (const rust::String &name : code.guarded)
    guarded.push_back(frame->insert_symbol(std::string(name)));
  octave::tree_statement_list &body = *guest.user_function_value()->body();
  const double first = first_value.double_value();
  const bool is_double = first_value.is_double_type();

  const TrailFrame shown;
  for (std::int64_t iteration = worker.claim(); iteration >= 0; iteration = worker.claim()) {
    const double distance = step * static_cast<double>(iteration);
    index = first + distance;
    if (seeds)
      seeds->begin(index);
    frame->varref(variable) =
        is_double ? index : octave::binary_op(octave_value::op_add, first_value, distance);
    for (const octave::symbol_record &temporary : guarded)
      frame->assign(temporary, octave_value());
    tree.octave::tree_evaluator::visit_statement_list(body);
  }
}

} // namespace parhive
