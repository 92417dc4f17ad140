function arrays_bench ()
  % Measures distributed arrays on two workers of one thread each, against this Octave on all its threads.
  n = 4000;
  pool = parpool (2);
  [A, B, b] = deal (rand (n), rand (n), rand (n, 1));
  [DA, DB, Db] = deal (distributed (A), distributed (B), distributed (b));
  is_product = @(C) norm (C * b - A * (B * b)) < 1e-10 * norm (C * b);
  is_solution = @(x) norm (A * x - b) < 1e-10 * norm (x) * n;
  compare ('a product of 4,000 square', @() checked (@() DA * DB, is_product), ...
           {'Octave', @() checked(@() A * B, is_product), 1 / 1.3});
  compare ('a solve of 4,000 square', @() checked (@() DA \ Db, is_solution), ...
           {'Octave', @() checked(@() A \ b, is_solution), 1 / 2});
  chain = @(A, B) sqrt (abs (A - 2 * B)) .* (A > B);
  is_chain = @(C) isequal (C(:, end), chain (A(:, end), B(:, end)));
  compare ('six element-wise operations', @() checked (@() chain (DA, DB), is_chain), ...
           {'Octave', @() checked(@() chain (A, B), is_chain), NaN});
  clear A B DA DB;

  square = @() distributed.rand (n);
  long = @() distributed.rand (n * n, 1);
  peak ('A * B', @mtimes, square, square);
  peak ('A \ b', @mldivide, square, @() distributed.rand (n, 1));
  peak ('A + B''', @(A, B) A + B', square, square);
  peak ('redistribute (A, 1)', @(A) redistribute (A, 1), square);
  peak ('reshape (A, [], 125)', @(A) reshape (A, [], 125), square);
  peak ('A(end:-1:1, end:-1:1)', @(A) A(end:-1:1, end:-1:1), square);
  peak ('[A, B]', @horzcat, square, square);
  peak ('std (A, 0, 2)', @(A) std (A, 0, 2), square);
  peak ('sort (A, 2)', @(A) sort (A, 2), square);
  peak ('cumsum (v)', @cumsum, long);
  peak ('sort (v)', @sort, long);
  peak ('fft (z), complex', @fft, @() complex (long (), 1));
  delete (pool);
end

function seconds = checked (work, is_right)
  began = tic ();
  result = work ();
  seconds = toc (began);
  assert (is_right (result));
end

function amount = highest ()
  amount = megabytes ('/proc/self/status', 'VmHWM');
end

% Linux forgets a process's peak when it is told to.
function before = forget_peak ()
  file = fopen ('/proc/self/clear_refs', 'w');
  fputs (file, '5');
  fclose (file);
  before = highest ();
end

% The peak counts the operands and the result, and any shared memory that the worker has touched.
function peak (name, work, varargin)
  operands = cellfun (@(make) make (), varargin, 'UniformOutput', false);
  share = sum (cellfun (@(D) 8 * numel (D) * (1 + iscomplex (D)), operands)) / 2e6;
  before = fetchOutputs (parfevalOnAll (@forget_peak, 1));
  own = forget_peak ();
  work (operands{:});
  rise = max (fetchOutputs (parfevalOnAll (@highest, 1)) - before);
  record_figure (['a worker''s peak in ' name], 1 + rise / share, 'times its share', 3);
  record_figure ('the client''s growth in it', highest () - own, 'MB', NaN);
end
