function parcellfun_bench ()
  % Compares our parcellfun with that of Debian's parallel package, each with two processes.
  pkg ('load', 'parallel');
  addpath (own_file ('work'));
  parpool (2);
  compare_calls ('two empty calls', @abs, 1:2, {});
  compare_calls ('2,000 empty calls', @abs, 1:2000, {});
  compare_calls ('10,000 empty calls in two chunks', @abs, 1:1e4, {'ChunksPerProc', 1});
  compare_calls ('200 spins of 10 ms', @spin, repmat (0.01, 1, 200), {});
end

function compare_calls (work, fcn, items, options)
  by = @(is_ours) timed (@() mapped (is_ours, fcn, items, options), items);
  compare (['parcellfun: ' work], @() by (true), {'the parallel package', @() by(false), 1}, 5);
end

function results = mapped (is_ours, fcn, items, options)
  parhive.settings ('ReplaceParcellfun', is_ours);
  results = parcellfun (2, fcn, num2cell (items), 'VerboseLevel', 0, options{:});
end
