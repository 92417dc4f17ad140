function futures_bench (venv)
  % Measures futures on two local workers. `venv` is a Python environment.
  pool = parpool (2);
  python = python_peer (venv, 'futures_peer.py');
  printf ('\n%-42s %11s  %-10s %11s %8s\n', 'Work', 'parhive', 'Against', 'its time', 'ratio');
  compare ('1000 round trips', @() timed (@() one_by_one (1000), 1:1000), ...
           'Python', @() python.ask ('one_by_one 1000'));
  compare ('10,000 futures at once', @() timed (@() all_at_once (1e4), 1:1e4), ...
           'Python', @() python.ask ('all_at_once 10000'));
  few = fetch_each (1e4);
  many = fetch_each (1e5);
  printf ('\nfetchNext takes %.0f us a future over 10,000, and %.0f us over 100,000.\n', 1e2 * few, 10 * many);
  delete (pool);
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
