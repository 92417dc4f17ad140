#include "array/array_calls.h"

#include "api/public_call.h"
#include "ffi/kept_values.h"
#include "interp/builtins.h"
#include "interp/hooks.h"
#include "spmd/composite.h"
#include "state/work_context.h"
#include "worker/worker.h"

namespace parhive {
namespace {

enum class Drange { Outside, Beginning, Inside };
Drange drange = Drange::Outside;

enum OutputKind : std::int64_t { StaysOnWorker, IsArray, IsSent };
// On a worker, the id and message of each warning of the running operation. The client raises them.
std::optional<std::vector<std::pair<std::string, std::string>>> warnings;

constexpr const char *builders[] = {"zeros", "ones", "eye",  "rand",  "randn", "Inf",   "inf",
                                    "NaN",   "nan",  "true", "false", "cell",  "colon", "sparse"};
auto &stock_builders = *new std::vector<octave_value>;

// Returns the distributed operation that these arguments ask for, or "" if they are for Octave's
// own function.
std::string array_builder(const std::string &function, const octave_value_list &arguments) {
  for (octave_idx_type k = 0; k < arguments.length(); k++)
    if (arguments(k).is_string() && arguments(k).rows() == 1 && arguments(k).ndims() == 2)
      if (const std::string word = arguments(k).string_value();
          word == "distributed" || word == "codistributed")
        return word + "." + function;
  return "";
}

template <std::size_t builder>
octave_value_list build(const octave_value_list &arguments, int outputs) {
  if (!arguments.empty() &&
      (arguments(arguments.length() - 1).is_string() || arguments.length() > 2))
    if (const std::string operation = array_builder(builders[builder], arguments);
        !operation.empty())
      return run_entry_point([&] { return call_array(operation, arguments, outputs); });
  return call_unframed(stock_builders[builder], arguments, outputs);
}

// Octave's `speye` is a function file, so only a command-line function can take precedence over it.
octave_value_list speye(const octave_value_list &arguments, int outputs) {
  static const auto &stock = *new octave_value(stock_function("sparse", "speye"));
  const std::string operation = array_builder("speye", arguments);
  if (operation.empty())
    return interpreter().feval(stock, arguments, outputs);
  return run_entry_point([&] { return call_array(operation, arguments, outputs); });
}

class Speye : public octave_builtin {
public:
  Speye() : octave_builtin(speye, "speye", "", "") { lock(); }
  std::string doc_string(const std::string &) const override {
    const std::string file = octave::config::fcn_file_dir() + "/sparse/speye.m";
    return "-*- texinfo -*-\n" +
           query_builtin("get_help_text_from_file", ovl(file))(0).string_value();
  }
};

template <std::size_t... all> void install(std::index_sequence<all...>) {
  (stock_builders.push_back(replace_builtin(builders[all], build<all>)), ...);
}

octave_value_list run_on_workers(rust::Str function, const octave_value_list &arguments,
                                 std::size_t outputs) {
  rust::Box<ffi::Block> block = ffi::plan_operation(function, outputs);
  rust::Box<ffi::Encoding> setup = ffi::new_encoding();
  Encoder out;
  out.dependencies = &*setup;
  out.residents.emplace();
  const ExportedState state;
  write_context(out, state.number, StateMode::SetUp, StreamKeys::for_call());
  out.text(std::string(function));
  out.number(arguments.length());
  for (octave_idx_type k = 0; k < arguments.length(); k++)
    is_composite(arguments(k)) ? out.resident(arguments(k)) : out.value(arguments(k));
  take_residents(*block, out);
  const ffi::BlockPlacement place = block->place({});
  if (place.is_local)
    error_with_id("parhive:distributed:noPool",
                  "this Composite is on no pool's workers. Use its value.");
  setup->take_bytes(out.payload());
  ffi::BlockResult end = block->run(*setup);
  if (end.failed_worker == 0)
    return read_outputs(end);
  Decoder in(std::move(end.report));
  rethrow_from_worker(in, 0, place.is_remote);
}

bool is_drange_loop(octave::tree_simple_for_command &loop) {
  const octave::tree_expression *values = loop.control_expr();
  return values->is_index_expression() && drange == Drange::Outside && values->name() == "drange";
}

bool run_drange_loop(octave::tree_simple_for_command &loop) {
  if (!is_drange_loop(loop))
    return false;
  {
    const octave::unwind_protect_var<Drange> restore(drange, Drange::Beginning);
    evaluator().octave::tree_evaluator::visit_simple_for_command(loop);
  }
  // The loop may have made one worker's part complex or changed its class, so the workers must
  // agree again.
  std::list<std::string> names = evaluator().variable_names();
  names.sort();
  for (const std::string &name : names)
    if (const octave_value value = evaluator().varval(name); is_codistributed(value))
      evaluator().assign(name, call_array("settle", ovl(value))(0));
  return true;
}

} // namespace

octave_value_list call_array(const std::string &function, const octave_value_list &arguments,
                             int outputs) {
  ffi::NewLocals given;
  keep_all(arguments, given);
  octave_value_list results;
  for (const std::uint64_t number : with_octave_errors([&] {
         return ffi::call_array(rust::String::lossy(function), as_slice(given), outputs);
       }))
    results.append(take_kept(number));
  if (drange == Drange::Beginning && function == "drange")
    drange = Drange::Inside;
  return results;
}

void install_array_builders() {
  install(std::make_index_sequence<std::size(builders)>());
  symbols().install_cmdline_function("speye", new Speye);
}

void register_array_hooks() { hooks.run_for_loop = run_drange_loop; }

void take_residents(ffi::Block &block, const Encoder &from) {
  std::size_t number = 0;
  for (const octave_value &composite : from.residents.value_or(std::vector<octave_value>()))
    block.take_composite("#" + std::to_string(number++), to_rust(composite));
}

void write_outputs(const octave_value_list &outputs, bool sends_ordinary, Encoder &out) {
  const auto raised =
      std::exchange(warnings, std::nullopt).value_or(decltype(warnings)::value_type());
  if (!ffi::is_first_worker())
    return;
  for (octave_idx_type k = 0; k < outputs.length(); k++) {
    const ArrayValue *array = as_array(outputs(k));
    out.number(array ? IsArray : sends_ordinary ? IsSent : StaysOnWorker);
    if (array)
      write_array(*array, out);
    else if (sends_ordinary)
      out.value(outputs(k));
  }
  out.number(static_cast<std::int64_t>(raised.size()));
  for (const auto &[id, message] : raised) {
    out.text(id);
    out.text(message);
  }
}

octave_value_list read_outputs(ffi::BlockResult &end) {
  Decoder in(std::move(end.report));
  octave_value_list outputs;
  for (std::size_t k = 0; k < end.outputs.size(); k++) {
    const octave_value composite = from_rust(end.outputs[k]);
    const std::int64_t kind = in.number();
    const octave_value decoded_output = kind == IsArray  ? read_array(in, composite)
                                        : kind == IsSent ? in.value()
                                                         : composite;
    outputs.append(end.is_uniform[k] || kind == IsSent ? decoded_output : composite);
  }
  for (std::size_t left = in.count(); left > 0; left--) {
    const std::string id = in.text();
    warning_with_id(id.c_str(), "%s", in.text().c_str());
  }
  return outputs;
}

bool run_operation(Decoder &setup, octave_value_list &outputs) {
  const std::string function = setup.text();
  octave_value_list arguments;
  for (std::size_t left = setup.count(); left > 0; left--)
    arguments.append(setup.borrowed_value());
  warnings.emplace();
  const octave::unwind_action_safe forget([] {
    if (std::uncaught_exceptions() > 0)
      warnings.reset();
  });
  const octave_idx_type count = outputs.length();
  outputs = call_array(function, arguments, static_cast<int>(count));
  outputs.resize(count);
  return function != "getLocalPart";
}

bool ffi::call_on_workers(rust::Str function, Locals arguments, std::size_t outputs,
                          NewLocals &results) noexcept {
  return defer_exceptions(false, [&] {
    return keep_all(
        run_entry_point([&] { return run_on_workers(function, values_of(arguments), outputs); }),
        results);
  });
}

bool ffi::find_workers(NewLocals &results) noexcept {
  return defer_exceptions(false, [&] {
    const BlockPlacement place =
        with_octave_errors([] { return plan_operation("", 0)->place({}); });
    if (!place.serial_reason.empty() && !is_worker())
      warning_with_id("parhive:distributed:serial", "this array stays in one process: %s",
                      std::string(place.serial_reason).c_str());
    return place.is_local ||
           keep_all(run_entry_point([] { return call_public("Composite", {}); }), results);
  });
}

bool ffi::is_in_drange() noexcept { return drange == Drange::Inside; }

void ffi::warn_of_array(rust::Str id, rust::Str message) noexcept {
  if (warnings)
    warnings->emplace_back(id, message);
  else
    warn(id, message);
}

} // namespace parhive
