## Name=value in calls of parhive's functions.

%!test
%! [IdleTimeout, size] = deal (1, {2});
%! pool = parpool (size{:}, IdleTimeout=IdleTimeout + 4, SpmdEnabled = false);
%! assert ({pool.IdleTimeout, pool.SpmdEnabled, IdleTimeout, exist("SpmdEnabled")}, {5, false, 1, 0});
%! future = parfeval (@(varargin) varargin, 1, n = 2, Gain=3);
%! assert (fetchOutputs (future, UniformOutput=false), {{2, "Gain", 3}});
%! seeded = @(k) RandStream ("philox", Seed=k).Seed;
%! parfor k = 1:2, y(k, :) = [seeded(k), RandStream.create("mrg32k3a", NumStreams=9, StreamIndices=k).StreamIndex]; endparfor
%! assert (y, [1 1; 2 2]);
%! cluster = parcluster ();
%! job = cluster.createJob (Tag="a=b");
%! assert (findJob (cluster, Tag="a=b") == job);
%!error id=parhive:unknownOption parforOptions (gcp (), Unknown=1)
