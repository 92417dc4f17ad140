function numeric_bench ()
  % Compares real loops on two workers with two warm Octaves that each run every other iteration.
  warning ('error', 'parhive:parfor:serial');
  addpath (own_file ('work'));
  parpool (2);
  plain = @() peer_program ('env', 'OPENBLAS_NUM_THREADS=1', getenv ('OCTAVE'), '--norc', '--no-history', ...
                            '--quiet', own_file ('plain_peer.m'));
  halves = {plain(), plain()};
  for row = {'monte_carlo', 400, 'Monte Carlo'; 'ode_sweep', 200, 'an ODE sweep'; 'small_svd', 16000, 'small SVDs'}'
    [name, count, label] = row{:};
    total = by_halves (halves, name, count);
    agrees = @(found) abs (found - total) < 1e-9 * abs (total);
    compare (sprintf ('%s, %d iterations', label, count), ...
             @() timed (@() agrees (by_parfor (str2func (name), count)), true), ...
             {'two plain Octaves', @() timed(@() agrees (by_halves (halves, name, count)), true), 1 / 1.05});
  end
end

function total = by_parfor (work, count)
  y = zeros (1, count);
  parfor k = 1:count
    y(k) = work (k);
  end
  total = sum (y);
end

function total = by_halves (halves, name, count)
  for first = 1:2
    halves{first}.tell (sprintf ('%s %d 2 %d', name, first, count));
  end
  total = halves{1}.hear () + halves{2}.hear ();
end
