% How far does a damped spring swing, for each stiffness and damping? The same sweep runs twice,
% and only the keyword differs.

stiffness = linspace (1, 5, 16);
damping = linspace (0.05, 1, 15);
[K, B] = meshgrid (stiffness, damping);

tic;
serial = zeros (size (K));
for n = 1:numel (K)
  serial(n) = largest_swing (K(n), B(n));
end
serial_time = toc;
printf ('for:    %5.2f s on one core\n', serial_time);

tic;
parallel = zeros (size (K));
parfor n = 1:numel (K)
  parallel(n) = largest_swing (K(n), B(n));
end
parallel_time = toc;
pool = gcp ();
printf ('parfor: %5.2f s on %d workers, their start included\n', parallel_time, pool.NumWorkers);

assert (parallel, serial);
printf ('The results are equal; parfor was %.1f times as fast.\n', serial_time / parallel_time);

function swing = largest_swing (k, b)
  [~, y] = ode45 (@(t, y) [y(2); -k * y(1) - b * y(2)], [0, 25], [0; 1]);
  swing = max (y(:, 1));
end
