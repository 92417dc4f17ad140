function start_bench ()
  % Measures what a new Octave pays: for its first parallel result, and in serial code.
  by_parfor = @(workers) first_result (sprintf ([ ...
    'pkg load parhive; warning off parhive:pool:oversubscribed; tic; parpool (%d);' ...
    'parfor k = 1:2, y(k) = abs (k); end'], workers));
  by_parcellfun = @() first_result ('pkg load parallel; tic; y = parcellfun (2, @abs, {1, 2}, "VerboseLevel", 0)');
  compare ('from no pool to the first result', @() by_parfor (2), {'parcellfun', by_parcellfun, 1});
  compare ('the same with 32 workers', @() by_parfor (32), {'2 workers', @() by_parfor(2), 1 / 2});

  for row = {'scalar arithmetic', 'x = x + mod (k, 7) * 2; if x > 1e3, x = 0; end', 20000
             'calls of function files', 'x = numel (strtrim (fliplr (" ab ")));', 1000
             'small arrays', 'x = sum (sum (zeros (3) + rand (3) * ones (3)));', 10000}'
    [name, body, count] = row{:};
    cost = @(setup) instructions (setup, body, count) - instructions (setup, body, 1);
    record_figure (['serial code with the package loaded: ' name], ...
                   100 * (cost ('pkg load parhive') / cost ('1') - 1), '% more instructions', 1);
  end
end

function output = run_octave (prefix, code)
  output = shell (sprintf ('%s "$OCTAVE" --norc --no-history --quiet --eval ''%s''', prefix, code));
end

function seconds = first_result (code)
  output = run_octave ('', [code '; seconds = toc; assert (y, 1:2); printf ("took %f", seconds)']);
  seconds = str2double (regexp (output, 'took (\S+)', 'tokens', 'once'));
end

function count = instructions (setup, body, iterations)
  counter = 'OPENBLAS_NUM_THREADS=1 valgrind --tool=cachegrind --cache-sim=no --cachegrind-out-file=/dev/null';
  output = run_octave (counter, sprintf ('%s; x = 0; for k = 1:%d, %s end', setup, iterations, body));
  count = str2double (regexp (output, 'I +refs: +(\S+)', 'tokens', 'once'));
end
