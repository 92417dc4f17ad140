function spmd_bench ()
  % Measures messages between local workers.
  alone = @(words) str2double (shell (['"' tool('spmd_peer') '" ' words]));
  mpich = @(words) str2double (shell (['mpiexec.mpich -n 2 "' tool('spmd_peer') '" mpi ' words]));
  pool = parpool (2);
  compare ('10,000 round trips of a scalar', @() round_trips (1e4), ...
           {'a socket', @() alone('socket 10000 8'), 1 / 1.5; 'MPICH', @() mpich('10000 8'), NaN});
  compare ('10 arrays of 64 MB', @() arrays (10), ...
           {'a copy', @() alone('copy 10 64000000'), 0.8; 'MPICH', @() mpich('10 64000000'), NaN});
  delete (pool);

  warning ('off', 'parhive:pool:oversubscribed');
  pool = parpool (8);
  spmd
    labBarrier ();
    began = tic ();
    for k = 1:1000
      total = gplus (labindex);
    end
    seconds = toc (began);
    before = cputime ();
    pause (2 * (labindex == 1));
    labBarrier ();
    used = gplus ((cputime () - before) * (labindex > 1));
  end
  assert (total{1}, 36);
  record_figure ('gplus on eight workers', seconds{1}, 'ms', NaN);
  record_figure ('the CPU time of seven that wait for 2 s', 1e3 * used{1}, 'ms', NaN);
  delete (pool);
end

function seconds = round_trips (count)
  spmd
    total = 0;
    labBarrier ();
    began = tic ();
    if (labindex == 1)
      for k = 1:count
        labSend (k, 2);
        total = total + labReceive (2);
      end
    else
      for k = 1:count
        labSend (labReceive (1), 1);
      end
    end
    times = toc (began);
  end
  assert (total{1}, sum (1:count));
  seconds = times{1};
end

function seconds = arrays (count)
  spmd
    array = rand (8e6, 1);
    labBarrier ();
    began = tic ();
    for k = 1:count
      if (labindex == 1)
        labSend (array, 2);
        answer = labReceive (2);
      else
        % It reads from each page, so that the array has truly arrived.
        array = labReceive (1);
        labSend (sum (array(1:512:end)), 1);
      end
    end
    times = toc (began);
    assert (labindex > 1 || answer == sum (array(1:512:end)));
  end
  seconds = times{1};
end
