function y = spins_by_parfor (costs)
  parfor k = 1:numel (costs)
    y(k) = spin (costs(k));
  end
end
