% After worker 1 fails, worker 2 is slow to stop, and worker 3 is frozen.
function outlast_an_interrupt()
  unwind_protect, labSend([], 1); pause(600); unwind_protect_cleanup, pause(600); end
end
parpool(3); spmd, held = getpid; end, last = held{3};
try
  spmd
    if labindex == 1, labReceive; labReceive; kill(last, SIG().STOP); error('no'); end
    outlast_an_interrupt;
  end
catch failure
end
assert(regexp(failure.message, '^worker 1 has failed.*: no$'));
spmd, now = getpid; end, printf('<%d>', exist(held), now{2} == held{2})
