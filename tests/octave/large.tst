## Large values. These need about 10 GB of memory.

%!function kilobytes = memory_figure (name)
%!  kilobytes = str2double (regexp (fileread ("/proc/self/status"), [name ':\s*(\d+)'], "tokens"){1});
%!endfunction

## All workers read one copy of a broadcast.
%!test
%! A = rand (5000);
%! parfor i = 1:3, total(i) = sum (A(:)); own(i) = memory_figure ("RssAnon"); endparfor
%! assert (total, repmat (sum (A(:)), 1, 3));
%! assert (max (own) < sizeof (A) / 1024 / 2);

## A worker is sent only its slices.
%!test
%! A = rand (5000);
%! parfor i = 1:2, total(i) = sum (A(:, i)); mapped(i) = memory_figure ("VmSize"); endparfor
%! parfor i = 1:2, idle(i) = memory_figure ("VmSize"); endparfor
%! assert (total, sum (A(:, 1:2)));
%! assert (max (mapped - idle) < sizeof (A) / 1024 / 10);

%!test
%! count = 2^31 + 5;
%! big = zeros (count, 1, "uint8");
%! big(end) = 9;
%! parfor i = 1:2, seen(i, :) = [numel(big), double(big(end))]; endparfor
%! assert (seen, [count, 9; count, 9]);

%!test
%! count = 3e9;
%! parfor i = 1
%!   made = zeros (1, count, "uint8");
%!   made([1, count]) = [4, 7];
%!   results{i} = made;
%! endparfor
%! assert ([numel(results{1}), nnz(results{1}), double(results{1}([1, end]))], [count, 2, 4, 7]);
