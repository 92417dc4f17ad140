#include "class_names.h"

#include "public_call.h"

namespace parhive {
namespace {

// The evaluator leaves all that follows the name of a class to its `subsref`.
class ClassName : public octave_classdef_meta {
public:
  ClassName(const std::string &name, std::string help)
      : octave_classdef_meta(octave::cdef_package(name)), maker(name.substr(name.find('.') + 1)),
        help(std::move(help)) {}

  bool is_package() const override { return false; }
  std::string doc_string(const std::string &) const override { return help; }

  octave_value_list execute(octave::tree_evaluator &, int,
                            const octave_value_list &arguments) override {
    return entering([&] { return call_public(maker, arguments); });
  }

  using octave_classdef_meta::subsref;
  octave_value_list subsref(const std::string &type, const std::list<octave_value_list> &links,
                            int outputs) override {
    const bool is_called = type[0] == '(';
    octave_value made = execute(evaluator(), 1, is_called ? links.front() : ovl())(0);
    return made.next_subsref(outputs, type, links, is_called ? 1 : 0);
  }

private:
  std::string maker, help;
};

void install(const std::string &name, const std::string &help) {
  const std::string text = "-*- texinfo -*-\n@deftypefn {} {} " + name + "\n@deftypefnx {} {} " +
                           name + ".empty (@dots{})\n" + help + "\n@end deftypefn";
  interpreter().get_symbol_table().install_built_in_function(name, new ClassName(name, text));
}

} // namespace

void install_class_names() {
  install("parallel.FevalFuture",
          "Return a future that only holds a place, or none, to preallocate an array with.");
  install("parallel.Pool",
          "Return no pool.  A loop or a future that is given it runs in this Octave.");
}

} // namespace parhive
