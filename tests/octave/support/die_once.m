% Kills this worker, unless one on its machine has been killed for the same `marker`.
function die_once (marker)
  if (~isfolder (marker))
    mkdir (marker);
    kill (getpid (), SIG ().KILL);
  end
end
