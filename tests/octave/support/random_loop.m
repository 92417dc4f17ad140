% The text of a random loop and its set-up, drawn with `rand`. It leaves its variables in `result`.
% A wild one mixes classes and shapes, and may break the parfor rules.
function code = random_loop (wild)
  count = pick ({1, 2, 3, 7, 40, 150});
  first = pick ({1, 1, 1, 4});
  last = first + count - 1;
  rising = sprintf ("%d:%d", first, last);
  range = pick ({rising, rising, ["[" rising "]"], sprintf("%d:-1:%d", last, first), ...
                 sprintf("%d:3:%d", first, last), mat2str(first - 1 + randperm (count))});
  setup = sprintf (["forget_state (); n = %d; k = 2; pids = []; twist = @(h, x) mod (3 * h + x, 1009);\n", ...
                    "v = 1:n + 3; M = reshape (1:9000 * (n + 3), 9000, []); T = M';\n", ...
                    "C = num2cell (v); S = struct ('f', C); todo = n + 3:-1:1;\n"], last);
  body = "pids = [pids, getpid()];\n";
  names = {};
  for part = 1:randi (4)
    name = sprintf ("x%d", part);
    [start, statement] = feval (pick ({@sliced_output, @sliced_update, @reduction, @sliced_output, @sliced_update, ...
                                       @reduction, @with_state, @with_handles}), wild);
    if (wild && rand () < 0.15)
      statement = [statement ", " rule_breaker()];
    end
    statement = strrep (wrapped (statement), "@", name);
    setup = [setup strrep(start, "@", name) "\n"];
    body = [body statement "\n"];
    names{end + 1} = name;
  end
  thrice = repmat (names, 3, 1);
  collect = sprintf ("if exist ('%s', 'var'), result.%s = %s; end\n", thrice{:});
  code = [setup "parfor i = " range "\n" body "end\nresult = struct ('pids', pids);\n" collect ...
          "result.state = {gain(), ticket(), add_to_total(), shared_setting(), getappdata(0)};\n"];
end

function choice = pick (choices)
  choice = choices{randi(numel (choices))};
end

% A small whole number, so that sums are exact in any order.
function text = number ()
  text = pick ({"i", "(i + k)", "v(i)", "v(n + 1 - i)", "M(2, i)", "T(i + 1, end)", "C{i + k}", ...
                "S(i).f", "M(k, i) - M(1, i)", "mod (i, 3)", "numel (T(i, :))", "-i"});
end

function text = scalar (wild)
  casts = {"%s", "%s", "single (%s)", "int8 (%s)", "(%s) > 2", "(%s) * 1i", "char (65 + mod (%s, 9))"};
  text = sprintf (pick (casts), number ());
  if (wild && rand () < 0.5)
    other = sprintf (pick (casts), number ());
    text = sprintf ("{%s, %s}{1 + (mod (i, %d) == 0)}", strrep (text, " (", "("), ...
                    strrep (other, " (", "("), randi (30));
  end
end

function [start, statement] = sliced_output (wild)
  x = scalar (wild);
  at = pick ({"i", "i", "i + 1", "k + i", "i - 0", "todo(i)"});
  forms = {
    {"", "@ = [];", "@ = zeros (1, n);", "@ = ones (n + 5, 1, 'int16');", "@ = 7;"}, "@(#) = $;"
    {"", "@ = NaN (3, n);", "@ = zeros (3, 1);"},      "@(:, #) = [$; $; $];"
    {"", "@ = ones (n, 2);", "@ = zeros (1, 2);"},     "@(#, :) = [$, $];"
    {"@ = ones (n, 4);", "@ = zeros (2, 4);"},         "@(#, :) = $;"
    {"", "@ = ones (2, n, 2);"},                       "@(:, #, :) = reshape ([$, $, $, $], 2, 1, 2);"
    {"", "@ = ones (n, 2);"},                          "for j = 1:mod (i, 4), @(#, j) = $; end"
    {"", "@ = ones (3, 3);"},                          "@([3 1], #) = $;"
    {"@ = sparse (4, n);"},                            "@(k, #) = i;"
    {"", "@ = cell (1, n);", "@ = cell (2, 1);"},      "@{#} = repmat ($, 1, mod (i, 3));"
    {"", "@ = cell (n, 2);"},                          "@(#, :) = {$, []};"
    {"", "@ = struct ('z', {1, 2});"},                 "@(#).a = $; @(#).b.c{2} = i;"
    {"", "@ = cell (1, n);"},                          "@{#}(2) = $;"
    {"", "@ = zeros (1, n);"},                         "[~, @(#)] = max ([2, mod(i, 5)]);"};
  [start, statement] = from_table (forms, x, at);
end

function [start, statement] = sliced_update (wild)
  x = number ();
  if (wild)
    x = scalar (true);
  end
  forms = {
    {"@ = v;", "@ = v';", "@ = int32 (v);"},           "@(#) = @(#) + $;"
    {"@ = M(1:3, :);"},                                "@(:, #) *= $;"
    {"@ = T(:, 1:2);"},                                "@(#, end) = @(#, end) - $;"
    {"@ = C;"},                                        "@{#}(end + 1) = $;"
    {"@ = repmat ({1:9}, 1, n + 3);"},                 "@{#}(1 + mod (i, 3)) = [];"
    {"@ = repmat (struct ('a', magic (4)), 1, n + 3);"}, "@(#).a(:, 1) = []; @(#).a(1) = $;"
    {"@ = S;"},                                        "@(#).g = @(#).f + $;"
    {"", "@ = v;"},                                    "@(#) = $; @(#) = @(#) * 2;"
    {"", "@ = S;"},                                    "@(#).p = $; @(#).q = @(#).p;"
    {"@ = S;"},                                        "@(#).g = numfields (@(#)) + $;"
    {"@ = v;"},                                        "@(#)++;"};
  [start, statement] = from_table (forms, x, pick ({"i", "i + k", "todo(i)"}));
end

function [start, statement] = reduction (wild)
  x = number ();
  if (wild)
    x = scalar (true);
  end
  forms = {
    {"@ = 0;", "@ = [1 2];", "@ = int8 (5);"},         "@ = @ + $;"
    {"@ = 10;", "@ = uint8 (100);"},                   "@ = i + @ - $; @ -= 1;"
    {"@ = 1;"},                                        "@ = $ - @;"
    {"@ = 0;"},                                        "@++;"
    {"@ = [1 2];", "@ = int16 (1);"},                  "@ = @ .* (1 - 2 * ($ > 3));"
    {"@ = eye (2);", "@ = [1 2];"},                    "@ = @ * {[1 1; 0 1], [0 1; -1 0]}{1 + (mod (i, 3) > 0)};"
    {"@ = [1; 2];"},                                   "@ = circshift (eye (3), mod (i, 2))(1:2, [1 2] + mod (i, 2) * [2 -1]) * @;"
    {"@ = true;"},                                     "@ = @ & $ ~= 9;"
    {"@ = false (1, 2);"},                             "@ = [$ == 5, false] | @;"
    {"@ = [];", "@ = 'a';", "@ = {};", "@ = int8 (1);"}, "@ = [@, mod($, 9) + 65];"
    {"@ = [];", "@ = zeros (1, 0);"},                  "@ = [1:mod(i, 3), $, @];"
    {"@ = [];", "@ = [0 0];"},                         "@ = [@; i, $];"
    {"@ = [];"},                                       "@ = [$; i; @];"
    {"@ = {};"},                                       "@ = [@; {i, $}];"
    {"@ = [];"},                                       "@ = [@, struct('a', $)];"
    {"@ = '';"},                                       "@ = [@, sprintf('%d,', i)];"
    {"@ = -Inf;", "@ = int8 (0);", "@ = NaN;"},        "@ = max (@, $);"
    {"@ = [5 50];"},                                   "@ = min ($, @);"
    {"@ = [];"},                                       "@ = union (@, mod (i, 7));"
    {"@ = 0:9;"},                                      "@ = intersect (0:7 + mod (i, 2), @);"
    {"@ = [];"},                                       "@ = cat (3, @, [i, 1]);"
    {"@ = {};"},                                       "if i < 9, @ = {@, $}; end"
    {"@ = 1;"},                                        "@ = twist (@, i);"};
  [start, statement] = from_table (forms, ["(" strrep(x, " (", "(") ")"], "");
end

% Called functions with settings, caches and temporaries, and random numbers that the body seeds.
function [start, statement] = with_state (wild)
  forms = {
    {"", "gain (3);"},                                 "@(#) = gain () * $;"
    {"", "cached (2, 4);"},                            "@(#) = cached (1 + mod (i, 5), 1 + mod ($, 6));"
    {"", "defaults_of ('size');"},                     "@(#) = defaults_of ('size') + $;"
    {"", "toolbox ('gain', 4);"},                          "@(#) = toolbox ('gain') + parsed ($);"
    {"", "shared_setting (9);"},                       "shared_setting ($); @(#) = shared_setting ();"
    {"", "setappdata (0, 'n', 1);"},                   "setappdata (0, 'n', $); @{#} = getappdata (0, 'n');"
    {""},                                              "rng (i); @(#) = randi (99) + $;"};
  dependent = {
    {"", "ticket ();"},                                "@(#) = ticket ();"
    {"", "add_to_total (2);"},                         "add_to_total ($);"
    {"", "gain (3);"},                                 "if mod (i, 11) == 2, gain (i); end, @(#) = gain ();"
    {"", "shared_setting (9);"},                       "@{#} = shared_setting (); shared_setting ($);"
    {""},                                              "@(#) = not_cached (1 + mod (n, 7), i);"};
  [start, statement] = from_table ([forms; dependent(1:end * wild, :)], number (), "i");
end

function [start, statement] = with_handles (wild)
  each = "for h = 1:n, @{h} = Tally (); end";
  forms = {
    {each},                                            "add (@{#}, $);"
    {each},                                            "h = @{#}; h.next = $; @{#} = h;"
    {each},                                            "@{#}.count(end + 1) = $;"
    {"@ = Tally ();"},                                 "@.count = $; add (@, i);"};
  dependent = {
    {"@ = Tally ();"},                                 "add (@, $);"
    {[each ", @{n} = @{ceil (n / 2)};"]},              "add (@{#}, $);"};
  [start, statement] = from_table ([forms; dependent(1:end * wild, :)], number (), "i");
end

function [start, statement] = from_table (forms, value, subscript)
  row = randi (rows (forms));
  start = pick (forms{row, 1});
  statement = strrep (forms{row, 2}, "#", subscript);
  if (rand () < 0.3)
    statement = ["t = " value "; " strrep(statement, "$", "t")];
  else
    statement = strrep (statement, "$", ["(" strrep(value, " (", "(") ")"]);
  end
end

function statement = wrapped (statement)
  statement = sprintf (pick ({"%s", "%s", "%s", "if mod (i, 3), %s, end", "if i < 30, %s, end", ...
                              "if i > 5, %s, else, u = 1; end", "for r = 1:2, %s, end", ...
                              "switch mod (i, 4), case {0, 1}, %s, end", ...
                              "if i == 2, continue; end, %s", "do, %s, until true", ...
                              "try, %s, catch, end", "while true, %s, break; end"}), statement);
end

function statement = rule_breaker ()
  statement = pick ({"w = numel (@);", "if i == 6, break; end", "if i > 4, k = k + 1; end", ...
                     "if i == 1 || i == 4, carried = i; end, if i > 4, @ = carried; end", ...
                     "v(i + 1) = v(i) + 1;", "@ = [];", "eval ('u = i;');"});
end
