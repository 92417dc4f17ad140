function percent = idle_percent (process)
  % The share of one core that a process and all below it use in the next ten seconds.
  before = nanoseconds (process);
  began = tic ();
  pause (10);
  seconds = toc (began);
  percent = (nanoseconds (process) - before) / 1e7 / seconds;
end

function total = nanoseconds (process)
  total = 0;
  for thread = glob (sprintf ('/proc/%d/task/*', process))'
    children = sscanf (fileread ([thread{1} '/children']), '%d');
    total = total + sscanf (fileread ([thread{1} '/schedstat']), '%f', 1) + sum (arrayfun (@nanoseconds, children));
  end
end
