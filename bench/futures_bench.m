function futures_bench ()
  % Measures futures on two local workers.
  parpool (2);
  python = python_peer ('futures_peer.py');
  compare ('1,000 round trips of parfeval', @() timed (@() one_by_one (1000), 1:1000), ...
           {'ProcessPoolExecutor', @() python.ask('one_by_one 1000'), 3});
  compare ('10,000 futures at once', @() timed (@() all_at_once (1e4), 1:1e4), ...
           {'ProcessPoolExecutor', @() python.ask('all_at_once 10000'), 4});
  growth ('futures', 1e4, @(count) timed (@() all_at_once (count), 1:count));
  growth ('calls of fetchNext', 1e4, @fetch_each);
end

function y = one_by_one (count)
  y = zeros (1, count);
  for k = 1:count
    y(k) = fetchOutputs (parfeval (@abs, 1, k));
  end
end

function futures = start (count)
  futures(1:count) = parallel.FevalFuture;
  for k = 1:count
    futures(k) = parfeval (@abs, 1, k);
  end
end

function y = all_at_once (count)
  y = fetchOutputs (start (count))';
end

function seconds = fetch_each (count)
  futures = start (count);
  y = zeros (1, count);
  began = tic ();
  for k = 1:count
    [place, value] = fetchNext (futures);
    y(place) = value;
  end
  seconds = toc (began);
  assert (isequal (y, 1:count));
end
