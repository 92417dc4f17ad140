% Counts the bytes written for elementwise operations, and for a transpose that must move data.
parpool (3); [A, B] = deal (distributed.rand (1000), distributed.rand (1000));
written = @() str2double (regexp (fileread ("/proc/self/io"), 'wchar: (\d+)', "tokens", "once"));
spmd, before = written (); end
C = sqrt (abs (A - 2 * B)) .* (A > B) + exp (-A')';
spmd, chain = gplus (written () - before); end
C = A + B';
spmd, across = gplus (written () - before); end
disp ([chain{1} < 1e4, across{1} > 5e6])
