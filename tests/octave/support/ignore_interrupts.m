% Sends to `queue` once only a kill can end it.
function ignore_interrupts (queue)
  pipe = popen ("trap '' INT; echo; sleep 1000", "r");
  fread (pipe, 1);
  % The interrupt may come just before pclose, and a call that has just begun gets a second one.
  blocks = onCleanup (@() system ("trap '' INT; sleep 1000"));
  send (queue, []);
  pclose (pipe);
end
