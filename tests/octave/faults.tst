## Errors, output and dying workers.

%!test
%! try
%!   failing_loop ();
%! catch failure
%! end_try_catch
%! assert ({failure.identifier, failure.message}, {"test:deep", "failed at 3 with 100%"});
%! assert (regexprep ({failure.stack(1:2).name}, '.*>', ""), {"check", "failing_loop"});
%! assert ([failure.stack(1:2).line], [12 5]);
%! assert (failure.stack(2).file, which ("failing_loop"));
%! assert (on_each_worker (@() 1), {1, 1, 1});
%!test assert_agrees ("parfor i = 1\n\n  no_such_function (i);\nend", "error")
%!test assert_agrees ("parfor i = 1, error (struct ('message', 'm', 'identifier', 'a:b')); end", "error")
%!test assert_agrees ("x = 1:3; parfor i = 1, y = x(9); end", "error")
%!test assert_agrees ("parfor i = 1, y = zeros (1e9, 1e9); end", "error")
%!test assert_agrees ("m = containers.Map (); parfor i = 1:500, if i > 20 + m.Count, error ('a:b', 'same'); end, end", "error")

## An error stops the other iterations, even those that ignore interrupts.
%!error id=test:stop parfor i = 1:2, if (i == 1), error ("test:stop", "x"); endif, while (true), endwhile, endparfor
%!error id=test:stop
%! place = meeting (2);
%! parfor i = 1:2
%!   if (i == 1), meet (place); error ("test:stop", "x"); endif
%!   ignore_interrupts (place);
%! endparfor
%!assert (on_each_worker (@() 1), {1, 1, 1})

## Output
%!test
%! output = evalc ("parfor i = 1:300, printf ('line '); fflush (stdout); printf ('%d\\n', i); end");
%! assert (sort (sscanf (output, "line %d\n"))', 1:300);
%!test
%! output = evalc ("parfor i = 1, x = 1, system ('echo shell'); fputs (stderr, \"err\\n\"); printf ('open'); end");
%! assert (sort (strsplit (output, "\n")), {"err", "open", "shell", "x = 1"});
%!test
%! output = evalc ("parfor i = 1:2, warning ('test:far', 'from %d', i); end");
%! [message, id] = lastwarn ();
%! assert ({numel(strfind (output, "warning: from")), message, id}, {2, "from 2", "test:far"});
%!assert (numel (evalc ("parfor i = 1:3, puts (repmat ('x', 1, 3e6)); end")), 9e6)

## A crashed worker's chunk runs again, nothing counts twice, and the pool refills.
%!test
%! marker = tempname ();
%! [total, order, y] = deal (0, [], ones (1, 1000));
%! parfor i = 1:1000
%!   total += i;
%!   order = [order, i];
%!   y(i) = y(i) + i;
%!   if (i == 700), die_once (marker); endif
%! endparfor
%! said = lastwarn ();
%! assert (regexp (said, 'worker \d was killed by .*SIGKILL.* in iteration i = 700 .* runs? again'));
%! assert ({total, order, y}, {500500, 1:1000, 2:1001});
%! assert (numel (unique (on_each_worker (@() getCurrentWorker ().Name))), 3);

%!error <iteration i = 17 .* ended 3 workers .*SIGSEGV.*last words>
%! warning ("off", "parhive:parfor:retry", "local");
%! evalc ("parfor i = 11:30, if (i == 17), fputs (stderr, 'last words'); kill (getpid (), SIG ().SEGV); pause (60); end, end");
%!error <iteration i = 2 .* exited with status 4>
%! warning ("off", "parhive:parfor:retry", "local");
%! parfor i = 1:3, if (i == 2), exit (4); endif, endparfor

## A crash ends a worker at once, with no handler that could hang.
%!test
%! status = fetchOutputs (parfeval (@fileread, 1, "/proc/self/status"));
%! caught = hex2dec (regexp (status, 'SigCgt:\s*\w{8}(\w{8})', "tokens"){1}{1});
%! assert (bitget (caught, [SIG().INT, SIG().ABRT, SIG().BUS, SIG().SEGV]), logical ([1 0 0 0]));

## While one iteration is stuck, all others finish, even those behind it in its chunk.
%!test
%! place = meeting (2000);
%! parfor i = 1:2000
%!   if (i == 500), meet (place); else, send (place, []); endif
%! endparfor
