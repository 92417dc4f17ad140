function hits = monte_carlo (k)
  rand ('state', k);
  hits = nnz (sumsq (rand (2, 2e5)) < 1);
end
