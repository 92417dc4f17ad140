% Works on an array that fits in the pool, but in no single process.
parpool (8);
try, ones (12000); catch, disp (lasterr ()); end
D = distributed.ones (12000);
D(:, end) = 2;
E = redistribute (D, 1);
clear D;
printf ("%d %d %d\n", sum (E(:, end)), sum (E, "all"), norm (E * ones (12000, 1), Inf));
try, gather (E); catch, disp (lasterr ()); end
