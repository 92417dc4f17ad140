% Sends to `queue` once only a kill can end it.
function ignore_interrupts (queue)
  pipe = popen ("trap '' INT; echo; sleep 1000", "r");
  fread (pipe, 1);
  % The interrupt may come just before pclose.
  blocks = onCleanup (@() system ("sleep 1000"));
  send (queue, []);
  pclose (pipe);
end
