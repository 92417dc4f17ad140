function jobs_bench (venv)
  % Measures a job manager with one node of two workers. `venv` is a Python environment with Dask.
  % The store lies there too, since a temporary folder may be in memory, where a sync costs nothing.
  home = tempname (make_absolute_filename (venv));
  setenv ('PARHIVE_HOME', home);
  setenv ('PARHIVE_CLUSTER', 'Bench');
  setenv ('PARHIVE_DISCOVERY', 'off');
  shell ('parhive manager start --name Bench --listen 127.0.0.1:0 --detach');
  services = onCleanup (@() stop_services (home));
  shell ('parhive node start --workers 2 --detach');
  cluster = parcluster ('Bench');

  % First, while the manager has no freed memory to use again.
  measure_memory (cluster, 1e5);
  printf ('\n%-42s %11s  %-10s %11s %8s\n', 'Work', 'parhive', 'Against', 'its time', 'ratio');
  compare_with_dask (cluster, 2000, venv);
  compare ('2000 commands that are `true`', @() commands (cluster, 2000), ...
           'xargs -P2', @() timed (@() shell ('seq 2000 | xargs -P2 -n1 true'), ''));
  compare ('from submit to the start of a first task', @() first_task (cluster), ...
           'new Octave', @new_octave);
end

function output = shell (command)
  [status, output] = system (['(' command ') 2>&1']);
  assert (status == 0, '%s failed: %s', command, output);
end

function stop_services (home)
  [~, ~] = system ('parhive node stop 2>&1; parhive manager stop 2>&1');
  confirm_recursive_rmdir (false, 'local');
  rmdir (home, 's');
end

function seconds = empty_tasks (cluster, count)
  inputs = num2cell (num2cell (1:count));
  began = tic ();
  job = createJob (cluster);
  createTask (job, @abs, 1, inputs);
  submit (job);
  wait (job);
  results = fetchOutputs (job);
  seconds = toc (began);
  assert (isequal ([results{:}], 1:count));
end

function measure_memory (cluster, count)
  manager = jsondecode (shell ('parhive manager status --json'));
  status = sprintf ('/proc/%d/status', manager.process);
  before = megabytes (status, 'VmRSS');
  seconds = empty_tasks (cluster, count);
  printf ('\nA job of %d Octave tasks takes %.1f s, and at its peak %.0f bytes a task in the manager.\n', ...
          count, seconds, 1e6 * (megabytes (status, 'VmHWM') - before) / count);
end

function compare_with_dask (cluster, count, venv)
  dask = python_peer (venv, 'dask_peer.py');
  compare (sprintf ('%d empty Octave tasks', count), @() empty_tasks (cluster, count), ...
           'Dask', @() dask.ask (num2str (count)));
end

function seconds = commands (cluster, count)
  began = tic ();
  output = shell (sprintf ('parhive submit --array 1-%d --wait -- true', count));
  seconds = toc (began);
  job = findJob (cluster, 'ID', sscanf (output, '%d', 1));
  assert (numel (findTask (job, 'State', 'finished', 'ErrorIdentifier', '')), count);
end

function seconds = first_task (cluster)
  job = createJob (cluster);
  createTask (job, @time, 1);
  began = time ();
  submit (job);
  wait (job);
  seconds = cell2mat (fetchOutputs (job)) - began;
  assert (0 < seconds && seconds < time () - began);
end

function seconds = new_octave ()
  began = time ();
  output = shell ('"$OCTAVE" --norc --no-history --eval ''printf ("%f", time ())''');
  seconds = sscanf (output, '%f', 1) - began;
  assert (0 < seconds && seconds < time () - began);
end
