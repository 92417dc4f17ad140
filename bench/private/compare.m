function compare (name, ours, peer, theirs)
  % The two sides take turns, so that drift in the machine's speed touches both. Each returns its
  % seconds.
  rounds = 7;
  times = zeros (rounds + 1, 2);
  for k = 1:rounds + 1
    times(k, :) = [ours(), theirs()];
  end
  % The first round warms both sides up.
  typical = median (times(2:end, :));
  printf ('%-42s %8.2f ms  %-10s %8.2f ms %8.3f\n', name, 1e3 * typical(1), peer, ...
          1e3 * typical(2), typical(2) / typical(1));
end
