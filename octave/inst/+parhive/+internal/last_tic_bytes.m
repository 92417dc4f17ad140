% Stores or returns the counts of the last ticBytes that had no output.
function counts = last_tic_bytes (pool, counts)
  persistent last
  if nargin > 1
    last = struct ("pool", pool, "counts", counts);
  elseif isempty (last) || last.pool ~= pool
    error ("parhive:tocBytes:noStart", "tocBytes has nothing to count from. Call ticBytes on this pool first.");
  end
  counts = last.counts;
end
