## A 64-bit client, with a worker on x86-64 and one on i386. These need about 10 GB of memory.

%!function refused (code, what)
%!  error_of (code, "parhive:value:tooLarge", [what " is too large for the 32-bit parhive"]);
%!endfunction

%!function sizes = broadcast (value)
%!  pctRunOnAll ("1;");
%!  parfor k = 1:2, sizes(k, :) = size (value); endparfor
%!endfunction

%!function counts = sliced (value)
%!  pctRunOnAll ("1;");
%!  parfor k = 1:2, counts(k) = nnz (value(:, k)); endparfor
%!endfunction

%!function in_block (value)
%!  spmd, size (value); labBarrier (); endspmd
%!endfunction

## The 64-bit worker makes the value.
%!function in_message (make)
%!  spmd
%!    if (sizemax () > 2^31)
%!      labSend (make (), 3 - labindex);
%!    else
%!      labReceive ();
%!    endif
%!    labBarrier ();
%!  endspmd
%!endfunction

%!function outputs = in_task (node, varargin)
%!  job = createJob (test_cluster (), "Nodes", node);
%!  cleanup = onCleanup (@() delete (job));
%!  task = createTask (job, varargin{:});
%!  run_to_end (job);
%!  if (~isempty (task.ErrorIdentifier))
%!    error (task.ErrorIdentifier, "%s", task.ErrorMessage);
%!  endif
%!  outputs = fetchOutputs (job);
%!endfunction

## Two arrays that a 32-bit Octave can count, and cannot map together.
%!shared halves
%! halves = @() {zeros(1.1e9, 1, "uint8"), ones(1.1e9, 1, "uint8")};

%!test
%! tall = sparse (2^32 + 1, 1, 5);
%! refused (@() in_task ("i386", @find, 1, {tall}), "4294967297x1 elements");
%! assert (in_task ("amd64", @find, 1, {tall}), {2^32 + 1});
%!test refused (@() in_task ("i386", halves, 1, {}), "2.* GB");

%!test
%! parpool (test_cluster (), 2);
%! before = on_each_worker (@getpid);
%! for value = {sparse(2^32 + 1, 1, 5), speye(2^16), eye(2^16), 1:2^32 + 2, zeros(0, 2^31)}
%!   what = sprintf ("%dx%d elements", size (value{1}));
%!   refused (@() broadcast (value), what);
%!   refused (@() in_block (value), what);
%!   refused (@() in_message (@() value), what);
%!   refused (@() fetchOutputs (parfevalOnAll (@numel, 1, value)), what);
%! endfor
%! refused (@() sliced (speye (2^16)), "65536x65536 elements");
%! assert (sliced (speye (46340)), [1 1]);
%! assert (broadcast (sparse (2^31 - 2, 1, 5)), [2^31 - 2, 1; 2^31 - 2, 1]);
%! assert (on_each_worker (@getpid), before);

## Each part would fit.
%!test
%! refused (@() distributed.speye (2^16 - 2), "65534x65534 elements");
%! column = distributed (sparse (1.5e9, 1));
%! refused (@() vertcat (column, column, column), "elements");
%! assert (gather (sum (distributed (1:10))), 55);

%!test
%! before = on_each_worker (@getpid);
%! large = zeros (1.1e9, 1, "uint16");
%! refused (@() broadcast (large), "2.* GB");
%! refused (@() fetchOutputs (parfevalOnAll (@numel, 1, large)), "2.* GB");
%! clear large;
%! refused (@() in_message (halves), "2.* GB");
%! assert (on_each_worker (@getpid), before);

## The node passes on a result that it could not map.
%!test
%! spmd, is_narrow = sizemax () < 2^31; if (is_narrow), made = halves (); endif, endspmd
%! back = made{find([is_narrow{:}])};
%! assert ({numel(back{1}), any(back{1}), numel(back{2}), all(back{2})}, {1.1e9, false, 1.1e9, true});

## The broadcasts of past loops take up none of its address space.
%!test
%! mapped = @() sum (cellfun (@(ends) diff (hex2dec (ends)), ...
%!   regexp (fileread ("/proc/self/maps"), '(\w+)-(\w+) [^\n]*parhive-payload', "tokens")));
%! delete (gcp ());
%! parpool (test_cluster (), 2);
%! kept = rand (2000);
%! broadcast (kept);
%! found = cell2mat (on_each_worker (@() [sizemax(); mapped()]));
%! assert (sortrows (found')(:, 2)' >= sizeof (kept), [false true]);
