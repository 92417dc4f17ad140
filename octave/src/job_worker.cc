#include "job_worker.h"

#include "environment.h"
#include "worker.h"
#include "workspace.h"

#include <cstdio>

namespace parhive {
namespace {

bool has_job = false;

std::vector<std::string> items_of(const rust::Vec<std::uint8_t> &list) {
  std::vector<std::string> items;
  std::istringstream stream(as_text(list));
  for (std::string item; std::getline(stream, item, ':');)
    items.push_back(item);
  return items;
}

// Most tasks never call the package that their client happened to have loaded.
void load_package(const std::string &name) {
  try {
    interpreter().feval("pkg", ovl("load", name));
  } catch (const octave::execution_exception &failure) {
    interpreter().recover_from_exception();
    warning_with_id("parhive:job:missingPackage",
                    "the client's package '%s' cannot be loaded on this node: %s. Install it here "
                    "if the job needs it.",
                    name.c_str(), failure.message().c_str());
  }
}

void set_up(const ffi::JobPlace &place, Decoder state) {
  for (std::size_t left = state.count(); left > 0; left--)
    load_package(state.text());
  enter_folder(as_text(place.folder));
  if (!place.path.empty()) {
    const WithoutWarnings quietly;
    call_builtin("addpath", ovl(as_text(place.path).substr(0, place.path.size() - 1)));
  }
  adopt_stored_state(state);
  // That is where attached files are meant to be found.
  interpreter().get_error_system().disable_warning("Octave:data-file-in-path");
  for (const std::string &folder : items_of(place.missing_paths))
    warning_with_id("parhive:job:missingPath",
                    "this node has no folder %s. To send it along, name it in AttachedFiles "
                    "instead of AdditionalPaths.",
                    folder.c_str());
}

std::unique_ptr<Encoder> run_script(const std::string &code, const Cell &arguments) {
  const octave::unwind_action restore(
      [own = evaluator().current_call_stack_frame_number()] { evaluator().restore_frame(own); });
  evaluator().goto_base_frame();
  const octave_scalar_map variables = arguments.checkelem(0).scalar_map_value();
  for (auto variable = variables.begin(); variable != variables.end(); ++variable)
    evaluator().assign(variables.key(variable), variables.contents(variable));
  try {
    if (code.rfind('/', 0) == 0)
      interpreter().source_file(as_text(ffi::relocate(code)), "base");
    else
      evaluator().evalin("base", code, 0);
  } catch (const octave::exit_exception &request) {
    // Scripts written for a shell end in `exit`. As a lost worker, they would run a second time.
    if (request.exit_status() != 0)
      error_with_id("parhive:batch:exit",
                    "the script called exit with status %d. See its diary for the cause.",
                    request.exit_status());
  }
  return encode_workspace();
}

std::unique_ptr<Encoder> run_function(octave_value function, const Cell &arguments, int wanted) {
  if (function.is_string() && function.string_value().rfind('@', 0) == 0)
    function = call_builtin("str2func", ovl(function), 1)(0);
  const octave_value_list returned = interpreter().feval(function, arguments, wanted);
  octave_value_list given;
  for (octave_idx_type k = 0; k < returned.length(); k++)
    given.append(returned(k).is_cs_list() ? returned(k).list_value() : ovl(returned(k)));
  Cell outputs(1, wanted);
  for (int k = 0; k < wanted; k++) {
    if (k >= given.length() || given(k).is_undefined())
      error_with_id("parhive:task:missingOutput",
                    "the task asks for %d outputs, but its function did not give output %d. Ask "
                    "for fewer, or set it.",
                    wanted, k + 1);
    outputs(k) = given(k).storable_value();
  }
  auto out = std::make_unique<Encoder>();
  out->value(outputs);
  return out;
}

void report_failure(ffi::Worker &link, const std::exception_ptr &failure) {
  try {
    const octave::execution_exception raised = error_of(failure);
    std::vector<ffi::Frame> stack;
    for (const octave::frame_info &frame : raised.stack_info())
      stack.push_back({as_vec(frame.file_name()), rust::String::lossy(frame.fcn_name()),
                       frame.line(), frame.column()});
    link.report_failed(raised.identifier(), raised.message(), {stack.data(), stack.size()});
  } catch (const Refusal &refusal) {
    link.report_failed("parhive:cannotSend", "a task cannot return " + refusal.reason, {});
  } catch (const octave::interrupt_exception &) {
    link.report_failed("parhive:task:interrupted",
                       "the task's Octave was sent an interrupt. Run it again with recreate.", {});
  }
  interpreter().recover_from_exception();
}

template <class Work> std::exception_ptr failure_of(Work work) {
  try {
    work();
    return nullptr;
  } catch (...) {
    interpreter().recover_from_exception();
    return std::current_exception();
  }
}

} // namespace

bool serves_job() { return has_job; }

void read_copy_instead(octave::lexer &source) {
  // Octave reads one file to its end before it begins another.
  static std::FILE *last = nullptr;
  const std::string copy = as_text(ffi::relocate(source.m_fcn_file_full_name));
  std::FILE *file = copy == source.m_fcn_file_full_name ? nullptr : std::fopen(copy.c_str(), "rbe");
  if (!file)
    return;
  const std::string encoding = interpreter().get_input_system().dir_encoding(source.m_dir_name);
  source.m_reader = octave::input_reader(interpreter(), file, encoding);
  if (last)
    std::fclose(last);
  last = file;
}

void serve_job(ffi::Worker &link, rust::Box<ffi::View> state) {
  has_job = true;
  const ffi::JobPlace place = ffi::job_place();
  const std::exception_ptr unready = failure_of([&] { set_up(place, Decoder(std::move(state))); });
  for (ffi::Order callee = link.next_order(); callee.kind == ffi::OrderKind::Function;
       callee = link.next_order()) {
    ffi::Order task = link.next_order();
    if (task.kind != ffi::OrderKind::Task)
      return;
    std::unique_ptr<Encoder> results;
    const auto run = [&] {
      // A task's result must not depend on which ran before it.
      enter_folder(as_text(place.folder));
      const octave_value code = Decoder(std::move(callee.payload)).borrowed_value();
      const Cell arguments = Decoder(std::move(task.payload)).borrowed_value().cell_value();
      results = task.is_script ? run_script(code.string_value(), arguments)
                               : run_function(code, arguments, static_cast<int>(task.outputs));
    };
    const std::exception_ptr failure = unready ? unready : failure_of(run);
    flush_output();
    if (failure)
      report_failure(link, failure);
    else
      link.report_done(results->payload());
    results.reset();
    release_unused_payloads();
  }
}

} // namespace parhive
