#include "client_loop.h"

#include "window.h"
#include "worker.h"
#include "worker_builtins.h"
#include "worker_loop.h"

namespace parhive {
namespace {

octave_value variable(const rust::String &name) { return evaluator().varval(std::string(name)); }

} // namespace

ClientLoop::ClientLoop(const Site &site, Iterations iterations)
    : site(site), iterations(std::move(iterations)), tree(tree_of_command(site.command)),
      plan(ffi::plan_loop(*tree)), facts(plan->facts()) {
  throw_deferred();
  if (!facts.refusal.empty())
    throw Refusal{std::string(facts.refusal)};
  for (const ffi::Reduction &reduction : facts.code.reductions)
    accumulators.emplace_back(reduction);
}

void ClientLoop::run(const ffi::Terms &terms) {
  is_afar = terms.goes_afar();
  write_setup(terms.seed());
  for (const rust::String &name : facts.globals)
    warn_of_global(std::string(name));

  const rust::Box<ffi::Pool> pool = terms.pool(iterations.count);
  throw_deferred();
  if (const rust::Str refusal = pool->refusal(); !refusal.empty())
    throw Refusal{std::string(refusal)};

  const ffi::LoopLabel label{rust::String::lossy(site.name()), iterations.value_of(0),
                             iterations.step, iterations.count};
  rust::Box<ffi::Run> run = pool->start_loop(terms, *plan, label, *outgoing);
  has_started = true;
  serve_and_tidy(*run);
  for (const rust::String &name : facts.broadcast)
    run->note_variable(name, false, bytes_moved[std::string(name)]);
  for (const ffi::Slice &slice : facts.code.slices)
    run->note_variable(slice.name, true, bytes_moved[std::string(slice.name)]);
  run->finish();
  site.note_lost(facts.lost);
}

Encoder ClientLoop::encoder(const Handles &known) {
  Encoder out(Encoder::Into::Payload, known);
  out.mentions = is_afar ? &*outgoing : nullptr;
  return out;
}

ffi::Encoding &ClientLoop::finished(Encoder &out) {
  outgoing->take_bytes(out.payload());
  return *outgoing;
}

void ClientLoop::write_setup(double seed) {
  Encoder out = encoder();
  write_client_state(out);
  out.value(seed);
  out.value(client_timer());
  out.value(iterations.first);
  out.value(iterations.step);
  for (const auto name : call_fact_names)
    out.value(evaluator().get_auto_fcn_var(name));
  for (const ffi::Reduction &reduction : facts.code.reductions)
    out.number(static_cast<std::int64_t>(class_of(variable(reduction.name))));

  out.broadcasts = &*broadcasts;
  out.number(static_cast<std::int64_t>(facts.broadcast.size()));
  for (const rust::String &name : facts.broadcast) {
    out.text(std::string(name));
    const std::size_t before = out.position() + out.broadcast_bytes;
    out.variable(std::string(name), variable(name));
    bytes_moved[std::string(name)] = out.position() + out.broadcast_bytes - before;
  }

  const Scope scope = scope_of(site.host, *tree, in_current_frames);
  out.variable("a variable of its nested functions", scope.to_value());
  if (is_afar) {
    out.mention(as_text(facts.code.source), scope.file);
    out.mention(scope.source);
  }
  finished(out);
  own_frames += scope.needs_frames ? scope.path.size() : 0;
  handles = out.handles;
  may_hide_dependence = !handles.objects.empty();

  if (!site.host || !(site.host->is_parent_function() || site.host->is_nested_function()))
    return;
  for (const SharedVariable &shared : scope.shared)
    out.shared_names.push_back(shared.name);
  for (const rust::String &written : facts.written)
    if (const std::string name(written);
        std::count(out.shared_names.begin(), out.shared_names.end(), name) > 0)
      throw Refusal{"it assigns to '" + name + "', which a nested function that it calls also " +
                    "reads. Pass '" + name + "' as an argument."};
}

void ClientLoop::serve_and_tidy(ffi::Run &run) {
  const double last = iterations.value_of(iterations.count - 1);
  for (const ffi::Slice &slice : facts.code.slices)
    if (slice.written)
      outputs.emplace_back(slice, std::max(iterations.value_of(0), last));
  // A serial run may carry a guarded temporary from one iteration to the next, and those stay on
  // the workers. It must then start from the first iteration.
  std::map<std::string, octave_value> before;
  if (!facts.code.guarded.empty())
    for (const rust::String &name : facts.written)
      before[std::string(name)] = variable(name);
  const auto trim = [&] {
    std::for_each(outputs.begin(), outputs.end(), std::mem_fn(&Output::trim));
  };
  try {
    serve(run);
  } catch (const Refusal &) {
    trim();
    for (const auto &[name, value] : before)
      evaluator().assign(name, value);
    committed = before.empty() ? committed : 0;
    throw;
  } catch (...) {
    trim();
    throw;
  }
  trim();
}

void ClientLoop::serve(ffi::Run &run) {
  std::optional<ffi::RunStep> raised;
  for (;;) {
    ffi::RunStep step = run.step();
    switch (step.kind) {
    case ffi::StepKind::Cut:
      send_slices(run, step);
      break;
    case ffi::StepKind::Global:
      send_global(run, std::string(step.text));
      break;
    case ffi::StepKind::Commit:
      commit(step);
      release_unused_payloads();
      break;
    case ffi::StepKind::Raised:
      if (!raised || step.first < raised->first)
        raised = std::move(step);
      if (!may_hide_dependence)
        rethrow(*raised);
      break;
    case ffi::StepKind::Serial:
      throw Refusal{std::string(step.text)};
    default:
      if (raised)
        rethrow(*raised);
      return;
    }
  }
}

void ClientLoop::rethrow(ffi::RunStep &raised) {
  Decoder in(std::move(raised.payload));
  rethrow_from_worker(in, own_frames, is_afar);
}

void ClientLoop::send_slices(ffi::Run &run, const ffi::RunStep &step) {
  const double first = iterations.value_of(step.first);
  const double last = iterations.value_of(step.first + step.count - 1);
  Encoder out = encoder(handles);
  std::vector<std::string> outlines;
  for (const ffi::Slice &slice : facts.code.slices) {
    const octave_value whole = variable(slice.name);
    const std::size_t before = out.position();
    if (slice.read)
      write_slice(out, slice, whole, std::min(first, last), std::max(first, last));
    bytes_moved[std::string(slice.name)] += out.position() - before;
    if (slice.written)
      outlines.push_back(outline(slice, whole));
  }
  run.supply(finished(out));
  may_hide_dependence |= !out.handles.objects.empty();
  sent[step.first] = {out.handles, outlines};
}

void ClientLoop::send_global(ffi::Run &run, const std::string &name) {
  const octave_value value = evaluator().global_varval(name);
  may_hide_dependence = true;
  if (!value.isempty())
    warn_of_global(name);
  Encoder out = encoder();
  out.variable(name, value);
  run.supply(finished(out));
}

void ClientLoop::warn_of_global(const std::string &name) const {
  site.warn_once("parhive:parfor:global",
                 site.name() + " uses the global '" + name + "'. Each worker reads a copy of the " +
                     "client's value, which MATLAB's workers would not have. Pass it as an " +
                     "argument to be portable.");
}

// All that can refuse comes before the first change, so a chunk is committed whole or not at all.
void ClientLoop::commit(ffi::RunStep &step) {
  const auto with_chunk = sent.extract(step.first);
  Decoder in(std::move(step.payload), with_chunk ? with_chunk.mapped().handles : handles);
  const std::string warning = in.text(), warning_id = in.text();

  std::vector<std::vector<Term>> terms;
  for (const ffi::Reduction &reduction : facts.code.reductions)
    terms.push_back(
        rebuilding(std::string(reduction.name), [&] { return Accumulator::read_terms(in); }));
  std::vector<Assignments> assignments;
  for (const Output &output : outputs) {
    if (const std::string as_read = in.text(); !as_read.empty())
      if (const std::string now = outline(output.slice, output.value());
          now != as_read && now != with_chunk.mapped().outlines[assignments.size()])
        throw Refusal{"'" + output.name + "' changes its class, size or fields on the way, which " +
                      "later iterations would read. Give it its final form before the loop."};
    const std::size_t before = in.bytes_read();
    assignments.push_back(rebuilding(output.name, [&] { return Assignments(in); }));
    bytes_moved[output.name] += in.bytes_read() - before;
  }
  std::vector<octave_value> totals;
  for (Accumulator &accumulator : accumulators)
    totals.push_back(accumulator.next_value(terms[totals.size()]));

  for (std::size_t k = 0; k < totals.size(); k++)
    evaluator().assign(std::string(facts.code.reductions[k].name), totals[k]);
  auto next = assignments.begin();
  for (Output &output : outputs)
    next++->apply(output);
  committed += step.count;
  octave::error_system &errors = interpreter().get_error_system();
  if (!warning.empty() && errors.warning_enabled(warning_id)) {
    errors.set_last_warning_message(warning);
    errors.set_last_warning_id(warning_id);
  }
}

} // namespace parhive
