% The test interrupts this block while its workers compute, receive and wait at a barrier.
parpool(3); x = 5;
unwind_protect
  spmd
    x = system('echo >> runs');
    while labindex == 1, end
    if labindex == 2, labReceive(1); else, labBarrier; end
  end
unwind_protect_cleanup
  spmd, y = gplus(x); end, printf('<%d>', y{:}); exit(0);
end
