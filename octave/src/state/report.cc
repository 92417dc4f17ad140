#include "state/report.h"

namespace parhive {

std::string dependence_on(const std::string &what) {
  return "it changes " + what +
         ", and a later iteration reads that. Have each iteration return its " +
         "part, and combine those after the loop. " + std::string(ffi::private_state_advice());
}

void write_report(Encoder &out, const StateReport &report) {
  out.number(static_cast<std::int64_t>(report.size()));
  for (const StateEvent &event : report) {
    for (const std::int64_t number :
         {static_cast<std::int64_t>(event.kind), event.object, event.detail,
          std::int64_t{event.is_own_object}, std::int64_t{event.is_total}})
      out.number(number);
    for (const std::string *text : {&event.key, &event.field, &event.what})
      out.text(*text);
    try {
      out.value(event.value);
    } catch (const Refusal &refusal) {
      throw Refusal{"it changes " + event.what + " to " + refusal.reason + " " +
                    std::string(ffi::private_state_advice())};
    }
  }
}

StateReport read_report(Decoder &in) {
  StateReport report(in.count());
  for (StateEvent &event : report) {
    event.kind = static_cast<StateEvent::Kind>(in.number());
    for (std::int64_t *number : {&event.object, &event.detail})
      *number = in.number();
    for (bool *flag : {&event.is_own_object, &event.is_total})
      *flag = in.number() != 0;
    for (std::string *text : {&event.key, &event.field, &event.what})
      *text = in.text();
    event.value = decode_or_refuse(event.what, [&] { return in.value(); });
  }
  return report;
}

} // namespace parhive
