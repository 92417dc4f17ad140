#include "worker/graphics_defaults.h"

#include "interp/builtins.h"

namespace parhive {
namespace {

constexpr std::string_view toolkit_default = "defaultfigure__graphics_toolkit__";

bool are_copies(const octave::property_list &one, const octave::property_list &other) {
  const auto is_same_property = [](const auto &left, const auto &right) {
    return left.first == right.first && left.second.is_copy_of(right.second);
  };
  const auto is_same_type = [&](const auto &left, const auto &right) {
    return left.first == right.first &&
           std::equal(left.second.begin(), left.second.end(), right.second.begin(),
                      right.second.end(), is_same_property);
  };
  return std::equal(one.begin(), one.end(), other.begin(), other.end(), is_same_type);
}

void warn_of_default(const std::string &name, const std::string &cause) {
  warning_with_id("parhive:graphicsDefault",
                  "workers do without the root's %s: %s. Set it in their own code if they need it.",
                  name.c_str(), cause.c_str());
}

// A worker has no window system, so it may lack the client's toolkit. It then keeps its own.
void choose_toolkit(const octave_value &name) {
  try {
    const WithoutWarnings quietly;
    interpreter().feval("graphics_toolkit", ovl(name));
  } catch (const octave::execution_exception &) {
    interpreter().recover_from_exception();
  }
}

void apply_graphics_default(const std::string &name, const std::string &bytes) {
  try {
    const octave_value value = Decoder(ffi::view_of(as_bytes(bytes))).value();
    if (name == toolkit_default)
      choose_toolkit(value);
    else
      call_builtin("set", ovl(0.0, name, value));
  } catch (const octave::execution_exception &failure) {
    // Only a warning, since another version of Octave may lack the property, and most work draws
    // nothing.
    interpreter().recover_from_exception();
    warn_of_default(name, failure.message());
  }
}

} // namespace

const GraphicsDefaults &graphics_defaults(ffi::Encoding *dependencies) {
  static auto &held = *new octave::property_list;
  static auto &all = *new GraphicsDefaults;
  static bool has_callbacks = false;
  const octave::property_list now =
      interpreter().get_gh_manager().get_object(0.0).get_defaults_list();
  const bool is_new = !are_copies(held, now);
  if (!is_new && !(dependencies && has_callbacks))
    return all;
  GraphicsDefaults sendable;
  has_callbacks = false;
  for (const auto &[type, properties] : now)
    for (const auto &[property, value] : properties) {
      const std::string name = std::string("default").append(type).append(property);
      // A callback such as "createfcn" may name code that must be shipped.
      has_callbacks |= property.find("fcn") != std::string::npos;
      try {
        Encoder out(Encoder::Into::Memory);
        out.dependencies = dependencies;
        out.value(value);
        sendable.emplace_back(name, out.memory());
      } catch (const Refusal &refusal) {
        if (is_new)
          warn_of_default(name, "it holds " + refusal.reason);
      }
    }
  held = now;
  return all = sendable;
}

void sync_graphics_defaults(const GraphicsDefaults &before, const GraphicsDefaults &now) {
  const auto has = [](const GraphicsDefaults &all, const std::string &name) {
    return std::any_of(all.begin(), all.end(),
                       [&](const auto &entry) { return entry.first == name; });
  };
  for (const auto &[name, bytes] : before)
    if (!has(now, name) && has(graphics_defaults(), name))
      call_builtin("set", ovl(0.0, name, "remove"));
  for (const auto &entry : now)
    if (std::find(before.begin(), before.end(), entry) == before.end())
      apply_graphics_default(entry.first, entry.second);
}

} // namespace parhive
