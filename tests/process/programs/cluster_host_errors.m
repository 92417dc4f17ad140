% Fetches that job's result in a later session, and meets each way that a login can fail.
c = parcluster('far'); assert(fetchOutputs(c.Jobs(1)){1}{1}, 'head');
c = parallel.cluster.LSF('ClusterHost', 'head', 'ClusterParhive', '~/nowhere/parhive');
try, c.Jobs, catch e, end, assert(e.identifier, 'parhive:cluster:notInstalled');
c.ClusterParhive = '~/newer';
try, c.Jobs, catch e, end, assert(e.identifier, 'parhive:cluster:version');
c.ClusterHost = 'away';
try, c.Jobs, catch e, end, assert(e.identifier, 'parhive:cluster:unreachable');
