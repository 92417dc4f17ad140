## Name=value in calls of parhive's functions.

%!test
%! size = {2};
%! pool = parpool (size{:}, IdleTimeout=1 + 4, SpmdEnabled = false);
%! assert ({pool.IdleTimeout, pool.SpmdEnabled}, {5, false});
%! future = parfeval (@(varargin) varargin, 1, n = 2, Gain=3);
%! assert (fetchOutputs (future, UniformOutput=false), {{2, "Gain", 3}});
%! parfor k = 1:2
%!   y(k, :) = [RandStream("philox", Seed=k).Seed, RandStream.create("mrg32k3a", NumStreams=9, StreamIndices=k).StreamIndex];
%! endparfor
%! assert (y, [1 1; 2 2]);
%! cluster = parcluster ();
%! job = cluster.createJob (Tag="a=b");
%! assert (findJob (cluster, Tag="a=b") == job);
%!error id=parhive:unknownOption parforOptions (gcp (), Unknown=1)

## The user's own functions, variables and fields of those names keep Octave's meaning.
%!test
%! [~, cleanup] = scratch_folder ("partition.m", "function y = partition (x, Pivot = 7), y = [nargin, Pivot]; end");
%! [batch, fields.parpool] = deal (10:10:50);
%! assert ({partition(1), partition(1, Pivot=2), batch(Index = 2), fields.parpool(Index = 3)}, {[1 7], [2 2], 20, 30});
