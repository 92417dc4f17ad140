function scale_bench ()
  % Measures a job manager with 200 nodes and a million queued tasks. The nodes are real, and all here.
  manager = start_manager ();
  shell ('seq 200 | xargs -P2 -I{} parhive node start --name n{} --workers 1 --detach');
  shell ('parhive pause');
  for k = 1:10
    shell ('parhive submit --array 1-100000 -- true');
  end
  record_figure ('`parhive jobs`, with a million tasks queued', 1e3 * median (arrayfun (@(~) listing (), 1:7)), 'ms', 100);
  record_figure ('that manager''s peak memory, with 200 nodes', peak (), 'MB', 1000);
  record_figure ('that manager when idle', idle_percent (process_of ('manager')), '% of a core', NaN);

  began = tic ();
  shell ('parhive manager stop && parhive manager start --name Bench --detach');
  listing ();
  record_figure ('its restart', toc (began), 's', 10);
  while (numel (strfind (shell ('parhive nodes'), 'ready')) < 200)
    assert (toc (began) < 60, 'the nodes have not come back');
  end
  record_figure ('the same, until all nodes are back', toc (began), 's', 10);
  record_figure ('its peak memory after that', peak (), 'MB', 1000);
end

function amount = peak ()
  amount = megabytes (sprintf ('/proc/%d/status', process_of ('manager')), 'VmHWM');
end

function seconds = listing ()
  began = tic ();
  output = shell ('parhive jobs');
  seconds = toc (began);
  assert (numel (strfind (output, '0 of 100000 done')), 10);
end
