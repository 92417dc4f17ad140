function last = ode_sweep (k)
  [~, y] = ode45 (@(t, y) [y(2); -(1 + k / 100) * y(1) - y(2) / 10], [0, 10], [1; 0]);
  last = y(end, 1);
end
