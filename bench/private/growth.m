function growth (what, usual, seconds_for)
  % Ten times the size may take twelve times as long.
  times = zeros (4, 2);
  for k = 1:rows (times)
    times(k, :) = [seconds_for(usual), seconds_for(10 * usual)];
  end
  typical = median (times(2:end, :));
  work = sprintf ('%d %s, against %d', 10 * usual, what, usual);
  record_figure (work, typical(2) / typical(1), 'times as long', 12);
end
