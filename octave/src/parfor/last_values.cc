#include "parfor/last_values.h"

#include "state/snapshot.h"

namespace parhive {
namespace {

// For a value that code which is not known yet may read, as at the prompt.
constexpr std::int64_t most_unasked_at_end = std::int64_t{64} << 20;
constexpr std::int64_t most_unasked_in_chunk = std::int64_t{64} << 10;

// What loops have brought back. Those are not the client's own, so the next loop replaces them.
auto &brought_back = *new std::multimap<std::string, octave_value>;

bool is_clients_own(const std::string &name) {
  const octave_value now = evaluator().varval(name);
  const auto [first, end] = brought_back.equal_range(name);
  return now.is_defined() &&
         std::none_of(first, end, [&](const auto &it) { return it.second.is_copy_of(now); });
}

void bring_back(const std::string &name, const octave_value &value) {
  evaluator().assign(name, value);
  if (value.is_defined())
    brought_back.emplace(name, evaluator().varval(name));
}

bool can_travel(const octave_value &value) {
  try {
    if (value.builtin_type() > btyp_char)
      Encoder(Encoder::Into::Memory).value(value);
    return true;
  } catch (const Refusal &) {
    return false;
  }
}

} // namespace

LastValues::LastValues(const Site &site, const ffi::PlanFacts &facts)
    : site(site), facts(facts), afterwards(site.afterwards(facts.temporaries)) {
  for (const rust::String &name : afterwards.open)
    wanted[std::string(name)] = false;
  for (const ffi::LaterRead &read : afterwards.reads)
    wanted[std::string(read.name)] = true;
  for (auto entry = wanted.begin(); entry != wanted.end();)
    entry = is_clients_own(entry->first) ? wanted.erase(entry) : std::next(entry);
}

void LastValues::write_wishes(Encoder &out) const {
  for (const auto &[name, is_read] : wanted) {
    if (name == std::string(facts.code.variable))
      continue;
    const bool is_conditional =
        std::count(facts.conditional.begin(), facts.conditional.end(), rust::String(name)) > 0;
    out.text(name);
    out.number(is_read ? INT64_MAX : most_unasked_at_end);
    out.number(!is_conditional ? 0 : is_read ? INT64_MAX : most_unasked_in_chunk);
  }
  out.text("");
}

LastValues::Report LastValues::read(Decoder &in) const {
  Report report;
  for (std::string name = in.text(); !name.empty(); name = in.text())
    report[name] = rebuilding(name, [&] { return in.value(); });
  return report;
}

void LastValues::take(const Report &report) {
  for (const auto &[name, value] : report)
    values[name] = value;
}

void LastValues::assign_so_far() const {
  for (const auto &[name, value] : values)
    bring_back(name, value);
}

void LastValues::assign(const octave_value &last_index) const {
  assign_so_far();
  if (const std::string name(facts.code.variable); wanted.count(name) > 0)
    bring_back(name, last_index);
  release_last_values();
  const auto is_stale = [&](const rust::String &given) {
    const auto value = values.find(std::string(given));
    return wanted.count(std::string(given)) == 0 ||
           (value != values.end() && value->second.is_undefined());
  };
  ffi::Afterwards stale;
  std::copy_if(afterwards.open.begin(), afterwards.open.end(), std::back_inserter(stale.open),
               is_stale);
  std::copy_if(afterwards.reads.begin(), afterwards.reads.end(), std::back_inserter(stale.reads),
               [&](const ffi::LaterRead &read) { return is_stale(read.name); });
  site.note_stale(stale);
}

LastValueSender::LastValueSender(Decoder &in) {
  for (std::string name = in.text(); !name.empty(); name = in.text()) {
    Wish &wish = wishes[name];
    wish.at_end = in.number();
    wish.before_end = in.number();
  }
}

void LastValueSender::remember(const octave::symbol_record &variable, const octave_value &value) {
  if (wishes.empty() || value.is_undefined())
    return;
  if (const auto wish = wishes.find(variable.name()); wish != wishes.end())
    wish->second.value = value;
}

void LastValueSender::collect(bool has_last_iteration) {
  for (auto &[name, wish] : wishes) {
    if (const octave_value now = evaluator().varval(name); now.is_defined())
      wish.value = now;
    const std::uint64_t most = has_last_iteration ? wish.at_end : wish.before_end;
    if (most == 0)
      wish.value = octave_value();
    wish.is_withheld =
        wish.value.is_defined() && (estimated_bytes(wish.value) > most || !can_travel(wish.value));
  }
}

void LastValueSender::write(Encoder &out) {
  for (auto &[name, wish] : wishes)
    if (const octave_value value = std::exchange(wish.value, {}); value.is_defined()) {
      out.text(name);
      out.value(wish.is_withheld ? octave_value() : value);
    }
  out.text("");
}

void release_last_values() {
  for (auto entry = brought_back.begin(); entry != brought_back.end();)
    entry = entry->second.get_count() == 1 ? brought_back.erase(entry) : std::next(entry);
}

} // namespace parhive
