#include "interp/syntax.h"

#include <algorithm>
#include <cstdio>
#include <vector>

namespace parhive {
namespace {

using namespace octave;
// Octave 7 also has a deprecated global alias of this name, which would be ambiguous.
using octave::tree_argument_list;

int first_line(octave_user_function &function) {
  tree_statement_list *body = function.body();
  return body && !body->empty() ? body->front()->line() : 0;
}

// The functions that `parent` holds, in the file's order.
std::vector<octave_user_function *> inner_functions(octave_user_function &parent, bool nested) {
  std::vector<octave_user_function *> found;
  for (const auto &entry : parent.subfunctions()) {
    octave_user_function *inner = as_function(entry.second.internal_rep());
    if (inner && inner->is_nested_function() == nested)
      found.push_back(inner);
  }
  std::sort(found.begin(), found.end(),
            [](auto *a, auto *b) { return first_line(*a) < first_line(*b); });
  return found;
}

std::string exact_digits(double number) {
  char digits[32];
  std::snprintf(digits, sizeof digits, "%.17g", number);
  // `Inf` is a function that a variable could shadow, so infinity is written as a literal.
  return math::isinf(number) ? "1e999" : digits;
}

class TreeExporter : public tree_walker {
public:
  explicit TreeExporter(const tree_command *this_loop = nullptr) : this_loop(this_loop) {}
  ~TreeExporter() override = default;

  Tree tree = ffi::new_tree();
  std::map<std::size_t, tree_statement *> *by_node = nullptr;

  template <class Children>
  void node(const char *kind, std::string_view text, int line, int column, Children children) {
    if (!tree->open(kind, as_bytes(text), std::max(line, 0), std::max(column, 0)))
      throw Refusal{"its code nests over 1000 levels deep. Split the longest expression."};
    nodes++;
    children();
    tree->close();
  }
  template <class Children> void node(const char *kind, std::string_view text, Children children) {
    node(kind, text, 0, 0, children);
  }
  template <class Children>
  void command(const char *kind, std::string_view text, octave::tree &at, Children children) {
    node(kind, text, at.line(), at.column(), children);
  }
  void leaf(const char *kind, std::string_view text) {
    node(kind, text, [] {});
  }

  void expression(tree_expression *given) {
    grouped(given, given ? parentheses_around(*given) : 0);
  }

  void block(tree_statement_list *statements) {
    node("Block", "", [&] { walk(statements); });
  }

  void walk(tree_statement_list *statements) {
    if (statements)
      for (tree_statement *statement : *statements)
        statement->accept(*this);
  }

  void parameters(tree_parameter_list *list, const char *rest) {
    node("Row", "", [&] {
      if (!list)
        return;
      for (tree_decl_elt *parameter : *list)
        parameter->accept(*this);
      if (list->takes_varargs())
        leaf("Name", rest);
    });
  }

  void function(octave_user_function &given) {
    node("Function", given.name(), first_line(given), 0, [&] {
      parameters(given.return_list(), "varargout");
      parameters(given.parameter_list(), "varargin");
      block(given.body());
      for (octave_user_function *nested : inner_functions(given, true))
        function(*nested);
    });
  }

  void anonymous(tree_parameter_list *list, tree_expression *body) {
    node("Anonymous", "", [&] {
      parameters(list, "varargin");
      expression(body);
    });
  }

private:
  const tree_command *this_loop;
  std::size_t nodes = 0;

  void grouped(tree_expression *given, int depth) {
    if (depth > 0)
      node("Group", "", [&] { grouped(given, depth - 1); });
    else if (given)
      given->accept(*this);
  }

  void list(const char *kind, tree_argument_list *items) {
    node(kind, "", [&] {
      if (items)
        for (tree_expression *item : *items)
          expression(item);
    });
  }

  void rows(const char *kind, tree_array_list &array) {
    node(kind, "", [&] {
      for (tree_argument_list *row : array)
        list("Row", row);
    });
  }

  void operation(const char *kind, tree_expression &whole,
                 std::initializer_list<tree_expression *> operands) {
    node(kind, operator_of(whole), [&] {
      for (tree_expression *operand : operands)
        expression(operand);
    });
  }

  void clause(octave::tree &at, tree_expression *condition, tree_statement_list *body) {
    node("Clause", "", condition ? at.line() : 0, 0, [&] {
      expression(condition);
      block(body);
    });
  }

  // Octave 7 folds constant ranges and matrices. The source text that it keeps for them is corrupt
  // around quotes, braces and hexadecimal numbers, so those are printed from their value.
  void constant(octave_value value, const std::string &original) {
    const bool trusted = !original.empty() && !value.isinteger() && !value.iscell() &&
                         original.find_first_of("'\"{") == std::string::npos;
    if (value.is_magic_colon())
      leaf("Literal", ":");
    else if (value.is_string() && value.rows() <= 1 && (value.isnull() || !value.isempty()))
      leaf(value.is_dq_string() ? "EscapedString" : "RawString", value.string_value());
    else if (value.isnull())
      leaf("Matrix", "");
    else if (trusted)
      leaf("Literal", original);
    else if (value.iscell() || value.is_string() || value.numel() != 1)
      constant_array(value);
    else if (value.isinteger())
      leaf("Literal", hexadecimal(value));
    else if (value.iscomplex())
      leaf("Literal", exact_digits(value.complex_value().imag()) + "i");
    else
      leaf("Literal", exact_digits(value.double_value()));
  }

  void constant_array(octave_value &value) {
    node(value.iscell() ? "Cell" : "Matrix", "", [&] {
      if (value.is_string() && value.isempty())
        node("Row", "", [&] { leaf(value.is_dq_string() ? "EscapedString" : "RawString", ""); });
      else if (value.rows() == 1 && value.isempty() && !value.iscell())
        node("Row", "", [&] { leaf("Literal", "1:0"); });
      for (octave_idx_type r = 0; r < value.rows() && !value.isempty(); r++)
        node("Row", "", [&] { constant_row(value, r); });
    });
  }

  void constant_row(octave_value &value, octave_idx_type r) {
    if (value.is_string())
      return constant(value.index_op(ovl(r + 1, octave_value::magic_colon_t)), "");
    for (octave_idx_type c = 0; c < value.columns(); c++)
      constant(value.iscell() ? value.cell_value()(r, c) : value.index_op(ovl(r + 1, c + 1)), "");
  }

  static std::string hexadecimal(const octave_value &integer) {
    const int bits = static_cast<int>(integer.byte_size()) * 8;
    unsigned long long pattern = 0;
    std::memcpy(&pattern, integer.mex_get_data(), integer.byte_size());
    char text[32];
    std::snprintf(text, sizeof text, "0x%llx%c%d", pattern,
                  integer.class_name()[0] == 'u' ? 'u' : 's', bits);
    return text;
  }

  void visit_constant(tree_constant &e) override { constant(e.value(), e.original_text()); }
  void visit_identifier(tree_identifier &e) override {
    command("Name", e.is_black_hole() ? "~" : e.name(), e, [] {});
  }
  void visit_fcn_handle(tree_fcn_handle &e) override { leaf("Handle", e.name()); }
  void visit_anon_fcn_handle(tree_anon_fcn_handle &e) override {
    anonymous(e.parameter_list(), e.expression());
  }
  void visit_metaclass_query(tree_metaclass_query &e) override {
    leaf("Literal", "?" + e.class_name());
  }
  void visit_superclass_ref(tree_superclass_ref &e) override {
    leaf("Literal", e.method_name() + "@" + e.class_name());
  }
  void visit_matrix(tree_matrix &e) override { rows("Matrix", e); }
  void visit_cell(tree_cell &e) override { rows("Cell", e); }
  void visit_binary_expression(tree_binary_expression &e) override {
    operation("Binary", e, {e.lhs(), e.rhs()});
  }
  void visit_boolean_expression(tree_boolean_expression &e) override { visit_binary_expression(e); }
  void visit_compound_binary_expression(tree_compound_binary_expression &e) override {
    visit_binary_expression(e);
  }
  void visit_prefix_expression(tree_prefix_expression &e) override {
    operation("Prefix", e, {e.operand()});
  }
  void visit_postfix_expression(tree_postfix_expression &e) override {
    operation("Postfix", e, {e.operand()});
  }
  void visit_colon_expression(tree_colon_expression &e) override {
    operation("Range", e, {e.base(), e.increment(), e.limit()});
  }
  void visit_simple_assignment(tree_simple_assignment &e) override {
    operation("Assign", e, {e.left_hand_side(), e.right_hand_side()});
  }
  void visit_multi_assignment(tree_multi_assignment &e) override {
    node("MultiAssign", "", [&] {
      list("Row", e.left_hand_side());
      expression(e.right_hand_side());
    });
  }

  void visit_index_expression(tree_index_expression &e) override {
    const auto subscripts = e.arg_lists();
    const auto fields = e.arg_names();
    const auto dynamic_fields = e.dyn_fields();
    auto subscript = subscripts.begin();
    auto field = fields.begin();
    auto dynamic_field = dynamic_fields.begin();
    node("Index", "", [&] {
      expression(e.expression());
      for (const char type : e.type_tags()) {
        if (type != '.')
          list(type == '(' ? "Parens" : "Braces", *subscript);
        else if (*dynamic_field)
          node("DynamicField", "", [&] { expression(*dynamic_field); });
        else
          leaf("Field", (*field)(0));
        ++subscript, ++field, ++dynamic_field;
      }
    });
  }

  void visit_statement(tree_statement &s) override {
    if (by_node)
      (*by_node)[nodes] = &s;
    if (s.is_command() && s.command() == this_loop)
      leaf("ThisLoop", "");
    else if (s.is_command())
      s.command()->accept(*this);
    else if (s.is_expression())
      command("Statement", s.print_result() ? "," : ";", s, [&] { expression(s.expression()); });
  }

  void visit_decl_elt(tree_decl_elt &d) override {
    if (!d.expression())
      return expression(d.ident());
    node("Assign", "=", [&] {
      expression(d.ident());
      expression(d.expression());
    });
  }
  void visit_decl_command(tree_decl_command &c) override {
    command("Declare", c.name(), c, [&] { tree_walker::visit_decl_command(c); });
  }

  void visit_if_clause(tree_if_clause &c) override { clause(c, c.condition(), c.commands()); }
  void visit_if_command(tree_if_command &c) override {
    node("If", "", c.line(), 0, [&] { tree_walker::visit_if_command(c); });
  }
  void visit_switch_case(tree_switch_case &c) override { clause(c, c.case_label(), c.commands()); }
  void visit_switch_command(tree_switch_command &c) override {
    command("Switch", "", c, [&] {
      expression(c.switch_value());
      if (c.case_list())
        c.case_list()->accept(*this);
    });
  }
  void visit_while_command(tree_while_command &c) override {
    command("While", "", c, [&] {
      expression(c.condition());
      block(c.body());
    });
  }
  void visit_do_until_command(tree_do_until_command &c) override {
    // No line is given, since Octave 7 reports this command's last line.
    node("DoUntil", "", [&] {
      block(c.body());
      expression(c.condition());
    });
  }
  void visit_simple_for_command(tree_simple_for_command &c) override {
    command("For", c.in_parallel() ? "parfor" : "for", c, [&] {
      expression(c.left_hand_side());
      expression(c.control_expr());
      block(c.body());
      expression(c.maxproc_expr());
    });
  }
  void visit_complex_for_command(tree_complex_for_command &c) override {
    command("For", "for", c, [&] {
      list("Row", c.left_hand_side());
      expression(c.control_expr());
      block(c.body());
    });
  }
  void visit_try_catch_command(tree_try_catch_command &c) override {
    command("Try", c.identifier() ? c.identifier()->name() : "", c, [&] {
      block(c.body());
      block(c.cleanup());
    });
  }
  void visit_unwind_protect_command(tree_unwind_protect_command &c) override {
    command("Unwind", "", c, [&] {
      block(c.body());
      block(c.cleanup());
    });
  }
  void visit_spmd_command(tree_spmd_command &c) override {
    command("Spmd", "", c, [&] { block(c.body()); });
  }
  void visit_break_command(tree_break_command &c) override {
    command("Jump", "break", c, [] {});
  }
  void visit_continue_command(tree_continue_command &c) override {
    command("Jump", "continue", c, [] {});
  }
  void visit_return_command(tree_return_command &c) override {
    command("Jump", "return", c, [] {});
  }
  void visit_function_def(tree_function_def &c) override {
    function(*c.function().user_function_value());
  }
  // Octave parses `arguments` blocks, but ignores them.
  void visit_arguments_block(tree_arguments_block &) override {}
};

class CommandFinder : public tree_walker {
public:
  explicit CommandFinder(const tree_command &wanted) : wanted(&wanted) {}
  ~CommandFinder() override = default;
  bool found = false;

private:
  const tree_command *wanted;

  void visit_statement(tree_statement &s) override {
    found = found || s.command() == wanted;
    if (!found && s.is_command())
      s.command()->accept(*this);
  }
  void visit_function_def(tree_function_def &) override {}
  void visit_arguments_block(tree_arguments_block &) override {}
};

template <class Walk> Tree exported(const tree_command *this_loop, Walk walk) {
  TreeExporter exporter(this_loop);
  walk(exporter);
  return std::move(exporter.tree);
}

} // namespace

Tree tree_of_command(tree_command &command) {
  return exported(nullptr, [&](TreeExporter &out) { command.accept(out); });
}

Tree tree_of_anonymous(octave_user_function &function) {
  tree_expression *body = function.special_expr();
  return exported(nullptr, [&](TreeExporter &out) {
    out.node("Statement", ";", body->line(), 0,
             [&] { out.anonymous(function.parameter_list(), body); });
  });
}

Tree tree_of_name(const std::string &name) {
  return exported(nullptr, [&](TreeExporter &out) { out.leaf("Name", name); });
}

Tree tree_of_function(octave_user_function &function,
                      std::map<std::size_t, tree_statement *> &statements) {
  return exported(nullptr, [&](TreeExporter &out) {
    out.by_node = &statements;
    out.function(function);
  });
}

Tree tree_of_file(octave_user_function &primary) {
  return exported(nullptr, [&](TreeExporter &out) {
    out.node("Block", "", [&] {
      out.function(primary);
      for (octave_user_function *subfunction : inner_functions(primary, false))
        out.function(*subfunction);
    });
  });
}

Tree tree_around(tree_statement_list &code, const tree_command *loop) {
  return exported(loop, [&](TreeExporter &out) {
    out.node("Block", "", [&] {
      if (!loop)
        out.leaf("ThisLoop", "");
      out.walk(&code);
    });
  });
}

Tree tree_around(octave_user_function &function, const tree_command *loop) {
  return exported(loop, [&](TreeExporter &out) { out.function(function); });
}

bool contains(tree_statement_list *code, const tree_command &loop) {
  CommandFinder finder(loop);
  if (code)
    code->accept(finder);
  return finder.found;
}

} // namespace parhive
