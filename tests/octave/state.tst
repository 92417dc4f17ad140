## State outside a loop's variables: workers see the client's, and the program gets the result of `for`.

%!function agrees (code)
%!  assert_agrees (["forget_state (); " code]);
%!endfunction
%!function is_serial (code, pattern)
%!  assert_serial (["forget_state (); " code], [pattern ".*SharedState"]);
%!endfunction
%!function runs_again (code, pattern)
%!  lastwarn ("");
%!  evalc ("agrees (code)");
%!  assert (regexp (lastwarn (), ["runs some iterations again.*" pattern]));
%!endfunction
## The loop may run iterations again, or on one core.
%!function repeats (code)
%!  warning ("off", "parhive:parfor:serial", "local");
%!  warning ("off", "parhive:parfor:retry", "local");
%!  agrees (code);
%!endfunction
## What a loop, a future and a block each get from `read`.
%!function assert_everywhere (read, expected)
%!  parfor k = 1:6, in_loop{k} = read (); endparfor
%!  spmd, in_block = read (); endspmd
%!  all = [in_loop, in_block(:)', {fetchOutputs(parfeval (read, 1))}];
%!  assert (all, repmat ({expected}, size (all)));
%!endfunction

## Workers see what the client has set, and each change of it.
%!test
%! forget_state ();
%! for value = {7, 1:500, struct("f", @sin), 2}
%!   gain (value{1});
%!   assert_everywhere (@() gain (), value{1});
%!   shared_setting (value{1});
%!   assert_everywhere (@() shared_setting (), value{1});
%!   setappdata (0, "kit", value{1});
%!   assert_everywhere (@() getappdata (0, "kit"), value{1});
%!   set (0, "userdata", value{1});
%!   assert_everywhere (@() get (0, "userdata"), value{1});
%!   assignin ("base", "in_base", value{1});
%!   assert_everywhere (@() evalin ("base", "in_base"), value{1});
%! endfor
%! assert_everywhere (@() {fieldnames(getappdata (0)), any(strcmp (evalin ("base", "who"), "in_base"))}, {{"kit"}, true});
%! forget_state ();
%! assert_everywhere (@() {gain(), shared_setting(), isappdata(0, "kit"), evalin("base", "exist ('in_base')")}, {1, [], false, 0});
%!test
%! mode_of ("exact");
%! assert_everywhere (@() mode_of ("?"), 2);
%! map = containers.Map ();
%! remember (map);
%! for value = 1:2
%!   map("key") = value;
%!   assert_everywhere (@() values (remember ()), {value});
%! endfor
%!function value = typed_setting (new)
%!  persistent kept = 1;
%!  if (nargin), kept = new; endif
%!  value = kept;
%!endfunction
%!test
%! typed_setting (5);
%! assert_everywhere (@() typed_setting (), 5);

## A future sees the state of the moment at which it was made, while its client is busy.
%!test
%! forget_state ();
%! [blockers, gates] = held_futures (3);
%! map = containers.Map ();
%! remember (map);
%! for k = 1:3
%!   gain (repmat (k, 1, 100));
%!   assignin ("base", "in_base", k);
%!   map("key") = k;
%!   futures(k) = parfeval (@() [gain()(1), evalin("base", "in_base"), values(remember ()){1}], 1);
%! endfor
%! for k = 1:3, send (gates(k), true); endfor
%! while (! all (strcmp ({futures.State}, "finished"))), endwhile
%! assert (fetchOutputs (futures), repmat ((1:3)', 1, 3));
%!testif ; strcmp (getenv ("PARHIVE_TEST_PROFILE"), "local")
%! [folder, cleanup] = scratch_folder ();
%! shared_setting (rand (300));
%! future = parfeval (@(file) write_text (file, num2str (numel (shared_setting ()))), 0, [folder "/done"]);
%! system (sprintf ("timeout 60 sh -c 'until [ -s \"$0\" ]; do :; done' '%s/done'", folder));
%! assert (fileread ([folder "/done"]), "90000");
%!error id=parhive:cannotSend gain (onCleanup (@() 1)); fetchOutputs (parfeval (@() isempty (gain ()), 1));
%!test assert_serial ("gain (onCleanup (@() 1)); parfor i = 1:2, y(i) = numel (gain ()); end, result = y;", "'kept' of gain.*onCleanup")

## Only what is used is sent, and only when it has changed.
%!test
%! forget_state ();
%! data = rand (400);
%! sent = @(start) sum (tocBytes (gcp (), start)(:, 1)) / sizeof (data);
%! gain ({data});
%! shared_setting ({data + 1});
%! assignin ("base", "in_base", {data + 2});
%! start = ticBytes (gcp ());
%! assert_everywhere (@() 1, 1);
%! assert (sent (start) < 0.1);
%! read = @() numel ([gain(), shared_setting(), evalin("base", "in_base")]);
%! assert_everywhere (read, 3);
%! start = ticBytes (gcp ());
%! assert_everywhere (read, 3);
%! assert (sent (start) < 0.1);

## Each process does its own set-up, which does not undo the client's settings.
%!test
%! forget_state ();
%! global kit_level
%! scratch = toolbox ("scratch");
%! for setting = 5:6
%!   toolbox ("gain", setting);
%!   kit_level = setting;
%!   setenv ("KIT_MODE", num2str (setting));
%!   read = @() {toolbox("gain"), toolbox("level"), getenv("KIT_MODE"), toolbox("owner") == getpid()};
%!   assert_everywhere (read, {setting, setting, num2str(setting), true});
%! endfor
%! assert (numel (unique ([on_each_worker(@() toolbox ("scratch")), scratch])), 4);

## Caches and set-up stay parallel.
%!test
%! for kind = 1:6
%!   loop = sprintf ("parfor i = 1:60, y(i) = cached (%d, 1 + mod (i * 7, 11)); end, result = y;", kind);
%!   agrees (loop);
%!   agrees ([sprintf("cached (%d, 3); ", kind), loop]);
%! endfor
%!test agrees ("parfor i = 1:20, y(i) = i * defaults_of ('size'); end, global defaults; result = {y, defaults};")
%!test agrees ("parfor i = 1:20, y(i) = toolbox ('level') + starts_once () + gain (); end, result = y;")
%!test agrees ("parfor i = 1:20, y(i) = not_cached (1, 5); end, result = [y, not_cached(1, 6)];")
%!test agrees ("parfor i = 1:20, y(i) = parsed (i); end, result = y;")
%!test agrees ("parfor i = 1:20, y(i) = set_up ('two tests'); end, result = y;")
%!test agrees ("parfor i = 1:20, y(i) = set_up ('leaves it empty'); end, result = y;")
%!test agrees ("global fits; parfor i = 1:20, stored_fit (i); end, result = fits;")
%!test agrees ("k = {'m', 'aa', 'bbb', 'cccc', 'aa', 'ddddd'}; parfor i = 1:6, y(i) = looked_up (k{i}); end, result = [y, cellfun(@looked_up, k)];")
%!test agrees ("global setting derived; for setting = 1:3, derived = []; parfor i = 1:6, y(i) = set_up ('from a global'); end, result{setting} = y; end")
%!test agrees ("first = set_up ('random'); parfor i = 1:9, y(i) = set_up ('random'); end, result = y == first;")
%!test
%! forget_state ();
%! assert (evalc ("parfor i = 1:6, y(i) = defaults_of ('size'); endparfor"), "");

## What a later iteration or the client depends on
%!test is_serial ("parfor i = 1:8, add_to_total (i); end, result = add_to_total ();", "global 'total'")
%!test is_serial ("parfor i = 1:2, y(i) = ticket (); end, result = [y, ticket()];", "'count' of ticket")
%!test is_serial ("ticket (); parfor i = 1:50, y(i) = ticket (); end, result = [y, ticket()];", "'count' of ticket")
%!test
%! for kind = 1:8
%!   repeats (sprintf ("parfor i = 1:9, y(i) = not_cached (%d, i); end, result = [y, not_cached(%d, 3)];", kind, kind));
%! endfor
%!test is_serial ("setappdata (0, 'n', 0); parfor i = 1:9, setappdata (0, 'n', getappdata (0, 'n') + i); end, result = getappdata (0, 'n');", "appdata 'n'")
%!test is_serial ("assignin ('base', 'in_base', 0); f = @(i) evalin ('base', sprintf ('in_base += %d;', i)); parfor i = 1:9, f (i); end, result = evalin ('base', 'in_base');", "'in_base' in the base")
%!test is_serial ("parfor i = 1:9, setenv ('KIT_COUNT', [getenv('KIT_COUNT'), 'x']); end, result = getenv ('KIT_COUNT');", "'KIT_COUNT'")
%!test runs_again ("parfor i = 1:9, y(i) = i * defaults_of ('size', 4); end, result = [y, defaults_of('size')];", "'defaults'")
%!test runs_again ("parfor i = 1:9, if i == 1, gain (5); end, y(i) = gain (); end, result = y;", "'kept' of gain")
%!test runs_again ("parfor i = 1:9, if i == 1, defaults_of ('size'); end, y(i) = read_global ('defaults'); end, result = y;", "'defaults'")
%!test is_serial ("global total; total = 0; parfor i = 1:9, total += i; y(i) = add_to_total (); end, result = y;", "'total'")
%!test is_serial ("remember (containers.Map ()); parfor i = 1:9, m = remember (); m(num2str (i)) = i; end, result = keys (remember ());", "Map in .*'kept'")
%!test is_serial ("t = Tally (); remember (t); parfor i = 1:9, t.count = i; y(i) = remember ().count; end, result = y;", "Tally")
%!test
%! for kind = 1:3
%!   repeats (sprintf ("parfor i = 1:20, y(i) = first_call (%d, mod (i, 3)); end, result = [y, first_call(%d, 1)];", kind, kind));
%! endfor
%!test repeats ("parfor i = 1:9, y(i) = set_up ('random'); end, result = y == set_up ('random');")
%!test repeats ("parfor i = 1:9, y(i) = set_up ('default'); shared_setting (i); end, result = y;")
%!test assert_serial ("forget_state (); gain (7); f = @() evalc ('clear gain'); parfor i = 1:4, f (); y(i) = gain (); end, result = [y, gain()];", "clears.*'kept' of gain")
%!test agrees ("parfor i = 1:9, if i == 9, add_to_total (i); end, end, result = add_to_total ();")
## The only worker's next chunk fails for lack of a change that is not committed yet.
%!test
%! warning ("off", "parhive:parfor:serial", "local");
%! warning ("off", "parhive:parfor:retry", "local");
%! for k = 1:5
%!   forget_state ();
%!   outcome = outcome_of ("shared_setting (0); parfor (i = 1:200, 1), if i == 2, shared_setting (1); elseif i > 2, assert (shared_setting (), 1); end, y(i) = i; end, result = y;");
%!   assert (outcome, {"result", 1:200});
%! endfor

## What each iteration sets before it reads it is a temporary.
%!test agrees ("parfor i = 1:40, shared_setting (i); y(i) = shared_setting (); end, result = [y, shared_setting()];")
%!test agrees ("parfor i = 1:40, remember (mod (i, 4)); y(i) = remember (); end, result = [y, remember()];")
%!test agrees ("gain (0); parfor i = 1:40, y(i) = gain (mod (i, 4)); end, result = [y, gain()];")
%!test agrees ("global setting; parfor i = 1:40, setting = i; y(i) = shared_setting (); end, result = [y, setting];")
%!test agrees ("global setting; parfor i = 1:40, shared_setting (i); y(i) = setting; end, result = [y, setting];")
%!test agrees ("global setting; setting.gain = 2; parfor i = 1:40, setting.run = i; s = shared_setting (); y(i) = s.gain * s.run; end, result = {y, setting};")
%!test agrees ("parfor i = 1:40, setappdata (0, 'n', i); setenv ('KIT_COUNT', num2str (i)); y{i} = {getappdata(0, 'n'), getenv('KIT_COUNT')}; end, result = {y, getappdata(0), getenv('KIT_COUNT')};")
%!test agrees ("f = @(i) assignin ('base', 'in_base', i); parfor i = 1:40, f (i); end, result = evalin ('base', 'in_base');")
%!test agrees ("setenv ('KIT_COUNT', 'a'); parfor i = 1:9, old = getenv ('KIT_COUNT'); setenv ('KIT_COUNT', 'b'); [~, y{i}] = system ('echo $KIT_COUNT'); setenv ('KIT_COUNT', old); end, result = {y, getenv('KIT_COUNT')};")
%!test agrees ("t = Tally (); same = t; parfor i = 1:40, t.count = i; t.add (1); y(i) = t.count; end, result = [y, same.count];")
%!test agrees ("t = Tally (); remember (t); parfor i = 1:40, u = remember (); u.count = i; y(i) = u.count; end, result = [y, t.count];")
%!test agrees ("global total; total = 0; parfor i = 1:40, total += i; end, result = total;")
%!test agrees ("global setting; parfor i = 1:40, setting(i) = i; end, result = shared_setting ();")

## Sliced handle objects
%!test agrees ("for k = 1:20, c{k} = Tally (); end, d = c; parfor i = 1:20, add (c{i}, i); end, result = cellfun (@(t) t.count, d);")
%!test agrees ("for k = 1:20, c{k} = Tally (); end, d = c; parfor i = 1:20, c{i}.count(end + 1) = i; end, result = cellfun (@(t) t.count(2), d);")
%!test agrees ("for k = 1:20, c{k} = containers.Map (); end, d = c; parfor i = 1:20, m = c{i}; m('fit') = i; c{i} = m; end, d{3}('x') = 1; result = {cellfun(@(m) m('fit'), d), keys(c{3})};")
%!test agrees ("for k = 1:20, s(k).t = Tally (); end, parfor i = 1:20, t = s(i).t; t.next = Tally (); t.next.count = i; y{i} = t.next; end, y{4}.count = 0; result = arrayfun (@(e) e.t.next.count, s);")
%!test agrees ("a = Tally (); for k = 2:9, a(k) = Tally (); end, b = a; parfor i = 1:9, t = a(i); t.add (i); end, t = b(7); result = t.count;")
%!test is_serial ("t = Tally (); c = {t, Tally(), t}; parfor i = 1:3, add (c{i}, i); end, result = t.count;", "Tally in 'c'")

## SharedState
%!test
%! forget_state ();
%! gain (3);
%! map = containers.Map ();
%! parhive.settings ("SharedState", "Private");
%! unwind_protect
%!   assert (on_each_worker (@() ticket () * gain ()), {3, 3, 3});
%!   assert (on_each_worker (@() ticket ()), {2, 2, 2});
%!   parfor i = 1:9, map(num2str (i)) = add_to_total (i); endparfor
%!   assert ([ticket(), add_to_total(), double(map.Count)], [1 0 0]);
%! unwind_protect_cleanup
%!   parhive.settings ("SharedState", "serial");
%! end_unwind_protect
%!error id=parhive:unknownValue parhive.settings ("SharedState", "shared")
## What a program sets on all workers is theirs, until the client changes it.
%!test
%! forget_state ();
%! shared_setting (-1);
%! wait (parfevalOnAll (@shared_setting, 0, 0));
%! parfor i = 1:30, shared_setting (shared_setting () + i); endparfor
%! assert ([sum(fetchOutputs (parfevalOnAll (@shared_setting, 1))), shared_setting()], [465, -1]);
%! shared_setting (4);
%! wait (parfeval (@shared_setting, 0, 9));
%! assert_everywhere (@() shared_setting (), 4);

## Side effects happen once.
%!function [lines, id] = appended_by (loop)
%!  [folder, cleanup] = scratch_folder ("log", "");
%!  forget_state ();
%!  warning ("off", "parhive:parfor:serial", "local");
%!  append = sprintf ("f = fopen ('%s/log', 'a'); fprintf (f, '%%d\\n', i); fclose (f);", folder);
%!  outcome = outcome_of ([strrep(loop, "APPEND", append), ", result = 0;"]);
%!  id = outcome{2};
%!  lines = sort (str2num (fileread ([folder "/log"])))';
%!endfunction
%!testif ; strcmp (getenv ("PARHIVE_TEST_PROFILE"), "local")
%! assert (appended_by ("parfor i = 1:30, ticket (); APPEND end"), 1:30);
%! assert (appended_by ("parfor i = 1:30, APPEND if i > 1, y(i) = before; end, before = i; end"), 1:30);
%! for loop = {"parfor i = 1:30, APPEND ticket (); end", "parfor i = 1:30, if mod (i, 7), t = i; end, APPEND y(i) = t; end"}
%!   [lines, id] = appended_by (loop{1});
%!   assert ({lines, id}, {unique(lines), "parhive:parfor:sideEffects"});
%! endfor
%!testif ; strcmp (getenv ("PARHIVE_TEST_PROFILE"), "local")
%! assert (appended_by ("never = false; parfor i = 1:30, if never, x = k; end, k = i; APPEND end"), 1:30);
%! [folder, cleanup] = scratch_folder ("1", "", "2", "", "3", "", "4", "");
%! fail ("parfor i = 1:4, unlink (fullfile (folder, num2str (i))); ticket (); endparfor", "'count' of ticket.*RunOnClient");
%! file = [folder "/log"];
%! warning ("off", "parhive:parfor:serial", "local");
%! parfor i = 1:8, set_up ("header", file); fid = fopen (file, "a"); fprintf (fid, "%d", i); fclose (fid); endparfor
%! assert (fileread (file), "header\n12345678");
%!error <'count' of ticket.*SharedState.*RunOnClient> parfor i = 1:9, system ("true"); ticket (); endparfor
## After a worker's death, only the iteration that died repeats its own.
%!testif ; strcmp (getenv ("PARHIVE_TEST_PROFILE"), "local")
%! warning ("off", "parhive:parfor:retry", "local");
%! lines = appended_by (["parfor i = 1:400, APPEND if i == 300, die_once ('" tempname() "'); end, end"]);
%! assert (lines, sort ([1:400, 300]));

## Results do not pile up behind a slow iteration. This one ends early only if the last begins before it.
%!function overtaken = wait_for_last (place)
%!  gate = parallel.pool.PollableDataQueue ();
%!  send (place, gate);
%!  [~, overtaken] = poll (gate, 3);
%!endfunction
%!testif ; strcmp (getenv ("PARHIVE_TEST_PROFILE"), "local")
%! place = meeting (2);
%! total = 0;
%! add = @(a, b) a + b;
%! parfor i = 1:200
%!   overtaken(i) = i == 1 && wait_for_last (place);
%!   if (i == 200), send (place, []); endif
%!   total = add (total, ones (512));
%! endparfor
%! assert ({any(overtaken), total}, {false, 200 * ones(512)});
