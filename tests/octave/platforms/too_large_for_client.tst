## A 32-bit client, with two workers on x86-64. These need about 10 GB of memory.

%!function refused (code, what)
%!  error_of (code, "parhive:value:tooLarge", [what " is too large for the 32-bit parhive"]);
%!endfunction

%!function made = from_loop (make)
%!  parfor k = 1, made{k} = make (); endparfor
%!endfunction

%!function made = from_block (make)
%!  spmd (1), each = make (); endspmd
%!  made = each{1};
%!endfunction

%!test
%! job = createJob (test_cluster ());
%! createTask (job, @() sparse (2^32 + 1, 1, 5), 1, {});
%! refused (@() results_of (job), "4294967297x1 elements");

%!test
%! parpool (test_cluster (), 2);
%! before = on_each_worker (@getpid);
%! makers = {@() sparse(2^32 + 1, 1, 5), @() eye(2^16), @() 1:2^32 + 2, @() zeros(2.2e9, 1, "uint8")};
%! for pair = [makers; {"4294967297x1 elements", "65536x65536 elements", "1x4294967298 elements", "2.* GB"}]
%!   [make, what] = pair{:};
%!   refused (@() from_loop (make), what);
%!   refused (@() from_block (make), what);
%!   refused (@() fetchOutputs (parfeval (make, 1)), what);
%! endfor
%! refused (@() distributed.speye (2^16), "65536x65536 elements");
%! assert (on_each_worker (@getpid), before);
