% Heat spreads from a hot spot in a plate whose edges stay cold. Each worker has a strip of columns,
% and before each step it swaps its outer columns with its neighbours.

steps = 300;
[X, Y] = meshgrid (linspace (-1, 1, 600));
plate = exp (-20 * ((X - 0.2) .^ 2 + Y .^ 2));
cold = zeros (rows (plate), 1);

tic;
serial = plate;
for step = 1:steps
  serial = diffuse (cold, serial, cold);
end
printf ('for:  %5.2f s on one core\n', toc);

tic;
spmd
  ends = round (linspace (0, columns (plate), numlabs + 1));
  strip = plate(:, ends(labindex) + 1:ends(labindex + 1));
  % At the plate's edge there is no neighbour, and nothing is sent or received.
  left = intersect (labindex - 1, 1:numlabs);
  right = intersect (labindex + 1, 1:numlabs);
  for step = 1:steps
    from_left = labSendReceive (right, left, strip(:, end));
    from_right = labSendReceive (left, right, strip(:, 1));
    strip = diffuse (sum ([cold, from_left], 2), strip, sum ([cold, from_right], 2));
  end
end
printf ('spmd: %5.2f s on %d workers, their start included\n', toc, numel (strip));

assert ([strip{:}], serial);
printf ('The results are equal.\n');

function next = diffuse (left, strip, right)
  edge = zeros (1, columns (strip));
  around = [left, strip(:, 1:end - 1)] + [strip(:, 2:end), right] + ...
           [edge; strip(1:end - 1, :)] + [strip(2:end, :); edge];
  next = strip + 0.2 * (around - 4 * strip);
end
