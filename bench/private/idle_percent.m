function percent = idle_percent (process)
  % The share of one core that a process and all below it use in the next twenty seconds.
  before = ticks (process);
  began = tic ();
  pause (20);
  seconds = toc (began);
  percent = (ticks (process) - before) / seconds;
end

function total = ticks (process)
  % In hundredths of a second. Unlike the threads' own counts, these keep the time of those that have ended.
  fields = strsplit (regexprep (fileread (sprintf ('/proc/%d/stat', process)), '^.*\) ', ''));
  total = sum (str2double (fields(12:15)));
  for list = glob (sprintf ('/proc/%d/task/*/children', process))'
    total = total + sum (arrayfun (@ticks, sscanf (fileread (list{1}), '%d')));
  end
end
