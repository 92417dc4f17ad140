#include "parfor/client_loop.h"

#include "parfor/client_file_guards.h"
#include "parfor/failed_iteration.h"
#include "parfor/slice_proxy.h"
#include "worker/worker.h"

namespace parhive {
namespace {

// Limits retries, since a struct array that keeps gaining fields would make every chunk run twice.
constexpr std::size_t max_retried_signatures = 8;
constexpr std::size_t max_rewinds_in_a_row = 3, max_rewinds = 20;
constexpr std::uint64_t iterations_between_rewinds = 32;

octave_value variable(const rust::String &name) { return evaluator().varval(std::string(name)); }

// `form_signature` puts a struct's fields last, each after " .".
bool differ_only_in_fields(const std::string &one, const std::string &other) {
  return one.substr(0, one.find(" .")) == other.substr(0, other.find(" ."));
}

Refusal changed_form(const std::string &name) {
  return Refusal{"'" + name + "' changes its class, size or fields on the way, which " +
                 "later iterations would read. Give it its final form before the loop."};
}

} // namespace

ClientLoop::ClientLoop(const CodeSite &site, const Iterations &iterations)
    : site(site), iterations(iterations), tree(tree_of_command(site.command)),
      plan(ffi::plan_loop(*tree)), facts(plan->facts()) {
  throw_deferred();
  if (!facts.refusal.empty())
    throw Refusal{std::string(facts.refusal)};
  for (const ffi::Reduction &reduction : facts.code.reductions)
    accumulators.emplace_back(reduction);
  for (const ffi::Slice &slice : facts.code.slices)
    slicers.emplace_back(slice, iterations);
}

void ClientLoop::run(const ffi::LoopOptions &options, const StreamKeys &given_keys) {
  keep_failed_iteration({});
  is_remote = options.is_remote();
  seed = options.seed();
  keys = given_keys;
  states.emplace_back().view().broadcasts = &*broadcasts;
  changes.emplace(facts, states.back().view());
  last_values.emplace(site, facts);
  write_setup();

  const rust::Box<ffi::Pool> pool = options.pool(iterations.count);
  throw_deferred();
  if (const rust::Str refusal = pool->refusal(); !refusal.empty())
    throw Refusal{std::string(refusal)};

  ffi::LoopLabel label{
      rust::String::lossy(site.name()), iterations.first, iterations.step, {}, iterations.count};
  std::copy_n(iterations.listed.data(), iterations.listed.numel(),
              std::back_inserter(label.values));
  rust::Box<ffi::Run> run = pool->start_loop(options, *plan, label, *outgoing);
  has_started = true;
  run_with_cleanup(*run);
  for (const rust::String &name : facts.broadcast)
    run->note_variable(name, false, bytes_moved[std::string(name)]);
  for (const ffi::Slice &slice : facts.code.slices)
    run->note_variable(slice.name, true, bytes_moved[std::string(slice.name)]);
  run->finish();
  last_values->assign(iterations.variable_at(iterations.count - 1));
}

Encoder ClientLoop::encoder(const HandleTable &known) {
  Encoder out(Encoder::Into::Payload, known);
  out.dependencies = is_remote ? &*outgoing : nullptr;
  return out;
}

ffi::Encoding &ClientLoop::finish_encoding(Encoder &out) {
  outgoing->take_bytes(out.payload());
  return *outgoing;
}

void ClientLoop::write_setup() {
  Encoder out = encoder();
  write_context(out, states.back().number, StateMode::Loop, keys);
  std::vector<ffi::Class> classes;
  for (const ffi::Reduction &reduction : facts.code.reductions)
    classes.push_back(class_of(variable(reduction.name)));
  write_message(out,
                LoopSetUp{open_file_ids(), iterations, last_values->requests(), seed,
                          CallerInfo::current(), classes},
                facts.code);

  scope = scope_of(site.owner, *tree, in_current_frames);
  BodyInputs inputs{{}, scope.to_value()};
  for (const rust::String &name : facts.broadcast)
    inputs.variables.emplace_back(std::string(name), variable(name));
  out.broadcasts = &*broadcasts;
  write_message(out, inputs, [&](const std::string &name, const auto &write) {
    const std::size_t before = out.position() + out.broadcast_bytes;
    write();
    bytes_moved[name] = out.position() + out.broadcast_bytes - before;
  });
  if (is_remote) {
    out.add_dependency(as_text(facts.code.source), scope.file);
    out.add_dependency(scope.source);
  }
  finish_encoding(out);
  handles = out.handles;

  if (!site.owner || !(site.owner->is_parent_function() || site.owner->is_nested_function()))
    return;
  for (const SharedVariable &shared : scope.shared)
    out.shared_names.push_back(shared.name);
  for (const rust::String &written : facts.written)
    if (const std::string name(written);
        std::count(out.shared_names.begin(), out.shared_names.end(), name) > 0)
      throw Refusal{"it assigns to '" + name + "', which a nested function that it calls also " +
                    "reads. Pass '" + name + "' as an argument."};
}

void ClientLoop::run_with_cleanup(ffi::Run &run) {
  for (const Slicer &slicer : slicers)
    if (slicer.slice.written)
      outputs.emplace_back(slicer.slice, slicer.largest());
  // A serial run may carry a guarded temporary from one iteration to the next, but those values
  // stay on the workers. So a serial fallback must start from the first iteration.
  if (!facts.code.guarded.empty())
    save_checkpoint();
  try {
    process_steps(run);
  } catch (const Refusal &refusal) {
    trim_outputs();
    restore_checkpoint();
    check_side_effects(run, refusal);
    throw;
  } catch (...) {
    trim_outputs();
    throw;
  }
  trim_outputs();
}

void ClientLoop::trim_outputs() {
  std::for_each(outputs.begin(), outputs.end(), std::mem_fn(&SlicedOutput::trim));
}

void ClientLoop::save_checkpoint() {
  trim_outputs();
  checkpoint = Checkpoint{committed, drawn, {}};
  for (const rust::String &name : facts.written)
    checkpoint->variables[std::string(name)] = variable(name);
  changes->clear_undo_log();
}

void ClientLoop::restore_checkpoint() {
  if (!checkpoint)
    return last_values->assign_so_far();
  for (const auto &[name, value] : checkpoint->variables)
    evaluator().assign(name, value);
  changes->undo();
  committed = checkpoint->committed;
  drawn = checkpoint->drawn;
}

void ClientLoop::check_side_effects(ffi::Run &run, const Refusal &refusal) const {
  run.finish();
  if (run.last_side_effect() >= static_cast<std::int64_t>(committed))
    error_with_id("parhive:parfor:sideEffects",
                  "%s cannot go on in parallel: %s It stops, since iterations that would run again "
                  "have appended to a file or run a command. To run it on one core as it is, use "
                  "parhive.settings ('RunOnClient', true).",
                  site.name().c_str(), refusal.reason.c_str());
}

void ClientLoop::process_steps(ffi::Run &run) {
  std::optional<Failure> failure;
  for (;;) {
    ffi::RunStep step = run.step();
    switch (step.kind) {
    case ffi::StepKind::SendSlices:
      send_slices(run, step);
      break;
    case ffi::StepKind::Commit:
      commit_or_repeat(run, step, !failure);
      release_unused_payloads();
      break;
    case ffi::StepKind::Raised:
      if (!failure || step.first < failure->chunk)
        failure.emplace(read_failure(step));
      if (!may_be_outdated(*failure))
        rethrow(*failure);
      break;
    case ffi::StepKind::Serial:
      throw Refusal{std::string(step.text)};
    default:
      if (failure)
        rethrow(*failure);
      return;
    }
  }
}

const HandleTable &ClientLoop::handles_of(std::uint64_t chunk) const {
  const auto found = sent.find(chunk);
  return found == sent.end() ? handles : found->second.handles;
}

ClientLoop::Failure ClientLoop::read_failure(ffi::RunStep &raised) const {
  Decoder in(std::move(raised.payload));
  auto failure = read_message<ChunkFailure>(in);
  return {std::move(failure), raised.first, std::move(in)};
}

// Whether the error may be due to an earlier iteration's change that is not reported yet, to shared
// state or to an array's form. The error then waits for the earlier chunks.
bool ClientLoop::may_be_outdated(const Failure &failure) const {
  const auto found = sent.find(failure.chunk);
  const bool has_used_form = std::any_of(failure.forms.begin(), failure.forms.end(),
                                         [](const std::string &form) { return !form.empty(); });
  return !failure.reads.empty() ||
         (has_used_form && found != sent.end() && found->second.lacks_form);
}

// A serial run would not have raised an error that is due to a form which the array no longer has.
void ClientLoop::check_forms(const Failure &failure) const {
  const auto found = sent.find(failure.chunk);
  if (found == sent.end() || failure.forms.size() != outputs.size())
    return;
  std::size_t k = 0;
  for (const SlicedOutput &output : outputs) {
    const std::string now = form_signature(output.slice, output.value());
    if (!failure.forms[k].empty() && now != failure.forms[k] && now != found->second.signatures[k])
      throw changed_form(output.name);
    k++;
  }
}

void ClientLoop::rethrow(Failure &failure) {
  check_forms(failure);
  changes->check(failure.reads, handles_of(failure.chunk));
  trim_outputs();
  std::string frame;
  if (failure.iteration >= 0) {
    note_failure(failure.iteration);
    frame = frame_name(failure.iteration, 1);
  }
  rethrow_from_worker(failure.error, 1 + (scope.needs_frames ? scope.path.size() : 0), is_remote, 0,
                      frame);
}

void ClientLoop::note_failure(std::uint64_t iteration) const {
  FailedIteration failed{as_text(ffi::plain_source(*tree)), scope, {},  {}, {},
                         iterations.value_of(iteration),    seed,  keys};
  const auto keep = [&](const rust::String &name) {
    failed.variables[std::string(name)] = variable(name);
  };
  std::for_each(facts.broadcast.begin(), facts.broadcast.end(), keep);
  for (const ffi::Slice &slice : facts.code.slices)
    keep(slice.name);
  for (const ffi::Reduction &reduction : facts.code.reductions)
    keep(reduction.name);
  failed.variables[std::string(facts.code.variable)] = iterations.variable_at(iteration);
  for (const rust::String &name : facts.code.globals)
    failed.globals.emplace_back(name);
  for (const auto name : call_info_variables)
    failed.call_info.push_back(evaluator().get_auto_fcn_var(name));
  keep_failed_iteration(std::move(failed));
}

std::string ClientLoop::frame_name(std::uint64_t first, std::uint64_t count) const {
  const auto value = [&](std::uint64_t iteration) {
    return std::to_string(static_cast<std::int64_t>(iterations.value_of(iteration)));
  };
  const std::string start = std::string(facts.code.variable) + " = " + value(first);
  return count == 1 ? "parfor iteration " + start
                    : "one of the parfor iterations " + start + " to " + value(first + count - 1);
}

void ClientLoop::send_slices(ffi::Run &run, const ffi::RunStep &step) {
  Encoder out = encoder(handles);
  out.number(states.size() > 1);
  if (states.size() > 1)
    write_context(out, states.back().number, StateMode::Loop, keys);
  std::vector<std::string> signatures;
  bool lacks_form = false;
  for (const Slicer &slicer : slicers) {
    const ffi::Slice &slice = slicer.slice;
    // Until the first commit, guess which fields the first iteration will add. `commit` checks the
    // guess.
    const bool awaits_first = committed == 0 && step.first > 0;
    const octave_value whole =
        awaits_first ? slicer.with_set_fields(variable(slice.name)) : variable(slice.name);
    const std::size_t before = out.position();
    if (slice.read)
      slicer.write(out, whole, step.first, step.count);
    bytes_moved[std::string(slice.name)] += out.position() - before;
    if (slice.written)
      signatures.push_back(form_signature(slice, whole));
    lacks_form |= slice.read && slice.written && (whole.is_undefined() || whole.isempty());
  }
  run.supply(finish_encoding(out));
  sent[step.first] = {out.handles, signatures, lacks_form};
}

// A function's unrecognised set-up usually stops changing its state after an iteration or two. So
// the loop rewinds with the new state a few times before it falls back to serial.
void ClientLoop::commit_or_repeat(ffi::Run &run, ffi::RunStep &step, bool may_rewind) {
  const auto warn = [&](const std::string &what) {
    site.warn_once(
        "parhive:parfor:retry",
        site.name() + " runs some iterations again, since an earlier one has changed " + what +
            ". No result counts twice, but printed text and values sent to queues may repeat.");
  };
  try {
    if (commit(step))
      return;
    run.redo(step.first, step.count);
    warn("the fields of a struct array");
  } catch (const OutdatedRead &outdated) {
    rewinds = committed - std::exchange(rewound_at, committed) >= iterations_between_rewinds
                  ? 1
                  : rewinds + 1;
    if (!may_rewind || rewinds > max_rewinds_in_a_row || states.size() > max_rewinds ||
        !run.rewind(step.first, step.count, outdated.reason))
      throw;
    states.emplace_back().view().broadcasts = &*broadcasts;
    changes->restart_from(states.back().view());
    warn(outdated.what);
  }
}

// Every check that can refuse comes before the first change, so a chunk is committed whole or not
// at all.
bool ClientLoop::commit(ffi::RunStep &step) {
  const auto with_chunk = sent.extract(step.first);
  const HandleTable &known = with_chunk ? with_chunk.mapped().handles : handles;
  Decoder in(std::move(step.payload), known);
  const auto summary = read_message<ChunkSummary>(in);
  const StateReport &report = summary.state;
  changes->check(report, known);
  const LastValues::Report last = last_values->read(in);

  std::vector<std::vector<Term>> terms;
  for (const ffi::Reduction &reduction : facts.code.reductions)
    terms.push_back(
        decode_or_refuse(std::string(reduction.name), [&] { return Accumulator::read_terms(in); }));
  std::vector<Assignments> assignments;
  for (const SlicedOutput &output : outputs) {
    if (const std::string as_read = in.text(); !as_read.empty())
      if (const std::string now = form_signature(output.slice, output.value());
          now != as_read && now != with_chunk.mapped().signatures[assignments.size()]) {
        retried_signatures.insert(now);
        if (!summary.had_side_effect && retried_signatures.size() <= max_retried_signatures &&
            differ_only_in_fields(now, with_chunk.mapped().signatures[assignments.size()]))
          return false;
        throw changed_form(output.name);
      }
    const std::size_t before = in.bytes_read();
    assignments.push_back(decode_or_refuse(output.name, [&] { return Assignments(in); }));
    bytes_moved[output.name] += in.bytes_read() - before;
  }
  if (!checkpoint && StateChanges::leaves_changes_behind(report))
    save_checkpoint();
  try {
    std::vector<octave_value> totals;
    for (Accumulator &accumulator : accumulators)
      totals.push_back(accumulator.next_value(terms[totals.size()]));
    for (std::size_t k = 0; k < totals.size(); k++)
      evaluator().assign(std::string(facts.code.reductions[k].name), totals[k]);
    auto next = assignments.begin();
    for (SlicedOutput &output : outputs)
      next++->apply(output);
  } catch (octave::execution_exception &failure) {
    rethrow_from_commit(failure, step);
  }
  changes->apply(report, known);
  last_values->take(last);
  committed += step.count;
  drawn |= summary.drawn;
  octave::error_system &errors = interpreter().get_error_system();
  if (!summary.warning.empty() && errors.warning_enabled(summary.warning_id)) {
    errors.set_last_warning_message(summary.warning);
    errors.set_last_warning_id(summary.warning_id);
  }
  return true;
}

// The subscript of the failed assignment identifies the iteration.
void ClientLoop::rethrow_from_commit(const octave::execution_exception &failure,
                                     const ffi::RunStep &step) {
  std::uint64_t first = step.first, count = step.count;
  auto output = outputs.begin();
  for (const Slicer &slicer : slicers)
    if (const double subscript = slicer.slice.written ? output++->failed_subscript : 0;
        subscript > 0)
      for (std::uint64_t k = step.first; k < step.first + step.count; k++)
        if (slicer.subscript_of(k) == subscript)
          std::tie(first, count) = std::pair(k, 1);
  trim_outputs();
  if (count == 1)
    note_failure(first);
  std::list<octave::frame_info> stack = failure.stack_info();
  const std::size_t callers = evaluator().backtrace_info().size();
  const std::size_t inner = stack.size() - std::min(stack.size(), callers > 0 ? callers - 1 : 0);
  stack.insert(std::next(stack.begin(), static_cast<std::ptrdiff_t>(inner)),
               {"", frame_name(first, count), -1, -1});
  octave::execution_exception raised("error", failure.identifier(), failure.message(), stack);
  interpreter().get_error_system().throw_error(raised);
}

} // namespace parhive
