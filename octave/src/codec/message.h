// Messages between a client and a worker, as structs with named fields.
//
// A message lists its fields once, in a static function that both the writer and the reader run:
//
//   template <class Self, class Io> static void fields(Self &self, Io &io) { io.text(self.name); }
//
// Only the fields' data is sent, in that order. So the list is part of the protocol: a change to it
// needs a new `WorkContext::layout`.
#pragma once

#include "codec/codec.h"

#include <map>

namespace parhive {

class MessageWriter {
public:
  explicit MessageWriter(Encoder &out) : out(out) {}

  // An integer, a flag or an enum.
  template <class T> void number(T number) { out.number(static_cast<std::int64_t>(number)); }
  void text(const std::string &text) { out.text(text); }
  void dimensions(const dim_vector &dimensions) { out.dimensions(dimensions); }
  void value(const octave_value &value) { out.value(value); }
  // The reader uses a large array in place, in the payload. `name` is for a `Refusal`.
  void borrowed(const NDArray &array) { out.value(array); }
  void borrowed(const octave_value &value, const std::string &name) { out.variable(name, value); }
  // Like `borrowed`, but the reader's errors become a `Refusal` too.
  void variable(const octave_value &value, const std::string &name) { out.variable(name, value); }
  // The length of a list, whose items the caller then visits.
  template <class T> void length(const std::vector<T> &items) { number(items.size()); }
  // A length that both sides know, so it is not sent.
  template <class T> void known_length(const std::vector<T> &, std::size_t) {}
  // Each name and its entry, and then an empty name.
  template <class T> void by_name(const std::map<std::string, T> &entries) {
    for (const auto &[name, entry] : entries) {
      text(name);
      T::fields(entry, *this);
    }
    text("");
  }
  // A field that has its own pair of functions.
  template <class T, class Write, class Read> void with(const T &field, Write write, Read) {
    write(out, field);
  }

private:
  Encoder &out;
};

// Each method reads what the writer's method of the same name has written.
class MessageReader {
public:
  explicit MessageReader(Decoder &in) : in(in) {}

  template <class T> void number(T &number) { number = static_cast<T>(in.number()); }
  void text(std::string &text) { text = in.text(); }
  void dimensions(dim_vector &dimensions) { dimensions = in.dimensions(); }
  void value(octave_value &value) { value = in.value(); }
  void value(double &value) { value = in.value().double_value(); }
  void value(NDArray &array) { array = in.value().array_value(); }
  void borrowed(NDArray &array) { array = in.borrowed_value().array_value(); }
  void borrowed(octave_value &value, const std::string &) { value = in.borrowed_value(); }
  void variable(octave_value &value, const std::string &name) {
    value = decode_or_refuse(name, [&] { return in.borrowed_value(); });
  }
  template <class T> void length(std::vector<T> &items) { items.resize(in.count()); }
  template <class T> void known_length(std::vector<T> &items, std::size_t length) {
    items.resize(length);
  }
  template <class T> void by_name(std::map<std::string, T> &entries) {
    for (std::string name = in.text(); !name.empty(); name = in.text())
      T::fields(entries[name], *this);
  }
  template <class T, class Write, class Read> void with(T &field, Write, Read read) {
    field = read(in);
  }

private:
  Decoder &in;
};

// These two pass any `extra` arguments on to the message's `fields`.
template <class Message, class... Extra>
void write_message(Encoder &out, const Message &message, const Extra &...extra) {
  MessageWriter writer(out);
  Message::fields(message, writer, extra...);
}

template <class Message, class... Extra> Message read_message(Decoder &in, const Extra &...extra) {
  Message message{};
  MessageReader reader(in);
  Message::fields(message, reader, extra...);
  return message;
}

} // namespace parhive
