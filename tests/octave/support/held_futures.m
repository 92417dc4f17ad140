% Running futures, each of which returns what is sent to its gate.
function [futures, gates] = held_futures (count)
  queue = parallel.pool.PollableDataQueue ();
  for k = 1:count
    futures(k) = parfeval (@meet, 1, queue);
    gates(k) = poll (queue, 120);
  end
end
