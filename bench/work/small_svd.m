function largest = small_svd (k)
  largest = max (svd (cos (k + (1:40)' * sqrt (1:40))));
end
