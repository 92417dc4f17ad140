#include "state/export.h"

#include "api/object_array.h"
#include "ffi/kept_values.h"

namespace parhive {
namespace {

// A value up to this size is sent with the work, so that a future need not wait for its client.
constexpr std::size_t max_listed_bytes = 256;
// Holding a value makes Octave copy it at the next write. For values that no worker has requested,
// these limit what stays held, what futures hold, and how much is copied in total.
constexpr std::size_t max_held_bytes = std::size_t{4} << 20;
constexpr std::size_t max_bytes_for_futures = std::size_t{256} << 20;
constexpr std::size_t max_copied_bytes = std::size_t{512} << 20;
constexpr std::size_t max_small_bytes = 4096;

class ViewValue : public octave_base_value {
public:
  explicit ViewValue(bool holds_base) : view(holds_base) {}
  bool is_defined() const override { return true; }
  StateView view;
};

octave_value own_part_of(const ClientVariable &variable, const octave_value &value) {
  const std::optional<Snapshot> &set_up = variable.set_up;
  if (!set_up)
    return {};
  if (kind_of(variable.location.key) == StateKind::Environment)
    return is_equal(set_up->value, value) ? true : octave_value();
  if (set_up->matches(value))
    return true;
  if (!is_scalar_struct(set_up->value) || !is_scalar_struct(value))
    return {};
  const octave_scalar_map first = set_up->value.scalar_map_value(), now = value.scalar_map_value();
  std::list<std::string> fields = first.fieldnames().std_list();
  fields.remove_if([&](const std::string &field) {
    return !is_identical(first.getfield(field), now.getfield(field)) ||
           (!set_up->objects_are_unchanged() && !handle_objects_in(now.getfield(field)).empty());
  });
  return fields.empty() ? octave_value() : octave_value(Cell(fields));
}

bool is_current(const StateVersion &version, const ClientVariable &variable,
                const octave_value &value) {
  if (version.is_past_set_up != variable.is_past_set_up || version.address)
    return false;
  return kind_of(version.key) == StateKind::Environment ? is_equal(version.snapshot.value, value)
                                                        : version.snapshot.matches(value);
}

// Returns null if the value is private to the client.
std::shared_ptr<StateVersion> version_of(ClientVariable &variable, const octave_value &value,
                                         bool is_for_future) {
  static std::int64_t last_number = 0;
  if (variable.is_private && variable.set_up && variable.set_up->matches(value))
    return variable.held = nullptr;
  std::shared_ptr<StateVersion> last = variable.latest.lock();
  if (variable.set_on_all && !variable.set_on_all->matches(value))
    variable.set_on_all.reset();
  if (last && is_current(*last, variable, value) &&
      (last->number == own_version) == variable.set_on_all.has_value())
    return last;
  const std::size_t bytes = estimated_bytes(value);
  if (variable.held_address && variable.held_address != &value.get_rep() && is_for_future &&
      bytes > max_small_bytes)
    variable.copied += bytes;
  const bool is_base = kind_of(variable.location.key) == StateKind::Base;
  const bool is_costly =
      is_for_future && !variable.is_wanted && bytes > max_small_bytes &&
      (variable.copied > max_copied_bytes || (is_base && bytes > max_bytes_for_futures));
  if (is_for_future)
    variable.held_address = is_costly ? nullptr : &value.get_rep();
  auto version = std::make_shared<StateVersion>();
  version->key = variable.location.key;
  version->number = variable.set_on_all ? own_version : ++last_number;
  version->is_deep = variable.is_wanted || (!is_base && !is_costly && bytes <= max_held_bytes);
  if (version->is_deep)
    version->snapshot = Snapshot(value);
  else if (is_costly)
    version->address = &value.get_rep();
  else
    version->snapshot.value = value;
  version->set_up_part = own_part_of(variable, value);
  version->is_private = variable.is_private;
  version->is_past_set_up = variable.is_past_set_up;
  const bool is_small = bytes <= max_small_bytes && value.builtin_type() <= btyp_char;
  variable.held = version->is_deep || is_small ? version : nullptr;
  variable.latest = version;
  return version;
}

void write_version(Encoder &out, const StateVersion &version, const octave_value &value) {
  out.number(version.number);
  out.value(version.set_up_part);
  out.number(version.is_private);
  out.number(version.is_past_set_up);
  out.value(value);
}

// A version that the client does not hold gets a new number each time. Listing that number would
// keep changing the list.
std::int64_t listed_number(const StateVersion &version) {
  return version.is_deep || version.number == own_version ? version.number : unlisted_version;
}

bool is_listed_whole(const StateVersion &version) {
  const octave_value &value = version.snapshot.value;
  return listed_number(version) > 0 && is_dense(value) && value.byte_size() <= max_listed_bytes;
}

std::string list_of(const std::vector<std::shared_ptr<StateVersion>> &versions) {
  Encoder list(Encoder::Into::Memory);
  for (const auto &version : versions) {
    list.text(version->key);
    if (is_listed_whole(*version))
      write_version(list, *version, version->snapshot.value);
    else
      write_version(list, {{}, listed_number(*version)}, {});
  }
  for (const auto &[name, count] : function_clears()) {
    list.text(state_key(StateKind::Clear, name));
    write_version(list, {{}, count}, {});
  }
  list.text("");
  return list.memory();
}

// A worker on another machine must have the code that a value names before it gets the value.
void add_dependencies_of_version(StateVersion &version, ffi::Encoding &dependencies) {
  if (!version.dependencies) {
    Encoder scratch(Encoder::Into::Memory);
    scratch.dependencies = &*version.dependencies.emplace(ffi::new_encoding());
    const octave_value &value = version.snapshot.value;
    try {
      if (!value.isnumeric() && estimated_bytes(value) <= max_held_bytes)
        scratch.value(value);
    } catch (const Refusal &) {
      // The value cannot be encoded, which matters only if a worker requests it.
      return;
    }
  }
  dependencies.add_dependencies_of(**version.dependencies);
}

// Hands the encoded value to Rust in advance, so that a future need not wait for a client that is
// in a long library call. Values with handle objects are left out, since those are numbered as they
// are sent.
void offer(StateVersion &version) {
  const octave_value &value = version.snapshot.value;
  if (std::exchange(version.is_offered, true) || listed_number(version) <= 0 ||
      is_listed_whole(version) || !version.snapshot.objects.empty() ||
      estimated_bytes(value) > max_held_bytes)
    return;
  try {
    Encoder answer(Encoder::Into::Memory);
    answer.number(static_cast<std::int64_t>(StateAnswer::Value));
    write_version(answer, version, value);
    ffi::offer_state(version.number, as_bytes(answer.memory()));
  } catch (const Refusal &) {
    // A worker that requests this value must wait for the interpreter's thread.
    return;
  }
}

// Takes a full snapshot of a value that a worker has requested, so that the client can detect later
// changes.
void hold_for_workers(StateVersion &version) {
  ClientVariable &variable = client_variable(version.key);
  variable.is_wanted = true;
  if (version.address) {
    if (const octave_value now = variable.get();
        &now.get_rep() == version.address && variable.copied <= max_copied_bytes)
      version.snapshot.value = now;
    else
      throw Refusal{"it has changed since the future was made, and is too large to keep each "
                    "version of. Pass it as an argument."};
    version.address = nullptr;
  }
  if (!std::exchange(version.is_deep, true))
    version.snapshot = Snapshot(version.snapshot.value);
  if (const auto latest = variable.latest.lock(); latest.get() == &version)
    variable.held = latest;
}

void write_answer(StateView &view, const std::string &key, std::int64_t known, Encoder &out) {
  StateVersion none, *found = view.version(key), &version = found ? *found : none;
  if (key == state_key(StateKind::Base, "")) {
    version.number = unlisted_version;
    version.snapshot.value = Cell(evaluator().top_level_variable_names());
  } else if (version.number > 0) {
    hold_for_workers(version);
  }
  const bool is_known = version.number == known && known != unlisted_version;
  out.number(static_cast<std::int64_t>(is_known ? StateAnswer::Unchanged : StateAnswer::Value));
  if (is_known)
    return;
  out.broadcasts = view.broadcasts;
  version.snapshot.swap_properties();
  const octave::unwind_action restore([&] { version.snapshot.swap_properties(); });
  write_version(out, version,
                version.number == own_version ? octave_value() : version.snapshot.value);
  version.sent_objects = out.handles.objects;
}

} // namespace

StateVersion::~StateVersion() {
  if (is_offered && number > 0)
    ffi::withdraw_state(number);
}

StateView::StateView(bool holds_base) : holds_base(holds_base) {
  const auto into = [holds_base](auto &list) {
    return [&list, holds_base](ClientVariable &variable, const octave_value &value) {
      if (auto version = version_of(variable, value, holds_base))
        list.push_back(std::move(version));
    };
  };
  each_client_variable(into(listed));
  if (holds_base)
    each_base_variable(into(of_base));
}

std::uint64_t StateView::keep(bool holds_base) { return parhive::keep(new ViewValue(holds_base)); }

StateView *StateView::find(std::uint64_t number) {
  auto *value = is_kept(number) ? dynamic_cast<ViewValue *>(kept(number).internal_rep()) : nullptr;
  return value ? &value->view : nullptr;
}

void StateView::write(Encoder &out, std::uint64_t number, StateMode mode) const {
  static std::uint64_t last_digest = 0;
  static auto &last_list = *new std::string;
  std::uint64_t digest = 1;
  for (const auto &version : listed) {
    digest = ffi::combine(ffi::combine(digest, ffi::digest(as_bytes(version->key))),
                          listed_number(*version));
    if (holds_base)
      offer(*version);
    if (out.dependencies)
      add_dependencies_of_version(*version, *out.dependencies);
  }
  for (const auto &[name, count] : function_clears())
    digest = ffi::combine(digest, count);
  if (std::exchange(last_digest, digest) != digest)
    last_list = list_of(listed);
  out.number(static_cast<std::int64_t>(mode));
  out.number(static_cast<std::int64_t>(number));
  out.text(last_list);
}

StateVersion *StateView::version(const std::string &key) {
  const bool is_base = kind_of(key) == StateKind::Base;
  for (const auto &version : is_base ? of_base : listed)
    if (version->key == key)
      return version.get();
  if (!is_base)
    return nullptr;
  // Objects such as queues are not held for a future, since they do not change.
  const octave_value value = StateLocation{key}.get();
  if (value.is_undefined() || (holds_base && is_held_for_futures(value)))
    return nullptr;
  return of_base.emplace_back(version_of(client_variable(key), value, false)).get();
}

std::unique_ptr<Encoder> answer_state_request(Decoder question) {
  StateView *view = StateView::find(question.number());
  const std::int64_t known = question.number();
  const std::string key = question.text();
  // The view may be gone, since a replacement worker replays calls that finished long ago. The
  // current state is used then.
  std::optional<StateView> now;
  auto out = std::make_unique<Encoder>();
  std::string why;
  try {
    write_answer(view ? *view : now.emplace(false), key, known, *out);
    out->payload();
    return out;
  } catch (const Refusal &refusal) {
    why = refusal.reason.rfind("it ", 0) == 0 ? refusal.reason : "that holds " + refusal.reason;
  } catch (const octave::execution_exception &failure) {
    interpreter().recover_from_exception();
    why = "that cannot be sent: " + failure.message();
  } catch (const rust::Error &failure) {
    const std::string text = failure.what();
    why = "that cannot be sent: " + text.substr(text.find('\n') + 1);
  }
  out = std::make_unique<Encoder>();
  out->number(static_cast<std::int64_t>(StateAnswer::Refused));
  out->text(why);
  return out;
}

} // namespace parhive
