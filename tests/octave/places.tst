## A loop works wherever it stands, and sees there what `for` would.

%!assert (loops_in_functions ("primary"), [3 6 9])
%!assert (loops_in_functions ("subfunction"), [3 6 9])
%!assert (loops_in_functions ("eval"), [3 6 9])
%!assert (loops_in_functions ("private"), [101 102 103])
%!assert (loops_in_functions ("reduction by subfunction"), 123)
%!assert (loops_in_functions ("call facts", 1, 2), {3, 1, "loops_in_functions", 2})
%!assert (loops_in_nested ("parent"), [11 12 13])
%!assert (loops_in_nested ("nested"), [111 112 113])
%!assert (loops_in_nested ("handle"), [11 12 13])
%!error <'bump' changes 'offset'> loops_in_nested ("changing")
%!error <assigns to 'offset'> loops_in_nested ("racing")
%!assert (geometry.areas (3), [1 4 9])
%!assert (Account (5).multiples (3), [6 11 16])
%!assert (Account.squares (3), [1 4 9])
%!assert (readings (Meter (2), 3), [2 4 6])

%!test
%! script_with_functions;
%! assert (tripled, [3 6 9]);

%!function y = with_defaults (x, ~, factor = 3)
%!  persistent offset = 1
%!  y = factor * x + offset;
%!endfunction
%!test
%! parfor i = 1:2, y(i) = with_defaults (i); endparfor
%! assert (y, [4 7]);

## A loop inside a worker runs serially there.
%!test
%! parfor i = 1:2, inner{i} = loops_in_functions ("pids"); outer(i) = getpid (); endparfor
%! assert (inner, {outer([1 1]), outer([2 2])});

## Files as users save them
%!test
%! text = ["function y = NAME (n)\n% caf" char(233) "\n%{\nparfor (i = 1:2)\n%}\n", ...
%!         "parfor (i = 1:...\n n) % one\n\n  y(i) = helper (i);\nend\n", ...
%!         "function y = helper (x)\ny = numel ('parfor (i = 1:2)') * x;"];
%! warning ("off", "octave:get_input:invalid_utf8", "local");
%! windows = [char([239 187 191]) strrep(text, "\n", "\r\n")];
%! [~, cleanup] = scratch_folder ("saved_a.m", strrep (text, "NAME", "saved_a"),
%!                                "saved_b.m", strrep (windows, "NAME", "saved_b"));
%! assert ([saved_a(2), saved_b(2)], [16 32 16 32]);

## Both sides run the text that the client parsed, even if the file changes under it.
%!test
%! text = ["function y = self_editing (file, text)\nwrite_text (file, text);\n", ...
%!         "parfor i = 1:2, y(i) = 1 + part (); end\nend\nfunction y = part (), y = 10; end"];
%! [folder, cleanup] = scratch_folder ("self_editing.m", text);
%! edited = strrep (strrep (text, "1 +", "2 +"), "10", "20");
%! assert (self_editing (fullfile (folder, "self_editing.m"), edited), [11 11]);
%! clear self_editing;
%! assert (self_editing (fullfile (folder, "self_editing.m"), edited), [22 22]);

## Workers may all make the same folder at once.
%!function make_all (folder)
%!  for k = 1:1500, mkdir (sprintf ("%s/%d", folder, k)); endfor
%!endfunction
%!test
%! [folder, cleanup] = scratch_folder ();
%! fetchOutputs (parfevalOnAll (@make_all, 0, [folder "/made"]));
%! error_of (@() fetchOutputs (parfeval (@mkdir, 0, "/dev/null/below")), "parhive:future:failed", "mkdir");
