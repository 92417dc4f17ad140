function peer = python_peer (venv, script)
  % Runs a script of the bench folder in the Python environment `venv`, for as long as `peer` is
  % kept. `peer.ask (line)` gives the seconds that the script answers with.
  file = fullfile (fileparts (mfilename ('fullpath')), '..', script);
  [orders, answers, process] = popen2 (fullfile (venv, 'bin', 'python'), {file}, true);
  peer.ask = @(line) ask (orders, answers, line);
  peer.running = onCleanup (@() stop (orders, answers, process));
end

function seconds = ask (orders, answers, line)
  fprintf (orders, '%s\n', line);
  fflush (orders);
  % fgetl would wait for the character after the line.
  seconds = fscanf (answers, '%f', 1);
  assert (isscalar (seconds), 'Python has ended');
end

function stop (orders, answers, process)
  fclose (orders);
  waitpid (process);
  fclose (answers);
end
