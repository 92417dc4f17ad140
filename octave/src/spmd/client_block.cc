#include "spmd/client_block.h"

#include "api/public_call.h"
#include "array/array_calls.h"
#include "interp/code_site.h"
#include "interp/hooks.h"
#include "interp/scope.h"
#include "spmd/composite.h"
#include "state/work_context.h"
#include "worker/body_inputs.h"
#include "worker/worker.h"

namespace parhive {
namespace {

using Variables = std::map<std::string, octave_value>;

octave_value_list in_cell(const octave_value_list &arguments, int) { return ovl(Cell(arguments)); }

rust::Vec<ffi::Value> arguments_of(octave::tree_statement &header) {
  const octave_value given = header.expression()->evaluate(evaluator());
  const Cell all = given.iscell() ? given.cell_value() : Cell(given);
  rust::Vec<ffi::Value> arguments;
  for (octave_idx_type k = 0; k < all.numel(); k++)
    arguments.push_back(to_rust(all(k), Detail::Outline));
  return arguments;
}

octave_value own_value_in(const octave_value &composite) {
  const bool has_one =
      composite.numel() == 1 && call_public("exist", ovl(composite))(0).bool_value();
  return has_one ? index_composite(items_of(composite), "{", {ovl(1)}, 1)(0) : octave_value();
}

octave_value composite_of(const octave_value &value) {
  if (as_array(value))
    return value;
  const octave_value empty = call_public("Composite", ovl(0))(0);
  return value.is_defined() ? assign_to_composite(items_of(empty), "{", {ovl(1)}, value) : empty;
}

// Runs the block in this process, and returns its outputs. The frame's variables are restored
// afterwards.
Variables run_here(octave::tree_statement_list *body, const ffi::BlockFacts &facts,
                   const Variables &composites) {
  Variables before = composites, outputs;
  for (const rust::String &name : facts.outputs)
    before.emplace(name, evaluator().varval(std::string(name)));
  const octave::unwind_action restore([&] {
    for (const auto &[name, value] : before)
      evaluator().assign(name, value);
  });
  for (const auto &[name, composite] : composites)
    if (is_composite(composite))
      evaluator().assign(name, own_value_in(composite));
  ffi::enter_local_team();
  const octave::unwind_action quit(ffi::quit_team);
  if (body)
    for (octave::tree_statement *statement : *body)
      if (!facts.has_header || statement != body->front())
        statement->accept(evaluator());
  ffi::leave_local_team();
  for (const rust::String &name : facts.outputs)
    outputs.emplace(name, composite_of(evaluator().varval(std::string(name))));
  return outputs;
}

Variables run_on_workers(const CodeSite &site, const ffi::Tree &tree, ffi::Block &block,
                         const rust::Vec<ffi::Value> &arguments, const Variables &plain,
                         bool is_remote) {
  rust::Box<ffi::Encoding> setup = ffi::new_encoding();
  Encoder out;
  out.dependencies = is_remote ? &*setup : nullptr;
  out.residents.emplace();
  const ExportedState state;
  write_context(out, state.number, StateMode::SetUp, StreamKeys::for_call());
  write_message(out, CallerInfo::current());
  const Scope scope = scope_of(site.owner, tree, in_current_frames);
  write_message(out, BodyInputs{{plain.begin(), plain.end()}, scope.to_value()});
  if (is_remote) {
    out.add_dependency(as_text(block.facts().source), scope.file);
    out.add_dependency(scope.source);
  }
  setup->take_bytes(out.payload());
  // Encoding has found distributed arrays nested in other values, so the block is placed again with
  // those inputs.
  if (!out.residents->empty()) {
    take_residents(block, out);
    block.place(as_slice(arguments));
  }
  ffi::BlockResult end = block.run(*setup);
  if (end.failed_worker > 0) {
    Decoder in(std::move(end.report));
    rethrow_from_worker(in, 1 + (scope.needs_frames ? scope.path.size() : 0), is_remote,
                        end.failed_worker);
  }
  Variables outputs;
  const octave_value_list values = read_outputs(end);
  for (octave_idx_type k = 0; k < values.length(); k++)
    outputs.emplace(block.facts().outputs[k], values(k));
  return outputs;
}

Variables outputs_of(const CodeSite &site, octave::tree_statement_list *body) {
  const Tree tree = tree_of_command(site.command);
  rust::Box<ffi::Block> block = ffi::plan_block(*tree, rust::String::lossy(site.name()));
  throw_deferred();
  const ffi::BlockFacts &facts = block->facts();
  const auto arguments = facts.has_header ? arguments_of(*body->front()) : rust::Vec<ffi::Value>();
  Variables plain, composites;
  for (const rust::String &name : facts.inputs) {
    const octave_value value = evaluator().varval(std::string(name));
    const octave_value held = is_distributed(value) ? as_array(value)->part : value;
    (is_composite(held) ? composites : plain).emplace(name, value);
    if (is_composite(held))
      block->take_composite(name, to_rust(held));
  }
  const ffi::BlockPlacement place = block->place(as_slice(arguments));
  throw_deferred();
  if (!place.serial_reason.empty())
    site.warn_once("parhive:spmd:serial",
                   site.name() + " runs on one core: " + std::string(place.serial_reason));
  return place.is_local ? run_here(body, facts, composites)
                        : run_on_workers(site, *tree, *block, arguments, plain, place.is_remote);
}

void run_spmd(octave::tree_spmd_command &command) {
  const CodeSite site(command, "spmd block");
  try {
    for (const auto &[name, composite] :
         with_octave_errors([&] { return outputs_of(site, command.body()); }))
      evaluator().assign(name, composite);
  } catch (const Refusal &refusal) {
    error_with_id("parhive:cannotSend", "%s cannot run: %s", site.name().c_str(),
                  refusal.reason.c_str());
  }
}

} // namespace

void install_spmd_header() {
  const std::string name(ffi::spmd_header_name());
  symbols().install_built_in_function(
      name, new octave_builtin(in_cell, name, "", "Internal function of the parhive package."));
}

void register_spmd_hooks() { hooks.run_spmd_block = run_spmd; }

} // namespace parhive
