#include "parfor/parfor.h"

#include "api/public_call.h"
#include "interp/hooks.h"
#include "parfor/client_loop.h"
#include "state/seeds.h"
#include "worker/job_worker.h"
#include "worker/worker.h"

namespace parhive {
namespace {

// A loop that runs on the client with the random numbers that workers would have.
struct SeededLoop {
  octave::tree_simple_for_command &loop;
  IterationStreams streams;
} *seeded = nullptr;
bool is_like_worker = false;

// Seeds the generators if the list is the body of the `seeded` loop.
void before_iteration(const octave::tree_statement_list &list) {
  if (seeded->loop.body() == &list)
    seeded->streams.begin(seeded->loop.left_hand_side()->evaluate(evaluator()).double_value());
}

// What the client is to run itself.
struct Rest {
  // Undefined if there is nothing.
  octave_value values;
  // Set if workers have run some iterations, or could have.
  std::optional<StreamKeys> keys = {};
  Generators drawn = 0;
};

rust::Box<ffi::Terms> terms_of(octave::tree_simple_for_command &loop) {
  rust::Vec<ffi::Value> given;
  if (loop.maxproc_expr())
    given.push_back(to_rust(loop.maxproc_expr()->evaluate(evaluator()), Detail::Outline));
  return ffi::loop_terms(as_slice(given));
}

Rest run_on_pool(const Site &site, octave_value range, const ffi::Terms &terms) {
  const StreamKeys keys = StreamKeys::current();
  std::optional<Iterations> iterations;
  std::optional<ClientLoop> loop;
  try {
    loop.emplace(site, iterations.emplace(range));
    if (terms.is_debugged()) {
      site.warn_once("parhive:parfor:onClient",
                     site.name() + " runs on one core, since the RunOnClient setting is on.");
      return {range, keys};
    }
    loop->run(terms, keys);
    return {{}, keys, loop->drawn};
  } catch (const Refusal &refusal) {
    const bool has_started = loop && loop->has_started;
    const std::string repeats =
        has_started
            ? " Iterations that had begun on workers run again, so their printed text may repeat."
            : "";
    site.warn_once("parhive:parfor:serial",
                   site.name() + " runs on one core: " + refusal.reason + repeats);
    if (!has_started)
      return {range};
    const auto done = static_cast<octave_idx_type>(loop->committed);
    return {done == 0 ? range : range.index_op(ovl(octave::idx_vector(done, range.numel()))), keys,
            loop->drawn};
  }
}

// Returns what it has drawn from.
Generators run_rest(octave::tree_simple_for_command &loop, const Rest &rest, double seed) {
  if (rest.values.is_undefined())
    return 0;
  if (seed < 0 && !rest.keys)
    return run_for_over(loop, rest.values), 0;
  SeededLoop own{loop, IterationStreams(seed, rest.keys.value_or(StreamKeys()))};
  const octave::unwind_protect_var<SeededLoop *> outer(seeded, &own);
  const octave::unwind_protect_var<decltype(Hooks::before_statement_list)> hook(
      hooks.before_statement_list, before_iteration);
  const auto run = [&] { run_for_over(loop, rest.values); };
  rest.keys ? run_as_worker(run) : run();
  return own.streams.take_drawn();
}

void run_parfor(octave::tree_simple_for_command &loop) {
  Rest rest{loop.control_expr()->evaluate(evaluator())};
  const rust::Box<ffi::Terms> terms = entering([&] { return terms_of(loop); });
  const bool is_parallel = !terms->is_serial() && !is_like_worker;
  if (rest.values.is_undefined() || (is_parallel && rest.values.isempty()))
    return;
  // A program that catches the error and tries again must get other numbers.
  octave::unwind_action on_failure(count_call);
  if (is_parallel && serves_job() && !entering([&] { return terms->has_pool(); }))
    Site(loop).warn_once("parhive:parfor:noPool",
                         Site(loop).name() + " runs on one core: this task has no pool. Give it " +
                             "one with batch (..., 'Pool', n).");
  else if (is_parallel)
    rest = entering([&] { return run_on_pool(Site(loop), rest.values, *terms); });
  advance_streams(rest.drawn | run_rest(loop, rest, terms->seed()));
  on_failure.discard();
}

} // namespace

void register_parfor_hooks() {
  hooks.run_parfor_loop = [](octave::tree_simple_for_command &loop) {
    // On a pool's worker, parfor is a plain for loop.
    if (is_worker() && !serves_job())
      return false;
    run_parfor(loop);
    return true;
  };
}

void run_as_worker(const std::function<void()> &iterations) {
  const octave::unwind_protect_var<bool> restore(is_like_worker, true);
  iterations();
}

} // namespace parhive
