#include "api/batch_workspace.h"

#include "api/object_array.h"

namespace parhive {
namespace {

bool is_job_or_task(const octave_value &value) {
  return is_parhive_object(value) &&
         (value.is_instance_of("parallel.Job") || value.is_instance_of("parallel.Task"));
}

std::unique_ptr<Encoder> encode(const octave_scalar_map &variables, ffi::Encoding *dependencies) {
  auto out = std::make_unique<Encoder>();
  out->dependencies = dependencies;
  out->value(Cell(octave_value(variables)));
  return out;
}

} // namespace

std::unique_ptr<Encoder> encode_workspace(ffi::Encoding *dependencies) {
  octave_scalar_map variables;
  const std::list<std::string> names = evaluator().variable_names();
  for (const std::string &name : names)
    if (const octave_value value = evaluator().varval(name);
        octave::valid_identifier(name) && value.is_defined() && !is_job_or_task(value))
      variables.assign(name, value);
  try {
    return encode(variables, dependencies);
  } catch (const Refusal &) {
    for (const std::string &name : variables.fieldnames().std_list())
      try {
        Encoder().variable(name, variables.getfield(name));
      } catch (const Refusal &refusal) {
        warning_with_id("parhive:batch:variableLeftOut", "a variable is left out: %s",
                        refusal.reason.c_str());
        variables.rmfield(name);
      }
  }
  return encode(variables, dependencies);
}

} // namespace parhive
