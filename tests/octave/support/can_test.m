% The condition of a `testif` block that needs something of the machine. If the need is not met,
% this prints a line that scripts/run-tests lists at the end.
function is_met = can_test (what, is_met)
  if (~is_met)
    printf ("\nPARTLY LEFT OUT: needs %s\n", what);
  end
end
