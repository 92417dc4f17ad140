#include "parfor.h"

#include "client_loop.h"
#include "job_worker.h"
#include "public_call.h"
#include "seeds.h"

namespace parhive {
namespace {

constexpr double largest_exact_integer = 0x1p53;

struct SeededLoop {
  octave::tree_simple_for_command &loop;
  IterationSeeds seeds;
} *seeded = nullptr;

rust::Box<ffi::Terms> terms_of(octave::tree_simple_for_command &loop) {
  rust::Vec<ffi::Value> given;
  if (loop.maxproc_expr())
    given.push_back(to_rust(loop.maxproc_expr()->evaluate(evaluator()), Detail::Outline));
  return ffi::loop_terms(as_slice(given));
}

Iterations iterations_of(octave_value range) {
  const auto irregular = [] {
    return Refusal{"its range is not a row of consecutive integers. Loop over 1:numel(values), " +
                   std::string("and take values(k) in the body.")};
  };
  if (!range.isnumeric() || !range.isreal() || range.issparse() || range.ndims() != 2 ||
      range.rows() != 1)
    throw irregular();
  Iterations all{range.index_op(ovl(1)), 1, static_cast<std::uint64_t>(range.numel())};
  if (all.count > 1)
    all.step = range.index_op(ovl(2)).double_value() - all.value_of(0);
  const double first = all.value_of(0), last = all.value_of(all.count - 1);
  if (std::abs(all.step) != 1 || first != std::floor(first) ||
      std::max(std::abs(first), std::abs(last)) >= largest_exact_integer)
    throw irregular();
  if (!range.is_range()) {
    const NDArray values = range.array_value();
    for (octave_idx_type k = 0; k < values.numel(); k++)
      if (values(k) != all.value_of(k))
        throw irregular();
  }
  return all;
}

// Returns the values that are left for the client to run; undefined if there are none.
octave_value run_on_pool(const Site &site, octave_value range, const ffi::Terms &terms) {
  std::optional<Iterations> iterations;
  std::optional<ClientLoop> loop;
  try {
    iterations = iterations_of(range);
    loop.emplace(site, *iterations).run(terms);
    return {};
  } catch (const Refusal &refusal) {
    const std::uint64_t done = loop ? loop->committed : 0;
    const std::string repeats = loop && loop->has_started
                                    ? " Iterations that had begun on workers run again, so their "
                                      "printed text and written files may repeat."
                                    : "";
    site.warn_once("parhive:parfor:serial",
                   site.name() + " runs on one core: " + refusal.reason + repeats);
    if (done == 0)
      return range;
    return range.index_op(
        ovl(octave::idx_vector(static_cast<octave_idx_type>(done), range.numel())));
  }
}

} // namespace

void run_parfor(octave::tree_simple_for_command &loop) {
  octave_value left = loop.control_expr()->evaluate(evaluator());
  const rust::Box<ffi::Terms> terms = entering([&] { return terms_of(loop); });
  const bool is_parallel = !terms->is_serial();
  if (left.is_undefined() || (is_parallel && left.isempty()))
    return;
  if (is_parallel && serves_job() && !entering([&] { return terms->has_pool(); }))
    Site(loop).warn_once("parhive:parfor:noPool",
                         Site(loop).name() + " runs on one core: this task has no pool. Give it " +
                             "one with batch (..., 'Pool', n).");
  else if (is_parallel)
    left = entering([&] { return run_on_pool(Site(loop), left, *terms); });
  if (left.is_undefined())
    return;
  if (terms->seed() < 0)
    return run_for_over(loop, left);
  SeededLoop own{loop, IterationSeeds(terms->seed())};
  const octave::unwind_protect_var<SeededLoop *> outer(seeded, &own);
  run_for_over(loop, left);
}

void before_iteration(const octave::tree_statement_list &list) {
  if (seeded && seeded->loop.body() == &list)
    seeded->seeds.begin(seeded->loop.left_hand_side()->evaluate(evaluator()).double_value());
}

} // namespace parhive
