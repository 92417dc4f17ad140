function parfor_bench ()
  % Compares parfor on two workers with for, with parcellfun, and with the ideal time.
  pkg ('load', 'parallel');
  warning ('error', 'parhive:parfor:serial');
  addpath (fullfile (fileparts (mfilename ('fullpath')), 'work'));
  parpool (2);
  even = repmat (0.01, 1, 200);
  rising = linspace (0, 0.02, 200);
  late = [repmat(0.0005, 1, 190), repmat(0.1905, 1, 10)];
  big = rand (5000);

  printf ('%-42s %11s  %-10s %11s %8s\n', 'Work', 'parfor', 'Against', 'its time', 'ratio');
  for costs = {even, 'even'; rising, 'rising'; late, '10 slow at the end'}'
    name = ['200 spins of 10 ms, ' costs{2}];
    ours = @() timed (@() spins_by_parfor (costs{1}), costs{1});
    compare (name, ours, 'ideal', @() sum (costs{1}) / 2);
    compare (name, ours, 'parcellfun', @() timed (@() by_peer (@spin, costs{1}), costs{1}));
  end
  compare ('a million iterations of y(i) = i', @() timed (@fill_by_parfor, 1:1e6), ...
           'for', @() timed (@fill_by_for, 1:1e6));
  compare ('a warm loop of two empty iterations', @() timed (@() empty_loops (500), 500) / 500, ...
           'parcellfun', @() timed (@() by_peer (@abs, 1:2), 1:2));
  compare ('a 200 MB broadcast', @() timed (@() broadcast_by_parfor (big), sum (big(:)) * [1, 2]), ...
           'parcellfun', @() timed (@() by_peer (@(k) k * sum (big(:)), 1:2), sum (big(:)) * [1, 2]));
  count_copies (big);
end

function results = by_peer (fcn, items)
  results = parcellfun (2, fcn, num2cell (items), 'VerboseLevel', 0);
end

function y = spins_by_parfor (costs)
  parfor k = 1:numel (costs)
    y(k) = spin (costs(k));
  end
end

function y = fill_by_parfor ()
  y = zeros (1, 1e6);
  parfor k = 1:1e6
    y(k) = k;
  end
end

function y = fill_by_for ()
  y = zeros (1, 1e6);
  for k = 1:1e6
    y(k) = k;
  end
end

function count = empty_loops (count)
  for loop = 1:count
    parfor k = 1:2
    end
  end
end

function y = broadcast_by_parfor (big)
  parfor k = 1:2
    y(k) = k * sum (big(:));
  end
end

function count_copies (big)
  before = megabytes ('/proc/meminfo', 'Shmem');
  parfor k = 1:2
    idle(k) = megabytes ('/proc/self/status', 'RssAnon');
  end
  parfor k = 1:2
    sum (big(:));
    own(k) = megabytes ('/proc/self/status', 'RssAnon');
    shared(k) = megabytes ('/proc/meminfo', 'Shmem');
  end
  printf ('\nDuring a broadcast of %.0f MB: %.0f MB shared, and %.0f MB more in the workers.\n', ...
          sizeof (big) / 1e6, max (shared) - before, sum (own) - sum (idle));
end
