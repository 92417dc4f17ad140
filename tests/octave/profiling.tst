## Profiles include the workers' calls.

%!function y = leaf (k)
%!  y = k;
%!endfunction
%!function y = branch (depth)
%!  y = leaf (depth);
%!  if (depth > 1), y += branch (depth - 1); endif
%!endfunction
%!function [row, index] = row_of (data, name)
%!  index = find (strcmp ({data.FunctionTable.FunctionName}, name));
%!  row = data.FunctionTable(index);
%!endfunction
%!function count = calls_of (data, name)
%!  count = sum ([row_of(data, name).NumCalls]);
%!endfunction

%!test
%! parfor k = 1:9, leaf (k); endparfor
%! profile on
%! leaf (1);
%! parfor k = 1:10, branch (2); pause (0.01); endparfor
%! fetchOutputs (parfeval (@leaf, 1, 1));
%! spmd (2), leaf (1); endspmd
%! profile off
%! parfor k = 1:9, leaf (k); endparfor
%! delete (gcp ());
%! data = profile ("info");
%! [branches, index] = row_of (data, "branch");
%! [leaves, leaf_index] = row_of (data, "leaf");
%! assert ([leaves.NumCalls, branches.NumCalls], [24 20]);
%! assert ([leaves.IsRecursive, branches.IsRecursive], [false true]);
%! assert (ismember (index, leaves.Parents) && ismember (leaf_index, branches.Children));
%! assert (row_of (data, "pause").TotalTime >= 0.1);
%! top = data.Hierarchical([data.Hierarchical.Index] == index);
%! assert ([top.NumCalls, top.Children([top.Children.Index] == index).NumCalls], [10 10]);
%! assert (top.TotalTime, top.SelfTime + sum ([top.Children.TotalTime]), 1e-9);
%! assert (regexp (evalc ("profshow (data, 1000)"), 'branch +R +\S+ +\S+ +20\n', "once") > 0);
%! profile clear
%! empty = profile ("info");
%! assert (isempty (empty.FunctionTable));
%! assert ({fieldnames(data.FunctionTable), fieldnames(data.Hierarchical)}, {fieldnames(empty.FunctionTable), fieldnames(empty.Hierarchical)});

%!test
%! reopen_pool ();
%! mpiprofile on
%! assert ({mpiprofile("status").ProfilerStatus, profile("status").ProfilerStatus}, {"on", "off"});
%! spmd (2), branch (labindex ()); endspmd
%! mpiprofile off
%! spmd, leaf (1); endspmd
%! counts = @() arrayfun (@(data) calls_of (data, "leaf"), mpiprofile ("info"))';
%! assert (counts (), [1 2 0]);
%! mpiprofile resume
%! wait (parfevalOnAll (@leaf, 1, 1));
%! assert (counts (), [2 3 1]);
%! assert (regexp (evalc ("mpiprofile viewer"), 'Worker 1:.*leaf.*Worker 3:.*leaf', "once"), 1);
%! mpiprofile reset
%! assert (counts (), [0 0 0]);

%!test
%! for run = 1:2
%!   spmd
%!     mpiprofile ("on");
%!     branch (labindex ());
%!     mpiprofile ("off");
%!     own = mpiprofile ("info");
%!   endspmd
%!   assert (cellfun (@(data) calls_of (data, "leaf"), {own{:}}), 1:3);
%! endfor
%!error id=parhive:unknownOption mpiprofile on -messagedetail simplified
