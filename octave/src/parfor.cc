#include "parfor.h"

#include "client_loop.h"
#include "job_worker.h"

namespace parhive {
namespace {

constexpr double largest_exact_integer = 0x1p53;

std::size_t worker_limit(octave::tree_simple_for_command &loop) {
  if (!loop.maxproc_expr())
    return SIZE_MAX;
  const octave_value given = loop.maxproc_expr()->evaluate(evaluator());
  const bool is_number = (given.isnumeric() || given.islogical()) && given.isreal();
  const double limit = is_number && given.numel() == 1 ? given.double_value() : -1;
  if (!(limit >= 0) || limit != std::floor(limit))
    error_with_id("parhive:parfor:workerLimit",
                  "in parfor (i = a:b, M), M must be a whole number from 0, or Inf.");
  return limit < largest_exact_integer ? static_cast<std::size_t>(limit) : SIZE_MAX;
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
octave_value run_on_pool(const Site &site, octave_value range, std::size_t limit) {
  std::optional<Iterations> iterations;
  std::optional<ClientLoop> loop;
  try {
    iterations = iterations_of(range);
    loop.emplace(site, *iterations).run(limit);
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
  const std::size_t limit = worker_limit(loop);
  if (left.is_undefined() || (limit > 0 && left.isempty()))
    return;
  if (limit > 0 && serves_job())
    Site(loop).warn_once(
        "parhive:parfor:noPool",
        Site(loop).name() +
            " runs on one core: a task has no pool. Make each part of the work a task of its own.");
  else if (limit > 0)
    left = entering([&] { return run_on_pool(Site(loop), left, limit); });
  if (left.is_defined())
    run_for_over(loop, left);
}

} // namespace parhive
