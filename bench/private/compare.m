function compare (work, ours, peers, rounds)
  % Each row of `peers` is a name, a function, and the least that its time over ours should be.
  % All take turns, so that drift in the machine's speed touches all. Each returns its seconds.
  if (nargin < 4)
    rounds = 7;
  end
  sides = [{ours}; peers(:, 2)];
  times = zeros (rounds + 1, numel (sides));
  for k = 1:rounds + 1
    times(k, :) = cellfun (@(side) side (), sides);
  end
  % The first round warms all up.
  times(1, :) = [];
  for k = 1:rows (peers)
    record_row (struct ('work', work, 'seconds', times(:, 1), 'peer', peers{k, 1}, ...
                        'peer_seconds', times(:, k + 1), 'least_ratio', peers{k, 3}));
  end
end
