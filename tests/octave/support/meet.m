% On a worker: sends a queue of its own to `queue`, and returns the first value that comes back.
function value = meet (queue)
  gate = parallel.pool.PollableDataQueue ();
  send (queue, gate);
  [value, ok] = poll (gate, 120);
  assert (ok, "nobody opened the gate");
end
