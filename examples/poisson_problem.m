% Solves -(u_xx + u_yy) = f on the unit square, with u = 0 on its edge, by five-point differences and
% conjugate gradients. The matrix and all vectors are built on the workers, and stay there.

side = 300;
n = side ^ 2;
h = 1 / (side + 1);

% The grid's points, column by column.
k = distributed.colon (0, n - 1)';
row = mod (k, side);
x = h * (1 + floor (k / side));
y = h * (1 + row);
exact = x .* (1 - x) .* sin (pi * y);
f = (2 + pi ^ 2 * x .* (1 - x)) .* sin (pi * y);

% A point has no neighbour beyond the end of its column.
one = distributed.ones (n, 1);
diagonals = [-one, -(row < side - 1), 4 * one, -(row > 0), -one];
A = spdiags (diagonals, [-side, -1, 0, 1, side], n, n) / h ^ 2;

tic;
[u, flag, residual, steps] = pcg (A, f, 1e-8, 2000);
printf ('%d unknowns: %d steps in %.2f s, to a residual of %.1e.\n', n, steps, toc, residual);
assert (flag, 0);
printf ('The largest error is %.1e.\n', max (abs (u - exact)));
