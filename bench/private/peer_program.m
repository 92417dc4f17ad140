function peer = peer_program (varargin)
  % Runs a command for as long as `peer` is kept. `peer.tell (line)` sends it a line,
  % `peer.hear ()` gives the next number that it prints, and `peer.ask (line)` does both.
  [orders, answers, process] = popen2 (varargin{1}, varargin(2:end), true);
  peer.tell = @(line) tell (orders, line);
  peer.hear = @() hear (answers);
  peer.ask = @(line) ask (orders, answers, line);
  peer.running = onCleanup (@() stop (orders, answers, process));
end

function tell (orders, line)
  fprintf (orders, '%s\n', line);
  fflush (orders);
end

function number = hear (answers)
  % fgetl would wait for the character after the line.
  number = fscanf (answers, '%f', 1);
  assert (isscalar (number), 'the peer has ended');
end

function number = ask (orders, answers, line)
  tell (orders, line);
  number = hear (answers);
end

function stop (orders, answers, process)
  % Closing is not enough, since a later child may have inherited the pipe.
  tell (orders, 'quit');
  fclose (orders);
  waitpid (process);
  fclose (answers);
end
