% A rendezvous where workers wait with `meet`, on any machines, until `count` have met or sent to it.
function queue = meeting (count)
  queue = parallel.pool.DataQueue ();
  state = containers.Map ({"left", "gates"}, {count, {}});
  afterEach (queue, @(gate) arrive (state, gate));
end

function arrive (state, gate)
  state("left") = state("left") - 1;
  if (~isempty (gate))
    state("gates") = [state("gates"), {gate}];
  end
  if (state("left") == 0)
    cellfun (@(gate) send (gate, true), state("gates"));
  end
end
